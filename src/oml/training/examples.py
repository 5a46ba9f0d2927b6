"""The rows to learn from: their labels, and a key for each that no row order can change."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from oml.core.draws import random_hash
from oml.core.names import listed
from oml.engines.base import Engine
from oml.fitted import answers
from oml.fitted.attribute import KIND_OF_FAMILY
from oml.fitted.model import Function
from oml.fitted.sketch import case_hash
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.hashing import below_share, hash_of
from oml.sql.plan import Rows
from oml.sql.types import Type
from oml.training.ids import count_ids

MAX_CLASSES = 1000
MAX_PREDICTORS = 10_000
# The label of every row, where there is no target.
_TYPICAL = 1
_CLASS_TYPES = (Type.BOOLEAN, Type.INTEGER, Type.FLOAT, Type.TEXT)

Named = tuple[str, Expr]


@dataclass(frozen=True)
class Examples:
    engine: Engine
    rows: Rows
    function: Function
    predictors: Mapping[str, Expr]
    target: Named | None
    case_id: Named | None
    weight: Named | None
    # A 32-bit hash, which decides the samples that a row is in.
    key: Expr
    n_rows: int
    # Empty for a quantity.
    classes: tuple[Any, ...]
    class_counts: tuple[int, ...]
    # What the user should know about the rows, in sentences.
    warnings: tuple[str, ...]

    @property
    def label(self) -> Expr:
        """The quantity, or the place of the row's class."""
        if self.target is None:
            return fn.constant(_TYPICAL)
        return fn.index_in(self.target[1], self.classes) if self.classes else self.target[1]


def find_examples(
    engine: Engine,
    rows: Rows,
    function: Function,
    predictors: Mapping[str, Expr],
    target: Named | None,
    case_id: Named | None = None,
    weight: Named | None = None,
    complete_only: bool = False,
    sample: tuple[int, int] | None = None,
) -> Examples:
    """`sample` is a rough number of rows to keep, and the seed that picks them."""
    _check_columns(function, predictors, target, case_id)
    if complete_only:
        rows = rows.where(fn.and_(*map(fn.not_null, predictors.values())))
    rows, warnings = (rows, []) if weight is None else _with_weight(engine, rows, weight)
    labelled = _labelled(engine, rows, function, target)
    counts = class_counts(engine, rows, labelled)
    if unlabelled := counts.pop(None, 0):
        rows = rows.where(fn.not_null(labelled[1]))
        warnings.append(
            f"{_rows(unlabelled)} with no value in {labelled[0]!r}, left out of training."
        )
    if labelled[1].type is Type.TEXT and len(counts) > 2 and answers.are_answers(list(counts)):
        target = labelled = labelled[0], _one_spelling(labelled[1], counts)
        counts = class_counts(engine, rows, labelled)
    n_rows = sum(counts.values())
    key = random_hash(rows, ("case", 0), ()) if case_id is None else case_hash(case_id[1])
    if case_id is not None:
        values = [(target or labelled)[1], *predictors.values(), *([weight[1]] if weight else [])]
        rows, key, found = _keyed_by_id(engine, rows, n_rows, case_id, values)
        warnings += found
    if sample is not None and sample[0] < n_rows:
        drawn = random_hash(rows, ("training sample", sample[1]), [key])
        rows = rows.drawn(below_share(drawn, sample[0] / n_rows))
        counts = class_counts(engine, rows, labelled)
    left_out = {
        "that miss a value (ODMS_MISSING_VALUE_DELETE_ROW)": complete_only,
        "that have no weight above 0": weight,
        "that are not in the sample (ODMS_SAMPLE_SIZE)": sample and sample[0] < n_rows,
        "that have no target": unlabelled,
    }
    why = "".join(f" Rows {which} were left out." for which, were in left_out.items() if were)
    classes, sizes = _classes(function, labelled[0], counts, why)
    return Examples(
        *(engine, rows, function, predictors, target, case_id, weight, key),
        *(sum(counts.values()), classes, sizes, tuple(warnings)),
    )


def _labelled(engine: Engine, rows: Rows, function: Function, target: Named | None) -> Named:
    """What rows are counted by: the class, or else a constant wherever there is a label."""
    if target is None:
        return "", fn.constant(_TYPICAL)
    if function is Function.CLASSIFICATION:
        return target
    name, quantity = target
    if quantity.type is Type.FLOAT and engine.count(rows.where(fn.not_(fn.is_finite(quantity)))):
        raise ValueError(f"The target {name!r} holds an infinite value. Leave those rows out.")
    return name, fn.case([(fn.not_null(quantity), 1)])


