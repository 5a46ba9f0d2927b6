import duckdb
import numpy as np
import pandas as pd
import pytest

import oml
from tests.samples import customers, rows_of

pytestmark = [
    pytest.mark.usefixtures("duckdb_engine"),
    pytest.mark.filterwarnings("ignore:The predictor .* gives the target away"),
]


@pytest.fixture(autouse=True, params=["case", "walk"])
def form(request, monkeypatch):
    most = 10**9 if request.param == "case" else 0
    monkeypatch.setattr("oml.sql.dialects.duck_trees._MAX_CASE_NODES", most)


def by_sql(model, table, name="T"):
    """On a connection that has none of our functions."""
    with duckdb.connect() as plain:
        plain.execute("SET TimeZone = 'Asia/Tokyo'")
        plain.register(name, table)
        return plain.sql(model.to_sql(name, dialect="duckdb")).df()


def assert_both_forms_agree(model, table, name="T"):
    frame = oml.push(table)
    by_kernel = model.predict(frame, frame).concat(model.predict_proba(frame)).pull()
    result = by_sql(model, table, name)
    assert list(result) == list(by_kernel)
    assert rows_of(result) == rows_of(by_kernel)


@pytest.mark.parametrize("target", ["BUY", "MEMBER", "CLASS"])
@pytest.mark.parametrize("treatment", ["AUTO", "MEAN_MODE"])
def test_sql_gives_the_bits_of_the_kernel(target, treatment):
    def rich(seed):
        table = customers(900, seed)
        return table.assign(
            CLASS=np.array(list("abcde"))[(table.AGE // 9 + table.BUY) % 5],
            CITY=(table.ID % 97 * table.BUY).astype(str),
            SEEN=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(table.AGE, "h"),
            LIMIT=np.where(table.AGE > 60, np.inf, -table.SPEND / 1e9),
        )

    settings = {"ODMS_MISSING_VALUE_TREATMENT": f"ODMS_MISSING_VALUE_{treatment}"}
    model = oml.rf(RFOR_NUM_TREES=5, **settings).fit(oml.push(rich(0)), target, case_id="ID")
    new = rich(1)
    new.loc[::5, "REGION"] = "first met at scoring"
    new["AGE"] = new.AGE.where(new.index % 7 > 0)
    assert_both_forms_agree(model, new)


def test_values_that_float32_cannot_tell_apart():
    table = pd.DataFrame({"DAY": [20250100, 20250101] * 50, "Y": [0, 1] * 50})
    frame = oml.push(table)
    model = oml.rf().fit(frame, "Y")
    assert model.score(frame, "Y") == 1
    assert list(by_sql(model, table).PREDICTION) == list(table.Y)


def test_awkward_names_and_values():
    table = customers().replace({"REGION": {"north": "O'Neil", "south": "50%", "east": "{0}\\"}})
    table["BUY"] = np.where(table.BUY, 'it\'s "yes"', "--; no")
    table.columns = ["oml_c1", 'a"b', "select", "年齢", "x.y", "from"]
    model = oml.rf(RFOR_NUM_TREES=3).fit(oml.push(table), "from", case_id="oml_c1")
    assert len(model.attributes) == 4
    assert_both_forms_agree(model, table, 'my "table"; --')


def test_500_trees():
    table = customers(200)
    assert_both_forms_agree(
        oml.rf(RFOR_NUM_TREES=500).fit(oml.push(table), "BUY", case_id="ID"), table
    )


@pytest.mark.parametrize("settings", [{"CLAS_MAX_SUP_BINS": 200}, {"TREE_TERM_MINREC_SPLIT": 999}])
@pytest.mark.filterwarnings("ignore:No tree found a split")
def test_a_quantity(settings):
    table = customers(900).dropna(subset="SPEND")
    frame = oml.push(table)
    model = oml.rf("regression", RFOR_NUM_TREES=3, **settings).fit(frame, "SPEND", case_id="ID")
    assert list(by_sql(model, table)["PREDICTION"]) == model.predict(frame)["PREDICTION"].pull()


def test_an_unknown_dialect_is_refused():
    model = oml.rf().fit(oml.push(customers()), "BUY", case_id="ID")
    with pytest.raises(ValueError, match="one of duckdb"):
        model.to_sql("T", dialect="oracle")
