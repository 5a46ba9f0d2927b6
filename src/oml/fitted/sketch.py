"""Remembers roughly which cases a model was trained on, without holding their ids."""

import math
from dataclasses import dataclass

import numpy as np

from oml.sql.expressions import Expr
from oml.sql.hashing import HASH_RANGE, hash_of

_CAPACITY = 4096
_N_BITS = 2**17
_N_PROBES = 16
# How rarely chance alone may raise the alarm.
_FALSE_ALARM = 1e-6


def case_hash(case_id: Expr) -> Expr:
    """The hash by which training samples cases, and by which the sketch knows them."""
    return hash_of([case_id], "case")


@dataclass(frozen=True, eq=False)
class IdSketch:
    """A Bloom filter, of fixed size, of the training cases whose `case_hash` is below `limit`."""

    limit: int
    bits: np.ndarray

    def __post_init__(self) -> None:
        if self.bits.dtype != np.uint8 or self.bits.shape != (_N_BITS // 8,):
            raise ValueError("The sketch of case ids is damaged.")

    @classmethod
    def of(cls, hashes: np.ndarray, n_cases: int) -> "IdSketch":
        """`hashes` must hold every hash among the smallest `_CAPACITY / n_cases` of the range."""
        limit = min(HASH_RANGE, HASH_RANGE * _CAPACITY // max(n_cases, 1))
        bits = np.zeros(_N_BITS, bool)
        bits[_probes(hashes[hashes < limit])] = True
        return cls(limit, np.packbits(bits))

    def trained_share(self, hashes: np.ndarray) -> float:
        """The share of these cases that were trained on; 0 unless chance is ruled out.

        `hashes` are those of the evaluated cases that are below `limit`. The share is exact but
        for rare false hits when `limit` is HASH_RANGE, and an estimate otherwise.
        """
        bits = np.unpackbits(self.bits).view(bool)
        hits = int(bits[_probes(hashes)].all(axis=0).sum())
        # Two ids may share a hash, and the filter itself may err.
        by_chance = len(hashes) * (_CAPACITY / self.limit + bits.mean() ** _N_PROBES)
        if hits <= by_chance:
            return 0.0
        # Chernoff's bound on the tail of a Poisson distribution.
        log_chance = hits - by_chance - hits * math.log(hits / by_chance)
        return hits / len(hashes) if log_chance < math.log(_FALSE_ALARM) else 0.0


def _probes(hashes: np.ndarray) -> np.ndarray:
    mixed = hashes.astype(np.uint64) + (np.arange(_N_PROBES, dtype=np.uint64)[:, None] << 32)
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        mixed *= np.uint64(multiplier)
        mixed ^= mixed >> 32
    return (mixed % _N_BITS).astype(np.intp)
