"""A machine with a Gaussian kernel as an estimator. It has no form in SQL."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np

from oml.fitted.estimator import Estimator
from oml.learn.blas import one_blas_thread
from oml.learn.linear import Design, Layout, Matrix, Role
from oml.learn.linear.links import Link, outputs_of
from oml.learn.linear.packing import count_words
from oml.learn.margins.pivots import Pivots, from_exponents


class GaussianEstimator(Estimator):
    """Scores that are linear in a row's similarity to each pivot.

    With the identity link, the one score is the prediction. With the logit, one score is the log
    odds of the second of two classes; several are each a class's against the others.

    coefficients : (1 + n_pivots, n_scores); the intercept is first
    """

    kind = "gaussian"

    def __init__(
        self, design: Design, pivots: Pivots, coefficients: np.ndarray, link: Link
    ) -> None:
        self.design, self.pivots, self.coefficients, self.link = design, pivots, coefficients, link
        self._validate()
        self.n_features, self.features = design.n_features, design.features
        self.n_outputs = 1 if link is Link.IDENTITY else max(2, coefficients.shape[1])

    def _validate(self) -> None:
        rows, sharpness, width = self.pivots.rows, self.pivots.sharpness, self.design.n_columns - 1
        n_terms, n_scores = self.coefficients.shape
        arrays = rows, sharpness, self.coefficients
        is_whole = (
            (rows.shape, sharpness.shape) == ((n_terms - 1, width), (width,))
            and n_terms > 1
            and (n_scores == 1 or (n_scores > 1 and self.link is not Link.IDENTITY))
            and all(array.dtype == np.float64 and np.isfinite(array).all() for array in arrays)
        )
        if not is_whole:
            raise ValueError("its pivots are not finite, or do not match its design")

    def to_arrays(self) -> dict[str, np.ndarray]:
        return self.design.to_arrays() | {
            "pivots": self.pivots.rows,
            "sharpness": self.pivots.sharpness,
            "coefficients": self.coefficients,
            "link": np.array(self.link.value),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        pivots, link = Pivots(arrays["pivots"], arrays["sharpness"]), Link(str(arrays["link"]))
        return cls(Design.from_arrays(arrays), pivots, arrays["coefficients"], link)

    @cached_property
    def importance(self) -> np.ndarray:  # type: ignore[override]
        """How far the scores move at the pivots, as each predictor leaves its usual value."""
        rows, pulls = self.pivots.rows, self.pivots.pulls
        rows = rows[: self.pivots.piece_rows]
        weighted = from_exponents(rows @ pulls[1:] + pulls[0] + pulls[0, : len(rows), None])
        importance, features = np.zeros(self.n_features), self.design.column_features[1:]
        for alphas in self.coefficients[1:].T / (np.abs(self.coefficients[1:]).max() or 1.0):
            own = weighted * alphas
            slopes = (
                own @ self.pivots.rows - own.sum(axis=1)[:, None] * rows
            ) * self.pivots.sharpness
            moves = np.abs(slopes * (rows - self._usual)).mean(axis=0)
            importance += np.bincount(features, moves, self.n_features)
        return importance

    @one_blas_thread()
    def score(self, values: np.ndarray) -> np.ndarray:
        if len(values) != len(self.features):
            raise ValueError(f"The model takes {len(self.features)} inputs; got {len(values)}.")
        every = values
        if len(values) < self.n_features:
            every = np.zeros((self.n_features, values.shape[1]))
            every[self.features] = values
        n_words = count_words(every, np.flatnonzero(self.design.roles == Role.WORD))
        layout, blank = Layout.of(self.design, int(n_words.max(initial=0))), np.zeros(len(every.T))
        x = Matrix(layout, layout.pack(self.design, every, blank, blank, blank))
        scores = [piece.times(self.coefficients) for piece in self.pivots.pieces(x)]
        return self._outputs(np.concatenate(scores))

    def _outputs(self, scores: np.ndarray) -> np.ndarray:
        """(n_rows, n_scores) to (n_outputs, n_rows)."""
        return outputs_of(self.link, np.ascontiguousarray(scores.T))

    @one_blas_thread()
    def contributions(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """As for any model, but a predictor costs nothing in a row that has its usual value."""
        size, steps = self.pivots.piece_rows, np.zeros(values.shape)
        for start in range(0, values.shape[1], size):
            own = slice(start, start + size)
            self._add_steps(self.design.dense(values[:, own]), outputs[own], steps[:, own])
        return steps

    def _add_steps(self, x: np.ndarray, outputs: np.ndarray, steps: np.ndarray) -> None:
        usual, pulls, sharpness = self._usual, self.pivots.pulls, self.pivots.sharpness
        changes, squares = x - usual, (x**2 - usual**2) * sharpness
        starts = self.design.cells.starts[self.features] - 1
        spans = list(enumerate(map(slice, starts, starts + self.design.widths[self.features])))
        moving = [(at, span, np.flatnonzero(changes[:, span].any(axis=1))) for at, span in spans]
        moving = [move for move in moving if len(move[2])]
        for order in (moving, reversed(moving)):
            exponents = np.tile(pulls[0] + usual @ pulls[1:] - usual**2 @ sharpness, (len(x), 1))
            before = self.base_rates[outputs]
            for place, span, rows in order:
                moved = exponents[rows] + changes[rows, span] @ pulls[1:][span]
                moved -= squares[rows, span].sum(axis=1)[:, None]
                exponents[rows] = moved
                scores = self.coefficients[0] + from_exponents(moved) @ self.coefficients[1:]
                after = self._outputs(scores)[outputs[rows], np.arange(len(rows))]
                steps[place, rows] += (after - before[rows]) / 2
                before[rows] = after

    @cached_property
    def _usual(self) -> np.ndarray:
        """The columns of a row of which nothing is known."""
        return self.design.dense(np.full((self.n_features, 1), np.nan))[0]
