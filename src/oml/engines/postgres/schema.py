"""Describes a stored table or view as a typed relation with a row key."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from oml.engines.base import Relation
from oml.engines.errors import DatabaseError
from oml.engines.postgres.namespaces import Stored
from oml.engines.postgres.session import Cursor, Session
from oml.sql.expressions import Field, Position
from oml.sql.plan import Rows, Scan
from oml.sql.types import Type

_USED_AS_STORED = {
    "bool": Type.BOOLEAN,
    "int8": Type.INTEGER,
    "float8": Type.FLOAT,
    "text": Type.TEXT,
    "varchar": Type.TEXT,
    "bytea": Type.BYTES,
    "date": Type.DATE,
    "timestamp": Type.TIMESTAMP,
    "timestamptz": Type.ZONED_TIMESTAMP,
    "interval": Type.INTERVAL,
}
_CAST_WHEN_READ = {
    **dict.fromkeys(("int2", "int4", "oid"), Type.INTEGER),
    **dict.fromkeys(("float4", "numeric"), Type.FLOAT),
    **dict.fromkeys(("uuid", "time", "timetz", "char"), Type.TEXT),
}
# Of pg_type.typcategory: strings, enums and network addresses.
_TEXT_CATEGORIES = ("S", "E", "I")
# A result names the base type of a domain, which the catalog does not.
_COLUMNS = """
    SELECT a.attname::text, t.typname::text, t.typcategory::text, format_type(t.oid, -1),
        a.attcollation IN (0, 'default'::regcollation), a.attnotnull,
        (SELECT array_position(conkey, a.attnum) FROM pg_constraint
            WHERE conrelid = a.attrelid AND contype = 'p')
    FROM unnest(%s::text[], %s::oid[]) WITH ORDINALITY AS result(name, type, place)
    JOIN pg_attribute a ON a.attrelid = %s AND a.attname::text = result.name
    JOIN pg_type t ON t.oid = result.type
    ORDER BY place
"""
_HAS_NULLS = """
    SELECT attname::text FROM pg_stats WHERE schemaname = %s AND tablename = %s AND null_frac > 0
"""
# A row's partition, and its place there.
_ADDRESS = {
    "oml_partition": "CAST(tableoid AS BIGINT)",
    "oml_place": "CAST(CAST('x' || encode(tidsend(ctid), 'hex') AS BIT(48)) AS BIGINT)",
}


class Column(NamedTuple):
    name: str
    type_name: str
    category: str
    # With no length or precision, so that a cast to it cuts nothing.
    type_sql: str
    usual_collation: bool
    not_null: bool
    place_in_key: int | None
    scale: int | None

    def field(self, scan: Scan) -> Field:
        if self.type_name in _USED_AS_STORED:
            return Field(_USED_AS_STORED[self.type_name], scan, self.name, not self.usual_collation)
        if self.type_name == "numeric" and self.scale == 0:
            return Field(Type.INTEGER, scan, self.name, needs_cast=True)
        otherwise = Type.TEXT if self.category in _TEXT_CATEGORIES else Type.OTHER
        type_ = _CAST_WHEN_READ.get(self.type_name, otherwise)
        return Field(type_, scan, self.name, needs_cast=True)

    def key(self, scan: Scan) -> Field:
        # A cast would hide the index, which gives the first rows of a large table at once.
        if self.type_name in ("int2", "int4"):
            return Field(Type.INTEGER, scan, self.name)
        return self.field(scan)


def columns_of(cursor: Cursor, stored: Stored) -> list[Column]:
    result = cursor.execute(f"SELECT * FROM {stored.sql} LIMIT 0").description or []
    names, types = [column.name for column in result], [column.type_code for column in result]
    rows = cursor.execute(_COLUMNS, [names, types, stored.oid]).fetchall()
    return [Column._make((*row, c.scale)) for row, c in zip(rows, result, strict=True)]


def describe(cursor: Cursor, stored: Stored) -> tuple[Relation, dict[Field, bool]]:
    """The relation, and whether each field holds NULL, as far as the catalog tells."""
    columns = columns_of(cursor, stored)
    rows, scan = _keyed_rows(stored, columns)
    fields = tuple(column.field(scan) for column in columns)
    with_nulls = {name for (name,) in cursor.execute(_HAS_NULLS, [stored.schema, stored.name])}
    holds_null = {
        field: not column.not_null
        for column, field in zip(columns, fields, strict=True)
        if column.not_null or column.name in with_nulls
    }
    return Relation(rows, tuple(column.name for column in columns), fields), holds_null


class StoredTypes:
    """Results are cast to a frame's types, which would round a column that has become a float."""

    def __init__(self) -> None:
        self._synced: WeakKeyDictionary[Field, int] = WeakKeyDictionary()

    def note(self, cursor: Cursor, relation: Relation) -> None:
        fields = [column for column in relation.columns if isinstance(column, Field)]
        self._synced.update(_type_codes(cursor, fields))

    def check(self, session: Session, fields: Iterable[Field]) -> None:
        if not (synced := [field for field in fields if field in self._synced]):
            return
        with session.cursor() as cursor:
            found = _type_codes(cursor, synced)
        for field, code in found.items():
            if code != self._synced[field]:
                raise DatabaseError(
                    f"The column {field.name!r} has changed its type. Sync its table again."
                )


def _type_codes(cursor: Cursor, fields: Sequence[Field]) -> dict[Field, int]:
    """Of those that are still there."""
    codes = {
        (scan, column.name): column.type_code
        for scan in {field.scan for field in fields}
        for column in cursor.execute(f"SELECT * FROM {scan.sql} AS t LIMIT 0").description or []
    }
    return {f: codes[f.scan, f.name] for f in fields if (f.scan, f.name) in codes}


def in_stored_order(scan: Scan) -> Rows:
    return Rows(scan, (Position(Type.INTEGER),))


def _keyed_rows(stored: Stored, columns: list[Column]) -> tuple[Rows, Scan]:
    scan = Scan(stored.sql)
    primary = sorted((c.place_in_key, c) for c in columns if c.place_in_key is not None)
    # A primary key does not hold across the tables that inherit from this one.
    inherited = stored.relkind == "r" and stored.has_children
    if primary and not inherited:
        return Rows(scan, tuple(column.key(scan) for _, column in primary)), scan
    if inherited or stored.relkind == "p":
        address = ", ".join(f"{sql} AS {name}" for name, sql in _ADDRESS.items())
        scan = Scan(f"(SELECT *, {address} FROM {stored.sql})")
        return Rows(scan, tuple(Field(Type.INTEGER, scan, name) for name in _ADDRESS)), scan
    if stored.relkind in ("r", "m"):
        scan = Scan(stored.sql, keeps_order=True)
        return in_stored_order(scan), scan
    return Rows(scan, ()).keyed_by_rank([column.field(scan) for column in columns]), scan
