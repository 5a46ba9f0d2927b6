"""Partial dependence: the mean prediction when one predictor is set to each of some values."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oml.core.names import unknown_column
from oml.evaluation import formats
from oml.evaluation.grids import Grid
from oml.evaluation.probe import Change, Probe
from oml.evaluation.report import Presentable
from oml.evaluation.sheet import COLOURS, Axis, Bars, Chart, Panel, Series, Sheet, Table, first_of
from oml.fitted.attribute import Kind
from oml.fitted.classifier import Classifier
from oml.progress import Progress

_SHOWN_PREDICTORS, _SHOWN_LEVELS = 12, 15
# Characters that fit side by side under a chart.
_AXIS_LETTERS = 52


class PartialDependence(Presentable):
    """How a model's prediction moves with each of some predictors.

    result[name] : one predictor's table, by its value: PREDICTION, or PROBABILITY_OF_<class>
    table : all of them, one below another, under the columns `predictor` and `value`
    n_rows, sampled : how many rows were averaged over, and whether they are a sample
    warnings : sentences on rows that were left out
    """

    def __init__(
        self, probe: Probe, grids: Sequence[Grid], means: Sequence[np.ndarray], shown: int | None
    ) -> None:
        """`means` are (n_points, n_outputs). `shown` is the place of the one class to draw."""
        model = probe.model
        self._grids = {grid.attribute.name: grid for grid in grids}
        self._outputs, self._target = ["PREDICTION"], formats.text(model.target or "class", 24)
        self._classes: Sequence[Any] = ()
        self._shown = [shown or 0]
        if isinstance(model, Classifier):
            self._outputs, self._classes = model.probability_names, model.classes
            if shown is None:
                commonest = np.argsort(np.negative(model.class_counts), kind="stable")
                self._shown = sorted(commonest[: len(COLOURS)].tolist())
        self._means = dict(zip(self._grids, means, strict=True))
        self.n_rows, self.sampled = probe.n_rows, probe.sampled
        self.warnings = list(probe.warnings)
        self._basis = probe.basis

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._grids:
            raise unknown_column(name, list(self._grids))
        return pd.DataFrame(self._means[name], self._grids[name].index, self._outputs, copy=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._grids)

    @property
    def table(self) -> pd.DataFrame:
        pairs = [(name, value) for name, grid in self._grids.items() for value in grid.index]
        table = pd.DataFrame(pairs, columns=["predictor", "value"])
        return table.join(pd.DataFrame(np.vstack([*self._means.values()]), columns=self._outputs))

    def _style(self, value: float) -> str:
        return formats.percent(value) if self._classes else formats.amount(value)

    def _output_name(self, at: int) -> str:
        if not self._classes:
            return f"Predicted {self._target}"
        return f"Probability of {formats.text(self._classes[at], 24)}"

    def _panels(self) -> list[Panel]:
        names = list(self._grids)[:_SHOWN_PREDICTORS]
        drawn = np.vstack([self._means[name][:, self._shown] for name in names])
        label = "Probability" if len(self._shown) > 1 else self._output_name(self._shown[0])
        # One scale for all, so that a small effect looks small.
        y = Axis.over(label, drawn.min(), drawn.max(), shares=bool(self._classes))
        return [self._panel(name, y) for name in names]

    def _panel(self, name: str, y: Axis) -> Panel:
        grid, means, title = self._grids[name], self._means[name], formats.text(name, 40)
        caption = f"if every row had that {title}, and all else were as it is."
        if grid.is_ordered:
            x, places = _scale(grid)
        else:
            room = _SHOWN_LEVELS if len(self._shown) == 1 and means.min() >= 0 else 6
            levels, means = _texts(grid)[:room], means[:room]
            caption += first_of(len(levels), len(grid.points), "values", "its table")
            if room == _SHOWN_LEVELS:
                values = means[:, self._shown[0]].tolist()
                return Bars(title, f"{y.label}, {caption}", levels, values, self._style)
            places = np.arange(len(levels), dtype=float)
            short = [formats.text(level, _AXIS_LETTERS // len(levels)) for level in levels]
            x = Axis(title, places, short, (-0.5, len(levels) - 0.5))
        series = [
            Series(
                "line" if grid.is_ordered and len(places) > 1 else "dots",
                *(self._output_name(at), places, means[:, at], colour),
            )
            for at, colour in zip(self._shown, COLOURS, strict=False)
        ]
        return Chart(title, f"The mean prediction, {caption}", x, y, series)

    def _sheet(self) -> Sheet:
        reach = {name: np.ptp(means[:, self._shown], axis=0) for name, means in self._means.items()}
        name = max(reach, key=lambda name: reach[name].max())
        at = self._shown[int(reach[name].argmax())]
        means, values = self._means[name][:, at], _texts(self._grids[name])
        low, high = (
            f"{self._style(means[i])} at {values[i]}" for i in (means.argmin(), means.argmax())
        )
        verdict = [
            f"The prediction moves most with {formats.text(name)}."
            if len(reach) > 1
            else f"The prediction moves with {formats.text(name)}.",
            f"{self._output_name(at)}: from {low} to {high}.",
        ]
        names = list(self._grids)[:_SHOWN_PREDICTORS]
        cut = first_of(len(names), len(reach), "predictors", "the table")
        cut += first_of(len(self._shown), len(self._classes), "classes", "the table")
        return Sheet(
            title="Partial dependence",
            subtitle=self._basis,
            tone="good" if reach[name].any() else "fair",
            verdict=verdict if reach[name].any() else ["The prediction does not move with these."],
            warnings=self.warnings,
            panels=self._panels(),
            tables=[self._table(name) for name in names],
            notes=[f"This shows how the model behaves, not what a real change would cause.{cut}"],
            basis=self._basis,
        )

    def _table(self, name: str) -> Table:
        pairs = zip(_texts(self._grids[name]), self._means[name][:, self._shown], strict=True)
        return Table(
            formats.text(name),
            "Means over the rows.",
            ["Value", *map(self._output_name, self._shown)],
            [[value, *map(self._style, means)] for value, means in pairs],
        )


def partial_dependence(probe: Probe, grids: Sequence[Grid], shown: int | None) -> PartialDependence:
    inputs, means = probe.inputs, []
    with Progress("Trying") as progress, probe.trials(lambda scores: scores.mean(axis=1)) as tried:
        progress.stage("Trying values", len(grids))
        for attribute, points in grids:
            means.append(np.array(tried([Change(inputs[attribute.name], p) for p in points])))
            progress.advance()
    return PartialDependence(probe, grids, means, shown)


def _texts(grid: Grid) -> list[str]:
    if grid.attribute.kind is Kind.NUMBER:
        fine = len({*map(formats.amount, grid.points)}) < len(grid.points)
        return [*map(formats.exact if fine else formats.amount, grid.points)]
    if grid.attribute.kind is Kind.ANSWER:
        return ["yes" if point else "no" for point in grid.points]
    return [formats.text(value, 32) for value in grid.index.astype(str)]


def _scale(grid: Grid) -> tuple[Axis, np.ndarray]:
    """An axis for ordered values, and their places on it."""
    name, points = formats.text(grid.attribute.name, 40), grid.points
    if grid.attribute.kind is Kind.NUMBER:
        return Axis.over(name, points[0], points[-1]), points
    if grid.attribute.kind is Kind.DURATION:
        units = {"days": 86_400e6, "hours": 3600e6, "minutes": 60e6, "seconds": 1e6}
        unit = next((u for u, size in units.items() if abs(points).max() >= 2 * size), "seconds")
        points = points / units[unit]
        return Axis.over(f"{name}, {unit}", points[0], points[-1]), points
    ticks = np.unique(np.linspace(points[0], points[-1], 3).round())
    unit = "D" if np.ptp(points) >= 2 * 86_400e6 else "s"
    times = ticks.astype(np.int64).astype("datetime64[us]").astype(f"datetime64[{unit}]")
    margin = np.ptp(points) / (20 if unit == "D" else 5) or 1e6
    names = [str(time).replace("T", " ") for time in times]
    return Axis(name, ticks, names, (points[0] - margin, points[-1] + margin)), points
