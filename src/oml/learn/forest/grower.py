"""Grows a tree, or a branch of one, depth first from rows in memory."""

import threading
from typing import Any, NamedTuple

import numpy as np

from oml.learn.arrays import frozen
from oml.learn.forest.cells import cell_type
from oml.learn.forest.draws import draw_features, sample_limit, take_sample, tree_seeds
from oml.learn.forest.histogram import (
    MAX_FULL_CELLS,
    OVERRUN,
    clear,
    count_all,
    count_some,
    feature_stride,
    place_classes,
    subtract,
)
from oml.learn.forest.model import LEAF
from oml.learn.forest.nodes import Nodes, add_root, new_nodes, transplant, with_room
from oml.learn.forest.partition import partition
from oml.learn.forest.rows import TrainingRows, new_sample, tally
from oml.learn.forest.settings import ForestSettings
from oml.learn.forest.simd import at
from oml.learn.forest.splitting import (
    Search,
    children_subtract,
    new_search,
    search_node,
    subtraction_pays,
)
from oml.learn.jit import lean_kernel

# A kernel returns after about this many steps, so that Ctrl-C is noticed.
_WORK_PER_CALL = 2**27

# Beyond this many cells a histogram leaves the caches, and counting in several passes is quicker.
_PARTIAL_CELLS = 2**18

# A node that waits to be searched. Its rows are together, from `start` on.
_PENDING = np.dtype([("node", np.int64), ("start", np.int64), ("is_counted", np.bool_)], align=True)


class _Workspace(NamedTuple):
    """One thread's scratch space.

    sample : uint8 (n_rows, width), the tree's rows
    stack : _PENDING (height,)
    full : (height or 0, cells), the full histogram of each pending node that is counted
    partial : (cells,)
    order : int32 (n_features,), a node's candidates
    offsets : int64 (n_classes,)
    """

    sample: np.ndarray
    stack: np.ndarray
    full: np.ndarray
    partial: np.ndarray
    order: np.ndarray
    offsets: np.ndarray


class Grower:
    """Grows nodes into a table of its own, on one thread, until `stop` is set."""

    def __init__(self, rows: TrainingRows, settings: ForestSettings, stop: threading.Event) -> None:
        self.rows = rows
        self.settings = settings
        self.stop = stop
        self.search = new_search(rows.bins, rows.n_classes, settings)
        self.nodes = new_nodes(rows.bins, rows.n_classes)
        height, full_shape, partial_cells = _workspace_shapes(rows, settings)
        self._space = _Workspace(
            new_sample(*rows.codes.shape),
            np.zeros(height, _PENDING),
            np.empty(full_shape, cell_type(rows.n_classes)),
            np.empty(partial_cells, cell_type(rows.n_classes)),
            np.empty(rows.bins.n_features, np.int32),
            np.empty(len(self.search.weights), np.int64),
        )

    def grow_tree(self, tree: int) -> int:
        """Give the place of its root."""
        rows, settings, sample = self.rows, self.settings, self._space.sample
        salt, path = tree_seeds(settings, tree)
        codes, keys = frozen(rows.codes), frozen(rows.keys)
        n_sampled = take_sample(codes, keys, salt, sample_limit(settings), sample)
        self.nodes = with_room(self.nodes, 1)
        root = add_root(self.nodes, settings, path, tally(sample[:n_sampled], rows.n_classes))
        return self._grow(root, self._space)

    def grow_branch(self, source: Nodes, node: int, sample: np.ndarray) -> int:
        """Grow a copy of another table's open node, whose rows are `sample`."""
        self.nodes = with_room(self.nodes, 1)
        root = transplant(source, node, 1, self.nodes)
        # Its search starts again, though some candidates may have been tried.
        record = self.nodes.records[root]
        record["feature"], record["to_left"], record["has_varied"] = LEAF, 0, False
        return self._grow(root, self._space._replace(sample=sample))

    def _grow(self, root: int, space: _Workspace) -> int:
        space.stack[0] = (root, 0, False)
        n_pending = 1
        while n_pending and not self.stop.is_set():
            self.nodes = with_room(self.nodes, 2)
            n_pending = _grow_nodes(self.search, self.nodes, space, n_pending)
        return root


