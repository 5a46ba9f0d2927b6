"""Finds the leaves of a whole block of rows at once, with sets of rows held as bits.

A walk takes a step for each row and level. The sieve takes one for each split, whatever the rows,
and that step is a few vector instructions.

Number a tree's leaves from left to right, and let S(k) be the rows whose leaf is k or later. If a
split covers the leaves from `low` up to `high`, and its right side starts at `middle`, then
S(middle) is S(low) for the rows that pass its test and S(high) for the others. In Gray code, leaf
k differs from leaf k - 1 in one bit. So an exclusive-or of each S(k) into the set for that bit
leaves the bits of every row's leaf number.
"""

from typing import NamedTuple

import numpy as np

from oml.learn.forest.model import LEAF, Forest, mask_bit
from oml.learn.forest.settings import MAX_DEPTH
from oml.learn.forest.simd import (
    Pointer,
    at,
    convert,
    first_bit,
    from_bits,
    keep_rolled,
    load,
    on_stack,
    spread,
    store,
    to_bits,
    where,
)
from oml.learn.forest.walk import BLOCK
from oml.learn.jit import called, inlined, lean_kernel

# The 64-bit words of one set of rows.
WORDS = BLOCK // 64
# Sets are worked on in pieces of this many words, so that a short block costs less.
_PIECE = 32
_PIECE_ROWS = 64 * _PIECE

_MAX_BITS = 16
# Larger sets leave the cache, and take longer to fill than a walk does.
_MAX_SET_BYTES = 2**23
# In a larger forest, most steps of a walk wait for memory. The sieve reads it in order.
_CACHED_NODES = 2**17

# The sets that a tree works with: all rows, none, one for each level, then one for each bit.
_ALL, _NONE, _FIRST_LEVEL = 0, WORDS, 2 * WORDS
_FIRST_BIT = _FIRST_LEVEL + MAX_DEPTH * WORDS
_WORK_WORDS = _FIRST_BIT + _MAX_BITS * WORDS

# A split. All but `n_pairs` are positions of sets among the working ones.
_STEP = np.dtype([(name, np.uint16) for name in ("passed", "failed", "middle", "bit", "n_pairs")])
_TREE = np.dtype([(name, np.int64) for name in ("step", "n_steps", "term", "leaf", "n_bits")])


class Sieve(NamedTuple):
    """A forest as steps on sets.

    A split's test is the exclusive-or of *threshold sets*, the rows whose code is above some bin:
    one for each bin after which its mask changes.

    trees : _TREE (n_trees,), where each tree starts in the other arrays
    steps : _STEP (n_splits,), parents first
    terms : uint32, positions of threshold sets, in pairs; position 0 is the empty set
    leaves : uint32, the node of each Gray code
    """

    trees: np.ndarray
    steps: np.ndarray
    terms: np.ndarray
    leaves: np.ndarray


NO_SIEVE = Sieve(np.empty(0, _TREE), np.empty(0, _STEP), *np.empty((2, 0), np.uint32))


def plan_sieve(forest: Forest, columns: np.ndarray, n_bins: np.ndarray) -> tuple[Sieve, int]:
    """Give the sieve, and the fewest rows in a block for which it is quicker than a walk.

    columns : (n_nodes,), each node's feature, as a position in `n_bins`
    """
    n_splits = forest.node_counts // 2
    n_bits = np.frexp(n_splits)[1].astype(np.int64)
    n_sets = int(n_bins.sum())
    # Costs are in steps of a walk.
    row_cost = int(forest.depths.sum()) * (1 if len(columns) <= _CACHED_NODES else 3)
    block_cost = 4 * n_sets + 2 * int(n_splits.sum()) + _PIECE_ROWS // 2 * forest.n_trees
    if n_bits.max() > _MAX_BITS or n_sets * BLOCK // 8 > _MAX_SET_BYTES:
        block_cost = _PIECE_ROWS * row_cost
    if block_cost >= _PIECE_ROWS * row_cost:
        return NO_SIEVE, BLOCK + 1

    most_terms = np.where(forest.bins.categorical, forest.bins.n_bins + 2, 2)
    sieve = Sieve(
        np.empty(forest.n_trees, _TREE),
        np.empty(n_splits.sum(), _STEP),
        np.zeros(most_terms[forest.features[forest.features != LEAF]].sum() + 1, np.uint32),
        np.zeros((1 << n_bits).sum(), np.uint32),
    )
    sieve.trees["n_bits"] = n_bits
    first_sets = np.cumsum(n_bins, dtype=np.int64) - n_bins + 1
    nodes = forest.roots, forest.lefts, forest.features, forest.goes_right
    n_terms = _write_steps(*nodes, columns, n_bins, first_sets, sieve)
    return sieve._replace(terms=sieve.terms[:n_terms].copy()), (block_cost + n_terms) // row_cost


