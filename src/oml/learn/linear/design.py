"""How encoded predictors become the columns of a model matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from oml.learn.jit import inlined, lean_kernel
from oml.learn.linear.spread import HALF_RANGE, Spread, in_order, tamed

# A standardised value is cut off here, so that no product of a few of them overflows.
LARGEST = 1e30
_SMALLEST_SCALE = 1e-300
_PREFIX = "design_"

Shift = Literal["mean", "min"] | None
Scale = Literal["deviation", "range"] | None
# Wild values may be left out of the fill, the shift and the scale; and be cut off as well.
Wild = Literal["counted", "uncounted", "cut"]


class Role(IntEnum):
    NUMBER = 0
    # 0 or 1. It is a number, but for its fill, which is the mode.
    FLAG = 1
    CATEGORY = 2
    # Mostly 0, so it is neither shifted nor scaled, and a missing one is 0.
    WORD = 3
    UNUSED = 4


class Cells(NamedTuple):
    """What kernels need of each predictor. See `number` and `level`."""

    roles: np.ndarray
    starts: np.ndarray
    n_codes: np.ndarray
    omitted: np.ndarray
    fills: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    shifts: np.ndarray
    factors: np.ndarray
    n_columns: int


@dataclass(frozen=True, eq=False)
class Design:
    """Column 0 is the constant 1. The numbers follow, then the levels, then the words.

    For each predictor:
    roles : int64, a `Role`
    n_codes : int64, how many codes a category has
    omitted : int64, the code of a category's reference level, which has no column; or -1
    fills : what a missing, infinite or unknown value becomes: the mean, or the commonest code
    shifts, scales : a number's column is (value - shift) / scale

    For each column, in the sample:
    means, deviations

    bounds : (2, n_features), at which numbers are cut off, if they are
    """

    roles: np.ndarray
    n_codes: np.ndarray
    omitted: np.ndarray
    fills: np.ndarray
    shifts: np.ndarray
    scales: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    bounds: np.ndarray | None = None

    @property
    def n_features(self) -> int:
        return len(self.roles)

    @property
    def n_columns(self) -> int:
        return len(self.column_features)

    @property
    def features(self) -> list[int]:
        """The predictors that have a column."""
        return np.flatnonzero(self.widths).tolist()

    @cached_property
    def widths(self) -> np.ndarray:
        """How many columns each predictor has."""
        levels = self.n_codes - (self.omitted >= 0)
        return np.where(self.roles == Role.CATEGORY, levels, self.roles != Role.UNUSED)

    @cached_property
    def column_features(self) -> np.ndarray:
        """Each column's predictor; -1 for the constant."""
        order = _in_column_order(self.roles)
        return np.append(-1, np.repeat(order, self.widths[order]))

    @cached_property
    def column_codes(self) -> np.ndarray:
        """The code of each column's level; -1 if it is no level."""
        features = self.column_features
        codes = np.arange(self.n_columns) - self.cells.starts[features]
        codes += (self.omitted[features] >= 0) & (codes >= self.omitted[features])
        return np.where((features >= 0) & (self.roles[features] == Role.CATEGORY), codes, -1)

    @cached_property
    def column_shifts(self) -> np.ndarray:
        return np.append(0.0, self.shifts[self.column_features[1:]])

    @cached_property
    def column_scales(self) -> np.ndarray:
        return np.append(1.0, self.scales[self.column_features[1:]])

    @property
    def squares(self) -> np.ndarray:
        """Each column's mean square in the sample."""
        return self.means**2 + self.deviations**2

    @cached_property
    def cells(self) -> Cells:
        order, starts = _in_column_order(self.roles), np.empty(self.n_features, np.int64)
        starts[order] = 1 + np.cumsum(self.widths[order]) - self.widths[order]
        with np.errstate(over="ignore"):
            lows, highs = (
                np.clip(self.shifts + reach * self.scales, -HALF_RANGE, HALF_RANGE)
                for reach in (-LARGEST, LARGEST)
            )
        if self.bounds is not None:
            lows, highs = self.bounds.clip(lows, highs)
        return Cells(
            *(self.roles, starts, self.n_codes, self.omitted, self.fills),
            *(lows, highs, self.shifts, 1 / self.scales, self.n_columns),
        )

    def dense(self, values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(n_rows, n_columns - 1): the matrix without its constant.

        values : float64 (n_features, n_rows), or only the rows of `features`
        """
        places = np.arange(len(values)) if len(values) == self.n_features else self.features
        out: np.ndarray = np.zeros((values.shape[1], self.n_columns - 1), dtype)
        _fill_dense(np.ascontiguousarray(values), np.asarray(places, np.int64), self.cells, out)
        return out

    def column(self, column: int, values: np.ndarray) -> np.ndarray:
        """One column, from the values of its own predictor."""
        out = np.empty(len(values))
        feature = int(self.column_features[column])
        _fill_column(np.ascontiguousarray(values), feature, column, self.cells, out)
        return out

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {_PREFIX + field.name: getattr(self, field.name) for field in fields(self)}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError if they are damaged: kernels check no bounds."""
        stored = [arrays[_PREFIX + field.name] for field in fields(cls)[:-1]]
        bounds = arrays.get(_PREFIX + "bounds")
        design = cls(*stored, bounds)  # type: ignore[call-arg]
        is_category = design.roles == Role.CATEGORY
        is_whole = (
            [array.dtype for array in stored] == [np.int64] * 3 + [np.float64] * 5
            and all(array.shape == (design.n_features,) for array in stored[:6])
            and all(np.isfinite(array).all() for array in stored)
            and np.isin(design.roles, list(Role)).all()
            and (design.scales > 0).all()
            and ((design.omitted >= -1) & (design.omitted < design.n_codes)).all()
            and ((design.fills >= 0) & (design.fills < design.n_codes))[is_category].all()
            and all(array.shape == (1 + design.widths.sum(),) for array in stored[6:])
            and (bounds is None or _are_bounds(bounds, design.n_features))
        )
        if not is_whole:
            raise ValueError("its design is damaged")
        return design


def find_design(
    sample: np.ndarray,
    roles: Sequence[Role],
    n_codes: Sequence[int],
    reference: bool = False,
    shift: Shift = "mean",
    scale: Scale = "deviation",
    wild: Wild = "counted",
) -> Design:
    """The same, bit for bit, for any order of the rows of `sample` (n_features, n_rows).

    With `reference`, each category's commonest level has no column.
    """
    omitted = np.full(len(roles), -1)
    fills, shifts, scales = np.zeros(len(roles)), np.zeros(len(roles)), np.ones(len(roles))
    means, deviations = [1.0], [0.0]
    bounds = np.repeat([[-HALF_RANGE], [HALF_RANGE]], len(roles), axis=1)
    for at in _in_column_order(np.array(roles, np.int64)):
        values = sample[at]
        if roles[at] is Role.CATEGORY:
            values = values[np.isfinite(values)]
            counts = np.bincount(values.astype(np.intp), minlength=n_codes[at])
            fills[at] = mode = counts.argmax()
            counts[mode] += sample.shape[1] - len(values)
            omitted[at] = mode if reference else -1
            shares = counts[np.arange(len(counts)) != omitted[at]] / sample.shape[1]
            means += shares.tolist()
            deviations += np.sqrt(shares * (1 - shares)).tolist()
        elif roles[at] is Role.WORD:
            present = values[values != 0]
            spread = Spread.of(in_order(present), len(values) - len(present))
            means.append(spread.mean)
            deviations.append(spread.deviation)
        elif roles[at] is not Role.UNUSED:
            tame = ordered = in_order(values)
            if wild != "counted":
                tame, bounds[:, at] = tamed(ordered)
            low, high, mean, deviation = spread = Spread.of(tame)
            fills[at] = float(mean > 0.5) if roles[at] is Role.FLAG else mean
            shifts[at] = {"mean": mean, "min": low, None: 0.0}[shift]
            size = {"range": high - low, None: 1.0}.get(scale, deviation)
            scales[at] = size if size > _SMALLEST_SCALE else 1.0
            if wild == "uncounted" and len(tame) < len(ordered):
                spread = Spread.of(ordered)
            means.append(float((spread.mean - shifts[at]) / scales[at]))
            deviations.append(float(spread.deviation / scales[at]))
    return Design(
        *(np.array(roles, np.int64), np.array(n_codes, np.int64), omitted),
        *(fills, shifts, scales, np.array(means), np.array(deviations)),
        bounds=bounds if wild == "cut" else None,
    )


def _in_column_order(roles: np.ndarray) -> np.ndarray:
    return np.argsort(np.maximum(roles, Role.FLAG), kind="stable")


def _are_bounds(bounds: np.ndarray, n_features: int) -> bool:
    is_shaped = (bounds.dtype, bounds.shape) == (np.float64, (2, n_features))
    return is_shaped and bool((bounds[0] <= bounds[1]).all())


@inlined
def number(value: float, cells: Cells, feature: int) -> float:
    """What the column of a number, a flag or a word holds."""
    value = value if abs(value) < np.inf else cells.fills[feature]
    value = min(max(value, cells.lows[feature]), cells.highs[feature])
    return (value - cells.shifts[feature]) * cells.factors[feature]


@inlined
def level(value: float, cells: Cells, feature: int) -> int:
    """The column in which a category has its 1. The reference level gives `n_columns`."""
    code = int(value if 0 <= value < cells.n_codes[feature] else cells.fills[feature])
    omitted = cells.omitted[feature]
    column = cells.starts[feature] + code - ((omitted >= 0) & (code > omitted))
    return cells.n_columns if code == omitted else column


@lean_kernel
def _fill_dense(values: np.ndarray, features: np.ndarray, cells: Cells, out: np.ndarray) -> None:
    for first in range(0, len(out), 128):
        for place, feature in enumerate(features):
            rows = range(first, min(first + 128, len(out)))
            if cells.roles[feature] == Role.CATEGORY:
                for row in rows:
                    column = level(values[place, row], cells, feature)
                    if column < cells.n_columns:
                        out[row, column - 1] = 1
            elif cells.roles[feature] != Role.UNUSED:
                for row in rows:
                    out[row, cells.starts[feature] - 1] = number(values[place, row], cells, feature)


@lean_kernel
def _fill_column(
    values: np.ndarray, feature: int, column: int, cells: Cells, out: np.ndarray
) -> None:
    for row in range(len(out)):
        if cells.roles[feature] == Role.CATEGORY:
            out[row] = level(values[row], cells, feature) == column
        else:
            out[row] = number(values[row], cells, feature)
