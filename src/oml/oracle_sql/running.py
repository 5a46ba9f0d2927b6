"""Runs one statement in Oracle's SQL, or makes a frame's rows of it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from sqlglot import exp

from oml.core.names import listed, repeated
from oml.core.pulling import pull_columns
from oml.engines.base import Engine, Outcome, Parameters, Relation, stored_names
from oml.oracle_sql import catalog, changes, definitions, scripts
from oml.oracle_sql.datatypes import ORACLE_NAMES
from oml.oracle_sql.errors import unsupported
from oml.oracle_sql.expressions import Expressions
from oml.oracle_sql.parsing import Parsed, is_word, parse
from oml.oracle_sql.queries import output_columns, query
from oml.oracle_sql.sources import Column, Scope, Translation
from oml.oracle_sql.values import Value, plain
from oml.sql.types import Type


def run(
    engine: Engine, sql: str, parameters: Sequence[Parameters], many: bool, most_rows: int | None
) -> Outcome:
    parsed = parse(sql)
    tree, rows = parsed.tree, [_in_order(parsed, each) for each in parameters]
    if isinstance(tree, exp.Insert | exp.Update | exp.Delete):
        return Outcome(count_of_rows=changes.run(engine, tree, rows) if rows else 0)
    if many:
        raise ValueError("executemany takes INSERT, UPDATE or DELETE.")
    t = Translation(engine, repeatable=not isinstance(tree, exp.Query))
    t.binds = [t.speller.constant(plain(value)) for value in rows[0]]
    if not isinstance(tree, exp.Query):
        definitions.run(t, tree)
        return Outcome(count_of_rows=0)
    found = t.relation(query(t, tree, Scope()))
    wanted = found.rows if most_rows is None else found.rows.limit(most_rows)
    columns = pull_columns(engine, wanted.select(found.columns, bool(wanted.order)))
    types = [ORACLE_NAMES[column.type] for column in found.columns]
    return Outcome(found.names, pa.table(columns, names=stored_names(len(columns))), types)


def relation(engine: Engine, sql: str) -> Relation:
    statement = scripts.only_statement(sql)
    if scripts.is_block(statement):
        raise unsupported("PL/SQL")
    parsed = parse(statement)
    if not isinstance(parsed.tree, exp.Query) or parsed.binds:
        raise ValueError("query= takes a SELECT with no binds. For all else, use oml.cursor().")
    t = Translation(engine)
    found = _columns_of_table(t, parsed.tree) or t.relation(
        query(t, parsed.tree, Scope(), True), True
    )
    _check_names(found)
    # Else each use of the frame would see other values.
    return (
        engine.materialize(found.rows.select(found.columns), found.names) if t.is_random else found
    )


def native_relation(engine: Engine, sql: str) -> Relation:
    found = engine.native_relation(sql := sql.strip().rstrip(";"))
    _check_names(found)
    # Only a copy can hold on to an order, or a choice of rows, whose cause we cannot see.
    if re.search(r"\b(order\s+by|limit|fetch|(table)?sample|rand(om)?)\b", sql, re.IGNORECASE):
        return engine.materialize(found.rows.select(found.columns), found.names)
    values = [column for column in found.columns if column.type is not Type.OTHER]
    return found._replace(rows=found.rows.keyed_by_rank(values))


def _check_names(found: Relation) -> None:
    if clashes := repeated(found.names):
        raise ValueError(
            f"The query has more than one column named {listed(clashes)}. Rename them."
        )


def _columns_of_table(t: Translation, node: exp.Expr) -> Relation | None:
    """A plain list of one table's columns is that table's own rows, at their full speed."""
    if {name for name, part in node.args.items() if part} != {"expressions", "from_"}:
        return None
    table = node.args["from_"].this
    parts = {name for name, part in table.args.items() if part}
    if not isinstance(table, exp.Table) or parts - {"this", "db"} or table.name.upper() == "DUAL":
        return None
    items = [item.unalias() for item in node.expressions]
    if not all(isinstance(i, exp.Star | exp.Column) and not is_word(i, "ROWNUM") for i in items):
        return None
    stored = catalog.readable(t, table)
    name = catalog.place(table)[0]
    columns = [Column(n, Value(str(i), Type.OTHER), name) for i, n in enumerate(stored.names)]
    value = Expressions(t, Scope(columns), query)
    chosen = [column for item in node.expressions for column in output_columns(item, value)]
    exprs = (stored.columns[int(column.value.sql)] for column in chosen)
    return Relation(stored.rows, tuple(column.name for column in chosen), tuple(exprs))


def _in_order(parsed: Parsed, parameters: Parameters) -> Sequence[Any]:
    """A value for each placeholder in turn. As in Oracle, a sequence ignores their names."""
    names = parsed.binds
    if isinstance(parameters, Mapping):
        given = {str(name).lstrip(":").upper(): value for name, value in parameters.items()}
        if given.keys() != set(names):
            wanted = listed(dict.fromkeys(names)) or "none"
            raise ValueError(f"The statement's binds are {wanted}; got {listed(given) or 'none'}.")
    elif len(parameters) == len(names):
        return parameters
    elif len(parameters) == len(distinct := dict.fromkeys(names)):
        given = dict(zip(distinct, parameters, strict=True))
    else:
        raise ValueError(f"The statement has {len(names)} binds; got {len(parameters)} values.")
    return [given[name] for name in names]
