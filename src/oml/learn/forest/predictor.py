"""Scores rows with a forest."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from oml.learn.arrays import frozen
from oml.learn.binning import Bins
from oml.learn.forest.model import LEAF, Forest
from oml.learn.forest.rows import bin_values, checked_values
from oml.learn.forest.sieve import (
    NO_SIEVE,
    WORDS,
    Sieve,
    fill_threshold_sets,
    plan_sieve,
    sift,
    words_for,
)
from oml.learn.forest.simd import (
    CACHE_LINE,
    Pointer,
    aligned,
    at,
    convert,
    keep_rolled,
    load,
    on_stack,
    spread,
    store,
    view,
)
from oml.learn.forest.walk import BLOCK, pack_nodes, walk
from oml.learn.jit import called, inlined, lean_kernel

# No sieve is planned for fewer rows.
_FEW_ROWS = 64
# With so many classes or more, a leaf's shares are added as vectors, for several trees in a row.
_LANES = 8
_TREES_AT_ONCE = 20
_LEAVES_AT_ONCE = _TREES_AT_ONCE * BLOCK


class _Sifting(NamedTuple):
    """`shares` are those of the sieve's leaves, in its order, without a first class."""

    sieve: Sieve
    min_rows: int
    shares: np.ndarray


class Predictor:
    """Scores batches of rows. Threads may share one.

    features : the features that the trees use; `values` holds only these, in this order
    base_rates : float64 (n_classes,), the mean shares of the roots
    """

    def __init__(self, forest: Forest, bins: Bins) -> None:
        if not np.array_equal(bins.n_bins, forest.bins.n_bins):
            raise ValueError("These bins are not the ones that the forest was grown with.")
        self.features = forest.used_features
        self._forest, self._bins = forest, bins
        self._scale = forest.divisor
        self.base_rates = forest.shares[forest.roots].sum(axis=0, dtype=np.int64) / self._scale
        # The spare last place is the one that LEAF picks.
        positions = np.zeros(bins.n_features + 1, np.int32)
        positions[self.features] = np.arange(len(self.features))
        self._columns = positions[forest.features]
        self._n_bins = bins.n_bins[self.features]
        self._code_bytes = len(self.features) * BLOCK + CACHE_LINE
        self._set_bytes = (int(self._n_bins.sum()) + 1) * WORDS * 8

    def __reduce__(self) -> tuple[type, tuple[Forest, Bins]]:
        return Predictor, (self._forest, self._bins)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Turn float64 (len(features), n_rows) into float64 (n_classes, n_rows)."""
        values = checked_values(values, len(self.features))
        n_rows = values.shape[1]
        result = np.empty((len(self.base_rates), n_rows))
        sifting = _Sifting(NO_SIEVE, BLOCK + 1, self._forest.shares[:0])
        if n_rows >= _FEW_ROWS:
            sifting = self._sifting
        sifts = min(n_rows, BLOCK) >= sifting.min_rows
        scratch = np.empty(self._code_bytes + sifts * self._set_bytes, np.uint8)
        scale = self._scale, self._forest.has_classes
        _scores(values, *self._model, *sifting, *scale, scratch, result)
        return result

    def contributions(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Give what each feature adds to the base rate of each row's class, shaped as `values`."""
        values = checked_values(values, len(self.features))
        classes = np.array(classes, np.int32)
        n_classes = len(self.base_rates)
        if classes.shape != values.shape[1:] or ((classes < 0) | (classes >= n_classes)).any():
            raise ValueError(f"Each row needs a class code from 0 to {n_classes - 1}.")
        result = np.zeros(values.shape, np.int64)
        scratch = np.empty(self._code_bytes, np.uint8)
        _contributions(values, *self._model, self._parents, self._columns, classes, scratch, result)
        return result / self._scale

    @cached_property
    def _model(self) -> tuple[np.ndarray, ...]:
        forest, edges = self._forest, self._bins.edges[self.features]
        return edges, self._n_bins, pack_nodes(forest, self._columns), forest.roots, forest.shares

    @cached_property
    def _sifting(self) -> _Sifting:
        sieve, min_rows = plan_sieve(self._forest, self._columns, self._n_bins)
        summed = self._forest.shares[:, int(self._forest.has_classes) :]
        return _Sifting(sieve, min_rows, frozen(summed.take(sieve.leaves, axis=0)))

    @cached_property
    def _parents(self) -> np.ndarray:
        splits = np.flatnonzero(self._forest.features != LEAF)
        lefts = self._forest.lefts[splits]
        parents = np.zeros(len(self._columns), np.uint32)
        parents[lefts] = parents[lefts + 1] = splits
        return parents


@inlined
def _bin_block(
    values: np.ndarray, start: int, size: int, edges: np.ndarray, n_bins: np.ndarray, codes: Pointer
) -> None:
    for feature in range(len(values)):
        source, target = at(values, feature * values.shape[1] + start), at(codes, feature * BLOCK)
        bin_values(source, size, at(edges, feature * edges.shape[1]), n_bins[feature], target)


