"""Walks a table of trees in PostgreSQL, over constant arrays.

For each row, a subquery has a row for each tree, and takes them all down a level at a time. That
is several times as fast as a recursive query. Arrays count from 1, so nodes and inputs do too.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from oml.sql.tree_table import INPUT, SHIFT, Arrays, Levels, TreeTable

# The server needs about 3 kB for a node of CASE while it plans, and a few bytes for one in a table.
_MAX_CASE_NODES = 200_000
# With more than two classes, the CASE form gives each tree a column.
_MAX_CASE_COLUMNS = 500


def suits_case(table: TreeTable) -> bool:
    """Whether the trees fit a statement as nested CASE, which is the faster form."""
    n_nodes, n_sums = table.summed.shape
    return n_nodes * n_sums <= _MAX_CASE_NODES and (
        n_sums == 1 or len(table.roots) <= _MAX_CASE_COLUMNS
    )


def array(values: Iterable[float], type_name: str) -> str:
    return f"('{{{','.join(map(repr, values))}}}'::{type_name}[])"


def bin_of(edges: Sequence[float], value: str) -> str:
    # width_bucket counts the edges at or below a value. Mirrored, it counts those not below.
    mirrored = array((-edge for edge in reversed(edges)), "float8")
    return f"coalesce({len(edges)} - width_bucket(-({value}), {mirrored}), {len(edges) + 1})"


def sums_by_class(table: TreeTable, bins: str) -> str:
    levels = Levels(table)
    leaf = f"n{levels.depth} >> {SHIFT}"
    sums = (f"sum({_integers(shares)}[{leaf}])" for shares in table.summed[levels.order].T)
    return f"(SELECT ARRAY[{', '.join(sums)}] FROM {_walk(levels, bins, whole_path=False)})"


def sums_by_input(table: TreeTable, bins: str, class_index: str) -> str:
    levels = Levels(table)
    splits = np.flatnonzero(table.inputs >= 0)
    changes = table.shares.copy()
    for children in (table.lefts[splits], table.lefts[splits] + 1):
        changes[children] -= table.shares[splits]
    place = f"{class_index} * {len(changes)} + (child >> {SHIFT})"
    path = [f"n{level}" for level in range(levels.depth + 1)]
    steps = (
        f"SELECT unnest(ARRAY[{', '.join(path[:-1])}]::int8[]) AS parent, "
        f"unnest(ARRAY[{', '.join(path[1:])}]::int8[]) AS child "
        f"FROM {_walk(levels, bins, whole_path=True)}"
    )
    return (
        "ARRAY(SELECT sum(change) FROM ("
        f"SELECT parent & {INPUT}, {_integers(changes[levels.order].T.ravel())}[{place}] "
        f"FROM ({steps}) AS steps WHERE parent <> child "
        f"UNION ALL SELECT generate_series(1, {len(table.edges)}), 0"
        ") AS changes(input, change) GROUP BY input ORDER BY input)"
    )


def _walk(levels: Levels, bins: str, whole_path: bool) -> str:
    """A row for each tree. Column n3 is its node at depth 3, or the leaf reached before."""
    sql = f"(SELECT unnest({_integers(levels.roots)}) AS n0) AS walk"
    for level in range(levels.depth):
        step = levels.step(level, f"n{level}", bins, Arrays(_integers, _bit))
        sql = f"(SELECT {'*, ' * whole_path}{step} AS n{level + 1} FROM {sql} OFFSET 0) AS walk"
    return sql


def _bit(bits: np.ndarray, place: str) -> str:
    return f"get_bit(E'\\\\x{bits.tobytes().hex()}'::bytea, {place})"


def _integers(values: np.ndarray) -> str:
    return array(values.tolist(), f"int{values.itemsize}")
