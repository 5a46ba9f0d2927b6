"""INSERT, UPDATE and DELETE."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import pandas as pd
import pyarrow as pa
from sqlglot import exp

from oml.core.names import listed, repeated
from oml.engines.base import Engine, stored_names
from oml.engines.composed import Text
from oml.oracle_sql import catalog, scoring
from oml.oracle_sql.catalog import Stored
from oml.oracle_sql.errors import unsupported
from oml.oracle_sql.expressions import Expressions
from oml.oracle_sql.parsing import Scoring, is_word, only, own_nodes, stored_name
from oml.oracle_sql.queries import query
from oml.oracle_sql.sources import Column, Scope, Source, Translation
from oml.oracle_sql.values import NULL, Speller, Value, plain
from oml.sql.expressions import Field
from oml.sql.types import Type

Binds = Sequence[Any]
_TARGET = "oml_target"


class _Slot(NamedTuple):
    """A column that is written to."""

    name: str
    type: Type
    needs_cast: bool


def run(engine: Engine, node: exp.Expr, rows: Sequence[Binds]) -> int:
    """Run it for each row of binds, all or none. It gives the number of rows changed."""
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    target = catalog.existing(engine, table)
    only(table, "this", "db", "alias")
    if catalog.kind_of(engine, target) == "view":
        raise unsupported("Changing rows through a view")
    t = Translation(engine, repeatable=isinstance(node, exp.Insert))
    if isinstance(node, exp.Insert):
        return _insert(t, node, target, rows)
    only(node, "this", "expressions", "where", "hint")
    if not engine.changes_rows:
        if len(rows) > 1:
            raise unsupported("On Spark, executemany of UPDATE or DELETE")
        return _rewrite(_bound(t, rows[0]), node, target)
    name = engine.sql_name(target.name, target.schema)
    return engine.execute([_in_place(_bound(t, row), node, target, name) for row in rows])


def assigned(s: Speller, value: Value, type_: Type) -> Value:
    """A value for a column. As in Oracle, a fraction is rounded; but no digits are lost."""
    result = s.converted(value, type_)
    if value.type in (Type.INTEGER, Type.TEXT) and type_ is Type.FLOAT:
        return s.exact_real(value, "This column's type would lose digits of ")
    if type_ is Type.DATE and value.type not in (None, Type.DATE):
        time = s.time(value)
        failure = s.failure("This column holds no time of day, unlike ", time, type_)
        return Value(
            f"CASE WHEN {time} <> {s.time(result)} THEN {failure} ELSE {result} END", type_
        )
    return result


def _bound(t: Translation, row: Binds) -> Translation:
    return replace(t, binds=[t.speller.constant(plain(value)) for value in row])


def _slots(target: Stored, names: Sequence[exp.Expr]) -> list[_Slot]:
    """The target's columns of these names; with no names, all."""
    fields = cast(tuple[Field, ...], target.relation.columns)
    pairs = zip(target.relation.names, fields, strict=True)
    slots = {name: _Slot(name, field.type, field.needs_cast) for name, field in pairs}
    scope = Scope([Column(name, Value(name, None)) for name in slots])
    given = [scope.column(exp.Column(this=name.copy())).name for name in names]
    if twice := repeated(given):
        raise ValueError(f"The statement gives {listed(twice)} more than once.")
    return [slots[name] for name in given or slots]


