"""Training rows in the space in which a machine is linear."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from oml.learn.linear import Matrix, symmetric
from oml.learn.margins.pivots import Pivots, Similarities

Piece = Matrix | Similarities
# One pass: the sum of a picklable task over all pieces.
Summer = Callable[[Callable[[Any], np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Score:
    """Linear in the columns of a piece, and perhaps in the squares of its numbers."""

    linear: np.ndarray
    squares: np.ndarray | None = None

    def __call__(self, x: Piece) -> np.ndarray:
        if self.squares is None or not isinstance(x, Matrix):
            return x.times(self.linear)
        return x.times(self.linear) + x.numbers**2 @ self.squares


@dataclass(frozen=True)
class Rows:
    """All rows, and a sample of them in memory.

    basis : (n_columns, n_coefficients), from coefficients to those of the pieces' columns
    squares : (n_coefficients,), the mean square of what each coefficient multiplies
    """

    n_rows: int
    over_all: Summer
    n_sampled: int
    sampled_pieces: Callable[[], Iterable[Piece]]
    squares: np.ndarray
    basis: np.ndarray | None = None

    @classmethod
    def linear(cls, n_rows: int, total: Summer, sample: Matrix, squares: np.ndarray) -> Self:
        return cls(n_rows, total, len(sample.rows), lambda: [sample], squares)

    @classmethod
    def gaussian(
        cls, n_rows: int, total: Summer, sample: Matrix, pivots: Pivots, room: int | None
    ) -> Self:
        """The sample's similarities are kept if they fit in `room` bytes.

        With no `room`, all rows are their similarities already, from `Pivots.as_matrix`.
        """
        pieces = sample_pieces = Similarities.pieces_of if room is None else pivots.pieces
        if room is not None and 2 * 8 * len(sample.rows) * len(pivots.rows) <= room:
            sample, sample_pieces = pivots.as_matrix(sample), Similarities.pieces_of

        def mapped_sum(task: Callable[[Piece], np.ndarray]) -> np.ndarray:
            return total(partial(_over_pieces, pieces, task))

        basis = pivots.basis()
        # Along each direction, rows spread about as the pivots do.
        squares = np.append(1.0, 1 / (basis[:, 1:] ** 2).sum(axis=0) / len(pivots.rows))
        return cls(
            n_rows, mapped_sum, len(sample.rows), partial(sample_pieces, sample), squares, basis
        )

    @property
    def is_whole(self) -> bool:
        return self.n_sampled == self.n_rows

    @property
    def sample(self) -> Self:
        return replace(self, n_rows=self.n_sampled)

    def sum(self, task: Callable[[Piece], np.ndarray]) -> np.ndarray:
        if self.is_whole:
            return reduce(np.add, map(task, self.sampled_pieces()))
        return self.over_all(task)

    def in_sample(self, of: Callable[[Piece], np.ndarray]) -> np.ndarray:
        """A value for each row of the sample."""
        return np.concatenate([of(piece) for piece in self.sampled_pieces()])

    def of_columns(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients if self.basis is None else self.basis @ coefficients

    def of_coefficients(self, by_column: np.ndarray) -> np.ndarray:
        """Derivatives by the columns' coefficients, along the first axis, as those by ours."""
        return by_column if self.basis is None else self.basis.T @ by_column

    def hessian_of(self, lower: np.ndarray) -> np.ndarray:
        """From a flat sum of the pieces' `lower_gram`."""
        by_column = symmetric(lower.reshape(math.isqrt(len(lower)), -1))
        return self.of_coefficients(self.of_coefficients(by_column).T)


def _over_pieces(
    pieces: Callable[[Matrix], Iterable[Piece]], task: Callable[[Piece], np.ndarray], x: Matrix
) -> np.ndarray:
    return reduce(np.add, map(task, pieces(x)))
