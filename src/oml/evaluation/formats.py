"""Numbers and users' text as people read them."""

import math
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oml.evaluation.intervals import Interval

MISSING = "n/a"


def count(value: float) -> str:
    if math.isnan(value):
        return MISSING
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def rows(value: float) -> str:
    return f"{count(value)} row{'' if value == 1 else 's'}"


def percent(value: float) -> str:
    if math.isnan(value):
        return MISSING
    return f"{100 * value:.2g}%" if 1e-6 < value < 0.001 else f"{value:.1%}"


def decimal(value: float) -> str:
    return MISSING if math.isnan(value) else f"{value:.3f}"


def times(value: float) -> str:
    return MISSING if math.isnan(value) else f"{value:.2f}×"


def amount(value: float) -> str:
    """Four significant digits, of a number of any size."""
    if math.isnan(value):
        return MISSING
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def exact(value: float) -> str:
    """Digits that read back as the same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def span(interval: Interval | None, style: Any) -> str:
    if interval is None or math.isnan(interval[0]):
        return ""
    return f"{style(interval[0])} to {style(interval[1])}"


def text(value: Any, limit: int = 60) -> str:
    """A name or label on one line of bounded length, with nothing that could steer a terminal."""
    full = "(missing)" if value is None else str(value) or "(empty)"
    shown = "".join(
        " " if unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") else letter
        for letter in full[: limit + 1]
    )
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def round_steps(low: float, high: float, most: int) -> NDArray[np.float64]:
    """Evenly spaced round numbers that cover low to high, in about `most` steps or fewer."""
    width = high / most - low / most
    if not width > max(abs(low), abs(high)) * 1e-15:
        width = max(abs(low), abs(high), 1.0) / most
        low, high = low - width, high + width
    power = Decimal(1).scaleb(math.floor(math.log10(width)))
    step = next(power * size for size in (1, 2, 5, 10, 20) if float(power * size) >= width * 0.999)
    # Decimals, so that the step after 0.2 is 0.3 and not 0.30000000000000004.
    first, last = (Decimal(repr(float(end))) / step for end in (low, high))
    return np.array([float(step * at) for at in range(math.floor(first), math.ceil(last) + 1)])


def round_between(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`."""
    if math.isinf(low):
        return 0.0 if low < 0 < high else low
    middle = low if math.isinf(high) else low / 2 + high / 2
    for digits in range(1, 17):
        rounded = float(f"{middle:.{digits}g}")
        if low <= rounded < high:
            return rounded
    return low
