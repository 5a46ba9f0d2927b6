"""Rows keep their order where DuckDB is asked for no sort, or looks values up by a join."""

import numpy as np
import pandas as pd
import pytest

import oml

N_ROWS = 400_000
TABLE = pd.DataFrame(
    {"ID": np.arange(N_ROWS), "X": np.random.default_rng(0).permutation(N_ROWS) / 2}
)


@pytest.fixture
def frame(duckdb_engine):
    with oml.cursor(dialect="native") as cursor:
        [(n_threads,)] = cursor.execute("SELECT current_setting('threads')").fetchall()
        cursor.execute("SET threads = 8")
        yield oml.push(TABLE)
        cursor.execute(f"SET threads = {n_threads}")


def test_appended_parts(frame):
    # DuckDB computes a part that occurs twice only once.
    for part in (frame, frame.split()[0], frame.split()[1].head(100_000)):
        ids, stacked = part["ID"].pull(), part.append(part).append(part)
        assert ids == sorted(ids)
        assert stacked["ID"].pull() == ids * 3
        assert stacked.materialize()["ID"].pull() == ids * 3
        assert stacked.head(len(ids) + 2)["ID"].pull() == ids + ids[:2]


def test_rows_found_in_a_long_list(frame):
    wanted = np.arange(0, N_ROWS / 2, 50.5)
    found, expected = frame[frame["X"].isin(wanted)], TABLE[TABLE.X.isin(wanted)]
    assert found["ID"].pull() == list(expected.ID)
    assert found.head(9)["ID"].pull() == list(expected.ID[:9])
    assert found.append(found)["ID"].pull() == list(expected.ID) * 2
    assert found["X"].cumsum(None).pull() == list(expected.X.cumsum())
    assert frame["X"].isin(wanted).cumsum(None).pull() == list(TABLE.X.isin(wanted).cumsum())
    ones = frame["X"].map(dict.fromkeys(wanted.tolist(), 1))
    assert frame[ones == 1]["ID"].pull() == list(expected.ID)
    assert ones.value_counts().to_dict() == {1: len(expected)}


def test_running_sums(frame):
    sums, expected = frame["X"].cumsum(), TABLE.X.sort_values().cumsum()
    assert sums.pull() == list(expected)
    assert sums.head(3).pull() == list(expected[:3])
    assert sums.median() == expected.median()
    both = frame.assign(SORTED=sums, PLAIN=frame["X"].cumsum(None))
    assert both[["ID", "SORTED"]].pull().SORTED.equals(expected.sort_index())
    assert both.pull().PLAIN.equals(TABLE.X.cumsum())
    # A window that sorts, beside one that would not need to.
    firsts = frame.drop_duplicates("X", keep="first").assign(SUM=frame["X"].cumsum(None))
    assert firsts.pull().SUM.equals(TABLE.X.cumsum())
