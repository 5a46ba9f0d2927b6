"""Statistics of whole columns, computed in the engine."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from oml.core.pulling import pull_lists
from oml.core.vector import Vector
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.types import Type

NEED_NUMBERS = ("sum", "mean", "median", "std")
STATISTICS = ("count", "nunique", "min", "max", *NEED_NUMBERS)


def statistic(op: str, column: Expr, skipna: bool = True) -> Expr:
    """One of STATISTICS, as an aggregate. Without `skipna`, a missing value counts."""
    if op in NEED_NUMBERS and column.type.family is not Type.FLOAT:
        raise TypeError(f"{op} needs numbers, not {column.type.value} values.")
    if op == "median":
        value = fn.quantile(column, 0.5)
    else:
        value = fn.aggregate("count_distinct" if op == "nunique" else op, column)
    if op == "sum":
        value = fn.coalesce(value, 0)
    if skipna:
        return value
    complete = fn.compare(fn.aggregate("count", column), "=", fn.count_rows())
    return fn.case([(complete, value)], fn.add(value, 1) if op == "nunique" else None)


def _values(data: Vector, aggregates: Sequence[Expr]) -> list[Any]:
    columns = pull_lists(data._engine, data._rows.grouped().select(aggregates))
    return [math.nan if value is None else value for [value] in columns]


def reduce(data: Vector, columns: Sequence[Expr], op: str, skipna: bool) -> list[Any]:
    return _values(data, [statistic(op, column, skipna) for column in columns])


def describe(
    data: Vector, items: Sequence[tuple[str, Expr]], percentiles: Sequence[float] | bool | None
) -> pd.DataFrame:
    if not items:
        raise ValueError("There is no column to describe.")
    shares = _shares(percentiles)
    wanted = [_statistics(column, shares) for _, column in items]
    values = iter(_values(data, [aggregate for each in wanted for aggregate in each.values()]))
    described = [{label: next(values) for label in each} for each in wanted]
    for (_, column), figures in zip(items, described, strict=True):
        if "unique" in figures:
            figures["top"], figures["freq"] = _commonest(data, column)
    numeric_labels = _statistics(fn.null(Type.FLOAT), shares)
    labels = [
        label
        for label in dict.fromkeys(["count", "unique", "top", "freq", *numeric_labels])
        if any(label in figures for figures in described)
    ]
    series = [
        pd.Series(figures, name=name, dtype=object if "unique" in figures else float)
        for (name, _), figures in zip(items, described, strict=True)
    ]
    return pd.concat([column.reindex(labels) for column in series], axis="columns")


def _shares(percentiles: Sequence[float] | bool | None) -> list[float]:
    if percentiles is False:
        return []
    given = [0.25, 0.75] if percentiles is None or percentiles is True else list(percentiles)
    if not all(0 <= share <= 1 for share in given):
        raise ValueError(f"percentiles must be from 0 to 1; got {percentiles!r}.")
    return sorted({0.5, *given})


def _statistics(column: Expr, shares: Sequence[float]) -> dict[str, Expr]:
    if not column.type.is_number:
        return {"count": statistic("count", column), "unique": statistic("nunique", column)}
    return {
        **{op: statistic(op, column) for op in ("count", "mean", "std", "min")},
        **{f"{share * 100:.10g}%": fn.quantile(column, share) for share in shares},
        "max": statistic("max", column),
    }


def _commonest(data: Vector, column: Expr) -> list[Any]:
    groups = data._rows.where(fn.not_null(column)).grouped(column)
    first = groups.sorted(SortKey(fn.count_rows(), ascending=False)).limit(1)
    found = pull_lists(data._engine, first.select([*groups.key, fn.count_rows()]))
    return [values[0] if values else math.nan for values in found]
