"""Statistics of whole columns, computed in the engine."""

import datetime
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from oml.core import in_memory
from oml.core.names import listed
from oml.core.pulling import pull_frame, pull_lists
from oml.core.vector import Vector
from oml.sql import aggregates
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.plan import Join
from oml.sql.types import Type

_K = TypeVar("_K")

NEED_NUMBERS = ("sum", "mean", "median", "std", "var")
STATISTICS = ("count", "nunique", "min", "max", *NEED_NUMBERS)
_MOMENTS = {"skew": 3, "kurtosis": 4}
# DuckDB plans wide statements in more than linear time, and Spark runs them uncompiled. Both hold
# every value for a quantile.
_COLUMNS_AT_ONCE = 50


def fits(op: str, column: Expr) -> bool:
    """Whether the column's type has this statistic."""
    if op in (*NEED_NUMBERS, "quantile"):
        return column.type.family is Type.FLOAT
    if op in ("any", "all"):
        return column.type is Type.BOOLEAN
    return column.type is not Type.OTHER or op in ("count", "nunique", "size")


def check_fits(op: str, name: str, column: Expr) -> None:
    if not fits(op, column):
        raise TypeError(
            f"Cannot take the {op} of {name!r}, which holds {column.type.value} values."
        )


def name_of(function: Any, known: Sequence[str] = STATISTICS) -> str:
    """The statistic meant by a name, or by a function such as `oml.DataFrame.max` or `sum`."""
    op = function
    if callable(function):
        op = "size" if function is len else getattr(function, "__name__", None)
        package = (getattr(function, "__module__", None) or "").partition(".")[0]
        # NumPy's std and var divide by n, and a user's own function could do anything.
        if package not in ("oml", "builtins") and (package != "numpy" or op in ("std", "var")):
            op = None
    if not isinstance(op, str) or op not in known:
        raise ValueError(
            f"The engine cannot compute {function!r}. Give one of {listed(known)}, or a method "
            "such as oml.DataFrame.max. For a function of your own, use oml.group_apply."
        )
    return op


def statistic(op: str, column: Expr, skipna: bool = True) -> Expr:
    """One of STATISTICS, as an aggregate. Without `skipna`, a missing value counts."""
    if not fits(op, column):
        raise TypeError(f"Cannot take the {op} of {column.type.value} values.")
    if op == "median":
        value = fn.quantile(column, 0.5)
    else:
        value = fn.aggregate("count_distinct" if op == "nunique" else op, column)
    if op == "sum":
        value = aggregates.total_or_zero(value)
    if skipna:
        return value
    return fn.case([(is_complete(column), value)], fn.add(value, 1) if op == "nunique" else None)


def is_complete(column: Expr) -> Expr:
    return fn.compare(fn.aggregate("count", column), "=", fn.count_rows())


def compute(data: Vector, wanted: Sequence[Mapping[_K, Expr]]) -> list[dict[_K, Any]]:
    """Each column's labelled aggregates, over all rows. A missing result is NaN."""
    engine = data._engine
    size = _COLUMNS_AT_ONCE if engine.embedded or engine.distributed else max(len(wanted), 1)
    found: list[list[Any]] = []
    for start in range(0, len(wanted), size):
        if flat := [value for each in wanted[start : start + size] for value in each.values()]:
            found += pull_lists(engine, data._rows.grouped().select(flat))
    values = (math.nan if value is None else value for [value] in found)
    return [{label: next(values) for label in each} for each in wanted]


def reduce(data: Vector, columns: Sequence[Expr], op: str, skipna: bool) -> list[Any]:
    found = _reduced_in_memory(data, [c for c in columns if _suits_numpy(op, c)], op, skipna)
    others = [column for column in columns if column not in found]
    if op in _MOMENTS:
        values = _moment_ratios(data, others, _MOMENTS[op], skipna)
    else:
        values = [
            each[op] for each in compute(data, [{op: statistic(op, c, skipna)} for c in others])
        ]
    found.update(zip(others, values, strict=True))
    return [found[column] for column in columns]


def _suits_numpy(op: str, column: Expr) -> bool:
    return column.type.is_number or (column.type is Type.BOOLEAN and op not in ("min", "max"))


def _most_rows_in_memory(op: str, n_columns: int) -> float:
    if op in ("median", "quantile"):
        return math.inf
    if op in (*_MOMENTS, "nunique"):
        return in_memory.MOST_ROWS_TO_SPARE_A_SCAN
    return in_memory.MOST_ROWS_TO_SPARE_PLANNING * (n_columns > _COLUMNS_AT_ONCE)


def _reduced_in_memory(
    data: Vector, columns: Sequence[Expr], op: str, skipna: bool
) -> dict[Expr, Any]:
    held = in_memory.present_values(data, columns, _most_rows_in_memory(op, len(columns)))
    if held is None:
        return {}
    found = {}
    for column, values in zip(columns, held.columns, strict=True):
        found[column] = in_memory.statistic(op, values)
        if not skipna and len(values) < held.n_rows:
            found[column] = found[column] + 1 if op == "nunique" else math.nan
    return found


def figures(
    data: Vector, columns: Sequence[Expr], ops: Sequence[str], shares: Sequence[float]
) -> list[dict[str | float, Any]]:
    """For each column of numbers, its statistics by name and its quantiles by share."""
    most_rows = _most_rows_in_memory("quantile" if shares else "count", len(columns))
    if held := in_memory.present_values(data, columns, most_rows):
        return [in_memory.figures(values, ops, shares) for values in held.columns]
    wanted: list[dict[str | float, Expr]] = [
        {
            **{op: statistic(op, column) for op in ops},
            **dict(zip(shares, aggregates.quantiles(column, shares), strict=True)),
        }
        for column in columns
    ]
    return compute(data, wanted)


