"""Grows trees depth first from rows in memory, one tree to a thread."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oml.learn.binning import frozen
from oml.learn.forest.block_tasks import CHUNK_BYTES
from oml.learn.forest.draws import (
    draw_features,
    sample_limit,
    take_sample,
    tree_seeds,
)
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
from oml.learn.forest.levels import grow_forest_by_levels
from oml.learn.forest.model import LEAF, Forest
from oml.learn.forest.nodes import Nodes, add_root, new_nodes, to_forest, with_room
from oml.learn.forest.partition import partition
from oml.learn.forest.rows import TrainingRows, count_classes, new_sample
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

# A budget counts as at least this many bytes: a smaller sample is not worth growing level by level.
_MIN_BUDGET = 2**24

# A node that waits to be searched. Its rows are together, from `start` on.
_PENDING = np.dtype([("node", np.int64), ("start", np.int64), ("is_counted", np.bool_)], align=True)


class _Workspace(NamedTuple):
    """One thread's scratch space.

    sample : uint8 (n_rows, width), the tree's rows
    stack : _PENDING (height,)
    full : int32 (height or 0, cells), the full histogram of each pending node that is counted
    partial : int32 (cells,)
    order : int32 (n_features,), a node's candidates
    offsets : int64 (n_classes,)
    """

    sample: np.ndarray
    stack: np.ndarray
    full: np.ndarray
    partial: np.ndarray
    order: np.ndarray
    offsets: np.ndarray


def grow_forest(
    rows: TrainingRows,
    settings: ForestSettings,
    n_threads: int,
    on_tree: Callable[[], object] | None = None,
    memory_budget: int | None = None,
) -> Forest:
    """Grow a forest. Neither the threads nor the budget change the result.

    `on_tree` is called once for each finished tree, on the calling thread. `memory_budget` bounds
    the bytes of working memory, beside the rows and the trees themselves.
    """
    n_threads = max(1, min(n_threads, settings.n_trees))
    if memory_budget is not None:
        n_threads = min(
            n_threads, max(memory_budget, _MIN_BUDGET) // _workspace_bytes(rows, settings)
        )
        if n_threads == 0:
            return _grow_without_copies(rows, settings, on_tree, memory_budget)
    stop = threading.Event()
    growers = [_Grower(rows, settings, stop) for _ in range(n_threads)]
    trees = iter(range(settings.n_trees))
    n_reported = 0

    def report() -> None:
        nonlocal n_reported
        while on_tree and n_reported < sum(len(grower.roots) for grower in growers):
            n_reported += 1
            on_tree()

    with ThreadPoolExecutor(n_threads, thread_name_prefix="oml-forest") as pool:
        try:
            others = [pool.submit(grower.grow, trees, lambda: None) for grower in growers[1:]]
            growers[0].grow(trees, report)
            for other in others:
                other.result()
        finally:
            stop.set()
    report()
    grown = {tree: (each.nodes, root) for each in growers for tree, root in each.roots.items()}
    in_order = [grown[tree] for tree in range(settings.n_trees)]
    weights = growers[0].search.weights
    return to_forest(in_order, rows.bins, weights, rows.class_counts())


@dataclass(frozen=True)
class _OneBlock:
    rows: TrainingRows

    def sum(self, task: Callable[[TrainingRows], np.ndarray]) -> np.ndarray:
        return task(self.rows)


def _grow_without_copies(
    rows: TrainingRows, settings: ForestSettings, on_tree: Callable[[], object] | None, budget: int
) -> Forest:
    budget = max(budget, _MIN_BUDGET) - CHUNK_BYTES
    forest = grow_forest_by_levels(
        _OneBlock(rows), rows.bins, rows.n_classes, settings, None, budget
    )
    if on_tree:
        for _ in range(settings.n_trees):
            on_tree()
    return forest


class _Grower:
    """Grows trees into a table of its own."""

    def __init__(self, rows: TrainingRows, settings: ForestSettings, stop: threading.Event) -> None:
        self.rows = rows
        self.settings = settings
        self.stop = stop
        self.search = new_search(rows.bins, rows.n_classes, settings)
        self.nodes = new_nodes(rows.bins, rows.n_classes)
        self.roots: dict[int, int] = {}

    def grow(self, trees: Iterator[int], after_tree: Callable[[], None]) -> None:
        rows, settings = self.rows, self.settings
        height, full_shape, partial_cells = _workspace_shapes(rows, settings)
        space = _Workspace(
            new_sample(*rows.codes.shape),
            np.zeros(height, _PENDING),
            np.empty(full_shape, np.int32),
            np.empty(partial_cells, np.int32),
            np.empty(rows.bins.n_features, np.int32),
            np.empty(rows.n_classes, np.int64),
        )
        codes, keys, limit = frozen(rows.codes), frozen(rows.keys), sample_limit(settings)
        for tree in trees:
            salt, path = tree_seeds(settings, tree)
            n_sampled = take_sample(codes, keys, salt, limit, space.sample)
            counts = count_classes(space.sample[:n_sampled], rows.n_classes)
            self.nodes = with_room(self.nodes, 1)
            root = add_root(self.nodes, settings, path, counts)
            space.stack[0] = (root, 0, False)
            n_pending = 1
            while n_pending:
                if self.stop.is_set():
                    return
                self.nodes = with_room(self.nodes, 2)
                n_pending = _grow_nodes(self.search, self.nodes, space, n_pending)
            self.roots[tree] = root
            after_tree()


def _workspace_shapes(
    rows: TrainingRows, settings: ForestSettings
) -> tuple[int, tuple[int, int], int]:
    """Give the height of the stack, the shape of the full histograms and the size of a partial."""
    # The smaller child goes first, so each node on the stack has at most half the rows of the last.
    height = min(settings.max_depth, rows.n_rows.bit_length()) + 1
    feature_cells = rows.n_classes * feature_stride(rows.bins)
    cells = feature_cells * rows.bins.n_features
    full_shape = (height, cells + OVERRUN) if cells <= MAX_FULL_CELLS else (0, 0)
    return height, full_shape, max(min(cells, _PARTIAL_CELLS), feature_cells) + OVERRUN


def _workspace_bytes(rows: TrainingRows, settings: ForestSettings) -> int:
    _, (n_full, full_cells), partial_cells = _workspace_shapes(rows, settings)
    sample = int(rows.codes.nbytes * settings.sampling_ratio)
    return sample + 4 * (n_full * full_cells + 2 * partial_cells)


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
