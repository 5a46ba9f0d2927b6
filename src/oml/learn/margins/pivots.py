"""The Gaussian kernel in low rank: a row is described by its similarity to a few pivot rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from oml.learn.linear import Matrix

# Below this, exp and the products of its results would be slow, and add nothing.
_LEAST_EXPONENT = -200.0
# So many similarities stay in the processor's cache.
_PIECE_VALUES, _KEPT_PIECE_VALUES = 2**17, 2**19
# A direction among the pivots with less than this share of the longest one's square is rounding.
_FAINTEST = 1e-9


class Similarities(NamedTuple):
    """A matrix like `Matrix`: the constant, and then a column for each pivot."""

    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    keys: np.ndarray

    @classmethod
    def pieces_of(cls, x: Matrix) -> Iterator[Self]:
        """Of a matrix from `Pivots.as_matrix`."""
        size = max(256, _KEPT_PIECE_VALUES // x.layout.n_numbers)
        for start in range(0, len(x.rows) or 1, size):
            own = x.take(slice(start, start + size))
            yield cls(own.numbers, own.labels, own.weights, own.keys)

    def take(self, rows: np.ndarray) -> "Similarities":
        return Similarities(*(part[rows] for part in self))

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        scores = self.values @ coefficients[1:]
        scores += coefficients[0]
        return scores

    def transposed_times(self, residuals: np.ndarray) -> np.ndarray:
        return np.concatenate(
            ([np.ones(len(residuals)) @ residuals], (residuals.T @ self.values).T)
        )

    def lower_gram(self, weights: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(weights)
        roots, scaled = np.sqrt(weights[rows]), self.values[rows]
        scaled *= roots[:, None]
        out = np.zeros((1 + scaled.shape[1],) * 2)
        out[0, 0], out[1:, 0], out[1:, 1:] = roots @ roots, roots @ scaled, scaled.T @ scaled
        return out


@dataclass(frozen=True, eq=False)
class Pivots:
    """A row's similarity to a pivot is exp(-sum(sharpness * (row - pivot) ** 2)).

    rows : (n_pivots, n_columns - 1), as `Matrix.dense` gives them
    sharpness : (n_columns - 1,), the same for all levels and words
    """

    rows: np.ndarray
    sharpness: np.ndarray

    @property
    def piece_rows(self) -> int:
        return max(256, _PIECE_VALUES // len(self.rows))

    @cached_property
    def pulls(self) -> np.ndarray:
        """(n_columns, n_pivots): the part of the exponents that is linear in a row."""
        return np.vstack([-(self.rows**2) @ self.sharpness, (2 * self.sharpness * self.rows).T])

    def similarities(self, x: Matrix) -> Similarities:
        layout, exponents = x.layout, x.times(self.pulls)
        words = x.rows[:, layout.key_place // 2 - layout.n_slots : layout.key_place // 2]
        squares = x.numbers**2 @ self.sharpness[: layout.n_numbers]
        squares += (layout.n_categories + (words**2).sum(axis=1)) * self.sharpness[-1:].sum()
        exponents -= squares[:, None]
        return Similarities(from_exponents(exponents), x.labels, x.weights, x.keys)

    def pieces(self, x: Matrix) -> Iterator[Similarities]:
        for start in range(0, len(x.rows) or 1, self.piece_rows):
            yield self.similarities(x.take(slice(start, start + self.piece_rows)))

    def as_matrix(self, x: Matrix) -> Matrix:
        """The similarities as the numbers of a matrix, to be kept for many passes."""
        matrix = x.with_numbers(len(self.rows))
        for at, piece in enumerate(self.pieces(x)):
            matrix.numbers[at * self.piece_rows :][: self.piece_rows] = piece.values
        return matrix

    def basis(self) -> np.ndarray:
        """(1 + n_pivots, 1 + rank). In it, the kernel's norm is the plain one of coefficients."""
        from scipy.linalg import block_diag, eigh

        exponents = self.pulls[0] + self.rows @ self.pulls[1:] + self.pulls[0][:, None]
        np.fill_diagonal(exponents, 0)
        sizes, directions = eigh(from_exponents(exponents), driver="evd")
        kept = sizes > _FAINTEST * sizes[-1]
        return block_diag(1.0, directions[:, kept] / np.sqrt(sizes[kept]))


def from_exponents(exponents: np.ndarray) -> np.ndarray:
    """In place."""
    return np.exp(exponents.clip(_LEAST_EXPONENT, 0, out=exponents), out=exponents)


def draw_pivots(sample: Matrix, count: int, seed: int, by_class: bool) -> np.ndarray:
    """Up to `count` distinct rows, the same for any order of the sample.

    With `by_class`, a class gets pivots by the root of its size, so that a rare one has some.
    """
    rng = np.random.default_rng(seed)
    # Rows that differ have different marks, which also set them in an order of their own.
    marks = sample.times(rng.standard_normal(sample.layout.n_columns))
    order = np.lexsort((sample.labels, marks))
    waits = rng.exponential(size=len(order))
    if by_class:
        labels = sample.labels[order].astype(np.intp)
        waits *= np.sqrt(np.bincount(labels))[labels]
    drawn = order[np.argsort(waits)]
    firsts = np.sort(np.unique(marks[drawn], return_index=True)[1])
    return sample.take(drawn[firsts[:count]]).dense()
