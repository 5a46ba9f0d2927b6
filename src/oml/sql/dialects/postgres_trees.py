"""Walks a table of trees in PostgreSQL: one recursive query a row, over constant arrays.

Arrays count from 1 there, so nodes and inputs do too.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from oml.sql.tree_table import TreeTable

# The server needs about 2 kB for a node of CASE while it plans, and a few bytes for one in a table.
_MAX_CASE_NODES = 200_000
# With more than two classes, the CASE form gives each tree a column.
_MAX_CASE_COLUMNS = 500


def suits_case(table: TreeTable) -> bool:
    """Whether the trees fit a statement as nested CASE, which is the faster form."""
    n_nodes, n_classes = table.changes.shape
    return n_nodes * (n_classes - 1) <= _MAX_CASE_NODES and (
        n_classes == 2 or len(table.roots) <= _MAX_CASE_COLUMNS
    )


def array(values: Iterable[float], type_name: str) -> str:
    return f"('{{{','.join(map(repr, values))}}}'::{type_name}[])"


def bin_of(edges: Sequence[float], value: str) -> str:
    # width_bucket counts the edges at or below a value. Mirrored, it counts those not below.
    mirrored = array((-edge for edge in reversed(edges)), "float8")
    return f"coalesce({len(edges)} - width_bucket(-({value}), {mirrored}), {len(edges) + 1})"


def sums_by_class(table: TreeTable, bins: str) -> str:
    sums = ", ".join(f"sum({_integers(changes)}[node])" for changes in table.changes.T[1:])
    return f"({_walk(table, bins)} SELECT ARRAY[{sums}] FROM walk)"


def sums_by_input(table: TreeTable, bins: str, class_index: str) -> str:
    change = f"{_integers(table.changes.T.ravel())}[{class_index} * {len(table.inputs)} + node]"
    return (
        f"ARRAY({_walk(table, bins)} SELECT sum(change) FROM ("
        f"SELECT via, {change} FROM walk WHERE via > 0 "
        f"UNION ALL SELECT generate_series(1, {len(table.edges)}), 0"
        ") AS changes(via, change) GROUP BY via ORDER BY via)"
    )


def _walk(table: TreeTable, bins: str) -> str:
    """Every node on a row's paths, and the input that its parent tested."""
    width = 8 * table.goes_right.shape[1]
    masks = f"E'\\\\x{table.goes_right.tobytes().hex()}'::bytea"
    turn = f"get_bit({masks}, (node - 1) * {width} + {bins}[input])"
    return (
        f"WITH RECURSIVE walk(node, via) AS (SELECT unnest({_integers(table.roots + 1)}), 0 "
        f"UNION ALL SELECT {_integers(table.lefts + 1)}[node] + {turn}, input FROM ("
        f"SELECT node, {_integers(table.inputs + 1)}[node] AS input FROM walk"
        ") AS reached WHERE input > 0)"
    )


def _integers(values: np.ndarray) -> str:
    return array(values.tolist(), "int4")
