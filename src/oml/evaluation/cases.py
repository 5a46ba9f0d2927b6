"""The rows under evaluation, and a first count of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oml.engines.base import Engine
from oml.evaluation import checks
from oml.learn.ranking import Floats
from oml.sql import functions as fn
from oml.sql.expressions import Expr, Score, walk
from oml.sql.plan import Rows, Scan
from oml.sql.types import Type

MAX_SEGMENTS = 1000
MAX_CLASSES = 1000
# Segments x actual classes x predicted classes.
MAX_CELLS = 2_000_000
FIRST_ROWS = 10_000


class Column(NamedTuple):
    name: str
    expr: Expr

    def as_number(self, role: str) -> "Column":
        if self.expr.type.family is not Type.FLOAT:
            raise TypeError(
                f"The {role} {self.name!r} holds {self.expr.type.value} values. It must be numbers."
            )
        return Column(self.name, fn.cast(self.expr, Type.FLOAT))


@dataclass(frozen=True)
class Cases:
    """Rows, and the column that plays each part. Scores and weights are FLOAT."""

    engine: Engine
    rows: Rows
    target: Column
    prediction: Column | None = None
    scores: tuple[Column, ...] = ()
    weight: Column | None = None
    segment: Column | None = None
    case_id: Column | None = None
    # Once counted: the segment column's values, with None last.
    segments: tuple[Any, ...] = ()

    def settled(self) -> "Cases":
        """The same cases, stored if reading them again would repeat a model's work or a join."""
        parts = (self.target, self.prediction, self.weight, self.segment, self.case_id)
        exprs = list(dict.fromkeys(part.expr for part in (*parts, *self.scores) if part))
        is_scored = any(isinstance(e, Score) for e in walk([*exprs, *self.rows.conditions]))
        if isinstance(self.rows.source, Scan) and not is_scored:
            return self
        query = self.rows.select(exprs, ordered=False)
        stored = self.engine.materialize(query, [f"c{at}" for at in range(len(exprs))])
        moved = dict(zip(exprs, stored.columns, strict=True))

        def move(part: Any) -> Any:
            return part and Column(part.name, moved[part.expr])

        target, prediction, weight, segment, case_id = map(move, parts)
        scores = tuple(map(move, self.scores))
        return Cases(self.engine, stored.rows, target, prediction, scores, weight, segment, case_id)

    def whole(self) -> "Cases":
        """The same rows as one segment."""
        return replace(self, segment=None, segments=())

    def segment_codes(self) -> list[Expr]:
        """Each row's position in `segments`, as the one key to group by; or no key."""
        if self.segment is None:
            return []
        named = [value for value in self.segments if value is not None]
        return [fn.coalesce(fn.index_in(self.segment.expr, named), len(named))]

    def weighed(self, value: Any = 1.0) -> Expr:
        return fn.multiply(self.weight.expr, value) if self.weight else fn.constant(value)

    def class_weights(self, is_positive: Expr) -> list[Expr]:
        """A row's weight as a positive and as a negative. One of them is 0."""
        weight = self.weighed()
        return [fn.case([(is_positive, weight)], 0.0), fn.case([(is_positive, 0.0)], weight)]

    def sums(self, values: Sequence[Expr], *keys: Expr) -> Floats:
        """One row for each group, in order: its keys, then the weighted sums of FLOAT values."""
        groups = self.rows.grouped(*keys)
        sums = [fn.aggregate("sum", self.weighed(value)) for value in values]
        table = self.engine.fetch(groups.select([*groups.key, *sums]))
        return np.column_stack([floats(column) for column in table.columns])


class Key(NamedTuple):
    """A column's distinct values, and the position among them of each cell's value."""

    values: list[Any]
    codes: NDArray[np.intp]