def _insert(t: Translation, node: exp.Expr, target: Stored, rows: Sequence[Binds]) -> int:
    only(node, "this", "expression", "hint")
    columns = _slots(target, node.this.expressions if isinstance(node.this, exp.Schema) else [])
    given, count = node.expression, -1
    if isinstance(given, exp.Values):
        tuples = [each.expressions for each in given.expressions]
        for each in tuples:
            _check_count(each, columns)
        # Leaving a column out gives it its default.
        kept = [i for i, item in enumerate(tuples[0]) if not _is_default(item)]
        if not kept or any(_is_default(e[i]) == (i in kept) for e in tuples for i in range(len(e))):
            raise unsupported("DEFAULT for every column, or in only some rows,")
        columns, tuples = [columns[i] for i in kept], [[each[i] for i in kept] for each in tuples]
        source, count = _values(t, tuples, columns, rows), len(tuples) * len(rows)
    elif len(rows) > 1:
        raise unsupported("executemany of INSERT with a SELECT", "Use VALUES.")
    else:
        t = _bound(t, rows[0])
        source = query(t, given, Scope())
        _check_count(source.columns, columns)
        source = replace(source, columns=_fitted(t, [c.value for c in source.columns], columns))
    found = t.relation(source)
    if count < 0 and not t.engine.changes_rows:
        count = t.engine.count(found.rows)
    select = found.rows.select(found.columns, bool(source.order))
    return max(count, t.engine.write(select, found.names, target.name, target.schema, True))


def _check_count(values: Sequence[object], slots: Sequence[_Slot]) -> None:
    if len(values) != len(slots):
        raise ValueError(f"INSERT needs {len(slots)} values: {listed(s.name for s in slots)}.")


def _is_default(node: exp.Expr) -> bool:
    return (isinstance(node, exp.Var) and node.name.upper() == "DEFAULT") or is_word(
        node, "DEFAULT"
    )


def _fitted(t: Translation, values: Sequence[Value], slots: Sequence[_Slot]) -> tuple[Column, ...]:
    s, columns = t.speller, []
    for given, slot in zip(values, slots, strict=True):
        value = assigned(s, given, slot.type)
        # By way of text, DuckDB too rounds 1.005 to a DECIMAL of 1.01.
        by_text = t.engine.embedded and slot.type is Type.FLOAT and slot.needs_cast
        columns.append(Column(slot.name, s.cast(value, Type.TEXT) if by_text else value))
    return tuple(columns)


def _values(
    t: Translation, tuples: list[list[exp.Expr]], columns: list[_Slot], rows: Sequence[Binds]
) -> Source:
    """Many rows of binds become one table, which a single statement reads."""
    source = Source(f"(SELECT 1 AS {t.new_name()}) AS {t.new_name()}", ())
    t.binds = [t.speller.constant(plain(value)) for value in rows[0]]
    if len(rows) > 1 and not t.binds:
        raise ValueError("executemany needs a statement with binds.")
    if len(rows) > 1:
        arrays = [_as_array(values) for values in zip(*rows, strict=True)]
        texts = [a.cast(pa.string()) if pa.types.is_null(a.type) else a for a in arrays]
        pushed = t.engine.push(pa.table(texts, names=stored_names(len(arrays))))
        source = t.source(pushed, keyed=False)
        pairs = zip(source.columns, arrays, strict=True)
        t.binds = [NULL if pa.types.is_null(array.type) else c.value for c, array in pairs]
    value = Expressions(t, Scope(), query)
    parts = [_fitted(t, list(map(value, each)), columns) for each in tuples]
    named = [column._replace(value=column.value._replace(sql=t.new_name())) for column in parts[0]]
    selects = (
        source.select(f"{c.value} AS {name.value}" for c, name in zip(part, named, strict=True))
        for part in parts
    )
    return Source(f"({' UNION ALL '.join(selects)}) AS {t.new_name()}", tuple(named), key=())


def _as_array(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds - {int, float, str, bool, bytes, datetime.datetime}:
        values = list(map(plain, values))
        kinds = set(map(type, values)) - {type(None)}
    if kinds > {datetime.date}:  # Arrow would cut the others to dates
        values = [pd.Timestamp(v) if isinstance(v, datetime.date) else v for v in values]
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"A bind must have one type in all rows: {error}") from error


