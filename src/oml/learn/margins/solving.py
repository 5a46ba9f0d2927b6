"""Finds the coefficients of least loss and penalty, with few passes over all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from oml.learn.linear.solving import Stop, solve
from oml.learn.margins.losses import Loss, Sums, slopes_along, sums_at
from oml.learn.margins.rows import Rows

# Past this many coefficients, no Hessian is formed.
MOST_COLUMNS = 1000
# Past these, a penalty changes nothing more, and the solvers' sums lose their digits.
_PENALTIES = (1e-8, 1e14)
# These shares of the weight, and of its own diagonal, keep a Hessian positive definite.
_FIRMING = 1e-12
# A corner this wide takes in nearly all rows, so that its fit is close to least squares.
_WIDEST, _NARROWING = 2.0, 3.0
_ROUGH, _ROUGH_ITERATIONS = 0.02, {True: 5, False: 50}
# A whole step may end on a rise this steep, as a share of the descent at its start.
_OVERSHOOT = 0.3
# A fold starts from the fit of all rows. To forget its own, it must gain all but this share.
_REMEMBERED = 0.01
# The shares of a step at which one pass takes the slope.
_SHARES, _MOST_ZOOMS = np.geomspace(2**-7.5, 1, 16), 20


class Found(NamedTuple):
    coefficients: np.ndarray
    iterations: int
    converged: bool
    # Of the losses and the penalty, if Newton's method took one at the optimum.
    hessian: np.ndarray | None = None


@dataclass(frozen=True)
class Problem:
    """To minimise `cost` times the sum of the losses, plus a penalty on coefficients / `units`.

    That is half of their squares, or if `sparse` their absolute values. The intercept is first,
    and is free. `stop.tolerance` is a share of the objective.
    """

    rows: Rows
    cost: float
    units: np.ndarray
    sparse: bool
    stop: Stop

    @property
    def penalty(self) -> np.ndarray:
        """On each coefficient, against the plain sum of the losses."""
        with np.errstate(over="ignore", divide="ignore"):
            penalty = np.clip(1 / (self.cost * self.units ** (2 - self.sparse)), *_PENALTIES)
        penalty[0] = 0
        return penalty

    @property
    def on_sample(self) -> Self:
        """The sample stands for all rows, unless that would leave it too little of a penalty."""
        cost = max(self.cost, min(self.cost * self.rows.n_rows / self.rows.n_sampled, 1.0))
        return replace(self, rows=self.rows.sample, cost=cost)

    def solve(self, loss: Loss, left_out: int | None = None) -> Found:
        return self.refine(loss, self.warm_start(loss, left_out), left_out)

    def warm_start(self, loss: Loss, left_out: int | None = None) -> np.ndarray:
        """From the sample, first with wider corners. It costs no pass."""
        rows, found = self.rows, np.zeros(len(self.units))
        stop = Stop(_ROUGH_ITERATIONS[uses_newton(len(found), self.sparse)], _ROUGH)
        rough, width = replace(self.on_sample, stop=stop), _WIDEST
        while width > 1.5 * loss.width:
            found = rough.refine(loss._replace(width=width), found, left_out).coefficients
            width /= _NARROWING
        if not rows.is_whole:
            found = self.on_sample.refine(loss, found, left_out).coefficients
        return found

    def refine(self, loss: Loss, start: np.ndarray, left_out: int | None = None) -> Found:
        at, penalty = partial(sums_at, self.rows, loss, left_out), self.penalty
        if uses_newton(len(start), self.sparse):
            along = partial(slopes_along, self.rows, loss, left_out)
            return _by_newton(at, along, start, penalty, self.stop, left_out is not None)
        return _by_gradients(at, start, penalty, self.stop, self.rows.squares, self.sparse)


def uses_newton(n_coefficients: int, sparse: bool) -> bool:
    return n_coefficients <= MOST_COLUMNS and not sparse


def firmed(hessian: np.ndarray, penalty: np.ndarray, weight: float) -> np.ndarray:
    """With the penalty, and positive definite. `weight` is that of all rows."""
    return hessian + np.diag(penalty + _FIRMING * (weight + hessian.diagonal()))


def _by_newton(
    at: Callable[..., Sums],
    along: Callable[..., np.ndarray],
    w: np.ndarray,
    penalty: np.ndarray,
    stop: Stop,
    is_fold: bool,
) -> Found:
    """Newton steps, cut at the lowest point of their line (Keerthi and DeCoste, 2005).

    The Hessian jumps as rows cross a corner, so a trust region takes several times as many.
    """

    def objective(sums: Sums, w: np.ndarray) -> float:
        return sums.loss + penalty @ w**2 / 2

    sums, was_whole, share, most = at(w, True), False, 1.0, np.inf
    for iteration in range(1, stop.iterations + 1):
        gradient = sums.gradient + penalty * w
        hessian = firmed(sums.hessian, penalty, sums.weight)
        exact = solve(hessian, -gradient)
        step = -gradient / hessian.diagonal() if exact is None else exact
        descent, before = -(gradient @ step), objective(sums, w)
        most = _REMEMBERED * descent if is_fold and iteration == 1 else most
        goal = min(most, stop.tolerance * min(before, sums.weight))
        if descent <= goal + _FIRMING**2 * sums.weight:
            return Found(w + step * was_whole, iteration, True, None if exact is None else hessian)
        # After a step that was cut, the next is likely to be.
        if was_whole := share == 1:
            sums = at(w + step, True)
            rise = (sums.gradient + penalty * (w + step)) @ step
            was_whole = rise <= 0 or (
                rise < _OVERSHOOT * descent and objective(sums, w + step) <= before
            )
        if not was_whole:
            share = _lowest_share(along, penalty, w, step, descent)
            step, was_whole = share * step, share == 1
            sums = at(w + step, True)
        w = w + step
    return Found(w, stop.iterations, False)


def _lowest_share(
    along: Callable[..., np.ndarray],
    penalty: np.ndarray,
    start: np.ndarray,
    step: np.ndarray,
    descent: float,
) -> float:
    """Of a step, up to 1: where the slope of the objective, which only rises, reaches 0."""
    shares = _SHARES
    for _ in range(_MOST_ZOOMS):
        slopes = along(start, step, shares) + penalty * step @ start + penalty @ step**2 * shares
        if slopes[0] <= 0:
            break
        shares = shares * _SHARES[0]
    return float(np.interp(0, np.append(-descent, slopes), np.append(0, shares)))


def _by_gradients(
    at: Callable[..., Sums],
    start: np.ndarray,
    penalty: np.ndarray,
    stop: Stop,
    squares: np.ndarray,
    sparse: bool,
) -> Found:
    """L-BFGS-B. If `sparse`, on coefficients' positive and negative parts, where L1 is linear."""
    from scipy.optimize import Bounds, minimize

    first = at(start)
    size = (
        min(first.loss + penalty @ (np.abs(start) if sparse else start**2 / 2), first.weight) or 1
    )
    # In these units, the objective is about 1 and bends about alike in every direction.
    units = np.sqrt(size / (0.1 * first.weight * squares + (1 if sparse else penalty)))
    units = np.array([units, -units] if sparse else [units])

    def objective(free: np.ndarray) -> tuple[float, np.ndarray]:
        parts = free.reshape(units.shape) * units
        sums, pulls = at(parts.sum(axis=0)), penalty * (np.sign(units) if sparse else parts)
        total = sums.loss + (pulls * parts).sum() / (2 - sparse)
        return total / size, ((sums.gradient + pulls) * units).ravel() / size

    result = minimize(
        objective,
        np.maximum(start / units, 0 if sparse else -np.inf).ravel(),
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(0, np.inf) if sparse else None,
        options={"maxiter": stop.iterations, "gtol": stop.tolerance, "ftol": 1e-13},
    )
    found = (result.x.reshape(units.shape) * units).sum(axis=0)
    return Found(found, int(result.nit), bool(result.success))
