"""Finds rows' leaves by walking down a tree: the way for few rows, or for very large trees."""

import numpy as np

from oml.learn.forest.model import LEAF, Forest
from oml.learn.forest.simd import Pointer, at, on_stack, view
from oml.learn.jit import inlined

# Rows are scored in blocks of this many. A block's codes are uint8 (n_features, BLOCK).
BLOCK = 4096

# The steps between two looks for rows that have arrived.
_STRIDE = 4


def pack_nodes(forest: Forest, columns: np.ndarray) -> np.ndarray:
    """Lay the nodes out for walking, as uint64 (n_nodes, 1 + n_words).

    The first word holds where the node's feature starts in a block, and its left child; its mask
    follows. A leaf is its own left child and has an empty mask, so a step needs no test for it.

    columns : (n_nodes,), each node's feature, as a position in a block
    """
    n_nodes, n_words = forest.goes_right.shape
    packed = np.empty((n_nodes, 1 + n_words), np.uint64)
    halves = packed.view(np.uint32)
    halves[:, 0] = columns * BLOCK
    halves[:, 1] = np.where(forest.features == LEAF, np.arange(n_nodes), forest.lefts)
    packed[:, 1:] = forest.goes_right
    return packed


@inlined
def walk(packed: np.ndarray, root: int, codes: Pointer, n_rows: int, leaves: Pointer) -> None:
    """Write the leaf of each row of a block, in O(n_rows * mean depth).

    All rows take one step before any takes the next, so their loads overlap.
    """
    rows, nodes = on_stack(np.uint32, BLOCK), on_stack(np.uint32, BLOCK)
    for row in range(n_rows):
        rows[row], nodes[row] = row, root
    while n_rows > 0:
        for _ in range(_STRIDE):
            for index in range(n_rows):
                words = at(packed, nodes[index] * packed.shape[1])
                halves = view(words, np.uint32)
                code = np.int64(at(codes, halves[0])[rows[index]])
                mask = np.int64(words[1] if packed.shape[1] == 2 else words[1 + (code >> 6)])
                nodes[index] = halves[1] + ((mask >> (code & 63)) & 1)
        n_left = 0
        for index in range(n_rows):
            row, node = rows[index], nodes[index]
            leaves[row] = node
            rows[n_left], nodes[n_left] = row, node
            n_left += view(at(packed, node * packed.shape[1]), np.uint32)[1] != node
        n_rows = n_left
