"""Each way of finding a value among constants, against a dict."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oml
from oml.core.series import Series
from oml.sql import functions as fn
from tests.frames.comparing import assert_columns

KINDS = {
    "close integers": lambda i: i - 300,
    "scattered integers": lambda i: (i - 300) * 2**52 + 1,
    "floats": lambda i: (i - 300) / 7,
    "texts": lambda i: f"é'{i}" if i else "",
    "texts with bars": lambda i: f"a|{i}",
    "times": lambda i: datetime.datetime(2000, 1, 1) + datetime.timedelta(hours=i),
}


@pytest.mark.parametrize("kind", KINDS)
def test_lists_of_any_length_find_their_values_and_no_others(engine, kind):
    values = [KINDS[kind](int(i)) for i in np.random.default_rng(0).permutation(900)] + [None]
    series, cases = oml.push(pa.table({"V": values, "W": values}))["V"], {}
    for length in (3, 7, 40, 150, 600):
        places = {value: place for place, value in enumerate(values[100 : 100 + length])}
        cases[f"isin {length}"] = series.isin(places), [value in places for value in values]
        cases[f"map {length}"] = series.map(places), list(map(places.get, values))
    assert_columns(cases)


def test_a_frame_looks_in_a_long_list_of_mixed_values(engine):
    table = pd.DataFrame({"N": [4, 5], "F": [4.5, 6.0], "T": ["4", "x"]})
    wanted = [*range(0, 2400, 2), "x"]
    pd.testing.assert_frame_equal(oml.push(table).isin(wanted).pull(), table.isin(wanted))


def test_very_many_texts_and_unsigned_integers(duckdb_engine):
    texts = [f"t{i}" for i in range(20_000)]
    assert oml.push(texts).isin(texts[::2]).pull() == [True, False] * 10_000
    numbers = np.arange(400, dtype=np.uint64) * np.uint64(2**55)
    series = oml.push(pd.DataFrame({"V": numbers, "W": 0}))["V"]
    for step in (2, 20):
        assert series.isin(numbers[::step]).pull() == [i % step == 0 for i in range(400)]


@pytest.mark.parametrize("stored", ["VARCHAR COLLATE NOCASE", "ENUM('B7', 'C')"])
def test_texts_are_found_however_they_are_stored(duckdb_engine, stored):
    with oml.cursor(dialect="native") as cursor:
        cursor.execute(f"CREATE TABLE t (v {stored}); INSERT INTO t VALUES ('B7'), ('C')")
    series = oml.sync(table="t")["v"]
    index = fn.index_in(series._expr, [f"B{i}" for i in range(100)])
    assert series._changed(index).pull() == [7, None]


def test_many_rows_keep_their_order_with_no_sort(duckdb_engine):
    table = pd.DataFrame({"N": np.random.default_rng(0).integers(0, 1000, 600_000)})
    frame = oml.push(table.assign(T=table.N.astype(str)))
    for length in (6, 50, 500):
        swaps = {v: -v for v in range(0, 2 * length, 2)}
        found = frame.assign(
            A=frame["N"].isin(swaps), B=frame["T"].isin(map(str, swaps)), C=frame["N"].map(swaps)
        ).pull()
        assert found.N.equals(table.N)
        assert found.A.equals(table.N.isin(swaps))
        assert found.B.equals(found.A)
        assert found.C.equals(table.N.map(swaps))
    sums = frame.assign(SUM=frame["N"].cumsum(None))
    assert sums.pull().SUM.equals(table.N.cumsum())
    assert sums[sums["N"] < 9].materialize()["SUM"].pull() == list(table.N.cumsum()[table.N < 9])
    assert sums.head(3)["SUM"].pull() == list(table.N.cumsum()[:3])


@pytest.mark.parametrize("kind", [*KINDS, "texts with separators"])
def test_long_lists_with_other_values_among_them(engine, kind):
    make = KINDS.get(kind, lambda i: f"a\x1f{i}")
    values = [make(i) for i in range(2200)]
    wanted, series = values[::2], oml.push(pa.table({"V": [*values, None]}))["V"]
    expected = [True, False] * 1100
    places, swaps = (
        {v: i for i, v in enumerate(wanted)},
        dict(zip(wanted, wanted[::-1], strict=True)),
    )
    cases = {
        "plain": (series.isin(wanted), [*expected, False]),
        "missing": (series.isin([*wanted, np.nan]), [*expected, True]),
        "map": (series.map(places), [*map(places.get, values), None]),
        "replace": (Series.replace(series, swaps), [*(swaps.get(v, v) for v in values), None]),
        "default": (
            Series.replace(series, places, default=-1),
            [*(places.get(v, -1) for v in values), -1],
        ),
    }
    assert_columns(cases)
