"""A model matrix X in packed rows, and its products. No kernel spells out the one-hot columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oml.learn.jit import kernel, lean_kernel
from oml.learn.linear.design import Cells, Design, Role, level, number
from oml.learn.linear.vectors import add_multiple

_LABEL, _WEIGHT, _NUMBERS = 0, 1, 2
# So many rows stay in the processor's nearest caches.
_TILE_ROWS, _TILE_VALUES = 128, 2**15
_ONE = np.uint64(1)

# Sums may be reordered, and so vectorised.
summing = kernel(_nrt=False, error_model="numpy", fastmath={"reassoc", "contract"})


class Layout(NamedTuple):
    """A packed row is float64 (width,).

    It holds the label, the weight, the numbers and `n_slots` words' values; and then, as uint32,
    the key, each category's column and each of those words' columns. A reference level, and a
    slot that is not needed, have the column `n_columns`.
    """

    n_numbers: int
    n_categories: int
    n_slots: int
    n_columns: int

    @classmethod
    def of(cls, design: Design, n_slots: int = 0) -> "Layout":
        """`n_slots` is the most words that any row has."""
        n_numbers, n_categories = design.roles <= Role.FLAG, design.roles == Role.CATEGORY
        return cls(int(n_numbers.sum()), int(n_categories.sum()), n_slots, design.n_columns)

    @property
    def key_place(self) -> int:
        return 2 * (_NUMBERS + self.n_numbers + self.n_slots)

    def pack(
        self,
        design: Design,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        keys: np.ndarray,
    ) -> np.ndarray:
        """float64 (n_rows, width), from `values` (n_features, n_rows)."""
        width = (self.key_place + self.n_categories + self.n_slots + 2) // 2
        rows = np.empty((len(labels), width))
        labels, weights = (np.array(column, np.float64) for column in (labels, weights))
        values, keys = np.ascontiguousarray(values), np.array(keys, np.uint32)
        n_words = np.zeros(len(rows), np.int64)
        _pack(values, labels, weights, keys, design.cells, self, n_words, rows, rows.view("u4"))
        if n_words.max(initial=0) > self.n_slots:
            raise RuntimeError("The data changed during training: a text grew longer. Fit again.")
        return rows


class Matrix(NamedTuple):
    """Packed rows as X (n_rows, n_columns), whose column 0 is the constant.

    Any slice or selection of `rows`, and any concatenation, is such a matrix again.
    """

    layout: Layout
    rows: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        """float64: the quantity, or the place of the class."""
        return self.rows[:, _LABEL]

    @property
    def weights(self) -> np.ndarray:
        return self.rows[:, _WEIGHT]

    @property
    def keys(self) -> np.ndarray:
        return self.rows.view(np.uint32)[:, self.layout.key_place]

    @property
    def numbers(self) -> np.ndarray:
        """A view of the columns from 1 to `n_numbers`."""
        return self.rows[:, _NUMBERS : _NUMBERS + self.layout.n_numbers]

    def take(self, rows: np.ndarray | slice) -> "Matrix":
        return Matrix(self.layout, np.ascontiguousarray(self.rows[rows]))

    def with_numbers(self, n_numbers: int) -> "Matrix":
        """The same labels, weights and keys, and only numbers, which are yet to be filled in."""
        layout = Layout(n_numbers, 0, 0, 1 + n_numbers)
        other = Matrix(layout, np.empty((len(self.rows), _NUMBERS + n_numbers + 1)))
        other.labels[:], other.weights[:], other.keys[:] = self.labels, self.weights, self.keys
        return other

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """X w: (n_columns,) to (n_rows,), or (n_columns, k) to (n_rows, k)."""
        if coefficients.ndim > 1:
            return Tile(self).times(Tile.padded(coefficients))
        _times(*self._parts, np.append(coefficients, 0.0), out := np.empty(len(self.rows)))
        return out

    def transposed_times(self, residuals: np.ndarray) -> np.ndarray:
        """X' r: (n_rows,) to (n_columns,), or (n_rows, k) to (n_columns, k)."""
        residuals = self._for_each_row(residuals)
        out = np.zeros((self.layout.n_columns + 1, *residuals.shape[1:]))
        if out.ndim == 1:
            _transposed_times(*self._parts, residuals, out)
        else:
            Tile(self).add_transposed_times(residuals, out)
        return out[:-1]

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """X' diag(weights) X, for weights of 0 or more. Rows that weigh 0 cost nothing."""
        return symmetric(self.lower_gram(weights))

    def lower_gram(self, weights: np.ndarray) -> np.ndarray:
        """`gram`, right in its lower triangle only. Add these up, and mirror them once."""
        weights, n_dense = self._for_each_row(weights), 1 + self.layout.n_numbers
        out, parts, row = np.zeros((self.layout.n_columns + 1,) * 2), self._parts, 0
        tile = np.empty((max(4 * _TILE_ROWS, _TILE_VALUES // n_dense, 2 * n_dense), n_dense))
        while row < len(weights):
            row, n_filled = _add_sparse_gram(*parts, weights, row, tile, out)
            out[:n_dense, :n_dense] += tile[:n_filled].T @ tile[:n_filled]
        return out[:-1, :-1]

    def dense(self, dtype: type = np.float64) -> np.ndarray:
        """(n_rows, n_columns - 1): X without its constant, as `Design.dense` gives it."""
        out: np.ndarray = np.zeros((len(self.rows), self.layout.n_columns - 1), dtype)
        _unpack(*self._parts, out)
        return out

    @property
    def _parts(self) -> tuple[Layout, np.ndarray, np.ndarray]:
        return self.layout, self.rows, self.rows.view(np.uint32)

    def _for_each_row(self, values: np.ndarray) -> np.ndarray:
        if len(values) != len(self.rows):
            raise ValueError(f"There are {len(values)} values for {len(self.rows)} rows.")
        return np.ascontiguousarray(values, np.float64)


class Tile:
    """A matrix for products with many columns at once, perhaps in float32.

    Coefficients and their derivatives have a further row, for reference levels.
    """

    def __init__(self, matrix: Matrix, dtype: type = np.float64) -> None:
        self._numbers: np.ndarray = matrix.numbers.astype(dtype, copy=False)
        self._parts = matrix._parts
        self._dense = slice(1, 1 + matrix.layout.n_numbers)

    @staticmethod
    def padded(coefficients: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        out: np.ndarray = np.zeros((len(coefficients) + 1, coefficients.shape[1]), dtype)
        out[:-1] = coefficients
        return out

    def times(self, padded: np.ndarray) -> np.ndarray:
        _add_sparse_times(*self._parts, padded, out := self._numbers @ padded[self._dense])
        return out

    def add_transposed_times(self, residuals: np.ndarray, padded: np.ndarray) -> None:
        padded[self._dense] += self._numbers.T @ residuals
        _add_sparse_transposed_times(*self._parts, residuals, padded)


# One pass: the sum of a picklable task over all blocks.
Summer = Callable[[Callable[[Matrix], np.ndarray]], np.ndarray]


def symmetric(lower: np.ndarray) -> np.ndarray:
    """A square matrix with its lower triangle mirrored."""
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


def flat_with(head: np.ndarray, square: np.ndarray) -> np.ndarray:
    """One flat array of both, in one copy."""
    flat = np.empty(len(head) + square.size)
    flat[: len(head)], flat[len(head) :].reshape(square.shape)[:] = head, square
    return flat


def count_words(values: np.ndarray, words: np.ndarray) -> np.ndarray:
    """How many of the predictors at the places `words` each row of a block has."""
    _count_words(np.ascontiguousarray(values), words, counts := np.zeros(values.shape[1], np.int64))
    return counts


@lean_kernel
def _count_words(values: np.ndarray, words: np.ndarray, counts: np.ndarray) -> None:
    for word in words:
        given = values[word]
        for row in range(len(counts)):
            counts[row] += abs(given[row]) > 0


@lean_kernel
def _pack(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    keys: np.ndarray,
    cells: Cells,
    layout: Layout,
    n_words: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    word_values = _NUMBERS + layout.n_numbers
    key_place = 2 * (word_values + layout.n_slots)
    word_columns = key_place + 1 + layout.n_categories
    # Each of a tile's long rows is on a page of its own.
    size = _TILE_ROWS if layout.n_numbers < _TILE_ROWS else _TILE_ROWS // 4
    for first in range(0, len(rows), size):
        start, stop = np.uint64(first), np.uint64(min(first + size, len(rows)))
        for row in range(start, stop):
            rows[row, _LABEL], rows[row, _WEIGHT] = labels[row], weights[row]
            columns[row, key_place] = keys[row]
            rows[row, word_values : word_values + layout.n_slots] = 0
            columns[row, word_columns:] = layout.n_columns
        place = np.uint64(key_place)
        for feature in range(len(values)):
            role, column = cells.roles[feature], np.uint64(cells.starts[feature])
            if role == Role.CATEGORY:
                place += _ONE
                for row in range(start, stop):
                    columns[row, place] = level(values[feature, row], cells, feature)
            elif role <= Role.FLAG:
                for row in range(start, stop):
                    rows[row, column + _ONE] = number(values[feature, row], cells, feature)
    for feature in range(len(values)):
        given = values[feature]
        for row in range(len(given) if cells.roles[feature] == Role.WORD else 0):
            if given[row] != 0 and abs(given[row]) < np.inf:
                slot = n_words[row]
                if slot < layout.n_slots:
                    rows[row, word_values + slot] = number(given[row], cells, feature)
                    columns[row, word_columns + slot] = cells.starts[feature]
                n_words[row] += 1


@kernel(inline="always")
def _row(
    layout: Layout, rows: np.ndarray, columns: np.ndarray, row: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A row's numbers, its levels' columns, and its words' columns and values."""
    word_values = _NUMBERS + layout.n_numbers
    levels = 2 * (word_values + layout.n_slots) + 1
    words = levels + layout.n_categories
    return (
        rows[row, _NUMBERS:word_values],
        columns[row, levels:words],
        columns[row, words : words + layout.n_slots],
        rows[row, word_values : word_values + layout.n_slots],
    )


@summing
def _times(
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
def _transposed_times(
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
def _add_sparse_times(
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
def _add_sparse_transposed_times(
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
def _add_sparse_gram(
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
def _unpack(layout: Layout, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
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
