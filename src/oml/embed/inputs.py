"""What a function is given: a pandas frame or a NumPy array, typed as `pull` types it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from oml.core.frame import DataFrame
from oml.core.pulling import as_frame, in_usual_type
from oml.sql.nullability import may_be_null
from oml.sql.types import LARGEST_EXACT_FLOAT, Type

PANDAS, RECORDS, DEFAULT = INPUT_TYPES = ("pandas.DataFrame", "numpy.recarray", "default")


class Layout(NamedTuple):
    """Decided once for the whole data, so that all groups have the same types."""

    names: tuple[str, ...]
    types: tuple[Type, ...]
    nullable: tuple[bool, ...]
    input_type: str

    @classmethod
    def of(cls, data: DataFrame, input_type: str) -> Self:
        types = tuple(column.type for column in data._columns)
        if input_type == DEFAULT and not all(type_.is_number for type_ in types):
            input_type = PANDAS
        in_doubt = [c for c in data._columns if c.type in (Type.INTEGER, Type.BOOLEAN)]
        if input_type == DEFAULT:
            in_doubt = []
        found = may_be_null(in_doubt, data._engine.fields_with_nulls)
        answers = dict(zip(in_doubt, found, strict=True))
        nullable = tuple(answers.get(column, False) for column in data._columns)
        return cls(data._names, types, nullable, input_type)

    @property
    def is_matrix(self) -> bool:
        return self.input_type == DEFAULT

    def parts(self, table: pa.Table, bounds: Sequence[int]) -> Iterator[Any]:
        """The rows between each two bounds. They are converted at once, and then only sliced."""
        if self.is_matrix:
            whole = self._matrix(table)
        elif self.input_type == RECORDS:
            whole = _records(self._frame(table))
        else:
            return _slices(self._frame(table), bounds)
        return (whole[start:stop] for start, stop in pairwise(bounds))

    def _frame(self, table: pa.Table) -> pd.DataFrame:
        arrays = list(map(in_usual_type, table.columns, self.types))
        return as_frame(arrays, self.names, self.types, self.nullable)

    def _matrix(self, table: pa.Table) -> np.ndarray:
        matrix = np.empty((len(table), len(self.names)), order="F")
        for name, type_, values, column in zip(
            self.names, self.types, table.columns, matrix.T, strict=False
        ):
            column[:] = in_usual_type(values, type_).to_numpy()
            if type_ is Type.INTEGER and (abs(column) >= LARGEST_EXACT_FLOAT).any():
                raise ValueError(
                    f"Column {name!r} holds integers that a float64 array would round. Pass "
                    f"oml_input_type={PANDAS!r}."
                )
        return matrix


def _records(frame: pd.DataFrame) -> np.recarray:
    # Large integers with gaps would become floats.
    masked = (pd.Int64Dtype, pd.UInt64Dtype)
    for place, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, masked):
            frame.isetitem(place, column.to_numpy(object, na_value=None))
    return frame.to_records(index=False)


def _slices(frame: pd.DataFrame, bounds: Sequence[int]) -> Iterator[pd.DataFrame]:
    if len(bounds) == 2:
        yield frame
        return
    # As pandas' own groupby does it. `iloc` and `reset_index` take four times as long.
    blocks = frame._mgr
    for start, stop in pairwise(bounds):
        part = blocks.get_slice(slice(start, stop), axis=1)
        part.axes[1] = pd.RangeIndex._simple_new(range(stop - start))
        yield frame._constructor_from_mgr(part, part.axes)
