"""Finds a model's predictors and target among the columns of a frame."""

import math
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from oml.core.frame import DataFrame
from oml.core.names import listed, nearest, spelling_of
from oml.core.vector import Vector
from oml.core.warning import warn
from oml.fitted.attribute import Kind
from oml.fitted.model import Model
from oml.fitted.partition_keys import KEY_TYPES, can_hold
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type

# More missing values than in training go unremarked up to this share, and as far as chance goes.
_TOLERATED, _DEVIATIONS = 0.05, 4
# DuckDB takes longer to plan more aggregates than this, than we take to count flags.
_MOST_AGGREGATES, _BATCH_ROWS = 200, 2**16


def as_frame(x: Any) -> DataFrame:
    if not isinstance(x, Vector):
        raise TypeError(
            f"x must be an oml frame, not {type(x).__module__}.{type(x).__name__}. "
            "Use oml.push or oml.read to get one."
        )
    return x._frame(x._items)


def target_column(x: DataFrame, y: Any) -> tuple[str, Expr]:
    """`y` is a column's name, or one column over the rows of `x`."""
    if isinstance(y, str):
        return y, x._column(y)
    items = x._aligned(y, "y")
    if len(items) != 1:
        raise ValueError(f"y must be one column; it has {len(items)}.")
    [(name, column)] = items
    # A campaign looks the target up by name, and must not take `Y` for `1 - Y`.
    return f"computed from {name or 'columns'}" if y._is_computed else name, column


def as_quantity(target: tuple[str, Expr]) -> Expr:
    name, column = target
    if column.type.family is not Type.FLOAT:
        raise TypeError(f"The target {name!r} holds {column.type.value} values, not numbers.")
    return fn.cast(column, Type.FLOAT)


def partition_columns(x: DataFrame, names: Iterable[str]) -> dict[str, Expr]:
    columns = {name: x._column(x._spelt(name)) for name in names}
    for name, column in columns.items():
        if column.type not in KEY_TYPES:
            raise TypeError(
                f"The partition column {name!r} holds {column.type.value} values. It must hold "
                "text, whole numbers, booleans or dates: convert it with astype."
            )
    return columns


def predictor_columns(model: Model, x: DataFrame) -> dict[str, Expr]:
    """The columns to score from. It warns of absent predictors, and refuses wrong types."""
    attributes = {a.name: a for a in model.attributes if a.kind is not Kind.EMPTY}.values()
    names = _spellings(model, x)
    absent = [attribute.name for attribute in attributes if attribute.name not in names]
    if absent:
        match = nearest(absent[0], set(x._names).difference(names.values()), cutoff=0.8)
        hint = f" Is {absent[0]!r} the column {match!r}?" if match else ""
        if len(absent) == len(attributes):
            raise ValueError(f"The data has none of the predictors {listed(absent)}.{hint}")
        warn(f"The data lacks {listed(absent)}; scored as missing in every row.{hint}")
    columns = _known_partition_columns(model, x)
    for attribute in (attribute for attribute in attributes if attribute.name in names):
        column = x._column(names[attribute.name])
        if attribute.accepts(column.type):
            columns[attribute.name] = column
        elif _has_values(x, column):
            raise TypeError(
                f"The predictor {attribute.name!r} held {attribute.kind} values in training, "
                f"but holds {column.type.value} values here. To read a file as the model needs it, "
                "pass like=model to oml.read."
            )
    return columns


def count_unscored(model: Model, x: DataFrame, columns: dict[str, Expr]) -> int:
    """The rows of a partition that training did not see."""
    if not model.parts:
        return 0
    return x._engine.count(x._rows.where(fn.is_null(model.partition(columns))))


def unfamiliar_values(model: Model, x: DataFrame, columns: dict[str, Expr]) -> list[str]:
    """Sentences on predictors that count as missing far more often than they did in training."""
    used = [a for a in model.used_attributes if a.name in x or a.name in columns]
    used = [attribute for attribute in used if attribute.kind is not Kind.WORD]
    encoded = [replace(a, fill=None).encode(columns.get(a.name)) for a in used]
    n_rows, *counts = _count_present(x, encoded)
    sentences = []
    if n := count_unscored(model, x, columns):
        sentences.append(f"Rows of a partition that training did not see have no score: {n:,}.")
    for attribute, count in zip(used, counts, strict=True):
        usual = attribute.missing_share
        by_chance = _DEVIATIONS * math.sqrt(n_rows * max(usual * (1 - usual), _TOLERATED))
        if n_rows - count > n_rows * (usual + _TOLERATED) + by_chance:
            sentences.append(
                f"In {1 - count / n_rows:.0%} of the rows, {attribute.name!r} is empty or has a "
                f"value that training did not see; about {usual:.0%} would be usual. They are "
                "scored as missing. Check its spelling and format."
            )
    return sentences


def _count_present(x: DataFrame, values: list[Expr]) -> list[int]:
    """The count of all rows, and then of each value that is not missing."""
    if not x._engine.embedded or len(values) <= _MOST_AGGREGATES:
        counts = [fn.aggregate("count", value) for value in values]
        return x._engine.aggregate(x._rows, [fn.count_rows(), *counts])
    totals = np.zeros(1 + len(values), np.int64)
    query = x._rows.select(map(fn.not_null, values), ordered=False)
    with closing(x._engine.stream(query, _BATCH_ROWS)) as batches:
        for batch in batches:
            totals += [len(batch), *(flags.true_count for flags in batch.columns)]
    return totals.tolist()


def _known_partition_columns(model: Model, x: DataFrame) -> dict[str, Expr]:
    columns = {}
    for name, values in model.partition_values.items():
        if (spelt := spelling_of(name, x._names)) is None:
            raise ValueError(f"The data lacks {name!r}, which picks each row's partition.")
        columns[name] = column = x._column(spelt)
        if values and not can_hold(column, values) and _has_values(x, column):
            raise TypeError(
                f"The partition column {name!r} held {listed(values)} in training, but holds "
                f"{column.type.value} values here. To read a file as the model needs it, pass "
                "like=model to oml.read."
            )
    return columns


def _has_values(x: DataFrame, column: Expr) -> bool:
    """The type of a column with no values is only a guess."""
    return bool(x._engine.count(x._rows.where(fn.not_null(column)).limit(1)))


def _spellings(model: Model, x: DataFrame) -> dict[str, str]:
    """Each predictor's name in `x`. A file saved again may have it in another case."""
    wanted, present = {attribute.name for attribute in model.attributes}, set(x._names)
    spare = present - wanted - {model.target, model.case_id}
    found = {name: name if name in present else spelling_of(name, spare) for name in wanted}
    return {name: spelt for name, spelt in found.items() if spelt is not None}
