"""The report for a numeric target. A residual is the actual value less the predicted one."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oml.evaluation import charts, checks, formats, intervals
from oml.evaluation.formats import amount, percent
from oml.evaluation.report import Context, Report
from oml.evaluation.sheet import BLUE, Axis, Chart, Series, Sheet, Tone
from oml.evaluation.tally import Figures, ratio
from oml.learn.ranking import Floats

ONE_VALUE = "the target has one value only"


@dataclass(frozen=True)
class Moments:
    """Weighted means over the rows, of residuals r and of the target's deviations d."""

    rows: float
    # The effective number of rows.
    size: float
    r: float
    abs_r: float
    r2: float
    r4: float
    d2: float
    d4: float
    r2_d2: float

    def error(self, variance: float) -> float:
        return intervals.error_of_mean(variance, self.size)

    def figures(self) -> Figures:
        figures = Figures()
        figures.put_count("rows", self.rows)
        # A mean of squares is skewed, and its logarithm much less so.
        unexplained = ratio(self.r2, self.d2)
        spread = ratio(self.r4, self.r2**2) + ratio(self.d4, self.d2**2)
        low, high = _log_normal(
            unexplained, self.error(spread - 2 * ratio(self.r2_d2, self.r2 * self.d2))
        )
        figures.put("r2", 1 - unexplained, ONE_VALUE, (1 - high, 1 - low))
        low, high = _log_normal(self.r2, self.error(ratio(self.r4, self.r2**2) - 1))
        figures.put("rmse", math.sqrt(self.r2), interval=(math.sqrt(low), math.sqrt(high)))
        bounds = _log_normal(self.abs_r, self.error(ratio(self.r2, self.abs_r**2) - 1))
        figures.put("mae", self.abs_r, interval=bounds)
        bounds = intervals.normal(self.r, self.error(self.r2 - self.r**2))
        figures.put("mean_residual", self.r, interval=bounds)
        return figures


class RegressionReport(Report):
    """A report on a numeric target."""

    _highlights = ("rmse", "r2", "mae", "median_absolute_error", "mean_residual")

    def __init__(
        self,
        moments: Moments,
        median_error: float,
        histogram: tuple[Floats, Floats],
        bands: Floats,
        context: Context,
    ) -> None:
        """`histogram` is edges and counts. `bands` has a row of weighted sums for each band: of 1,
        the prediction, the actual value and the squared residual.
        """
        self._guess_rmse = math.sqrt(moments.d2)
        self._histogram, self._bands = histogram, bands
        figures = moments.figures()
        figures.put("median_absolute_error", median_error)
        super().__init__(figures, context, checks.numeric_target(moments.size, figures))

    @property
    def residuals(self) -> pd.DataFrame:
        """The `rows` whose residual lies above `low`, up to `high`."""
        edges, counts = self._histogram
        return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "rows": counts})

    @property
    def calibration(self) -> pd.DataFrame:
        """For bands of the prediction, the `rows`, `mean_prediction`, `mean_actual` and `rmse`."""
        rows, predicted, actual, squares = self._bands.T
        return pd.DataFrame(
            {
                "rows": rows,
                "mean_prediction": predicted / rows,
                "mean_actual": actual / rows,
                "rmse": np.sqrt(squares / rows),
            }
        )

    def _judge(self) -> tuple[Tone, list[str]]:
        r2, target = self.metrics["r2"], formats.text(self._context.target)
        size = (
            f"A prediction is off by {amount(self.metrics['mae'])} on average, and half of them "
            f"by {amount(self.metrics['median_absolute_error'])} or less."
        )
        if math.isnan(r2):
            return "fair", [f"{target} has one value only, so there is nothing to explain.", size]
        against = (
            f"The RMSE is {amount(self.metrics['rmse'])}, against {amount(self._guess_rmse)} "
            "for always guessing the mean."
        )
        if not self.intervals["r2"][0] > 0:
            return "poor", ["These rows do not show that the predictions beat guessing.", against]
        first = f"The predictions explain {percent(r2)} of the variation in {target}."
        return "good" if r2 >= 0.5 else "fair", [first, size, against]

    def _fill(self, sheet: Sheet) -> None:
        bands = {"Bands of rows": self.calibration}
        edges, counts = self._histogram
        shares = counts / self.metrics["rows"]
        sheet.panels += [
            charts.actual_by_prediction(bands),
            Chart(
                "Residuals",
                "Above zero, the prediction was too low. The outer bins include all beyond them.",
                Axis.over("Actual less predicted", edges[0], edges[-1]),
                Axis.shares("Share of the rows", float(shares.max())),
                [Series("area", "Rows", edges, shares, BLUE)],
            ),
            charts.error_by_prediction(bands, self.metrics["rmse"]),
        ]


def _log_normal(value: float, relative_error: float) -> intervals.Interval:
    if value == 0:
        return 0.0, 0.0
    low, high = intervals.normal(0.0, relative_error)
    return value * math.exp(low), value * math.exp(high)
