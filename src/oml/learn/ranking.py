"""Exact ranking statistics from runs: each distinct score, with its positives and negatives.

Runs come highest score first, in chunks of any size. One pass over them, in constant memory,
gives every ranking metric and a bounded set of exact points for the curves.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oml.learn.jit import kernel

Floats = NDArray[np.float64]

# A point is kept on each side of every 1/MARKS of the rows, and of the ROC curve's length.
MARKS = 1000
# A chunk of this many runs stays in the processor's cache between the merge and the sums.
CHUNK_RUNS = 1 << 14
# Log loss counts a probability of 0 or 1 as this far from it, as scikit-learn does.
_EPSILON = float(np.finfo(np.float64).eps)

# The criteria for a best point.
_YOUDEN, _REVERSED, _F1, _COST = range(4)
_SUMS = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("lowest", "tp", "fp", "score_sum", "discordant", "precision", "squared_error"),
            *("positive_squares", "negative_squares", "row_mark", "path_mark"),
        )
    ]
    + [("next_threshold", np.int64), ("n_points", np.int64), ("crossed", np.int64)]
)


class Runs(NamedTuple):
    """Distinct scores in falling order, and the weight of each class at each score."""

    scores: Floats
    positives: Floats
    negatives: Floats

    def weights_above(self) -> Floats:
        """(2, n_runs): the positives and the negatives above each run, with half of its own."""
        return np.array([weights.cumsum() - weights / 2 for weights in self[1:]])


class Ordered(NamedTuple):
    """One class's scores in rising order. Empty `weights` means that each row counts once."""

    scores: Floats
    weights: Floats


class Points(NamedTuple):
    """Exact cuts of a ranking, from the one that flags no row to the one that flags all.

    `tp`, `fp` and `score_sum` cover the rows scored above `threshold`. `lowest` is the lowest
    of those rows' scores, so any threshold from `threshold` up to below `lowest` cuts alike.
    """

    threshold: Floats
    lowest: Floats
    tp: Floats
    fp: Floats
    score_sum: Floats


@dataclass(frozen=True)
class Ranking:
    """What one pass over the runs gives. A figure that needs an absent class is NaN."""

    positives: float
    negatives: float
    auc: float
    # Variances of DeLong's placement values, among the positives and among the negatives.
    placement_variances: tuple[float, float]
    average_precision: float
    ks: float
    # These three are NaN unless every score lies from 0 to 1.
    log_loss: float
    # The positives' part of it. Over many classes, these parts add up to their log loss.
    positives_log_loss: float
    brier: float
    points: Points
    # The best cuts by Youden's J, F1 and cost, in that order.
    best: Points

    def above(self, thresholds: ArrayLike) -> tuple[Floats, Floats]:
        """Positives and negatives scored above thresholds that were passed to `summarise`."""
        at = np.searchsorted(-self.points.threshold, -np.asarray(thresholds, np.float64))
        return self.points.tp[at], self.points.fp[at]

    def top(self, shares: ArrayLike) -> tuple[Floats, Floats]:
        """Positives and summed scores in the best-scored shares of the rows.

        Exact at multiples of 1/MARKS. A run that straddles the cut is shared in proportion.
        """
        rows = self.points.tp + self.points.fp
        cuts = np.asarray(shares, np.float64) * rows[-1]
        return np.interp(cuts, rows, self.points.tp), np.interp(cuts, rows, self.points.score_sum)

    def median(self) -> float:
        """The median score; where the halves part between two scores, their mean."""
        rows = self.points.tp + self.points.fp
        at = int(np.searchsorted(rows, rows[-1] / 2))
        if rows[at] > rows[-1] / 2:
            return float(self.points.lowest[at])
        return float(self.points.lowest[at] + self.points.threshold[at]) / 2


def order(scores: Floats, weights: Floats | None = None) -> Ordered:
    """Sort one class's scores, none of them NaN. Without weights, `scores` is sorted in place."""
    if weights is None:
        scores.sort()
        return Ordered(scores, np.empty(0))
    rising = np.argsort(scores)
    return Ordered(scores[rising], weights[rising])


def merge(positives: Ordered, negatives: Ordered, chunk_runs: int = CHUNK_RUNS) -> Iterator[Runs]:
    """Yield the runs of two sorted classes, in O(n_rows)."""
    left = len(positives.scores), len(negatives.scores)
    while any(left):
        out = np.empty((3, chunk_runs))
        n_runs, *left = _merge(*positives, *negatives, *left, out)
        yield Runs(*out[:, :n_runs])