@called
def _add_vectors(
    shares: Pointer,
    step: int,
    n_classes: int,
    leaves: Pointer,
    n_trees: int,
    size: int,
    sums: Pointer,
    n_rows: int,
) -> None:
    """Add each row's leaves in some trees to `sums`, which has `n_rows` for each class."""
    lanes = on_stack(np.int64, _LANES)
    for row in range(size):
        for first in range(0, n_classes, _LANES):
            # The last vector overlaps the one before, so as not to read past the table.
            start, total = min(first, n_classes - _LANES), spread(0, _LANES)
            for tree in range(n_trees):
                keep_rolled()
                own = at(shares, leaves[tree * BLOCK + row] * step + start)
                total = total + convert(load(own, _LANES), np.int64)
            store(lanes, total)
            for label in range(first, start + _LANES):
                keep_rolled()
                sums[label * n_rows + row] += lanes[label - start]


@lean_kernel
def _scores(
    values: np.ndarray,
    edges: np.ndarray,
    n_bins: np.ndarray,
    packed: np.ndarray,
    roots: np.ndarray,
    shares: np.ndarray,
    sieve: Sieve,
    min_sieve_rows: int,
    sifted_shares: np.ndarray,
    divisor: float,
    has_classes: bool,
    scratch: np.ndarray,
    result: np.ndarray,
) -> None:
    """Average the shares of each row's leaves, in O(n_rows * n_trees * (depth + n_classes)).

    values : float64 (n_used_features, n_rows)
    scratch : uint8, room for a block's codes and, if the sieve is used, its threshold sets
    result : float64 (n_classes, n_rows), filled in
    """
    n_classes, n_rows = result.shape
    whole, first_summed = np.int64(divisor if has_classes else 0), np.int64(has_classes)
    codes = aligned(at(scratch, 0))
    sets = view(at(codes, len(values) * BLOCK), np.int64)
    leaves, n_summed = on_stack(np.uint32, _LEAVES_AT_ONCE), n_classes - first_summed
    at_once = _TREES_AT_ONCE if n_summed >= _LANES else 1
    for start in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - start)
        _bin_block(values, start, size, edges, n_bins, codes)
        table, step = at(shares, first_summed), n_classes
        if size >= min_sieve_rows:
            fill_threshold_sets(codes, n_bins, words_for(size), sets)
            table, step = at(sifted_shares, 0), n_summed

        # The sums are integers until the end. The first class gets what the others leave.
        sums = view(at(result, start), np.int64)
        for label in range(n_classes):
            for row in range(size):
                sums[label * n_rows + row] = 0
        for first in range(0, len(roots), at_once):
            n_trees = min(at_once, len(roots) - first)
            for tree in range(n_trees):
                if size >= min_sieve_rows:
                    sift(sieve, first + tree, words_for(size), sets, at(leaves, tree * BLOCK))
                else:
                    walk(packed, roots[first + tree], codes, size, at(leaves, tree * BLOCK))
            summed = at(sums, first_summed * n_rows)
            if n_summed >= _LANES:
                _add_vectors(table, step, n_summed, leaves, n_trees, size, summed, n_rows)
                continue
            for label in range(n_summed):
                totals, column = at(summed, label * n_rows), at(table, label)
                for row in range(size):
                    totals[row] += column[leaves[row] * step]
        for label in range(n_classes - 1, -1, -1):
            totals, output = at(sums, label * n_rows), at(result, label * n_rows + start)
            for row in range(size):
                total = totals[row] if label >= first_summed else whole - totals[row]
                sums[row] += total
                output[row] = total / divisor


@lean_kernel
def _contributions(
    values: np.ndarray,
    edges: np.ndarray,
    n_bins: np.ndarray,
    packed: np.ndarray,
    roots: np.ndarray,
    shares: np.ndarray,
    parents: np.ndarray,
    columns: np.ndarray,
    classes: np.ndarray,
    scratch: np.ndarray,
    result: np.ndarray,
) -> None:
    """Credit each change of share on a row's paths to its split, in O(n_rows * n_trees * depth).

    parents, columns : (n_nodes,), each node's parent, and its feature's position in `values`
    classes : int32 (n_rows,)
    result : int64, shaped as `values`, added to
    """
    n_rows, n_classes = values.shape[1], shares.shape[1]
    codes = at(scratch, 0)
    leaves = on_stack(np.uint32, BLOCK)
    for start in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - start)
        _bin_block(values, start, size, edges, n_bins, codes)
        for tree in range(len(roots)):
            walk(packed, roots[tree], codes, size, leaves)
            for row in range(size):
                node, column = leaves[row], at(shares, classes[start + row])
                while node != roots[tree]:
                    parent = parents[node]
                    change = column[node * n_classes] - column[parent * n_classes]
                    at(result, columns[parent] * n_rows + start)[row] += change
                    node = parent
