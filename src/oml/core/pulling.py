"""Brings a query's result to pandas or Python. A column's type follows the column."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oml.engines.base import Engine
from oml.engines.errors import DatabaseError
from oml.sql import functions as fn
from oml.sql.nullability import may_be_null
from oml.sql.plan import Query, Scan
from oml.sql.types import LARGEST_EXACT_FLOAT, Type


def for_fetching(query: Query) -> Query:
    """Engines hand over intervals as months, days and a rest, which pandas has no type for."""
    fetched = [fn.microseconds(c) if c.type is Type.INTERVAL else c for c in query.columns]
    return query._replace(columns=tuple(fetched))


def pull_columns(engine: Engine, query: Query) -> list[pa.ChunkedArray]:
    table = engine.fetch(for_fetching(query))
    return [in_usual_type(table.column(i), c.type) for i, c in enumerate(query.columns)]


def in_usual_type(values: pa.ChunkedArray, type_: Type) -> pa.ChunkedArray:
    if type_ is Type.INTERVAL:
        return values.cast(pa.duration("us"))
    if type_ is Type.DATE:
        return values.cast(pa.timestamp("us"))
    if type_ is Type.INTEGER and values.type != pa.uint64():
        return _in_64_bits(values)
    return values


def _in_64_bits(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB computes on unsigned integers in 128 bits."""
    for type_ in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            return values.cast(type_)
    if not pa.types.is_decimal(values.type):
        raise DatabaseError("A column no longer holds whole numbers. Sync its table again.")
    raise OverflowError("The whole numbers do not fit in 64 bits. Convert with oml.Float first.")


def pull_lists(engine: Engine, query: Query) -> list[list[Any]]:
    """A list for each column. A missing value is None, or NaN among floats."""
    return [_as_list(values) for values in pull_columns(engine, query)]


def _as_list(values: pa.ChunkedArray) -> list[Any]:
    """Through NumPy where it makes the same objects, since it is several times as fast."""
    if pa.types.is_floating(values.type):
        return values.to_numpy().tolist()
    if pa.types.is_timestamp(values.type):
        # Only values with nanoseconds need pandas' Timestamp.
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.timestamp("us", values.type.tz))
    if values.type in (pa.timestamp("us"), pa.duration("us")):
        objects = values.to_numpy().tolist()
        # NumPy gives a time that Python cannot hold as a number, where Arrow raises.
        if int not in set(map(type, objects)):
            return objects
    elif values.type == pa.int64() and not values.null_count:
        return values.to_numpy().tolist()
    elif values.type == pa.string() and len(values):
        # Equal texts become one object. The chunks share their dictionary.
        coded = values.dictionary_encode(null_encoding="encode").chunks
        levels = coded[-1].dictionary.to_numpy(zero_copy_only=False)
        return levels[np.concatenate([chunk.indices.to_numpy() for chunk in coded])].tolist()
    return values.to_pylist()


def pull_frame(engine: Engine, query: Query, names: Sequence[str]) -> pd.DataFrame:
    if not query.columns:
        return pd.DataFrame(index=range(engine.count(query.rows)))
    arrays = pull_columns(engine, query)
    # NumPy's integers and booleans have no missing value, so these depend on the whole column.
    in_doubt = [
        column
        for column, values in zip(query.columns, arrays, strict=True)
        if column.type in (Type.INTEGER, Type.BOOLEAN) and not values.null_count
    ]
    # What was fetched whole needs no second look, which would run a user's query again.
    is_whole = isinstance(query.rows.source, Scan) and not query.rows.conditions
    seen = set(in_doubt if is_whole else ())
    answers = may_be_null(
        in_doubt,
        lambda fields: engine.fields_with_nulls([f for f in fields if f not in seen]),
        query.rows.all_conditions,
    )
    nullable = dict(zip(in_doubt, answers, strict=True))
    types = [column.type for column in query.columns]
    return as_frame(arrays, names, types, [nullable.get(column, False) for column in query.columns])


def as_frame(
    arrays: Sequence[pa.ChunkedArray],
    names: Sequence[str],
    types: Sequence[Type],
    nullable: Sequence[bool],
) -> pd.DataFrame:
    """`nullable` marks the columns that may have missing values in other rows than these."""
    arrays, own_types = list(arrays), {}
    for place, (values, type_, has_gaps) in enumerate(zip(arrays, types, nullable, strict=True)):
        if type_ is Type.BOOLEAN and has_gaps:
            own_types[place] = values.to_pandas().astype(object)
        elif type_ is Type.INTEGER and (has_gaps or values.null_count):
            if _rounds_as_float(values):
                exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
                own_types[place] = values.to_pandas(types_mapper=exact.get)
            else:
                arrays[place] = values.cast(pa.float64())
    # All at once: pandas takes longer to add a column than to fill it with thousands of values.
    frame = pa.table(arrays, names=list(map(str, range(len(arrays))))).to_pandas()
    for place, series in own_types.items():
        frame.isetitem(place, series)
    frame.columns = list(names)
    return frame


def _rounds_as_float(integers: pa.ChunkedArray) -> bool:
    import pyarrow.compute as pc

    return any(
        abs(end or 0) >= LARGEST_EXACT_FLOAT for end in pc.min_max(integers).as_py().values()
    )
