"""Runs plans on DuckDB."""

import threading
import uuid
import weakref
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from typing import Any, cast, get_args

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
from oml.engines.client_scores import SCORED, ClientScores
from oml.engines.composed import Composed, Text, scan_of
from oml.engines.duck import native
from oml.engines.duck.database import LASTING, Access, Cursor, Database
from oml.engines.duck.interrupting import Interruptible
from oml.engines.duck.kernels import Kernels
from oml.engines.duck.messages import database_error
from oml.engines.duck.objects import DuckDBObjects
from oml.engines.duck.schema import describe
from oml.engines.files import ReadOptions, load_file
from oml.engines.files.parquet import ParquetFiles, is_parquet
from oml.sql.compiler import Statement
from oml.sql.dialects import DuckDB
from oml.sql.expressions import Expr, Field
from oml.sql.plan import Query, Rows, Scan
from oml.sql.types import Type


class _InView(DuckDB):
    """A stored view must work under whatever name its file is opened."""

    def table(self, scan: Scan, read: Collection[Expr], in_order: bool) -> str:
        return scan.sql.removeprefix(f"{LASTING}.")


class DuckDBEngine(Engine):
    dialect = DuckDB()
    embedded = True

    def __init__(self, path: Path | None, shared: bool = False) -> None:
        super().__init__()
        self._database = Database(path, shared)
        self._kernels = Kernels(self._database)
        # Garbage collection can strike inside any query, so it only queues the drop.
        self._unused_tables: SimpleQueue[str] = SimpleQueue()
        self._parquet: weakref.WeakKeyDictionary[Scan, ParquetFiles] = weakref.WeakKeyDictionary()
        self._queries = Interruptible()
        # Two transactions that make one schema would conflict.
        self._writing = threading.Lock()
        self.objects = DuckDBObjects(self._database)
        self.user = self._database.user
        self.memory_budget = self._database.memory_budget
        self.n_threads = self._database.n_threads
        if not shared:
            self.relation_names("table", None)  # a bad file fails now, not at first use

    def fetch(self, query: Query) -> pa.Table:
        if (scores := ClientScores.of(query)) and (pieces := list(scores.pieces(self, self.over))):
            return pa.concat_tables(pieces)
        with self._prepared(query) as (cursor, sql):
            return self._table(cursor, sql)

    def over(self, scored: pa.Table, query: Query) -> pa.Table:
        """The result of a query that reads `scored` as `SCORED`."""
        with self._prepared(query) as (cursor, sql):
            cursor.register(SCORED.sql, scored)
            return self._table(cursor, sql)

    def _table(self, cursor: Cursor, sql: str) -> pa.Table:
        return self._queries.run(cursor, lambda: cursor.sql(sql).to_arrow_table())

    def stream(self, query: Query, batch_rows: int) -> Generator[pa.RecordBatch, None, None]:
        if (scores := ClientScores.of(query)) and not scores.order:
            with closing(scores.pieces(self, self.over)) as pieces:
                for piece in pieces:
                    yield from piece.to_batches(batch_rows)
            return
        with self._prepared(query) as (cursor, sql):
            try:
                yield from self._queries.iterate(
                    cursor, lambda: cursor.sql(sql).to_arrow_reader(batch_rows)
                )
            except OSError as error:  # how Arrow passes on DuckDB's errors
                raise database_error(error) from error

    def push(self, table: pa.Table) -> Relation:
        return self._stored([table], table.column_names)

    def _stored(self, pieces: Iterable[pa.Table], names: Sequence[str]) -> Relation:
        def load(table: str) -> Sequence[str]:
            verb = f"CREATE TABLE {table} AS"
            for piece in pieces:
                cursor.register("pushed", piece.rename_columns(stored_names(len(names))))
                self._queries.run(cursor, partial(cursor.execute, f"{verb} SELECT * FROM pushed"))
                verb = f"INSERT INTO {table}"
            return names

        with self._cursor() as cursor:
            return self._managed(cursor, load)

    def materialize(self, query: Query, names: Sequence[str]) -> Relation:
        scores = ClientScores.of(query)
        # Arrow would not bring every other type back as it was.
        if scores and not scores.order and all(c.type is not Type.OTHER for c in query.columns):
            with closing(scores.pieces(self, self.over)) as pieces:
                if (first := next(pieces, None)) is not None:
                    return self._stored(chain([first], pieces), names)

        def load(name: str) -> Sequence[str]:
            self._queries.run(cursor, lambda: cursor.execute(f"CREATE TABLE {name} AS {sql}"))
            return names

        with self._prepared(query, stored_names(len(names))) as (cursor, sql):
            return self._managed(cursor, load)

    def read(self, path: str, options: dict[str, Any]) -> Relation:
        parsed = ReadOptions(**options)
        with self._cursor() as cursor:
            if not is_parquet(path):
                load = partial(load_file, cursor, path)
                return self._managed(
                    cursor, lambda table: self._queries.run(cursor, lambda: load(table, parsed))
                )
            files = ParquetFiles.at(path, parsed)
            scan = Scan(files.sql, keeps_order=True)
            self._parquet[scan] = files
            relation = describe(cursor, scan)
        # Columns past the files' own come from `key=value` folders.
        return relation._replace(names=(*files.names, *relation.names[len(files.names) :]))

    def relation_names(self, kind: RelationKind, schema: str | None) -> list[str]:
        if not self._database.exists:
            return []
        sql = (
            f"SELECT {kind}_name FROM duckdb_{kind}s() WHERE database_name = '{LASTING}' "
            f"AND lower(schema_name) = lower({self.dialect.text(schema or 'main')})"
        )
        with self._cursor("read") as cursor:
            return sorted(name for (name,) in cursor.execute(sql).fetchall())

    def relation(self, name: str, schema: str | None) -> Relation | None:
        for kind in get_args(RelationKind):
            for stored_name in self.relation_names(kind, schema):
                if stored_name.encode().lower() == name.encode().lower():  # ASCII case, as DuckDB
                    scan = Scan(self._lasting(stored_name, schema), keeps_order=kind == "table")
                    with self._cursor("read") as cursor:
                        return describe(cursor, scan)
        return None

    def write(
        self, query: Query, names: Sequence[str], table: str, schema: str | None, append: bool
    ) -> int:
        target = self._lasting(table, schema)
        verb = f"INSERT INTO {target} BY NAME" if append else f"CREATE TABLE {target} AS"
        statement = self._ready(query, names)
        return self._transact([f"{verb} {statement.sql}"], schema, statement.scans)

    def write_view(
        self, query: Query, names: Sequence[str], view: str, schema: str | None, replace: bool
    ) -> None:
        statement = self._compile(query, names, _InView(), kernels=False)
        if not all(isinstance(s, Composed) or s.sql.startswith(LASTING) for s in statement.scans):
            raise temporary_data(view)
        target = self._lasting(view, schema)
        create = f"CREATE {'OR REPLACE ' * replace}VIEW {target} AS {statement.sql}"
        # A view that came to read itself would be stored, in place of one that works.
        self._transact([f"USE {LASTING}", create, f"DESCRIBE {target}"], schema)

    def create_table(self, table: str, schema: str | None, definition: str) -> None:
        self._transact([f"CREATE TABLE {self._lasting(table, schema)} ({definition})"], schema)

    def schema_names(self) -> list[str]:
        if not self._database.exists:
            return []
        sql = f"SELECT schema_name FROM duckdb_schemas() WHERE database_name = '{LASTING}'"
        with self._cursor("read") as cursor:
            return sorted(name for (name,) in cursor.execute(sql).fetchall() if name != "main")

    def sql_name(self, name: str, schema: str | None) -> str:
        return self._lasting(name, schema)

    def execute(self, statements: Sequence[Text]) -> int:
        return self._transact([self._ready(text).sql for text in statements])

    def run_native(self, sql: str, parameters: Sequence[Parameters]) -> Outcome:
        with self._cursor() as cursor:
            writes = native.writes(cursor, sql)
        access: Access | None = "write" if writes else "read" if self._database.exists else None
        with self._writing if writes else nullcontext(), self._cursor(access) as cursor:
            if access is not None:
                cursor.execute(f"USE {LASTING}")
            outcome = self._queries.run(cursor, lambda: native.run(cursor, sql, parameters))
        if writes:
            self._holds_null.clear()
        return outcome

    def native_relation(self, sql: str) -> Relation:
        scan = scan_of(Text(sql, is_native=True), keeps_order=True)
        with self._reading([scan]) as cursor:
            shape = describe(cursor, Scan(f"({sql}\n)", keeps_order=True))
        fields = tuple(replace(cast(Field, field), scan=scan) for field in shape.columns)
        return Relation(Rows(scan, ()), shape.names, fields)

    def _transact(
        self, statements: Sequence[str], schema: str | None = None, scans: Collection[Scan] = ()
    ) -> int:
        """`schema` is made if need be. It gives the number of rows written."""
        with self._writing, self._reading(scans, "write") as cursor:
            cursor.execute("BEGIN")
            if schema is not None:
                quoted = self.dialect.quote(schema)
                cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {LASTING}.{quoted}")
            count = sum(self._queries.run(cursor, partial(_count, cursor, s)) for s in statements)
            cursor.execute("COMMIT")
        self._holds_null.clear()
        return count

    def drop(self, kind: RelationKind, name: str, schema: str | None) -> None:
        self._transact([f"DROP {kind.upper()} {self._lasting(name, schema)}"])

    def close(self) -> None:
        self._database.close()
        self._queries.close()

    def release(self) -> None:
        self._database.release()

    def _lasting(self, name: str, schema: str | None) -> str:
        return f"{LASTING}.{self.dialect.qualified(schema or 'main', name)}"

    def _managed(self, cursor: Cursor, load: Callable[[str], Sequence[str]]) -> Relation:
        """`load` creates the table that it is given, and returns the users' column names."""
        scan = Scan(f"memory.main.oml_{uuid.uuid4().hex}", keeps_order=True)
        weakref.finalize(scan, self._unused_tables.put, scan.sql)
        return describe(cursor, scan, load(scan.sql))

    @contextmanager
    def _prepared(
        self, query: Query, names: Sequence[str] | None = None
    ) -> Iterator[tuple[Cursor, str]]:
        statement = self._ready(query, names)
        with self._reading(statement.scans) as cursor:
            yield cursor, statement.sql

    def _ready(self, query: Query | Text, names: Sequence[str] | None = None) -> Statement:
        statement = self._compile(query, names)
        for scan in statement.scans.intersection(self._parquet):
            self._parquet[scan].check_unchanged()
        self._kernels.register(statement.scores)
        return statement

    @contextmanager
    def _reading(self, scans: Collection[Scan], access: Access | None = None) -> Iterator[Cursor]:
        """A cursor that can read these scans."""
        is_native = any(isinstance(scan, Composed) and scan.text.is_native for scan in scans)
        searches = is_native and self._database.exists
        if access is None and (searches or any(scan.sql.startswith(LASTING) for scan in scans)):
            access = "read"
        with self._cursor(access) as cursor:
            if searches:
                cursor.execute(f"USE {LASTING}")
            yield cursor

    @contextmanager
    def _cursor(self, access: Access | None = None) -> Iterator[Cursor]:
        with self._database.connection() as connection:
            while not self._unused_tables.empty():
                connection.execute(f"DROP TABLE IF EXISTS {self._unused_tables.get()}")
        with self._database.cursor(access) as cursor:
            yield cursor


def _count(cursor: Cursor, sql: str) -> int:
    return sum(row[0] for row in cursor.execute(sql).fetchall() if isinstance(row[0], int))
