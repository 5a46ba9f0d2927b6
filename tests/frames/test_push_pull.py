import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import oml
from tests.samples import customers, rows_of

pytestmark = pytest.mark.usefixtures("engine")


def test_pushed_rows_come_back_in_order_with_their_types():
    table = customers(5000)
    pulled = oml.push(table).pull()
    assert rows_of(pulled) == rows_of(table)
    assert list(pulled.dtypes[["ID", "SPEND", "MEMBER"]]) == ["int64", "float64", "bool"]


def test_each_type_has_its_class_and_its_value():
    values = {
        oml.Integer: -(2**62),
        oml.Float: 0.1 + 0.2,
        oml.String: "O'Neil \\ 50% 年齢",
        oml.Boolean: True,
        oml.Bytes: b"\x00'\xff",
        oml.Datetime: dt.datetime(2020, 2, 29, 1, 2, 3, 4),
        oml.Timedelta: dt.timedelta(days=-400, microseconds=7),
    }
    frame = oml.push([tuple(values.values())])
    assert frame.columns == [f"COL{i}" for i in range(1, 8)]
    assert list(frame.dtypes) == list(values)
    assert frame.pull(aslist=True) == [tuple(values.values())]
    for place, value in enumerate(values.values()):
        assert (frame[:, place] == value).pull() == [True]


def test_dates_decimals_categories_and_zones():
    zoned = pd.Timestamp("2021-06-01 12:00", tz="Asia/Tokyo")
    table = pd.DataFrame(
        {"D": [dt.date(2020, 1, 2)], "N": [Decimal("1.25")], "C": pd.Categorical([7]), "Z": [zoned]}
    )
    frame = oml.push(table)
    assert frame.pull(aslist=True) == [(dt.datetime(2020, 1, 2), 1.25, 7, zoned)]
    assert (frame["D"] < "2020-01-03").pull() == (frame["Z"] == zoned).pull() == [True]


def test_the_type_follows_the_column_not_the_rows_fetched():
    table = pd.DataFrame(
        {
            "F": [1.0, 2.0, 2.5],
            "I": pd.array([1, 2, None]),
            "B": [True, False, None],
            "K": [1, 2, 3],
        }
    )
    frame = oml.push(table)
    expected = ["float64", "float64", "object", "int64"]
    for part in (frame, frame.head(2), frame.tail(1), frame[frame["K"] > 9]):
        assert list(part.pull().dtypes) == expected


def test_large_integers_beside_a_gap_are_not_rounded():
    pulled = oml.push(pd.DataFrame({"I": pd.array([2**53 + 1, None])})).pull()
    assert pulled["I"][0] == 2**53 + 1


def test_an_empty_string_is_a_value_and_nan_is_missing():
    frame = oml.push(pd.DataFrame({"S": ["", None], "F": [np.nan, np.inf]}))
    assert frame["S"].isnull().pull() == [False, True]
    assert frame["F"].isnull().pull() == [True, False]
    assert (frame["F"] * 0).isnull().pull() == [True, True]


def test_a_push_is_a_snapshot_and_a_pull_can_be_changed():
    table = pd.DataFrame({"A": [1, 2]})
    frame = oml.push(table)
    table.loc[0, "A"] = 9
    pulled = frame.pull()
    pulled.loc[1, "A"] = 8
    assert frame["A"].pull() == [1, 2]


def test_a_flat_list_is_a_series_and_an_empty_frame_is_falsy():
    assert repr(oml.push(["a", None])) == "['a', None]"
    empty = oml.push(customers().head(0))
    assert not empty
    assert empty.shape == (0, 6)


def test_dbtypes_convert_or_refuse():
    table = pd.DataFrame({"A": [1, 2], "B": [1.5, 2.0]})
    assert list(oml.push(table, dbtypes=["BINARY_DOUBLE", "NUMBER"]).dtypes) == [oml.Float] * 2
    with pytest.raises(ValueError, match="'B' cannot be stored as NUMBER"):
        oml.push(table, dbtypes={"B": "NUMBER(5,0)"})
    with pytest.raises(ValueError, match="unknown type 'XML'"):
        oml.push(table, dbtypes={"B": "XML"})


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (pd.DataFrame({"M": [1, "a"]}), ValueError, "Column 'M'"),
        (pd.DataFrame([[1, 2]], columns=["A", "A"]), ValueError, "named 'A'"),
        ([(1, 2), (3,)], ValueError, "one length"),
        ("file.csv", TypeError, "oml.read"),
    ],
    ids=["mixed", "repeated", "ragged", "path"],
)
def test_bad_data_is_refused(data, error, message):
    with pytest.raises(error, match=message):
        oml.push(data)


@pytest.mark.parametrize("n_rows", [0, 5, 61, 121, 3000])
def test_repr_is_that_of_the_pulled_frame(n_rows):
    frame = oml.push(customers(3000).head(n_rows))
    assert repr(frame) == repr(frame.pull())
    assert frame._repr_html_() == frame.pull()._repr_html_()


def test_an_index_with_a_name_is_kept():
    counts = pd.DataFrame({"K": ["a", "a", "b"], "N": 1}).groupby("K").sum()
    assert oml.push(counts).pull(aslist=True) == [("a", 2), ("b", 1)]
