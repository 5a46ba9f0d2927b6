"""Sends binned rows down trees."""

import numpy as np

from oml.learn.forest.simd import Pointer, at, view
from oml.learn.jit import inlined


def pack_nodes(columns: np.ndarray, lefts: np.ndarray, goes_right: np.ndarray) -> np.ndarray:
    """Lay nodes out for walking, as uint64 (n_nodes, 1 + n_words).

    The first word holds the place of the node's feature among a row's codes, and its left child.
    A leaf must be its own left child, with an empty mask: then a walk needs no test for leaves.
    """
    packed = np.empty((len(lefts), 1 + goes_right.shape[1]), np.uint64)
    if packed.size >= 2**32:
        raise ValueError(f"The forest has {len(lefts):,} nodes, too many to score.")
    packed.view(np.uint32)[:, 0] = columns
    packed.view(np.uint32)[:, 1] = lefts
    packed[:, 1:] = goes_right
    return packed


@inlined
def step(packed: Pointer, n_words: int, node: int, row: Pointer) -> int:
    """Give the node that a row reaches next."""
    words = at(packed, node * (1 + n_words))
    code = np.int64(row[view(words, np.uint32)[0]])
    mask = np.int64(words[1 if n_words == 1 else 1 + (code >> 6)])
    return view(words, np.uint32)[1] + ((mask >> (code & 63)) & 1)


@inlined
def walk(
    packed: Pointer,
    n_words: int,
    root: int,
    n_steps: int,
    rows: Pointer,
    row_step: int,
    n_rows: int,
    reached: Pointer,
) -> None:
    """Write the node that each row reaches, in O(n_rows * n_steps).

    All rows take one step before any takes the next, so their loads overlap.
    """
    for row in range(n_rows):
        reached[row] = root
    for _ in range(n_steps):
        if n_words == 1:
            for row in range(n_rows):
                reached[row] = step(packed, np.int64(1), reached[row], at(rows, row * row_step))
        else:
            for row in range(n_rows):
                reached[row] = step(packed, n_words, reached[row], at(rows, row * row_step))
