"""Random but repeatable choices of rows: splits, folds, samples and control groups."""

import math
import numbers
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.hashing import HASH_RANGE, below_share, hash_of
from oml.sql.plan import Rows

_TOLERANCE = 1e-9

# What a draw is for, and its seed.
Purpose = tuple[str, int]


def checked_ratios(ratio: Any) -> list[float]:
    ratios = list(ratio) if hasattr(ratio, "__iter__") else []
    if not ratios or not all(isinstance(r, numbers.Real) and float(r) > 0 for r in ratios):
        raise ValueError(f"ratio must list positive numbers, such as (0.7, 0.3); got {ratio!r}.")
    if math.fsum(ratios) > 1 + _TOLERANCE:
        raise ValueError(f"The ratios {ratio!r} add up to more than 1.")
    return [float(r) for r in ratios]


def with_stand_in(columns: Sequence[Expr], stand_in: Any) -> list[Expr]:
    """Missing values replaced, in the columns that can hold `stand_in`.

    With no columns the row key is hashed, and a missing value gets a part like any other.
    """
    if stand_in is None or not columns:
        return list(columns)
    family = fn.constant(stand_in).type.family
    if not any(column.type.family is family for column in columns):
        raise ValueError(f"nvl={stand_in!r} needs a column of its type among hash_cols.")
    return [fn.coalesce(c, stand_in) if c.type.family is family else c for c in columns]


def random_hash(rows: Rows, purpose: Purpose, by: Sequence[Expr], *salt: object) -> Expr:
    """A hash of `by`, or of the row key, that is independent of the draws that led to `rows`."""
    name, seed = purpose
    if not isinstance(seed, numbers.Integral):
        raise ValueError(f"The seed must be a whole number; got {seed!r}.")
    return hash_of(by or rows.key or [fn.constant(0)], name, int(seed), rows.draws, *salt)


def partition(
    rows: Rows,
    ratios: Sequence[float],
    purpose: Purpose,
    by: Sequence[Expr] = (),
    strata: Sequence[Expr] = (),
) -> tuple[Rows, list[Expr]]:
    """A condition for each part, and the rows to apply it to with `Rows.drawn`."""
    hashed = random_hash(rows, purpose, by, *ratios)
    if strata:
        rows, hashed = _spread_evenly(rows, hashed, random_hash(rows, purpose, strata), bool(by))
    bounds = [0.0, *accumulate(ratios)]
    if bounds[-1] > 1 - _TOLERANCE:
        bounds[-1] = 1.0
    return rows, [_between_shares(hashed, low, high) for low, high in pairwise(bounds)]


def _between_shares(hashed: Expr, low: float, high: float) -> Expr:
    above = [fn.not_(below_share(hashed, low))] if low > 0 else []
    return fn.and_(*above, *([below_share(hashed, high)] if high < 1 else []))


def _spread_evenly(rows: Rows, hashed: Expr, stratum: Expr, keep_equal: bool) -> tuple[Rows, Expr]:
    """Hashes in the same order, but at equal steps within each stratum."""
    if keep_equal:
        # Rows that must stay together count in one stratum, even if they span several.
        stratum = fn.window("min", rows, stratum, partition=[hashed])
        rows = rows.windowed()
    rank = fn.window("rank", rows, partition=[stratum], order=[SortKey(hashed)])
    size = fn.window("count_rows", rows, partition=[stratum])
    # Starting at the stratum's own hash keeps many small strata from all rounding one way.
    steps = fn.add(fn.multiply(fn.subtract(rank, 1), HASH_RANGE), stratum)
    return rows.windowed(), fn.quotient(steps, size)


def sample(rows: Rows, frac: float | None, n: int | None, seed: int) -> Rows:
    if frac is not None and n is not None:
        raise ValueError("Give frac or n, not both.")
    if frac is not None:
        if not isinstance(frac, numbers.Real) or not 0 <= float(frac) <= 1:
            raise ValueError(f"frac must be from 0 to 1; got {frac!r}.")
        return rows.drawn(below_share(random_hash(rows, ("sample", seed), (), float(frac)), frac))
    count = 1 if n is None else n
    if not isinstance(count, numbers.Integral) or count < 0:
        raise ValueError(f"n must be a whole number of 0 or more; got {n!r}.")
    hashed = random_hash(rows, ("sample", seed), (), int(count))
    return rows.sorted(SortKey(hashed)).limit(int(count)).drawn()
