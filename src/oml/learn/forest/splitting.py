"""Finds a node's best split from its histogram."""

from typing import Any, NamedTuple

import numpy as np

from oml.learn.binning import Bins
from oml.learn.forest.by_class import best_cut, fill_children, node_purity, rows_in_bin
from oml.learn.forest.by_variance import (
    best_cut_of_sums,
    fill_children_of_sums,
    order_levels_by_mean,
    rows_in_pair,
)
from oml.learn.forest.categories import order_levels
from oml.learn.forest.cells import by_cell, cell_type
from oml.learn.forest.draws import path_hash
from oml.learn.forest.histogram import MAX_CODES, OVERRUN, feature_stride
from oml.learn.forest.model import LEAF
from oml.learn.forest.nodes import Nodes
from oml.learn.forest.settings import ForestSettings
from oml.learn.forest.simd import Pointer, at, keep_rolled, on_stack
from oml.learn.jit import called, inlined

_best_cut = by_cell(best_cut, best_cut_of_sums)
_fill_children = by_cell(fill_children, fill_children_of_sums)
_node_purity = by_cell(node_purity, inlined(lambda cells, classes, entropy: 0.0))
_order_levels = by_cell(order_levels, order_levels_by_mean)
_rows_in_bin = by_cell(rows_in_bin, rows_in_pair)

# With two classes, ordering levels by one class's share finds the best subset. With more, each of
# the heaviest few gives an order to try.
_MAX_ORDERS = 4

# In place of a direction, for a bin that none of the node's rows are in.
_UNSEEN = 2

# One of the classes that occur in the node being searched.
_CLASS = np.dtype(
    [
        ("weight", np.float64),
        ("offset", np.int64),  # in the histogram
        ("label", np.int32),
        ("n_rows", np.int32),
        ("n_left", np.int32),  # before the cuts being scored
    ],
    align=True,
)


class Search(NamedTuple):
    """The rules of the search, and scratch space for one thread."""

    n_bins: np.ndarray
    categorical: np.ndarray
    weights: np.ndarray
    n_codes: int
    mtry: int
    entropy: bool
    classes: np.ndarray
    reordered: np.ndarray


def new_search(bins: Bins, n_classes: int, settings: ForestSettings) -> Search:
    weights = settings.weights(n_classes)
    return Search(
        bins.n_bins,
        bins.categorical,
        weights,
        feature_stride(bins),
        int(min(settings.mtry or bins.n_features, bins.n_features)),
        bool(settings.entropy),
        np.zeros(len(weights), _CLASS),
        np.zeros(len(weights) * feature_stride(bins) + OVERRUN, cell_type(n_classes)),
    )


@inlined
def subtraction_pays(search: Search, n_counted: int, n_searched: int) -> bool:
    """Compare counting every feature of some rows with counting just the candidates of more."""
    n_features = len(search.n_bins)
    n_classes, mtry = len(search.weights), search.mtry
    # In cycles, roughly: for each row, then for clearing and subtracting each cell.
    full = (n_features + 3) * n_counted + n_features * n_classes * search.n_codes // 4
    partial = (2 * mtry + 4) * n_searched + mtry * min(n_classes, n_searched) * search.n_codes // 8
    return full < partial


@inlined
def children_subtract(search: Search, nodes: Nodes, node: int) -> bool:
    """Tell whether a node's children should get their histograms by subtraction from its own."""
    first = node + nodes.records[node].to_left
    left, right = nodes.records[first], nodes.records[first + 1]
    n_searched = left.n_rows * left.is_open + right.n_rows * right.is_open
    return subtraction_pays(search, np.int64(min(left.n_rows, right.n_rows)), n_searched)


