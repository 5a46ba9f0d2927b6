"""Maps types between Arrow, Spark and our own."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as spark_types

from oml.engines.base import Relation, stored_names
from oml.sql.expressions import Field
from oml.sql.plan import Rows, Scan
from oml.sql.types import Type

# The column of a view of ours that holds each row's place, from 1.
POSITION = "oml_position"

_USED_AS_STORED = {
    "boolean": Type.BOOLEAN,
    "bigint": Type.INTEGER,
    "double": Type.FLOAT,
    "string": Type.TEXT,
    "binary": Type.BYTES,
    "date": Type.DATE,
    "timestamp_ntz": Type.TIMESTAMP,
    "timestamp": Type.ZONED_TIMESTAMP,
}
_CAST_WHEN_READ = {
    spark_types.IntegralType: Type.INTEGER,
    spark_types.FractionalType: Type.FLOAT,
    # Also takes a collation off, so that text is compared by its bytes.
    spark_types.StringType: Type.TEXT,
    spark_types.CharType: Type.TEXT,
    spark_types.VarcharType: Type.TEXT,
    spark_types.NullType: Type.TEXT,
    spark_types.TimeType: Type.TEXT,
    spark_types.DayTimeIntervalType: Type.INTERVAL,
}


def positioned(scan: Scan, types: Sequence[spark_types.DataType], names: Sequence[str]) -> Relation:
    """Describes a view of `stored_names` and `POSITION`."""
    pairs = zip(stored_names(len(names)), types, strict=False)
    rows = Rows(scan, (Field(Type.INTEGER, scan, POSITION),))
    return Relation(rows, tuple(names), tuple(field(scan, name, type_) for name, type_ in pairs))


def types_of(schema: spark_types.StructType) -> list[spark_types.DataType]:
    return [column.dataType for column in schema]


def field(scan: Scan, name: str, stored: spark_types.DataType) -> Field:
    if stored.simpleString() in _USED_AS_STORED:
        return Field(_USED_AS_STORED[stored.simpleString()], scan, name)
    if isinstance(stored, spark_types.DecimalType) and stored.scale == 0:
        return Field(Type.INTEGER, scan, name, needs_cast=True)
    for kind, type_ in _CAST_WHEN_READ.items():
        if isinstance(stored, kind):
            return Field(type_, scan, name, needs_cast=True)
    return Field(Type.OTHER, scan, name)


def for_spark(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same values in a type that Spark has."""
    type_ = values.type
    if type_ == pa.uuid():
        return pa.chunked_array(
            [[value and str(value) for value in values.to_pylist()]], pa.string()
        )
    if pa.types.is_time(type_):
        text = values.cast(pa.time64("us"), safe=False).cast(pa.string())
        return pc.replace_substring_regex(text, r"\.?0*$", "")
    if pa.types.is_timestamp(type_):
        whole = pc.floor_temporal(values.cast(pa.timestamp(type_.unit)), unit="microsecond")
        return whole.cast(pa.timestamp("us", type_.tz and "UTC"))
    if pa.types.is_duration(type_):
        return values.cast(pa.duration("us"), safe=type_.unit != "ns")
    try:
        return values.cast(pa.int64()) if pa.types.is_unsigned_integer(type_) else values
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"Column {name!r} holds integers of 2**63 or more, which Spark lacks. Make it text."
        ) from error
