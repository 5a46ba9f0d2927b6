"""Intervals against their definitions, and by simulation against the truth that they estimate."""

import numpy as np
import pytest
from scipy import special, stats

from oml.evaluation import intervals
from oml.evaluation.binary import two_class_figures
from oml.evaluation.regression import Moments
from oml.evaluation.scores import Scores
from oml.evaluation.tally import Tally
from oml.learn import ranking

DRAWS = 1000
# The simulation's own standard error is 0.007.
ABOUT_95 = (0.925, 0.975)


def two_class_draw(random, n_rows, shift, weighted):
    scores = special.expit(random.normal(shift, 1.5, n_rows))
    labels = random.random(n_rows) < scores
    weights = random.lognormal(0, 0.6, n_rows) * (1 + labels) if weighted else np.ones(n_rows)
    sides = [~labels, labels]
    totals = [weights[side].sum() for side in sides]
    units = np.array([(weights[side] ** 2).sum() for side in sides]) / totals
    runs = ranking.merge(*(ranking.order(scores[side], weights[side]) for side in sides[::-1]))
    ranked = Scores.of(runs, totals, (0, 1), tuple(units), threshold=0.3)
    figures = two_class_figures(Tally((0, 1), ranked.counts(*ranked.ranking.above(0.3)), units))
    ranked.put_metrics(figures)
    return figures


def numeric_draw(random, n_rows):
    r = random.normal(0.2, 1, n_rows)
    actual = random.normal(0, 2, n_rows) + r
    d = actual - actual.mean()
    powers = r, abs(r), r**2, r**4, d**2, d**4, r**2 * d**2
    return Moments(n_rows, n_rows, *(power.mean() for power in powers)).figures()


def coverage(truth, draws):
    return {
        name: np.mean(
            [draw.intervals[name][0] <= value <= draw.intervals[name][1] for draw in draws]
        )
        for name, value in truth.metrics.items()
        if name in truth.intervals
    }


@pytest.mark.parametrize(
    ("n_rows", "shift", "weighted"),
    [(1000, -1.5, False), (3000, -4, False), (1500, -1.5, True)],
    ids=["a quarter positive", "a twentieth positive", "weighted"],
)
def test_two_class_intervals_cover_about_95_percent(n_rows, shift, weighted):
    random = np.random.default_rng(0)
    truth = two_class_draw(random, 2_000_000, shift, weighted)
    covered = coverage(
        truth, [two_class_draw(random, n_rows, shift, weighted) for _ in range(DRAWS)]
    )
    assert len(covered) == 11
    assert {
        name for name, share in covered.items() if not ABOUT_95[0] < share < ABOUT_95[1]
    } == set()


def test_numeric_intervals_cover_about_95_percent():
    random = np.random.default_rng(0)
    truth = numeric_draw(random, 2_000_000)
    covered = coverage(truth, [numeric_draw(random, 300) for _ in range(DRAWS)])
    assert len(covered) == 4
    assert {
        name for name, share in covered.items() if not ABOUT_95[0] < share < ABOUT_95[1]
    } == set()


@pytest.mark.parametrize(("hits", "misses"), [(0, 10), (10, 0), (3, 17), (900, 100)])
def test_wilson_equals_scipys(hits, misses):
    expected = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
    assert intervals.wilson(hits, misses) == pytest.approx(tuple(expected), abs=1e-12)
