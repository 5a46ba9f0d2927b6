"""A 32-bit hash of any columns that is the same on every engine. Engines' own hashes differ."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oml.sql import functions as fn
from oml.sql.expressions import Call, Constant, Expr, walk
from oml.sql.types import Type

HASH_RANGE = 2**32
# Below 2**27, so that no product leaves 64 bits.
_MULTIPLIER = 73244475
_LARGEST_WHOLE = 9e18


def hash_of(columns: Sequence[Expr], *salt: object) -> Expr:
    """An integer in [0, HASH_RANGE). Hashes with different salts are independent."""
    hashes = []
    for place, column in enumerate(columns):
        digest = hashlib.md5(repr((place, *salt)).encode(), usedforsecurity=False).hexdigest()
        # Scrambled, because small raw seeds would only permute dense keys.
        seed, for_null = int(digest[:8], 16), int(digest[8:16], 16)
        hashes.append(fn.coalesce(_hash_column(column, seed), for_null))
    return hashes[0] if len(hashes) == 1 else _low_bits(fn.add(0, *hashes))


def below_share(hashed: Expr, share: float) -> Expr:
    """True for about `share` of all hashes."""
    return fn.compare(hashed, "<", round(share * HASH_RANGE))


class Unfinished(NamedTuple):
    """What is left to do to a fetched column, as floats, to make it a hash."""

    # None if nothing is.
    for_null: int | None = None

    def finish(self, values: np.ndarray) -> np.ndarray:
        if self.for_null is None:
            return values.astype(np.uint32)
        missing = np.isnan(values)
        hashed = np.where(missing, 0, values).astype(np.uint32)
        for _ in range(2):
            hashed = (hashed ^ (hashed >> 16)) * np.uint32(_MULTIPLIER)
        return np.where(missing, np.uint32(self.for_null), hashed ^ (hashed >> 16))


def begun(hashed: Expr) -> tuple[Expr, Unfinished]:
    """A column to fetch in place of a hash.

    Each round of mixing is a step of the query, through which every other column is planned again.
    """
    match hashed.children:
        case (Call(op="xor") as mixed, Constant(value=int(for_null))):
            for start in walk([mixed]):
                is_xor = isinstance(start, Call) and start.op == "xor"
                if is_xor and fn.coalesce(_mixed(start), for_null) is hashed:
                    return start, Unfinished(for_null)
    return hashed, Unfinished()


def _hash_column(column: Expr, seed: int) -> Expr:
    if column.type in (Type.TEXT, Type.BYTES, Type.OTHER):
        return Call(Type.INTEGER, "md5_prefix", (fn.concatenate(f"{seed}:", column),))
    key = _as_integer(column)
    high = _low_bits(Call(Type.INTEGER, "shift_32", (key,)))
    return _mixed(_xor(_low_bits(key), _low_bits(fn.add(fn.multiply(high, _MULTIPLIER), seed))))


def _mixed(hashed: Expr) -> Expr:
    for _ in range(2):
        hashed = _low_bits(fn.multiply(_fold(hashed), _MULTIPLIER))
    return _fold(hashed)


def _as_integer(column: Expr) -> Expr:
    if column.type in (Type.BOOLEAN, Type.INTEGER):
        return fn.cast(column, Type.INTEGER)
    if column.type is not Type.FLOAT:
        return fn.microseconds(column)
    # By arithmetic, since engines print doubles differently. A whole number hashes as the
    # integer does, so an id keeps its hash when a gap makes its column a float.
    size = fn.absolute(column)
    # Brings very small and very large values to where their bits can be read.
    scales = [
        (fn.compare(size, "<", 2.0**-30), 2.0**80),
        (fn.compare(size, ">", _LARGEST_WHOLE), 2.0**-70),
    ]
    scaled = fn.multiply(column, fn.case(scales, 1.0))
    bounded = fn.greatest(fn.least(scaled, _LARGEST_WHOLE), -_LARGEST_WHOLE)
    value = fn.case([(fn.not_null(column), bounded)])
    whole = fn.floor(value)
    fraction = fn.floor(fn.multiply(fn.subtract(value, whole), 2.0**62))
    return _xor(fn.cast(whole, Type.INTEGER), fn.cast(fraction, Type.INTEGER))


def _fold(hashed: Expr) -> Expr:
    return _xor(hashed, Call(Type.INTEGER, "shift_16", (hashed,)))


def _xor(left: Expr, right: Expr) -> Expr:
    return Call(Type.INTEGER, "xor", (left, right))


def _low_bits(expr: Expr) -> Expr:
    return Call(Type.INTEGER, "low_32_bits", (expr,))
