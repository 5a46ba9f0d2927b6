"""The sums that DeLong's paired test needs, in bounded memory.

A row's placement is the weight of the other class that is scored above it; ties count half.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from oml.engines.batches import threaded_map
from oml.engines.scratch import scratch_file
from oml.evaluation.cases import Cases, Census, floats
from oml.learn import ranking
from oml.learn.ranking import Floats
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey

# The first score is ranked once for so many others.
_OTHERS_AT_ONCE = 3
# Peak bytes for a row: in each fetched column, and in the ranking of each score.
_COLUMN_BYTES, _RANKING_BYTES = 24, 56


def paired_squares(
    census: Census, first: Expr, others: Sequence[Expr], is_positive: Expr
) -> Floats:
    """(n_others, 2): for each class, the weighted sum of squared gaps from `first`'s placements."""
    cases = census.cases
    if not cases.engine.embedded:
        return np.array([_by_engine(cases, first, other, is_positive) for other in others])
    groups = (others[at : at + _OTHERS_AT_ONCE] for at in range(0, len(others), _OTHERS_AT_ONCE))
    return np.array(
        [row for group in groups for row in _here(census, [first, *group], is_positive)]
    )


def _by_engine(cases: Cases, first: Expr, second: Expr, is_positive: Expr) -> Floats:
    positive, negative = cases.class_weights(is_positive)

    def placement(score: Expr, weight: Expr) -> Expr:
        # A running sum takes in all of the row's ties, so half of them come off again.
        down_to = fn.window("sum", cases.rows, weight, order=[SortKey(score, ascending=False)])
        tied = fn.window("sum", cases.rows, weight, partition=[score])
        return fn.subtract(down_to, fn.multiply(tied, 0.5))

    squares = []
    for own, opposite in ((positive, negative), (negative, positive)):
        gap = fn.subtract(placement(first, opposite), placement(second, opposite))
        squares.append(fn.aggregate("sum", fn.multiply(own, fn.multiply(gap, gap))))
    return np.array(cases.engine.aggregate(cases.rows.windowed(), squares))


def _here(census: Census, scores: Sequence[Expr], is_positive: Expr) -> Floats:
    cases, engine = census.cases, census.cases.engine
    query = cases.rows.select([*cases.class_weights(is_positive), *scores], ordered=False)
    row_bytes = _COLUMN_BYTES * len(query.columns) + _RANKING_BYTES * 2
    batch_rows = max(engine.memory_budget // row_bytes, 1)
    n_threads = min(2, engine.n_threads)
    if census.n_rows > batch_rows:
        with closing(engine.stream(query, batch_rows)) as batches, scratch_file() as file:
            return _in_batches(filter(len, batches), file, batch_rows, n_threads)
    positives, negatives, *columns = map(floats, engine.fetch(query).columns)
    placed = threaded_map(lambda c: ranking.placements(c, positives, negatives), columns, n_threads)
    return _squares(positives, negatives, placed)


def _squares(positives: Floats, negatives: Floats, placed: Iterable[Floats]) -> Floats:
    placed = iter(placed)
    first = next(placed)
    gaps = (np.square(own - first) for own in placed)
    return np.array([[(positives * gap).sum(), (negatives * gap).sum()] for gap in gaps])


@dataclass(frozen=True, eq=False)
class _Stored:
    """An array in a scratch file. It is not mapped: mapped pages would count as our memory."""

    file: IO[bytes]
    offset: int
    length: int
    # Of one row, which may be an array itself.
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, file: IO[bytes], values: np.ndarray) -> Self:
        row = np.dtype((values.dtype, values.shape[1:]))
        stored = cls(file, file.seek(0, os.SEEK_END), len(values), row)
        stored.write(values)
        return stored

    def after(self, n_rows: int) -> Self:
        offset = self.offset + n_rows * self.dtype.itemsize
        return replace(self, offset=offset, length=self.length - n_rows)

    def read(self, most: int | None = None) -> np.ndarray:
        self.file.seek(self.offset)
        n_rows = self.length if most is None else min(most, self.length)
        return np.frombuffer(self.file.read(n_rows * self.dtype.itemsize), self.dtype)

    def write(self, values: np.ndarray) -> None:
        self.file.seek(self.offset)
        self.file.write(np.ascontiguousarray(values).data)


class _Batch(NamedTuple):
    positives: _Stored
    negatives: _Stored
    # For each score: the batch's runs, (n_runs, 3), and the run of each row.
    runs: Sequence[_Stored]
    run_of_row: Sequence[_Stored]

    def squares(self) -> Floats:
        """Once the runs are placed."""
        positives, negatives = self.positives.read(), self.negatives.read()
        other_class = 1 + (positives > 0)
        pairs = zip(self.runs, self.run_of_row, strict=True)
        placed = (runs.read()[run_of_row.read(), other_class] for runs, run_of_row in pairs)
        return _squares(positives, negatives, placed)


def _in_batches(
    batches: Iterable[pa.RecordBatch], file: IO[bytes], batch_rows: int, n_threads: int
) -> Floats:
    """An external sort, since DuckDB cannot spill the windows that would do this in SQL."""

    def store(batch: pa.RecordBatch) -> _Batch:
        positives, negatives, *columns = map(floats, batch.columns)
        ranked = threaded_map(
            lambda c: ranking.runs_of(c, positives, negatives), columns, n_threads
        )
        runs, run_of_row = zip(
            *((_Stored.of(file, np.column_stack(r)), _Stored.of(file, at)) for r, at in ranked),
            strict=True,
        )
        return _Batch(_Stored.of(file, positives), _Stored.of(file, negatives), runs, run_of_row)

    stored = list(map(store, batches))
    for runs in zip(*(batch.runs for batch in stored), strict=True):
        _place(runs, max(batch_rows // len(stored), 1))
    return np.sum([batch.squares() for batch in stored], axis=0)


def _place(batches: Sequence[_Stored], n_held: int) -> None:
    """Merge the batches' runs, and overwrite each run's weights with those above it in them all."""
    heads = [(runs, runs.read(n_held)) for runs in batches]
    above = np.zeros(2)
    while heads:
        # No run that is still unread scores as high as this.
        floor = max(head[-1, 0] for _, head in heads)
        counts = [int(np.count_nonzero(head[:, 0] >= floor)) for _, head in heads]
        slab = np.concatenate([head[:n] for (_, head), n in zip(heads, counts, strict=True)])
        merged, run_of_row = ranking.runs_of(*slab.T.copy())
        slab[:, 1:] = merged.weights_above().T[run_of_row] + above
        above += merged.positives.sum(), merged.negatives.sum()
        for at, part in enumerate(np.split(slab, np.cumsum(counts)[:-1])):
            if len(part):
                heads[at][0].write(part)
                rest = heads[at][0].after(len(part))
                heads[at] = rest, rest.read(n_held)
        heads = [(runs, head) for runs, head in heads if runs.length]
