"""Stacks what a function returns for its chunks into one pandas frame."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oml.sql.types import LARGEST_EXACT_FLOAT


def is_tabular(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) and value.ndim in (1, 2)
    return is_array or isinstance(value, pd.DataFrame | pd.Series)


def check_tabular(values: Iterable[Any]) -> None:
    for value in values:
        if value is not None and not is_tabular(value):
            raise TypeError(
                f"The function returned rows for some chunks, and {type(value).__name__} for "
                "another. Return None for a chunk that gives no rows."
            )


def concatenated(values: Sequence[Any]) -> pd.DataFrame:
    """Rows are numbered anew, unless the function gave them labels that mean something."""
    if all(type(v) is np.ndarray and v.dtype == values[0].dtype for v in values) and (
        len({value.shape[1:] for value in values}) == 1
    ):
        return pd.DataFrame(np.concatenate(values))
    if not all(isinstance(value, pd.Series) for value in values):
        values = [v if isinstance(v, pd.DataFrame) else pd.DataFrame(v) for v in values]
    values = [value for value in values if len(value)] or values[:1]
    is_numbered = all(v.index.name is None and v.index.dtype.kind == "i" for v in values)
    stacked = pd.DataFrame(pd.concat(values, ignore_index=is_numbered))
    for place, (name, column) in enumerate(stacked.items()):
        if column.dtype.kind == "f" and _has_large(column):
            parts = [_column(value, name, place) for value in values]
            if any(part.dtype.kind in "iu" for part in parts):
                stacked.isetitem(place, _exactly(parts).array)
    return stacked


def _has_large(column: pd.Series) -> bool:
    values = column.to_numpy(float, na_value=np.nan) if column.dtype != float else column.values
    ends = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    return max(-ends[0], ends[1]) >= LARGEST_EXACT_FLOAT


def _column(value: pd.DataFrame | pd.Series, name: Any, place: int) -> pd.Series:
    if isinstance(value, pd.Series):
        return value
    if name not in value:
        return pd.Series(np.nan, value.index)
    # pandas stacks frames with repeated names only if they have the same columns.
    return value[name] if value.columns.is_unique else value.iloc[:, place]


def _exactly(parts: Sequence[pd.Series]) -> pd.Series:
    """Where some parts hold floats or gaps, pandas rounds the large integers of the others."""
    present = (part.dropna() for part in parts)
    are_whole = all(((p % 1 == 0) & (p >= -(2**63)) & (p < 2**63)).all() for p in present)
    return pd.concat([part.astype("Int64" if are_whole else object) for part in parts])
