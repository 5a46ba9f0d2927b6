import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oml
from tests.samples import customers, rows_of

pytestmark = pytest.mark.usefixtures("engine")

TABLE = customers(50)


def test_create_sync_and_drop():
    created = oml.create(TABLE, "Customers")
    synced = oml.sync(table="Customers")
    assert sorted(rows_of(synced)) == sorted(rows_of(TABLE))
    assert len(synced[created["AGE"] > 40]) == (TABLE.AGE > 40).sum()
    with pytest.raises(ValueError, match="exists already"):
        oml.create(TABLE, "Customers")
    with pytest.raises(ValueError, match="Did you mean 'Customers'"):
        oml.sync(table="Customer")
    oml.drop(table="Customers")
    with pytest.raises(ValueError, match="no table 'Customers'"):
        oml.drop(table="Customers")


def test_sync_by_pattern_and_materialize_by_name():
    frame = oml.create(TABLE, "IRIS")
    frame[frame["AGE"] > 40].materialize("IRIS_1")
    oml.create(TABLE, "OTHER")
    found = oml.sync(table="IRIS", regex_match=True)
    assert {name: len(f) for name, f in found.items()} == {
        "IRIS": 50,
        "IRIS_1": (TABLE.AGE > 40).sum(),
    }


def test_append_matches_names_and_never_rounds():
    oml.create(pd.DataFrame({"I": [1], "S": ["a"]}), "T")
    oml.create(pd.DataFrame({"S": [None], "I": [2.0]}), "T", append=True)
    for bad, message in [
        ({"I": [3.0, 1.5], "S": "b"}, "'I' holds integer"),
        ({"I": [3], "S": [4]}, "'S' holds text"),
        ({"I": [3]}, "its columns are"),
    ]:
        with pytest.raises(ValueError, match=message):
            oml.create(pd.DataFrame(bad), "T", append=True)
    assert oml.sync(table="T").sort_values("I").pull(aslist=True) == [(1, "a"), (2, None)]


def test_a_failed_write_leaves_no_table():
    frame = oml.push(pd.DataFrame({"I": [1, 2**62]}))
    with pytest.raises(oml.DatabaseError):
        (frame["I"] * 4).materialize("T")
    assert oml.sync(table="", regex_match=True) == {}


def test_read_csv_and_parquet(tmp_path):
    TABLE.to_csv("c.csv", index=False)
    TABLE[:20].to_parquet("it's [1].parquet")
    TABLE[20:].to_parquet("it's [2].parquet")
    assert rows_of(oml.read(tmp_path / "c.csv")) == rows_of(TABLE)
    assert rows_of(oml.read("it's [1].parquet")) == rows_of(TABLE[:20])
    assert rows_of(oml.read("it*.parquet").tail(35)) == rows_of(TABLE.tail(35))


def test_parquet_files_are_widened_and_keep_their_names():
    pq.write_table(pa.table({"n": [1]}), "p1.parquet")
    pq.write_table(pa.table({"n": [1.5]}), "p2.parquet")
    assert oml.read("p*.parquet")["n"].pull() == [1.0, 1.5]
    pq.write_table(pa.table({"a": [1], "A": [2]}), "cases.parquet")
    assert oml.read("cases.parquet")["A"].pull() == [2]


def test_bad_parquet_is_refused(tmp_path):
    pq.write_table(pa.table({"n": [1]}), "p1.parquet")
    pq.write_table(pa.table({"m": [1]}), "p2.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "p1.parquet").read_bytes()[:-20])
    with pytest.raises(ValueError, match="p2.parquet does not have the same columns"):
        oml.read("p*.parquet")
    with pytest.raises(ValueError, match="not a whole Parquet file"):
        oml.read("cut.parquet")
    with pytest.raises(FileNotFoundError, match="none.parquet"):
        oml.read("none.parquet")
