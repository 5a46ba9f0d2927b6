"""Walks a table of trees in DuckDB: a list of each tree's node goes down a level at a time."""

from collections.abc import Sequence

import numpy as np

from oml.sql.dialects.duck_lookups import integers
from oml.sql.tree_table import SHIFT, Arrays, Levels, TreeTable

# Planning takes about 0.1 ms for a node of CASE, and a twentieth of that for one in a table.
_MAX_CASE_NODES = 10_000


def suits_case(table: TreeTable) -> bool:
    return table.summed.size <= _MAX_CASE_NODES


def bin_of(edges: Sequence[float], value: str) -> str:
    listed = f"CAST('{list(edges)}' AS DOUBLE[])"
    below = f"len(list_filter({listed}, lambda oml_edge: oml_edge < {value}))"
    return f"CASE WHEN {value} IS NULL THEN {len(edges) + 1} ELSE {below} END"


def sums_by_class(table: TreeTable, bins: str) -> str:
    levels = Levels(table)
    nodes = _integers(levels.roots)
    for level in range(levels.depth):
        step = levels.step(level, "oml_node", bins, Arrays(_integers, _bit))
        nodes = f"list_transform({nodes}, lambda oml_node: {step})"
    sums = (
        f"list_sum(list_transform(oml_leaves, lambda oml_node: {shares}[oml_node >> {SHIFT}]))"
        for shares in map(_integers, table.summed[levels.order].T)
    )
    return f"list_transform([{nodes}], lambda oml_leaves: CAST([{', '.join(sums)}] AS BIGINT[]))[1]"


def _integers(values: np.ndarray) -> str:
    return integers(values.tolist())


def _bit(bits: np.ndarray, place: str) -> str:
    highest_first = np.packbits(np.unpackbits(bits, bitorder="little")).tobytes().hex()
    return f"get_bit(CAST(unhex('{highest_first}') AS BIT), CAST({place} AS INTEGER))"
