"""Grows all trees together, a level at a time, from blocks of rows that can be anywhere.

Each pass over the blocks counts histograms for a group of nodes. The search for splits is the one
that depth-first growth uses, so the forest is the same.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from oml.learn.arrays import frozen
from oml.learn.binning import Bins
from oml.learn.forest.block_tasks import (
    NOWHERE,
    REQUEST,
    WAYPOINT,
    CountHistograms,
    TallySamples,
)
from oml.learn.forest.cells import cell_type, word_type
from oml.learn.forest.draws import draw_features, sample_limit, tree_seeds
from oml.learn.forest.grown import Grown
from oml.learn.forest.histogram import MAX_FULL_CELLS, OVERRUN, subtract
from oml.learn.forest.model import LEAF
from oml.learn.forest.nodes import Nodes, Record, add_root, new_nodes, with_room
from oml.learn.forest.rows import TrainingRows
from oml.learn.forest.settings import ForestSettings
from oml.learn.forest.simd import at
from oml.learn.forest.splitting import (
    Search,
    children_subtract,
    new_search,
    search_node,
    subtraction_pays,
)
from oml.learn.jit import inlined, lean_kernel

_DEFAULT_BUDGET = 2**29

# Below this, the count of passes would grow for no saving that matters.
_MIN_BUDGET = 2**22

# A histogram to count. If `slot` keeps its parent's, subtraction gives its sibling's too.
_JOB = np.dtype([(name, np.int32) for name in ("node", "sibling", "slot", "start")])


class Blocks(Protocol):
    def sum(self, task: Callable[[TrainingRows], np.ndarray]) -> np.ndarray:
        """Apply a picklable task to every block, and add up the integer arrays that it gives."""


class _Kept(NamedTuple):
    """Full histograms that wait for subtraction.

    histograms : (n_slots, cells); only the slots ever used take memory
    free : int32 (n_slots,), a stack of slots
    n_free : int64 (1,)
    """

    histograms: np.ndarray
    free: np.ndarray
    n_free: np.ndarray


def grow_forest_by_levels(
    blocks: Blocks,
    bins: Bins,
    n_classes: int,
    settings: ForestSettings,
    on_level: Callable[[], object] | None = None,
    memory_budget: int | None = None,
) -> Grown:
    """Grow the trees that `grow_forest` would, in about `max_depth` passes over the blocks.

    `on_level` is called after each level, so at most `max_depth - 1` times. `memory_budget` bounds
    the bytes of histograms: half for those kept between passes, and an eighth for each answer to a
    task, since a few are alive while they are added up. A small budget costs more passes.
    """
    growth = Growth(blocks, bins, n_classes, settings, memory_budget)
    jobs = growth.first_jobs()
    levels_left = settings.max_depth - 1
    while len(jobs):
        jobs = growth.next_level(jobs)
        # A node whose candidates were all constant lags behind its level.
        now_left = growth.nodes.records["levels_left"][jobs["node"]].max(initial=-1)
        if now_left < levels_left and on_level:
            on_level()
        levels_left = now_left
    return growth.grown()


class Growth:
    """The trees so far. Tree i has node i as its root."""

    def __init__(
        self,
        blocks: Blocks,
        bins: Bins,
        n_classes: int,
        settings: ForestSettings,
        memory_budget: int | None,
    ) -> None:
        self.blocks, self.bins, self.cell = blocks, bins, cell_type(n_classes)
        self.search = new_search(bins, n_classes, settings)
        self.limit = sample_limit(settings)
        seeds = [tree_seeds(settings, tree) for tree in range(settings.n_trees)]
        self.salts = [salt for salt, _ in seeds]
        self.tallies = blocks.sum(TallySamples(self.salts, self.limit))
        self.nodes = with_room(new_nodes(bins, n_classes), settings.n_trees)
        for tree, (_, path) in enumerate(seeds):
            add_root(self.nodes, settings, path, self.tallies[tree])

        budget = max(_DEFAULT_BUDGET if memory_budget is None else memory_budget, _MIN_BUDGET)
        n_cells = min(budget, 8 * _DEFAULT_BUDGET) // self.cell.itemsize
        self.pass_cells = n_cells // 8
        self.full_cells = len(self.search.weights) * bins.n_features * self.search.n_codes
        n_slots = n_cells // 2 // (self.full_cells + OVERRUN)
        if self.full_cells > min(MAX_FULL_CELLS, self.pass_cells):
            n_slots = 0
        n_slots = min(n_slots, int(self.nodes.counts[: settings.n_trees].sum()))
        self.kept = _Kept(
            np.empty((n_slots, self.full_cells + OVERRUN), self.cell),
            np.arange(n_slots, dtype=np.int32)[::-1].copy(),
            np.array([n_slots], np.int64),
        )

    def first_jobs(self) -> np.ndarray:
        is_open = self.nodes.records["is_open"][: len(self.salts)]
        roots = np.flatnonzero(is_open & (self.full_cells > 0))
        return np.array([(root, NOWHERE, NOWHERE, 0) for root in roots], _JOB)

    def next_level(self, jobs: np.ndarray) -> np.ndarray:
        return np.concatenate([self._run(*group) for group in self._groups(jobs)])

    def open_nodes(self, jobs: np.ndarray) -> np.ndarray:
        """The nodes that these jobs would search."""
        nodes = np.concatenate([jobs["node"], jobs["sibling"][jobs["sibling"] != NOWHERE]])
        return nodes[self.nodes.records["is_open"][nodes]]

    def grown(self) -> Grown:
        roots = np.arange(len(self.salts))
        return Grown(self.nodes, roots, self.bins, self.search.weights, self.tallies[-1])

    def _groups(self, jobs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """Cut jobs into passes. Give each pass's jobs, their requests and their total cells."""
        requests, sizes = np.zeros(len(jobs), REQUEST), np.empty(len(jobs), np.int64)
        n_free = int(self.kept.n_free[0])
        _plan(self.search, self.nodes, jobs, n_free, self.pass_cells, requests, sizes)
        ends = np.cumsum(sizes)
        starts, first = ends - sizes, 0
        while first < len(jobs):
            last = int(np.searchsorted(ends, starts[first] + self.pass_cells, "right"))
            group = slice(first, max(last, first + 1))
            requests["offset"][group] = starts[group] - starts[first]
            yield jobs[group], requests[group], int(sizes[group].sum())
            first = group.stop

    def _run(self, jobs: np.ndarray, requests: np.ndarray, n_cells: int) -> np.ndarray:
        """Make one pass, split its nodes, and give the jobs that follow from it."""
        answer = self.blocks.sum(self.task(jobs["node"], requests, n_cells))
        histograms = np.require(answer, word_type(self.cell), ["C", "W"]).view(self.cell)
        if histograms.shape != (n_cells + OVERRUN,):
            raise ValueError(f"The blocks gave {histograms.shape} counts for {n_cells + OVERRUN}.")
        self.nodes = with_room(self.nodes, 4 * len(jobs))
        order, following = (
            np.empty(len(self.search.n_bins), np.int32),
            np.empty(4 * len(jobs), _JOB),
        )
        work = jobs, frozen(requests), histograms, self.kept
        return following[: _finish(self.search, self.nodes, *work, order, following)]

    def task(self, targets: np.ndarray, requests: np.ndarray, n_cells: int) -> CountHistograms:
        """Describe the ways from the roots to these nodes, and nothing else of the trees."""
        records = self.nodes.records
        ways = [np.sort(targets)]
        while len(below := ways[-1][ways[-1] >= len(self.salts)]):
            ways.append(_distinct(below - records["to_parent"][below]))
        on_way = _distinct(np.concatenate(ways))

        def waypoint_of(nodes: np.ndarray) -> np.ndarray:
            found = np.minimum(np.searchsorted(on_way, nodes), len(on_way) - 1)
            return np.where(on_way[found] == nodes, found, NOWHERE)

        waypoints = np.empty(len(on_way), WAYPOINT)
        lefts = on_way + records["to_left"][on_way]
        waypoints["feature"] = records["feature"][on_way]
        waypoints["left"], waypoints["right"] = waypoint_of(lefts), waypoint_of(lefts + 1)
        waypoints["request"] = NOWHERE
        waypoints["request"][waypoint_of(targets)] = np.arange(len(targets))
        roots = on_way[on_way < len(self.salts)]
        return CountHistograms(
            [(self.salts[root], point) for point, root in enumerate(roots)],
            self.limit,
            waypoints,
            self.nodes.goes_right[on_way],
            requests,
            self.nodes.counts[targets] > 0,
            n_cells,
        )


