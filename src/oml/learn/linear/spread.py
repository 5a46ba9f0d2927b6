"""Where the values of a number lie, with the same bits for any order of them."""

from typing import NamedTuple, Self

import numpy as np

# The difference of two such numbers is finite.
HALF_RANGE = 8e307
# A wild value is over so many times as far from the median as any tame one. A long tail has
# no such gap.
_GAP = 10
# Cut off at so many times that distance, wild values still stand out, and sway a fit little.
_NEAR = 3
_FEWEST_TO_JUDGE = 30


class Spread(NamedTuple):
    low: float
    high: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, ordered: np.ndarray, n_zeros: int = 0) -> Self:
        """Of values from `in_order`, and so many more zeros."""
        ends = ordered[[0, -1]].tolist() if len(ordered) else [0.0]
        low, high = min(ends + [0.0] * bool(n_zeros)), max(ends + [0.0] * bool(n_zeros))
        if low == high:
            return cls(low, high, low, 0.0)
        # A power of two, so that dividing by it is exact. It keeps squares in range.
        unit, count = np.ldexp(1.0, np.frexp(max(-low, high))[1]), len(ordered) + n_zeros
        values = ordered / unit
        values -= (mean := values.sum() / count)
        squares = np.square(values, out=values).sum() + n_zeros * mean**2
        return cls(low, high, mean * unit, np.sqrt(squares / (count - 1)) * unit)


def in_order(values: np.ndarray) -> np.ndarray:
    """The finite values. Once sorted, they add up to the same bits whatever their order was."""
    ordered = np.sort(values)
    ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    is_huge = len(ordered) and max(-ordered[0], ordered[-1]) > HALF_RANGE
    return ordered.clip(-HALF_RANGE, HALF_RANGE) if is_huge else ordered


def tamed(ordered: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """The values that are not wild, and the bounds at which to cut off these and later ones.

    Of those that differ from the median, a hundredth at most are wild.
    """
    middle = float(ordered[len(ordered) // 2]) if len(ordered) else 0.0
    n_others = len(ordered) - ordered.searchsorted(middle, "right") + ordered.searchsorted(middle)
    if n_others < _FEWEST_TO_JUDGE:
        return ordered, (-HALF_RANGE, HALF_RANGE)
    n_ends = 2 + n_others // 100
    ends = np.concatenate((middle - ordered[:n_ends], ordered[-n_ends:] - middle))
    farthest = np.sort(ends)[-n_ends:]
    gaps = np.flatnonzero(farthest[1:] / _GAP > farthest[:-1])
    reach = float(farthest[gaps[0] if len(gaps) else -1])
    distance = reach * (_NEAR if len(gaps) else _GAP)
    low, high = max(middle - distance, -HALF_RANGE), min(middle + distance, HALF_RANGE)
    return ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")], (low, high)
