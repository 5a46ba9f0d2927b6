"""A sheet as one self-contained HTML page, with its charts as inline SVG."""

import dataclasses
import functools
import html
from typing import TYPE_CHECKING

import numpy as np

from oml.evaluation import formats
from oml.evaluation.sheet import Chart, Sheet
from oml.learn.ranking import Floats

if TYPE_CHECKING:
    from jinja2 import Template

_SHOWN_WARNINGS = 40


class Canvas:
    """Places a chart's values in an SVG's own units."""

    width, height = 440, 290
    top, right, bottom = 10, 420, 246

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self.left = 32 + 7 * max(map(len, chart.y.names))

    def x(self, values: Floats) -> Floats:
        return np.interp(values, self._chart.x.limits, (self.left, self.right)).round(1)

    def y(self, values: Floats) -> Floats:
        return np.interp(values, self._chart.y.limits, (self.bottom, self.top)).round(1)

    def points(self, x: Floats, y: Floats) -> str:
        """A line's corners, less those that fall on the same spot as the one before."""
        corners = np.column_stack([self.x(x), self.y(y)])
        moved = np.diff(corners.round(), axis=0, prepend=np.nan) != 0
        moved[-1] = True
        return " ".join(
            f"{across:g},{down:g}" for across, down in corners[moved.any(axis=1)].tolist()
        )


def render(sheet: Sheet) -> str:
    warnings = [formats.text(warning, 1000) for warning in sheet.warnings[:_SHOWN_WARNINGS]]
    if len(sheet.warnings) > len(warnings):
        warnings.append(f"There are {len(sheet.warnings) - len(warnings):,} more warnings.")
    slider = sheet.slider and dataclasses.asdict(sheet.slider)
    return _template().render(sheet=sheet, warnings=warnings, slider=slider)


def framed(page: str) -> str:
    """A page for a notebook's cell. The frame keeps its styles and the notebook's apart."""
    fit = "this.style.height = this.contentDocument.documentElement.scrollHeight + 'px'"
    return (
        f'<iframe title="Evaluation" srcdoc="{html.escape(page)}" onload="{fit}" '
        'style="width: 100%; height: 800px; border: 0"></iframe>'
    )


@functools.cache
def _template() -> "Template":
    from oml.core.pages import templates

    environment = templates(__package__)
    environment.globals.update(Canvas=Canvas, formats=formats, zip=zip)
    return environment.get_template("page.html")