def _workspace_shapes(
    rows: TrainingRows, settings: ForestSettings
) -> tuple[int, tuple[int, int], int]:
    """Give the height of the stack, the shape of the full histograms and the size of a partial."""
    # The smaller child goes first, so each node on the stack has at most half the rows of the last.
    height = min(settings.max_depth, rows.n_rows.bit_length()) + 1
    feature_cells = max(rows.n_classes, 1) * feature_stride(rows.bins)
    cells = feature_cells * rows.bins.n_features
    full_shape = (height, cells + OVERRUN) if cells <= MAX_FULL_CELLS else (0, 0)
    return height, full_shape, max(min(cells, _PARTIAL_CELLS), feature_cells) + OVERRUN


def histogram_bytes(rows: TrainingRows, settings: ForestSettings) -> int:
    """Give the memory that a grower needs beside its sample."""
    _, (n_full, full_cells), partial_cells = _workspace_shapes(rows, settings)
    return cell_type(rows.n_classes).itemsize * (n_full * full_cells + 2 * partial_cells)


@lean_kernel
def _grow_nodes(search: Search, nodes: Nodes, space: _Workspace, n_pending: int) -> int:
    """Split pending nodes until none are left, the table is full or it is time to return.

    Return the count still pending. A level of a tree costs O(n_rows * n_features).
    """
    n_features, n_codes, width = len(search.n_bins), search.n_codes, space.sample.shape[1]
    n_classes, full_step = len(search.weights), space.full.shape[1]
    full_cells = n_classes * n_features * n_codes
    order, offsets = at(space.order, 0), at(space.offsets, 0)
    work = 0
    while n_pending > 0 and work < _WORK_PER_CALL and nodes.size[0] + 2 <= len(nodes.records):
        top = space.stack[n_pending - 1]
        node = top.node
        record = nodes.records[node]
        n_rows = np.int64(record.n_rows)
        rows = at(space.sample, top.start * width)
        full = at(space.full, (n_pending - 1) * full_step)
        work += n_rows * width + full_cells
        if n_features == 0:
            record.is_open = False

        # A full histogram is worth starting if the children are likely to gain by subtraction.
        can_start = record.is_open and not top.is_counted and full_step > 0
        if can_start and subtraction_pays(search, n_rows // 2, n_rows):
            clear(full, full_cells)
            count_all(rows, n_rows, width, n_features, n_codes, full)
            top.is_counted = True

        start: Any = np.int64(0)
        while record.is_open:
            stop = search.mtry if start < search.mtry else min(2 * start, n_features)
            histogram, counts = full, at(nodes.counts, node * n_classes)
            draw_features(record.path, n_features, stop, order)
            if not top.is_counted:
                histogram = at(space.partial, 0)
                feature_cells = place_classes(counts, n_classes, n_codes, offsets)
                stop = min(stop, start + (len(space.partial) - OVERRUN) // feature_cells)
                size = stop - start
                clear(histogram, place_classes(counts, n_classes, size * n_codes, offsets))
                count_some(rows, n_rows, width, at(order, start), size, n_codes, offsets, histogram)
            search_node(search, nodes, node, order, start, stop, histogram, top.is_counted)
            start = stop

        left = node + record.to_left
        if record.feature == LEAF or not (
            nodes.records[left].is_open or nodes.records[left + 1].is_open
        ):
            n_pending -= 1
            continue
        mask = at(nodes.goes_right, node * nodes.goes_right.shape[1])
        n_left = partition(rows, n_rows, width, record.feature, mask, n_codes)

        # The larger child takes its parent's place, and histogram.
        right_is_smaller = 2 * n_left > n_rows
        above = space.stack[n_pending]
        above.node, top.node = left + right_is_smaller, left + 1 - right_is_smaller
        above.start = top.start + (n_left if right_is_smaller else 0)
        top.start += 0 if right_is_smaller else n_left
        n_pending += 1
        top.is_counted = top.is_counted and children_subtract(search, nodes, node)
        above.is_counted = top.is_counted
        if top.is_counted:
            rows, histogram = at(space.sample, above.start * width), at(full, full_step)
            n_rows = min(n_left, n_rows - n_left)
            clear(histogram, full_cells)
            count_all(rows, n_rows, width, n_features, n_codes, histogram)
            subtract(full, histogram, full_cells)
    return n_pending
