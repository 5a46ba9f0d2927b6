"""Runs plans on PostgreSQL."""

import uuid
import weakref
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import pyarrow as pa

from oml.engines.base import (
    Engine,
    Outcome,
    Parameters,
    Relation,
    RelationKind,
    stored_names,
    temporary_data,
)
from oml.engines.composed import Text
from oml.engines.duck.engine import DuckDBEngine
from oml.engines.postgres import lookups, namespaces, native, uploading
from oml.engines.postgres.decoding import decode, schema_of
from oml.engines.postgres.download import receive
from oml.engines.postgres.objects import PostgresObjects
from oml.engines.postgres.schema import Column, StoredTypes, columns_of, describe, in_stored_order
from oml.engines.postgres.scoring import Scoring
from oml.engines.postgres.session import Cursor, Session
from oml.sql import functions as fn
from oml.sql.compiler import Lookup, Statement
from oml.sql.dialects import Postgres
from oml.sql.dialects.postgres_by_leaf import PostgresByLeaf
from oml.sql.expressions import Field
from oml.sql.kernels import rows_per_batch
from oml.sql.plan import Group, Query, Scan
from oml.sql.types import Type

# A chunk of this many values is decoded within the processor's cache.
_FETCH_VALUES = 2**17
# A statement has 1,664 columns at most, and a statistic takes up to four on the way.
_MAX_STATISTICS = 400
_ROLE = """
    SELECT current_user::text, has_database_privilege(current_database(), 'TEMPORARY')
        AND NOT current_setting('transaction_read_only')::boolean
"""
_SCHEMAS = """
    SELECT nspname::text FROM pg_namespace WHERE has_schema_privilege(oid, 'USAGE')
        AND NOT starts_with(nspname, 'pg_') AND nspname <> 'information_schema'
        AND nspname <> ALL(current_schemas(false))
"""