def _moment_ratios(data: Vector, columns: Sequence[Expr], order: int, skipna: bool) -> list[float]:
    """Two passes, since the powers of values far from 0 would cancel each other's digits."""
    floats = [aggregates.as_float(column) for column in columns]
    extents = compute(
        data, [{op: statistic(op, c, skipna) for op in ("min", "mean", "max")} for c in floats]
    )
    powers = [_mean_powers(c, extent, order) for c, extent in zip(floats, extents, strict=True)]
    return [_moment_ratio(raw, order) if raw else math.nan for raw in compute(data, powers)]


def _mean_powers(column: Expr, extent: Mapping[str, float], order: int) -> dict[int, Expr]:
    width = extent["max"] - extent["min"]
    if not 0 < width < math.inf:
        return {}
    scaled = fn.divide(fn.subtract(column, extent["mean"]), width)
    square = fn.multiply(scaled, scaled)
    powers = [scaled, square, fn.multiply(square, scaled), fn.multiply(square, square)]
    return {power: fn.aggregate("mean", powers[power - 1]) for power in range(1, order + 1)}


def _moment_ratio(raw: Mapping[int, float], order: int) -> float:
    def central(power: int) -> float:
        # raw[1] is what rounding left of the mean.
        terms = (
            math.comb(power, i) * raw.get(i, 1.0) * (-raw[1]) ** (power - i)
            for i in range(power + 1)
        )
        return math.fsum(terms)

    return central(order) / central(2) ** (order / 2) - 3 * (order == 4)


def checked_shares(shares: Any, argument: str) -> list[float]:
    given = list(shares) if isinstance(shares, Iterable) else [shares]
    if not all(isinstance(share, numbers.Real) and 0 <= float(share) <= 1 for share in given):
        raise ValueError(f"{argument} must be from 0 to 1; got {shares!r}.")
    return [float(share) for share in given]


def quantiles(data: Vector, items: Sequence[tuple[str, Expr]], q: Any) -> pd.DataFrame:
    """A row for each share, and a column for each item."""
    shares = checked_shares(q, "q")
    found = figures(data, [column for _, column in items], (), shares)
    values = np.array([[each[share] for share in shares] for each in found], float)
    return pd.DataFrame(values.reshape(len(items), len(shares)).T, shares, [n for n, _ in items])


def describe(
    data: Vector, items: Sequence[tuple[str, Expr]], percentiles: Sequence[float] | bool | None
) -> pd.DataFrame:
    if not items:
        raise ValueError("There is no column to describe.")
    shares = _shares(percentiles)
    numeric = [column for _, column in items if column.type.is_number]
    others = [column for _, column in items if not column.type.is_number]
    found = figures(data, numeric, ("count", "mean", "std", "min", "max"), shares)
    by_column = dict(zip(numeric, found, strict=True)) | {c: _levels(data, c) for c in others}
    described = [by_column[column] for _, column in items]
    keys: list[str | float] = ["count"]
    keys += ["unique", "top", "freq"] if others else []
    keys += ["mean", "std", "min", *shares, "max"] if numeric else []
    labels = [key if isinstance(key, str) else f"{key * 100:.10g}%" for key in keys]
    cells = [[each.get(key, math.nan) for each in described] for key in keys]
    table = pd.DataFrame(cells, labels, dtype=object if others else float)
    if others:
        table = table.astype({i: float for i, each in enumerate(described) if "mean" in each})
    return table.set_axis([name for name, _ in items], axis="columns")


def _shares(percentiles: Sequence[float] | bool | None) -> list[float]:
    if percentiles is False:
        return []
    given = [0.25, 0.75] if percentiles is None or percentiles is True else percentiles
    return sorted({0.5, *checked_shares(given, "percentiles")})


def _levels(data: Vector, column: Expr) -> dict[str | float, Any]:
    """The count, the number of levels, and the commonest one. Engines share the grouping."""
    groups, size = data._rows.where(fn.not_null(column)).grouped(column), fn.count_rows()
    first = groups.sorted(SortKey(size, ascending=False)).limit(1)
    both = Join(groups.grouped(), first, "inner", ())
    totals = map(both.from_left, (fn.aggregate("sum", size), fn.count_rows()))
    commonest = map(both.from_right, (*groups.key, size))
    found = pull_lists(data._engine, both.rows().select([*totals, *commonest], ordered=False))
    if not found[0]:
        return {"count": 0, "unique": 0}
    [count], [unique], [top], [freq] = found
    top = pd.Timestamp(top) if isinstance(top, datetime.datetime) else top
    return {"count": count, "unique": unique, "top": top, "freq": freq}


def value_counts(
    data: Vector,
    items: Sequence[tuple[str, Expr]],
    normalize: bool,
    sort: bool,
    ascending: bool,
    dropna: bool,
) -> pd.Series:
    """Indexed by the values, with a level for each item. Equal counts go by value."""
    if not items:
        raise ValueError("There is no column to count.")
    columns = [column for _, column in items]
    rows = data._rows.where(*map(fn.not_null, columns)) if dropna else data._rows
    groups = rows.grouped(*columns)
    if sort:
        groups = groups.sorted(SortKey(fn.count_rows(), bool(ascending)))
    places = [str(place) for place in range(len(items))]
    found = pull_frame(data._engine, groups.select([*groups.key, fn.count_rows()]), [*places, "n"])
    counts = found.set_index(places)["n"].rename_axis([name or None for name, _ in items])
    return (counts / counts.sum()).rename("proportion") if normalize else counts.rename("count")
