"""The confusion matrix, and the metrics that follow from it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oml.evaluation import intervals
from oml.evaluation.intervals import Interval


@dataclass
class Figures:
    """Metrics as they are worked out: each a value with its interval, or NaN with a reason."""

    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)

    def put(
        self, name: str, value: float, reason: str = "", interval: Interval | None = None
    ) -> None:
        """Record a metric. `reason` is kept only if the value is NaN."""
        self.metrics[name] = float(value)
        if interval is not None:
            self.intervals[name] = float(interval[0]), float(interval[1])
        if math.isnan(value):
            self.undefined[name] = reason

    def put_count(self, name: str, value: float) -> None:
        self.metrics[name] = int(value) if float(value).is_integer() else float(value)

    def put_rate(
        self, name: str, hits: float, misses: float, units: tuple[float, float], reason: str
    ) -> None:
        self.put(name, ratio(hits, hits + misses), reason, intervals.wilson(hits, misses, units))


@dataclass(frozen=True)
class Tally:
    """Weighted counts of rows: actual classes down, predicted classes across.

    `units` holds, for each actual class, the weight that carries one row's information. It is 1
    for whole-number weights, which stand for repeated rows, and otherwise sum(w^2) / sum(w), so
    that weight / unit is Kish's effective size and the scale of the weights does not matter.
    """

    labels: tuple[Any, ...]
    counts: NDArray[np.float64]
    units: NDArray[np.float64]

    @cached_property
    def actual(self) -> NDArray[np.float64]:
        return self.counts.sum(axis=1)

    @property
    def sizes(self) -> NDArray[np.float64]:
        """The effective number of rows in each class."""
        return self.actual / self.units

    def unit(self, weights: NDArray[np.float64]) -> float:
        """The unit of a set of rows, given its weight in each actual class."""
        total = weights.sum()
        return float(weights @ self.units / total if total else self.units.mean())

    def sides(self, position: int) -> tuple[tuple[float, float], tuple[float, float]]:
        """The weights, and the units, of all other classes and of this one."""
        others = np.where(np.arange(len(self.labels)) == position, 0, self.actual)
        return (others.sum(), self.actual[position]), (self.unit(others), self.units[position])

    def against_rest(self, position: int, rest: Any) -> "Tally":
        """The 2 x 2 tally of one class, which comes second, against all others."""
        sides = np.eye(2)[(np.arange(len(self.labels)) == position).astype(int)]
        _, units = self.sides(position)
        return Tally((rest, self.labels[position]), sides.T @ self.counts @ sides, np.array(units))

    def frame(self) -> pd.DataFrame:
        whole = np.array_equal(self.counts, np.round(self.counts))
        return pd.DataFrame(
            self.counts.astype(np.int64) if whole else self.counts,
            index=pd.Index(self.labels, name="actual"),
            columns=pd.Index(self.labels, name="predicted"),
        )

    def put_accuracy(self, figures: Figures) -> None:
        right = self.counts.diagonal()
        wrong = self.actual - right
        units = self.unit(right), self.unit(wrong)
        figures.put_rate("accuracy", right.sum(), wrong.sum(), units, "there are no rows")
        present = np.flatnonzero(self.actual)
        if len(present) < 2:
            figures.put("balanced_accuracy", math.nan, ONE_CLASS, intervals.UNKNOWN)
            return
        recalls = [right[at] / self.actual[at] for at in present]
        bounds = [intervals.wilson(right[at], wrong[at], (self.units[at],) * 2) for at in present]
        mean = sum(recalls) / len(recalls)
        figures.put("balanced_accuracy", mean, interval=intervals.mean_of_rates(recalls, bounds))

    def put_mcc(self, figures: Figures) -> None:
        # Shares, since products of counts overflow.
        shares = self.counts / self.counts.sum()
        actual, predicted = shares.sum(axis=1), shares.sum(axis=0)
        if np.count_nonzero(actual) < 2:
            figures.put("mcc", math.nan, ONE_CLASS)
        elif np.count_nonzero(predicted) < 2:
            figures.put("mcc", math.nan, "every row is predicted to be of one class")
        else:
            spread = (actual @ (1 - actual)) * (predicted @ (1 - predicted))
            mcc = (shares.trace() - actual @ predicted) / math.sqrt(spread)
            figures.put("mcc", np.clip(mcc, -1, 1))


ONE_CLASS = "only one class is among the labels"


def ratio(top: float, bottom: float) -> float:
    """The quotient, or NaN where there is none."""
    return float(top / bottom) if bottom > 0 else math.nan