def _assignments(
    t: Translation, node: exp.Expr, target: Stored, value: Expressions
) -> dict[str, Value]:
    pairs = node.expressions
    if any(not isinstance(pair, exp.EQ) or not isinstance(pair.this, exp.Column) for pair in pairs):
        raise unsupported("SET of several columns at once", "Set each by itself.")
    if any(_is_default(pair.expression) for pair in pairs):
        raise unsupported("SET to DEFAULT")
    for pair in pairs:
        value.scope.column(pair.this)
    columns = _slots(target, [pair.this.this for pair in pairs])
    return {c.name: c.value for c in _fitted(t, [value(p.expression) for p in pairs], columns)}


def _in_place(t: Translation, node: exp.Expr, target: Stored, name: str) -> Text:
    s, columns = t.speller, _as_read(t.speller, node, target)
    value = Expressions(t, Scope(columns), query)
    where = f" WHERE {value.condition(node.args['where'].this)}" if node.args.get("where") else ""
    if isinstance(node, exp.Delete):
        return t.text(f"DELETE FROM {name} AS {_TARGET}{where}")
    new = _assignments(t, node, target, value)
    items = ", ".join(f"{s.dialect.quote(column)} = {each}" for column, each in new.items())
    return t.text(f"UPDATE {name} AS {_TARGET} SET {items}{where}")


def _rewrite(t: Translation, node: exp.Expr, target: Stored) -> int:
    """Write the whole table again. What is not set is copied as it is stored, bit for bit."""
    s, relation = t.speller, target.relation
    # In brackets, which keep each apart from the same column as a query reads it.
    own = [Value(f"({_TARGET}.{s.dialect.quote(name)})", Type.OTHER) for name in relation.names]
    read = _as_read(s, node, target)
    table = t.engine.sql_name(target.name, target.schema)
    raw = [Column("", each, is_hidden=True) for each in own]
    source = t.step(Source(f"{table} AS {_TARGET}", (*read, *raw)))
    value = Expressions(t, Scope(source.columns), query)
    if calls := [each for each in own_nodes(node) if isinstance(each, Scoring)]:
        source, results = scoring.scored(t, source, calls, value.scope, value)
        value = Expressions(t, Scope(source.columns), query)
        value.given = dict(zip(map(id, calls), results, strict=True))
    test = value.condition(node.args["where"].this) if node.args.get("where") else "TRUE"
    count = t.engine.count(t.plan(replace(source, where=(test,)))[0])
    stored = [column.value for column in source.columns[len(read) : 2 * len(read)]]
    result = replace(source, columns=tuple(map(Column, relation.names, stored)))
    if isinstance(node, exp.Delete):
        result = replace(result, where=(f"({test} IS NOT TRUE)",))
    else:
        new = _assignments(t, node, target, value)
        result = replace(
            result, columns=tuple(_set(s, c, new.get(c.name), test) for c in result.columns)
        )
    if count:
        found = t.relation(result)
        t.engine.overwrite(found.rows.select(found.columns, False), target.name, target.schema)
    return count


def _set(s: Speller, column: Column, new: Value | None, test: str) -> Column:
    if new is None:
        return column
    old = column.value
    if new.type is Type.FLOAT:
        # As doubles, the decimals of the other rows would lose digits.
        new, old = s.cast(new, Type.TEXT), s.cast(old, Type.TEXT)
    return Column(column.name, Value(f"CASE WHEN {test} THEN {new} ELSE {old} END", Type.OTHER))


def _as_read(s: Speller, node: exp.Expr, target: Stored) -> list[Column]:
    """The target's columns in the usual types, as a query would see them."""
    table, columns = stored_name((node.this.args.get("alias") or node.this).this), []
    for name, column in zip(target.relation.names, target.relation.columns, strict=True):
        sql = f"{_TARGET}.{s.dialect.quote(name)}"
        if cast(Field, column).needs_cast and column.type is not Type.OTHER:
            sql = s.cast(sql, column.type).sql
        if column.type is Type.FLOAT:
            sql = s.dialect.apply("nan_as_null", [sql], Type.FLOAT)
        columns.append(Column(name, Value(sql, column.type), table))
    return columns
