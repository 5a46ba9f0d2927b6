"""Fits a network: first to the sample, which is cheap, and from there to all rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from oml.learn.linear import Design, Matrix
from oml.learn.linear.matrix import Summer
from oml.learn.network.curvature import Curvature, Factor
from oml.learn.network.loss import Loss
from oml.learn.network.search import Search, Stop, adam, lbfgs
from oml.learn.ordering import by_key

# L-BFGS starts anew after so many iterations, with the curvature of that place.
_ROUND = 20
# Fixed, so that the sums do not depend on the number of threads.
_BLOCK_ROWS = 2048
# Added to the curvature, as a share of the target's variance, to bound steps where it is flat.
# Random weights need more, or the first step saturates the nodes.
_DAMPING, _FIRST_DAMPING = 3e-4, 1e-2

# A penalty is a strength times the noise in the gradient, which grows as the root of the count of
# rows. Classes get only the first few, so that separable ones are not told apart with certainty.
_STRENGTHS = (0.4, 0.15, 0.06, 0.02, 0.006, 0.002, 0.0006, 0.0002, 0.00006)
_CLASS_STRENGTHS = _STRENGTHS[:6]
_UNJUDGED_STRENGTH = 0.006
_JUDGING_SHARE, _FEWEST_JUDGES = 0.25, 8
_WARM_UP_ITERATIONS, _TRIAL_ITERATIONS, _TRIAL_TOLERANCE = 10, 40, 5e-4
_ADAM_STEPS_PER_ITERATION = 25
# Shares of the judged loss: a weaker penalty must gain the first; losing the second ends trials.
_MARGIN, _OVERFIT = 0.003, 0.02


class Solver(NamedTuple):
    stop: Stop
    is_adam: bool
    depth: int
    is_scaled: bool


@dataclass
class Fitter:
    """Equal rows in `sample`, in any order, give equal weights on it, bit for bit."""

    loss: Loss
    solver: Solver
    design: Design
    sample: Matrix
    pool_map: Callable[..., Iterator[Any]]
    advance: Callable[[int], None]

    def __post_init__(self) -> None:
        self.sample = self.sample.take(by_key(self.sample.keys, self.sample.rows))
        self._inputs = Factor.of_inputs(self.design, self.sample)

    def warmed_up(self, start: np.ndarray) -> np.ndarray:
        """From random weights, a penalty would pull a deep network to 0 before it learnt."""
        return self._trial(self._parts[0], 0.0, _WARM_UP_ITERATIONS, start)

    def best_penalty(self, start: np.ndarray, n_rows: int) -> tuple[float, np.ndarray]:
        """With its weights. Ever weaker ones are tried, and a part of the sample judges them."""
        trainers, judges = self._parts
        best, least = (_UNJUDGED_STRENGTH, start), None
        strengths = _CLASS_STRENGTHS if self.loss.has_classes else _STRENGTHS
        for strength in strengths if len(judges.rows) else ():
            penalty = strength * math.sqrt(self._variance * len(trainers.rows))
            weights = self._trial(trainers, penalty, _TRIAL_ITERATIONS, start)
            judged = self.loss.squared_errors(weights, judges)
            if least is None or _is_better(judged, least):
                best, least = (strength, weights), judged
            elif judged.sum() > (1 + _OVERFIT) * least.sum():
                break
        return float(f"{best[0] * math.sqrt(self._variance * n_rows):.3g}"), best[1]

    @cached_property
    def _variance(self) -> float:
        """Of a row's weighted error before any learning. It is 1 for two even classes."""
        if not self.loss.has_classes:
            return 1.0
        labels, weights = self.sample.labels.astype(np.intp), self.sample.weights
        shares = np.bincount(labels, weights, minlength=2) / weights.sum()
        squares = weights**2 * (1 - 2 * shares[labels] + shares @ shares)
        return 4 * max(float(squares.sum()), 1.0) / len(labels) / len(shares)

    @cached_property
    def _parts(self) -> tuple[Matrix, Matrix]:
        """The rows that trials learn from, and those that judge them: none, if they are too few."""
        is_judge = self.loss._replace(held_share=_JUDGING_SHARE).is_held(self.sample.keys)
        is_judge &= min(is_judge.sum(), (~is_judge).sum()) >= _FEWEST_JUDGES
        return self.sample.take(~is_judge), self.sample.take(is_judge)

    def _trial(self, rows: Matrix, penalty: float, most: int, start: np.ndarray) -> np.ndarray:
        stop = self.solver.stop
        most *= _ADAM_STEPS_PER_ITERATION if self.solver.is_adam else 1
        stop = stop._replace(iterations=min(stop.iterations, most), tolerance=_TRIAL_TOLERANCE)
        return self._in_memory(rows, stop, penalty, start).best.weights

    def on_sample(self, penalty: float, start: np.ndarray) -> Search:
        return self._in_memory(self.sample, self.solver.stop, penalty, start)

    def _in_memory(self, rows: Matrix, stop: Stop, penalty: float, start: np.ndarray) -> Search:
        search = Search(self.loss, self._adder(rows), stop, penalty, self.advance, start)
        if self.solver.is_adam:
            return adam(search, rows)
        return self._by_lbfgs(search, _DAMPING if penalty else _FIRST_DAMPING)

    def on_all(self, add_up: Summer, penalty: float, start: np.ndarray) -> Search:
        """Each iteration is about one pass."""
        return self._by_lbfgs(
            Search(self.loss, add_up, self.solver.stop, penalty, self.advance, start)
        )

    def _by_lbfgs(self, search: Search, damping: float = _DAMPING) -> Search:
        while not search.is_over:
            curvature = None
            if self.solver.is_scaled:
                curvature = Curvature.at(search.last.weights, self.loss, self._inputs, self.sample)
            lbfgs(search, curvature, damping * min(self._variance, 1), self.solver.depth, _ROUND)
            damping = _DAMPING
        return search

    def _adder(self, rows: Matrix) -> Summer:
        starts = range(0, len(rows.rows), _BLOCK_ROWS)
        blocks = [rows.take(slice(start, start + _BLOCK_ROWS)) for start in starts]
        return lambda task: reduce(np.add, self.pool_map(task, blocks))


def _is_better(errors: np.ndarray, least: np.ndarray) -> bool:
    """The row that gains most is left out: of a rare class, one lucky guess would decide."""
    gains = least - errors
    return bool(gains.sum() - gains.max() > _MARGIN * least.sum())
