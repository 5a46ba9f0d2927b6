"""Whom to contact."""

import math
import numbers
from typing import Any

import pandas as pd

from oml.core.draws import random_hash
from oml.core.frame import DataFrame
from oml.core.names import as_names, listed, repeated
from oml.core.pushing import as_arrow
from oml.core.vector import Vector
from oml.core.warning import warn
from oml.evaluation import formats
from oml.evaluation.frames import ColumnLike, column, whole_number
from oml.evaluation.labels import find_class, positive_class
from oml.evaluation.models import PublicModel, is_model, not_a_model, sought_class
from oml.fitted.classifier import Classifier
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.hashing import below_share
from oml.sql.plan import Join, JoinKey, Rows
from oml.sql.types import Type
from oml.training.examples import class_counts
from oml.training.ids import count_ids
from oml.training.matching import as_frame, predictor_columns, unfamiliar_values

_MAX_REASONS = 100


def campaign(
    frame: DataFrame,
    model: PublicModel,
    case_id: str,
    top: int | None = None,
    budget: float | None = None,
    cost: float | None = None,
    value: float | ColumnLike | None = None,
    exclude: Any = None,
    control: float | None = None,
    reasons: int | None = None,
    positive: Any = None,
    include_positive: bool = False,
    supplemental_cols: list[str] | None = None,
    seed: int = 12345,
) -> DataFrame:
    """The best prospects, best first, as a lazy frame. The list ends at the first limit reached.

    top : the most rows to list, the control group among them
    budget, cost : what may be spent in all, and what one contact costs
    value : what a response is worth, or a column of that. Rows are then ranked by expected
        profit, probability x value - cost, and listed only while it is above 0
    exclude : ids that must not be listed, as a series or a list
    control : the share of the list to hold back at random, the same at each use
    reasons : how many of the predictors that raise each row's probability to name
    include_positive : also list rows whose target is already the positive class
    supplemental_cols : names of further columns to carry along, such as an address

    A probability is a propensity, not the effect of contact. The control group measures that.

    >>> oml.campaign(customers, model, "CUST_ID", budget=5000, cost=2, value=40, control=0.1)
    """
    if not is_model(model):
        raise not_a_model(model)
    fitted, frame = model._classifier, as_frame(frame)
    length = _length(top, budget, cost, value)
    control = _checked("control", control, below=1)
    reasons = 0 if reasons is None else whole_number("reasons", reasons, 0, _MAX_REASONS)
    positive = sought_class(fitted) if positive is None else positive
    label, note = positive_class(fitted.classes, positive, counts=fitted.class_counts)
    index = fitted.classes.index(label)
    if note:
        warn(note)
    if isinstance(value, Vector):
        frame = frame.concat({"value of a response": value})
        value = "value of a response"
    _warn_of_bad_ids(frame, case_id)
    frame, n_excluded = (frame, 0) if exclude is None else _without(frame, case_id, exclude)
    if not include_positive and fitted.target and frame._spelt(fitted.target) in frame:
        frame = _not_yet_positive(frame, fitted, index)

    ids, predictors = frame._column(case_id), predictor_columns(fitted, frame)
    for sentence in unfamiliar_values(fitted, frame, predictors):
        warn(sentence)
    probability = fitted.unweighted(fitted.outputs(predictors))[index]
    profit = _profit(frame, probability, value, cost)
    order = [SortKey(probability, ascending=False), SortKey(ids)]
    rows = frame._rows
    if value is not None:
        rows, order = rows.where(fn.compare(profit, ">", 0)), [SortKey(profit, False), *order]
    rows = rows.sorted(*order) if length is None else rows.sorted(*order).limit(length)
    # Without an earlier list's contacts, its control group is on top: that draw must not recur.
    held_back = below_share(
        random_hash(rows, ("control", seed), [ids], control, n_excluded), control
    )
    columns = [
        (case_id, ids),
        *((name, frame._column(name)) for name in as_names(supplemental_cols) if name != case_id),
        ("PROBABILITY", probability),
        ("RANK", fn.window("row_number", rows, order=rows.ordering)),
        ("EXPECTED_PROFIT", profit),
        ("GROUP", fn.case([(held_back, "control")], "contact")),
    ]
    if reasons:
        found = fitted.reasons(predictors, fn.constant(index), reasons, only_positive=True)
        columns += [
            (f"REASON_{slot}", fn.concatenate(name, " = ", fn.coalesce(shown, "missing")))
            for slot, (name, shown, _) in enumerate(found, 1)
        ]
    if clashes := repeated(name for name, _ in columns):
        raise ValueError(f"The list would have two columns named {listed(clashes)}. Rename one.")
    return frame._frame(columns, rows.windowed().drawn())


def _checked(name: str, given: Any, below: float = math.inf) -> float:
    """The number, or 0 if none was given."""
    if given is not None and not (isinstance(given, numbers.Real) and 0 <= float(given) < below):
        limit = f" and below {below}" if below < math.inf else ""
        raise ValueError(f"{name} must be a number from 0{limit}; got {given!r}.")
    return 0 if given is None else float(given)


