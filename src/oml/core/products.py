"""Sums over all pairs of many columns, as products of matrices, for an engine in this process.

The rows stream through, so any number of them fits. A result that is not sure is NaN, and
is then the engine's to find.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from oml.core import in_memory
from oml.core.vector import Vector
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.plan import Rows
from oml.sql.types import Type

# A variance so small a part of the squares that it came from has lost too many digits.
_LEAST_SHARE_KEPT = 1e-3


def _blocks(data: Vector, rows: Rows, columns: Sequence[Expr]) -> Iterator[np.ndarray]:
    """float64 (n_columns, some rows), with NaN for missing."""
    floats = [fn.cast(column, Type.FLOAT) for column in columns]
    with closing(in_memory.batches(data, rows, floats)) as batches:
        for batch in batches:
            if len(batch):
                yield np.stack([c.to_numpy(zero_copy_only=False) for c in batch.columns])


@np.errstate(all="ignore")
def sums_of_products(data: Vector, columns: Sequence[Expr]) -> tuple[np.ndarray, np.ndarray]:
    """With 0 for a missing value; and which columns have one."""
    sums, has_gaps = np.zeros((len(columns),) * 2), np.zeros(len(columns), bool)
    for block in _blocks(data, data._rows, columns):
        missing = np.isnan(block)
        block[missing] = 0
        has_gaps |= missing.any(axis=1)
        sums += block @ block.T
    return np.where(np.isfinite(sums), sums, np.nan), has_gaps


@np.errstate(all="ignore")
def pearson(
    data: Vector, rows: Rows, columns: Sequence[Expr], fewest: int
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and which of them are sure. Each column is finite or missing."""
    # At [i, j], over the rows that have both: their number, and sums of i, i * i and i * j.
    counts, sums, squares, products = np.zeros((4, len(columns), len(columns)))
    centres = np.full(len(columns), np.nan)
    for block in _blocks(data, rows, columns):
        present = ~np.isnan(block)
        for place in np.flatnonzero(np.isnan(centres) & present.any(axis=1)):
            # One of its own values, so that a constant becomes exactly 0.
            values = np.sort(block[place, present[place]][:1000])
            centres[place] = values[len(values) // 2]
        block -= centres[:, None]
        block[~present] = 0
        products += block @ block.T
        # Only the columns with gaps choose among their partners' rows.
        gaps = ~present.all(axis=1)
        chosen = present[gaps].astype(float).T
        for total, terms in ((counts, present), (sums, block), (squares, block * block)):
            total[:, ~gaps] += terms.sum(axis=1)[:, None]
            if gaps.any():
                total[:, gaps] += terms @ chosen
    spreads = squares - sums * sums / counts
    roots = np.sqrt(spreads)
    found = (products - sums * sums.T / counts) / roots / roots.T
    is_void = (counts < max(fewest, 2)) | (squares == 0)
    is_void |= is_void.T
    is_sure = np.isfinite(spreads) & (spreads > _LEAST_SHARE_KEPT * squares)
    return np.where(is_void, np.nan, found), is_void | (is_sure & is_sure.T)
