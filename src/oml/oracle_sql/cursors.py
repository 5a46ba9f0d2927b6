"""A DB-API cursor on the one connection."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import pyarrow as pa

from oml.core.connection import current_engine
from oml.engines.base import Engine, Outcome, Parameters
from oml.oracle_sql import plsql, scripts
from oml.oracle_sql.errors import SqlDialect, Unsupported, check_dialect, unsupported

_BATCH_ROWS = 4096
_COMMIT = r"(commit|end)(\s+(work|transaction))?"
_ROLLBACK = r"(rollback|abort)(\s+(work|transaction))?"
# The connections on which a cursor has changed rows since the last commit.
_changed: WeakSet[Engine] = WeakSet()


class Description(NamedTuple):
    """`type_code` is the name of Oracle's type; in the engine's own SQL it is None."""

    name: str
    type_code: str | None
    display_size: None = None
    internal_size: None = None
    precision: None = None
    scale: None = None
    null_ok: bool = True


class Connection:
    """Each statement is committed as it ends."""

    autocommit = True

    def __init__(self, dialect: SqlDialect) -> None:
        self._dialect = dialect
        self._engine = current_engine()

    def cursor(self) -> "Cursor":
        return Cursor(self)

    def commit(self) -> None:
        _changed.discard(self._engine)

    def rollback(self) -> None:
        """It undoes nothing, so it raises if any cursor has changed rows since `commit`."""
        if self._engine in _changed:
            raise Unsupported(
                "ROLLBACK is not supported: each statement was committed as it ended, and its "
                "changes stay."
            )


class Cursor:
    """With `most_rows`, a query in Oracle's SQL stops after so many."""

    def __init__(self, connection: Connection, most_rows: int | None = None) -> None:
        self.connection = connection
        self._most_rows = most_rows
        self.arraysize = 100
        self.description: list[Description] | None = None
        # The rows that a statement changed, or that have been fetched.
        self.rowcount = -1
        self._rows: Iterator[tuple[Any, ...]] | None = None
        self._closed = False

    def execute(
        self, statement: str, parameters: Parameters | None = None, **named: Any
    ) -> Self | None:
        """Binds are a sequence, a dict or keywords. A query gives the cursor, to iterate over."""
        if parameters is not None and named:
            raise ValueError("Give the binds as one sequence or dict, or as keywords; not both.")
        self._run(statement, [named or () if parameters is None else parameters], many=False)
        return None if self.description is None else self

    def executemany(self, statement: str, parameters: Iterable[Parameters]) -> None:
        """Run INSERT, UPDATE or DELETE for each set of binds: for all of them, or for none."""
        if hasattr(parameters, "itertuples"):
            parameters = parameters.itertuples(index=False, name=None)
        self._run(statement, list(parameters), many=True)

    def _run(self, statement: str, parameters: Sequence[Parameters], many: bool) -> None:
        self._check_open()
        self.description, self._rows, self.rowcount = None, None, -1
        for kind in set(map(type, parameters)):
            if issubclass(kind, str | bytes) or not hasattr(kind, "__len__"):
                raise TypeError(f"Binds come in a tuple, a list or a dict, not a {kind.__name__}.")
        outcome = self._outcome(statement, parameters, many)
        self.rowcount = outcome.count_of_rows
        if outcome.rows is None:
            if outcome.count_of_rows:
                _changed.add(self.connection._engine)
            return
        types = outcome.types or repeat(None)
        self.description = list(map(Description, outcome.names, types))
        self._rows, self.rowcount = _as_tuples(outcome.rows), 0

    def _outcome(self, statement: str, parameters: Sequence[Parameters], many: bool) -> Outcome:
        connection = self.connection
        is_native = connection._dialect == "native"
        if not (is_native and isinstance(statement, str) and scripts.statements(statement)):
            statement = scripts.only_statement(statement)
        words = scripts.without_comments(statement).strip("; \t\r\n").lower()
        if re.fullmatch(_COMMIT, words):
            connection.commit()
        elif re.fullmatch(_ROLLBACK, words):
            connection.rollback()
        elif is_native and re.fullmatch(r"(begin|start)(\s[^;]*)?", words):
            raise unsupported("A transaction over several calls", "Each is committed as it ends.")
        elif is_native and parameters:
            return connection._engine.run_native(statement, parameters)
        elif not is_native and scripts.is_block(statement):
            plsql.run_block(statement)
        elif not is_native:
            from oml.oracle_sql import running

            return running.run(connection._engine, statement, parameters, many, self._most_rows)
        return Outcome(count_of_rows=0)

    def fetchone(self) -> tuple[Any, ...] | None:
        row = next(self._unfetched(), None)
        self.rowcount += row is not None
        return row

    def fetchmany(self, size: int | None = None) -> list[tuple[Any, ...]]:
        return self._fetch(self.arraysize if size is None else size)

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self._fetch(None)

    def _fetch(self, count: int | None) -> list[tuple[Any, ...]]:
        rows = list(islice(self._unfetched(), count))
        self.rowcount += len(rows)
        return rows

    def _unfetched(self) -> Iterator[tuple[Any, ...]]:
        self._check_open()
        if self._rows is None:
            raise ValueError("There are no rows to fetch: the last statement was not a query.")
        return self._rows

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Any, ...]:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def setinputsizes(self, *sizes: Any, **named: Any) -> None:
        """A hint for drivers' buffers, which changes no result."""

    def close(self) -> None:
        self._closed, self._rows = True, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("The cursor is closed. Get another from oml.cursor().")


def cursor(dialect: SqlDialect = "oracle") -> Cursor:
    """A cursor for Oracle's SQL, or for the engine's own with `dialect="native"`.

    >>> oml.cursor().execute("SELECT :a / 2 FROM dual", a=3).fetchall()
    [(1.5,)]
    """
    check_dialect(dialect)
    return Connection(dialect).cursor()


def _as_tuples(rows: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(rows, list):
        return iter(rows)
    batches = (map(_as_list, batch.columns) for batch in rows.to_batches(_BATCH_ROWS))
    return chain.from_iterable(zip(*columns, strict=True) for columns in batches)


def _as_list(values: pa.Array) -> list[Any]:
    if values.type == pa.timestamp("ns"):
        with suppress(pa.ArrowInvalid):  # a datetime has no nanoseconds
            values = values.cast(pa.timestamp("us"))
    # NumPy makes Python objects many times as fast as Arrow does.
    is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    if is_number and values.null_count:
        objects = values.fill_null(0).to_numpy().astype(object)
        objects[values.is_null().to_numpy(zero_copy_only=False)] = None
        return objects.tolist()
    if is_number or values.type in (pa.string(), pa.large_string(), pa.timestamp("us")):
        return values.to_numpy(zero_copy_only=False).tolist()
    return values.to_pylist()