def summarise(
    chunks: Iterable[Runs],
    positives: float,
    negatives: float,
    thresholds: ArrayLike = (),
    costs: tuple[float, float] = (1.0, 1.0),
) -> Ranking:
    """Take every ranking statistic in one pass over the runs.

    positives, negatives : the classes' total weights, known beforehand
    thresholds : those at which `Ranking.above` must be exact
    costs : of a false positive and of a false negative, each less that of the right answer
    """
    falling = np.append(np.unique(np.asarray(thresholds, np.float64))[::-1], np.nan)
    state = np.zeros(1, _SUMS)
    state["lowest"] = np.inf
    points = np.empty((4 * MARKS + len(falling) + 8, 5))
    best = np.zeros((4, 6))
    best[:, -1] = -np.inf
    totals = float(positives), float(negatives)
    costs = float(costs[0]), float(costs[1])
    losses = np.zeros(2)
    for runs in chunks:
        if len(runs.scores):
            _add_runs(*runs, *totals, *costs, falling, state, points, best)
            losses += _log_losses(runs)
    sums = state[0].copy()
    # An empty run below all others makes the kernel weigh the cut that flags every row.
    end = np.array([[-np.inf], [0.0], [0.0]])
    state["crossed"] = 1
    _add_runs(*end, *totals, *costs, falling, state, points, best)

    tp, fp = sums["tp"], sums["fp"]
    with np.errstate(invalid="ignore", divide="ignore"):
        error = sums["discordant"] / (tp * fp)
        variances = (
            sums["positive_squares"] / (tp * fp * fp) - error**2,
            sums["negative_squares"] / (fp * tp * tp) - error**2,
        )
        return Ranking(
            positives=float(tp),
            negatives=float(fp),
            auc=float(np.clip(1 - error, 0, 1)),
            placement_variances=(float(max(variances[0], 0)), float(max(variances[1], 0))),
            average_precision=float(sums["precision"] / tp),
            ks=float(max(best[_YOUDEN, -1], best[_REVERSED, -1]) / (tp * fp)),
            log_loss=float(losses.sum() / (tp + fp)),
            positives_log_loss=float(losses[0] / (tp + fp)),
            brier=np.nan if np.isnan(losses[0]) else float(sums["squared_error"] / (tp + fp)),
            points=Points(*points[: state["n_points"][0]].T.copy()),
            best=Points(*best[[_YOUDEN, _F1, _COST], :-1].T.copy()),
        )


def placements(scores: Floats, positives: Floats, negatives: Floats) -> Floats:
    """For each row, the weight of the other class that is scored above it. Ties count half.

    All arrays are (n_rows,), in any order. A row's weight is 0 in the class that it is not in.
    """
    runs, run_of_row = runs_of(scores, positives, negatives)
    return runs.weights_above().take(run_of_row + len(runs.scores) * (positives > 0))


def runs_of(scores: Floats, positives: Floats, negatives: Floats) -> tuple[Runs, NDArray[np.intp]]:
    """The runs of rows that are as for `placements`, and each row's place among them."""
    out, run_of_row = np.zeros((3, len(scores))), np.empty(len(scores), np.intp)
    n_runs = _gather_runs(np.argsort(scores), scores, positives, negatives, out, run_of_row)
    return Runs(*out[:, :n_runs]), run_of_row


def _log_losses(runs: Runs) -> Floats:
    """The summed loss of the positives, and of the negatives."""
    if runs.scores[0] > 1 or runs.scores[-1] < 0:
        return np.full(2, np.nan)
    # NumPy's logarithm is vectorised, and a kernel's is not.
    clipped = np.clip(runs.scores, _EPSILON, 1 - _EPSILON)
    sides = (runs.positives, clipped), (runs.negatives, 1 - clipped)
    return np.array([-np.einsum("i,i", weights, np.log(chances)) for weights, chances in sides])


@kernel
def _gather_runs(
    rising: NDArray[np.intp],
    scores: Floats,
    positives: Floats,
    negatives: Floats,
    out: Floats,
    run_of_row: NDArray[np.intp],
) -> int:
    """Add the rows to `out` (3, n_rows), which starts as zeros. Returns the number of runs."""
    run, current = -1, np.nan
    for at in range(len(rising) - 1, -1, -1):
        row = np.uint64(rising[at])
        run += scores[row] != current
        out[0, run] = current = scores[row]
        out[1, run] += positives[row]
        out[2, run] += negatives[row]
        run_of_row[row] = run
    return run + 1


