"""Runs plans on Spark."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from oml.engines.base import (
    Blocks,
    Engine,
    Outcome,
    Parameters,
    Relation,
    RelationKind,
    stored_names,
)
from oml.engines.composed import Text, scan_of
from oml.engines.errors import DatabaseError
from oml.engines.limits import memory_limit, thread_limit
from oml.engines.spark.applying import Applied, Task, run_on_groups
from oml.engines.spark.catalog import Catalog, InView
from oml.engines.spark.executors import Executors, count_slots
from oml.engines.spark.objects import FolderObjects
from oml.engines.spark.positions import stored_in_order
from oml.engines.spark.schema import POSITION, field, for_spark, positioned, types_of
from oml.engines.spark.session import Session
from oml.engines.spark.temporary import Temporary, kept
from oml.engines.spark.unsorted import Unsorted
from oml.sql.dialects import Spark
from oml.sql.expressions import Constant, Field
from oml.sql.plan import Query, Rows

# Answers from the executors grow with this, and must pass through the driver's JVM.
_MEMORY_BUDGET = 2**29
# Smaller pushed data stays inside the plan, where most queries on it need no Spark job.
_INLINE_CELLS = 100_000


class SparkEngine(Engine):
    dialect = Spark()
    embedded = False
    distributed = True
    changes_rows = False

    def __init__(
        self, dsn: str | None, spark: Any = None, store: str | os.PathLike[str] | None = None
    ) -> None:
        super().__init__()
        self.objects = FolderObjects(store)
        self.memory_budget = min(memory_limit() or _MEMORY_BUDGET, _MEMORY_BUDGET)
        self.n_threads = thread_limit() or os.cpu_count() or 1
        self._temporary = Temporary()
        self._catalog = Catalog(self._temporary)
        self._executors = Executors(self._temporary)
        self._session = Session(dsn, spark)
        with self._spark() as session:
            self.user = (session.sql("SELECT current_user()").collect()[0][0] or "oml").upper()

    def fetch(self, query: Query) -> pa.Table:
        with self._spark() as spark:
            return self._plan(spark, query).fetch()

    def stream(self, query: Query, batch_rows: int) -> Generator[pa.RecordBatch, None, None]:
        with self._spark() as spark:
            yield from self._executors.stream(self._plan(spark, query).sorted(), batch_rows)

    @contextmanager
    def blocks(
        self, query: Query, pack: Callable[[pa.RecordBatch], bytes], batch_rows: int
    ) -> Iterator[Blocks]:
        with self._spark() as spark:
            frame = self._plan(spark, query._replace(ordered=False)).frame
            with self._executors.blocks(frame, pack, batch_rows) as blocks:
                yield blocks

    def apply(self, query: Query, keys: Sequence[int], task: Task, n_tasks: int | None) -> Applied:
        """See `run_on_groups`. By default there is a task for each of the executors' cores."""
        with self._spark() as spark:
            self._executors.probe(spark)
            plan = self._plan(spark, query)
            output = run_on_groups(plan, keys, task, n_tasks or count_slots(spark))
        return Applied(output, self._spark, self._managed)

    def push(self, table: pa.Table) -> Relation:
        columns = [*map(for_spark, table.column_names, table.columns), np.arange(len(table)) + 1]
        numbered = pa.table(columns, names=[*stored_names(table.num_columns), POSITION])
        with self._spark() as spark:
            # Spark Connect infers no schema from an empty table.
            frame = spark.createDataFrame(numbered, from_arrow_schema(numbered.schema, True))
            if len(numbered) * numbered.num_columns > _INLINE_CELLS:
                frame = kept(frame.coalesce(count_slots(spark)))
            relation = self._managed(frame, table.column_names)
        for column, values in zip(relation.columns, table.columns, strict=True):
            self._holds_null[cast(Field, column)] = values.null_count > 0
        return relation

    def materialize(self, query: Query, names: Sequence[str]) -> Relation:
        with self._spark() as spark:
            return self._managed(stored_in_order(self._plan(spark, query).sorted()), names)

    def read(self, path: str, options: dict[str, Any]) -> Relation:
        from oml.engines.spark.files import read_file

        with self._spark() as spark:
            found = read_file(spark, path, options)
            return self.push(found) if isinstance(found, pa.Table) else self._managed(*found)

    def relation_names(self, kind: RelationKind, schema: str | None) -> list[str]:
        with self._spark() as spark:
            return self._catalog.names(spark, kind, schema)

    def relation(self, name: str, schema: str | None) -> Relation | None:
        with self._spark() as spark:
            table = self._catalog.find(spark, name, schema)
            return None if table is None else self._catalog.relation(spark, table)

    def write(
        self, query: Query, names: Sequence[str], table: str, schema: str | None, append: bool
    ) -> int:
        with self._spark() as spark:
            # Rows that were never sorted are written as they are read, with no shuffle.
            plan = self._plan(spark, query._replace(ordered=bool(query.rows.order)))
            rows = plan.sorted().toDF(*names)
            # If a write fails, tasks that outlive it can leave a folder, which blocks the name for
            # good. So whatever can fail in the rows fails first.
            view = self._temporary.add_view(rows if append else kept(rows))
            select = f"SELECT * FROM {view.sql}"
            if append:
                target = self._catalog.find(spark, table, schema)
                spark.sql(f"INSERT INTO {target} BY NAME {select}")
            else:
                self._catalog.create(spark, "TABLE", table, schema, select=select)
                self._warn_if_forgotten(spark, table)
        self._holds_null.clear()
        return -1

    def write_view(
        self, query: Query, names: Sequence[str], view: str, schema: str | None, replace: bool
    ) -> None:
        select = self._compile(query, names, InView(self._catalog, view), kernels=False).sql
        with self._spark() as spark:
            self._catalog.create(spark, "OR REPLACE " * replace + "VIEW", view, schema, select)
            self._warn_if_forgotten(spark, view)
        self._holds_null.clear()

    def create_table(self, table: str, schema: str | None, definition: str) -> None:
        with self._spark() as spark:
            self._catalog.create(spark, "TABLE", table, schema, definition=definition)
            self._warn_if_forgotten(spark, table)

    def overwrite(self, query: Query, table: str, schema: str | None) -> None:
        with self._spark() as spark:
            names = stored_names(len(query.columns))
            view = self._temporary.add_view(self._plan(spark, query).sorted().toDF(*names))
            self._catalog.overwrite(spark, table, schema, view.sql)
        self._holds_null.clear()

    def schema_names(self) -> list[str]:
        with self._spark() as spark:
            names = {row[0] for row in spark.sql("SHOW SCHEMAS").collect()}
            return sorted(names - {spark.catalog.currentDatabase()})

    def sql_name(self, name: str, schema: str | None) -> str:
        with self._spark() as spark:
            if (found := self._catalog.find(spark, name, schema)) is None:
                raise ValueError(f"There is no table {name!r}.")
        return found

    def execute(self, statements: Sequence[Text]) -> int:
        with self._spark() as spark:
            for text in statements:
                spark.sql(self._compile(text).sql)
        self._holds_null.clear()
        return -1

    def run_native(self, sql: str, parameters: Sequence[Parameters]) -> Outcome:
        if len(parameters) > 1:
            raise NotImplementedError(
                "Spark has no transactions, so executemany in its own SQL could stop halfway. "
                "Insert with Oracle's dialect, or with oml.create(append=True)."
            )
        self._holds_null.clear()
        with self._spark() as spark:
            [values] = parameters
            args = dict(values) if isinstance(values, Mapping) else list(values)
            frame = spark.sql(sql, args or None)
            if not frame.columns:
                return Outcome()
            table = frame.toDF(*stored_names(len(frame.columns))).toArrow()
            return Outcome(frame.columns, table)

    def native_relation(self, sql: str) -> Relation:
        with self._spark() as spark:
            shape = spark.sql(f"SELECT * FROM ({sql}\n)").schema
        names = stored_names(len(shape))
        text = Text(f"SELECT * FROM ({sql}\n) AS q({', '.join(names)})", is_native=True)
        scan = scan_of(text, keeps_order=True)
        fields = tuple(field(scan, *each) for each in zip(names, types_of(shape), strict=True))
        return Relation(Rows(scan, ()), tuple(shape.names), fields)

    def drop(self, kind: RelationKind, name: str, schema: str | None) -> None:
        with self._spark() as spark:
            spark.sql(f"DROP {kind.upper()} {self._catalog.find(spark, name, schema)}")

    def close(self) -> None:
        # A session that was stopped or lost has dropped them already.
        with suppress(DatabaseError), self._session.use() as spark:
            self._temporary.drop_all(spark)
        self._session.close()

    def _warn_if_forgotten(self, spark: SparkSession, table: str) -> None:
        runs_here = self._session.is_ours and isinstance(spark, SparkSession)
        if runs_here and spark.conf.get("spark.sql.catalogImplementation") == "in-memory":
            warnings.warn(
                f"Spark's catalog is in memory, so it forgets the table {table!r} on "
                "disconnecting. Set spark.sql.catalogImplementation to hive in "
                "spark-defaults.conf, or pass a session of your own as spark=.",
                stacklevel=5,
            )

    def _managed(self, frame: DataFrame, names: Sequence[str]) -> Relation:
        return positioned(self._temporary.add_view(frame), types_of(frame.schema), names)

    def _plan(self, spark: SparkSession, query: Query) -> Unsorted:
        ordering = query.rows.ordering if query.ordered else ()
        order = {f"s{i}": k for i, k in enumerate(ordering) if not isinstance(k.expr, Constant)}
        names = [f"o{i}" for i in range(len(query.columns))]
        columns = (*query.columns, *(key.expr for key in order.values()))
        statement = self._compile(query.rows.select(columns, ordered=False), [*names, *order])
        self._catalog.refresh(spark, statement.scans)
        self._executors.register(spark, statement.scores)
        return Unsorted(spark.sql(statement.sql), names, order, bool(statement.scores))

    @contextmanager
    def _spark(self) -> Iterator[SparkSession]:
        with self._session.use() as spark:
            self._temporary.drop_unused(spark)
            yield spark