@called
def search_node(
    search: Search,
    nodes: Nodes,
    node: int,
    order: Pointer,
    start: int,
    stop: int,
    histogram: Pointer,
    is_full: bool,
) -> None:
    """Try the candidates `order[start:stop]`, in O(n_candidates * n_bins * n_classes).

    The node keeps the best split so far, with its two children, so that the search can go on with
    another histogram. It closes after `mtry` candidates; if those were all constant, after the
    first that is not. Among equal splits, the first wins.

    nodes : needs room for two more
    histogram : full, or partial for just these candidates
    """
    record = nodes.records[node]
    n_features, n_codes = len(search.n_bins), search.n_codes
    class_cells = (n_features if is_full else stop - start) * n_codes
    classes = search.classes[: _list_classes(search, nodes.counts[node], is_full, class_cells)]
    before = _node_purity(histogram, classes, search.entropy)
    levels = on_stack(np.uint8, MAX_CODES)
    goes_right = on_stack(np.uint8, MAX_CODES)
    best = -np.inf if record.feature == LEAF else record.gain
    best_cells, improved = histogram, False

    for position in range(start, stop):
        feature = order[position]
        n_bins: Any = np.int64(search.n_bins[feature])
        cells = at(histogram, (feature if is_full else position - start) * n_codes)
        n_missing = _rows_in_bin(cells, classes, n_bins)
        is_categorical = search.categorical[feature]
        if is_categorical:
            n_tries = 1 if len(classes) == 2 else min(len(classes), _MAX_ORDERS)
        else:
            n_tries = 2 if n_missing else 1

        for attempt in range(n_tries):
            # Each attempt lines the bins up, and cuts that line. A number's missing values go
            # last, then first.
            line, step, n_cuts = cells, 0, n_bins - (n_missing == 0)
            # A test of `attempt` here would make the compiler copy the whole loop.
            first_bin = attempt * n_bins
            if is_categorical:
                line, step, first_bin = at(search.reordered, 0), n_bins + 1, 0
                n_cuts = _order_levels(cells, classes, n_bins + 1, attempt, levels, line) - 1
            gain, cut = _best_cut(
                line, classes, record, step, n_cuts, first_bin, search.entropy, before, best
            )
            if cut < 0:
                continue
            best, best_cells, improved = gain, cells, True
            record.gain = gain
            record.feature = feature
            if is_categorical:
                _mark_levels(levels, n_cuts + 1, cut, n_bins, goes_right)
            else:
                _mark_threshold(classes, cells, cut, n_bins, goes_right)
                goes_right[n_bins] = first_bin == 0 if n_missing else _UNSEEN

        if not record.has_varied:
            record.has_varied = best > -np.inf or _varies(classes, cells, n_bins + 1)
        if position + 1 == n_features or (position + 1 >= search.mtry and record.has_varied):
            record.is_open = False
            break
    if improved:
        _write_split(nodes, node, classes, best_cells, search.n_bins[record.feature], goes_right)


@inlined
def _list_classes(search: Search, counts: np.ndarray, is_full: bool, class_cells: int) -> int:
    n_present = 0
    for label in range(len(counts)):
        if counts[label] > 0:
            entry = search.classes[n_present]
            entry.weight = search.weights[label]
            entry.offset = (label if is_full else n_present) * class_cells
            entry.label = label
            entry.n_rows = counts[label]
            n_present += 1
    return n_present


@inlined
def _varies(classes: np.ndarray, cells: Pointer, n_codes: int) -> bool:
    n_filled = 0
    for code in range(n_codes):
        n_filled += _rows_in_bin(cells, classes, code) > 0
    return n_filled > 1


@inlined
def _mark_levels(
    levels: Pointer, n_levels: int, cut: int, n_bins: int, goes_right: Pointer
) -> None:
    for code in range(n_bins + 1):
        goes_right[code] = _UNSEEN
    for place in range(n_levels):
        goes_right[levels[place]] = place > cut


@inlined
def _mark_threshold(
    classes: np.ndarray, cells: Pointer, cut: int, n_bins: int, goes_right: Pointer
) -> None:
    # Empty bins between the two sides are shared out, as a midpoint would do.
    following = cut + 1
    while following < n_bins and _rows_in_bin(cells, classes, following) == 0:
        following += 1
    last_left = (cut + following - 1) // 2 if following < n_bins else n_bins
    for code in range(n_bins):
        goes_right[code] = code > last_left


@inlined
def _write_split(
    nodes: Nodes, node: int, classes: np.ndarray, cells: Pointer, n_bins: int, goes_right: Pointer
) -> None:
    """Give a node its rule and its children, in place of any earlier ones."""
    record = nodes.records[node]
    if record.to_left == 0:
        record.to_left = nodes.size[0] - node
        nodes.size[0] += 2
    first_child, n_words = node + record.to_left, nodes.goes_right.shape[1]
    _fill_children(cells, classes, nodes, first_child, n_bins + 1, goes_right)
    for side in range(2):
        child = nodes.records[first_child + side]
        child.path = path_hash(record.path, side + 1)
        child.feature = LEAF
        child.to_left = 0
        child.to_parent = record.to_left + side
        child.min_rows_node = record.min_rows_node
        child.min_rows_split = record.min_rows_split
        child.levels_left = record.levels_left - 1
        child.has_varied = False
        child.is_open &= (child.n_rows >= child.min_rows_split) & (child.levels_left > 0)

    # Unseen levels follow the missing values; if those are unseen too, the larger child.
    n_right = nodes.records[first_child + 1].n_rows
    unseen = goes_right[n_bins] if goes_right[n_bins] != _UNSEEN else 2 * n_right > record.n_rows
    mask = at(nodes.goes_right, node * n_words)
    for word in range(n_words):
        bits = np.int64(0)
        for code in range(64 * word, min(64 * word + 64, n_bins + 1)):
            keep_rolled()
            bits |= np.int64(unseen if goes_right[code] == _UNSEEN else goes_right[code]) << (
                code & 63
            )
        mask[word] = bits
        nodes.goes_right[first_child, word] = nodes.goes_right[first_child + 1, word] = 0