def _distinct(values: np.ndarray) -> np.ndarray:
    # np.unique hashes, which is many times slower on these nearly sorted integers.
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=-1) > 0]


@lean_kernel
def _plan(
    search: Search,
    nodes: Nodes,
    jobs: np.ndarray,
    n_free: int,
    pass_cells: int,
    requests: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Choose each job's kind of histogram and give its cells, in O(n_jobs * n_classes).

    requests : REQUEST (n_jobs,), filled in but for the offsets
    sizes : int64 (n_jobs,), filled in
    """
    n_features, n_classes = len(search.n_bins), len(search.weights)
    for index in range(len(jobs)):
        job, request = jobs[index], requests[index]
        record = nodes.records[job.node]
        request.path = record.path
        request.is_full = job.slot != NOWHERE
        if job.slot == NOWHERE and job.start == 0 and index < n_free:
            request.is_full = subtraction_pays(search, record.n_rows // 2, np.int64(record.n_rows))
        if request.is_full:
            request.stop = n_features
            sizes[index] = n_classes * n_features * search.n_codes
            continue
        feature_cells = 0
        for label in range(n_classes):
            feature_cells += search.n_codes * (nodes.counts[job.node, label] > 0)
        # Past the usual candidates, ask for all the rest, since each try costs a pass.
        wanted = search.mtry if job.start < search.mtry else n_features
        request.start = job.start
        request.stop = min(wanted, job.start + max(1, pass_cells // feature_cells))
        sizes[index] = (request.stop - request.start) * feature_cells


@lean_kernel
def _finish(
    search: Search,
    nodes: Nodes,
    jobs: np.ndarray,
    requests: np.ndarray,
    histograms: np.ndarray,
    kept: _Kept,
    order: np.ndarray,
    following: np.ndarray,
) -> int:
    """Search the nodes of a pass, in O(n_cells). Return the count of jobs that follow.

    nodes, following : need room for four more for each job
    order : int32 (n_features,), scratch
    """
    n_jobs, slot_step = 0, kept.histograms.shape[1]
    for index in range(len(jobs)):
        job, request = jobs[index], requests[index]
        counted = at(histograms, request.offset)
        start, stop = np.int64(request.start), np.int64(request.stop)
        for is_sibling in range(2 if job.slot != NOWHERE else 1):
            node, slot, histogram = np.int64(job.node), np.int64(NOWHERE), counted
            if is_sibling:
                node, slot = job.sibling, job.slot
                histogram = at(kept.histograms, slot * slot_step)
                subtract(histogram, counted, slot_step - OVERRUN)
            record = nodes.records[node]
            if record.is_open:
                draw_features(record.path, len(order), stop, at(order, 0))
                search_node(
                    search, nodes, node, at(order, 0), start, stop, histogram, request.is_full
                )

            keeps = False
            if record.is_open:
                n_jobs += _add_job(following[n_jobs], node, NOWHERE, NOWHERE, stop)
            elif record.feature != LEAF:
                left = node + record.to_left
                smaller = left + (2 * nodes.records[left].n_rows > record.n_rows)
                larger = 2 * left + 1 - smaller
                has_slot = slot != NOWHERE or kept.n_free[0] > 0
                keeps = request.is_full and has_slot and children_subtract(search, nodes, node)
                if keeps and slot == NOWHERE:
                    kept.n_free[0] -= 1
                    slot = kept.free[kept.n_free[0]]
                    for cell in range(slot_step - OVERRUN):
                        at(kept.histograms, slot * slot_step)[cell] = histogram[cell]
                if keeps:
                    n_jobs += _add_job(following[n_jobs], smaller, larger, slot, 0)
                for child in range(left, left + 2):
                    if not keeps and nodes.records[child].is_open:
                        n_jobs += _add_job(following[n_jobs], child, NOWHERE, NOWHERE, 0)
            if slot != NOWHERE and not keeps:
                kept.free[kept.n_free[0]] = slot
                kept.n_free[0] += 1
    return n_jobs


@inlined
def _add_job(job: Record, node: int, sibling: int, slot: int, start: int) -> int:
    job.node, job.sibling, job.slot, job.start = node, sibling, slot, start
    return 1
