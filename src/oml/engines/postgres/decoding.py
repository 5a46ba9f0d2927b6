"""Turns rows of binary COPY into Arrow, a whole column at a time.

A row is a 16-bit count of fields. Each field is a 32-bit size, -1 for NULL, and that many bytes.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from oml.engines.postgres.download import Chunk
from oml.sql.types import Type

ARROW_TYPES = {
    Type.BOOLEAN: pa.bool_(),
    Type.INTEGER: pa.int64(),
    Type.FLOAT: pa.float64(),
    Type.TEXT: pa.string(),
    Type.BYTES: pa.binary(),
    Type.DATE: pa.date32(),
    Type.TIMESTAMP: pa.timestamp("us"),
    Type.ZONED_TIMESTAMP: pa.timestamp("us", "UTC"),
    Type.INTERVAL: pa.month_day_nano_interval(),
    Type.OTHER: pa.string(),
}
_FIXED_WIDTH: dict[Type, np.dtype] = {
    Type.BOOLEAN: np.dtype("?"),
    Type.INTEGER: np.dtype(">i8"),
    Type.FLOAT: np.dtype(">f8"),
    Type.DATE: np.dtype(">i4"),
    Type.TIMESTAMP: np.dtype(">i8"),
    Type.ZONED_TIMESTAMP: np.dtype(">i8"),
    Type.INTERVAL: np.dtype([("microseconds", ">i8"), ("days", ">i4"), ("months", ">i4")]),
}
_SIZE = np.dtype(">i4")
_COUNT_BYTES = 2
_WIDEST = max(dtype.itemsize for dtype in _FIXED_WIDTH.values())
# PostgreSQL counts time from the year 2000.
_EPOCH_DAYS = 10_957
_DAY_MICROSECONDS = 86_400 * 10**6


def schema_of(types: Sequence[Type]) -> pa.Schema:
    return pa.schema([(f"o{i}", ARROW_TYPES[type_]) for i, type_ in enumerate(types)])


def decode(chunk: Chunk, types: Sequence[Type]) -> pa.RecordBatch:
    """The chunk is used up."""
    arrays = _without_gaps(chunk, types) or _any_rows(chunk, types)
    return pa.RecordBatch.from_arrays(arrays, schema=schema_of(types))


def _without_gaps(chunk: Chunk, types: Sequence[Type]) -> list[pa.Array] | None:
    """With fixed widths and no NULL, a column is every so many bytes."""
    if not all(type_ in _FIXED_WIDTH for type_ in types):
        return None
    ends = _COUNT_BYTES + np.cumsum([_SIZE.itemsize + _FIXED_WIDTH[t].itemsize for t in types])
    n_rows, row_bytes = len(chunk.sizes), int(ends[-1])
    if len(chunk.data) != n_rows * row_bytes:
        return None
    arrays = []
    for type_, end in zip(types, ends, strict=True):
        dtype = _FIXED_WIDTH[type_]
        values = np.ndarray(n_rows, dtype, chunk.data, end - dtype.itemsize, (row_bytes,))
        arrays.append(_fixed_width(values, type_, None))
    return arrays


def _any_rows(chunk: Chunk, types: Sequence[Type]) -> list[pa.Array]:
    """Keeps a position in every row, and moves them all on by one field at a time."""
    data, row_sizes = chunk.data, np.array(chunk.sizes)
    # What follows a NULL is read too, and then masked.
    data += bytes(_WIDEST)

    def gather(dtype: np.dtype, positions: np.ndarray) -> np.ndarray:
        return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, 0, (1,))[positions]

    arrays = []
    ends = np.cumsum(row_sizes) - row_sizes + _COUNT_BYTES
    for type_ in types:
        sizes, starts = gather(_SIZE, ends), ends + _SIZE.itemsize
        missing = sizes < 0
        ends = starts + np.maximum(sizes, 0)
        if type_ in _FIXED_WIDTH:
            arrays.append(_fixed_width(gather(_FIXED_WIDTH[type_], starts), type_, missing))
        else:
            arrays.append(_slices(data, starts, ends, missing).cast(ARROW_TYPES[type_]))
    return arrays


def _slices(data: bytearray, starts: np.ndarray, ends: np.ndarray, missing: np.ndarray) -> pa.Array:
    """Reads the bytes as values and gaps in turn, and lets Arrow copy out the values."""
    bounds = np.column_stack([starts, ends]).ravel()
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    both = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
    return both.take(pa.array(np.arange(0, len(bounds), 2), mask=missing))


def _fixed_width(values: np.ndarray, type_: Type, missing: np.ndarray | None) -> pa.Array:
    if type_ is Type.INTERVAL:
        parts = values["months"], values["days"], values["microseconds"] * 1000
        values = np.rec.fromarrays(parts, formats="i4,i4,i8")
        valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
        buffers = [valid, pa.py_buffer(values.tobytes())]
        return pa.Array.from_buffers(ARROW_TYPES[type_], len(values), buffers)
    values = values.astype(values.dtype.newbyteorder("="))
    if type_.family is Type.TIMESTAMP:
        limits = np.iinfo(values.dtype)
        infinite = (values == limits.min) | (values == limits.max)
        missing = infinite if missing is None else missing | infinite
        values += _EPOCH_DAYS * (1 if type_ is Type.DATE else _DAY_MICROSECONDS)
    return pa.array(values, ARROW_TYPES[type_], mask=missing)
