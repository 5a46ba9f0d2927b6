import numpy as np
import pandas as pd
import pytest

import oml
from tests.frames.comparing import assert_columns, plain
from tests.samples import rows_of

pytestmark = pytest.mark.usefixtures("engine")

TABLE = pd.DataFrame(
    {
        "X": [1.5, np.nan, -4.0, -4.0, np.nan, 2.0],
        "N": [3, 1, 2, 2, 1, 9],
        "T": ["b", None, "a", "a", "b", "B"],
        "OK": [True, False, True, True, True, False],
    }
)


@pytest.fixture
def frame(engine):
    return oml.push(TABLE)


def test_append_matches_by_position_and_widens(frame):
    both = frame[["N", "T"]].append(frame[["X", "T"]])
    assert (both.columns, list(both.dtypes)) == (["N", "T"], [oml.Float, oml.String])
    assert rows_of(both) == rows_of(TABLE[["N", "T"]]) + rows_of(TABLE[["X", "T"]])
    series = frame["N"].append(frame["X"], all=False)
    assert (type(series), plain(series.pull())) == (oml.Float, [3, 1, 2, 9, 1.5, None, -4])
    with pytest.raises(TypeError, match="'N'.*by position"):
        frame[["N"]].append(frame[["T"]])
    with pytest.raises(ValueError, match="1 columns to 4"):
        frame.append(frame[["N"]])


def test_appending_in_a_loop(frame):
    grown = frame["N"]
    for step in range(1, 30):
        grown = grown.append(frame["N"] + step)
    assert grown.pull() == [n + step for step in range(30) for n in TABLE.N]


@pytest.mark.in_subset
def test_duplicates_in_a_subset_give_the_minimum_of_the_rest():
    table = TABLE.assign(RAW=[b"z", b"", b"\xff", b"\x01\x02", b"a", None])
    assert rows_of(oml.push(table).drop_duplicates("T")) == [
        (1.5, 1, "b", True, b"a"),
        (None, 1, None, False, b""),
        (-4.0, 2, "a", True, b"\x01\x02"),
        (2.0, 9, "B", False, None),
    ]


def test_dropna_counts_the_missing(frame):
    assert rows_of(frame.dropna(thresh=2)) == rows_of(TABLE.drop(1))
    assert rows_of(frame.dropna("all", subset=["X", "T"])) == rows_of(TABLE.drop(1))
    assert frame["T"].dropna().unique() == ["b", "a", "B"]
    with pytest.raises(KeyError, match="'x'"):
        frame.dropna(subset=["x"])


@pytest.mark.in_subset
def test_replacing_and_looking_up(frame):
    x, n, t = frame["X"], frame["N"], frame["T"]
    many = list(range(2, 130))
    letters = dict(zip("abcdefghijk", range(11), strict=True))
    assert_columns(
        {
            "swap": (t.replace(["a", "b", None], ["b", "a", "?"]), ["a", "?", "b", "b", "a", "B"]),
            "to missing": (x.replace([-4, np.nan], [None, 0]), [1.5, 0, None, None, 0, 2]),
            "recode": (t.replace([None], [0.0], default=1.0), [1, 0, 1, 1, 1, 1]),
            "others": (t.replace("a", 1, default=0), [0, 0, 1, 1, 0, 0]),
            "many": (n.replace(many, [v / 2 for v in many]), [1.5, 1, 1, 1, 1, 4.5]),
            "map": (t.map(letters), TABLE["T"].map(letters)),
            "isin": (x.isin([2, None]), [False, True, False, False, True, True]),
            "not in": (~t.isin(["a"]), ~TABLE["T"].isin(["a"])),
            "whole": (n.isin([2.0, 1.5, np.inf]), TABLE.N == 2),
            "other rows": (n.isin(oml.push([9, 1])), TABLE.N.isin([9, 1])),
            "fill": (x.fillna(n), TABLE.X.fillna(TABLE.N)),
            "clip": (x.clip(0, n), TABLE.X.clip(0, TABLE.N)),
            "between": (n.between(1, 3, "right"), TABLE.N.between(1, 3, "right")),
            "where": (n.where(x > 0, 0), TABLE.N.where(TABLE.X > 0, 0)),
            "mask": (t.mask(frame["OK"]), TABLE["T"].mask(TABLE.OK)),
            "xor": (frame["OK"] ^ (n > 2), TABLE.OK ^ (TABLE.N > 2)),
        }
    )


