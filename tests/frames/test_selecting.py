import numpy as np
import pandas as pd
import pytest

import oml
from tests.samples import customers, rows_of

TABLE = customers(200)


@pytest.fixture
def frame(engine):
    return oml.push(TABLE)


def test_columns_by_name_and_position(frame):
    assert isinstance(frame["AGE"], oml.Integer)
    assert isinstance(frame[:, 2], oml.Float)
    assert frame[["AGE"]].columns == ["AGE"]
    assert frame[:, 1:3].columns == frame[:, [1, 2]].columns == ["AGE", "SPEND"]
    assert frame.drop(["ID", "BUY"]).columns == ["AGE", "SPEND", "REGION", "MEMBER"]


def test_masks(frame):
    mask = ((frame["AGE"] > 40) & ~frame["MEMBER"]) | (frame["REGION"] == "east")
    wanted = ((TABLE.AGE > 40) & ~TABLE.MEMBER) | (TABLE.REGION == "east")
    assert rows_of(frame[mask]) == rows_of(TABLE[wanted])
    assert frame[mask, "ID"].pull() == frame["ID"][mask].pull() == list(TABLE.ID[wanted])
    assert frame[["ID"]].head(50)[mask].shape == (wanted[:50].sum(), 1)


def test_a_repeated_name_is_kept(frame):
    doubled = frame[["AGE", *frame.columns]].sort_values("AGE").head(3).pull()
    assert list(doubled.columns) == ["AGE", *TABLE.columns]


def test_sorts_are_stable_and_carry_through_head_and_tail(frame):
    ours = frame.sort_values("SPEND").sort_values(["REGION", "BUY"], [False, True], "first")
    theirs = TABLE.sort_values("SPEND", kind="stable").sort_values(
        ["REGION", "BUY"], ascending=[False, True], na_position="first"
    )
    assert rows_of(ours) == rows_of(theirs)
    assert rows_of(ours.head(30).tail(7)) == rows_of(theirs.head(30).tail(7))
    assert rows_of(frame.tail(4)) == rows_of(TABLE.tail(4))
    assert rows_of(ours.materialize().tail(9)) == rows_of(theirs.tail(9))


def test_rename_changes_the_caller_but_not_its_relatives(frame):
    earlier = frame.head(2)
    assert frame.rename({"AGE": "年齢"}).columns == frame.columns
    assert (frame.columns[1], earlier.columns[1]) == ("年齢", "AGE")
    with pytest.raises(ValueError, match="named 'ID'"):
        frame.rename({"BUY": "ID"})


def test_concat_names(frame):
    part = frame[["ID", "AGE"]]
    named = part.concat({"NEXT": frame["AGE"] + 1, "New_": frame[["BUY"]]})
    assert named.columns == ["ID", "AGE", "NEXT", "New_BUY"]
    assert named["NEXT"].pull() == list(TABLE.AGE + 1)
    assert part.concat(frame["AGE"] > 3).columns[-1] == "COL3"
    assert part.concat([frame["ID"], frame["AGE"] * 2], auto_name=True).columns[2:] == [
        "ID3",
        "AGE4",
    ]
    assert oml.DataFrame({"A": frame["AGE"], "B": frame.head(3)["BUY"]}).shape == (3, 2)
    with pytest.raises(ValueError, match="named 'ID'"):
        part.concat(frame["ID"])


def test_other_rows_are_never_lined_up_by_position(frame):
    young, old = frame[frame["AGE"] < 40], frame[frame["AGE"] >= 40]
    for attempt in (
        lambda: young.concat({"X": old["AGE"]}),
        lambda: young["AGE"] + old["AGE"],
        lambda: frame[oml.push(TABLE)["MEMBER"]],
        lambda: frame.concat({"X": frame.head(3)["AGE"]}),
    ):
        with pytest.raises(ValueError, match="same rows"):
            attempt()


def test_mistakes_name_the_way_out(frame):
    with pytest.raises(KeyError, match="Did you mean 'AGE'"):
        frame["age"]
    with pytest.raises(TypeError, match="Boolean series"):
        frame[frame["AGE"]]
    with pytest.raises(TypeError, match="& and |"):
        frame[frame["MEMBER"] and frame["MEMBER"]]
    with pytest.raises(TypeError, match="text values with integer"):
        frame[frame["REGION"] > 3]
    with pytest.raises(TypeError, match="pull"):
        np.asarray(frame["AGE"])
    for indexer in ("loc", "iloc"):
        with pytest.raises(AttributeError, match=r"df\[mask, columns\]"):
            getattr(frame, indexer)
    with pytest.raises(AttributeError, match=r"df\['AGE'\]"):
        frame.AGE.mean()
    with pytest.raises(TypeError, match="assign"):
        frame["NEW"] = frame["AGE"]


def test_names_that_differ_by_case_stay_apart(engine):
    frame = oml.push(pd.DataFrame({"a": [1, 2], "A": [20, 10]}))
    assert frame.sort_values("A").materialize().pull(aslist=True) == [(2, 10), (1, 20)]
    with pytest.raises(ValueError, match="'a', 'A'"):
        frame.materialize("T")


@pytest.mark.parametrize("n_rows", [3, 300])
@pytest.mark.parametrize("most", [0, 4])
def test_a_wide_frame_is_shown_as_pandas_shows_it(duckdb_engine, monkeypatch, n_rows, most):
    monkeypatch.setenv("COLUMNS", "50")
    table = pd.DataFrame([[row + i for i in range(130)] for row in range(n_rows)]).add_prefix("X")
    frame = oml.push(table)
    with pd.option_context("display.max_columns", most, "display.max_rows", most):
        assert repr(frame) == repr(table)
        assert frame._repr_html_() == table._repr_html_()
