"""Gets rows into score order: in NumPy where they are near and fit, else by the engine."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from oml.evaluation.cases import Cases, Census, floats
from oml.learn import ranking
from oml.learn.ranking import Floats, Ordered, Runs
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey

_BATCH_RUNS = 1 << 16
# Peak bytes for a row: in each fetched column of a sort, and for the placements of a pair.
_SORT_BYTES, _PAIR_BYTES = 24, 160


def runs_by_segment(
    cases: Cases, n_rows: int, score: Expr, is_positive: Expr
) -> Iterator[Iterator[Runs]]:
    """The runs of each segment in turn. Use up one segment's before asking for the next."""
    n_columns = 1 + bool(cases.weight) + bool(cases.segment)
    if _fits(cases, n_rows * n_columns * _SORT_BYTES):
        return _sorted_here(cases, score, is_positive)
    return _sorted_by_engine(cases, score, is_positive)


def paired_squares(census: Census, first: Expr, second: Expr, is_positive: Expr) -> Floats:
    """The weighted sum of squared gaps between two scores' placements, for each class."""
    cases = census.cases
    if not _fits(cases, census.n_rows * _PAIR_BYTES):
        return _paired_by_engine(cases, first, second, is_positive)
    columns = [first, second, *_class_weights(cases, is_positive)]
    one, other, *sides = map(floats, cases.engine.fetch(cases.rows.select(columns, False)).columns)
    gaps = ranking.placements(one, *sides) - ranking.placements(other, *sides)
    return np.array([(side * gaps**2).sum() for side in sides])


def _fits(cases: Cases, n_bytes: int) -> bool:
    return cases.engine.embedded and n_bytes <= cases.engine.memory_budget


def _class_weights(cases: Cases, is_positive: Expr) -> list[Expr]:
    weight = cases.weighed()
    return [fn.case([(is_positive, weight)], 0.0), fn.case([(is_positive, 0.0)], weight)]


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
    sums = [fn.aggregate("sum", weight) for weight in _class_weights(cases, is_positive)]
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


def _paired_by_engine(cases: Cases, first: Expr, second: Expr, is_positive: Expr) -> Floats:
    positive, negative = _class_weights(cases, is_positive)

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
