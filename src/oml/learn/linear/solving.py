"""Finds the coefficients of least penalised deviance, in few passes, with SciPy's solvers."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oml.learn.linear.likelihood import Likelihood, Sums
from oml.learn.linear.matrix import symmetric

# A column that the earlier ones explain to within about this share of its square is aliased.
ALIASED = 1e-11
# A finer step is lost in the rounding of the deviance. The last, untested step squares it.
_FINEST_TOLERANCE = 1e-7
# A step of this size in a coefficient, that gains less than this for each row, may be a drift.
_DRIFT, _FLAT = 0.01, 1e-5
# A whole Newton step is kept if it gains this share of what it promised.
_KEPT = 0.25
_RIDGE_VALUES = [float(f"{10 ** (power / 4):.2g}") for power in range(-8, 25)]


class Stop(NamedTuple):
    iterations: int
    # The weighted root mean square of the change that one more step would make to the scores.
    tolerance: float


@dataclass(frozen=True)
class Solution:
    """Arrays have an entry for each term, in the model or not."""

    coefficients: np.ndarray
    # Which terms were free to be other than 0.
    active: np.ndarray
    sums: Sums
    iterations: int
    converged: bool
    # Which coefficients would grow without end, because the classes are separated.
    drifting: np.ndarray
    # How far the scores have moved since the Hessian in `sums` was taken.
    moved: float = 0.0


def independent(gram: np.ndarray) -> np.ndarray:
    """Which columns are no combination of earlier ones.

    A pivoted factorisation would leave that choice to rounding, and so to the engine. Here, the
    pivot of an aliased column is told by its growing in step with a tiny ridge.
    """
    from scipy.linalg import cholesky

    sizes = np.where(gram.diagonal() > 0, gram.diagonal(), 1)
    ridged = (_plus_diagonal(gram.copy(), times * ALIASED * sizes) for times in (1, 2))
    once, twice = (cholesky(own.T, overwrite_a=True).diagonal() ** 2 for own in ridged)
    return twice < 1.5 * once


def solve(matrix: np.ndarray, right_side: np.ndarray) -> np.ndarray | None:
    """None, unless the matrix is positive definite."""
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    try:
        # It is symmetric, and its transpose is in LAPACK's order.
        return cho_solve(cho_factor(matrix.T, lower=True), right_side, check_finite=False)
    except LinAlgError:
        return None


def inverse(matrix: np.ndarray) -> np.ndarray | None:
    """None, unless the matrix is positive definite."""
    from scipy.linalg.lapack import dpotrf, dpotri

    factor, has_failed = dpotrf(np.asarray_chkfinite(matrix).T)
    return None if has_failed else symmetric(dpotri(factor, overwrite_c=True)[0].T)


def penalised(hessian: np.ndarray, penalty: np.ndarray, active: np.ndarray) -> np.ndarray:
    own = hessian.copy() if active.all() else hessian[active].compress(active, axis=1)
    return _plus_diagonal(own, penalty[active])


def _plus_diagonal(matrix: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    matrix.flat[:: len(matrix) + 1] += diagonal
    return matrix


def _newton_step(
    sums: Sums, coefficients: np.ndarray, penalty: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, float]:
    """The step, and what it would take off the deviance for each unit of weight."""
    gradient, step = (sums.gradient + penalty * coefficients)[active], np.zeros(len(active))
    if (found := solve(penalised(sums.hessian, penalty, active), -gradient)) is None:
        return step, np.inf
    step[active] = found
    return step, -(gradient @ found) / sums.weight


def least_squares(
    model: Likelihood, start: np.ndarray, sums: Sums, penalty: np.ndarray, active: np.ndarray
) -> Solution:
    """From the sums at `start`. One more pass gives exact residuals, and refines the answer."""
    coefficients = start + _newton_step(sums, start, penalty, active)[0]
    sums = model.at(coefficients)._replace(hessian=sums.hessian)
    step, gain = _newton_step(sums, coefficients, penalty, active)
    return Solution(coefficients + step, active, sums, 1, gain < np.inf, np.zeros_like(active))


def newton(
    model: Likelihood, start: np.ndarray, penalty: np.ndarray, active: np.ndarray, stop: Stop
) -> Solution:
    """Newton's method, at one pass for each iteration; once a step fails, in a trust region.

    The solution's sums are those before the last step, which is within the tolerance.
    """
    from scipy.optimize import minimize

    goal = max(stop.tolerance, _FINEST_TOLERANCE) ** 2

    def spread(free: np.ndarray) -> np.ndarray:
        coefficients = np.zeros(len(active))
        coefficients[active] = free
        return coefficients

    @functools.lru_cache(2)
    def sums_at(free: bytes) -> Sums:
        return model.at(spread(np.frombuffer(free)), "observed")

    def objective(free: np.ndarray) -> tuple[float, np.ndarray]:
        sums, pull = sums_at(free.tobytes()), penalty[active] * free
        return (sums.deviance + pull @ free) / 2, sums.gradient[active] + pull

    @functools.lru_cache(1)
    def step_at(free: bytes) -> tuple[np.ndarray, float]:
        return _newton_step(sums_at(free), spread(np.frombuffer(free)), penalty, active)

    def stop_if_near(intermediate_result: Any) -> None:
        if step_at(intermediate_result.x.tobytes())[1] < goal:
            raise StopIteration

    best, iterations, radius = start[active], 0, 8 + np.sqrt(active.sum())
    step, gain = step_at(best.tobytes())
    # A trust region takes several factorisations for each step, and these take one.
    while goal <= gain < np.inf and iterations < stop.iterations and np.abs(step).max() < radius:
        tried, promised = best + step[active], gain * sums_at(best.tobytes()).weight / 2
        if not objective(best)[0] - objective(tried)[0] >= _KEPT * promised:
            break
        best, iterations = tried, iterations + 1
        step, gain = step_at(best.tobytes())
    if not gain < goal and iterations < stop.iterations:
        result = minimize(
            objective,
            best,
            method="trust-exact",
            jac=True,
            hess=lambda free: penalised(sums_at(free.tobytes()).hessian, penalty, active),
            callback=stop_if_near,
            options={
                "maxiter": stop.iterations - iterations,
                "gtol": np.finfo(float).tiny,
                "initial_trust_radius": radius,
                "max_trust_radius": 1e12,
            },
        )
        best, iterations = result.x, iterations + result.nit
    coefficients, sums = spread(best), sums_at(best.tobytes())
    step, gain = step_at(best.tobytes())
    sizes, drifting = np.abs(step), np.zeros_like(active)
    may_drift = not penalty.any() and gain < _FLAT and sizes.max() > _DRIFT
    if may_drift and model.separates(coefficients, step):
        drifting = sizes > _DRIFT * sizes.max()
    converged = bool(gain < goal)
    if converged:
        coefficients += step
    moved = np.sqrt(abs(gain)) if converged else 0.0
    return Solution(coefficients, active, sums, max(1, iterations), converged, drifting, moved)


def quasi_newton(
    model: Likelihood, start: np.ndarray, penalty: np.ndarray, squares: np.ndarray, stop: Stop
) -> Solution:
    """L-BFGS, for too many columns to form a Hessian. `squares` are the columns' mean squares."""
    from scipy.optimize import minimize

    first = model.at(start)
    # In these units, the deviance starts near 1 and bends about alike in every direction.
    size = first.deviance or 1.0
    units = np.sqrt(size / (first.weight * squares * (1 if model.is_linear else 0.1) + penalty))

    def objective(moved: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = start + moved * units
        sums, pull = model.at(coefficients), penalty * coefficients
        loss = (sums.deviance + pull @ coefficients) / 2
        return loss / size, (sums.gradient + pull) * units / size

    options = {"maxiter": stop.iterations, "gtol": stop.tolerance, "ftol": 1e-15, "maxcor": 30}
    result = minimize(objective, np.zeros(len(start)), method="L-BFGS-B", jac=True, options=options)
    coefficients, every = start + result.x * units, np.ones(len(start), bool)
    return Solution(coefficients, every, model.at(coefficients), result.nit, result.success, ~every)


def best_ridge(model: Likelihood, at: np.ndarray, sums: Sums, shape: np.ndarray) -> float:
    """The multiple of the penalty `shape` that should predict best, from the sums near a fit.

    That is by generalised cross-validation for a quantity, and by AIC for classes.
    """
    from scipy.linalg import eigh

    unit = sums.weight / model.n_rows
    usable = independent(sums.hessian + np.diag(unit * shape))
    hessian, penalty = sums.hessian[np.ix_(usable, usable)], np.diag(unit * shape[usable])
    # In this basis both matrices are diagonal, so each value costs no more than a product.
    shares, basis = eigh(penalty, hessian + penalty)
    at, gradient, shares = at[usable], sums.gradient[usable], shares.clip(0, 1)
    target = (hessian @ at - gradient) @ basis

    def risk(value: float) -> float:
        diagonal = 1 + (value - 1) * shares
        step, n_terms = basis @ (target / diagonal) - at, ((1 - shares) / diagonal).sum()
        deviance = sums.deviance + 2 * gradient @ step + step @ hessian @ step
        if model.is_linear:
            return deviance / max(model.n_rows - n_terms, 1e-9) ** 2
        return deviance / unit + 2 * n_terms

    return float(f"{unit * min(_RIDGE_VALUES, key=risk):.3g}")
