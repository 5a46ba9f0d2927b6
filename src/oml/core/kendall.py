"""Kendall's tau-b, without comparing every row with every other."""

import math
from collections.abc import Sequence

import numpy as np

from oml.core.vector import Vector
from oml.engines.batches import threaded_map
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.plan import Rows
from oml.sql.types import Type

# What SciPy's sorts hold for a row, with the fetched values.
_BYTES_A_ROW = 100


def tau_b(data: Vector, pairs: Sequence[tuple[Expr, Expr]], fewest: int) -> list[float]:
    """Each pair's coefficient, over the rows that have both values; NaN with under `fewest`."""
    engine = data._engine
    if not pairs:
        return []
    if engine.embedded and len(data) * _BYTES_A_ROW * engine.n_threads <= engine.memory_budget:
        return list(threaded_map(lambda p: _in_memory(data, p, fewest), pairs, engine.n_threads))
    columns = list(dict.fromkeys(column for pair in pairs for column in pair))
    counts = engine.aggregate(data._rows, [fn.aggregate("count_distinct", c) for c in columns])
    n_levels = dict(zip(columns, counts, strict=True))
    by_levels = (sorted(pair, key=n_levels.__getitem__) for pair in pairs)
    return [_in_engine(data, x, y, n_levels[y], fewest) for y, x in by_levels]


def _having_both(data: Vector, pair: Sequence[Expr]) -> Rows:
    return data._rows.where(*map(fn.not_null, pair))


def _in_memory(data: Vector, pair: Sequence[Expr], fewest: int) -> float:
    import pyarrow.compute as pc
    from scipy.stats import kendalltau

    table = data._engine.fetch(_having_both(data, pair).select(pair, ordered=False))
    if len(table) < max(fewest, 2):
        return math.nan
    arrays = [
        np.asarray(values if column.type.is_number else pc.rank(values, tiebreaker="dense"))
        for column, values in zip(pair, table.columns, strict=True)
    ]
    # The p-value is not used. Its exact form is slow, and its other needs three rows.
    return float(kendalltau(*arrays, method="asymptotic" if len(table) > 2 else "exact").statistic)


def _in_engine(data: Vector, x: Expr, y: Expr, n_levels: int, fewest: int) -> float:
    """One sort of the distinct (x, y) for each bit of y's rank: O(n log n log n_levels)."""
    cells = _having_both(data, (x, y)).grouped(x, y)
    x, y = cells.key
    weight = fn.cast(fn.count_rows(), Type.FLOAT)
    rank = fn.subtract(fn.window("dense_rank", cells, order=[SortKey(y)]), 1)
    ranked = cells.windowed()
    # Two rows disagree if the earlier in x has the 1 at the highest bit where their y differ.
    above = []
    for bit in range((n_levels - 1).bit_length()):
        prefix = fn.quotient(rank, 2 ** (bit + 1))
        is_set = fn.compare(fn.quotient(rank, 2**bit), ">", fn.multiply(prefix, 2))
        earlier = fn.window(
            "sum", ranked, fn.case([(is_set, weight)], 0.0), [prefix], [SortKey(x), SortKey(y)]
        )
        above.append(fn.case([(is_set, 0.0)], earlier))
    same_x, same_y = (fn.window("sum", cells, weight, [key]) for key in (x, y))
    factors = (1.0, same_x, same_y, weight, fn.add(*above))
    sums = [fn.aggregate("sum", fn.multiply(weight, factor)) for factor in factors]
    # These count ordered pairs, and each row with itself.
    n, tied_x, tied_y, tied_both, discordant = data._engine.aggregate(ranked.windowed(), sums)
    if n is None or n < fewest or n * n in (tied_x, tied_y):
        return math.nan
    untied = n * n - tied_x - tied_y + tied_both
    return (untied - 4 * discordant) / math.sqrt((n * n - tied_x) * (n * n - tied_y))
