"""Finds the tables, views and models that a statement names."""

from typing import Any, NamedTuple, get_args

from sqlglot import exp

from oml.core.names import listed, nearest
from oml.engines.base import Engine, Relation, RelationKind
from oml.oracle_sql import dictionary
from oml.oracle_sql.errors import unsupported
from oml.oracle_sql.parsing import refuse, stored_name
from oml.oracle_sql.sources import Translation, matching
from oml.oracle_sql.syncing import is_own_schema
from oml.sql.dialects import Postgres


class Stored(NamedTuple):
    name: str
    schema: str | None
    relation: Relation


def place(node: exp.Expr) -> tuple[str, str | None]:
    """A name and its schema, as Oracle would store them."""
    if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
        raise refuse(node)
    if node.catalog or ("@" in node.name and not node.this.quoted):
        raise unsupported("A table in another database")
    return stored_name(node.this), stored_name(node.args["db"]) if node.db else None


def new_place(engine: Engine, node: exp.Expr) -> tuple[str, str | None]:
    name, schema = place(node)
    return name, None if is_own_schema(engine, schema) else schema


def stored(engine: Engine, node: exp.Expr) -> Stored | None:
    name, schema = place(node)
    for where in (None, schema) if is_own_schema(engine, schema) else (schema,):
        # An engine takes the exact name, else the only one that differs by ASCII case.
        spelt = name
        if not (name + (where or "")).isascii():
            where = where and _spelling(node.args["db"], engine.schema_names())
            spelt = _spelling(node.this, _names(engine, where))
        # Only there can "t" and "T" be two tables.
        minds_case = node.this.quoted and isinstance(engine.dialect, Postgres)
        if minds_case and name not in _names(engine, where):
            continue
        if (relation := engine.relation(spelt, where)) is not None:
            return Stored(spelt, where, relation)
    return None


def existing(engine: Engine, node: exp.Expr) -> Stored:
    if (found := stored(engine, node)) is None:
        raise absent(engine, node)
    return found


def readable(t: Translation, node: exp.Expr) -> Relation:
    """A table or a view, of the user's or of the dictionary."""
    name, schema = key = place(node)
    if key not in t.found:
        found = stored(t.engine, node)
        relation = found and found.relation
        if relation is None and (schema in (None, "SYS") or is_own_schema(t.engine, schema)):
            relation = dictionary.view(t.engine, name)
        if relation is None:
            raise absent(t.engine, node)
        t.found[key] = relation
    return t.found[key]


def model(t: Translation, node: exp.Expr) -> Any:
    from oml.algo.opening import open_model

    name, schema = place(node)
    if schema is not None and not is_own_schema(t.engine, schema):
        raise ValueError(f"Only your own models can score in SQL; you are {t.engine.user}.")
    if name not in t.found:
        t.found[name] = open_model(name)
    return t.found[name]


def kind_of(engine: Engine, found: Stored) -> RelationKind:
    views = engine.relation_names("view", found.schema)
    return "view" if found.name.upper() in map(str.upper, views) else "table"


def absent(engine: Engine, node: exp.Expr) -> ValueError:
    name, schema = new_place(engine, node)
    match = nearest(name, _names(engine, schema))
    where = f" in the schema {schema!r}" if schema else ""
    hint = f" Did you mean {match!r}?" if match else ""
    return ValueError(f"There is no table or view {name!r}{where}.{hint}")


def _names(engine: Engine, schema: str | None) -> list[str]:
    return [name for kind in get_args(RelationKind) for name in engine.relation_names(kind, schema)]


def _spelling(name: exp.Expr, known: list[str]) -> str:
    found = matching(name, known, str)
    if len(found) > 1:
        raise ValueError(f"{name.name!r} could mean any of {listed(found)}. Put it in quotes.")
    return found[0] if found else stored_name(name)
