"""Scores a query's rows as they stream in, for queries that do not filter or group by the scores.

That spares DuckDB a call into Python for each small batch, and a server a table of the scores.
What is computed from the scores, and the order of the rows, is left to a second, local query.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from oml.engines.base import Engine
from oml.engines.batches import threaded_map
from oml.sql.expressions import (
    Call,
    Constant,
    Expr,
    Field,
    Position,
    Score,
    ScoreOutput,
    SortKey,
    walk,
)
from oml.sql.kernels import rows_per_batch, run_scorer
from oml.sql.plan import Query, Rows, Scan, Stage
from oml.sql.types import Type

# The table that the second query reads.
SCORED = Scan("oml_scored", keeps_order=True)
_PLACE = Field(Type.INTEGER, SCORED, "place")
_PIECE_BYTES = 2**23
# These come back from Arrow as they went.
_SIMPLE = (Type.BOOLEAN, Type.INTEGER, Type.FLOAT, Type.TEXT)

# Runs the second query, given the rows of `SCORED`.
_Run = Callable[[pa.Table, Query], pa.Table]


@dataclass(frozen=True)
class ClientScores:
    """`source` gives the scorer's inputs, and then the other columns that are needed."""

    source: Query
    score: Score
    columns: tuple[Expr, ...]
    order: tuple[SortKey, ...]
    # The outputs and the other columns, and what is computed from them, over `SCORED`.
    moved: dict[Expr, Expr]

    @classmethod
    def of(cls, query: Query) -> "ClientScores | None":
        """None if the engine needs the scores itself."""
        rows = query.rows
        order = rows.ordering if query.ordered and not rows.comes_in_order else ()
        wanted = [*query.columns, *(key.expr for key in order)]
        nodes = list(walk(wanted, children=lambda e: () if isinstance(e, Score) else e.children))
        scores = [expr for expr in nodes if isinstance(expr, Score)]
        if len(scores) != 1:
            return None
        [score] = scores
        # A stage, such as a limit, may have sorted its rows by the score already.
        stage_order = [key.expr for key in rows.ordering] if isinstance(rows.source, Stage) else []
        # To sort, all outputs are held at once, though the result may need only the largest.
        holds_too_much = order and score.scorer.n_outputs > 2 * len(query.columns)
        if (
            not score.inputs
            or holds_too_much
            or score in walk([*rows.all_conditions, *stage_order])
        ):
            return None
        scored: dict[Expr, None] = {score: None}
        for expr in nodes:
            if any(child in scored for child in expr.children):
                scored[expr] = None
        calls = [expr for expr in scored if not isinstance(expr, Score | ScoreOutput)]
        read = [*(arg for call in calls for arg in call.children), *(key.expr for key in order)]
        read = [expr for expr in read if expr not in scored and not isinstance(expr, Constant)]
        if not all(isinstance(c, Call) for c in calls) or any(e.type not in _SIMPLE for e in read):
            return None
        plain = dict.fromkeys([*(c for c in query.columns if c not in scored), *read])
        held = [*plain, *(expr for expr in scored if isinstance(expr, ScoreOutput))]
        moved: dict[Expr, Expr] = {e: Field(e.type, SCORED, f"c{i}") for i, e in enumerate(held)}
        for call in calls:
            args = tuple(a if isinstance(a, Constant) else moved[a] for a in call.children)
            moved[call] = replace(call, args=args)  # type: ignore[call-arg]
        source = rows.select([*score.inputs, *plain], ordered=query.ordered and not order)
        return cls(source, score, query.columns, order, moved)

    def pieces(self, engine: Engine, run: _Run) -> Generator[pa.Table, None, None]:
        """The query's result in pieces; none if it is empty."""
        piece, n_bytes = [], 0
        with closing(engine.stream(self.source, rows_per_batch(len(self.source.columns)))) as rows:
            for batch in threaded_map(self._scored, filter(len, rows), engine.n_threads):
                piece.append(batch)
                n_bytes += batch.get_total_buffer_size()
                if n_bytes > _PIECE_BYTES and not self.order:
                    yield self._result(pa.Table.from_batches(piece), run)
                    piece, n_bytes = [], 0
        if piece:
            yield self._result(pa.Table.from_batches(piece), run)

    def _scored(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A batch of `source` as one of `SCORED`."""
        n_inputs = len(self.score.inputs)
        outputs = run_scorer(self.score.scorer, batch.select(range(n_inputs)))
        arrays = [batch.column(place) for place in range(n_inputs, batch.num_columns)]
        arrays += [outputs[expr.index] for expr in self.moved if isinstance(expr, ScoreOutput)]
        return pa.record_batch(arrays, names=[f"c{i}" for i in range(len(arrays))])

    def _result(self, table: pa.Table, run: _Run) -> pa.Table:
        columns = [self.moved[column] for column in self.columns]
        found: dict[Expr, pa.ChunkedArray] = {
            c: table[c.name] for c in columns if isinstance(c, Field)
        }
        computed = list(dict.fromkeys(column for column in columns if column not in found))
        if self.order:
            order = tuple(
                key._replace(expr=self.moved.get(key.expr, key.expr)) for key in self.order
            )
            table = table.append_column(_PLACE.name, [np.arange(len(table))])
            query = Rows(SCORED, (), order=order).select([_PLACE, *computed])
            places, *values = run(table, query).columns
            found = {column: own.take(places) for column, own in found.items()}
        else:
            # The key restores the order where a long lookup has become a join.
            rows = Rows(SCORED, (Position(Type.INTEGER),))
            values = run(table, rows.select(computed)).columns if computed else []
        found.update(zip(computed, values, strict=True))
        return pa.table([found[c] for c in columns], [f"o{i}" for i in range(len(columns))])
