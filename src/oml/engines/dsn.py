"""Chooses the engine that a DSN names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oml.engines.base import Engine

DEFAULT_FILE = "oml.duckdb"
DSN_FORMS = (
    "a DuckDB file such as 'x.duckdb', ':memory:', 'postgresql://...', 'sc://host:port', "
    "'spark://...' or 'local[2]'"
)
# A URL, or Oracle's user/password@host.
_HAS_PASSWORD = r".*://|\w+/[^/]*@"
_POSTGRES = r"postgres(ql)?://"
_SPARK = r"(sc|spark|k8s)://|(yarn|local(-cluster)?(\[.*\])?)$"


def is_dsn(text: str) -> bool:
    """Whether this is one of our forms. An Oracle alias or connect string is not."""
    return _is_duckdb(text) or any(re.match(pattern, text) for pattern in (_POSTGRES, _SPARK))


def open_engine(dsn: str | None, options: dict[str, Any]) -> Engine:
    """Messages never repeat the DSN of a server, since it may hold a password."""
    if "spark" in options or re.match(_SPARK, dsn or ""):
        with _needs_extra("spark", "pyspark"):
            from oml.engines.spark.engine import SparkEngine
        return SparkEngine(dsn, **options)
    if options:
        raise TypeError(f"connect() does not take {', '.join(options)} with this DSN.")
    if dsn is not None and re.match(_POSTGRES, dsn):
        with _needs_extra("postgres", "psycopg"):
            from oml.engines.postgres.engine import PostgresEngine
        return PostgresEngine(dsn)

    from oml.engines.duck.engine import DuckDBEngine

    if dsn is None:
        return DuckDBEngine(Path(DEFAULT_FILE).absolute(), shared=True)
    if dsn == ":memory:":
        return DuckDBEngine(None)
    if _is_duckdb(dsn):
        return DuckDBEngine(Path(dsn).expanduser().absolute())
    raise ValueError(f"The DSN is not in a known form. Give {DSN_FORMS}.")


@contextmanager
def _needs_extra(extra: str, driver: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != driver:
            raise
        raise ImportError(
            f"This DSN needs {driver}. Install onsite-ml with its extra [{extra}]."
        ) from error


def _is_duckdb(text: str) -> bool:
    return text == ":memory:" or (
        not re.match(_HAS_PASSWORD, text) and text.lower().endswith((".duckdb", ".ddb", ".db"))
    )
