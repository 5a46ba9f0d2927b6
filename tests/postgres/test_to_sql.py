import numpy as np
import pandas as pd
import pytest

import oml
from tests.samples import customers, rows_of


def assert_sql_gives_the_kernels_bits(sql, table, target, name="T", **settings):
    """The model is trained and scored on DuckDB, and its SQL runs on a plain connection."""
    oml.create(table, name)
    oml.connect(dsn=":memory:")
    frame = oml.push(table)
    model = oml.rf(**settings).fit(frame, target, case_id=table.columns[0])
    expected = model.predict(frame, frame).concat(model.predict_proba(frame))
    sql(f"CREATE VIEW scored AS {model.to_sql(name, dialect='postgres')}")
    assert sql("SELECT * FROM scored") == rows_of(expected)
    names = "SELECT attname FROM pg_attribute WHERE attrelid = 'scored'::regclass ORDER BY attnum"
    assert [name for (name,) in sql(names)] == expected.columns


def test_awkward_names_and_values(sql):
    table = customers().replace({"REGION": {"north": "O'Neil", "south": "50%", "east": '{0}"\\'}})
    table["BUY"] = np.where(table.BUY, 'it\'s "yes"', "--; no\\")
    table.columns = ["oml_c1", 'a"b', "select", "年齢", "x.y", "from"]
    assert_sql_gives_the_kernels_bits(sql, table, "from", 'my "table"; --', RFOR_NUM_TREES=3)


@pytest.mark.filterwarnings("ignore:The predictor .* gives the target away")
def test_times_and_values_that_float32_cannot_tell_apart(sql):
    step = np.arange(200) % 4
    table = pd.DataFrame(
        {
            "ID": range(200),
            "DAY": 20250100 + step % 2,
            "SEEN": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(step // 2, "us"),
            "Y": step,
        }
    )
    assert_sql_gives_the_kernels_bits(sql, table, "Y", RFOR_MTRY=0)


@pytest.mark.parametrize("form", ["case", "walk"])
def test_500_trees(sql, monkeypatch, form):
    if form == "walk":
        monkeypatch.setattr("oml.sql.dialects.postgres_trees._MAX_CASE_NODES", 0)
    assert_sql_gives_the_kernels_bits(sql, customers(200), "BUY", RFOR_NUM_TREES=500)


def test_the_plan_is_too_cheap_for_jit(sql):
    model = oml.rf().fit(oml.create(customers(30_000), "T"), "BUY", case_id="ID")
    [([plan],)] = sql(f"EXPLAIN (FORMAT json) {model.to_sql('T', dialect='postgres')}")
    [(threshold,)] = sql("SHOW jit_above_cost")
    assert plan["Plan"]["Total Cost"] < float(threshold) / 100


def test_a_name_that_would_be_cut_is_refused(postgres_engine):
    table = customers().replace({"BUY": {1: "y" * 50, 0: "n"}})
    model = oml.rf(RFOR_NUM_TREES=1).fit(oml.push(table), "BUY", case_id="ID")
    with pytest.raises(ValueError, match="PROBABILITY_OF_y+' has 65 bytes"):
        model.to_sql("T", dialect="postgres")