def test_a_long_list_keeps_the_order_and_large_integers_apart():
    values = [2**60 + int(v) for v in np.random.default_rng(0).permutation(50)]
    series, close = oml.push(values), [*range(2**60 + 4, 2**60 + 2000, 2), 0.5]
    for wanted in (close, [-1, *close]):
        assert series[series.isin(wanted)].pull() == [v for v in values if v in wanted]
    names = [None, *(f"é{v}" for v in range(-5, 900, 3))]
    assert oml.push(names).isin(names[1::2]).pull() == [i % 2 == 1 for i in range(len(names))]


def test_replacing_in_a_frame(frame):
    assert rows_of(frame.replace({"T": {"a": "z"}})) == rows_of(TABLE.replace({"T": {"a": "z"}}))
    assert frame.replace([1], [7], columns=["N"]).pull().N.dtype == np.int64
    for old, new in ((["a"], [1]), ([1], ["a"]), (["a", "b"], ["c"])):
        with pytest.raises(ValueError, match="'T'|2 old values"):
            frame.replace(old, new, columns="T")
    assert rows_of(frame) == rows_of(TABLE)


def test_whole_frames(frame):
    means = TABLE[["X"]].mean()
    assert rows_of(frame.fillna(0)) == rows_of(TABLE.fillna({"X": 0}))
    assert rows_of(frame.fillna(means)) == rows_of(TABLE.fillna(means))
    assert rows_of(frame.isna()) == rows_of(TABLE.isna())
    assert rows_of(frame.isin([2, "a"])) == rows_of(TABLE.isin([2, "a"]))
    assert rows_of(frame.round(0).abs().clip(upper=3))[:3:2] == [
        (2, 3, "b", True),
        (3, 2, "a", True),
    ]
    assert frame.select_types([oml.Float, oml.String]).columns == ["X", "T"]
    assert frame.select_types(exclude=oml.Float).columns == ["N", "T", "OK"]
    with pytest.raises(ValueError, match="none as both"):
        frame.select_types([oml.Float], [oml.Float])
    with pytest.raises(TypeError, match="No column"):
        frame[["N"]].fillna("?")


def test_membership(frame):
    n, t = frame["N"], frame["T"]
    assert [v in n for v in (2, [1, 1.0, 9], [1, 5], [], None)] == [True, True, False, True, False]
    assert [v in t for v in ("a", "ab", ["a", None])] == [True, False, True]
    assert (oml.push([1.0, 9.0]) in n, frame["X"] in n) == (True, False)


@pytest.mark.in_subset
def test_running_sums(frame):
    ordered = TABLE.sort_values("N", ascending=False, kind="stable").drop(columns="T")
    for skipna in (True, False):
        sums = frame.cumsum("N", ascending=False, skipna=skipna)
        pd.testing.assert_frame_equal(
            sums.pull(), ordered.cumsum(skipna=skipna).reset_index(drop=True)
        )
    assert frame["N"].cumsum().pull() == [1, 2, 4, 6, 9, 18]


def test_a_running_sum_sits_beside_its_rows(frame):
    running = frame["N"].cumsum(ascending=None)
    beside = frame.concat({"SUM": running}).assign(SHARE=frame["N"] / running)
    expected = TABLE.assign(SUM=TABLE.N.cumsum(), SHARE=TABLE.N / TABLE.N.cumsum())
    assert rows_of(beside) == rows_of(expected)
    assert rows_of(frame[running > 6]) == rows_of(TABLE[3:])


def test_names_that_programs_reach_for(frame):
    _hidden, column, number = frame, frame["N"], 1  # noqa: F841
    assert oml.dir() == ["column", "frame"]
    assert oml.core.string.Float is oml.Float
    assert getattr(oml.core.methods, "__checkRole")("PYQADMIN") is None


def test_converting_a_frame_names_the_column_that_does_not_fit(engine):
    frame = oml.push(pd.DataFrame({"A": ["1", "2"], "B": [1.5, -2.5], "C": ["3", "x"]}))
    assert frame.astype({"A": int, "B": int}).pull(aslist=True) == [(1, 1, "3"), (2, -2, "x")]
    with pytest.raises(ValueError, match="Column 'C' holds 'x'"):
        frame.astype(int)