def _classes(
    function: Function, name: str, counts: Mapping[Any, int], why: str
) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    if function is Function.CLASSIFICATION and len(counts) < 2:
        held = f"only the class {listed(counts)}" if counts else "no rows"
        raise ValueError(f"The training data has {held} in {name!r}. It needs two classes.{why}")
    if (n_rows := sum(counts.values())) < 2:
        raise ValueError(
            f"Training needs two rows or more; the data has {n_rows} to learn from.{why}"
        )
    if function is Function.ANOMALY_DETECTION:
        return (0, _TYPICAL), (0, n_rows)
    classes = tuple(sorted(counts)) if function is Function.CLASSIFICATION else ()
    return classes, tuple(counts[label] for label in classes)


def _with_weight(engine: Engine, rows: Rows, weight: Named) -> tuple[Rows, list[str]]:
    name, column = weight
    if not column.type.is_number:
        raise TypeError(f"The row weights in {name!r} must be numbers, not {column.type.value}.")
    unusable = fn.or_(fn.compare(column, "<", 0), fn.not_(fn.is_finite(column)))
    n_unusable, n_missing = engine.aggregate(
        rows, [fn.count_where(unusable), fn.count_where(fn.is_null(column))]
    )
    if n_unusable:
        raise ValueError(f"{_rows(n_unusable)} with a negative or infinite weight in {name!r}.")
    left_out = f"{_rows(n_missing)} with no weight in {name!r}, left out of training."
    return rows.where(fn.compare(column, ">", 0)), [left_out] if n_missing else []


def _check_columns(
    function: Function, predictors: Mapping[str, Expr], target: Named | None, case_id: Named | None
) -> None:
    if not 0 < len(predictors) <= MAX_PREDICTORS:
        raise ValueError(
            f"A model needs from 1 to {MAX_PREDICTORS:,} predictors. Beside the target and the "
            f"case id, there are {len(predictors):,}."
        )
    unusable = [name for name, c in predictors.items() if c.type.family not in KIND_OF_FAMILY]
    if unusable:
        raise TypeError(
            f"Predictors must hold numbers, text, booleans or dates. Drop {listed(unusable)}."
        )
    if target is None:
        return
    if case_id is not None and case_id[1] is target[1]:
        raise ValueError(f"{target[0]!r} cannot be both the target and the case id.")
    held = f"The target {target[0]!r} holds {target[1].type.value} values."
    if function is Function.REGRESSION and target[1].type.family is not Type.FLOAT:
        raise TypeError(f"{held} Regression needs numbers.")
    if target[1].type not in _CLASS_TYPES:
        raise TypeError(f"{held} A class must be a number, text or a boolean.")


def class_counts(engine: Engine, rows: Rows, target: Named) -> dict[Any, int]:
    groups = rows.grouped(target[1])
    # Any of them will do, and with no key they are not sorted first.
    some = replace(groups, key=()).limit(MAX_CLASSES + 2)
    query = some.select([*groups.key, fn.count_rows()], ordered=False)
    labels, sizes = (column.to_pylist() for column in engine.fetch(query).columns)
    counts = dict(zip(labels, sizes, strict=True))
    if len(counts) - (None in counts) > MAX_CLASSES:
        raise ValueError(
            f"The target {target[0]!r} has more than {MAX_CLASSES:,} distinct values, and each "
            "would be a class. Is it an id, or an amount that needs 'regression'?"
        )
    return counts


def _one_spelling(target: Expr, counts: dict[str, int]) -> Expr:
    """Every yes as the commonest yes, and every no likewise."""
    usual = {answers.meaning(text): text for text in sorted(sorted(counts), key=counts.__getitem__)}
    return fn.element([usual[False], usual[True]], answers.as_number(target))


def _keyed_by_id(
    engine: Engine, rows: Rows, n_rows: int, case_id: Named, values: list[Expr]
) -> tuple[Rows, Expr, list[str]]:
    name, ids = case_id
    counts = count_ids(engine, rows, ids, n_rows)
    if not any(counts):
        return rows, case_hash(ids), []
    faults = {"a repeated": counts.repeated, "no": counts.missing}
    warnings = [f"{_rows(n)} with {what} case id in {name!r}." for what, n in faults.items() if n]
    # Rows with one id are told apart by their values. Rows that still tie are interchangeable.
    rank = fn.window("row_number", rows, partition=[ids], order=map(SortKey, values))
    key = fn.case([(fn.compare(rank, "=", 1), case_hash(ids))], hash_of([ids, rank], "repeat"))
    return rows.windowed(), key, warnings


def _rows(count: int) -> str:
    return "There is 1 row" if count == 1 else f"There are {count:,} rows"
