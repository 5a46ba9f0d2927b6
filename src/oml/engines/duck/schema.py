"""Describes what DuckDB can scan as a typed relation."""

from collections.abc import Sequence

from duckdb.sqltypes import DuckDBPyType

from oml.engines.base import Relation
from oml.engines.duck.database import Cursor
from oml.sql.expressions import Field, Position
from oml.sql.plan import Rows, Scan
from oml.sql.types import Type

_USED_AS_STORED = {
    "boolean": Type.BOOLEAN,
    "bigint": Type.INTEGER,
    "ubigint": Type.INTEGER,
    "double": Type.FLOAT,
    "varchar": Type.TEXT,
    "blob": Type.BYTES,
    "date": Type.DATE,
    "timestamp": Type.TIMESTAMP,
    "timestamp_ns": Type.TIMESTAMP,
    "timestamp with time zone": Type.ZONED_TIMESTAMP,
    "interval": Type.INTERVAL,
}
_CAST_WHEN_READ = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "hugeint"), Type.INTEGER),
    **dict.fromkeys(("utinyint", "usmallint", "uinteger", "uhugeint"), Type.INTEGER),
    **dict.fromkeys(("float", "decimal"), Type.FLOAT),
    **dict.fromkeys(("enum", "uuid", "time", "null"), Type.TEXT),
    **dict.fromkeys(("timestamp_s", "timestamp_ms"), Type.TIMESTAMP),
    "timestamptz_ns": Type.ZONED_TIMESTAMP,
}


def describe(cursor: Cursor, scan: Scan, names: Sequence[str] | None = None) -> Relation:
    """`names` replace the stored names of the columns."""
    shape = cursor.sql(f"SELECT * FROM {scan.sql}")
    fields = tuple(
        _field(scan, name, stored) for name, stored in zip(shape.columns, shape.types, strict=True)
    )
    rows = Rows(scan, (Position(Type.INTEGER),))
    if not scan.keeps_order:
        rows = Rows(scan, ()).keyed_by_rank(fields)
    return Relation(rows, tuple(shape.columns if names is None else names), fields)


def _field(scan: Scan, name: str, stored: DuckDBPyType) -> Field:
    if stored.id == "decimal" and dict(stored.children)["scale"] == 0:
        return Field(Type.INTEGER, scan, name, needs_cast=True)
    if stored.id in _CAST_WHEN_READ:
        return Field(_CAST_WHEN_READ[stored.id], scan, name, needs_cast=True)
    return Field(_USED_AS_STORED.get(stored.id, Type.OTHER), scan, name)
