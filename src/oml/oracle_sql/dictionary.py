"""Oracle's dictionary views, and the detail views of models. Each is read when it is named."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import get_args

import pandas as pd
import pyarrow as pa

from oml.core.pushing import as_arrow
from oml.engines.base import Engine, Relation, RelationKind
from oml.engines.errors import DatabaseError
from oml.oracle_sql.datatypes import ORACLE_NAMES

_PROVIDERS = {
    "_MINING_": ("oml.algo.dictionary",),
    "_PYQ_": ("oml.ds.dictionary", "oml.script.dictionary"),
}
_COLUMN_FACTS = pa.schema(
    dict.fromkeys(("OWNER", "TABLE_NAME", "COLUMN_NAME", "DATA_TYPE"), pa.string())
    | {"COLUMN_ID": pa.int64()}
)


def view(engine: Engine, name: str) -> Relation | None:
    if found := re.fullmatch(r"DM\$V([A-Z])(.+)", name):
        return engine.push(as_arrow(_model_view(*found.groups())))
    if found := re.fullmatch(r"(USER|ALL)_(TABLES|VIEWS|TAB_COLUMNS)", name):
        table = _objects(engine, found[2], everyone=found[1] == "ALL")
        return engine.push(table if found[1] == "ALL" else table.drop_columns("OWNER"))
    for mark, modules in _PROVIDERS.items():
        for module in modules if mark in name else ():
            if name in (views := import_module(module).VIEWS):
                return engine.push(as_arrow(views[name]()))
    return None


def _model_view(letter: str, model: str) -> pd.DataFrame:
    from oml.algo.opening import open_model

    views = open_model(model)._views()
    if letter not in views:
        names = ", ".join(f"DM$V{other}{model}" for other in sorted(views))
        raise ValueError(f"The model {model!r} has no view DM$V{letter}{model}. It has {names}.")
    return views[letter]


def _objects(engine: Engine, subject: str, everyone: bool) -> pa.Table:
    if subject != "TAB_COLUMNS":
        kind: RelationKind = "table" if subject == "TABLES" else "view"
        schema = pa.schema(dict.fromkeys(("OWNER", f"{kind.upper()}_NAME"), pa.string()))
        rows: list[tuple] = [(owner, name) for owner, _, name in _listed(engine, kind, everyone)]
    else:
        schema, rows = _COLUMN_FACTS, []
        for kind in get_args(RelationKind):
            for owner, where, name in _listed(engine, kind, everyone):
                rows += [(owner, name, *column) for column in _columns(engine, name, where)]
    return pa.Table.from_pylist([dict(zip(schema.names, r, strict=True)) for r in rows], schema)


def _columns(engine: Engine, name: str, schema: str | None) -> list[tuple[str, str, int]]:
    try:
        relation = engine.relation(name, schema)
    except DatabaseError:  # it is not ours to read, or it is a view that has lost its table
        return []
    pairs = zip(relation.names, relation.columns, strict=True) if relation else ()
    return [(own, ORACLE_NAMES[c.type], place) for place, (own, c) in enumerate(pairs, 1)]


def _listed(
    engine: Engine, kind: RelationKind, everyone: bool
) -> Iterator[tuple[str, str | None, str]]:
    """The owner, the schema and the name. What needs no schema is the user's own."""
    own = engine.relation_names(kind, None)
    yield from ((engine.user.upper(), None, name) for name in own)
    for schema in engine.schema_names():
        is_own = schema.upper() == engine.user.upper()
        if is_own or (everyone and not schema.startswith("oml_catalog")):
            yield from ((schema.upper(), schema, n) for n in engine.relation_names(kind, schema))
