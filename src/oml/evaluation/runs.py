"""Gets rows into score order: in NumPy where they are near and fit, else by the engine."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from oml.evaluation.cases import Cases, floats
from oml.learn import ranking
from oml.learn.ranking import Ordered, Runs
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey

_BATCH_RUNS = 1 << 16
# Peak bytes for a row in each fetched column of a sort.
_SORT_BYTES = 24


def runs_by_segment(
    cases: Cases, n_rows: int, score: Expr, is_positive: Expr
) -> Iterator[Iterator[Runs]]:
    """The runs of each segment in turn. Use up one segment's before asking for the next."""
    n_columns = 1 + bool(cases.weight) + bool(cases.segment)
    if cases.engine.embedded and n_rows * n_columns * _SORT_BYTES <= cases.engine.memory_budget:
        return _sorted_here(cases, score, is_positive)
    return _sorted_by_engine(cases, score, is_positive)


def _sorted_here(cases: Cases, score: Expr, is_positive: Expr) -> Iterator[Iterator[Runs]]:
    weight = [cases.weight.expr] if cases.weight else []

    def one_class(condition: Expr) -> list[Ordered]:
        query = cases.rows.where(condition).select([score, *weight, *cases.segment_codes()], False)
        columns = [floats(column) for column in cases.engine.fetch(query).columns]
        if cases.segment is None:
            return [ranking.order(*columns)]
        codes = columns.pop().astype(np.uint16)
        ends = np.bincount(codes, minlength=len(cases.segments)).cumsum()
        grouped = np.argsort(codes, kind="stable")
        parts = [np.split(column[grouped], ends[:-1]) for column in columns]
        return [ranking.order(*segment) for segment in zip(*parts, strict=True)]

    with ThreadPoolExecutor(min(2, cases.engine.n_threads)) as pool:
        positives, negatives = pool.map(one_class, [is_positive, fn.not_(is_positive)])
    return map(ranking.merge, positives, negatives)


def _sorted_by_engine(cases: Cases, score: Expr, is_positive: Expr) -> Iterator[Iterator[Runs]]:
    groups = cases.rows.grouped(*cases.segment_codes(), score)
    *code, value = groups.key
    sums = [fn.aggregate("sum", weight) for weight in cases.class_weights(is_positive)]
    ordered = groups.sorted(*map(SortKey, code), SortKey(value, ascending=False))

    def pieces() -> Iterator[tuple[float, Runs]]:
        query = ordered.select([value, *sums, *code])
        with closing(cases.engine.stream(query, _BATCH_RUNS)) as batches:
            for batch in filter(len, batches):
                columns = [floats(column) for column in batch.columns]
                codes = columns.pop() if code else np.zeros(len(batch))
                starts = np.flatnonzero(np.diff(codes, prepend=-1))
                for start, end in itertools.pairwise([*starts, len(batch)]):
                    yield codes[start], Runs(*(column[start:end] for column in columns))

    for _, segment in itertools.groupby(pieces(), key=lambda piece: piece[0]):
        yield (runs for _, runs in segment)
