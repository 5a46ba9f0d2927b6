"""Every random choice, as a hash of what is being chosen. Nothing depends on the order of work."""

import hashlib

import numpy as np

from oml.learn.forest.rows import copy_row, label_of
from oml.learn.forest.settings import ForestSettings
from oml.learn.forest.simd import Pointer, at, load, on_stack, store
from oml.learn.jit import inlined, lean_kernel

_BLOCK = 1024
_LANES = 16


def tree_seeds(settings: ForestSettings, tree: int) -> tuple[int, int]:
    """Give the 32-bit salt of a tree's sample, and the 64-bit hash of its root."""
    digest = hashlib.blake2b(f"{settings.seed:x} {tree}".encode(), digest_size=12).digest()
    return int.from_bytes(digest[:4], "little"), int.from_bytes(digest[4:], "little")


def sample_limit(settings: ForestSettings) -> int:
    """Give the largest hash that puts a row in a sample."""
    return max(round(settings.sampling_ratio * 2**32) - 1, 0)


@lean_kernel
def take_sample(
    codes: np.ndarray,
    keys: np.ndarray,
    salt: int,
    limit: int,
    sample: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Copy a tree's rows to the start of `sample` and return their count, in O(n_rows * width).

    codes, sample : uint8 (n_rows, width)
    keys : uint32 (n_rows,)
    counts : int64 (n_classes,), the rows by class, added to
    """
    n_rows, width = codes.shape
    chosen = on_stack(np.int32, _BLOCK)
    n_sampled = 0
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        for index in range(_choose_rows(at(keys, start), size, salt, limit, chosen)):
            row = at(codes, (start + chosen[index]) * width)
            copy_row(row, at(sample, n_sampled * width), width)
            counts[label_of(row, width)] += 1
            n_sampled += 1
    return n_sampled


@inlined
def _choose_rows(keys: Pointer, n_rows: int, salt: int, limit: int, chosen: Pointer) -> int:
    """Write the positions of a tree's rows among `keys` to `chosen`, and return their count."""
    left_out = on_stack(np.uint8, _BLOCK)
    tail = on_stack(np.uint32, _LANES)
    for start in range(0, n_rows, _LANES):
        source = at(keys, start)
        if n_rows - start < _LANES:
            for row in range(_LANES):
                tail[row] = source[min(row, n_rows - start - 1)]
            source = tail
        # The finaliser of MurmurHash3.
        mixed = load(source, _LANES) ^ salt
        mixed = (mixed ^ (mixed >> 16)) * 0x85EBCA6B
        mixed = (mixed ^ (mixed >> 13)) * 0xC2B2AE35
        store(at(left_out, start), (mixed ^ (mixed >> 16)) > limit)
    n_chosen = 0
    for row in range(n_rows):
        chosen[n_chosen] = row
        n_chosen += 1 - left_out[row]
    return n_chosen


@inlined
def path_hash(path: np.uint64, step: int) -> np.uint64:
    """Give output number `step` of SplitMix64. Steps 1 and 2 are the hashes of the children."""
    mixed = path + np.uint64(step) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inlined
def draw_features(path: np.uint64, n_features: int, n_drawn: int, order: Pointer) -> None:
    """Put the first `n_drawn` features of a node's own shuffle at the start of `order`."""
    for position in range(n_features):
        order[position] = position
    for position in range(n_drawn):
        fraction = np.int64(path_hash(path, position + 3) >> np.uint64(32))
        other = position + (fraction * (n_features - position) >> 32)
        order[position], order[other] = order[other], order[position]
