"""Chooses the form that a query's scores take."""

from contextlib import closing
from typing import cast
from weakref import WeakSet

import pyarrow as pa

from oml.engines.base import Engine
from oml.engines.client_scores import ClientScores
from oml.engines.duck.engine import DuckDBEngine
from oml.engines.limits import scores_in_client
from oml.sql.dialects import Postgres
from oml.sql.dialects.postgres_forms import PostgresForFewRows, PostgresWithoutScores
from oml.sql.expressions import Score, walk
from oml.sql.kernels import NoSqlForm, of_numbers
from oml.sql.plan import Group, Limit, Query, Rows, Scan, Stage
from oml.sql.tree_table import Walkable

_FEW_ROWS = 1000


class Scoring:
    def __init__(self) -> None:
        self._in_client = scores_in_client()
        self.dialect = PostgresWithoutScores() if self._in_client else Postgres()
        self._small_tables: WeakSet[Scan] = WeakSet()

    def note_size(self, table: Rows, n_rows: int) -> None:
        if n_rows <= _FEW_ROWS:
            self._small_tables.add(cast(Scan, table.source))

    def dialect_for(self, rows: Rows, for_many: Postgres | None) -> Postgres:
        if self._in_client:
            return self.dialect
        return PostgresForFewRows() if self._are_few(rows) else for_many or self.dialect

    def in_client(self, engine: Engine, query: Query) -> pa.Table | None:
        """The result, if it has rows, and scores that the server would only hand back."""
        scores = ClientScores.of(query)
        if scores is None or (not self._in_client and self._has_sql_form(scores.score)):
            return None
        with closing(DuckDBEngine(None)) as local:
            pieces = list(scores.pieces(engine, local.over))
        return pa.concat_tables(pieces) if pieces else None

    def _has_sql_form(self, score: Score) -> bool:
        try:
            score = of_numbers(score)
            # Trees have one, and take long to write.
            return isinstance(score.scorer, Walkable) or bool(self.dialect.score_outputs(score))
        except NoSqlForm:
            return False

    def _are_few(self, rows: Rows) -> bool:
        """Whether only a few rows can get scores."""
        source = rows.source
        if not isinstance(source, Stage | Group):
            return source in self._small_tables
        inner = source.rows
        if isinstance(source, Limit) and source.count <= _FEW_ROWS:
            picking = walk([*inner.conditions, *(key.expr for key in inner.ordering)])
            if isinstance(inner.source, Scan) and not any(isinstance(e, Score) for e in picking):
                return True
        return self._are_few(inner)
