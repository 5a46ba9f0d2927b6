"""Starts for the machines of many classes, found together.

A pass multiplies the rows by all machines at once, which costs little more than one does. They
share one Hessian, the mean of their own, to scale the steps of L-BFGS.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from oml.learn.linear.matrix import flat_with
from oml.learn.margins.losses import Hinge, hinges_of_classes
from oml.learn.margins.rows import Piece, Rows
from oml.learn.margins.solving import Problem, firmed, uses_newton

# Fewer machines are quicker one by one, and more would outgrow the processor's cache.
_FEWEST, _MOST = 8, 64
_ROUGH_ITERATIONS, _ITERATIONS = 8, 60
# An iteration gains much less than is left, so it is held to this share of the tolerance.
_FINER = 0.05
_FLATTEST = 1e-10


def groups_of(problem: Problem, places: Sequence[int]) -> list[tuple[int, ...]]:
    """The classes whose machines start together. There are none if that would not pay."""
    if len(places) < _FEWEST or not uses_newton(len(problem.units), problem.sparse):
        return []
    return [tuple(own.tolist()) for own in np.array_split(places, -(-len(places) // _MOST))]


def start_together(problem: Problem, places: Sequence[int]) -> np.ndarray:
    """(n_places, n_coefficients), from the sample. It costs no pass."""
    flat = np.zeros((len(places), len(problem.units)))
    # The best constant, if classes are of one size.
    flat[:, 0] = -1 - Hinge(0).width * (1 - 2 / (len(places) - 1))
    return improve_together(problem.on_sample, places, flat, _ROUGH_ITERATIONS)


def improve_together(
    problem: Problem, places: Sequence[int], start: np.ndarray, iterations: int = _ITERATIONS
) -> np.ndarray:
    """Near enough to the optimum that Newton's method has a step or two left."""
    from scipy.optimize import minimize

    rows, penalty, owns = problem.rows, problem.penalty, np.array(places, float)
    _, bends, _, hessian = _sums_at(rows, owns, start, True)
    axes = _unit_axes(firmed(hessian / len(owns), penalty, rows.n_rows))
    # The penalty's share of the curvature is alike for all. The rest is less for a rare class.
    shares, ratios = np.minimum(penalty @ axes**2, 1), (bends + 1) / (bends.mean() + 1)
    scales = (ratios[:, None] * (1 - shares) + shares) ** -0.5

    def moved(steps: np.ndarray) -> np.ndarray:
        return start + (steps.reshape(start.shape) * scales) @ axes.T

    def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
        loss, _, gradient, _ = _sums_at(rows, owns, w := moved(steps))
        return loss + (w**2 @ penalty).sum() / 2, ((gradient + penalty * w) @ axes * scales).ravel()

    options = {"maxiter": iterations, "ftol": problem.stop.tolerance * _FINER, "gtol": 0}
    found = minimize(objective, np.zeros(start.size), method="L-BFGS-B", jac=True, options=options)
    return moved(found.x)


def _unit_axes(hessian: np.ndarray) -> np.ndarray:
    """Columns along which it is the identity, even if rounding has left it indefinite."""
    from scipy.linalg import eigh

    units = np.abs(hessian.diagonal())[:, None] ** -0.5
    sizes, axes = eigh(units * hessian * units.T, driver="evd")
    return units * axes / np.sqrt(np.maximum(sizes, _FLATTEST))


def _sums_at(
    rows: Rows, owns: np.ndarray, coefficients: np.ndarray, curved: bool = False
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """One pass: the loss, each machine's curvature and gradient, and the sum of the Hessians."""
    by_column = rows.of_columns(coefficients.T)
    flat = rows.sum(partial(_sums, owns, by_column, curved))
    loss, bends, gradient, hessian = np.split(flat, np.cumsum([1, len(owns), by_column.size]))
    if curved:
        hessian = rows.hessian_of(hessian)
    return loss[0], bends, rows.of_coefficients(gradient.reshape(by_column.shape)).T, hessian


def _sums(owns: np.ndarray, coefficients: np.ndarray, curved: bool, x: Piece) -> np.ndarray:
    scores, by_machine, by_row = x.times(coefficients), np.zeros(len(owns)), np.empty(len(x.keys))
    loss = hinges_of_classes(owns, x.labels.copy(), x.weights.copy(), scores, by_machine, by_row)
    head = np.concatenate(([loss], by_machine, x.transposed_times(scores).ravel()))
    return flat_with(head, x.lower_gram(by_row)) if curved else head
