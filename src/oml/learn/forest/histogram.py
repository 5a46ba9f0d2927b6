"""Counts a node's rows by class, feature and bin.

A histogram is int32 (classes, features, n_codes), flat. A *full* one has every class and feature,
so one child's is its parent's minus the other child's. A *partial* one has only the node's own
classes and some of its candidates. Integers add up exactly in any order, so neither the kind nor
the batching can change which split wins.
"""

import numpy as np

from oml.learn.forest.rows import label_of
from oml.learn.forest.simd import Pointer, at, view
from oml.learn.jit import inlined

# The split search reads whole vectors, so it may pass the end of a histogram by this many cells.
OVERRUN = 8


@inlined
def place_classes(
    counts: Pointer, n_classes: int, is_full: bool, class_cells: int, offsets: Pointer
) -> int:
    """Write where each class starts in a node's histogram, and return the histogram's size."""
    size = 0
    for label in range(n_classes):
        offsets[label] = size
        if is_full or counts[label] > 0:
            size += class_cells
    return size


@inlined
def count_all(
    rows: Pointer, n_rows: int, width: int, n_features: int, n_codes: int, histogram: Pointer
) -> None:
    """Add rows to a full histogram, in O(n_rows * n_features)."""
    for index in range(n_rows):
        row = at(rows, index * width)
        cells = at(histogram, label_of(row, width) * n_features * n_codes)
        for group in range(n_features >> 2):
            # One read for four codes leaves the load ports to the counters.
            codes = np.int64(view(row, np.uint32)[group])
            for part in range(4):
                cells[(codes >> 8 * part) & 255] += 1
                cells = at(cells, n_codes)
        for feature in range(n_features & ~3, n_features):
            cells[row[feature]] += 1
            cells = at(cells, n_codes)


@inlined
def count_some(
    rows: Pointer,
    n_rows: int,
    width: int,
    features: Pointer,
    n_features: int,
    n_codes: int,
    offsets: Pointer,
    histogram: Pointer,
) -> None:
    """Add rows to a partial histogram of the given features, in O(n_rows * n_features)."""
    for index in range(n_rows):
        row = at(rows, index * width)
        cells = at(histogram, offsets[label_of(row, width)])
        for position in range(n_features):
            cells[row[features[position]]] += 1
            cells = at(cells, n_codes)


@inlined
def clear(histogram: Pointer, size: int) -> None:
    for cell in range(size):
        histogram[cell] = 0


@inlined
def subtract(histogram: Pointer, other: Pointer, size: int) -> None:
    for cell in range(size):
        histogram[cell] -= other[cell]
