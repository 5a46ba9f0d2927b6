"""Counts, or another statistic, for each combination of keys."""

from itertools import product
from typing import Any, NamedTuple

from oml.core import summaries
from oml.core.names import Names, as_names, listed, repeated
from oml.core.pulling import pull_columns
from oml.core.vector import Vector
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.plan import Rows, stack
from oml.sql.types import Type, level_name

MAX_PIVOT_COLUMNS = 1000
_NORMALIZE = {"all": "all", "index": "index", "columns": "columns", 0: "index", 1: "columns"}


class Keys(NamedTuple):
    """What to group by, and what to call it. With no `margins_name` there are no margins."""

    rows: Names
    columns: Names
    rownames: Names
    colnames: Names
    margins_name: str | None


class _Axis(NamedTuple):
    """The keys of the rows or of the columns. They are NULL where `is_margin`."""

    keys: tuple[Expr, ...]
    is_margin: Expr

    @property
    def identity(self) -> tuple[Expr, ...]:
        return (self.is_margin, *self.keys)

    def labels(self, margins_name: str | None) -> list[Expr]:
        if margins_name is None:
            return list(self.keys)
        return [fn.case([(self.is_margin, margins_name)], fn.cast(k, Type.TEXT)) for k in self.keys]


class _Cells(NamedTuple):
    """The long form: a row for each cell that has data."""

    rows: Rows
    down: _Axis
    across: _Axis
    value: Expr


def crosstab(
    data: Vector,
    keys: Keys,
    values: str | None,
    aggfunc: Any,
    dropna: bool,
    normalize: bool | int | str,
    pivot: bool,
) -> tuple[list[tuple[str, Expr]], Rows]:
    index, columns, rownames, colnames, margins_name = keys
    down, across = data._columns_named(index), data._columns_named(columns)
    if not down or (pivot and not across):
        raise ValueError("crosstab needs an index, and with pivot=True also columns.")
    title, value = _measure(data, values, aggfunc)
    cells = _cells(data._rows, down, across, value, margins_name is not None)
    if normalize is not False:
        cells = _normalized(cells, normalize)
    row_names = _renamed(index, rownames, "rownames")
    if pivot:
        rows, axis, spread = _pivoted(data, cells, title, margins_name, dropna)
        return [*zip(row_names, axis.labels(margins_name), strict=True), *spread], rows
    names = [*row_names, *_renamed(columns, colnames, "colnames"), title]
    labels = [*cells.down.labels(margins_name), *cells.across.labels(margins_name)]
    return list(zip(names, [*labels, cells.value], strict=True)), cells.rows


def _renamed(names: Names, new_names: Names, argument: str) -> list[str]:
    if new_names is not None and len(as_names(new_names)) != len(as_names(names)):
        raise ValueError(f"{argument} must have one name for each of {listed(as_names(names))}.")
    return as_names(new_names or names)


def _measure(data: Vector, values: str | None, aggfunc: Any) -> tuple[str, Expr]:
    if (values is None) != (aggfunc is None):
        raise ValueError("Give values and aggfunc together.")
    if values is None:
        return "count", fn.count_rows()
    op = getattr(aggfunc, "__name__", aggfunc)
    if op not in summaries.STATISTICS:
        raise ValueError(
            f"aggfunc must be a method of oml.DataFrame: {listed(summaries.STATISTICS)}."
        )
    return f"{op}({values})", summaries.statistic(op, data._column(values))


def _cells(rows: Rows, down: list[Expr], across: list[Expr], value: Expr, margins: bool) -> _Cells:
    parts = []
    totals = (False, True) if margins else (False,)
    for total_down, total_across in product(totals, totals if across else (False,)):
        in_total = [total_down] * len(down) + [total_across] * len(across)
        pairs = list(zip(down + across, in_total, strict=True))
        groups = rows.grouped(*(key for key, total in pairs if not total))
        kept = iter(groups.key)
        keys = [fn.null(key.type) if total else next(kept) for key, total in pairs]
        flags = fn.constant(total_down), fn.constant(total_across)
        parts.append(groups.select([value, *flags, *keys]))
    whole = stack(parts) if margins else parts[0]
    value, down_margin, across_margin, *keys = whole.columns
    return _Cells(
        whole.rows,
        _Axis(tuple(keys[: len(down)]), down_margin),
        _Axis(tuple(keys[len(down) :]), across_margin),
        value,
    )


def _normalized(cells: _Cells, normalize: int | str) -> _Cells:
    mode = "all" if normalize is True else _NORMALIZE.get(normalize)
    if mode is None:
        raise ValueError(f"normalize must be True, 'index' or 'columns'; got {normalize!r}.")
    rows, counted = cells.rows, fn.cast(cells.value, Type.FLOAT)
    if mode == "all":
        partition: tuple[Expr, ...] = ()
        counted = fn.case(
            [(fn.not_(fn.or_(cells.down.is_margin, cells.across.is_margin)), counted)]
        )
    else:
        own, other = (cells.down, cells.across) if mode == "index" else (cells.across, cells.down)
        rows, partition = rows.where(fn.not_(other.is_margin)), own.identity
    total = fn.window("sum", rows, counted, partition)
    return cells._replace(rows=rows.windowed(), value=fn.divide(cells.value, total))


def _pivoted(
    data: Vector, cells: _Cells, title: str, margins_name: str | None, dropna: bool
) -> tuple[Rows, _Axis, list[tuple[str, Expr]]]:
    identity = cells.across.identity
    levels = (cells.rows.where(fn.not_null(cells.value)) if dropna else cells.rows).grouped(
        *identity
    )
    found = pull_columns(data._engine, levels.limit(MAX_PIVOT_COLUMNS + 1).select(levels.key))
    if len(found[0]) > MAX_PIVOT_COLUMNS:
        raise ValueError(f"A pivot has {MAX_PIVOT_COLUMNS} columns at most. Use pivot=False.")
    spread = []
    for level in zip(*(values.to_pylist() for values in found), strict=True):
        matches = fn.and_(*(fn.compare(k, "same", v) for k, v in zip(identity, level, strict=True)))
        cell = fn.aggregate("max", fn.case([(matches, cells.value)]))
        label = margins_name if level[0] else ", ".join(map(level_name, level[1:]))
        empty_is_zero = title.startswith(("count", "nunique"))
        spread.append((f"{title}_({label})", fn.coalesce(cell, 0) if empty_is_zero else cell))
    if clashes := repeated(name for name, _ in spread):
        raise ValueError(f"Different levels would both be named {listed(clashes)}.")
    rows = cells.rows.grouped(*cells.down.identity)
    return rows, _Axis(rows.key[1:], rows.key[0]), spread
