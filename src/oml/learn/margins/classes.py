"""Sets a class against the others, and turns its scores into probabilities."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from oml.learn.linear.solving import Stop
from oml.learn.margins.losses import N_FOLDS, Hinge, derivatives, fold_of
from oml.learn.margins.rows import Piece, Rows, Score
from oml.learn.margins.solving import Found, Problem, uses_newton

# With fewer rows of the rarer side for each coefficient, scores flatter their own training rows.
_ROWS_A_COEFFICIENT = 10
# With fewer rows of the rarer side, folds say less than those flattering scores do.
_FEWEST_TO_FOLD = 15
# So many rows of the rarer side make the sample as good as all rows.
_ENOUGH = 2000
_FOLD_TOLERANCE = 3e-3
_LEVERAGE_ROWS, _MOST_LEVERAGE = 512, 1 - 1e-9
# Scores are tallied in bins, fine ones near their mean, out to 1,500 standard deviations.
_BINS_A_UNIT, _HALF_BINS = 64, 512
# In log odds for each standard deviation. Above 0, so that the machine's ranking is kept.
_LEAST_SLOPE = 1e-3


def may_fold(n_rarer: int, n_coefficients: int) -> bool:
    return _FEWEST_TO_FOLD <= n_rarer < _ROWS_A_COEFFICIENT * n_coefficients


def separate(
    problem: Problem, own: int, n_own: int, start: np.ndarray
) -> tuple[Found, tuple[float, float]]:
    """The machine, and the slope and offset that make its scores log odds."""
    rows, loss = problem.rows, Hinge(own)
    found = problem.refine(loss, start)
    scores = rows.in_sample(Score(rows.of_columns(found.coefficients)))
    mean, spread = float(scores.mean()), max(float(scores.std()), 1e-9)
    tally, n_rarer = partial(_tally, own, mean, spread), min(n_own, rows.n_rows - n_own)
    flatters = may_fold(n_rarer, int(np.count_nonzero(found.coefficients)))
    if flatters and found.hessian is not None:
        roots = rows.of_columns(_inverse_roots(found.hessian))
        unseen = partial(_as_if_left_out, loss, rows.of_columns(found.coefficients), roots)
        tallies = rows.sum(partial(tally, unseen, None))
    elif flatters and _can_fold(rows, own):
        stop = Stop(problem.stop.iterations, max(problem.stop.tolerance, _FOLD_TOLERANCE))
        # As much loss against the penalty as with all rows, so that scores have the same scale.
        folded = replace(problem, cost=problem.cost * N_FOLDS / (N_FOLDS - 1), stop=stop)
        tallies = np.zeros(())
        for fold in range(N_FOLDS):
            # Unlike Newton's steps, a few gradients would not forget the rows that are left out.
            is_exact = uses_newton(len(start), problem.sparse)
            near = found.coefficients if is_exact else folded.warm_start(loss, fold)
            without = folded.refine(loss, near, fold).coefficients
            tallies = tallies + rows.sum(partial(tally, Score(rows.of_columns(without)), fold))
    else:
        counted = rows.sample if n_rarer * rows.n_sampled >= _ENOUGH * rows.n_rows else rows
        tallies = counted.sum(partial(tally, Score(rows.of_columns(found.coefficients)), None))
    slope, offset = _platt(*tallies)
    return found._replace(hessian=None), (slope / spread, offset - slope * mean / spread)


def _inverse_roots(hessian: np.ndarray) -> np.ndarray:
    """A row's leverage is the sum of the squares of its products with these columns."""
    from scipy.linalg import cholesky, solve_triangular

    return solve_triangular(cholesky(hessian.T, lower=True).T, np.eye(len(hessian)))


def _as_if_left_out(
    loss: Hinge, coefficients: np.ndarray, roots: np.ndarray, x: Piece
) -> np.ndarray:
    """Each row's score after a Newton step that forgets it (approximate leave-one-out)."""
    scores = x.times(coefficients)
    _, slopes, bends = derivatives(loss, x, x.weights.copy(), scores)
    supports = np.flatnonzero(slopes)
    for start in range(0, len(supports), _LEVERAGE_ROWS):
        own = supports[start : start + _LEVERAGE_ROWS]
        products = x.take(own).times(roots)
        reach = np.einsum("ij,ij->i", products[:, 1:], products[:, 1:])
        leverages = np.minimum((reach + products[:, 0] ** 2) * bends[own], _MOST_LEVERAGE)
        # The intercept's part of the step is not taken: it goes by the row's side alone.
        scores[own] += reach * slopes[own] / (1 - leverages)
    return scores


def _can_fold(rows: Rows, own: int) -> bool:
    """By chance, one fold could take all of a small side."""
    cells = rows.in_sample(lambda x: N_FOLDS * (x.labels == own) + fold_of(x))
    return bool(((np.bincount(cells, minlength=2 * N_FOLDS).reshape(2, -1) > 0).sum(1) > 1).all())


def _tally(
    own: int,
    mean: float,
    spread: float,
    score: Callable[[Piece], np.ndarray],
    fold: int | None,
    x: Piece,
) -> np.ndarray:
    """(3, 2, n_bins): the count, weight and weighted standard score, of others and of its own."""
    reach, n_bins = np.sinh(_HALF_BINS / _BINS_A_UNIT), 2 * _HALF_BINS + 1
    scores = np.clip((score(x) - mean) / spread, -reach, reach)
    bins = np.rint(np.arcsinh(scores) * _BINS_A_UNIT).astype(np.intp) + _HALF_BINS
    bins += n_bins * (x.labels == own)
    counts = np.ones(len(bins)) if fold is None else (fold_of(x) == fold).astype(float)
    summed = counts, counts * x.weights, counts * x.weights * scores
    return np.array([np.bincount(bins, each, 2 * n_bins).reshape(2, -1) for each in summed])


def _platt(counts: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> tuple[float, float]:
    """Logistic regression on the score, with labels a little short of 0 and 1 (Platt, 1999)."""
    from scipy.optimize import minimize
    from scipy.special import expit

    sides, _ = filled = np.nonzero(weights)
    # As if each side had one more row of the other, and of that side's weight.
    by_side = weights.sum(axis=1)
    stray = (by_side / np.maximum(counts.sum(axis=1), 1))[::-1]
    doubts = stray / (by_side + stray + stray[::-1])
    targets = np.array([doubts[0], 1 - doubts[1]])[sides]
    scores, shares = sums[filled] / weights[filled], weights[filled] / by_side.min()

    def objective(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = line[0] * scores + line[1]
        errors = shares * (expit(odds) - targets)
        loss = shares @ (np.logaddexp(0, odds) - targets * odds)
        return loss, np.array([errors @ scores, errors.sum()])

    start, bounds = [1.0, np.log(by_side[1] / by_side[0])], [(_LEAST_SLOPE, None), (None, None)]
    options = {"gtol": 1e-8, "ftol": 1e-14}
    line = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return float(line[0]), float(line[1])
