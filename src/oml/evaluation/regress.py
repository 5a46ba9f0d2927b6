"""Works out the report for a numeric target."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from oml.evaluation.cases import Cases, take_census
from oml.evaluation.regression import Moments, RegressionReport
from oml.evaluation.report import Context
from oml.evaluation.runs import runs_by_segment
from oml.evaluation.scores import Scores
from oml.learn.ranking import Floats
from oml.sql import functions as fn
from oml.sql.expressions import Expr

_BANDS = 20
# The histogram covers this many standard deviations, so that one outlier cannot flatten it.
_SPREAD = 4


class Measured:
    """A census of actual and predicted numbers. Lists and arrays run over its segments."""

    def __init__(self, cases: Cases) -> None:
        assert cases.prediction is not None
        self.actual = cases.target.as_number("target").expr
        self.predicted = cases.prediction.as_number("prediction").expr
        self.residual = fn.subtract(self.actual, self.predicted)
        self.census = take_census(cases, (), [self.actual, self.predicted, self.residual])
        self.cases = self.census.cases
        self._codes = self.cases.segment_codes()

    def means(self, *values: Expr) -> Floats:
        """(n_values, n_segments) weighted means."""
        sums = self.cases.sums(values, *self._codes)[:, len(self._codes) :]
        return sums.T / self.census.weight

    def moments(self) -> list[Moments]:
        finite = fn.and_(fn.is_finite(self.actual), fn.is_finite(self.predicted))
        centre, infinite = self.means(self.actual, fn.case([(finite, 0.0)], 1.0))
        if infinite.any():
            raise ValueError(
                f"{self.cases.target.name!r} or its prediction holds an infinite value, "
                "whose error has no size. Leave those rows out."
            )
        # A second pass about the mean keeps the digits of a target far from zero. The clip makes
        # a constant's mean exact.
        centre = centre.clip(self.census.lows[:, 0], self.census.highs[:, 0])
        r, d = self.residual, fn.subtract(self.actual, self._by_segment(centre))
        r2, d2 = fn.multiply(r, r), fn.multiply(d, d)
        powers = r2, fn.multiply(r2, r2), d2, fn.multiply(d2, d2), fn.multiply(r2, d2)
        rows = self.census.weight
        columns = rows, rows**2 / self.census.squares, *self.means(r, fn.absolute(r), *powers)
        return [Moments(*values) for values in np.column_stack(columns).tolist()]

    def ranked(self, value: Expr, extents: Sequence[tuple[float, float]]) -> list[Scores]:
        """The distribution of a value, as the ranking of one class."""
        segments = runs_by_segment(self.cases, self.census.n_rows, value, fn.constant(True))
        return [
            Scores.of(runs, (0.0, rows), extent)
            for runs, rows, extent in zip(segments, self.census.weight, extents, strict=True)
        ]

    def median_errors(self) -> list[float]:
        errors = self.ranked(fn.absolute(self.residual), [(0.0, 1.0)] * len(self.census.weight))
        return [error.ranking.median() for error in errors]

    def bands(self) -> list[pd.DataFrame]:
        lows, highs = self.census.lows[:, 1], self.census.highs[:, 1]
        widths = np.where(highs > lows, (highs - lows) / _BANDS, 1.0)
        offset = fn.subtract(self.predicted, self._by_segment(lows))
        band = fn.least(fn.floor(fn.divide(offset, self._by_segment(widths))), _BANDS - 1)
        values = fn.constant(1.0), self.predicted, self.actual, fn.multiply(*[self.residual] * 2)
        sums = self.cases.sums(values, *self._codes, band)
        rows, predicted, actual, squares = sums[:, -4:].T
        table = pd.DataFrame(
            {
                "rows": rows,
                "mean_prediction": predicted / rows,
                "mean_actual": actual / rows,
                "rmse": np.sqrt(squares / rows),
            }
        )
        if not self._codes:
            return [table]
        return [part.reset_index(drop=True) for _, part in table.groupby(sums[:, 0])]

    def reports(self, contexts: Sequence[Context]) -> list[RegressionReport]:
        moments, extents = self.moments(), []
        for at, own in enumerate(moments):
            low, high = self.census.extent(2, [at])
            reach = _SPREAD * math.sqrt(max(own.r2 - own.r**2, 0))
            middle = min(max(own.r, low), high)
            extents.append((max(low, middle - reach), min(high, middle + reach)))
        parts = self.median_errors(), self.ranked(self.residual, extents), self.bands(), contexts
        return [RegressionReport(*own) for own in zip(moments, *parts, strict=True)]

    def _by_segment(self, values: Floats) -> Expr:
        return fn.element(values.tolist(), *self._codes) if self._codes else fn.constant(values[0])


def regress(cases: Cases, context: Context) -> RegressionReport:
    if cases.segment:
        parts = Measured(cases)
        values = parts.cases.segments
        context = context.with_segments(values, parts.reports([*map(context.of_segment, values)]))
    whole = Measured(cases.whole())
    return whole.reports([context.warned(whole.census.warnings)])[0]
