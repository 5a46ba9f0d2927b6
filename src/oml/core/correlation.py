"""Statistics of pairs of columns: correlations and sums of products."""

import math
import numbers
from collections.abc import Callable, Container, Sequence
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oml.core import in_memory, kendall, products, summaries
from oml.core.names import listed
from oml.core.vector import Vector
from oml.sql import aggregates
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.plan import Rows
from oml.sql.types import Type

_METHODS = ("pearson", "kendall", "spearman")
# Engines plan a statement in more than linear time, and limit the columns of each step.
_PAIRS_AT_ONCE = 144
# Spark takes longer for each pair in a wider statement.
_PAIRS_AT_ONCE_ON_EXECUTORS = 12
# Each such pair has sorts of its own, and every sort carries the ranks made before it.
_RANKED_APART_AT_ONCE = 3
_BYTES_A_RANK = 100

_Items = Sequence[tuple[str, Expr]]
_Pair = tuple[Expr, Expr]


class _Profile(NamedTuple):
    n_values: int
    has_gaps: bool
    varies: bool


def corr(data: Vector, method: str, min_periods: int | None, skipna: bool) -> pd.DataFrame:
    if method not in _METHODS:
        raise ValueError(f"method must be one of {listed(_METHODS)}; got {method!r}.")
    fewest = 1 if min_periods is None else min_periods
    if not isinstance(fewest, numbers.Integral) or fewest < 0:
        raise ValueError(f"min_periods must be a whole number of 0 or more; got {min_periods!r}.")
    needed = "mean" if method == "pearson" else "min"
    items = [item for item in data._items if summaries.fits(needed, item[1])]
    if not items:
        raise ValueError(f"No column has values that a {method} correlation can be taken of.")
    columns = [_usable(column) for _, column in items]
    distinct = list(dict.fromkeys(columns))
    # In square tiles, so that each statement reads few columns.
    tile = {column: place // math.isqrt(_PAIRS_AT_ONCE) for place, column in enumerate(distinct)}
    pairs = sorted(combinations(distinct, 2), key=lambda pair: (tile[pair[0]], tile[pair[1]]))
    if method == "pearson" and skipna and data._engine.embedded:
        # A column that correlates with another has 1 with itself, and needs no query of its own.
        found = _pearson(data, data._rows, pairs, int(fewest))
        known = {c for pair, r in zip(pairs, found, strict=True) if not math.isnan(r) for c in pair}
        profiles = _profiles(data, [column for column in distinct if column not in known])
    else:
        profiles = _profiles(data, distinct)
        voided = {c for c, p in profiles.items() if not p.varies or (p.has_gaps and not skipna)}
        pairs = [pair for pair in pairs if voided.isdisjoint(pair)]
        if method == "pearson":
            whole = {column for column in distinct if not profiles[column].has_gaps}
            found = _pearson(data, data._rows, pairs, int(fewest), whole)
        elif method == "spearman":
            found = _spearman(data, pairs, profiles, int(fewest))
        else:
            found = kendall.tau_b(data, pairs, int(fewest))
    by_pair = dict(zip(pairs, found, strict=True))
    for column in distinct:
        profile = profiles.get(column)
        if profile is None or (profile.varies and profile.n_values >= fewest):
            by_pair[column, column] = 1.0
    matrix = [
        [by_pair.get((a, b), by_pair.get((b, a), math.nan)) for b in columns] for a in columns
    ]
    names = [name for name, _ in items]
    return pd.DataFrame(np.clip(matrix, -1, 1), names, names)


def _usable(column: Expr) -> Expr:
    if column.type is Type.BOOLEAN:
        return fn.cast(column, Type.INTEGER)
    return fn.microseconds(column) if column.type is Type.INTERVAL else aggregates.finite(column)


def _profiles(data: Vector, columns: Sequence[Expr]) -> dict[Expr, _Profile]:
    wanted = [
        {
            "n_values": fn.aggregate("count", column),
            "has_gaps": fn.not_(summaries.is_complete(column)),
            "varies": fn.coalesce(
                fn.compare(fn.aggregate("min", column), "<>", fn.aggregate("max", column)), False
            ),
        }
        for column in columns
    ]
    found = summaries.compute(data, wanted)
    return {column: _Profile(**each) for column, each in zip(columns, found, strict=True)}


def _pearson(
    data: Vector, rows: Rows, pairs: Sequence[_Pair], fewest: int, whole: Container[Expr] = ()
) -> list[float]:
    """The `whole` columns are known to vary, and to have no gaps."""

    def coefficient(first: Expr, second: Expr) -> Expr:
        value = aggregates.correlation(first, second, first in whole and second in whole)
        if fewest <= 2:  # fewer rows have no correlation anyway
            return value
        n_rows = fn.count_where(fn.and_(fn.not_null(first), fn.not_null(second)))
        return fn.case([(fn.compare(n_rows, ">=", fewest), value)])

    found: dict[_Pair, float] = {}
    place = _places(pairs)
    if data._engine.embedded and len(pairs) > len(place):
        matrix, is_sure = (m.tolist() for m in products.pearson(data, rows, list(place), fewest))
        found = {
            (a, b): matrix[place[a]][place[b]] for a, b in pairs if is_sure[place[a]][place[b]]
        }
    others = [pair for pair in pairs if pair not in found]
    found.update(zip(others, _for_pairs(data, rows, others, coefficient), strict=True))
    return [found[pair] for pair in pairs]


def _spearman(
    data: Vector, pairs: Sequence[_Pair], profiles: dict[Expr, _Profile], fewest: int
) -> list[float]:
    rows, most = data._rows, in_memory.MOST_ROWS_TO_SPARE_PLANNING
    if data._engine.embedded and pairs:
        most = min(most, data._engine.memory_budget // (_BYTES_A_RANK * len(profiles)))
        if len(data) <= most:
            return _spearman_in_memory(data, pairs, fewest)

    def rank(column: Expr, other: Expr) -> Expr:
        """Twice the mean rank of the ties, among the rows that have `other`."""
        partition = [fn.is_null(other)] if profiles[other].has_gaps else []
        first, last = (
            fn.cast(fn.window(op, rows, None, partition, [SortKey(column)]), Type.FLOAT)
            for op in ("rank", "count_rows")
        )
        return fn.case([(fn.not_null(column), fn.add(first, last))])

    found: dict[_Pair, float] = {}
    apart = [pair for pair in pairs if any(profiles[column].has_gaps for column in pair)]
    together = [pair for pair in pairs if not any(profiles[column].has_gaps for column in pair)]
    for batch in (together, *_batches(apart, _RANKED_APART_AT_ONCE)):
        ranks = [(rank(a, b), rank(b, a)) for a, b in batch]
        whole = {column for pair in ranks for column in pair} if batch is together else ()
        found.update(zip(batch, _pearson(data, rows.windowed(), ranks, fewest, whole), strict=True))
    return [found[pair] for pair in pairs]


def _spearman_in_memory(data: Vector, pairs: Sequence[_Pair], fewest: int) -> list[float]:
    import pyarrow.compute as pc

    place = _places(pairs)
    table = data._engine.fetch(data._rows.select(place, ordered=False))
    # Ranks stand in for values of any type.
    ranks = [
        np.where(values.is_valid(), pc.rank(values, tiebreaker="dense"), np.nan)
        for values in table.columns
    ]
    matrix = pd.DataFrame(np.transpose(ranks)).corr("spearman", fewest).to_numpy().tolist()
    return [matrix[place[a]][place[b]] for a, b in pairs]


def _places(pairs: Sequence[_Pair]) -> dict[Expr, int]:
    return {column: i for i, column in enumerate(dict.fromkeys(chain.from_iterable(pairs)))}


def _batches(pairs: Sequence[_Pair], size: int) -> list[Sequence[_Pair]]:
    return [pairs[start : start + size] for start in range(0, len(pairs), size)]


def _for_pairs(
    data: Vector, rows: Rows, pairs: Sequence[_Pair], build: Callable[[Expr, Expr], Expr]
) -> list[float]:
    found: list[Any] = []
    size = _PAIRS_AT_ONCE_ON_EXECUTORS if data._engine.distributed else _PAIRS_AT_ONCE
    for batch in _batches(pairs, size):
        found += data._engine.aggregate(rows, [build(*pair) for pair in batch])
    return [math.nan if value is None else value for value in found]


def cross_products(left: Vector, right: object, skipna: bool) -> pd.DataFrame:
    """The transpose of the numbers in `left`, times those in `right`."""
    data = right if isinstance(right, Vector) and right._covered_by(left) else left
    down, across = (_numbers(data._aligned(side, "The other operand")) for side in (left, right))

    def product(first: Expr, second: Expr) -> Expr:
        total = aggregates.sum_of_products(first, second)
        complete = fn.and_(summaries.is_complete(first), summaries.is_complete(second))
        return total if skipna else fn.case([(complete, total)])

    place = {column: i for i, column in enumerate(dict.fromkeys(c for _, c in (*down, *across)))}
    columns, cells = list(place), np.ix_(*([place[c] for _, c in side] for side in (down, across)))
    sums, in_doubt = np.full((len(place),) * 2, np.nan), np.zeros((len(place),) * 2, bool)
    in_doubt[cells] = True
    if data._engine.embedded and min(len(down), len(across)) > 1:
        sums, has_gaps = products.sums_of_products(data, columns)
        in_doubt &= np.isnan(sums)
        if not skipna:
            sums[has_gaps, :] = sums[:, has_gaps] = np.nan
    first, second = np.nonzero(np.triu(in_doubt | in_doubt.T))
    pairs = [(columns[i], columns[j]) for i, j in zip(first, second, strict=True)]
    sums[first, second] = sums[second, first] = _for_pairs(data, data._rows, pairs, product)
    matrix = sums[cells]
    return pd.DataFrame(matrix, [name for name, _ in down], [name for name, _ in across])


def _numbers(items: _Items) -> _Items:
    found = [item for item in items if summaries.fits("sum", item[1])]
    if not found:
        raise TypeError(f"A product needs numbers, and {listed(n for n, _ in items)} has none.")
    return found