class PostgresEngine(Engine):
    dialect: Postgres
    embedded = False
    runs_kernels = False

    def __init__(self, dsn: str) -> None:
        super().__init__()
        # DuckDB knows this machine's limits, also in a container.
        with closing(DuckDBEngine(None)) as local:
            self.memory_budget, self.n_threads = local.memory_budget, local.n_threads
        self._scoring = Scoring()
        self.dialect = self._scoring.dialect
        self._stored_types = StoredTypes()
        self._session = Session(dsn)
        with self._session.cursor() as cursor:
            [(self.user, self._makes_tables)] = cursor.execute(_ROLE).fetchall()
        self.objects = PostgresObjects(self._session, self.user)

    def fetch(self, query: Query) -> pa.Table:
        if (scored := self._scoring.in_client(self, query)) is not None:
            return scored
        source, columns = query.rows.source, query.columns
        if not isinstance(source, Group) or source.keys or len(columns) <= _MAX_STATISTICS:
            return self._fetch(query)
        parts = (
            self._fetch(query._replace(columns=columns[start : start + _MAX_STATISTICS]))
            for start in range(0, len(columns), _MAX_STATISTICS)
        )
        arrays = [array for part in parts for array in part.columns]
        return pa.table(arrays, schema=schema_of([column.type for column in columns]))

    def _fetch(self, query: Query) -> pa.Table:
        statement, types = self._typed(query)
        n_rows = max(1024, _FETCH_VALUES // len(types))
        with (
            self._session.cursor() as cursor,
            closing(receive(cursor, statement.sql, n_rows)) as chunks,
        ):
            return pa.Table.from_batches([decode(c, types) for c in chunks], schema_of(types))

    def stream(self, query: Query, batch_rows: int) -> Generator[pa.RecordBatch, None, None]:
        yield from self._stream(*self._typed(query), batch_rows)

    def _stream(
        self, statement: Statement, types: Sequence[Type], batch_rows: int
    ) -> Generator[pa.RecordBatch, None, None]:
        with closing(self._session.stream(statement.sql, batch_rows)) as chunks:
            for chunk in chunks:
                yield decode(chunk, types)

    def _typed(self, query: Query, dialect: Postgres | None = None) -> tuple[Statement, list[Type]]:
        """Hold the statement while it runs: the tables of its lookups go with it."""
        query = query._replace(columns=query.columns or (fn.constant(True),))
        types = [column.type for column in query.columns]
        statement = self._compile(
            query, stored_names(len(types)), self._scoring.dialect_for(query.rows, dialect)
        )
        self._stored_types.check(self._session, statement.fields)
        statement.sql = self._with_types(statement.sql, types)
        return statement, types

    def _with_types(self, sql: str, types: Sequence[Type]) -> str:
        """The columns get exactly these types, since COPY does not name them."""
        names = stored_names(len(types))
        items = ", ".join(
            f"{self.dialect.cast(n, t)} AS {n}" for n, t in zip(names, types, strict=True)
        )
        return f"SELECT {items} FROM ({sql}) AS result ({', '.join(names)})"

    def _look_up(self, lookup: Lookup, statement: Statement) -> str:
        types = [Type.TEXT, *(value.type for value in lookup.score.inputs)]
        source = Statement(self._with_types(lookup.source, types))
        with (
            closing(self._stream(source, types, rows_per_batch(len(types)))) as inputs,
            lookups.scored(lookup.score.scorer, inputs, self.n_threads) as batches,
        ):
            if not self._makes_tables:
                return lookups.from_text(batches, lookup.key)
            statement.scans.add(table := self._managed(partial(lookups.load, batches)))
        return lookups.from_table(table.sql, lookup.key)

    def push(self, table: pa.Table) -> Relation:
        relation = self._uploaded(lambda local: local.push(table))
        self._scoring.note_size(relation.rows, len(table))
        return relation

    def read(self, path: str, options: dict[str, Any]) -> Relation:
        return self._uploaded(lambda local: local.read(path, options))

    def _uploaded(self, open_data: Callable[[Engine], Relation]) -> Relation:
        """Data goes through a private DuckDB, so it gets the types that it would have there."""
        with closing(DuckDBEngine(None)) as local:
            source = open_data(local)
            types = [column.type for column in source.columns]
            with closing(uploading.as_text(local, source)) as batches:
                if self._makes_tables:
                    scan = self._managed(lambda c, table: uploading.load(c, table, types, batches))
                else:
                    scan = Scan(uploading.inline(types, batches), keeps_order=True)
        return _relation(scan, source.names, types)

    def materialize(self, query: Query, names: Sequence[str]) -> Relation:
        if not self._makes_tables:
            return Relation(query.rows, tuple(names), query.columns)
        # Its settings would slow any other join, and it does not keep the order of the rows.
        by_leaf = not query.ordered and type(query.rows.source) is Scan
        statement, types = self._typed(query, PostgresByLeaf() if by_leaf else None)

        def load(cursor: Cursor, table: str) -> None:
            if by_leaf:
                cursor.execute(PostgresByLeaf.settings)
            cursor.execute(f"CREATE TEMPORARY TABLE {table} AS {statement.sql}")

        return _relation(self._managed(load), names, types)

    def _managed(self, load: Callable[[Cursor, str], object]) -> Scan:
        """`load` creates the temporary table that it is given."""
        scan = Scan(f"pg_temp.oml_{uuid.uuid4().hex}", keeps_order=True)
        with self._session.transaction() as cursor:
            load(cursor, scan.sql)
        weakref.finalize(scan, self._session.unused_tables.put, scan.sql)
        return scan

    def relation_names(self, kind: RelationKind, schema: str | None) -> list[str]:
        with self._session.cursor() as cursor:
            return sorted(s.name for s in namespaces.listing(cursor, schema) if s.kind == kind)

    def relation(self, name: str, schema: str | None) -> Relation | None:
        with self._session.cursor() as cursor:
            if (stored := namespaces.find(cursor, name, schema)) is None:
                return None
            relation, holds_null = describe(cursor, stored)
            self._stored_types.note(cursor, relation)
        self._holds_null.update(holds_null)
        return relation

    def write(
        self, query: Query, names: Sequence[str], table: str, schema: str | None, append: bool
    ) -> int:
        columns = ", ".join(map(self.dialect.quote, names))
        quoted = self.dialect.quote(table)
        statement, _ = self._typed(query)
        sql = statement.sql
        with self._session.transaction() as cursor:
            if not append:
                namespaces.lock(cursor, f"table {table.lower()}")
            stored = namespaces.find(cursor, table, schema)
            if append and stored is not None:
                by_name = {column.name: column for column in columns_of(cursor, stored)}
                values = map(_assignable, stored_names(len(names)), (by_name[n] for n in names))
                select = f"SELECT {', '.join(values)} FROM ({sql}) AS new"
                cursor.execute(f"INSERT INTO {stored.sql} ({columns}) {select}")
            elif stored is None:
                place = self.dialect.quote(namespaces.schema_for_writing(cursor, schema))
                cursor.execute(f"CREATE TABLE {place}.{quoted} ({columns}) AS {sql}")
            else:
                raise ValueError(
                    f"The table {table!r} exists already: another client just made it."
                )
            count = cursor.rowcount
        if stored is not None:
            self._holds_null.clear()
        return count

    def write_view(
        self, query: Query, names: Sequence[str], view: str, schema: str | None, replace: bool
    ) -> None:
        statement = self._compile(query, names, Postgres(), kernels=False)
        if any(scan.sql.startswith("pg_temp.") for scan in statement.scans):
            raise temporary_data(view)
        with self._session.transaction() as cursor:
            stored = namespaces.find(cursor, view, schema) if replace else None
            if stored is None:
                target = self._new_name(cursor, view, schema)
                cursor.execute(f"CREATE VIEW {target} AS {statement.sql}")
            else:
                native.replace_view(cursor, stored.sql, statement.sql)
        self._holds_null.clear()

    def create_table(self, table: str, schema: str | None, definition: str) -> None:
        with self._session.transaction() as cursor:
            cursor.execute(f"CREATE TABLE {self._new_name(cursor, table, schema)} ({definition})")

    def _new_name(self, cursor: Cursor, name: str, schema: str | None) -> str:
        return self.dialect.qualified(namespaces.schema_for_writing(cursor, schema), name)

    def schema_names(self) -> list[str]:
        with self._session.cursor() as cursor:
            return sorted(name for (name,) in cursor.execute(_SCHEMAS))

    def sql_name(self, name: str, schema: str | None) -> str:
        with self._session.cursor() as cursor:
            if (stored := namespaces.find(cursor, name, schema)) is None:
                raise ValueError(f"There is no table {name!r}.")
        return stored.sql

    def execute(self, statements: Sequence[Text]) -> int:
        compiled = [self._compile(text) for text in statements]
        with self._session.transaction() as cursor:
            counts = [cursor.execute(statement.sql).rowcount for statement in compiled]
        self._holds_null.clear()
        return sum(counts)

    def run_native(self, sql: str, parameters: Sequence[Parameters]) -> Outcome:
        try:
            with self._session.cursor() as cursor:
                return native.run(cursor, sql, parameters)
        finally:
            self._holds_null.clear()

    def native_relation(self, sql: str) -> Relation:
        with self._session.cursor() as cursor:
            return native.relation(cursor, sql)

    def drop(self, kind: RelationKind, name: str, schema: str | None) -> None:
        with self._session.cursor() as cursor:
            stored = namespaces.find(cursor, name, schema)
            if stored is None or stored.kind != kind:
                hint = f" Drop it with {stored.kind}=." if stored else ""
                raise ValueError(f"There is no {kind} {name!r}.{hint}")
            cursor.execute(f"DROP {stored.sql_kind} {stored.sql}")
        self._holds_null.clear()

    def close(self) -> None:
        self._session.close()


def _relation(scan: Scan, names: Sequence[str], types: Sequence[Type]) -> Relation:
    fields = map(Field, types, [scan] * len(types), stored_names(len(types)))
    return Relation(in_stored_order(scan), tuple(names), tuple(fields))


def _assignable(value: str, column: Column) -> str:
    """Text is not turned into a uuid or an enum unasked, and a double loses digits as NUMERIC."""
    if column.type_name == "numeric":
        value = f"CAST({value} AS TEXT)"
    return f"CAST({value} AS {column.type_sql})"