@dataclass(frozen=True)
class Census:
    """The usable rows, counted in cells: one for each value of the keys and segment, in order."""

    cases: Cases
    warnings: list[str]
    n_rows: int
    segment: NDArray[np.intp]
    keys: list[Key]
    weight: Floats
    # The sum of squared weights; for whole-number weights, which mean repeated rows, of weights.
    squares: Floats
    # (n_cells, n_measures): the least and the greatest value of each measure.
    lows: Floats
    highs: Floats
    # (n_cells, n_summed), weighted.
    sums: Floats

    @property
    def means(self) -> Floats:
        """(n_summed, n_cells)."""
        return self.sums.T / self.weight

    @property
    def size(self) -> float:
        """The effective number of rows."""
        return float(self.weight.sum() ** 2 / self.squares.sum())

    def extent(self, measure: int, cells: Any = slice(None)) -> tuple[float, float]:
        low, high = (
            np.fmin.reduce(self.lows[cells, measure]),
            np.fmax.reduce(self.highs[cells, measure]),
        )
        return (0.0, 1.0) if np.isnan(low) else (float(low), float(high))


def take_census(
    cases: Cases,
    keys: Sequence[Column] = (),
    measures: Sequence[Expr] = (),
    summed: Sequence[Expr] = (),
) -> Census:
    """Count the rows by segment and `keys`, and set aside those that lack a needed value."""
    flaws = _flaws(cases)
    flaw = fn.case([(test, at + 1) for at, test in enumerate(flaws.values())], 0)
    keys = [*keys, *filter(None, [cases.segment])]
    _check_types(keys)
    aggregates = [fn.count_rows()]
    aggregates += [fn.aggregate(end, measure) for measure in measures for end in ("min", "max")]
    aggregates += [fn.aggregate("sum", cases.weighed(value)) for value in summed]
    if cases.weight:
        weight = cases.weight.expr
        aggregates += [
            fn.aggregate("sum", weight),
            fn.aggregate("sum", fn.multiply(weight, weight)),
            fn.count_where(fn.compare(weight, "<>", fn.floor(weight))),
        ]
    table = _cells(cases, flaw, keys, aggregates)
    numbers = np.column_stack([floats(column) for column in table.columns[len(keys) + 1 :]])

    kinds = table.column(0).to_numpy()
    flawed = dict(zip(flaws, np.bincount(kinds, numbers[:, 0], len(flaws) + 1)[1:], strict=True))
    usable = kinds == 0
    warnings = _judge_flaws(cases, flawed, usable.any())
    columns = [column.filter(usable) for column in table.columns[1 : len(keys) + 1]]
    found = [_distinct(column) for column in columns]
    # A test that no row fails would only slow the later queries.
    rows = cases.rows.where(fn.compare(flaw, "=", 0)) if not usable.all() else cases.rows
    numbers = numbers[usable]
    segments = found.pop() if cases.segment else Key([], np.zeros(len(numbers), np.intp))
    counts, (ends, sums) = numbers[:, 0], np.hsplit(numbers[:, 1:], [2 * len(measures)])
    weights = numbers[:, -3] if cases.weight else counts
    return Census(
        cases=replace(cases, rows=rows, segments=tuple(segments.values)),
        warnings=warnings,
        n_rows=int(counts.sum()),
        segment=segments.codes,
        keys=found,
        weight=weights,
        squares=numbers[:, -2] if cases.weight and numbers[:, -1].any() else weights,
        lows=ends[:, ::2],
        highs=ends[:, 1::2],
        sums=sums[:, : len(summed)],
    )


def _cells(
    cases: Cases, flaw: Expr, keys: Sequence[Column], aggregates: Sequence[Expr]
) -> pa.Table:
    """The flaw, the keys and the aggregates, of which the first counts the rows."""

    def of(rows: Rows) -> pa.Table:
        cells = rows.grouped(flaw, *(key.expr for key in keys))
        query = cells.limit(MAX_CELLS + 1).select([*cells.key, *aggregates])
        table = cases.engine.fetch(query)
        usable = table.column(0).to_numpy() == 0
        columns = table.columns[1 : len(keys) + 1]
        _check_size(cases, keys, [len(column.filter(usable).unique()) for column in columns])
        if len(table) > MAX_CELLS:
            raise too_many_cells()
        return table

    # An id or an amount shows in the first rows, long before all of its values are grouped.
    if keys and cases.rows.comes_in_order:
        first = of(cases.rows.limit(FIRST_ROWS))
        if first.column(len(keys) + 1).to_numpy().sum() < FIRST_ROWS:
            return first
    return of(cases.rows)


