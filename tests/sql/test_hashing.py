import hashlib

import numpy as np
import pandas as pd
import pytest

import oml
from oml.sql.hashing import begun, hash_of

MASK = 2**32 - 1
DIGEST = hashlib.md5(repr((0, "salt")).encode()).hexdigest()
SEED, FOR_NULL = int(DIGEST[:8], 16), int(DIGEST[8:16], 16)


def naive_hash(value):
    if value is None:
        return FOR_NULL
    if isinstance(value, str):
        return int(hashlib.md5(f"{SEED}:{value}".encode()).hexdigest()[:8], 16)
    if isinstance(value, float):
        value = int(value // 1) ^ int(value % 1 * 2**62)
    mixed = (value & MASK) ^ ((((value >> 32) & MASK) * 73244475 + SEED) & MASK)
    for _ in range(2):
        mixed = ((mixed ^ (mixed >> 16)) * 73244475) & MASK
    return mixed ^ (mixed >> 16)


@pytest.mark.parametrize(
    "values",
    [
        [0, 1, -1, 2**32, -(2**32) - 5, 2**63 - 1, -(2**63) + 1, None],
        ["", "a", "年齢", "🙂", "O'Neil", None],
        [0.0, 1.0, -1.0, 0.1, -2.75, 1e15, None],
    ],
    ids=["integers", "text", "floats"],
)
def test_the_engine_computes_the_documented_hash(engine, values):
    frame = oml.push(pd.DataFrame({"V": pd.array(values)}))
    hashed = frame._frame([("H", hash_of(frame._columns, "salt"))])
    assert hashed["H"].pull() == [naive_hash(value) for value in values]
    start, rest = begun(hashed._columns[0])
    assert (start is hashed._columns[0]) == isinstance(values[0], str)
    fetched = np.array(frame._frame([("S", start)])["S"].pull(), float)
    assert rest.finish(fetched).tolist() == hashed["H"].pull()
