"""Works out the report for a numeric target."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oml.evaluation import formats
from oml.evaluation.cases import Cases, Census, take_census
from oml.evaluation.regression import Moments, RegressionReport
from oml.evaluation.report import Context
from oml.evaluation.runs import runs_by_segment
from oml.learn.ranking import Floats, Ranking, summarise
from oml.sql import functions as fn
from oml.sql.expressions import Expr

_BANDS, _BINS = 20, 30
# The histogram covers this many standard deviations, so that one outlier cannot flatten it.
_SPREAD = 4


class Residuals:
    """Actual and predicted numbers. Lists and arrays run over the segments."""

    def __init__(self, cases: Cases) -> None:
        assert cases.prediction is not None
        self._cases = cases
        self.actual = cases.target.as_number("target").expr
        self.predicted = cases.prediction.as_number("prediction").expr
        self.residual = fn.subtract(self.actual, self.predicted)
        self.size, self.square = fn.absolute(self.residual), squared(self.residual)
        self._is_positive = fn.compare(self.residual, ">", 0)
        # The values whose sums `ranked` needs.
        self.signs = [fn.case([(self._is_positive, one)], 1 - one) for one in (1.0, 0.0)]

    def census(self, error: Expr, *values: Expr, measures: Sequence[Expr] = ()) -> Census:
        """With the sums of `error`, which grows with the residual's size, and of the `values`."""
        # Infinity less infinity is NaN, which a sum would skip.
        census = take_census(self._cases, (), measures, [fn.coalesce(error, math.inf), *values])
        if np.isinf(census.sums[:, 0]).any():
            raise ValueError(
                f"{self._cases.target.name!r} or its prediction holds an infinite value, "
                "whose error has no size. Leave those rows out."
            )
        return census

    def deviation(self, census: Census) -> Expr:
        """From the target's mean. The census has the target as its first value and measure.

        A second pass about the mean keeps the digits of a target far from zero.
        """
        # The clip makes a constant's mean exact.
        centres = census.means[1].clip(census.lows[:, 0], census.highs[:, 0])
        return fn.subtract(self.actual, _by_segment(census.cases, centres))

    def ranked(self, census: Census, thresholds: Sequence[Floats]) -> Iterator[Ranking]:
        """The residuals by size, in two classes by sign. The census ends with the `signs`."""
        segments = runs_by_segment(census.cases, census.n_rows, self.size, self._is_positive)
        for runs, totals, own in zip(segments, census.sums[:, -2:], thresholds, strict=True):
            yield summarise(runs, totals[0], totals[1], own)

    def reports(self, context: Context) -> dict[object, RegressionReport]:
        """Each segment's, by its value; or the one report of cases that have no segments."""
        measures = [self.actual, self.predicted, self.residual]
        census = self.census(self.size, self.actual, *self.signs, measures=measures)
        bands, moments = zip(*self._bands(census), strict=True)
        edges = [_edges(own, census.extent(2, [at])) for at, own in enumerate(moments)]
        # A residual is above a negative edge unless its size is that of the edge or more.
        cuts = [np.where(e < 0, np.nextafter(-e, 0), e)[1:-1] for e in edges]
        values = census.cases.segments or (None,)
        whole = context.warned(census.warnings)
        reports = {}
        for at, sizes in enumerate(self.ranked(census, cuts)):
            rows, (positives, negatives) = sizes.positives + sizes.negatives, sizes.above(cuts[at])
            above = np.where(edges[at][1:-1] < 0, rows - negatives, positives)
            counts = np.maximum(0 - np.diff(above, prepend=rows, append=0), 0)
            own = context.of_segment(values[at]) if census.cases.segment else whole
            reports[values[at]] = RegressionReport(
                moments[at], sizes.median(), (edges[at], counts), bands[at], own
            )
        return reports

    def _bands(self, census: Census) -> Iterator[tuple[Floats, Moments]]:
        """The sums in each band of the prediction, as a report takes them, and their moments."""
        cases, lows, highs = census.cases, census.lows[:, 1], census.highs[:, 1]
        widths = np.where(highs > lows, (highs - lows) / _BANDS, 1.0)
        offset = fn.subtract(self.predicted, _by_segment(cases, lows))
        band = fn.least(fn.floor(fn.divide(offset, _by_segment(cases, widths))), _BANDS - 1)
        r2, d2 = self.square, squared(self.deviation(census))
        values = [fn.constant(1.0), self.predicted, self.actual, r2]
        values += [self.residual, squared(r2), d2, squared(d2), fn.multiply(r2, d2)]
        sums = cases.sums(values, *cases.segment_codes(), band)
        starts = (np.flatnonzero(np.diff(sums[:, 0])) + 1).tolist() if cases.segment else []
        for at, own in enumerate(np.split(sums[:, -len(values) :], starts)):
            rows, abs_r = float(census.weight[at]), float(census.sums[at, 0] / census.weight[at])
            mean_r2, mean_r, *higher = (own[:, 3:].sum(axis=0) / rows).tolist()
            size = float(rows**2 / census.squares[at])
            yield own[:, :4], Moments(rows, size, mean_r, abs_r, mean_r2, *higher)


def squared(value: Expr) -> Expr:
    return fn.multiply(value, value)


def _by_segment(cases: Cases, values: Floats) -> Expr:
    codes = cases.segment_codes()
    return fn.element(values.tolist(), *codes) if codes else fn.constant(values[0])


def _edges(moments: Moments, extent: tuple[float, float]) -> Floats:
    low, high = extent
    reach = _SPREAD * math.sqrt(max(moments.r2 - moments.r**2, 0))
    middle = min(max(moments.r, low), high)
    return formats.round_steps(max(low, middle - reach), min(high, middle + reach), _BINS)


def regress(cases: Cases, context: Context) -> RegressionReport:
    if cases.segment:
        context = replace(context, segments=Residuals(cases).reports(context))
    [whole] = Residuals(cases.whole()).reports(context).values()
    return whole
