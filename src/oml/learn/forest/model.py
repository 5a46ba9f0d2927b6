"""A finished forest, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oml.learn.arrays import frozen, stored_array
from oml.learn.binning import Bins
from oml.learn.forest.settings import MAX_DEPTH
from oml.learn.forest.simd import Pointer
from oml.learn.jit import inlined

SHARE_SCALE = 2**30

# The feature of a node that does not split.
LEAF = -1


@dataclass(frozen=True)
class Leaf:
    """The share of each class, which add up to `SHARE_SCALE`; or a quantity's mean."""

    shares: tuple[int, ...]


@dataclass(frozen=True)
class Split:
    """`left_bins` are the bins, other than missing, that go left: a prefix, for a number."""

    feature: int
    left: int
    right: int
    missing_left: bool
    left_bins: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """Immutable trees, one after another, each breadth first.

    In that order the children of a tree's k-th split are its nodes 2k + 1 and 2k + 2, so no links
    are stored, and equal forests have equal arrays.

    node_counts : int64 (n_trees,)
    features : int32 (n_nodes,), or LEAF
    goes_right : uint64 (n_nodes, n_words), a bit per bin, missing included
    shares : int32 (n_nodes, n_classes), for splits as well as leaves; or int64 (n_nodes, 1), the
        mean of a quantity
    importance : float64 (n_features,), the mean decrease in impurity
    unit : float64 (1,), the share that stands for 1; a power of two
    """

    bins: Bins
    node_counts: np.ndarray
    features: np.ndarray
    goes_right: np.ndarray
    shares: np.ndarray
    importance: np.ndarray
    unit: np.ndarray

    def __post_init__(self) -> None:
        for name, array in self.to_arrays().items():
            object.__setattr__(self, name, frozen(array))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Forest, (self.bins, *self.to_arrays().values())

    @property
    def n_trees(self) -> int:
        return len(self.node_counts)

    @property
    def n_classes(self) -> int:
        return self.shares.shape[1]

    @property
    def has_classes(self) -> bool:
        return self.shares.dtype == np.int32

    @property
    def divisor(self) -> float:
        """What turns a sum of shares over the trees into a score."""
        return self.n_trees * float(self.unit[0])

    @cached_property
    def roots(self) -> np.ndarray:
        return frozen(np.cumsum(self.node_counts) - self.node_counts)

    @cached_property
    def used_features(self) -> np.ndarray:
        return frozen(np.flatnonzero(np.bincount(self.features - LEAF)[1:]))

    @cached_property
    def lefts(self) -> np.ndarray:
        """Each split's left child. At a leaf, the place where a next child would be."""
        is_split = self.features != LEAF
        # Each tree has one node that is nobody's child.
        roots_so_far = np.repeat(np.arange(1, self.n_trees + 1), self.node_counts)
        return frozen(2 * (np.cumsum(is_split) - is_split) + roots_so_far)

    @cached_property
    def depths(self) -> np.ndarray:
        """The count of nodes on each tree's longest path."""
        depths = np.zeros(self.n_trees, np.int64)
        level, ends = self.roots.copy(), self.roots + self.node_counts
        for _ in range(MAX_DEPTH + 1):
            deeper = level < ends
            if not deeper.any():
                break
            depths += deeper
            level[deeper] = self.lefts[level[deeper]]
        return frozen(depths)

    def node(self, index: int) -> Leaf | Split:
        feature = int(self.features[index])
        if feature == LEAF:
            return Leaf(tuple(self.shares[index].tolist()))
        n_bins, left = int(self.bins.n_bins[feature]), int(self.lefts[index])
        goes_left = ~unpack_masks(self.goes_right[index])
        left_bins = tuple(np.flatnonzero(goes_left[:n_bins]).tolist())
        return Split(feature, left, left + 1, bool(goes_left[n_bins]), left_bins)

    def to_arrays(self) -> dict[str, np.ndarray]:
        names = "node_counts", "features", "goes_right", "shares", "importance", "unit"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], bins: Bins) -> "Forest":
        """Rebuild a forest, or raise ValueError if the arrays are damaged."""
        features = stored_array(arrays, "features", np.int32, (None,))
        is_wide = "shares" in arrays and arrays["shares"].itemsize == 8
        share_type, n_classes = (np.int64, 1) if is_wide else (np.int32, None)
        forest = cls(
            bins,
            stored_array(arrays, "node_counts", np.int64, (None,)),
            features,
            stored_array(arrays, "goes_right", np.uint64, (len(features), mask_words(bins))),
            stored_array(arrays, "shares", share_type, (len(features), n_classes)),
            stored_array(arrays, "importance", np.float64, (bins.n_features,)),
            stored_array(arrays, "unit", np.float64, (1,)),
        )
        forest._check_shape()
        forest._check_contents()
        return forest

    def _check_shape(self) -> None:
        sizes, n_nodes = self.node_counts, len(self.features)
        _require(
            len(sizes) > 0 and ((sizes > 0) & (sizes <= n_nodes)).all() and sizes.sum() == n_nodes,
            "its trees' sizes do not match its nodes",
        )
        is_split = self.features != LEAF
        n_splits = np.add.reduceat(is_split, self.roots, dtype=np.int64)
        _require(
            (2 * n_splits + 1 == sizes).all() and (self.lefts > np.arange(n_nodes)).all(),
            "its nodes do not form trees",
        )
        _require(self.depths.max() <= MAX_DEPTH, "a tree is too deep")

    def _check_contents(self) -> None:
        _require(
            ((self.features >= LEAF) & (self.features < self.bins.n_features)).all(),
            "a split names an unknown feature",
        )
        if self.has_classes:
            sums = self.shares.sum(axis=1, dtype=np.int64)
            _require(
                (self.shares >= 0).all() and (sums == SHARE_SCALE).all() and self.unit == sums[0],
                "a node's shares do not add up",
            )
        else:
            limit = 2 ** mean_bits(self.n_trees)
            _require(
                ((-limit <= self.shares) & (self.shares <= limit)).all()
                and 0 < self.divisor < np.inf,
                "a node's mean is out of range",
            )
        _require(np.isfinite(self.importance).all(), "an importance is not a number")
        is_split = self.features != LEAF
        _require(not self.goes_right[~is_split].any(), "a leaf has a rule")
        features, right = self.features[is_split], unpack_masks(self.goes_right[is_split])
        is_value = np.arange(1, right.shape[1]) < self.bins.n_bins[features, None]
        turns_back = (right[:, :-1] & ~right[:, 1:] & is_value).any(axis=1)
        _require(
            not (turns_back & ~self.bins.categorical[features]).any(),
            "a split on a number is not a threshold",
        )


def mean_bits(n_trees: int) -> int:
    """The bits that a mean may have, so that no sum of changes along all paths overflows."""
    return 62 - (n_trees * MAX_DEPTH).bit_length()


def mask_words(bins: Bins) -> int:
    """The count of 64-bit words that hold a bit for every bin of any feature."""
    return -(-bins.n_codes // 64)


@inlined
def mask_bit(mask: Pointer, code: int) -> np.int64:
    """Give 1 if rows with this code go right, else 0."""
    return (np.int64(mask[code >> 6]) >> (code & 63)) & 1


def unpack_masks(masks: np.ndarray) -> np.ndarray:
    """Turn uint64 (..., n_words) into bool (..., 64 * n_words)."""
    return np.unpackbits(masks.astype("<u8").view(np.uint8), axis=-1, bitorder="little").view(bool)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(f"The stored forest is damaged: {otherwise}.")
