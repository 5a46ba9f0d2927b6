"""Histograms: the engine or NumPy counts, by NumPy's rules, and matplotlib draws."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oml.core import in_memory, summaries
from oml.core.names import listed
from oml.core.number import Number
from oml.core.warning import warn
from oml.sql import aggregates, maths
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type

MAX_BINS = 100_000
_RULES = ("auto", "doane", "fd", "rice", "scott", "sqrt", "sturges")


def hist(
    x: Number,
    bins: int | str | Sequence[float] | None = None,
    range: Sequence[float] | None = None,
    density: bool = False,
    weights: Number | None = None,
    cumulative: bool | int = False,
    bottom: Any = None,
    align: Any = "mid",
    orientation: Any = "vertical",
    rwidth: float | None = None,
    log: bool = False,
    color: Any = None,
    label: str | None = None,
    **kwargs: Any,
) -> tuple[Any, Any, Any]:
    """`pyplot.hist` of a series, on the current axes. Missing values are left out.

    >>> heights, edges, patches = oml.hist(customers["AGE"], bins="fd", edgecolor="black")
    """
    import matplotlib.pyplot as plt

    rule = plt.rcParams["hist.bins"] if bins is None else bins
    counts, edges = histogram(x, rule, range, weights)
    # One value in each bin stands for all of them.
    return plt.hist(
        edges[:-1],
        bins=edges.tolist(),
        weights=counts,
        density=density,
        cumulative=cumulative,
        bottom=bottom,
        align=align,
        orientation=orientation,
        rwidth=rwidth,
        log=log,
        color=color,
        label=label,
        **kwargs,
    )


def histogram(
    x: Number, bins: Any, span: Sequence[float] | None, weights: Number | None
) -> tuple[np.ndarray, np.ndarray]:
    """The counts and the edges, as `numpy.histogram` gives them."""
    _check_series(x, "x")
    total = fn.count_rows()
    if weights is not None:
        _check_series(weights, "weights")
        x = x._with_rows(weights._rows) if weights._covered_by(x) else x
        [(_, weight)] = x._aligned(weights, "weights")
        total = summaries.statistic("sum", weight)
    held = _held(x, isinstance(bins, str)) if weights is None else None
    are_equal = isinstance(bins, str | numbers.Integral)
    edges = _equal_edges(x, held, bins, span) if are_equal else _checked_edges(bins)
    if span is not None and not are_equal:
        warn("range has no effect, since bins gives the edges.")
    if held is not None:
        rule = (len(edges) - 1, (edges[0], edges[-1])) if are_equal else (edges,)
        return np.histogram(held, *rule)[0].astype(float), edges
    values = aggregates.as_float(x._expr)
    if are_equal:
        place = _place_among_equal(values, edges)
    else:
        place = maths.edges_below(values, np.nextafter(edges[1:-1], -np.inf).tolist())
    groups = _between(x, edges[0], edges[-1])._rows.grouped(place)
    found = x._engine.fetch(groups.select([*groups.key, total], ordered=False))
    counts = np.zeros(len(edges) - 1)
    counts[found.column(0).to_numpy()] = found.column(1).to_numpy()
    return counts, edges


def _held(x: Number, has_rule: bool) -> np.ndarray | None:
    most_rows = math.inf if has_rule else in_memory.MOST_ROWS_TO_SPARE_A_SCAN
    held = in_memory.present_values(x, [fn.cast(x._expr, Type.FLOAT)], most_rows)
    return None if held is None else held.columns[0]


def _figures(
    x: Number, held: np.ndarray | None, ops: Sequence[str], shares: Sequence[float] = ()
) -> dict[str | float, Any]:
    if held is not None:
        return in_memory.figures(held, ops, shares)
    return summaries.figures(x, [fn.cast(x._expr, Type.FLOAT)], ops, shares)[0]


def _check_series(given: object, argument: str) -> None:
    if not isinstance(given, Number):
        raise TypeError(
            f"{argument} must be an oml Float or Integer series, not {type(given).__name__}."
        )


def _between(x: Number, low: float, high: float) -> Number:
    tests = fn.compare(x._expr, ">=", float(low)), fn.compare(x._expr, "<=", float(high))
    return x._with_rows(x._rows.where(*tests))


def _checked_edges(bins: Any) -> np.ndarray:
    edges = np.asarray(bins, float)
    if edges.ndim != 1 or len(edges) < 2 or not (edges[:-1] <= edges[1:]).all():
        raise ValueError(f"bins must be a count, a rule, or edges that increase; got {bins!r}.")
    _check_count(len(edges) - 1)
    return edges


def _check_count(n_bins: int) -> None:
    if not 1 <= n_bins <= MAX_BINS:
        raise ValueError(f"A histogram has 1 to {MAX_BINS:,} bins, not {n_bins:,}. Change bins.")


def _equal_edges(
    x: Number, held: np.ndarray | None, bins: Any, span: Sequence[float] | None
) -> np.ndarray:
    if isinstance(bins, str) and bins not in _RULES:
        raise ValueError(f"The rule for bins must be one of {listed(_RULES)}; got {bins!r}.")
    if span is None:
        low, high = _figures(x, held, ("min", "max")).values()
        low, high = (0.0, 1.0) if math.isnan(low) else (low, high)
        if not math.isfinite(high - low):
            raise ValueError("x has infinite values, which no bin can hold. Give a range.")
    else:
        ends = np.asarray(span, float)
        if ends.shape != (2,) or not 0 <= ends[1] - ends[0] < math.inf:
            raise ValueError(f"range must be two finite numbers, the lower first; got {span!r}.")
        low, high = ends
        x = _between(x, low, high)
        if held is not None and isinstance(bins, str):
            held = held[(held >= low) & (held <= high)]
    if low == high:
        low, high = low - 0.5, high + 0.5
    if isinstance(bins, str):
        width = _width_by_rule(x, held, bins)
        width = max(width, 1) if width and x._expr.type is Type.INTEGER else width
        bins = math.ceil((high - low) / width) if width else 1
    _check_count(int(bins))
    edges = np.linspace(low, high, int(bins) + 1)
    if not (edges[:-1] < edges[1:]).all():
        raise ValueError(f"The values lie too close together for {bins} bins. Ask for fewer.")
    return edges


def _width_by_rule(x: Number, held: np.ndarray | None, rule: str) -> float:
    ops = ["count", "min", "max", *["std"] * (rule == "scott")]
    found = _figures(x, held, ops, (0.25, 0.75) if rule in ("auto", "fd") else ())
    n, extent = found["count"], found["max"] - found["min"]
    if not extent > 0:
        return 0
    by_root, by_log = extent / math.sqrt(n), extent / (math.log2(n) + 1)
    match rule:
        case "sqrt":
            return by_root
        case "sturges":
            return by_log
        case "rice":
            return extent / (2 * n ** (1 / 3))
        case "scott":
            return (24 * math.sqrt(math.pi) / n) ** (1 / 3) * found["std"] * math.sqrt(1 - 1 / n)
        case "doane" if n <= 2:
            return 0
        case "doane":
            error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
            return extent / (1 + math.log2(n) + math.log2(1 + abs(x.skew()) / error))
    by_quartiles = 2 * (found[0.75] - found[0.25]) * n ** (-1 / 3)
    return by_quartiles if rule == "fd" else min(max(by_quartiles, by_root / 2), by_log)


def _place_among_equal(values: Expr, edges: np.ndarray) -> Expr:
    """The nearest edge, and then its side, so that rounding puts no value in the wrong bin."""
    low, n_bins = float(edges[0]), len(edges) - 1
    step = float(edges[-1] - low) / n_bins
    nearest = fn.floor(fn.add(fn.divide(fn.subtract(values, low), step), 0.5))
    is_below = fn.compare(values, "<", fn.add(fn.multiply(nearest, step), low))
    place = fn.subtract(nearest, fn.cast(is_below, Type.FLOAT))
    # Clamped on both sides, since an engine may compute this before it filters.
    return fn.cast(fn.greatest(fn.least(place, n_bins - 1), 0), Type.INTEGER)