@kernel
def _merge(
    positives: Floats,
    positive_weights: Floats,
    negatives: Floats,
    negative_weights: Floats,
    i: int,
    j: int,
    out: Floats,
) -> tuple[int, int, int]:
    """Fill `out` (3, chunk_runs) with the top runs of positives[:i] and negatives[:j].

    Returns the number of runs, and the new i and j. A run is never split between two calls.
    """
    weighted = len(positive_weights) + len(negative_weights) > 0
    n_runs = 0
    current = np.nan
    tp = fp = 0.0
    while i > 0 or j > 0:
        a = positives[np.uint64(i - 1)] if i > 0 else np.nan
        b = negatives[np.uint64(j - 1)] if j > 0 else -np.inf
        # Arithmetic on the flag, since a branch on it would be mispredicted at every other row.
        is_positive = int(a >= b)
        score = a if a >= b else b
        if score != current:
            if n_runs == out.shape[1]:
                break
            n_runs += 1
            current, tp, fp = score, 0.0, 0.0
        weight = 1.0
        if weighted:
            weight = positive_weights[i - 1] if is_positive else negative_weights[j - 1]
        tp += weight * is_positive
        fp += weight * (1 - is_positive)
        last = np.uint64(n_runs - 1)
        out[0, last], out[1, last], out[2, last] = score, tp, fp
        i -= is_positive
        j -= 1 - is_positive
    return n_runs, i, j


@kernel(error_model="numpy")
def _add_runs(
    scores: Floats,
    positives: Floats,
    negatives: Floats,
    all_positives: float,
    all_negatives: float,
    fp_cost: float,
    fn_cost: float,
    thresholds: Floats,
    state: NDArray[np.void],
    points: Floats,
    best: Floats,
) -> None:
    """Add a chunk of runs to the sums, in O(n_runs).

    thresholds : falling, ended by NaN
    state : _SUMS (1,), updated in place
    points : (capacity, 5), appended to
    best : (4, 6), for each criterion a point and its merit, updated in place
    """
    sums = state[0]
    lowest, tp, fp, score_sum = sums["lowest"], sums["tp"], sums["fp"], sums["score_sum"]
    row_mark, path_mark, crossed = sums["row_mark"], sums["path_mark"], sums["crossed"] != 0
    next_threshold = sums["next_threshold"]
    row_scale = MARKS / (all_positives + all_negatives)
    tp_scale = MARKS / 2 / all_positives if all_positives > 0 else 0.0
    fp_scale = MARKS / 2 / all_negatives if all_negatives > 0 else 0.0
    top = (best[_YOUDEN, 5], best[_REVERSED, 5], best[_F1, 5], best[_COST, 5])
    discordant = positive_squares = negative_squares = precision = squared_error = 0.0
    for run in range(len(scores)):
        score, positive, negative = scores[run], positives[run], negatives[run]
        point = (score, lowest, tp, fp, score_sum)

        # Cross products are exact for whole counts, so equal merits go to the highest threshold.
        youden = tp * all_negatives - fp * all_positives
        merits = (youden, -youden, 2 * tp / (tp + fp + all_positives), tp * fn_cost - fp * fp_cost)
        if (
            (merits[0] > top[0])
            | (merits[1] > top[1])
            | (merits[2] > top[2])
            | (merits[3] > top[3])
        ):
            for criterion in range(4):
                if merits[criterion] > top[criterion]:
                    for column in range(5):
                        best[criterion, column] = point[column]
                    best[criterion, 5] = merits[criterion]
            top = (best[_YOUDEN, 5], best[_REVERSED, 5], best[_F1, 5], best[_COST, 5])

        negatives_above = fp + negative / 2
        positives_below = all_positives - tp - positive / 2
        discordant += positive * negatives_above
        positive_squares += positive * negatives_above**2
        negative_squares += negative * positives_below**2
        tp += positive
        fp += negative
        precision += positive * tp / (tp + fp)
        squared_error += positive * (1 - score) ** 2 + negative * score**2
        score_sum += (positive + negative) * score
        lowest = score

        rows, path = (tp + fp) * row_scale, tp * tp_scale + fp * fp_scale
        crosses = (rows >= row_mark) | (path >= path_mark)
        if crosses | crossed | (score <= thresholds[next_threshold]):
            if sums["n_points"] == len(points):
                raise ValueError("The runs weigh more than the totals that were given for them.")
            for column in range(5):
                points[sums["n_points"], column] = point[column]
            sums["n_points"] += 1
            row_mark, path_mark = np.floor(rows) + 1, np.floor(path) + 1
            while score <= thresholds[next_threshold]:
                next_threshold += 1
        crossed = crosses

    sums["lowest"], sums["tp"], sums["fp"], sums["score_sum"] = lowest, tp, fp, score_sum
    sums["row_mark"], sums["path_mark"], sums["crossed"] = row_mark, path_mark, crossed
    sums["next_threshold"] = next_threshold
    sums["discordant"] += discordant
    sums["positive_squares"] += positive_squares
    sums["negative_squares"] += negative_squares
    sums["precision"] += precision
    sums["squared_error"] += squared_error
