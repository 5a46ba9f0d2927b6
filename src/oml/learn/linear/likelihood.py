"""The deviance of a generalised linear model and its derivatives, as sums over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal, NamedTuple

import numpy as np

from oml.learn.linear.links import BOUNDS, Link, chances, density
from oml.learn.linear.matrix import Matrix, Summer, flat_with, symmetric
from oml.learn.linear.terms import Term, Widened, widened

Curvature = Literal["observed", "expected"] | None

_N_TOTALS = 5
# Where classes are separated, each Newton step cuts some rows' chance of error by more than this.
_SHRINKING = 0.8


class Sums(NamedTuple):
    """Weighted sums. The gradient and the Hessian are those of half the deviance."""

    deviance: float
    weight: float
    # Of the quantity, or of being in the modelled class.
    target: float
    # Of the rows whose own class is the likelier, and of those with even chances.
    right: float
    tied: float
    gradient: np.ndarray
    # Empty, if no curvature was asked for.
    hessian: np.ndarray


@dataclass(frozen=True)
class Likelihood:
    """Normal errors for the identity link; else two classes, of which one is `modelled`."""

    link: Link
    modelled: int
    n_rows: int
    sum: Summer
    products: tuple[Term, ...] = ()

    @property
    def is_linear(self) -> bool:
        return self.link is Link.IDENTITY

    def of(self, matrix: Matrix) -> "Likelihood":
        """The same model, on these rows only."""
        return replace(self, n_rows=len(matrix.rows), sum=lambda task: task(matrix))

    def at(self, coefficients: np.ndarray, curvature: Curvature = None) -> Sums:
        task = partial(_sums, self.link, self.modelled, coefficients, curvature)
        flat = self.sum(partial(_over_pieces, self.products, task))
        totals, gradient, lower = np.split(flat, [_N_TOTALS, _N_TOTALS + len(coefficients)])
        hessian = symmetric(lower.reshape(len(coefficients), -1)) if curvature else lower
        deviance, weight, target, right, tied = totals.tolist()
        return Sums(deviance, weight, target, right, tied, gradient, hessian)

    def separates(self, coefficients: np.ndarray, step: np.ndarray) -> bool:
        """Whether a step that hardly changes the deviance still makes some rows much surer."""
        task = partial(_count_surer, self.link, self.modelled, coefficients, step)
        return bool(self.sum(partial(_over_pieces, self.products, task))[0])


def row_derivatives(
    link: Link, modelled: int, scores: np.ndarray, labels: np.ndarray, curvature: Curvature
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Half of each row's deviance, and its first and second derivative by the score."""
    if link is Link.IDENTITY:
        errors = scores - labels
        return errors * errors / 2, errors, np.ones(len(errors))
    bounded = np.clip(scores, *BOUNDS[link])
    (against, share), is_in = chances(link, bounded), (labels == modelled).astype(float)
    is_out = 1 - is_in
    own = is_in * share + is_out * against
    if link is Link.LOGIT:
        slopes, bends = is_out * share - is_in * against, share * against
    else:
        height, tilt = density(link, bounded)
        slopes = (is_out - is_in) * height / own
        expected = curvature == "expected"
        bends = height / share * height / against if expected else slopes * (slopes + tilt)
    # Past the bounds, the loss of a wrong row goes on in a straight line.
    return np.maximum(slopes * (scores - bounded), 0) - np.log(own), slopes, bends


# Partial calls of these can be pickled, and so sent to executors.
def _over_pieces(
    products: tuple[Term, ...], task: Callable[[Matrix | Widened], np.ndarray], matrix: Matrix
) -> np.ndarray:
    # Sums that overflow are refused as a whole.
    with np.errstate(over="ignore", invalid="ignore"):
        return reduce(np.add, map(task, widened(matrix, products)))


def _sums(
    link: Link, modelled: int, coefficients: np.ndarray, curvature: Curvature, x: Matrix | Widened
) -> np.ndarray:
    labels, weights = np.ascontiguousarray(x.labels), np.ascontiguousarray(x.weights)
    scores = x.times(coefficients)
    losses, slopes, bends = row_derivatives(link, modelled, scores, labels, curvature)
    totals = [2 * (weights @ losses), weights.sum(), weights @ labels, 0.0, 0.0]
    if link is not Link.IDENTITY:
        even = -np.log(0.5)
        totals[2:] = [weights @ m for m in (labels == modelled, losses < even, losses == even)]
    head = np.append(totals, x.transposed_times(weights * slopes))
    if not curvature:
        return head
    bends *= weights
    lower = x.lower_gram(np.maximum(bends, 0))
    if link is Link.CAUCHIT:
        # Its likelihood is not concave.
        lower -= x.lower_gram(np.maximum(-bends, 0))
    return flat_with(head, lower)


def _count_surer(
    link: Link, modelled: int, coefficients: np.ndarray, step: np.ndarray, x: Matrix | Widened
) -> np.ndarray:
    before, after = (
        np.where(x.labels == modelled, *chances(link, x.times(at)))
        for at in (coefficients, coefficients + step)
    )
    return np.array([np.count_nonzero(after < _SHRINKING * before)])
