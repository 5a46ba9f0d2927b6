"""Finds the quartiles, whiskers and fliers of box plots."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oml.core import in_memory, summaries
from oml.core.vector import Vector
from oml.sql import aggregates
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type

# On each side of a box. More would not show, so beyond this they are thinned.
MAX_FLIERS = 4000
_SLICES = MAX_FLIERS // 2 - 1
_QUARTILES = (0.25, 0.5, 0.75)
_QUANTILE_NAMES = ("q1", "med", "q3", "low", "high")

Whiskers = float | Sequence[float]
_Box = dict[str, Any]


def box_statistics(x: Any, whis: Whiskers, autorange: bool, with_fliers: bool) -> list[_Box]:
    """A dict for each box, as `matplotlib.cbook.boxplot_stats` gives."""
    parts = list(x) if isinstance(x, list | tuple) else [x]
    if not parts or not all(isinstance(part, Vector) for part in parts):
        raise TypeError("x must be an oml frame, a Float or Integer series, or a list of series.")
    shares = [*_QUARTILES, *_whisker_shares(whis)]
    boxes = []
    for part in parts:
        items = [item for item in part._frame(part._items)._items if item[1].type.is_number]
        if not items:
            raise TypeError("A box plot needs Float or Integer values.")
        columns = [fn.cast(column, Type.FLOAT) for _, column in items]
        if held := in_memory.present_values(part, columns):
            found = [_in_memory(v, shares, whis, autorange, with_fliers) for v in held.columns]
        else:
            found = _in_engine(part, columns, shares, whis, autorange, with_fliers)
        boxes += [_finished(box, name) for (name, _), box in zip(items, found, strict=True)]
    return boxes


def _finished(box: _Box, label: str) -> _Box:
    iqr = box["q3"] - box["q1"]
    notch = 1.57 * iqr / math.sqrt(max(box["count"], 1))
    notches = {"cilo": box["med"] - notch, "cihi": box["med"] + notch}
    fliers = np.concatenate([[], *box["fliers"]])
    return box | notches | {"iqr": iqr, "label": label, "fliers": fliers}


def _in_memory(
    values: np.ndarray, shares: Sequence[float], whis: Any, autorange: bool, with_fliers: bool
) -> _Box:
    values = np.sort(values)
    box: _Box = {op: in_memory.statistic(op, values) for op in ("count", "mean")}
    box |= zip(_QUANTILE_NAMES, (in_memory.quantile(values, s) for s in shares), strict=False)
    finite = values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]
    box |= {op: in_memory.statistic(op, finite) for op in ("min", "max")}
    low, high = _fences(box, whis, autorange)
    box["whislo"] = float(np.fmin.reduce([*finite[finite >= low][:1], box["q1"]]))
    box["whishi"] = float(np.fmax.reduce([*finite[finite <= high][-1:], box["q3"]]))
    box["fliers"] = with_fliers * [
        _thinned(finite[finite < box["whislo"]][::-1], box["whislo"])[::-1],
        _thinned(finite[finite > box["whishi"]], box["whishi"]),
    ]
    return box


@np.errstate(all="ignore")
def _thinned(outwards: np.ndarray, whisker: float) -> np.ndarray:
    """As `_fliers` thins them."""
    if len(outwards) <= MAX_FLIERS:
        return outwards
    share = scale = (outwards - whisker) / (outwards[-1] - whisker)
    if ratio := _log_ratio(whisker, outwards[-1]):
        scale = (np.log(outwards) - math.log(whisker)) / ratio
    return outwards[np.diff(np.floor((share + scale) * _SLICES), append=np.inf) > 0]


def _log_ratio(whisker: float, furthest: float) -> float:
    return math.log(furthest) - math.log(whisker) if min(whisker, furthest) > 0 else 0


def _in_engine(
    data: Vector,
    columns: Sequence[Expr],
    shares: Sequence[float],
    whis: Any,
    autorange: bool,
    with_fliers: bool,
) -> list[_Box]:
    columns = list(map(fn.nan_as_null, columns))
    boxes = summaries.compute(data, [_first_pass(column, shares) for column in columns])
    ends = [
        _second_pass(column, box, *_fences(box, whis, autorange))
        for column, box in zip(columns, boxes, strict=True)
    ]
    for column, box, more in zip(columns, boxes, summaries.compute(data, ends), strict=True):
        box |= more
        sides = [
            (box["n_below"], "<", box["whislo"], box["min"]),
            (box["n_above"], ">", box["whishi"], box["max"]),
        ]
        box["fliers"] = [_fliers(data, column, *side) for side in sides if with_fliers and side[0]]
    return boxes


def _whisker_shares(whis: Any) -> list[float]:
    if isinstance(whis, numbers.Real) and float(whis) >= 0:
        return []
    if np.shape(whis) != (2,) or not 0 <= whis[0] <= whis[1] <= 100:
        raise ValueError(f"whis must be a number of 0 or more, or two percentiles; got {whis!r}.")
    return [whis[0] / 100, whis[1] / 100]


def _first_pass(column: Expr, shares: Sequence[float]) -> dict[str, Expr]:
    quantiles = aggregates.quantiles(column, shares)
    return {
        **{op: fn.aggregate(op, column) for op in ("count", "mean")},
        **{op: fn.aggregate(op, aggregates.finite(column)) for op in ("min", "max")},
        **dict(zip(_QUANTILE_NAMES, quantiles, strict=False)),
    }


def _fences(box: _Box, whis: Any, autorange: bool) -> tuple[float, float]:
    iqr = box["q3"] - box["q1"]
    if autorange and iqr == 0:
        return box["min"], box["max"]
    if "low" in box:
        return box["low"], box["high"]
    return box["q1"] - whis * iqr, box["q3"] + whis * iqr


def _second_pass(column: Expr, box: _Box, low: float, high: float) -> dict[str, Expr]:
    """A whisker ends at the last value within its fence, or at the box if that is further out."""
    values = aggregates.finite(column)
    return {
        "whislo": fn.least(_among("min", values, ">=", low), box["q1"]),
        "whishi": fn.greatest(_among("max", values, "<=", high), box["q3"]),
        "n_below": _among("count", values, "<", min(low, box["q1"])),
        "n_above": _among("count", values, ">", max(high, box["q3"])),
    }


def _among(op: str, values: Expr, test: str, bound: float) -> Expr:
    return fn.aggregate(op, fn.case([(fn.compare(values, test, bound), values)]))


def _fliers(
    data: Vector, column: Expr, count: int, test: str, whisker: float, furthest: float
) -> np.ndarray:
    rows = data._rows.where(fn.compare(aggregates.finite(column), test, whisker))
    if count <= MAX_FLIERS:
        return np.sort(data._engine.fetch(rows.select([column], ordered=False)).column(0))
    # The outermost flier in each of many narrow slices. Half of the slices are of equal width,
    # and the others of equal ratio, so that the picture holds on a logarithmic axis too.
    share = fn.divide(fn.subtract(column, whisker), furthest - whisker)
    scale = share
    if ratio := _log_ratio(whisker, furthest):
        scale = fn.divide(fn.subtract(fn.ln(column), math.log(whisker)), ratio)
    groups = rows.grouped(fn.floor(fn.multiply(fn.add(share, scale), _SLICES)))
    outermost = fn.aggregate("max" if test == ">" else "min", column)
    return np.sort(data._engine.fetch(groups.select([outermost], ordered=False)).column(0))
