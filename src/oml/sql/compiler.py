"""Turns a query into one SQL statement: each source of rows as steps, and their order."""

from collections.abc import Sequence

from oml.sql import expressions as ex
from oml.sql import functions as fn
from oml.sql import plan
from oml.sql.dialects.base import Dialect
from oml.sql.expressions import Expr, SortKey
from oml.sql.steps import Lookup, Scope, Statement, Steps

__all__ = ["Lookup", "Statement", "compile_query"]

_TABLE_ALIAS = "oml_source"


def compile_query(
    query: plan.Query,
    dialect: Dialect,
    names: Sequence[str] | None = None,
    kernels: bool = True,
    looks_up: bool = False,
) -> Statement:
    """Without `kernels`, scores are plain SQL. If it `looks_up`, those with none are lookups."""
    return _Compiler(dialect, Steps(dialect, kernels, looks_up)).statement(query, names)


class _Compiler:
    def __init__(self, dialect: Dialect, steps: Steps) -> None:
        self._dialect, self._steps = dialect, steps

    def statement(self, query: plan.Query, names: Sequence[str] | None) -> Statement:
        rows = query.rows
        order = self._sort_for(rows, query.columns) if query.ordered else ()
        scope = self._open(rows, [*query.columns, *(key.expr for key in order)])
        names = names or [f"o{i}" for i in range(len(query.columns))]
        items = [
            self._dialect.spread_row(scope.columns[column])
            if isinstance(column, ex.WholeRow)
            else f"{self._steps.render(column, scope)} AS {self._dialect.quote(name)}"
            for column, name in zip(query.columns, names, strict=True)
        ]
        select = scope.select(items, self._steps.order_by(order, scope))
        self._steps.statement.sql = self._steps.with_steps(select)
        return self._steps.statement

    def _sort_for(self, rows: plan.Rows, needed: Sequence[Expr]) -> tuple[SortKey, ...]:
        """What to sort by to get these rows in their order."""
        in_order = self._comes_in_order(rows, needed)
        self._steps.relies_on_scan_order |= in_order
        return () if in_order else rows.ordering

    def _comes_in_order(self, rows: plan.Rows, needed: Sequence[Expr]) -> bool:
        source, needed = rows.source, [*needed, *rows.conditions]
        if isinstance(source, plan.Windowed):
            return self._running_order(source, needed) == rows.ordering
        if isinstance(source, plan.Stack) and self._dialect.stacks_in_order:
            leaves = ex.find(ex.Stacked, needed)
            return (
                rows.order == plan.stack([part.select(()) for part in source.parts]).rows.order
                and not self._shuffles(needed)
                and all(
                    self._scans_in_order(part, [leaf.inners[i] for leaf in leaves])
                    for i, part in enumerate(source.parts)
                )
            )
        return self._scans_in_order(rows, needed)

    def _scans_in_order(self, rows: plan.Rows, needed: Sequence[Expr]) -> bool:
        return rows.comes_in_order and not self._shuffles([*needed, *rows.all_conditions])

    def _shuffles(self, exprs: Sequence[Expr]) -> bool:
        return any(map(self._dialect.is_join, ex.find(ex.Call, exprs)))

    def _running_order(
        self, windowed: plan.Windowed, needed: Sequence[Expr]
    ) -> tuple[SortKey, ...] | None:
        """The one order in which all of its windows add rows up as they come, if there is one."""
        windows = _windows_of(windowed, needed)
        if not self._dialect.streams_sums or len({window.order for window in windows}) != 1:
            return None
        all_run = all(window.op == "running_sum" and not window.partition for window in windows)
        return windows[0].order if all_run and not self._shuffles(needed) else None

    def _open(self, rows: plan.Rows, exprs: Sequence[Expr]) -> Scope:
        """A scope of these rows in which `exprs` are ready to render."""
        scope = self._filtered(rows, exprs)
        self._steps.prepare(scope, exprs)
        return scope

    def _filtered(self, rows: plan.Rows, needed: Sequence[Expr]) -> Scope:
        scope = self._source(rows.source, [*needed, *rows.conditions])
        scored = [c for c in rows.conditions if ex.find(ex.Score, [c])]
        # Plain conditions go first, so that only the rows that pass them are scored.
        for conditions in ([c for c in rows.conditions if c not in scored], scored):
            self._steps.prepare(scope, conditions)
            scope.where += [self._steps.render(condition, scope) for condition in conditions]
        return scope

    def _source(self, source: plan.Source, needed: Sequence[Expr]) -> Scope:
        match source:
            case plan.Scan():
                return self._scan(source, needed)
            case plan.Join():
                return self._join(source, needed)
            case plan.Stack():
                return self._stack(source, needed)
            case plan.Group():
                return self._group(source, needed)
            case plan.Limit():
                return self._limit(source, needed)
            case plan.Windowed():
                return self._windowed(source, needed)
        raise TypeError(f"Not a source: {type(source).__name__}")

    def _scan(self, scan: plan.Scan, needed: Sequence[Expr]) -> Scope:
        self._steps.statement.scans.add(scan)
        items: dict[Expr, str] = {}
        nodes = list(ex.walk(needed))
        is_known = not any(isinstance(leaf, ex.WholeRow) for leaf in nodes)
        for leaf in nodes:
            if isinstance(leaf, ex.Field):
                self._steps.statement.fields.add(leaf)
                items[leaf] = (self._dialect.field if is_known else self._dialect.any_field)(leaf)
            elif isinstance(leaf, ex.Position):
                items[leaf] = "row_number() OVER ()"
            elif isinstance(leaf, ex.WholeRow):
                items[leaf] = self._dialect.whole_row(_TABLE_ALIAS)
        in_order = self._steps.relies_on_scan_order or any(
            isinstance(e, ex.Position) for e in items
        )
        table = self._dialect.table(scan, items, in_order and scan.keeps_order)
        scope = Scope(f"{table} AS {_TABLE_ALIAS}", {}, is_stored=True)
        as_stored = all(isinstance(leaf, ex.Field) and not leaf.needs_cast for leaf in items)
        if not (as_stored and self._dialect.reads_in_place):
            return self._steps.project(scope, items)
        scope.columns = {leaf: f"{_TABLE_ALIAS}.{name}" for leaf, name in items.items()}
        return scope

    def _join(self, join: plan.Join, needed: Sequence[Expr]) -> Scope:
        leaves = ex.find(ex.Joined, needed)
        sides = {}
        for side, rows in (("left", join.left), ("right", join.right)):
            exprs = [leaf.inner for leaf in leaves if leaf.side == side]
            exprs += [getattr(key, side) for key in join.keys]
            scope = self._open(rows, exprs)
            sides[side] = self._steps.project(
                scope, {e: self._steps.render(e, scope) for e in exprs}
            )
        left, right = sides.values()
        tests = [
            self._dialect.join_test(
                left.columns[key.left], right.columns[key.right], key.left.type, key.nulls_match
            )
            for key in join.keys
        ]
        table = f"{left.table} CROSS JOIN {right.table}"
        if tests:
            table = f"{left.table} {join.how.upper()} JOIN {right.table} ON {' AND '.join(tests)}"
        columns: dict[Expr, str] = {leaf: sides[leaf.side].columns[leaf.inner] for leaf in leaves}
        return self._steps.project(Scope(table, {}), columns)

    def _stack(self, stack: plan.Stack, needed: Sequence[Expr]) -> Scope:
        leaves = {leaf: next(self._steps.aliases) for leaf in ex.find(ex.Stacked, needed)}
        selects = []
        for i, rows in enumerate(stack.parts):
            scope = self._open(rows, [leaf.inners[i] for leaf in leaves])
            items = [
                f"{self._steps.render(e.inners[i], scope)} AS {name}" for e, name in leaves.items()
            ]
            selects.append(scope.select(items))
        return Scope(self._steps.step(" UNION ALL ".join(selects)), dict(leaves.items()))

    def _group(self, group: plan.Group, needed: Sequence[Expr]) -> Scope:
        # With no keys, only an aggregate makes the rows one.
        aggregates = ex.find(ex.Aggregate, needed if group.keys else [*needed, fn.count_rows()])
        keys = list(dict.fromkeys(group.keys))
        inputs = [arg for aggregate in aggregates for arg in aggregate.args]
        scope = self._filtered(group.rows, [*keys, *inputs])
        # An input of several aggregates plans faster as a column. A fence would cost more.
        self._steps.prepare(scope, [*keys, *inputs], () if self._dialect.fence else inputs)
        items: dict[Expr, str] = {
            ex.GroupKey(k.type, k): self._steps.render(k, scope) for k in keys
        }
        for aggregate in aggregates:
            args = [self._steps.comparable(arg, scope) for arg in aggregate.args]
            items[aggregate] = self._dialect.apply(
                aggregate.op, args, aggregate.type, aggregate.parameter
            )
        positions = ", ".join(str(i + 1) for i in range(len(keys)))
        return self._steps.project(scope, items, f" GROUP BY {positions}" if keys else "")

    def _limit(self, limit: plan.Limit, needed: Sequence[Expr]) -> Scope:
        if limit.from_end:
            order = tuple(key.reversed() for key in limit.rows.ordering)
        else:
            order = self._sort_for(limit.rows, needed)
        sort_exprs = [key.expr for key in order]
        scope = self._filtered(limit.rows, [*needed, *sort_exprs])
        self._steps.prepare(scope, sort_exprs)
        self._steps.extend(scope, {}, f"{self._steps.order_by(order, scope)} LIMIT {limit.count:d}")
        return scope

    def _windowed(self, windowed: plan.Windowed, needed: Sequence[Expr]) -> Scope:
        scope = self._filtered(windowed.rows, needed)
        windows, order = _windows_of(windowed, needed), self._running_order(windowed, needed)
        self._steps.prepare(scope, [child for window in windows for child in window.children])
        rows = windowed.rows
        if order and not (order == rows.ordering and self._scans_in_order(rows, ())):
            # A sort and then one pass take half the time of a window that sorts.
            self._steps.extend(scope, {}, self._steps.order_by(order, scope))
        self._steps.extend(scope, {w: self._window(w, scope, order is None) for w in windows})
        return scope

    def _window(self, window: ex.Window, scope: Scope, sorts: bool) -> str:
        args = [self._steps.comparable(arg, scope) for arg in window.args]
        partition = ", ".join(self._steps.render(expr, scope) for expr in window.partition)
        order = self._steps.order_by(window.order, scope) if sorts else ""
        frame = " ROWS UNBOUNDED PRECEDING" * (window.op == "running_sum")
        over = f"PARTITION BY {partition}" * bool(partition) + order + frame
        return f"{self._dialect.apply(window.op, args, window.type)} OVER ({over.strip()})"


def _windows_of(windowed: plan.Windowed, needed: Sequence[Expr]) -> list[ex.Window]:
    return [window for window in ex.find(ex.Window, needed) if window.over is windowed.rows]
