"""Terms of a model: a design's columns, and products of them."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from oml.learn.linear.design import Design
from oml.learn.linear.matrix import Matrix

# The columns that it multiplies, in rising order. The intercept has none.
Term = tuple[int, ...]

_ROWS_AT_ONCE = 4096


def all_terms(n_columns: int, products: Sequence[Term]) -> list[Term]:
    return [(), *((column,) for column in range(1, n_columns)), *products]


def term_values(matrix: Matrix, terms: Sequence[Term]) -> np.ndarray:
    """(len(terms), n_rows)"""
    columns = sorted({column for term in terms for column in term})
    picks = np.zeros((matrix.layout.n_columns, len(columns)))
    picks[columns, range(len(columns))] = 1
    factors = dict(zip(columns, np.ascontiguousarray(matrix.times(picks).T), strict=True))
    values = np.ones((len(terms), len(matrix.rows)))
    for row, term in zip(values, terms, strict=True):
        for column in term:
            row *= factors[column]
    return values


class Widened:
    """A matrix with products as further columns."""

    def __init__(self, matrix: Matrix, products: Sequence[Term]) -> None:
        self._matrix, self._products = matrix, term_values(matrix, products)
        self._width = matrix.layout.n_columns
        self.labels, self.weights = matrix.labels, matrix.weights

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        plain, further = np.split(coefficients, [self._width])
        return self._matrix.times(plain) + further @ self._products

    def transposed_times(self, residuals: np.ndarray) -> np.ndarray:
        return np.append(self._matrix.transposed_times(residuals), self._products @ residuals)

    def lower_gram(self, weights: np.ndarray) -> np.ndarray:
        out = np.zeros((self._width + len(self._products),) * 2)
        out[: self._width, : self._width] = self._matrix.lower_gram(weights)
        weighted = (self._products * weights).T
        out[self._width :, : self._width] = self._matrix.transposed_times(weighted).T
        rooted = self._products * np.sqrt(weights)
        out[self._width :, self._width :] = rooted @ rooted.T
        return out


def widened(matrix: Matrix, products: Sequence[Term]) -> Iterator[Matrix | Widened]:
    """The rows in pieces, so that their products take little memory."""
    if not products or not len(matrix.rows):
        yield Widened(matrix, products) if products else matrix
        return
    for start in range(0, len(matrix.rows), _ROWS_AT_ONCE):
        yield Widened(matrix.take(slice(start, start + _ROWS_AT_ONCE)), products)


def multiplied_out(design: Design, term: Term) -> dict[Term, float]:
    """A term of shifted and scaled columns, as a sum of terms of the original values."""
    shifts = design.column_shifts
    sums: dict[Term, float] = {}
    for kept in product(*([True, False] if shifts[column] else [True] for column in term)):
        original = tuple(column for column, keep in zip(term, kept, strict=True) if keep)
        factors = [
            (1 if keep else -shifts[column]) / design.column_scales[column]
            for column, keep in zip(term, kept, strict=True)
        ]
        sums[original] = sums.get(original, 0.0) + math.prod(factors)
    return sums
