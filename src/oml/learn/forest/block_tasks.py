"""What level-wise growth asks of each block of rows. The answers of all blocks add up."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oml.learn.arrays import frozen
from oml.learn.forest.cells import cell_type, word_type
from oml.learn.forest.draws import draw_features, take_sample
from oml.learn.forest.histogram import (
    OVERRUN,
    count_all,
    count_some,
    feature_stride,
    place_classes,
)
from oml.learn.forest.partition import partition
from oml.learn.forest.rows import TrainingRows, new_sample, tally
from oml.learn.forest.settings import MAX_DEPTH
from oml.learn.forest.simd import at, on_stack
from oml.learn.jit import lean_kernel

NOWHERE = -1

# A node on the way to a histogram. `left`, `right` and `request` may be NOWHERE.
WAYPOINT = np.dtype([(name, np.int32) for name in ("feature", "left", "right", "request")])

# A histogram to count: a full one, or a partial one of the candidates from `start` to `stop`.
REQUEST = np.dtype(
    [
        ("path", np.uint64),
        ("offset", np.int64),  # in the answer
        ("start", np.int32),
        ("stop", np.int32),
        ("is_full", np.bool_),
    ],
    align=True,
)

# Samples are copied from this many bytes of rows at a time, to stay in the caches.
CHUNK_BYTES = 2**23

_STACK = MAX_DEPTH + 1


@dataclass(frozen=True, eq=False)
class TallySamples:
    """Gives a row with the `tally` of each tree's sample, then one for all rows."""

    salts: list[int]
    limit: int

    def __call__(self, rows: TrainingRows) -> np.ndarray:
        of_all = rows.tally()
        tallies = np.zeros((len(self.salts) + 1, len(of_all)), np.int64)
        sample = new_sample(_chunk_rows(rows), rows.codes.shape[1])
        for codes, keys in _chunks(rows):
            for tree, salt in enumerate(self.salts):
                n_rows = take_sample(codes, keys, salt, self.limit, sample)
                tallies[tree] += tally(sample[:n_rows], rows.n_classes)
        tallies[-1] = of_all
        return tallies


@dataclass(frozen=True, eq=False)
class CountHistograms:
    """Gives the requested histograms, one after another, as the words of n_cells + OVERRUN cells.

    trees : the salt and the first waypoint of each tree that has a request
    waypoints : WAYPOINT (n_waypoints,)
    goes_right : uint64 (n_waypoints, n_words)
    requests : REQUEST (n_requests,)
    has_class : bool (n_requests, n_classes), the classes in each request's node
    """

    trees: list[tuple[int, int]]
    limit: int
    waypoints: np.ndarray
    goes_right: np.ndarray
    requests: np.ndarray
    has_class: np.ndarray
    n_cells: int

    def __call__(self, rows: TrainingRows) -> np.ndarray:
        histograms = np.zeros(self.n_cells + OVERRUN, cell_type(rows.n_classes))
        for _ in self.sort(rows, histograms):
            pass
        return histograms.view(word_type(histograms.dtype))

    def sort(
        self, rows: TrainingRows, histograms: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Count a piece of a sample at a time. Give it, and where each request's rows are in it."""
        sample = new_sample(_chunk_rows(rows), rows.codes.shape[1])
        plan = map(frozen, (self.waypoints, self.goes_right, self.requests, self.has_class))
        order = np.empty(rows.bins.n_features, np.int32)
        offsets = np.empty(self.has_class.shape[1], np.int64)
        spans = np.zeros((len(self.requests), 2), np.int64)
        arguments = (*plan, feature_stride(rows.bins), order, offsets, histograms, spans)
        for codes, keys in _chunks(rows):
            for salt, root in self.trees:
                n_rows = take_sample(codes, keys, salt, self.limit, sample)
                _count_tree(sample, n_rows, root, *arguments)
                yield sample, spans


def _chunk_rows(rows: TrainingRows) -> int:
    return max(1, min(CHUNK_BYTES // rows.codes.shape[1], rows.n_rows))


def _chunks(rows: TrainingRows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    size = _chunk_rows(rows)
    for start in range(0, rows.n_rows, size):
        yield frozen(rows.codes[start : start + size]), frozen(rows.keys[start : start + size])


@lean_kernel
def _count_tree(
    sample: np.ndarray,
    n_sampled: int,
    root: int,
    waypoints: np.ndarray,
    goes_right: np.ndarray,
    requests: np.ndarray,
    has_class: np.ndarray,
    n_codes: int,
    order: np.ndarray,
    offsets: np.ndarray,
    histograms: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Send a tree's rows down to its requests and count them, in O(n_rows * (depth + n_features)).

    sample : uint8 (at least n_sampled, width), reordered in place
    order, offsets : scratch, int32 (n_features,) and int64 (n_classes,)
    spans : int64 (n_requests, 2), receives the start and stop of each request that has rows
    """
    width, n_features, n_classes = sample.shape[1], len(order), len(offsets)
    pending = on_stack(np.int64, _STACK)
    starts, sizes = on_stack(np.int64, _STACK), on_stack(np.int64, _STACK)
    pending[0], starts[0], sizes[0] = root, 0, n_sampled
    n_pending = 1
    while n_pending > 0:
        n_pending -= 1
        index, start, n_rows = pending[n_pending], starts[n_pending], sizes[n_pending]
        if index == NOWHERE or n_rows == 0:
            continue
        point, rows = waypoints[index], at(sample, start * width)
        if point.request == NOWHERE:
            mask = at(goes_right, index * goes_right.shape[1])
            n_left = partition(rows, n_rows, width, point.feature, mask, n_codes)
            pending[n_pending], sizes[n_pending] = point.left, n_left
            pending[n_pending + 1], sizes[n_pending + 1] = point.right, n_rows - n_left
            starts[n_pending + 1] = start + n_left
            n_pending += 2
            continue
        request = requests[point.request]
        spans[point.request, 0], spans[point.request, 1] = start, start + n_rows
        histogram = at(histograms, request.offset)
        if request.is_full:
            count_all(rows, n_rows, width, n_features, n_codes, histogram)
        else:
            size, features = request.stop - request.start, at(order, request.start)
            classes = at(has_class, point.request * n_classes)
            draw_features(request.path, n_features, np.int64(request.stop), at(order, 0))
            place_classes(classes, n_classes, size * n_codes, at(offsets, 0))
            count_some(rows, n_rows, width, features, size, n_codes, at(offsets, 0), histogram)
