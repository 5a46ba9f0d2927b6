"""The two solvers, and the record that tells them when to stop."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from oml.learn.linear import Matrix
from oml.learn.linear.matrix import Summer
from oml.learn.network.curvature import Curvature
from oml.learn.network.loss import Loss, Sums

# Progress is judged over so many iterations, since single ones are erratic.
_WINDOW = 5
_BATCH_ROWS, _FEWEST_STEPS, _RATE = 256, 50, 0.02
_MOMENTUM, _MEMORY = 0.9, 0.999


class Stop(NamedTuple):
    iterations: int
    # Of the loss's fall in an iteration, as a share of the loss.
    tolerance: float
    gradient_tolerance: float
    # Iterations in a row that may fail to lower the loss of the rows held aside.
    max_fail: int


class Point(NamedTuple):
    """Weights, with the mean loss that includes their penalty, and its gradient."""

    weights: np.ndarray
    value: float
    gradient: np.ndarray
    sums: Sums


class Search:
    """The way to the least of: the sum of the rows' losses + penalty * the weights' squares / 2."""

    def __init__(
        self,
        loss: Loss,
        add_up: Summer,
        stop: Stop,
        penalty: float,
        advance: Callable[[int], None],
        start: np.ndarray,
    ) -> None:
        self.loss, self.stop, self.penalties = loss, stop, penalty * loss.penalty_factors
        self._add_up, self._advance = add_up, advance
        self.iterations, self.converged = 0, False
        # These differ only if rows are held aside: `best` did best on them.
        self.last = self.best = self.point(start)
        self._values, self._n_fails = [self.last.value], 0

    @property
    def is_over(self) -> bool:
        return self.converged or self.iterations >= self.stop.iterations

    def point(self, weights: np.ndarray) -> Point:
        sums = Sums.of(self._add_up(partial(self.loss.sums, weights)))
        pull = self.pull(weights)
        value = (sums.loss + pull @ weights / 2) / sums.weight
        return Point(weights, value, (sums.gradient + pull) / sums.weight, sums)

    def pull(self, weights: np.ndarray) -> np.ndarray:
        """The gradient of the penalty."""
        return self.penalties * self.loss.topology.without_biases(weights)

    def record(self, point: Point, n_iterations: int = 1) -> None:
        self.last, self.iterations = point, self.iterations + n_iterations
        self._advance(n_iterations)
        self._values.append(point.value)
        is_better = not self.loss.held_share or point.sums.held_loss < self.best.sums.held_loss
        self.best, self._n_fails = (point, 0) if is_better else (self.best, self._n_fails + 1)
        earlier = min(self._values[:-_WINDOW], default=math.inf)
        fall = (earlier - min(self._values[-_WINDOW:])) / _WINDOW
        self.converged = bool(
            fall <= self.stop.tolerance * point.value
            or np.abs(point.gradient).max() <= self.stop.gradient_tolerance
            or self._n_fails >= self.stop.max_fail
        )


def lbfgs(
    search: Search, curvature: Curvature | None, damping: float, depth: int, most: int
) -> None:
    """At most `most` iterations of SciPy's L-BFGS, along the axes of `curvature`."""
    start = tried = search.last
    onto_axes: Callable[[np.ndarray], np.ndarray] = np.asarray
    from_axes, scales = onto_axes, np.ones(len(start.weights))
    if curvature is not None:
        onto_axes, from_axes = curvature.onto_axes, curvature.from_axes
        scales = (curvature.sizes + search.penalties / start.sums.weight + damping) ** -0.5
        # SciPy's first step has length 1. Make that Newton's, shared among the layers.
        scales *= np.linalg.norm(scales * onto_axes(start.gradient)) / len(curvature.factors)

    def value_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal tried
        tried = search.point(start.weights + from_axes(scales * steps)) if steps.any() else start
        return tried.value, scales * onto_axes(tried.gradient)

    def after_iteration(_: np.ndarray) -> None:
        search.record(tried)
        if search.is_over:
            raise StopIteration

    minimize(
        value_and_gradient,
        np.zeros(len(scales)),
        method="L-BFGS-B",
        jac=True,
        callback=after_iteration,
        options={"maxcor": min(depth, most), "maxiter": most, "ftol": 0, "gtol": 0},
    )
    # No step lowers the loss any more.
    search.converged |= search.last is start


def adam(search: Search, rows: Matrix) -> Search:
    """An iteration is a step on a small batch of `rows`. Progress is judged after each epoch."""
    loss, rng, rate = search.loss, np.random.default_rng(search.loss.seed), _RATE
    rows = rows.take(~loss.is_held(rows.keys))
    n_rows, total_weight = len(rows.rows), search.last.sums.weight
    size, (mean, square) = min(_BATCH_ROWS, n_rows), np.zeros((2, len(search.last.weights)))
    while not search.is_over:
        before, weights, done = search.last, search.last.weights.copy(), search.iterations
        n_steps = min(max(_FEWEST_STEPS, n_rows // size), search.stop.iterations - done)
        for step, batch in enumerate(np.resize(rng.permutation(n_rows), (n_steps, size)), done + 1):
            gradient = Sums.of(loss.sums(weights, rows.take(batch))).gradient * (n_rows / size)
            gradient += search.pull(weights)
            gradient /= total_weight
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            spread = np.sqrt(square / (1 - _MEMORY**step)) + 1e-8
            weights -= rate / (1 - _MOMENTUM**step) * mean / spread
        search.record(search.point(weights), n_steps)
        if search.last.value >= before.value:
            rate /= 2
    return search
