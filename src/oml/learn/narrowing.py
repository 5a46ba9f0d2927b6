"""Numbers as float32, for a library that takes no other, with their order kept."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from oml.learn.linear.design import LARGEST
from oml.learn.linear.spread import HALF_RANGE

# From here on, float32 skips whole numbers.
_EXACT = 2**24
# A share of the rows, well below that of a bin, that may merge with a neighbour by chance.
_HARMLESS = 0.002
_MOST_KNOTS = 4096


class Narrowing(NamedTuple):
    """`knots` holds, for each predictor that float32 would blur, some of its values in order.

    Such a predictor becomes its rank among them. A tree splits ranks as it would the values.
    """

    knots: dict[int, np.ndarray]

    @classmethod
    def of(cls, sample: np.ndarray, numbers: Sequence[int]) -> Self:
        """`numbers` are places in `sample` (n_features, n_rows), whose order does not matter."""
        knots = {}
        for place in numbers:
            values = np.sort(sample[place][np.isfinite(sample[place])])
            if len(values) and _is_blurred(values):
                distinct = np.unique(values.clip(-HALF_RANGE, HALF_RANGE))
                if len(distinct) > _MOST_KNOTS:
                    picks = np.linspace(0, len(values) - 1, _MOST_KNOTS).astype(np.intp)
                    distinct = np.unique(values[picks].clip(-HALF_RANGE, HALF_RANGE))
                knots[place] = distinct
        return cls(knots)

    def rows(self, values: np.ndarray) -> np.ndarray:
        """float64 (n_features, n_rows) as float32 (n_rows, n_features), with no infinity."""
        with np.errstate(over="ignore"):
            rows = np.array(values.T, np.float32, order="C")
        for place, knots in self.knots.items():
            ranks = np.interp(values[place], knots, np.arange(len(knots)), -1, len(knots))
            rows[:, place] = np.where(np.isnan(values[place]), np.nan, ranks)
        return np.clip(rows, -LARGEST, LARGEST, out=rows)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"knots_{place}": knots for place, knots in self.knots.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_features: int) -> Self:
        names = {place: f"knots_{place}" for place in range(n_features)}
        return cls({place: arrays[name] for place, name in names.items() if name in arrays})


def _is_blurred(ordered: np.ndarray) -> bool:
    if not 1 / _EXACT < max(-ordered[0], ordered[-1]) < _EXACT:
        return bool(ordered[0] != ordered[-1] or ordered[0])
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    narrow, counts = ordered[starts].astype(np.float32), np.diff(starts, append=len(ordered))
    merged = np.minimum(counts[1:], counts[:-1])[narrow[1:] == narrow[:-1]]
    return bool(merged.sum() > _HARMLESS * len(ordered))
