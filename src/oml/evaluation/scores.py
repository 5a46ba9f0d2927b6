"""A score column's ranking, with its metrics and its curves as tables."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oml.evaluation import formats, intervals
from oml.evaluation.tally import ONE_CLASS, Figures, ratio
from oml.learn.ranking import Floats, Ranking, Runs, summarise

_TENTHS = np.arange(11) / 10
_LIFTS = {"lift_top_10": 0.1, "lift_top_20": 0.2, "lift_top_30": 0.3}
# The rate of positives at a cut is taken from this share of the rows on each side.
_NEAR_CUT = 0.05
_BINS, _STOPS = 30, 150


@dataclass(frozen=True)
class Scores:
    """A ranking, and what its intervals and charts need. Pairs are (negatives, positives)."""

    ranking: Ranking
    extent: tuple[float, float]
    units: tuple[float, float]

    @classmethod
    def of(
        cls,
        runs: Iterable[Runs],
        totals: tuple[float, float],
        extent: tuple[float, float],
        units: tuple[float, float] = (1.0, 1.0),
        threshold: float = 0.5,
        costs: Floats | None = None,
    ) -> "Scores":
        """`extent` is the range of scores that charts cover: the finite ones, or most of them."""
        thresholds = [
            np.array([threshold]),
            *(formats.round_steps(*extent, n) for n in (_BINS, _STOPS)),
        ]
        costs = 1 - np.eye(2) if costs is None else costs
        regrets = costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]
        return cls(
            summarise(runs, totals[1], totals[0], np.hstack(thresholds), regrets), extent, units
        )

    @property
    def rows(self) -> float:
        return self.ranking.positives + self.ranking.negatives

    @property
    def base_rate(self) -> float:
        return self.ranking.positives / self.rows

    @property
    def sizes(self) -> tuple[float, float]:
        """Effective numbers of positives and negatives, in the order of the ranking's variances."""
        return self.ranking.positives / self.units[1], self.ranking.negatives / self.units[0]

    @property
    def are_probabilities(self) -> bool:
        return not math.isnan(self.ranking.brier)

    @property
    def stops(self) -> Floats:
        """Round thresholds at which the counts are exact."""
        return formats.round_steps(*self.extent, _STOPS)

    @property
    def best_thresholds(self) -> list[float]:
        """By Youden's J, F1 and cost."""
        best = self.ranking.best
        return [
            formats.round_between(*gap) for gap in zip(best.threshold, best.lowest, strict=True)
        ]

    def auc_interval(self) -> intervals.Interval:
        error = intervals.delong_error(self.ranking.placement_variances, self.sizes)
        return intervals.normal(self.ranking.auc, error, 0.0, 1.0)

    def counts(self, tp: Floats, fp: Floats) -> Floats:
        """The 2 x 2 matrices of cuts, in the last two axes."""
        cells = [self.ranking.negatives - fp, fp, self.ranking.positives - tp, tp]
        return np.stack(cells, axis=-1).reshape(*np.shape(tp), 2, 2)

    def rate_interval(self, positives: float, rows: float) -> intervals.Interval:
        return intervals.wilson(positives, rows - positives, self.units[::-1])

    def put_metrics(self, figures: Figures) -> None:
        ranking = self.ranking
        figures.put("auc", ranking.auc, ONE_CLASS, self.auc_interval())
        figures.put("average_precision", ranking.average_precision, "there are no positives")
        figures.put("ks", ranking.ks, ONE_CLASS)
        for name in ("log_loss", "brier"):
            figures.put(
                name, getattr(ranking, name), "the scores are not probabilities from 0 to 1"
            )
        for name, share in _LIFTS.items():
            gain = ratio(float(ranking.top(share)[0]), ranking.positives)
            low, high = self._gain_interval(share, gain)
            figures.put(name, gain / share, "there are no positives", (low / share, high / share))

    def _gain_interval(self, share: float, gain: float) -> intervals.Interval:
        """Wilson's interval for the share of the positives that the top `share` of rows holds.

        The cut and the base rate come from the same rows, so the gain is not a plain proportion.
        Its effective size comes from the variance of each row's influence on it.
        """
        positives, negatives = self.ranking.positives, self.ranking.negatives
        if not positives:
            return intervals.UNKNOWN
        before, after = self.ranking.top([share - _NEAR_CUT, share + _NEAR_CUT])[0]
        at_cut = (after - before) / (2 * _NEAR_CUT * self.rows)
        tp, fp = gain * positives, share * self.rows - gain * positives
        influences = at_cut * share + np.array([[0, -at_cut], [-gain, 1 - at_cut - gain]])
        cells = np.array([[negatives - fp, fp], [positives - tp, tp]])
        variance = self.units @ (cells * influences**2).sum(axis=1) / positives**2
        size = gain * (1 - gain) / variance if 1e-9 < gain < 1 - 1e-9 else self.sizes[0]
        return intervals.wilson(gain * size, (1 - gain) * size)

    @staticmethod
    def put_absent(figures: Figures) -> None:
        for name in ("auc", "average_precision", "ks", "log_loss", "brier", *_LIFTS):
            figures.put(name, math.nan, "no score was given")

    def roc(self) -> pd.DataFrame:
        points = self.ranking.points
        return pd.DataFrame(
            {
                "threshold": points.threshold,
                "fpr": divided(points.fp, self.ranking.negatives),
                "tpr": divided(points.tp, self.ranking.positives),
            }
        )

    def precision_recall(self) -> pd.DataFrame:
        threshold, _, tp, fp, _ = (column[1:] for column in self.ranking.points)
        recall = divided(tp, self.ranking.positives)
        return pd.DataFrame({"threshold": threshold, "recall": recall, "precision": tp / (tp + fp)})

    def gains(self) -> pd.DataFrame:
        points = self.ranking.points
        return pd.DataFrame(
            {
                "threshold": points.threshold,
                "share": (points.tp + points.fp) / self.rows,
                "gain": divided(points.tp, self.ranking.positives),
            }
        )

    def lift(self) -> pd.DataFrame:
        found = self.ranking.top(_TENTHS)[0]
        rate = np.clip(np.diff(found) / (self.rows / 10), 0, 1)
        gain = divided(found[1:], self.ranking.positives)
        return pd.DataFrame(
            {
                "decile": np.arange(1, 11),
                "rows": self.rows / 10,
                "positives": np.diff(found),
                "response_rate": rate,
                "lift": divided(rate, self.base_rate),
                "cumulative_gain": gain,
                "cumulative_lift": gain / _TENTHS[1:],
            }
        )

    def calibration(self) -> pd.DataFrame:
        """`mean_score` is NaN unless the scores are probabilities."""
        table = self.lift()
        bounds = np.array([self.rate_interval(found, self.rows / 10) for found in table.positives])
        means = np.full(10, np.nan)
        if self.are_probabilities:
            means = np.diff(self.ranking.top(_TENTHS)[1]) / (self.rows / 10)
        return table[["decile", "rows"]].assign(
            mean_score=means, response_rate=table.response_rate, low=bounds[:, 0], high=bounds[:, 1]
        )

    def distribution(self) -> pd.DataFrame:
        """Each bin holds the scores above `low` up to `high`. The outer bins take all beyond."""
        edges = formats.round_steps(*self.extent, _BINS)
        tp, fp = self.ranking.above(edges[1:-1])
        return pd.DataFrame(
            {
                "low": edges[:-1],
                "high": edges[1:],
                "positives": 0 - np.diff(tp, prepend=self.ranking.positives, append=0),
                "negatives": 0 - np.diff(fp, prepend=self.ranking.negatives, append=0),
            }
        )


def divided(top: Floats, bottom: Floats | float) -> Floats:
    """Quotients, and NaN where there is none."""
    return top / np.where(np.asarray(bottom) > 0, bottom, np.nan)
