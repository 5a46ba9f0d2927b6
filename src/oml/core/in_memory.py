"""Statistics by NumPy, for an engine in this process and columns that fit in memory.

NumPy sorts faster than DuckDB finds quantiles, needs no second scan, and plans nothing. Each
statistic here means what it does in `summaries`.
"""

import math
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from oml.core.pulling import in_usual_type
from oml.core.vector import Vector
from oml.sql.expressions import Expr
from oml.sql.plan import Rows

# With more, the engine's threads make up for a second scan.
MOST_ROWS_TO_SPARE_A_SCAN = 4_000_000
# Fetching so many takes as long as planning a column's aggregates.
MOST_ROWS_TO_SPARE_PLANNING = 50_000

_BYTES_A_VALUE = 32
_BATCH_VALUES = 2**22
_LONGEST_BATCH = 2**17


class Held(NamedTuple):
    """Each column's values that are present, in any order."""

    columns: list[np.ndarray]
    n_rows: int


def batches(
    data: Vector, rows: Rows, columns: Sequence[Expr]
) -> Generator[pa.RecordBatch, None, None]:
    size = min(_BATCH_VALUES // len(columns) + 1, _LONGEST_BATCH)
    return data._engine.stream(rows.select(columns, ordered=False), size)


def present_values(
    data: Vector, columns: Sequence[Expr], most_rows: float = math.inf
) -> Held | None:
    """Of numbers and Booleans. None if the work is better left to the engine."""
    engine = data._engine
    if not (engine.embedded and columns and most_rows):
        return None
    most_rows = min(most_rows, engine.memory_budget // (_BYTES_A_VALUE * len(columns)))
    held, n_rows = [], 0
    with closing(batches(data, data._rows, columns)) as stream:
        for batch in stream:
            held.append(batch)
            if (n_rows := n_rows + len(batch)) > most_rows:
                return None
    if not n_rows:
        return None
    try:
        pairs = zip(pa.Table.from_batches(held).columns, columns, strict=True)
        return Held([_present(in_usual_type(values, c.type)) for values, c in pairs], n_rows)
    except OverflowError:  # the engine has wider integers
        return None


def _present(values: pa.ChunkedArray) -> np.ndarray:
    array = (values.drop_null() if values.null_count else values).to_numpy()
    if array.dtype.kind == "b":
        return array.astype(np.int64)
    if array.dtype.kind == "f" and (is_nan := np.isnan(array)).any():
        return array[~is_nan]
    return array


@np.errstate(all="ignore")
def statistic(op: str, values: np.ndarray) -> Any:
    """As a Python number. A missing result is NaN."""
    if op == "count":
        return len(values)
    if op == "nunique":
        ordered = np.sort(values)
        return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(values))
    if op == "sum":
        return _total(values)
    if len(values) < (2 if op in ("std", "var") else 1):
        return math.nan
    if op == "median":
        return quantile(np.sort(values), 0.5)
    if op in ("min", "max", "mean"):
        return getattr(values, op)().item()
    if op in ("std", "var"):
        # From one of the values, so that a constant has no spread at all.
        return getattr(np.subtract(values, values[0], dtype=float), op)(ddof=1).item()
    return _moment_ratio(values, {"skew": 3, "kurtosis": 4}[op])


def _total(values: np.ndarray) -> float:
    may_wrap = values.dtype.kind != "f" and np.abs(values, dtype=float).sum() >= 2.0**62
    return sum(values.tolist()) if may_wrap else values.sum().item()


def _moment_ratio(values: np.ndarray, order: int) -> float:
    width = float(values.max()) - float(values.min())
    if not 0 < width < math.inf:
        return math.nan
    scaled = np.subtract(values, values[0], dtype=float)
    scaled -= scaled.mean()
    scaled /= width
    squares = scaled * scaled
    moment = np.einsum("i,i", squares, scaled if order == 3 else squares) / len(values)
    return float(moment / squares.mean() ** (order / 2) - 3 * (order == 4))


def figures(
    values: np.ndarray, ops: Sequence[str], shares: Sequence[float]
) -> dict[str | float, Any]:
    """Statistics by name, and quantiles by share."""
    ordered = np.sort(values) if shares else values
    found: dict[str | float, Any] = {op: statistic(op, values) for op in ops}
    return found | {share: quantile(ordered, share) for share in shares}


def quantile(ordered: np.ndarray, share: float) -> float:
    if not len(ordered):
        return math.nan
    place = share * (len(ordered) - 1)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return low if low == high else low * (1 - place % 1) + high * (place % 1)
