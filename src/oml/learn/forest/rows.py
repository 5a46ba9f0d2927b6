"""Turns values into bin codes, and keeps the training rows in that form."""

import copy
import struct
from collections.abc import Callable

import numpy as np

from oml.learn.arrays import frozen
from oml.learn.binning import Bins
from oml.learn.forest.cells import QUANTITY, is_mixed, label_of, pair_of, target_of
from oml.learn.forest.simd import (
    CACHE_LINE,
    Pointer,
    at,
    keep_rolled,
    lane,
    load,
    on_stack,
    padded,
    pair,
    spread,
    store,
    where,
)
from oml.learn.jit import inlined, lean_kernel

# Rows are padded to a multiple of this many bytes, and moved in such pieces.
_PIECE = 16
_TWO_PIECES = 2 * _PIECE

_MAX_CLASSES = 2**16
_COUNT = struct.Struct("q")
_LANES = 32
_BLOCK = 512


class TrainingRows:
    """Binned training rows.

    codes : uint8 (n_rows, width); a bin code per feature, padding, then the class as a uint16,
        or a quantity as a float64, which a `Grid` turns into an int64 before trees grow
    keys : uint32 (n_rows,), a hash of each row's case id
    """

    def __init__(self, bins: Bins, n_classes: int, n_rows: int) -> None:
        if not QUANTITY <= n_classes <= _MAX_CLASSES:
            raise ValueError(f"n_classes is {n_classes}; it can be up to {_MAX_CLASSES}.")
        self.bins = bins
        self.n_classes = n_classes
        self.n_rows = n_rows
        width = row_width(bins.n_features, n_classes)
        self.codes = _aligned_bytes(n_rows * width, np.zeros).reshape(n_rows, width)
        self.keys = np.zeros(n_rows, np.uint32)

    @staticmethod
    def bytes_needed(n_rows: int, n_features: int, n_classes: int) -> int:
        return n_rows * (row_width(n_features, n_classes) + 4)

    def to_bytes(self) -> bytes:
        """The count of rows, the codes and the keys, in this machine's byte order."""
        return b"".join([_COUNT.pack(self.n_rows), self.codes.data, self.keys.data])

    @classmethod
    def from_bytes(cls, bins: Bins, n_classes: int, buffer: bytes) -> "TrainingRows":
        """Read one or more results of `to_bytes`, joined end to end."""
        width, codes, keys, start = row_width(bins.n_features, n_classes), [], [], 0
        while start < len(buffer):
            [n_rows], start = _COUNT.unpack_from(buffer, start), start + _COUNT.size
            codes.append(np.frombuffer(buffer, np.uint8, n_rows * width, start))
            keys.append(np.frombuffer(buffer, np.uint32, n_rows, start + n_rows * width))
            start += cls.bytes_needed(n_rows, bins.n_features, n_classes)
        rows = cls(bins, n_classes, sum(map(len, keys)))
        np.concatenate(codes, out=rows.codes.reshape(-1))
        np.concatenate(keys, out=rows.keys)
        return rows

    def put(self, start: int, values: np.ndarray, labels: np.ndarray, keys: np.ndarray) -> None:
        """Bin a batch into the rows from `start` on. Threads may fill disjoint ranges at once.

        values : float64 (n_features, n), NaN for missing
        labels : (n,), class codes or finite quantities
        keys : uint32 (n,)
        """
        values = checked_values(values, self.bins.n_features)
        stop = start + values.shape[1]
        if not 0 <= start <= stop <= self.n_rows:
            raise ValueError(f"Rows {start} to {stop} lie outside the {self.n_rows} rows held.")
        if self.n_classes == QUANTITY:
            if not np.isfinite(labels).all():
                raise ValueError("Every target must be a finite number.")
        elif len(labels) and not 0 <= labels.min() <= labels.max() < self.n_classes:
            raise ValueError(f"Class codes must be from 0 to {self.n_classes - 1}.")
        _bin_rows(values, self.bins.edges, self.bins.n_bins, self.codes[start:stop])
        self.labels[start:stop] = labels
        self.keys[start:stop] = keys

    @property
    def labels(self) -> np.ndarray:
        return self.codes.view(np.float64 if self.n_classes == QUANTITY else np.uint16)[:, -1]

    def parts(self, n_parts: int) -> list["TrainingRows"]:
        """Cut the rows into equal ranges, which share their memory."""
        parts = [copy.copy(self) for _ in range(n_parts)]
        pieces = np.array_split(self.codes, n_parts), np.array_split(self.keys, n_parts)
        for part, codes, keys in zip(parts, *pieces, strict=True):
            part.codes, part.keys, part.n_rows = codes, keys, len(keys)
        return parts

    def tally(self) -> np.ndarray:
        return tally(self.codes, self.n_classes)


