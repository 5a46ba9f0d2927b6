"""Counts case ids."""

import math
from contextlib import closing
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
_BYTES_A_SORTED_ID = 24
_BATCH_ROWS = 2**17


class IdCounts(NamedTuple):
    # Rows whose id an earlier row has too, and rows with none.
    repeated: int
    missing: int


def count_ids(engine: Engine, rows: Rows, ids: Expr, n_rows: int | None = None) -> IdCounts:
    """`n_rows`, if it is known, spares a query."""
    parts = [rows]
    if engine.embedded:
        n_rows = engine.count(rows) if n_rows is None else n_rows
        sorts = ids.type is Type.INTEGER
        room = max(engine.memory_budget // (_BYTES_A_SORTED_ID if sorts else _BYTES_AN_ID), 1)
        if n_rows > room:
            # A tenth to spare, since a hash makes the parts only about equal.
            n_parts = math.ceil(1.1 * n_rows / room)
            part = fn.modulo(hash_of([ids], "part"), n_parts)
            parts = [rows.where(fn.compare(part, "=", i)) for i in range(n_parts)]
        if sorts:
            sums = np.sum([_by_sorting(engine, part, ids, room) for part in parts], axis=0)
            return IdCounts(*sums.tolist())
    counts = [fn.count_rows(), fn.aggregate("count", ids), fn.aggregate("count_distinct", ids)]
    found = (engine.aggregate(rows, counts) for rows in parts)
    n_rows, present, distinct = map(sum, zip(*found, strict=True))
    return IdCounts(present - distinct, n_rows - present)


def _by_sorting(engine: Engine, rows: Rows, ids: Expr, room: int) -> IdCounts:
    """Several times as fast as the engine's hash table."""
    held: list[np.ndarray] = []
    n_held, n_repeated, n_missing = 0, 0, 0
    with closing(engine.stream(rows.select([ids], ordered=False), _BATCH_ROWS)) as batches:
        for [column] in (batch.columns for batch in batches):
            held.append(_exact(column.drop_null()))
            n_held, n_missing = n_held + len(held[-1]), n_missing + column.null_count
            # Only an id with very many rows makes a part so large.
            if n_held > room:
                held = [np.unique(np.concatenate(held))]
                n_held, n_repeated = len(held[0]), n_repeated + n_held - len(held[0])
    ordered = np.concatenate(held) if held else np.empty(0)
    ordered.sort()
    return IdCounts(n_repeated + int(np.count_nonzero(ordered[1:] == ordered[:-1])), n_missing)


def _exact(ids: pa.Array) -> np.ndarray:
    """Integers of 128 bits come as decimals, whose bytes tell them apart."""
    if not pa.types.is_decimal(ids.type):
        return ids.to_numpy()
    width = ids.type.byte_width
    return np.frombuffer(ids.buffers()[1], f"S{width}", len(ids), ids.offset * width)