def floats(column: pa.Array | pa.ChunkedArray) -> Floats:
    """A number column as a writable array, with NaN for NULL."""
    return np.require(column.to_numpy(zero_copy_only=False), np.float64, ["C", "W"])


_BAD_WEIGHT, _NO_WEIGHT = "bad weight", "no weight"


def _flaws(cases: Cases) -> dict[str, Expr]:
    """Why a row may be unusable. Its first flaw is the one that counts."""
    flaws = {f"label in {cases.target.name!r}": fn.is_null(cases.target.expr)}
    if cases.scores:
        name = f" in {cases.scores[0].name!r}" if len(cases.scores) == 1 else ""
        flaws[f"score{name}"] = fn.or_(*(fn.is_null(score.expr) for score in cases.scores))
    if cases.prediction:
        flaws[f"prediction in {cases.prediction.name!r}"] = fn.is_null(cases.prediction.expr)
    if cases.weight:
        name, weight = cases.weight
        flaws[f"weight in {name!r}"] = fn.is_null(weight)
        flaws[_BAD_WEIGHT] = fn.or_(fn.compare(weight, "<", 0), fn.not_(fn.is_finite(weight)))
        flaws[_NO_WEIGHT] = fn.compare(weight, "=", 0)
    return flaws


def _judge_flaws(cases: Cases, flawed: dict[str, float], any_usable: bool) -> list[str]:
    weightless, bad = flawed.pop(_NO_WEIGHT, 0), flawed.pop(_BAD_WEIGHT, 0)
    if bad and cases.weight:
        raise ValueError(
            f"The weight {cases.weight.name!r} is negative or infinite in {bad:,.0f} of the rows. "
            "Use finite weights of 0 or more."
        )
    warnings = checks.left_out({what: int(rows) for what, rows in flawed.items()})
    if not any_usable:
        reasons = [*warnings, *["The weights add up to 0."] * bool(weightless)]
        raise ValueError(" ".join(["There are no rows to evaluate.", *reasons]))
    return warnings


def _distinct(column: pa.ChunkedArray) -> Key:
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    values = encoded.dictionary.to_pylist()
    order = sorted(range(len(values)), key=lambda at: (values[at] is None, values[at]))
    return Key([values[at] for at in order], np.argsort(order)[encoded.indices.to_numpy()])


def _check_types(keys: Sequence[Column]) -> None:
    for key in keys:
        if key.expr.type in (Type.BYTES, Type.OTHER):
            raise TypeError(
                f"The column {key.name!r} holds {key.expr.type.value} values, which cannot be "
                "classes or segments. Use text, numbers, booleans or dates."
            )


def _check_size(cases: Cases, keys: Sequence[Column], sizes: Sequence[int]) -> None:
    for at, (column, size) in enumerate(zip(keys, sizes, strict=True)):
        if cases.segment and at == len(keys) - 1:
            limit, what, way_out = MAX_SEGMENTS, "segments", "Group its values first."
        else:
            limit, what = MAX_CLASSES, "classes"
            way_out = "For a numeric target, pass prediction= and task='regression'."
        if size > limit:
            raise ValueError(
                f"The column {column.name!r} has more than {limit:,} distinct values, "
                f"which is the limit for {what}. {way_out}"
            )


def too_many_cells() -> ValueError:
    return ValueError(
        f"The segments' confusion matrices would have more than {MAX_CELLS:,} cells together. "
        "Use fewer segments or fewer classes."
    )