def tally(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Add up uint8 (n_rows, width), as int64: each class's count, then a quantity's cell."""
    result = np.zeros(max(n_classes, 1) + 2, np.int64)
    (_add_targets if n_classes == QUANTITY else _count_classes)(frozen(codes), result)
    return result


def read_tally(tallied: np.ndarray) -> tuple[np.ndarray, int, bool]:
    """Give the rows by class, the sum of a quantity, and whether the targets differ."""
    counts, (first, total) = tallied[:-2], tallied[-2:].tolist()
    return counts, total, _is_mixed(first, total) if first else bool(np.count_nonzero(counts) > 1)


@lean_kernel
def _is_mixed(first: int, total: int) -> bool:
    return is_mixed(pair(first, total))


@lean_kernel
def _add_targets(codes: np.ndarray, result: np.ndarray) -> None:
    n_rows, width = codes.shape
    cell = pair(0, 0)
    for row in range(n_rows):
        cell = cell + pair_of(target_of(at(codes, row * width), width))
    result[0], result[1], result[2] = n_rows, lane(cell, 0), lane(cell, 1)


@lean_kernel
def _count_classes(codes: np.ndarray, counts: np.ndarray) -> None:
    n_rows, width = codes.shape
    for row in range(n_rows):
        keep_rolled()
        counts[label_of(at(codes, row * width), width)] += 1


def new_sample(n_rows: int, width: int) -> np.ndarray:
    """Give room for rows. Only the pages that get filled take memory."""
    return _aligned_bytes(n_rows * width, np.empty).reshape(n_rows, width)


def _aligned_bytes(size: int, allocate: Callable[..., np.ndarray]) -> np.ndarray:
    # NumPy aligns to 16 bytes only, so every other row could straddle two cache lines.
    spare = allocate(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size]


def row_width(n_features: int, n_classes: int) -> int:
    return -(-(n_features + (8 if n_classes == QUANTITY else 2)) // _PIECE) * _PIECE


def checked_values(values: np.ndarray, n_features: int) -> np.ndarray:
    """Give `values` in the one form that the kernels are compiled for."""
    if values.ndim != 2 or len(values) != n_features:
        raise ValueError(f"The values have shape {values.shape}, not ({n_features}, n_rows).")
    return frozen(np.ascontiguousarray(values, np.float64))


@inlined
def copy_row(source: Pointer, target: Pointer, width: int) -> None:
    if width == _TWO_PIECES:
        store(target, load(source, _TWO_PIECES))
        return
    for offset in range(0, width, _PIECE):
        keep_rolled()
        store(at(target, offset), load(at(source, offset), _PIECE))


@inlined
def swap_rows(first: Pointer, second: Pointer, width: int) -> None:
    if width == _TWO_PIECES:
        row = load(first, _TWO_PIECES)
        store(first, load(second, _TWO_PIECES))
        store(second, row)
        return
    for offset in range(0, width, _PIECE):
        keep_rolled()
        piece = load(at(first, offset), _PIECE)
        store(at(first, offset), load(at(second, offset), _PIECE))
        store(at(second, offset), piece)


@inlined
def bin_values(values: Pointer, n_rows: int, edges: Pointer, n_bins: int, codes: Pointer) -> None:
    """Bin values of one feature, in O(n_rows * n_bins). `codes` needs room for a multiple of 32."""
    tail = on_stack(np.float64, _LANES)
    for start in range(0, n_rows, _LANES):
        batch = load(padded(at(values, start), n_rows - start, _LANES, tail), _LANES)
        # Counting does more comparisons than a binary search, but on many rows at once.
        below = spread(0, _LANES)
        for edge in range(n_bins - 1):
            below = where(batch > edges[edge], spread(edge + 1, _LANES), below)
        store(at(codes, start), where(batch == batch, below, n_bins))


@lean_kernel
def _bin_rows(values: np.ndarray, edges: np.ndarray, n_bins: np.ndarray, codes: np.ndarray) -> None:
    """Bin and transpose, in O(n_rows * n_features * n_bins).

    values : float64 (n_features, n_rows)
    edges, n_bins : as in `Bins`
    codes : uint8 (n_rows, width), filled in
    """
    n_features, n_rows = values.shape
    width = codes.shape[1]
    column = on_stack(np.uint8, _BLOCK)
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        for feature in range(n_features):
            source = at(values, feature * n_rows + start)
            bin_values(source, size, at(edges, feature * edges.shape[1]), n_bins[feature], column)
            target = at(codes, start * width + feature)
            for row in range(size):
                target[row * width] = column[row]
