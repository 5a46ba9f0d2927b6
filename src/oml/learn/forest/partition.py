"""Moves a node's rows to its two children."""

import numpy as np

from oml.learn.forest.rows import PIECE
from oml.learn.forest.simd import Pointer, at, load, on_stack, store
from oml.learn.jit import inlined

_BLOCK = 256


@inlined
def partition(
    rows: Pointer, n_rows: int, width: int, n_left: int, feature: int, mask: Pointer, n_codes: int
) -> None:
    """Put the `n_left` rows that go left before the others, in place, in O(n_rows * width).

    The boundary is known, so only the rows on the wrong side of it move: at most half. They are
    listed a block at a time, without a branch on the data, and swapped in pairs.
    """
    goes_left, goes_right = on_stack(np.uint8, 256), on_stack(np.uint8, 256)
    for code in range(n_codes):
        goes_right[code] = (mask[code >> 6] >> np.uint64(code & 63)) & np.uint64(1)
        goes_left[code] = 1 - goes_right[code]
    from_left, from_right = on_stack(np.int64, _BLOCK), on_stack(np.int64, _BLOCK)
    codes = at(rows, feature)
    left, right = 0, n_left
    n_from_left = n_from_right = 0
    next_left, next_right = from_left, from_right
    while (n_from_left > 0 or left < n_left) and (n_from_right > 0 or right < n_rows):
        if n_from_left == 0:
            stop = min(left + _BLOCK, n_left)
            n_from_left = _list_strays(codes, left, stop, width, goes_right, from_left)
            left, next_left = stop, from_left
        if n_from_right == 0:
            stop = min(right + _BLOCK, n_rows)
            n_from_right = _list_strays(codes, right, stop, width, goes_left, from_right)
            right, next_right = stop, from_right
        n_pairs = min(n_from_left, n_from_right)
        for pair in range(n_pairs):
            _swap(at(rows, next_left[pair]), at(rows, next_right[pair]), width)
        n_from_left -= n_pairs
        n_from_right -= n_pairs
        next_left, next_right = at(next_left, n_pairs), at(next_right, n_pairs)


@inlined
def _list_strays(
    codes: Pointer, start: int, stop: int, width: int, is_stray: Pointer, offsets: Pointer
) -> int:
    n_strays = 0
    for row in range(start, stop):
        offsets[n_strays] = row * width
        n_strays += is_stray[codes[row * width]]
    return n_strays


@inlined
def _swap(first: Pointer, second: Pointer, width: int) -> None:
    for offset in range(0, width, PIECE):
        piece = load(at(first, offset), PIECE)
        store(at(first, offset), load(at(second, offset), PIECE))
        store(at(second, offset), piece)
