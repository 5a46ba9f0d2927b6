"""Chooses the bins of each feature from a sample."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oml.learn.arrays import frozen, stored_array
from oml.learn.jit import lean_kernel

# With the bin for missing values, a code still fits in a byte.
MAX_BINS = 254

_HALVINGS = 3
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False)
class Bins:
    """A value's bin is the count of edges strictly below it. NaN goes to bin `n_bins[feature]`.

    edges : float64 (n_features, max_edges), finite and rising, then padded with +inf
    n_bins : int32 (n_features,), without the bin for missing values
    categorical : bool (n_features,)
    """

    edges: np.ndarray
    n_bins: np.ndarray
    categorical: np.ndarray

    def __post_init__(self) -> None:
        for name, dtype in (("edges", np.float64), ("n_bins", np.int32), ("categorical", bool)):
            object.__setattr__(self, name, frozen(np.array(getattr(self, name), dtype, order="C")))

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        return Bins, (self.edges, self.n_bins, self.categorical)

    @property
    def n_features(self) -> int:
        return len(self.n_bins)

    @property
    def n_codes(self) -> int:
        """The most bins that any feature has, with the one for missing values."""
        return int(self.n_bins.max(initial=1)) + 1

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"edges": self.edges, "n_bins": self.n_bins, "categorical": self.categorical}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Bins":
        """Rebuild the bins, or raise ValueError if the arrays are damaged."""
        edges = stored_array(arrays, "edges", np.float64, (None, None))
        n_bins = stored_array(arrays, "n_bins", np.int32, (len(edges),))
        categorical = stored_array(arrays, "categorical", np.bool_, (len(edges),))
        if ((n_bins < 1) | (n_bins > min(MAX_BINS, edges.shape[1] + 1))).any():
            raise ValueError("The stored bins are damaged: a count of bins is out of range.")
        used = np.arange(edges.shape[1]) < n_bins[:, None] - 1
        rising = (edges[:, 1:] > edges[:, :-1]) | ~used[:, 1:]
        if not (np.where(used, np.isfinite(edges), edges == np.inf).all() and rising.all()):
            raise ValueError("The stored bins are damaged: their edges do not rise.")
        return cls(edges, n_bins, categorical)


def find_bins(sample: np.ndarray, categorical: ArrayLike, max_bins: int) -> Bins:
    """Choose at most `max_bins` bins for each feature, whatever the order of the sample's rows.

    sample : float64 (n_features, n_rows), NaN for missing
    categorical : bool (n_features,); such features hold codes 0, 1, ..., commonest first
    """
    if not 2 <= max_bins <= MAX_BINS:
        raise ValueError(f"max_bins is {max_bins}; it must be from 2 to {MAX_BINS}.")
    categorical = np.asarray(categorical, dtype=bool)
    edges = np.full((len(sample), max_bins - 1), np.inf)
    if categorical.any():
        highest = np.fmax.reduce(sample[categorical], axis=1, initial=0.0)
        codes = np.arange(max_bins - 1)
        edges[categorical] = np.where(codes < highest[:, None], codes + 0.5, np.inf)
    edges[~categorical] = _number_edges(sample, np.flatnonzero(~categorical), max_bins)
    n_bins = np.isfinite(edges).sum(axis=1) + 1
    return Bins(edges[:, : n_bins.max(initial=2) - 1], n_bins, categorical)


def _number_edges(sample: np.ndarray, features: np.ndarray, max_bins: int) -> np.ndarray:
    # The values on the two sides of each cut.
    below, above = np.full((2, len(features), max_bins - 1), np.nan)
    sizes, starts = _bin_sizes(max_bins), np.empty(sample.shape[1] + 1, np.int64)
    cuts, total_size = np.empty(max_bins - 1, np.int64), int(sizes.sum())
    for row, feature in enumerate(features):
        ordered = np.sort(sample[feature])
        present = ordered[: ordered.searchsorted(np.nan)]
        n_cuts = _choose_cuts(present, sizes, total_size, starts, cuts)
        below[row, :n_cuts], above[row, :n_cuts] = (
            ordered[cuts[:n_cuts] - 1],
            ordered[cuts[:n_cuts]],
        )
    # Edges stay finite, so that SQL can spell them. Adding zero turns -0.0 into 0.0.
    below, above = np.maximum(below, -_LARGEST) + 0.0, np.minimum(above, _LARGEST)
    middle = below / 2 + above / 2
    edges = np.where((below < middle) & (middle < above), middle, below)
    edges[:, 1:][edges[:, 1:] == edges[:, :-1]] = np.nan
    return np.sort(np.where(np.isnan(edges), np.inf, edges))


def _bin_sizes(max_bins: int) -> np.ndarray:
    """Give each bin's relative size: equal, but halving towards both ends.

    A tail spans the widest range of values, and is often where a rare class lies. With 32 equal
    bins, no split could pick out less than 3% of the rows by one feature.
    """
    from_end = np.minimum(np.arange(max_bins), np.arange(max_bins)[::-1])
    return 2 ** np.minimum(from_end, min(max_bins // 8, _HALVINGS))


@lean_kernel
def _choose_cuts(
    ordered: np.ndarray, sizes: np.ndarray, sizes_left: int, starts: np.ndarray, cuts: np.ndarray
) -> int:
    """Cut sorted values into bins, in O(n_rows). Return the count of cuts.

    ordered : float64 (n_rows,), without NaN
    sizes : int64 (max_bins,), the relative size to aim at for each bin
    sizes_left : their sum
    starts : int64 (n_rows + 1,), scratch
    cuts : int64 (max_bins - 1,), receives the position at which each later bin starts
    """
    n_rows, n_values = len(ordered), 0
    for row in range(n_rows):
        starts[n_values] = row
        n_values += row == 0 or ordered[row] != ordered[row - 1]
    starts[n_values] = n_rows

    # A value weighs its count, but no more than one bin: else a heavy tie would use up the
    # share of several bins, and fill only one.
    max_bins = len(cuts) + 1
    cap, weight = n_rows + 1, n_rows
    while n_values > max_bins and -(-weight // max_bins) < cap:
        cap, weight = -(-weight // max_bins), 0
        for value in range(n_values):
            weight += min(starts[value + 1] - starts[value], cap)

    n_cuts = filled = 0
    was_heavy = False
    for value in range(n_values):
        count = starts[value + 1] - starts[value]
        # Such ties are few enough that each can have a bin to itself.
        is_heavy = count * max_bins >= 4 * n_rows
        count = min(count, cap)
        bins_left = max_bins - n_cuts
        is_full = (2 * filled + count) * sizes_left > 2 * weight * sizes[n_cuts]
        has_spare_bins = n_values - value < bins_left
        if filled > 0 and bins_left > 1 and (is_full or is_heavy or was_heavy or has_spare_bins):
            cuts[n_cuts] = starts[value]
            sizes_left -= sizes[n_cuts]
            n_cuts += 1
            weight -= filled
            filled = 0
        filled += count
        was_heavy = is_heavy
    return n_cuts