@lean_kernel
def _write_steps(
    roots: np.ndarray,
    lefts: np.ndarray,
    features: np.ndarray,
    goes_right: np.ndarray,
    columns: np.ndarray,
    n_bins: np.ndarray,
    first_sets: np.ndarray,
    sieve: Sieve,
) -> int:
    """Fill in the sieve and return the count of its terms, in O(n_nodes * n_bins).

    first_sets : int64 (n_used_features,), the number of each feature's first threshold set
    """
    # For each level of the current path: its node, step, S(low), S(high) and the sides entered.
    nodes, steps = on_stack(np.int64, MAX_DEPTH), on_stack(np.int64, MAX_DEPTH)
    lows, highs = on_stack(np.int64, MAX_DEPTH), on_stack(np.int64, MAX_DEPTH)
    visits = on_stack(np.int64, MAX_DEPTH)
    n_steps = n_terms = first_leaf = 0
    for index in range(len(roots)):
        tree = sieve.trees[index]
        tree.step, tree.term, tree.leaf = n_steps, n_terms, first_leaf
        nodes[0], lows[0], highs[0], visits[0] = roots[index], _ALL, _NONE, 0
        level = n_leaves = 0
        while level >= 0:
            node, side, middle = nodes[level], visits[level], _FIRST_LEVEL + level * WORDS
            if features[node] == LEAF:
                sieve.leaves[first_leaf + (n_leaves ^ (n_leaves >> 1))] = node
                n_leaves += 1
                side = 2
            if side == 2:
                level -= 1
                continue
            if side == 0:
                step, first_term, column = sieve.steps[n_steps], n_terms, columns[node]
                mask = at(goes_right, node * goes_right.shape[1])
                for code in range(n_bins[column]):
                    keep_rolled()
                    changes = mask_bit(mask, code) ^ mask_bit(mask, code + 1)
                    sieve.terms[n_terms] = (first_sets[column] + code) * WORDS
                    n_terms += changes
                sieve.terms[n_terms] = 0
                n_terms += (n_terms - first_term) & 1
                step.n_pairs = (n_terms - first_term) // 2
                # The terms give the rows that go the other way from bin 0.
                is_inverted = mask_bit(mask, np.int64(0))
                step.passed = highs[level] if is_inverted else lows[level]
                step.failed = lows[level] if is_inverted else highs[level]
                step.middle = middle
                steps[level] = n_steps
                n_steps += 1
            else:
                sieve.steps[steps[level]].bit = _FIRST_BIT + first_bit(n_leaves) * WORDS
            visits[level] += 1
            nodes[level + 1], visits[level + 1] = lefts[node] + side, 0
            lows[level + 1] = middle if side else lows[level]
            highs[level + 1] = highs[level] if side else middle
            level += 1
        tree.n_steps = n_steps - tree.step
        first_leaf += 1 << tree.n_bits
    return n_terms


@inlined
def words_for(n_rows: int) -> int:
    return -(-n_rows // _PIECE_ROWS) * _PIECE


@inlined
def fill_threshold_sets(codes: Pointer, n_bins: np.ndarray, n_words: int, sets: Pointer) -> None:
    """Write the empty set, then for each feature and bin the block's rows with a higher code."""
    store(sets, spread(0, WORDS))
    for feature in range(len(n_bins)):
        for code in range(n_bins[feature]):
            sets = at(sets, WORDS)
            for word in range(n_words):
                sets[word] = to_bits(load(at(codes, feature * BLOCK + word * 64), 64) > code)


@called
def sift(sieve: Sieve, index: int, n_words: int, sets: Pointer, places: Pointer) -> None:
    """Write each row's place in `sieve.leaves`, for one tree and block, in O(n_splits + BLOCK)."""
    tree = sieve.trees[index]
    work = on_stack(np.int64, _WORK_WORDS)
    store(at(work, _ALL), spread(-1, WORDS))
    store(at(work, _NONE), spread(0, WORDS))
    for place in range(tree.n_bits):
        keep_rolled()
        store(at(work, _FIRST_BIT + place * WORDS), spread(0, WORDS))

    terms, steps = at(sieve.terms, tree.term), sieve.steps[tree.step :]
    for position in range(tree.n_steps):
        step = steps[position]
        passed, failed, middle, bit, n_pairs = (
            step.passed,
            step.failed,
            step.middle,
            step.bit,
            step.n_pairs,
        )
        for word in range(0, n_words, _PIECE):
            keep_rolled()
            own, tests, passes = at(work, word), at(sets, word), spread(0, _PIECE)
            for pair in range(n_pairs):
                keep_rolled()
                first, second = at(tests, terms[2 * pair]), at(tests, terms[2 * pair + 1])
                passes = passes ^ load(first, _PIECE) ^ load(second, _PIECE)
            others = load(at(own, failed), _PIECE)
            later = others ^ (passes & (others ^ load(at(own, passed), _PIECE)))
            store(at(own, middle), later)
            store(at(own, bit), load(at(own, bit), _PIECE) ^ later)
        terms = at(terms, 2 * n_pairs)

    for word in range(n_words):
        number = spread(np.uint16(0), 64)
        for place in range(tree.n_bits - 1, -1, -1):
            keep_rolled()
            number = number + number
            number = where(from_bits(work[_FIRST_BIT + place * WORDS + word]), number + 1, number)
        store(at(places, word * 64), convert(number, np.uint32) + tree.leaf)
