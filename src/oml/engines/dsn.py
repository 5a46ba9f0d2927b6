"""Chooses the engine that a DSN names."""

import re
from pathlib import Path

from oml.engines.base import Engine

DEFAULT_FILE = "oml.duckdb"
DSN_FORMS = (
    "a DuckDB file such as 'x.duckdb', ':memory:', 'postgresql://...', 'sc://host:port', "
    "'spark://...' or 'local[2]'"
)
_SERVERS = {
    "PostgreSQL": r"postgres(ql)?://",
    "Spark": r"(sc|spark)://|local(-cluster)?(\[.*\])?$",
}


def is_dsn(text: str) -> bool:
    """Whether this is one of our forms. An Oracle alias or connect string is not."""
    return _is_duckdb(text) or any(re.match(pattern, text) for pattern in _SERVERS.values())


def open_engine(dsn: str | None) -> Engine:
    """Messages never repeat the DSN of a server, since it may hold a password."""
    from oml.engines.duck.engine import DuckDBEngine

    if dsn is None:
        return DuckDBEngine(Path(DEFAULT_FILE).absolute(), shared=True)
    if dsn == ":memory:":
        return DuckDBEngine(None)
    if _is_duckdb(dsn):
        return DuckDBEngine(Path(dsn).expanduser().absolute())
    for server, pattern in _SERVERS.items():
        if re.match(pattern, dsn):
            raise NotImplementedError(f"The {server} engine is not built yet. Use DuckDB.")
    raise ValueError(f"The DSN is not in a known form. Give {DSN_FORMS}.")


def _is_duckdb(text: str) -> bool:
    return text == ":memory:" or (
        "://" not in text and text.lower().endswith((".duckdb", ".ddb", ".db"))
    )
