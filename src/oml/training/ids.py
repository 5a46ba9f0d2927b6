"""Counts case ids."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oml.engines.base import Engine
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.hashing import hash_of
from oml.sql.plan import Rows
from oml.sql.types import Type

# What DuckDB's table of distinct values takes, at its peak. It cannot always spill that.
_BYTES_AN_ID = 100


class IdCounts(NamedTuple):
    # Rows whose id an earlier row has too, and rows with none.
    repeated: int
    missing: int


def count_ids(engine: Engine, rows: Rows, ids: Expr, n_rows: int | None = None) -> IdCounts:
    """`n_rows`, if it is known, spares a query."""
    parts = [rows]
    if engine.embedded:
        n_rows = engine.count(rows) if n_rows is None else n_rows
        n_parts = math.ceil(n_rows * _BYTES_AN_ID / engine.memory_budget)
        if n_parts <= 1 and ids.type is Type.INTEGER:
            return _by_sorting(engine.fetch(rows.select([ids], ordered=False)).column(0))
        if n_parts > 1:
            part = fn.modulo(hash_of([ids], "part"), n_parts)
            parts = [rows.where(fn.compare(part, "=", i)) for i in range(n_parts)]
    counts = [fn.count_rows(), fn.aggregate("count", ids), fn.aggregate("count_distinct", ids)]
    found = (engine.aggregate(rows, counts) for rows in parts)
    n_rows, present, distinct = map(sum, zip(*found, strict=True))
    return IdCounts(present - distinct, n_rows - present)


def _by_sorting(ids: pa.ChunkedArray) -> IdCounts:
    """Several times as fast as the engine's hash table."""
    ordered = np.sort((ids.drop_null() if ids.null_count else ids).to_numpy())
    return IdCounts(int(np.count_nonzero(ordered[1:] == ordered[:-1])), ids.null_count)
