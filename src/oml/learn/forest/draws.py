"""Every random choice, as a hash of what is being chosen. Nothing depends on the order of work."""

import hashlib

import numpy as np

from oml.learn.forest.rows import copy_row
from oml.learn.forest.settings import ForestSettings
from oml.learn.forest.simd import Pointer, at, first_bit, load, on_stack, padded, to_bits
from oml.learn.jit import inlined, lean_kernel

_LANES = 64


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
) -> int:
    """Copy a tree's rows to the start of `sample` and return their count, in O(n_rows * width).

    codes, sample : uint8 (n_rows, width)
    keys : uint32 (n_rows,)
    """
    n_rows, width = codes.shape
    tail = on_stack(np.uint32, _LANES)
    target, n_sampled = at(sample, 0), 0
    for start in range(0, n_rows, _LANES):
        size = min(_LANES, n_rows - start)
        # The finaliser of MurmurHash3.
        mixed = load(padded(at(keys, start), size, _LANES, tail), _LANES) ^ salt
        mixed = (mixed ^ (mixed >> 16)) * 0x85EBCA6B
        mixed = (mixed ^ (mixed >> 13)) * 0xC2B2AE35
        chosen = ~to_bits((mixed ^ (mixed >> 16)) > limit) & ~(-2 << (size - 1))
        rows = at(codes, start * width)
        while chosen:
            copy_row(at(rows, first_bit(chosen) * width), target, width)
            target = at(target, width)
            n_sampled += 1
            chosen &= chosen - 1
    return n_sampled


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
