"""The nodes of growing trees, and their conversion to a finished forest."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oml.learn.binning import Bins
from oml.learn.forest.model import LEAF, SHARE_SCALE, Forest, mask_words
from oml.learn.forest.settings import ForestSettings
from oml.learn.jit import lean_kernel

Record: TypeAlias = Any

MAX_SAMPLE = 2**31 - 2

NODE = np.dtype(
    [
        ("path", np.uint64),  # a hash of the way from the root
        ("gain", np.float64),  # the fall in impurity times weight, by the best split so far
        ("feature", np.int32),  # of that split, or LEAF
        ("to_left", np.int32),  # the distance to the left child, which the right one follows
        ("to_parent", np.int32),
        ("n_rows", np.int32),
        ("min_rows_node", np.int32),
        ("min_rows_split", np.int32),
        ("levels_left", np.int8),
        ("is_open", np.bool_),  # its search for a split is not over
        ("has_varied", np.bool_),  # a candidate so far was not constant
    ],
    align=True,
)


class Nodes(NamedTuple):
    """A table of nodes, with spare room at its end.

    records : NODE (capacity,)
    goes_right : uint64 (capacity, n_words), a bit per bin
    counts : int32 (capacity, n_classes), rows by class
    size : int64 (1,), the nodes in use
    """

    records: np.ndarray
    goes_right: np.ndarray
    counts: np.ndarray
    size: np.ndarray


def new_nodes(bins: Bins, n_classes: int) -> Nodes:
    return Nodes(
        np.empty(0, NODE),
        np.empty((0, mask_words(bins)), np.uint64),
        np.empty((0, n_classes), np.int32),
        np.zeros(1, np.int64),
    )


def with_room(nodes: Nodes, n_more: int) -> Nodes:
    """Give the table, or a larger copy if it cannot take `n_more` nodes."""
    size = int(nodes.size[0])
    if size + n_more <= len(nodes.records):
        return nodes
    capacity = max(2 * size, size + n_more, 1024)
    larger = [np.empty((capacity, *array.shape[1:]), array.dtype) for array in nodes[:3]]
    for new, old in zip(larger, nodes, strict=False):
        _as_bytes(new)[:size] = _as_bytes(old)[:size]
    return Nodes(larger[0], larger[1], larger[2], nodes.size)


def _as_bytes(array: np.ndarray) -> np.ndarray:
    # NumPy copies records field by field, which is many times slower.
    return array.view(f"V{array.itemsize}")


def add_root(nodes: Nodes, settings: ForestSettings, path: int, counts: np.ndarray) -> int:
    """Start a tree whose sample has these class counts, and return its root."""
    n_rows = int(counts.sum())
    if n_rows > MAX_SAMPLE:
        raise ValueError(
            f"A tree's sample has {n_rows:,} rows; the limit is {MAX_SAMPLE:,}. "
            "Lower the sampling ratio."
        )
    in_node, to_split = (min(limit, n_rows + 1) for limit in settings.row_limits(n_rows))
    is_open = n_rows >= to_split and np.count_nonzero(counts) > 1
    root = int(nodes.size[0])
    levels_left = settings.max_depth - 1
    nodes.records[root] = (
        path,
        0,
        LEAF,
        0,
        0,
        n_rows,
        in_node,
        to_split,
        levels_left,
        is_open,
        False,
    )
    nodes.goes_right[root] = 0
    nodes.counts[root] = counts
    nodes.size[0] += 1
    return root


def to_forest(
    trees: Sequence[tuple[Nodes, int]], bins: Bins, weights: np.ndarray, class_counts: np.ndarray
) -> Forest:
    """Assemble a forest from each tree's table and root. `class_counts` covers all rows."""
    n_nodes = sum({id(nodes.size): int(nodes.size[0]) for nodes, _ in trees}.values())
    features = np.empty(n_nodes, np.int32)
    goes_right = np.empty((n_nodes, mask_words(bins)), np.uint64)
    shares = np.empty((n_nodes, len(weights)), np.int32)
    importance = np.zeros(bins.n_features)
    node_counts = np.empty(len(trees), np.int64)
    # For a tree whose sample is empty, or weighs nothing.
    prior = class_counts * weights if class_counts @ weights > 0 else weights
    start = 0
    for tree, (nodes, root) in enumerate(trees):
        outputs = features[start:], goes_right[start:], shares[start:], importance
        node_counts[tree] = size = _copy_tree(nodes, root, weights, prior, *outputs)
        start += size
    return Forest(bins, node_counts, features, goes_right, shares, importance / len(trees))


@lean_kernel
def _copy_tree(
    nodes: Nodes,
    root: int,
    weights: np.ndarray,
    prior: np.ndarray,
    features: np.ndarray,
    goes_right: np.ndarray,
    shares: np.ndarray,
    importance: np.ndarray,
) -> int:
    """Write a tree breadth first and return its size, in O(n_nodes * n_classes).

    weights, prior : float64 (n_classes,)
    features, goes_right, shares : as in `Forest`, filled in from their start
    importance : float64 (n_features,), added to
    """
    # The part of `features` that is not written yet serves as the queue.
    features[0] = root
    position, size, root_weight = 0, 1, 0.0
    while position < size:
        node = features[position]
        record = nodes.records[node]
        weight = prior_weight = 0.0
        for label in range(len(weights)):
            weight += nodes.counts[node, label] * weights[label]
            prior_weight += prior[label]
        if position == 0:
            root_weight = weight

        # Rounding the running total makes the shares add up exactly.
        running, given = 0.0, 0
        for label in range(len(weights)):
            running += nodes.counts[node, label] * weights[label] if weight > 0 else prior[label]
            due = int(running / (weight if weight > 0 else prior_weight) * SHARE_SCALE + 0.5)
            shares[position, label] = due - given
            given = due

        features[position] = record.feature
        for word in range(goes_right.shape[1]):
            goes_right[position, word] = nodes.goes_right[node, word]
        if record.feature != LEAF:
            importance[record.feature] += max(record.gain, 0.0) / root_weight
            features[size] = node + record.to_left
            features[size + 1] = node + record.to_left + 1
            size += 2
        position += 1
    return size
