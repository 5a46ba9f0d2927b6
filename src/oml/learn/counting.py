"""Counts classes by the bins of each feature, and adds up terms that are kept by bin."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oml.learn.arrays import stored_array
from oml.learn.binning import find_bins
from oml.learn.jit import inlined, lean_kernel

_FINE_BINS = 64
# Where so few values are not 0, as with a word, all count as 0 and those are then moved.
_SPARSE = 0.1
_ONE = np.uint64(1)


class Slots(NamedTuple):
    """Gives each bin of each feature a row of one table. A missing value has none.

    edges : float64 (n_features, 2**k - 1), rising and then +inf; a bin includes its upper edge
    starts : int64 (n_features + 1,), each feature's first slot
    categorical : bool (n_features,); the bin of such a feature is its value
    """

    edges: np.ndarray
    starts: np.ndarray
    categorical: np.ndarray

    @classmethod
    def of(cls, edges: Sequence[np.ndarray], n_codes: Sequence[int]) -> "Slots":
        """`n_codes` is 0 for a number, and `edges` is empty for a category."""
        padded = np.full(
            (len(edges), 2 ** max(map(len, edges), default=0).bit_length() - 1), np.inf
        )
        for row, own in zip(padded, edges, strict=True):
            row[: len(own)] = own
        sizes = [codes or len(own) + 1 for own, codes in zip(edges, n_codes, strict=True)]
        return cls(padded, np.cumsum([0, *sizes]), np.array(n_codes) > 0)

    @classmethod
    def fine(cls, sample: np.ndarray, n_codes: Sequence[int]) -> "Slots":
        """About even bins for the numbers of a sample, float64 (n_features, n_rows)."""
        bins = find_bins(sample, np.array(n_codes) > 0, _FINE_BINS)
        sizes = np.where(bins.categorical, 0, bins.n_bins - 1)
        return cls.of([row[:size] for row, size in zip(bins.edges, sizes, strict=True)], n_codes)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Slots":
        edges = stored_array(arrays, "edges", np.float64, (None, None))
        starts = stored_array(arrays, "starts", np.int64, (len(edges) + 1,))
        categorical = stored_array(arrays, "categorical", np.bool_, (len(edges),))
        sizes = np.diff(starts)
        slots = cls.of([row[np.isfinite(row)] for row in edges], (sizes * categorical).tolist())
        if (sizes < 1).any() or not np.array_equal(slots.starts, starts):
            raise ValueError("The stored bins are damaged: their sizes do not match their edges.")
        return slots

    def of_feature(self, feature: int) -> slice:
        return slice(self.starts[feature], self.starts[feature + 1])

    def edges_of(self, feature: int) -> np.ndarray:
        return self.edges[feature, np.isfinite(self.edges[feature])]

    def class_counts(self, values: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
        """int64 (n_slots, n_classes)"""
        counts = np.zeros((self.starts[-1] + 1, n_classes), np.int64)
        totals = np.bincount(labels, minlength=n_classes)
        _count(*self, *_with_room(values), labels, totals, counts)
        return counts[:-1]

    def add(self, values: np.ndarray, terms: np.ndarray, sums: np.ndarray, first: int = 0) -> None:
        """Add the terms of features from `first` on to `sums`, float64 (n_outputs, n_rows).

        terms : float64 (n_outputs, n_slots + 1); the last, for a missing value, is 0
        """
        own = (part[first:] for part in self)
        _add(*own, *_with_room(values), terms, sums)


def _with_room(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values as kernels take them, and room for a slot for each row."""
    return np.require(values, np.float64, ("C", "W")), np.empty(values.shape[1], np.uint64)


@inlined
def _find_slots(
    edges: np.ndarray,
    starts: np.ndarray,
    categorical: np.ndarray,
    feature: int,
    given: np.ndarray,
    slots: np.ndarray,
) -> None:
    """A missing value, or a code out of range, takes the slot after all the others."""
    start, absent, own = starts[feature], starts[len(starts) - 1], edges[feature]
    size = starts[feature + 1] - start
    if categorical[feature]:
        for row in range(len(given)):
            slots[row] = start + int(given[row]) if 0 <= given[row] < size else absent
        return
    # All rows take each step of the binary search together, so that it has no branch.
    slots[: len(given)], step = 0, np.uint64((len(own) + 1) >> 1)
    while step:
        for row in range(len(given)):
            slots[row] += step * np.uint64(own[slots[row] + step - _ONE] < given[row])
        step >>= _ONE
    for row in range(len(given)):
        slots[row] = start + np.int64(slots[row]) if given[row] == given[row] else absent


@lean_kernel
def _count(
    edges: np.ndarray,
    starts: np.ndarray,
    categorical: np.ndarray,
    values: np.ndarray,
    slots: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    counts: np.ndarray,
) -> None:
    for feature in range(values.shape[0]):
        given, n_others, a_zero = values[feature], 0, 0
        for row in range(len(given)):
            n_others += given[row] != 0
        if n_others >= _SPARSE * len(given):
            _find_slots(edges, starts, categorical, feature, given, slots)
            for row in range(len(given)):
                counts[slots[row], np.uint64(labels[row])] += 1
            continue
        while given[a_zero] != 0:
            a_zero += 1
        _find_slots(edges, starts, categorical, feature, given[a_zero : a_zero + 1], slots)
        zero = slots[0]
        for label, total in enumerate(totals):
            counts[zero, label] += total
        for row in range(len(given) if n_others else 0):
            if given[row] != 0:
                _find_slots(edges, starts, categorical, feature, given[row : row + 1], slots)
                counts[zero, labels[row]] -= 1
                counts[slots[0], labels[row]] += 1


@lean_kernel
def _add(
    edges: np.ndarray,
    starts: np.ndarray,
    categorical: np.ndarray,
    values: np.ndarray,
    slots: np.ndarray,
    terms: np.ndarray,
    sums: np.ndarray,
) -> None:
    for feature in range(values.shape[0]):
        _find_slots(edges, starts, categorical, feature, values[feature], slots)
        for output in range(len(sums)):
            for row in range(len(slots)):
                sums[output, row] += terms[output, slots[row]]
