"""Fits a generalised linear model, from the first guess to the covariance."""

from dataclasses import dataclass, replace

import numpy as np

from oml.learn.linear import solving
from oml.learn.linear.design import Design
from oml.learn.linear.likelihood import Likelihood, Sums
from oml.learn.linear.links import Link
from oml.learn.linear.matrix import Matrix
from oml.learn.linear.selection import Search, laid_out, select
from oml.learn.linear.solving import Solution, Stop
from oml.learn.linear.terms import Term, all_terms

# Past this many columns, no Gram matrix is formed.
MOST_COLUMNS = 2000
_WIDE_RIDGE = 1.0
# Past so many numbers, a few dozen gradients cost less than the Hessians that they spare.
_MANY_NUMBERS, _BY_GRADIENTS = 150, Stop(40, 1e-8)
# Such a change of the scores shows in no standard error's first seven digits.
_NEGLIGIBLE = 5e-8
# Standardised values.
_WILD, _TAME = 1e3, 10
_ROUGHLY = Stop(30, 1e-3)


@dataclass(frozen=True)
class Ridge:
    """The deviance gains `value` times the sum of the squared coefficients, each times its shape.

    With no value, one is chosen.
    """

    value: float | None
    shape: np.ndarray


@dataclass(frozen=True)
class Glm:
    terms: list[Term]
    solution: Solution
    null_deviance: float
    ridge_value: float | None
    # The inverse of the penalised information of the active terms, if there is one.
    inverse: np.ndarray | None

    @property
    def products(self) -> list[Term]:
        return [term for term in self.terms if len(term) > 1]


def fit_glm(
    model: Likelihood,
    design: Design,
    sample: Matrix,
    stop: Stop,
    ridge: Ridge | None = None,
    search: Search | None = None,
) -> Glm:
    """A design of more than `MOST_COLUMNS` needs a ridge. A search takes none."""
    start, active = np.zeros(design.n_columns), np.ones(design.n_columns, bool)
    null_deviance = 0.0
    if model.is_linear:
        # About the median, squares lose no digits, and those of a constant are exactly 0.
        start[0] = np.median(sample.labels)
        null_deviance = _total_squares(model.at(start))
    value, squares = ridge.value if ridge else None, design.squares
    if ridge is not None and design.n_columns > MOST_COLUMNS:
        value = value or _WIDE_RIDGE
        solution = solving.quasi_newton(model, start, value * ridge.shape, squares, stop)
        inverse = None
    else:
        if search is not None:
            chosen = select(model, design, sample, start[0], search)
            model, start, active = laid_out(model, design.n_columns, chosen)
        elif not model.is_linear and sample.layout.n_numbers > _MANY_NUMBERS:
            penalty = np.maximum(_penalty(ridge, value, len(start)), _steadying(sample) / 1e4)
            start = solving.quasi_newton(model, start, penalty, squares, _BY_GRADIENTS).coefficients
        elif not model.is_linear and len(sample.rows) < model.n_rows:
            start = _steady_fit(model.of(sample), sample, start).coefficients
        fit = _fit_quantity if model.is_linear else _fit_classes
        solution, value = fit(model, sample, start, active, ridge, stop)
        penalty = _penalty(ridge, value, len(start))
        information = solving.penalised(solution.sums.hessian, penalty, solution.active)
        inverse = solving.inverse(information)
    if not model.is_linear:
        parts = np.array([solution.sums.target, solution.sums.weight - solution.sums.target])
        null_deviance = -2 * parts @ np.log(parts / parts.sum())
    terms = all_terms(design.n_columns, model.products)
    return Glm(terms, solution, float(null_deviance), value, inverse)


def _total_squares(sums: Sums) -> float:
    if not np.isfinite(sums.deviance):
        raise ValueError("The squares of the target overflow. Divide it by a large number first.")
    return max(0.0, sums.deviance - sums.gradient[0] / sums.weight * sums.gradient[0])


def _penalty(ridge: Ridge | None, value: float | None, n_terms: int) -> np.ndarray:
    return np.zeros(n_terms) if ridge is None or value is None else value * ridge.shape


def _estimable(gram: np.ndarray, penalty: np.ndarray, active: np.ndarray) -> np.ndarray:
    estimable = active & (gram.diagonal() > 0)
    estimable[estimable] = solving.independent(solving.penalised(gram, penalty, estimable))
    return estimable


def _steadying(sample: Matrix) -> np.ndarray:
    return sample.weights.mean() * (np.arange(sample.layout.n_columns) > 0)


def _steady_fit(model: Likelihood, sample: Matrix, start: np.ndarray) -> Solution:
    """A rough fit with a slight ridge, which neither aliasing nor separation can upset."""
    return solving.newton(model, start, _steadying(sample), np.ones(len(start), bool), _ROUGHLY)


def _fit_quantity(
    model: Likelihood,
    sample: Matrix,
    start: np.ndarray,
    active: np.ndarray,
    ridge: Ridge | None,
    stop: Stop,
) -> tuple[Solution, float | None]:
    sums = model.at(start, "expected")
    value = (ridge.value or solving.best_ridge(model, start, sums, ridge.shape)) if ridge else None
    penalty = _penalty(ridge, value, len(start))
    active = _estimable(sums.hessian, penalty, active)
    return solving.least_squares(model, start, sums, penalty, active), value


def _fit_classes(
    model: Likelihood,
    sample: Matrix,
    start: np.ndarray,
    active: np.ndarray,
    ridge: Ridge | None,
    stop: Stop,
) -> tuple[Solution, float | None]:
    if max(sample.numbers.max(initial=0), -sample.numbers.min(initial=0)) > _WILD:
        # From a start of 0, the curvature at a wild value would hold its coefficient there.
        tame = Matrix(sample.layout, sample.rows.copy())
        np.clip(tame.numbers, -_TAME, _TAME, out=tame.numbers)
        other = _steady_fit(model.of(tame), tame, start).coefficients
        start = min(start, other, key=lambda guess: model.at(guess).deviance)
    value = ridge.value if ridge else None
    if ridge is not None and value is None:
        start = _steady_fit(model, sample, start).coefficients
        value = solving.best_ridge(model, start, model.at(start, "expected"), ridge.shape)
    penalty, is_whole = _penalty(ridge, value, len(start)), len(sample.rows) == model.n_rows
    # Columns that are independent in the sample are so in all rows.
    squares, zeros = replace(model, link=Link.IDENTITY), np.zeros(len(start))
    gram = squares.of(sample).at(zeros, "expected").hessian
    if not is_whole and (_estimable(gram, penalty, active) != active).any():
        gram = squares.at(zeros, "expected").hessian
    estimable = _estimable(gram, penalty, active)
    if (start * ~estimable).any():
        # The other columns take over what the aliased ones added to the first guess.
        kept = solving.solve(solving.penalised(gram, penalty, estimable), gram[estimable] @ start)
        start = np.zeros(len(start))
        start[estimable] = 0 if kept is None else kept
    found = solving.newton(model, start, penalty, estimable, stop)
    # The logit's observed information is the expected one.
    if model.link is Link.LOGIT and found.moved < _NEGLIGIBLE:
        sums = model.at(found.coefficients)._replace(hessian=found.sums.hessian)
    else:
        sums = model.at(found.coefficients, "expected")
    return replace(found, sums=sums), value
