"""Spark against DuckDB."""

import datetime as dt
import io
import uuid
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oml
from oml.fitted import archive
from oml.notebook import z
from tests.samples import customers, rows_of


def test_a_forest_is_the_same_in_any_row_order_and_scores_the_same(spark_either_way):
    table = customers(50_000)
    new = customers(500, seed=1)

    def fit(rows):
        return oml.rf(RFOR_NUM_TREES=3, TREE_TERM_MAX_DEPTH=5).fit(
            oml.push(rows), "BUY", case_id="ID"
        )

    def scores(model):
        return rows_of(model.predict_proba(oml.push(new)))

    on_spark = fit(table.sample(frac=1, random_state=0))
    on_spark.save("spark.oml")
    scored_on_spark = scores(on_spark)
    oml.connect(dsn=":memory:")
    assert archive.to_bytes(on_spark._fitted) == archive.to_bytes(fit(table)._fitted)
    assert scored_on_spark == scores(oml.load_model("spark.oml"))


def test_a_model_from_duckdb_scores_and_explains_the_same(spark_and_duckdb):
    oml.connect(dsn=":memory:")
    oml.rf().fit(oml.push(customers()), "BUY", case_id="ID").save("m.oml")

    def program():
        frame = oml.push(customers(300, seed=1))
        return rows_of(oml.load_model("m.oml").predict(frame, frame, proba=True, topN_attrs=3))

    found, expected = spark_and_duckdb(program)
    assert found == expected


@pytest.mark.parametrize("source", ["pushed", "materialized", "created", "parquet"])
def test_a_split_by_position_is_the_same(spark_and_duckdb, source):
    table = customers(900)
    for start in (0, 300, 600):
        table[start : start + 300].to_parquet(f"part{start}.parquet")
    make = {
        "pushed": lambda: oml.push(table),
        "materialized": lambda: oml.push(table).sort_values("SPEND").tail(700).materialize(),
        "created": lambda: oml.create(table, "T"),
        "parquet": lambda: oml.read("part*.parquet"),
    }[source]
    found, expected = spark_and_duckdb(lambda: rows_of(make().split()[0]))
    assert found == expected


def test_awkward_values_mean_the_same(spark_and_duckdb):
    texts = ["${spark.master}", "a\\b\\", "it's", "\0", "Z", "é", "\uffff", "🙂"]
    table = pd.DataFrame(
        {
            "F": [-0.0, 0.0, 1e300, -1e-300, 2.5, -3.5, np.inf, np.nan],
            "S": texts,
            # New York, the session's zone, skips this hour.
            "T": pd.Timestamp("2021-03-14 02:30:00.000001") - pd.to_timedelta(range(8), "D") * 9000,
            "D": [dt.date(1500 + 100 * i, 3, 1) for i in range(8)],
            "I": pd.to_timedelta(range(-4, 4), "us") * 10**12,
            "U": [uuid.UUID(int=i) for i in range(8)],
            "C": [dt.time(i, 0, 10 * (i % 2), i // 6 * 500) for i in range(8)],
            "N": np.arange(8, dtype="uint32"),
        }
    )

    def program():
        frame = oml.push(table)
        f = frame["F"]
        computed = {"inverse": 1 / f, "floor": f // 0.3, "rest": f % 2, "zero": f == 0}
        computed |= {f"is {i}": frame["S"] == text for i, text in enumerate(texts)}
        computed |= {"then": frame["T"] == table["T"][0], "short": frame["I"] < table["I"][1]}
        return [
            rows_of(frame.concat(computed).sort_values("S")),
            rows_of(frame.sort_values("S", ascending=False).head(5)),
            f.nunique(),
            [frame.split((0.5, 0.5), hash_cols=name)[0]["N"].pull() for name in "FSTDI"],
        ]

    found, expected = spark_and_duckdb(program)
    assert found == expected


def test_what_spark_has_no_type_for(spark_engine):
    moment = pd.Timestamp("1960-01-01 00:00:00.000001999")
    assert oml.push(pd.Series([moment])).pull() == [moment.floor("us")]
    with pytest.raises(ValueError, match="'N' holds integers of 2"):
        oml.push(pd.DataFrame({"N": np.array([2**63], "uint64")}))


def test_oracles_page_prints_the_same(spark_and_duckdb, shared):
    def program():
        namespace = {"z": z, "SH_DATA": shared / "data" / "sh"}
        with redirect_stdout(io.StringIO()) as printed:
            for script in ("build.py", "evaluate.py"):
                exec((shared / "page" / script).read_text(), namespace)
        return printed.getvalue()

    found, expected = spark_and_duckdb(program)
    assert "RFOR_NUM_TREES" in found
    assert found == expected


@pytest.mark.filterwarnings("ignore:The predictor .* gives the target away")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_plain_sql_gives_the_bits_of_the_kernel(spark_engine, spark_session, n_classes):
    table = customers().replace({"REGION": {"north": "O'Neil", "south": "50%", "east": "${x}\\"}})
    table["BUY"] = np.array(['it\'s "yes"', "`--; no", "${spark.master}"])[
        table.BUY + (table.AGE > 70) * table.BUY * (n_classes - 2)
    ]
    table.columns = ["oml_c1", 'a"`b', "select", "年齢", "x.y", "from"]

    hours = pd.to_timedelta(table['a"`b'] // 10, "h")
    table["${spark.master}"] = pd.Timestamp("2021-03-13 20:00") + hours
    table["zoned"] = table["${spark.master}"].dt.tz_localize("UTC")
    table["day"] = (pd.Timestamp("2020-01-01") + hours * 24).dt.date
    table['a"`b'] = 20250100 + table['a"`b'] % 2
    frame = oml.push(table)
    model = oml.rf(RFOR_NUM_TREES=4, TREE_TERM_MAX_DEPTH=7).fit(frame, "from", case_id="oml_c1")
    assert len(model._fitted.used_attributes) == 7
    by_kernel = model.predict(frame, frame).concat(model.predict_proba(frame)).pull()

    plain = spark_session.newSession()
    plain.conf.set("spark.sql.timestampType", "TIMESTAMP_NTZ")
    plain.createDataFrame(pa.Table.from_pandas(table)).createTempView("`my ``table``; --`")
    plain.conf.unset("spark.sql.timestampType")
    result = plain.sql(model.to_sql("my `table`; --", dialect="spark")).toArrow().to_pandas()
    assert list(result) == list(by_kernel)
    assert rows_of(result.drop(columns="day")) == rows_of(by_kernel.drop(columns="day"))
