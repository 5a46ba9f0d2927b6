"""The three losses and their derivatives, as sums over blocks of rows.

Each is made of hinges, max(0, u), whose corner is rounded off by a parabola from -width to width.
That gives Newton's method a Hessian, to which only the rows near a corner add.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from oml.learn.jit import inlined
from oml.learn.linear import Role, find_design
from oml.learn.linear.design import LARGEST
from oml.learn.linear.matrix import flat_with
from oml.learn.linear.vectors import summing
from oml.learn.margins.rows import Piece, Rows, Score

N_FOLDS = 3
_HINGE_WIDTH = 0.75
# Past this many times that of the middle 98%, a standard deviation is the work of wild values.
_WILD = 3


class Sides(NamedTuple):
    """A row's loss is below * hinge(target - gap - score) + above * hinge(score - target - gap)."""

    targets: np.ndarray
    gap: float
    below: np.ndarray
    above: np.ndarray


class Hinge(NamedTuple):
    """Rows of the class `own` should score 1 or more, and the others -1 or less."""

    own: int
    width: float = _HINGE_WIDTH

    def sides(self, x: Piece, weights: np.ndarray) -> Sides:
        own = weights * (x.labels == self.own)
        return Sides(np.zeros(len(own)), -1.0, own, weights - own)


class Tube(NamedTuple):
    """Scores should be within `epsilon` of (quantity - shift) / scale."""

    shift: float
    scale: float
    epsilon: float
    width: float = 0.25

    @classmethod
    def around(cls, sample: np.ndarray, epsilon: float) -> Self:
        """The scale is the standard deviation, unless a few wild values make most of that."""
        low, middle, high = np.quantile(sample, [0.01, 0.5, 0.99], method="nearest")
        both = np.array([sample, sample.clip(low, high) if low < high else sample])
        whole, tamed = find_design(both, [Role.NUMBER] * 2, [0, 0]).scales.tolist()
        return cls(float(middle), min(whole, _WILD * tamed), epsilon)

    def sides(self, x: Piece, weights: np.ndarray) -> Sides:
        with np.errstate(over="ignore"):
            targets = np.clip((x.labels - self.shift) / self.scale, -LARGEST, LARGEST)
        return Sides(targets, float(self.epsilon), weights, weights)


class Pinball(NamedTuple):
    """Scores should be above `target` in all but the share `rate` of the rows.

    A row whose target is past `reach` has no say.
    """

    target: Score
    rate: float
    reach: float
    width: float = 0.1

    def sides(self, x: Piece, weights: np.ndarray) -> Sides:
        targets = self.target(x)
        weights = weights * (targets <= self.reach)
        return Sides(targets, 0.0, (1 - self.rate) * weights, self.rate * weights)


Loss = Hinge | Tube | Pinball
# The sum of the losses, and each one's first and second derivative by the score.
Derivatives = tuple[float, np.ndarray, np.ndarray]


class Sums(NamedTuple):
    loss: float
    weight: float
    gradient: np.ndarray
    # Empty, if it was not asked for.
    hessian: np.ndarray


def sums_at(
    rows: Rows, loss: Loss, left_out: int | None, coefficients: np.ndarray, curved: bool = False
) -> Sums:
    """One pass. The rows of the fold `left_out` do not count."""
    by_column = rows.of_columns(coefficients)
    flat, end = rows.sum(partial(_sums, loss, left_out, by_column, curved)), 2 + len(by_column)
    hessian = rows.hessian_of(flat[end:]) if curved else flat[end:]
    return Sums(flat[0], flat[1], rows.of_coefficients(flat[2:end]), hessian)


def slopes_along(
    rows: Rows,
    loss: Loss,
    left_out: int | None,
    start: np.ndarray,
    step: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """One pass: the slope of the loss along a step, at each of these shares of it."""
    line = rows.of_columns(start), rows.of_columns(step)
    return rows.sum(partial(_slopes, loss, left_out, line, shares))


def fold_of(x: Piece) -> np.ndarray:
    return x.keys % N_FOLDS


def derivatives(loss: Loss, x: Piece, weights: np.ndarray, scores: np.ndarray) -> Derivatives:
    slopes, bends = np.empty((2, len(weights)))
    return _derivatives(*loss.sides(x, weights), loss.width, scores, slopes, bends), slopes, bends


def _weights(x: Piece, left_out: int | None) -> np.ndarray:
    return x.weights.copy() if left_out is None else x.weights * (fold_of(x) != left_out)


def _sums(
    loss: Loss, left_out: int | None, coefficients: np.ndarray, curved: bool, x: Piece
) -> np.ndarray:
    weights = _weights(x, left_out)
    total, slopes, bends = derivatives(loss, x, weights, x.times(coefficients))
    head = np.append([total, weights.sum()], x.transposed_times(slopes))
    return flat_with(head, x.lower_gram(bends)) if curved else head


def _slopes(
    loss: Loss, left_out: int | None, line: tuple[np.ndarray, ...], shares: np.ndarray, x: Piece
) -> np.ndarray:
    sides, slopes = loss.sides(x, _weights(x, left_out)), np.zeros(len(shares))
    _add_slopes(*sides, loss.width, *map(x.times, line), shares, slopes)
    return slopes


@inlined
def _rise(excess: float, width: float) -> float:
    """The slope of a hinge."""
    share = (excess + width) * (0.5 / width)
    share = share if share > 0 else 0.0
    return share if share < 1 else 1.0


@summing
def _derivatives(
    targets: np.ndarray,
    gap: float,
    below: np.ndarray,
    above: np.ndarray,
    width: float,
    scores: np.ndarray,
    slopes: np.ndarray,
    bends: np.ndarray,
) -> float:
    total = 0.0
    for row in range(len(scores)):
        error = scores[row] - targets[row]
        under, over = -error - gap, error - gap
        down, up = _rise(under, width), _rise(over, width)
        total += below[row] * down * (under + width - down * width)
        total += above[row] * up * (over + width - up * width)
        slopes[row] = above[row] * up - below[row] * down
        bent = below[row] * (abs(under) < width) + above[row] * (abs(over) < width)
        bends[row] = bent * (0.5 / width)
    return total


@summing
def hinges_of_classes(
    owns: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    by_machine: np.ndarray,
    by_row: np.ndarray,
) -> float:
    """The sum of `Hinge` for each of `owns`, whose `scores` (n_rows, n_owns) become the slopes.

    Second derivatives are added up both ways.
    """
    total, width = 0.0, _HINGE_WIDTH
    for row in range(len(labels)):
        own, label, weight, bent = scores[row], labels[row], weights[row], 0.0
        for at in range(len(owns)):
            sign = -1.0 if owns[at] == label else 1.0
            excess = 1 + sign * own[at]
            rise, bend = _rise(excess, width), (abs(excess) < width) * weight * (0.5 / width)
            total += weight * rise * (excess + width - rise * width)
            own[at] = sign * weight * rise
            by_machine[at] += bend
            bent += bend
        by_row[row] = bent
    return total


@summing
def _add_slopes(
    targets: np.ndarray,
    gap: float,
    below: np.ndarray,
    above: np.ndarray,
    width: float,
    scores: np.ndarray,
    changes: np.ndarray,
    shares: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for at, share in enumerate(shares):
        total = 0.0
        for row in range(len(scores)):
            error = scores[row] + share * changes[row] - targets[row]
            down, up = _rise(-error - gap, width), _rise(error - gap, width)
            total += (above[row] * up - below[row] * down) * changes[row]
        slopes[at] += total
