"""Counts, or other statistics, for each combination of keys."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from oml.core import summaries
from oml.core.names import Names, as_names, listed, repeated
from oml.core.pulling import pull_columns
from oml.core.vector import Vector
from oml.core.warning import warn
from oml.sql import aggregates
from oml.sql import functions as fn
from oml.sql.expressions import Checked, Expr, SortKey
from oml.sql.plan import Rows, stack
from oml.sql.types import Type, level_name

MAX_PIVOT_COLUMNS = 1000
_NORMALIZE = {"all": "all", "index": "index", "columns": "columns", 0: "index", 1: "columns"}
_FIRST_ROWS = 10_000
_NEVER_MISSING = ("count", "nunique", "sum")

_Table = tuple[list[tuple[str, Expr]], Rows]


class Keys(NamedTuple):
    """What to group by, and what to call it. With no `margins_name` there are no margins."""

    rows: Names
    columns: Names
    rownames: Names
    colnames: Names
    margins_name: str | None


class _Measure(NamedTuple):
    title: str
    op: str
    # With no column, rows are counted.
    column: Expr | None

    @property
    def value(self) -> Expr:
        return fn.count_rows() if self.column is None else summaries.statistic(self.op, self.column)

    @property
    def n_values(self) -> Expr:
        """Counts the rows that give their cell a value."""
        if self.column is None or self.op in _NEVER_MISSING:
            return fn.count_rows()
        return fn.aggregate("count", self.column)


class _Axis(NamedTuple):
    """The keys of the rows or of the columns. They are NULL where `is_margin`."""

    keys: tuple[Expr, ...]
    is_margin: Expr

    @property
    def identity(self) -> tuple[Expr, ...]:
        return (self.is_margin, *self.keys)

    def labels(self, margins_name: str | None, data: Vector, source: list[Expr]) -> list[Expr]:
        if margins_name is None or not source:
            return list(self.keys)
        texts = [
            fn.case([(self.is_margin, margins_name)], fn.cast(k, Type.TEXT)) for k in self.keys
        ]
        if any(key.type is not Type.TEXT for key in source):
            return texts
        alike = data._rows.where(*(fn.compare(key, "=", margins_name) for key in source))
        message = f"A key has the value {margins_name!r}. Choose another margins_name."
        return [Checked(Type.TEXT, text, alike, message) for text in texts]


class _Cells(NamedTuple):
    """The long form: a row for each cell that has data, with a value for each measure."""

    rows: Rows
    down: _Axis
    across: _Axis
    values: tuple[Expr, ...]


class _Level(NamedTuple):
    """A combination of the column keys; with no `keys`, the margin."""

    keys: tuple[Any, ...]
    n_rows: int
    # For each measure, whether a row of this level has a value.
    has_values: tuple[bool, ...]


def crosstab(
    data: Vector,
    keys: Keys,
    values: str | None,
    aggfunc: Any,
    dropna: bool,
    normalize: bool | int | str,
    pivot: bool,
) -> _Table:
    index, columns, rownames, colnames, margins_name = keys
    down, across = data._columns_named(index), data._columns_named(columns)
    if not down or (pivot and not across):
        raise ValueError("crosstab needs an index, and with pivot=True also columns.")
    if (values is None) != (aggfunc is None):
        raise ValueError("Give values and aggfunc together.")
    measure = _Measure("count", "count", None)
    if values is not None:
        measure = _measure(data, summaries.name_of(aggfunc), values)
    row_names = _renamed(index, rownames, "rownames")
    column_names = _renamed(columns, colnames, "colnames")
    cells = _cells(data._rows, down, across, [measure], margins_name is not None)
    mode = _normalize_mode(normalize)
    if mode is not None:
        cells = _normalized(cells, mode)
    if not pivot:
        labels = cells.down.labels(margins_name, data, down)
        labels += cells.across.labels(margins_name, data, across)
        names = [*row_names, *column_names, measure.title]
        return list(zip(names, [*labels, *cells.values], strict=True)), cells.rows
    levels = _levels(data, across, [measure], MAX_PIVOT_COLUMNS + 1)
    if len(levels) > MAX_PIVOT_COLUMNS:
        raise ValueError(f"A pivot has {MAX_PIVOT_COLUMNS} columns at most. Use pivot=False.")
    if margins_name is not None and mode != "index":
        levels += _margin_of(levels)
    items, rows = _pivoted(data, cells, down, row_names, [measure], levels, margins_name, dropna)
    if measure.op in ("count", "nunique"):
        items[len(down) :] = [(name, fn.coalesce(cell, 0)) for name, cell in items[len(down) :]]
    return items, rows


def pivot_table(data: Vector, keys: Keys, values: Names, aggfunc: Any, dropna: bool) -> _Table:
    row_names, margins_name = as_names(keys.rows), keys.margins_name
    down, across = data._columns_named(row_names), data._columns_named(keys.columns)
    if not down:
        raise ValueError("pivot_table needs an index.")
    others = sorted(set(data._names).difference(row_names, as_names(keys.columns)))
    measures = _fitting_measures(data, others if values is None else as_names(values), aggfunc)
    cells = _cells(data._rows, down, across, measures, margins_name is not None)
    if not across:
        names = [*row_names, *(measure.title for measure in measures)]
        labels = cells.down.labels(margins_name, data, down)
        return list(zip(names, [*labels, *cells.values], strict=True)), cells.rows
    room = (MAX_PIVOT_COLUMNS - len(down)) // len(measures) - (margins_name is not None)
    if room < 1:
        raise ValueError(f"A pivot has {MAX_PIVOT_COLUMNS} columns at most. Name fewer values.")
    levels = _levels(data, across, measures, room + 1)
    margin = _margin_of(levels) if margins_name is not None else []
    if len(levels) > room:
        levels.remove(min(reversed(levels), key=lambda level: level.n_rows))
        warn(
            f"A pivot has {MAX_PIVOT_COLUMNS} columns at most, so only the {room} commonest levels "
            f"of {listed(as_names(keys.columns))} have theirs. crosstab and groupby give them all."
        )
    return _pivoted(data, cells, down, row_names, measures, levels + margin, margins_name, dropna)


def _renamed(names: Names, new_names: Names, argument: str) -> list[str]:
    if new_names is not None and len(as_names(new_names)) != len(as_names(names)):
        raise ValueError(f"{argument} must have one name for each of {listed(as_names(names))}.")
    return as_names(new_names or names)


def _measure(data: Vector, op: str, name: str) -> _Measure:
    summaries.check_fits(op, name, data._column(name))
    return _Measure(f"{op}({name})", op, data._column(name))


def _fitting_measures(data: Vector, names: list[str], aggfunc: Any) -> list[_Measure]:
    ops = map(summaries.name_of, aggfunc if isinstance(aggfunc, list | tuple) else [aggfunc])
    pairs = list(dict.fromkeys(product(ops, names)))
    if not pairs:
        raise ValueError("pivot_table needs an aggfunc, and a column of values besides its keys.")
    # If none fits, the first says why.
    fitting = [(op, name) for op, name in pairs if summaries.fits(op, data._column(name))]
    return [_measure(data, op, name) for op, name in fitting or pairs]


def _cells(
    rows: Rows, down: list[Expr], across: list[Expr], measures: list[_Measure], margins: bool
) -> _Cells:
    values = [measure.value for measure in measures]
    parts = []
    totals = (False, True) if margins else (False,)
    for total_down, total_across in product(totals, totals if across else (False,)):
        in_total = [total_down] * len(down) + [total_across] * len(across)
        pairs = list(zip(down + across, in_total, strict=True))
        groups = rows.grouped(*(key for key, total in pairs if not total))
        kept = iter(groups.key)
        keys = [fn.null(key.type) if total else next(kept) for key, total in pairs]
        flags = fn.constant(total_down), fn.constant(total_across)
        parts.append(groups.select([*values, *flags, *keys]))
    whole = stack(parts) if margins else parts[0]
    down_margin, across_margin, *keys = whole.columns[len(values) :]
    return _Cells(
        whole.rows,
        _Axis(tuple(keys[: len(down)]), down_margin),
        _Axis(tuple(keys[len(down) :]), across_margin),
        whole.columns[: len(values)],
    )


def _normalize_mode(normalize: bool | int | str) -> str | None:
    if isinstance(normalize, bool):
        return "all" if normalize else None
    if normalize not in _NORMALIZE:
        raise ValueError(f"normalize must be True, 'index' or 'columns'; got {normalize!r}.")
    return _NORMALIZE[normalize]


def _normalized(cells: _Cells, mode: str) -> _Cells:
    [value] = cells.values
    if value.type.family is not Type.FLOAT:
        raise TypeError(f"normalize needs numbers, not {value.type.value} values.")
    rows, counted = cells.rows, fn.cast(value, Type.FLOAT)
    if mode == "all":
        partition: tuple[Expr, ...] = ()
        counted = fn.case(
            [(fn.not_(fn.or_(cells.down.is_margin, cells.across.is_margin)), counted)]
        )
    else:
        own, other = (cells.down, cells.across) if mode == "index" else (cells.across, cells.down)
        rows, partition = rows.where(fn.not_(other.is_margin)), own.identity
    total = fn.window("sum", rows, counted, partition)
    return cells._replace(rows=rows.windowed(), values=(fn.divide(value, total),))


def _levels(data: Vector, across: list[Expr], measures: list[_Measure], most: int) -> list[_Level]:
    """The commonest levels, in the order of their keys."""
    rows = data._rows
    if rows.comes_in_order and any(measure.n_values is not fn.count_rows() for measure in measures):
        # If every level has a value in the first rows, only the keys need be read of the others.
        early = _counted_levels(data, rows.limit(_FIRST_ROWS), across, measures, most)
        if len(early) < most and sum(level.n_rows for level in early) < _FIRST_ROWS:
            return early
        may_be_all = len(early) < most and all(all(e.has_values) and e.n_rows > 1 for e in early)
        if may_be_all and data._engine.count(rows.grouped(*across)) == len(early):
            return early
    return _counted_levels(data, rows, across, measures, most)


def _counted_levels(
    data: Vector, rows: Rows, across: list[Expr], measures: list[_Measure], most: int
) -> list[_Level]:
    groups = rows.grouped(*across)
    commonest = groups.sorted(SortKey(fn.count_rows(), ascending=False)).limit(most)
    counts = [measure.n_values for measure in measures]
    query = replace(commonest, order=()).select([fn.count_rows(), *counts, *groups.key])
    found = zip(*(values.to_pylist() for values in pull_columns(data._engine, query)), strict=True)
    return [
        _Level(tuple(rest[len(counts) :]), n_rows, tuple(map(bool, rest[: len(counts)])))
        for n_rows, *rest in found
    ]


def _margin_of(levels: list[_Level]) -> list[_Level]:
    has_values = tuple(map(any, zip(*(level.has_values for level in levels), strict=True)))
    return [_Level((), 0, has_values)] if levels else []


def _pivoted(
    data: Vector,
    cells: _Cells,
    down: list[Expr],
    row_names: list[str],
    measures: Sequence[_Measure],
    levels: Sequence[_Level],
    margins_name: str | None,
    dropna: bool,
) -> _Table:
    rows = cells.rows.grouped(*cells.down.identity)
    spread, in_doubt = [], []
    for (place, measure), level in product(enumerate(measures), levels):
        if dropna and not level.has_values[place]:
            continue
        tests = list(map(_is, cells.across.keys, level.keys))
        if margins_name is not None:
            tests.append(_is(cells.across.is_margin, not level.keys))
        cell = aggregates.only_value(cells.values[place], fn.and_(*tests))
        label = ", ".join(map(level_name, level.keys)) if level.keys else margins_name
        spread.append((f"{measure.title}_({label})", cell))
        if dropna and measure.op in ("std", "var"):  # these need two values in one cell
            in_doubt.append(cell)
    if in_doubt:
        counts = data._engine.aggregate(rows, [fn.aggregate("count", cell) for cell in in_doubt])
        empty = {cell for cell, count in zip(in_doubt, counts, strict=True) if not count}
        spread = [(name, cell) for name, cell in spread if cell not in empty]
    if clashes := repeated(name for name, _ in spread):
        raise ValueError(f"Different levels would both be named {listed(clashes)}.")
    labels = _Axis(rows.key[1:], rows.key[0]).labels(margins_name, data, down)
    return [*zip(row_names, labels, strict=True), *spread], rows


def _is(key: Expr, value: Any) -> Expr:
    return fn.is_null(key) if value is None else fn.compare(key, "=", value)
