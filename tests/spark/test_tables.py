from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oml
from tests.samples import customers, rows_of


@pytest.mark.parametrize("kind", ["TEMPORARY VIEW T", "VIEW T", "TABLE T USING orc"])
def test_rows_with_no_position_have_a_stable_key(spark_engine, spark_session, kind):
    spark_session.sql(
        f"CREATE {kind} AS SELECT id % 4 AS N, map('k', id % 2) AS M FROM range(0, 2000, 1, 3)"
    )
    frame = oml.sync(table="t")
    train, test = (part["N"].pull() for part in frame.split())
    assert len(train) == pytest.approx(1400, abs=80)
    assert Counter(train + test) == dict.fromkeys(range(4), 500)
    assert frame[["N", "M"]].tail(1).pull(aslist=True) == [(3, [("k", 1)])]


def test_a_frame_follows_its_table_and_a_stored_one_does_not(spark_either_way):
    frame = oml.create(pd.DataFrame({"N": [1, 2]}), "Numbers", schema="Mine")
    stored = frame.materialize()
    oml.create(frame, "Numbers", schema="Mine", append=True)
    assert sorted(frame["N"].pull()) == [1, 1, 2, 2]
    assert list(oml.sync(schema="Mine", table="Num", regex_match=True)) == ["Numbers"]
    oml.drop(table="NUMBERS", schema="Mine")
    assert stored["N"].pull() == [1, 2]
    with pytest.raises(oml.DatabaseError, match="cannot be found"):
        frame.pull()


@pytest.mark.parametrize("case_sensitive", ["true", "false"])
def test_awkward_columns_in_a_table(spark_engine, spark_set, case_sensitive):
    spark_set("spark.sql.caseSensitive", case_sensitive)
    names = ['a"`b', "select", "年齢", "x.y", "${spark.master}", "_metadata", "oml_position", "c0"]
    table = pd.DataFrame([range(8), range(8, 16)], columns=names)
    oml.create(table, "Odd")
    pd.testing.assert_frame_equal(oml.sync(table="ODD").pull(), table)
    oml.drop(table="odd")


def test_stored_types_are_widened_and_text_is_compared_by_bytes(spark_engine, spark_session):
    spark_session.sql(
        "CREATE TABLE T (I BYTE, F FLOAT, D DECIMAL(9), S STRING COLLATE UTF8_LCASE, V VARCHAR(1))"
    )
    spark_session.sql("INSERT INTO T VALUES (127, 0.5, 3, 'a', 'x'), (1, 1, 4, 'A', 'y')")
    frame = oml.sync(table="T")
    assert list(frame.dtypes) == [oml.Integer, oml.Float, oml.Integer, oml.String, oml.String]
    assert frame[frame["S"] == "a", "V"].pull() == ["x"]
    assert (frame["I"] * frame["I"]).max() == 127**2


def test_a_column_with_no_values_can_be_appended_to_any_type(spark_either_way):
    table = pd.DataFrame({"N": [1], "T": [pd.Timestamp("2020-01-02")]})
    frame = oml.create(table.head(0), "T")
    oml.create(table.assign(N=pd.to_datetime([None])), "T", append=True)
    assert rows_of(frame) == [(None, table["T"][0])]


def test_a_refused_write_leaves_the_name_free(spark_engine):
    frame = oml.push(pd.DataFrame({"I": [1, 2**62] * 30_000}))
    with pytest.raises(oml.DatabaseError, match="overflow"):
        (frame["I"] * 4).materialize("T")
    assert len(frame.materialize("T")) == 60_000
    with pytest.raises(oml.DatabaseError, match="not a valid name"):
        frame.materialize("年齢")


def test_spark_reads_parquet_itself(spark_either_way, spark_session, tmp_path, monkeypatch):
    table = customers(3000)
    table.to_parquet("it's {1} [1]%20.parquet", row_group_size=500)
    monkeypatch.setattr("oml.engines.duck.engine.DuckDBEngine.fetch", None)
    assert rows_of(oml.read("it*.parquet")) == rows_of(table)
    assert rows_of(oml.read(f"file://{tmp_path}").tail(3)) == rows_of(table.tail(3))
    with pytest.raises(ValueError, match="must name Parquet"):
        oml.read(f"file://{tmp_path}/c.csv")


def test_parquet_that_spark_would_misread_is_pushed(spark_engine):
    times = pd.DataFrame({"T": [pd.Timestamp("2020-01-01").as_unit("ns")]})
    times.to_parquet("nanoseconds.parquet")
    assert rows_of(oml.read("nanoseconds.parquet")) == rows_of(times)
    for name in ("_hidden", "shown"):
        pq.write_table(pa.table({"N": [name]}), f"{name}.pq")
    assert oml.read("*.pq")["N"].pull() == ["_hidden", "shown"]
