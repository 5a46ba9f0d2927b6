"""Scores rows with a forest."""

import numpy as np

from oml.learn.binning import Bins
from oml.learn.forest.model import LEAF, SHARE_SCALE, Forest
from oml.learn.forest.rows import bin_values, checked_values
from oml.learn.forest.simd import at, on_stack
from oml.learn.forest.walk import pack_nodes, step, walk
from oml.learn.jit import inlined, lean_kernel

_BLOCK = 512


class Predictor:
    """Scores batches of rows. Threads may share one.

    features : the features that the trees use; `values` holds only these, in this order
    base_rates : float64 (n_classes,), the mean shares of the roots
    """

    def __init__(self, forest: Forest, bins: Bins) -> None:
        self.features = forest.used_features
        self._scale = float(forest.n_trees * SHARE_SCALE)
        self.base_rates = forest.shares[forest.roots].sum(axis=0, dtype=np.int64) / self._scale
        is_leaf = forest.features == LEAF
        columns = np.searchsorted(self.features, forest.features) * _BLOCK
        lefts = np.where(is_leaf, np.arange(len(is_leaf)), forest.lefts)
        self._arrays = (
            bins.edges[self.features],
            bins.n_bins[self.features],
            pack_nodes(columns, lefts, forest.goes_right),
            forest.roots.copy(),
            forest.depths.copy(),
            forest.shares,
        )

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Turn float64 (len(features), n_rows) into float64 (n_classes, n_rows)."""
        values = checked_values(values, len(self.features))
        result = np.zeros((len(self.base_rates), values.shape[1]))
        _probabilities(values, *self._arrays, self._new_block(), result)
        return result

    def contributions(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Give what each feature adds to the base rate of each row's class, shaped as `values`."""
        values = checked_values(values, len(self.features))
        classes = np.array(classes, np.int32)
        n_classes = len(self.base_rates)
        if classes.shape != values.shape[1:] or ((classes < 0) | (classes >= n_classes)).any():
            raise ValueError(f"Each row needs a class code from 0 to {n_classes - 1}.")
        result = np.zeros(values.shape)
        _contributions(values, *self._arrays, self._new_block(), classes, result)
        result /= self._scale
        return result

    def _new_block(self) -> np.ndarray:
        return np.empty((len(self.features), _BLOCK), np.uint8)


@inlined
def _bin_block(
    values: np.ndarray,
    start: int,
    size: int,
    edges: np.ndarray,
    n_bins: np.ndarray,
    block: np.ndarray,
) -> None:
    for feature in range(len(values)):
        source, target = at(values, feature * values.shape[1] + start), at(block, feature * _BLOCK)
        bin_values(source, size, at(edges, feature * edges.shape[1]), n_bins[feature], target)


@lean_kernel
def _probabilities(
    values: np.ndarray,
    edges: np.ndarray,
    n_bins: np.ndarray,
    packed: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    shares: np.ndarray,
    block: np.ndarray,
    result: np.ndarray,
) -> None:
    n_classes, n_rows = result.shape
    reached = on_stack(np.uint32, _BLOCK)
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        _bin_block(values, start, size, edges, n_bins, block)
        for tree in range(len(roots)):
            walk(
                at(packed, 0),
                packed.shape[1] - 1,
                roots[tree],
                depths[tree] - 1,
                at(block, 0),
                1,
                size,
                reached,
            )
            for label in range(n_classes):
                totals, column = at(result, label * n_rows + start), at(shares, label)
                for row in range(size):
                    totals[row] += column[reached[row] * n_classes]
        for label in range(n_classes):
            totals = at(result, label * n_rows + start)
            for row in range(size):
                totals[row] /= len(roots) * SHARE_SCALE


@lean_kernel
def _contributions(
    values: np.ndarray,
    edges: np.ndarray,
    n_bins: np.ndarray,
    packed: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    shares: np.ndarray,
    block: np.ndarray,
    classes: np.ndarray,
    result: np.ndarray,
) -> None:
    n_rows, n_classes, n_words = values.shape[1], shares.shape[1], packed.shape[1] - 1
    reached = on_stack(np.uint32, _BLOCK)
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        _bin_block(values, start, size, edges, n_bins, block)
        for tree in range(len(roots)):
            for row in range(size):
                reached[row] = roots[tree]
            for _ in range(depths[tree] - 1):
                for row in range(size):
                    node, column = reached[row], at(shares, at(classes, start)[row])
                    child = step(at(packed, 0), n_words, node, at(block, row))
                    feature = np.int64(packed[node, 0] & np.uint64(0xFFFFFFFF)) // _BLOCK
                    change = column[child * n_classes] - column[node * n_classes]
                    at(result, feature * n_rows + start)[row] += change
                    reached[row] = child
