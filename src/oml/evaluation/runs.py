"""Gets rows into score order: in NumPy where they are near and fit, else by the engine."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import numpy as np
import pyarrow as pa

from oml.engines.batches import threaded_map
from oml.evaluation.cases import Cases, floats
from oml.learn import ranking
from oml.learn.ranking import Floats, Ordered, Runs
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey

_BATCH_RUNS = 1 << 16
# Peak bytes for a row in each fetched column of a sort.
_SORT_BYTES = 24
# In such columns: what one thread takes to sort a class out of them.
_WORK_COLUMNS = 2

_Result = TypeVar("_Result")


def runs_by_segment(
    cases: Cases, n_rows: int, score: Expr, is_positive: Expr
) -> Iterator[Iterator[Runs]]:
    """The runs of each segment in turn. Use up one segment's before asking for the next."""
    if _room(cases, n_rows) >= 1 + bool(cases.weight) + bool(cases.segment):
        return _sorted_here(cases, score, is_positive)
    return _sorted_by_engine(cases, score, is_positive)


def of_each_class(
    cases: Cases,
    n_rows: int,
    scores: Sequence[Expr],
    place: Expr,
    use: Callable[[int, Iterator[Runs]], _Result],
) -> list[_Result]:
    """`use` of each class's place and its runs against the rest. `place` gives a row's class."""
    weight = [cases.weight.expr] if cases.weight else []
    room = _room(cases, n_rows) - 1 - len(weight)
    n_threads = min(cases.engine.n_threads, room // (2 * _WORK_COLUMNS))
    if n_threads < 1:
        return [
            use(at, runs)
            for at, score in enumerate(scores)
            for runs in runs_by_segment(cases, n_rows, score, fn.compare(place, "=", at))
        ]

    def one_class(
        places: Floats, weights: list[Floats], at: int, score: pa.ChunkedArray
    ) -> _Result:
        columns, is_own = [score.to_numpy(), *weights], places == at
        own, rest = (ranking.order(*(c[side] for c in columns)) for side in (is_own, ~is_own))
        return use(at, ranking.merge(own, rest))

    def some_classes(classes: range) -> list[_Result]:
        query = cases.rows.select([place, *weight, *(scores[at] for at in classes)], False)
        columns = cases.engine.fetch(query).columns
        places, *weights = map(floats, columns[: -len(classes)])
        tasks = zip(classes, columns[-len(classes) :], strict=True)
        return list(threaded_map(lambda task: one_class(places, weights, *task), tasks, n_threads))

    step, classes = room - n_threads * _WORK_COLUMNS, range(len(scores))
    return [found for at in classes[::step] for found in some_classes(classes[at : at + step])]


def _room(cases: Cases, n_rows: int) -> int:
    """How many columns may be fetched to sort them here."""
    return cases.engine.memory_budget // (n_rows * _SORT_BYTES) if cases.engine.embedded else 0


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
