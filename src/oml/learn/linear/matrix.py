"""A model matrix X in packed rows, and its products."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oml.learn.linear import products
from oml.learn.linear.packing import LABEL, NUMBERS, WEIGHT, Layout

# The dense part of a Gram matrix is added up from tiles of at least this size.
_TILE_ROWS, _TILE_VALUES = 512, 2**15


class Matrix(NamedTuple):
    """Packed rows as X (n_rows, n_columns), whose column 0 is the constant.

    Any slice or selection of `rows`, and any concatenation, is such a matrix again.
    """

    layout: Layout
    rows: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        """float64: the quantity, or the place of the class."""
        return self.rows[:, LABEL]

    @property
    def weights(self) -> np.ndarray:
        return self.rows[:, WEIGHT]

    @property
    def keys(self) -> np.ndarray:
        return self.rows.view(np.uint32)[:, self.layout.key_place]

    @property
    def numbers(self) -> np.ndarray:
        """A view of the columns from 1 to `n_numbers`."""
        return self.rows[:, NUMBERS : NUMBERS + self.layout.n_numbers]

    def take(self, rows: np.ndarray | slice) -> "Matrix":
        return Matrix(self.layout, np.ascontiguousarray(self.rows[rows]))

    def with_numbers(self, n_numbers: int) -> "Matrix":
        """The same labels, weights and keys, and only numbers, which are yet to be filled in."""
        layout = Layout(n_numbers, 0, 0, 1 + n_numbers)
        other = Matrix(layout, np.empty((len(self.rows), NUMBERS + n_numbers + 1)))
        other.labels[:], other.weights[:], other.keys[:] = self.labels, self.weights, self.keys
        return other

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """X w: (n_columns,) to (n_rows,), or (n_columns, k) to (n_rows, k)."""
        if coefficients.ndim > 1:
            return Tile(self).times(Tile.padded(coefficients))
        products.times(*self._parts, np.append(coefficients, 0.0), out := np.empty(len(self.rows)))
        return out

    def transposed_times(self, residuals: np.ndarray) -> np.ndarray:
        """X' r: (n_rows,) to (n_columns,), or (n_rows, k) to (n_columns, k)."""
        residuals = self._for_each_row(residuals)
        out = np.zeros((self.layout.n_columns + 1, *residuals.shape[1:]))
        if out.ndim == 1:
            products.transposed_times(*self._parts, residuals, out)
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
        tile = np.empty((max(_TILE_ROWS, _TILE_VALUES // n_dense, 2 * n_dense), n_dense))
        while row < len(weights):
            row, n_filled = products.add_sparse_gram(*parts, weights, row, tile, out)
            out[:n_dense, :n_dense] += tile[:n_filled].T @ tile[:n_filled]
        return out[:-1, :-1]

    def dense(self, dtype: type = np.float64) -> np.ndarray:
        """(n_rows, n_columns - 1): X without its constant, as `Design.dense` gives it."""
        out: np.ndarray = np.zeros((len(self.rows), self.layout.n_columns - 1), dtype)
        products.unpack(*self._parts, out)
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
        products.add_sparse_times(*self._parts, padded, out := self._numbers @ padded[self._dense])
        return out

    def add_transposed_times(self, residuals: np.ndarray, padded: np.ndarray) -> None:
        padded[self._dense] += self._numbers.T @ residuals
        products.add_sparse_transposed_times(*self._parts, residuals, padded)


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
