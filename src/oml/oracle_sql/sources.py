"""Translated rows, and the names by which a statement finds their columns.

Every column gets a generated name that is unique in its statement. So no engine's rules for
letter case or scope come into play.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple, TypeVar

from sqlglot import exp

from oml.core.names import listed, unknown_column
from oml.engines.base import Engine, Relation
from oml.engines.composed import Part, Text, new_marker, scan_of
from oml.oracle_sql.masks import MaskSpeller
from oml.oracle_sql.parsing import only, stored_name
from oml.oracle_sql.values import Value
from oml.sql import functions as fn
from oml.sql.expressions import Expr, Field, Position, SortKey
from oml.sql.plan import Rows
from oml.sql.types import Type

_T = TypeVar("_T")
_NAME = re.compile(r"oml_v\d+")


class Column(NamedTuple):
    name: str
    value: Value
    table: str | None = None
    # One side of a join's USING: only its table's name reaches it.
    is_hidden: bool = False


class Term(NamedTuple):
    value: Value
    ascending: bool = True
    nulls_last: bool = True


@dataclass(frozen=True)
class Source:
    """What follows FROM, with the conditions still to apply.

    `order` is what ORDER BY asked for. `key`, if it was asked for, tells any two rows apart.
    With `in_order`, the rows come in a repeatable order with no sort.
    """

    sql: str
    columns: tuple[Column, ...]
    order: tuple[Term, ...] = ()
    key: tuple[Value, ...] | None = None
    in_order: bool = False
    where: tuple[str, ...] = ()
    is_join: bool = False

    @property
    def ordering(self) -> tuple[Term, ...]:
        return (*self.order, *map(Term, self.key or ()))

    @property
    def values(self) -> list[Value]:
        """All that it offers, each once."""
        values = [c.value for c in self.columns] + [term.value for term in self.ordering]
        return list({value.sql: value for value in values}.values())

    def select(self, items: Iterable[object], suffix: str = "") -> str:
        where = f" WHERE {' AND '.join(self.where)}" if self.where else ""
        return f"SELECT {', '.join(map(str, items))} FROM {self.sql}{where}{suffix}"

    def named(self, table: str | None) -> "Source":
        return replace(self, columns=tuple(c._replace(table=table) for c in self.columns))

    def moved(self, sql: str, new: dict[str, Value]) -> "Source":
        """The same rows after another step, in which each value has the `new` one."""
        return Source(
            sql,
            tuple(column._replace(value=new[column.value.sql]) for column in self.columns),
            tuple(term._replace(value=new[term.value.sql]) for term in self.order),
            self.key and tuple(new[value.sql] for value in self.key),
            self.in_order,
        )


@dataclass
class Translation:
    """What the parts of one statement share.

    If it is `repeatable`, the statement is run again for each use of a frame or a view, so ties
    must be broken alike each time.
    """

    engine: Engine
    binds: Sequence[Value] = ()
    repeatable: bool = True
    is_random: bool = False
    # Tables and models, so that each is looked up once.
    found: dict[object, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.speller = MaskSpeller(self.engine.dialect)
        self._parts: list[Part] = []
        self._numbers = count(1)

    def new_name(self) -> str:
        return f"oml_v{next(self._numbers)}"

    def text(self, sql: str) -> Text:
        used = set(_NAME.findall(sql))
        return Text(sql, tuple(_narrowed(part, used) for part in self._parts if part.marker in sql))

    def order_by(self, terms: Iterable[Term]) -> str:
        spelt = [
            f"{self.speller.comparable(term.value)} {'ASC' if term.ascending else 'DESC'} "
            f"NULLS {'LAST' if term.nulls_last else 'FIRST'}"
            for term in terms
            if term.value.known is None and term.value.type is not None
        ]
        return f" ORDER BY {', '.join(spelt)}" if spelt else ""

    def step(self, source: Source, suffix: str = "", distinct: bool = False) -> Source:
        """A subquery that computes all that `source` offers."""
        values = source.values
        new = {value.sql: Value(self.new_name(), value.type) for value in values}
        items = [f"{self.speller.typed(value)} AS {new[value.sql]}" for value in values]
        items[0] = "DISTINCT " * distinct + items[0]
        # A bare NULL stays one, so that it can yet take any type.
        new |= {value.sql: value for value in values if value.type is None}
        return source.moved(f"({source.select(items, suffix)}) AS {self.new_name()}", new)

    def keyed(self, source: Source) -> Source:
        if source.key is not None:
            return source
        values = (value for value in source.values if value.type is not Type.OTHER)
        order = "" if source.in_order else self.order_by(map(Term, values))
        return self.step(replace(source, key=(self.row_number(order),)))

    def row_number(self, order: str) -> Value:
        # Spark insists on an order.
        window = order or ("" if self.engine.embedded else "ORDER BY (SELECT 1)")
        return self.speller.cast(f"row_number() OVER ({window})", Type.INTEGER)

    def embedded(self, rows: Rows, exprs: Sequence[Expr]) -> tuple[str, list[Value]]:
        """A plan as something to follow FROM, and the values of `exprs` in it."""
        names = tuple(self.new_name() for _ in exprs)
        self._parts.append(part := Part(new_marker(), rows.select(exprs, ordered=False), names))
        values = [Value(name, expr.type) for name, expr in zip(names, exprs, strict=True)]
        return f"{part.marker} AS {self.new_name()}", values

    def source(self, relation: Relation, keyed: bool) -> Source:
        rows, names = relation.rows, relation.names
        in_order = self.engine.embedded and rows.comes_in_order
        key = rows.key if keyed and not in_order else ()
        sql, values = self.embedded(rows, [*map(fn.nan_as_null, relation.columns), *key])
        columns = tuple(map(Column, names, values))
        own_key = tuple(values[len(names) :]) if keyed and not in_order else None
        return Source(sql, columns, key=own_key, in_order=in_order)

    def plan(self, source: Source, keeps_order: bool = False) -> tuple[Rows, dict[str, Expr]]:
        """The rows as a plan with no key, and the expression for the SQL of each value."""
        values = {self.new_name(): value for value in source.values}
        typed = {name: self.speller.typed(value) for name, value in values.items()}
        select = source.select(f"{value} AS {name}" for name, value in typed.items())
        scan = scan_of(self.text(select), keeps_order)
        fields: dict[str, Expr] = {
            values[name].sql: Field(value.type or Type.TEXT, scan, name)
            for name, value in typed.items()
        }
        return Rows(scan, ()), fields

    def relation(self, source: Source, keyed: bool = False) -> Relation:
        """Unless it is `keyed`, it is good for one run, and not for a frame."""
        by_position = source.in_order and not source.order
        source = self.keyed(source) if keyed and not by_position else source
        rows, fields = self.plan(source, by_position)
        key = (
            (Position(Type.INTEGER),) if by_position else [fields[v.sql] for v in source.key or ()]
        )
        order = (SortKey(fields[value.sql], *way) for value, *way in source.order)
        return Relation(
            Rows(rows.source, tuple(key)).sorted(*order),
            tuple(column.name for column in source.columns),
            tuple(fields[column.value.sql] for column in source.columns),
        )


def _narrowed(part: Part, used: set[str]) -> Part:
    """An engine would drop the other columns itself, but only after the cost of planning them."""
    kept = [place for place, name in enumerate(part.names) if name in used] or [0]
    query = part.query._replace(columns=tuple(part.query.columns[place] for place in kept))
    return Part(part.marker, query, tuple(part.names[place] for place in kept))


@dataclass(frozen=True)
class Scope:
    """The columns that an expression can see, and those of the queries around it."""

    columns: Sequence[Column] = ()
    outer: "Scope | None" = None
    # Each query that WITH names, and the scope that it was written in.
    named_queries: Sequence[tuple[exp.CTE, "Scope"]] = ()

    def inside(self, columns: Sequence[Column]) -> "Scope":
        return Scope(columns, self, self.named_queries)

    def of_table(self, table: exp.Expr | None) -> list[Column]:
        """With no table, the columns that `*` stands for."""
        if table is None:
            return [column for column in self.columns if not column.is_hidden]
        return matching(table, self.columns, lambda column: column.table or "")

    def starred(self, star: exp.Expr) -> list[Column]:
        """The columns of `*` or `table.*`."""
        only(star if isinstance(star, exp.Star) else star.this)
        table = star.args.get("table")
        if not (columns := [column for column in self.of_table(table) if column.name]):
            raise ValueError(f"No table here is named {star.text('table')!r}.")
        return columns

    def lookup(self, node: exp.Column) -> Column | None:
        """In this scope alone."""
        found = matching(node.this, self.of_table(node.args.get("table")), lambda c: c.name)
        if len({column.value.sql for column in found}) > 1:
            places = (f"{c.table}.{c.name}" if c.table else c.name for c in found)
            raise ValueError(f"The column {node.name!r} is ambiguous: it may be {listed(places)}.")
        return found[0] if found else None

    def column(self, node: exp.Column) -> Column:
        table = node.args.get("table")
        scope: Scope | None = self
        while scope is not None:
            if (found := scope.lookup(node)) is not None:
                return found
            if table is not None and scope.of_table(table):
                break
            scope = scope.outer
        if table is not None and scope is None:
            raise ValueError(f"No table here is named {node.table!r}.")
        raise unknown_column(node.name, [c.name for c in (scope or self).of_table(table)])


def matching(name: exp.Expr, candidates: Iterable[_T], name_of: Callable[[_T], str]) -> list[_T]:
    """An unquoted name finds its upper-case form, else its matches in any other case."""
    wanted, candidates = stored_name(name), list(candidates)
    exact = [each for each in candidates if name_of(each) == wanted]
    if exact or name.args.get("quoted"):
        return exact
    return [each for each in candidates if name_of(each).upper() == wanted]