def _length(top: int | None, budget: float | None, cost: float | None, value: Any) -> int | None:
    each = _checked("cost", cost)
    if cost is not None and budget is None and value is None:
        raise ValueError("cost has no effect alone. Give a budget, or the value of a response.")
    limits: list[float] = [] if top is None else [whole_number("top", top, 0)]
    if budget is not None:
        if not each:
            raise ValueError("A budget needs the cost of one contact, above 0.")
        # In floats, 0.3 / 0.1 falls just short of 3.
        limits.append(round(_checked("budget", budget) / each, 9))
    return int(min(*limits, 2**31 - 1)) if limits else None


def _profit(frame: DataFrame, probability: Expr, value: Any, cost: float | None) -> Expr:
    if value is None:
        return fn.null(probability.type)
    worth: Expr | float
    if isinstance(value, str):
        worth = column(frame, value, "value").as_number("value").expr
        if unknown := _count(frame, fn.is_null(worth)):
            warn(f"Left out {formats.rows(unknown)} with no value in {value!r}.")
    else:
        worth = _checked("value", value)
    return fn.subtract(fn.multiply(probability, worth), _checked("cost", cost))


def _count(frame: DataFrame, condition: Expr) -> int:
    return frame._engine.count(frame._rows.where(condition))


def _warn_of_bad_ids(frame: DataFrame, case_id: str) -> None:
    counts = count_ids(frame._engine, frame._rows, frame._column(case_id))
    if counts.repeated:
        warn(
            f"The case id {case_id!r} is repeated in {formats.rows(counts.repeated)}, as after "
            "a join that matched more than once. Those cases may be listed twice."
        )
    if counts.missing:
        warn(f"There is no {case_id!r} in {formats.rows(counts.missing)}. They may be listed.")


def _not_yet_positive(frame: DataFrame, fitted: Classifier, index: int) -> DataFrame:
    assert fitted.target is not None
    target = frame._column(frame._spelt(fitted.target))
    counts = class_counts(frame._engine, frame._rows, (fitted.target, target))
    counts.pop(None, 0)
    classes = {label: find_class(label, fitted.classes) for label in counts}
    if strange := [label for label, found in classes.items() if found is None]:
        warn(f"{fitted.target!r} holds {strange[0]!r}, no class of the model. Such rows are kept.")
    spellings = [label for label, found in classes.items() if found == index]
    if not spellings:
        return frame
    warn(
        f"Left out {formats.rows(sum(counts[label] for label in spellings))} where "
        f"{fitted.target!r} is already {fitted.classes[index]!r}."
    )
    return frame._with_rows(frame._rows.where(fn.is_null(fn.index_in(target, spellings))))


def _without(frame: DataFrame, case_id: str, exclude: Any) -> tuple[DataFrame, int]:
    """The other rows, and the count of those left out.

    By a join, since NOT IN would drop every row if one listed id were NULL.
    """
    banned_rows, banned = _listed_ids(frame, exclude)
    banned_rows = banned_rows.where(fn.not_null(banned))
    if not frame._engine.count(banned_rows):
        return frame, 0
    ids, banned = _comparable(frame._column(case_id), banned)
    distinct = banned_rows.grouped(banned)
    key = JoinKey(fn.nan_as_null(ids), distinct.key[0], nulls_match=False)
    join = Join(frame._rows, distinct, "left", (key,))
    is_kept = fn.is_null(join.from_right(key.right))
    n_excluded = frame._engine.count(join.rows().where(fn.not_(is_kept)))
    if not n_excluded:
        warn(f"No id in the list to exclude is in {case_id!r}. Are they spelt alike?")
    columns = ((name, join.from_left(expr)) for name, expr in frame._items)
    return frame._frame(columns, join.rows().where(is_kept)), n_excluded


def _comparable(ids: Expr, banned: Expr) -> tuple[Expr, ...]:
    """Ids that went through a spreadsheet as numbers have lost their leading zeros."""
    sides = ids, banned
    if Type.TEXT not in (ids.type, banned.type):
        return fn.unify(*sides)
    whole = (fn.cast(side, Type.INTEGER) if side.type is Type.FLOAT else side for side in sides)
    zeros = ids.type is not banned.type
    return tuple(fn.without_padding(fn.cast(side, Type.TEXT), zeros) for side in whole)


def _listed_ids(frame: DataFrame, exclude: Any) -> tuple[Rows, Expr]:
    if isinstance(exclude, Vector):
        if exclude._engine is not frame._engine:
            raise ValueError("exclude belongs to another connection.")
        rows, columns = exclude._rows, exclude._columns
    elif pd.api.types.is_list_like(exclude):
        is_pandas = isinstance(exclude, pd.Series | pd.DataFrame)
        table = as_arrow(exclude if is_pandas else pd.Series(list(exclude), dtype=object))
        rows, _, columns = frame._engine.push(table)
    else:
        raise TypeError(f"exclude must be a series or a list of ids; got {exclude!r}.")
    if len(columns) != 1:
        raise ValueError(f"exclude must be one column of ids; it has {len(columns)}.")
    return rows, columns[0]
