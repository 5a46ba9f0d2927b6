"""Kernels for products of packed rows. None spells out the one-hot columns.

`columns` is `rows`, viewed as uint32.
"""

import numpy as np

from oml.learn.jit import kernel, lean_kernel
from oml.learn.linear.packing import NUMBERS, Layout
from oml.learn.linear.vectors import add_multiple, summing


@kernel(inline="always")
def _row(
    layout: Layout, rows: np.ndarray, columns: np.ndarray, row: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A row's numbers, its levels' columns, and its words' columns and values."""
    word_values = NUMBERS + layout.n_numbers
    levels = 2 * (word_values + layout.n_slots) + 1
    words = levels + layout.n_categories
    return (
        rows[row, NUMBERS:word_values],
        columns[row, levels:words],
        columns[row, words : words + layout.n_slots],
        rows[row, word_values : word_values + layout.n_slots],
    )


@summing
def times(
    layout: Layout, rows: np.ndarray, columns: np.ndarray, w: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(rows)):
        numbers, levels, words, sizes = _row(layout, rows, columns, row)
        total = w[0]
        for at in range(len(numbers)):
            total += numbers[at] * w[1 + at]
        for column in levels:
            total += w[column]
        for slot, column in enumerate(words):
            if column == layout.n_columns:
                break
            total += sizes[slot] * w[column]
        out[row] = total


@summing
def transposed_times(
    layout: Layout, rows: np.ndarray, columns: np.ndarray, r: np.ndarray, out: np.ndarray
) -> None:
    out[0] += r.sum()
    for row in range(len(rows)):
        residual = r[row]
        if residual == 0:
            continue
        numbers, levels, words, sizes = _row(layout, rows, columns, row)
        add_multiple(out[1:], residual, numbers)
        for column in levels:
            out[column] += residual
        for slot, column in enumerate(words):
            if column == layout.n_columns:
                break
            out[column] += sizes[slot] * residual


@summing
def add_sparse_times(
    layout: Layout, rows: np.ndarray, columns: np.ndarray, w: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(rows)):
        _, levels, words, sizes = _row(layout, rows, columns, row)
        add_multiple(out[row], 1.0, w[0])
        for column in levels:
            add_multiple(out[row], 1.0, w[column])
        for slot, column in enumerate(words):
            if column == layout.n_columns:
                break
            add_multiple(out[row], sizes[slot], w[column])


@summing
def add_sparse_transposed_times(
    layout: Layout, rows: np.ndarray, columns: np.ndarray, r: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(rows)):
        _, levels, words, sizes = _row(layout, rows, columns, row)
        add_multiple(out[0], 1.0, r[row])
        for column in levels:
            add_multiple(out[column], 1.0, r[row])
        for slot, column in enumerate(words):
            if column == layout.n_columns:
                break
            add_multiple(out[column], sizes[slot], r[row])


@summing
def add_sparse_gram(
    layout: Layout,
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    row: int,
    tile: np.ndarray,
    out: np.ndarray,
) -> tuple[int, int]:
    """From `row` on, until `tile` is full of dense parts, times the roots of their weights.

    It gives the next row and the count of rows in `tile`. A row costs O(e * (e + n_numbers)),
    for e categories and words.
    """
    n_filled = 0
    while row < len(rows) and n_filled < len(tile):
        weight = weights[row]
        numbers, levels, words, sizes = _row(layout, rows, columns, row)
        row += 1
        if weight == 0:
            continue
        tile[n_filled, 0] = root = np.sqrt(weight)
        for at in range(len(numbers)):
            tile[n_filled, 1 + at] = root * numbers[at]
        n_filled += 1
        for at, column in enumerate(levels):
            out[column, 0] += weight
            add_multiple(out[column, 1:], weight, numbers)
            for other in range(at + 1):
                out[column, levels[other]] += weight
        for slot, column in enumerate(words):
            if column == layout.n_columns:
                break
            size = weight * sizes[slot]
            out[column, 0] += size
            add_multiple(out[column, 1:], size, numbers)
            for other in levels:
                out[column, other] += size
            for other in range(slot + 1):
                out[column, words[other]] += size * sizes[other]
    return row, n_filled


@lean_kernel
def unpack(layout: Layout, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        numbers, levels, words, sizes = _row(layout, rows, columns, row)
        for at in range(len(numbers)):
            out[row, at] = numbers[at]
        for column in levels:
            if column < layout.n_columns:
                out[row, column - 1] = 1
        for slot, column in enumerate(words):
            if column < layout.n_columns:
                out[row, column - 1] = sizes[slot]
