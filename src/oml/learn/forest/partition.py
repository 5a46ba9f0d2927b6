"""Moves a node's rows to its two children."""

import numpy as np

from oml.learn.forest.histogram import MAX_CODES
from oml.learn.forest.model import mask_bit
from oml.learn.forest.rows import swap_rows
from oml.learn.forest.simd import Pointer, at, keep_rolled, on_stack
from oml.learn.jit import inlined

_BLOCK = 256


@inlined
def partition(
    rows: Pointer, n_rows: int, width: int, feature: int, mask: Pointer, n_codes: int
) -> int:
    """Put the rows that go left first and return their count, in place, in O(n_rows * width).

    Working in from both ends, it lists the rows on the wrong side a block at a time, without a
    branch on the data, and swaps them in pairs. The other rows, at least half, never move.
    """
    goes_left, goes_right = on_stack(np.uint8, MAX_CODES), on_stack(np.uint8, MAX_CODES)
    for code in range(n_codes):
        keep_rolled()
        goes_right[code] = mask_bit(mask, code)
        goes_left[code] = 1 - goes_right[code]
    left_list, right_list = on_stack(np.int64, _BLOCK), on_stack(np.int64, _BLOCK)
    on_left, on_right = left_list, right_list
    n_on_left = n_on_right = 0
    codes = at(rows, feature)
    low, high = 0, n_rows
    while low < high:
        if n_on_left == 0:
            size, on_left = min(_BLOCK, high - low, (high - low) // 2 + 16), left_list
            n_on_left = _list_strays(codes, low * width, width, size, goes_right, on_left)
            low += size
        if n_on_right == 0:
            size, on_right = min(_BLOCK, high - low), right_list
            n_on_right = _list_strays(codes, (high - 1) * width, -width, size, goes_left, on_right)
            high -= size
        n_pairs = min(n_on_left, n_on_right)
        for pair in range(n_pairs):
            swap_rows(at(rows, on_left[pair]), at(rows, on_right[pair]), width)
        on_left, on_right = at(on_left, n_pairs), at(on_right, n_pairs)
        n_on_left -= n_pairs
        n_on_right -= n_pairs

    # One side may have strays left. They go to where the ends met, the nearest first.
    for index in range(n_on_left):
        swap_rows(
            at(rows, on_left[n_on_left - 1 - index]), at(rows, (low - 1 - index) * width), width
        )
    for index in range(n_on_right):
        swap_rows(
            at(rows, on_right[n_on_right - 1 - index]), at(rows, (low + index) * width), width
        )
    return low - n_on_left + n_on_right


@inlined
def _list_strays(
    codes: Pointer, offset: int, step: int, n_rows: int, is_stray: Pointer, offsets: Pointer
) -> int:
    n_strays = 0
    for _ in range(n_rows):
        keep_rolled()
        offsets[n_strays] = offset
        n_strays += is_stray[codes[offset]]
        offset += step
    return n_strays
