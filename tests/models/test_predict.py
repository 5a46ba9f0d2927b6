from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oml
from oml.fitted.forest import ForestEstimator
from tests.samples import customers, rows_of

TABLE = customers()


@pytest.fixture
def frame(engine):
    return oml.push(TABLE)


@pytest.fixture
def model(frame):
    return oml.rf(RFOR_NUM_TREES=7).fit(frame, "BUY", case_id="ID")


def scores(model, table):
    return model.predict_proba(oml.push(table))["PROBABILITY_OF_1"].pull()


def test_each_id_keeps_its_score_through_a_shuffle_a_filter_and_a_join(model):
    expected = dict(zip(TABLE.ID, scores(model, TABLE), strict=True))
    shuffled = oml.push(TABLE.sample(frac=1, random_state=0))
    extra = oml.push(pd.DataFrame({"ID": np.repeat(TABLE.ID[::2], 2), "EXTRA": 1}))
    joined = shuffled[shuffled["AGE"] > 30].merge(extra, on="ID", how="inner", suffixes=["", ""])
    joined = joined.sort_values("SPEND")
    found = model.predict_proba(joined, joined["ID"]).pull(aslist=True)
    assert len(found) == 2 * (TABLE.AGE[::2] > 30).sum()
    assert all(score == expected[case] for case, _, score in found)
    assert model.predict_proba(joined)["PROBABILITY_OF_1"].pull() == [row[2] for row in found]
    assert [case for case, *_ in found] == joined["ID"].pull()
    assert scores(model, TABLE[5:6]) == [expected[TABLE.ID[5]]]


def test_prediction_probability_and_accuracy_agree(model, frame):
    probabilities = model.predict_proba(frame).pull().to_numpy()
    predicted = model.predict(frame, frame["ID"], proba=True).pull()
    assert list(predicted) == ["ID", "PREDICTION", "PROBABILITY"]
    assert predicted.PREDICTION.dtype == "int64"
    assert list(predicted.PREDICTION) == list(probabilities.argmax(axis=1))
    assert list(predicted.PROBABILITY) == list(probabilities.max(axis=1))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-15)
    assert model.score(frame, frame["BUY"]) == round((predicted.PREDICTION == TABLE.BUY).mean(), 6)


@pytest.mark.filterwarnings("ignore:The predictor 'X' gives the target away")
@pytest.mark.parametrize("classes", [[10, 2, 1], ["b", "a"], [True, False], [1.5, 2.0]], ids=str)
def test_each_probability_belongs_to_its_class(engine, classes):
    place = np.arange(300) % len(classes)
    frame = oml.push(pd.DataFrame({"X": place, "Y": np.array(classes)[place]}))
    model = oml.rf().fit(frame, "Y")
    probabilities = model.predict_proba(frame).pull()
    names = {label: f"PROBABILITY_OF_{label}".removesuffix(".0") for label in sorted(classes)}
    assert list(probabilities) == list(names.values())
    assert [probabilities[names[label]][row] for row, label in enumerate(classes)] == [1] * len(
        names
    )
    predicted = model.predict(frame)["PREDICTION"]
    assert (type(predicted), predicted.pull()) == (type(frame["Y"]), frame["Y"].pull())


def test_top_classes(frame):
    known = frame[~frame["REGION"].isnull()]
    model = oml.rf(RFOR_NUM_TREES=3).fit(known, "REGION", case_id="ID")
    probabilities = model.predict_proba(frame).pull().to_numpy()
    top = model.predict_proba(frame, topN=3).pull()
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, :3]
    assert list(top) == ["TOP_1", "TOP_1_VAL", "TOP_2", "TOP_2_VAL", "TOP_3", "TOP_3_VAL"]
    assert (top.iloc[:, ::2].to_numpy() == np.array(model.classes)[order]).all()
    assert (top.iloc[:, 1::2].to_numpy() == np.take_along_axis(probabilities, order, 1)).all()


def test_a_cost_matrix_moves_the_prediction_but_not_the_probabilities(model, frame):
    names = ["ACTUAL_TARGET_VALUE", "PREDICTED_TARGET_VALUE", "COST"]
    costs = oml.create(
        pd.DataFrame([(0, 0, 0), (0, 1, 1), (1, 0, 4), (1, 1, 0)], columns=names), "C"
    )
    by_argument = oml.rf(RFOR_NUM_TREES=7).fit(frame, "BUY", case_id="ID", cost_matrix=costs)
    by_setting = oml.rf(RFOR_NUM_TREES=7, CLAS_COST_TABLE_NAME="C").fit(frame, "BUY", case_id="ID")
    probability = np.array(scores(model, TABLE))
    for costed in (by_argument, by_setting):
        assert scores(costed, TABLE) == list(probability)
        assert costed.predict(frame)["PREDICTION"].pull() == list(probability > 0.2)


def test_column_order_and_extra_columns_do_not_matter(model):
    assert scores(model, TABLE.iloc[:, ::-1].assign(EXTRA="x")) == scores(model, TABLE)


def test_an_unseen_category_an_empty_column_and_an_absent_one_are_missing(model):
    missing = scores(model, TABLE.assign(REGION=None, AGE=np.nan))
    assert scores(model, TABLE.assign(REGION="moon", AGE=None)) == missing
    with pytest.warns(UserWarning, match="lacks 'AGE', 'REGION'.*Is 'AGE' the column 'AGES'"):
        assert (
            scores(model, TABLE.drop(columns="REGION").rename(columns={"AGE": "AGES"})) == missing
        )


def test_names_and_yes_no_values_may_come_back_in_another_case(engine):
    table = TABLE.assign(
        BUY=np.where(TABLE.BUY, "Yes", "No"), OLD=np.where(TABLE.AGE > 45, "Y", "N")
    )
    model = oml.rf().fit(oml.push(table.drop(columns="AGE")), "BUY", case_id="ID")
    resaved = table.assign(BUY=table.BUY.str.upper(), OLD=table.OLD.str.lower() + " ")
    clean, messy = oml.push(table), oml.push(resaved.rename(columns=str.title))
    assert rows_of(model.predict_proba(messy)) == rows_of(model.predict_proba(clean))
    assert model.score(messy, "Buy") == model.score(clean, "BUY") > 0.7
    with pytest.raises(ValueError, match="No row has one of the classes 'No', 'Yes'"):
        model.score(clean, "AGE")


def test_data_that_cannot_be_scored_is_refused(model, frame):
    with pytest.raises(TypeError, match="'AGE' held number values"):
        scores(model, TABLE.astype({"AGE": str}))
    with pytest.raises(ValueError, match="none of the predictors"):
        model.predict(frame[["ID"]])
    with pytest.raises(ValueError, match="same rows"):
        model.predict(frame, oml.push(TABLE)["ID"])
    with pytest.raises(TypeError, match="oml.push"):
        model.predict(TABLE)
    with pytest.raises(ValueError, match="not fitted"):
        oml.rf().predict(frame)


def test_a_scored_frame_is_a_snapshot(model, frame):
    scored = model.predict_proba(frame)
    before = rows_of(scored)
    model.set_params(ODMS_RANDOM_SEED=1).fit(frame, "BUY", case_id="ID")
    assert rows_of(model.predict_proba(frame)) != before
    assert rows_of(scored) == before


def test_contributions_add_up_and_reasons_are_the_largest(model, frame):
    parts = model.contributions(frame, 1).pull()
    assert list(parts.sum(axis=1) + model.base_rates[1]) == pytest.approx(scores(model, TABLE))
    reasons = model.predict(frame, topN_attrs=True).pull()
    assert list(reasons)[:5] == ["PREDICTION", "NAME_1", "VALUE_1", "WEIGHT_1", "NAME_2"]
    assert reasons.NAME_5.isna().all()
    toward_prediction = parts.mul(2 * reasons.PREDICTION - 1, axis=0)
    largest = toward_prediction.where(toward_prediction != 0)
    assert list("CONTRIBUTION_OF_" + reasons.NAME_1) == list(largest.idxmax(axis=1))
    np.testing.assert_allclose(reasons.WEIGHT_1.astype(float), largest.max(axis=1), atol=5.001e-4)
    assert reasons.WEIGHT_2.str.fullmatch(r"-?\.\d{0,2}[1-9]|0").all()
    by_age = reasons.NAME_1 == "AGE"
    assert list(reasons.VALUE_1[by_age]) == list(TABLE.AGE[by_age].astype(str))


def test_threads_share_the_connection(model):
    parts = [TABLE[start : start + 50] for start in range(0, 600, 50)]
    with ThreadPoolExecutor(4) as pool:
        found = [score for part in pool.map(lambda t: scores(model, t), parts) for score in part]
    assert found == scores(model, TABLE)


def test_each_row_is_scored_once_a_query(duckdb_engine, monkeypatch):
    frame = oml.push(TABLE)
    model = oml.rf().fit(frame, "BUY", case_id="ID")
    sizes, score = [], ForestEstimator.score
    monkeypatch.setattr(
        ForestEstimator, "score", lambda self, v: sizes.append(v.shape[1]) or score(self, v)
    )
    scored = model.predict(frame, frame, proba=True).concat(model.predict_proba(frame))
    chosen = scored[scored["PROBABILITY_OF_1"] > 0.5][scored["AGE"] > 50]
    chosen.sort_values("PROBABILITY").head(9).pull()
    assert sum(sizes) == (TABLE.AGE > 50).sum()


_SHAPES = {
    "as it is": lambda f: f,
    "no rows": lambda f: f[f["AGE"] > 1000],
    "sorted": lambda f: f.sort_values(["AGE", "REGION"], ascending=False),
    "sorted by the score": lambda f: f.sort_values("PROBABILITY"),
    "the best": lambda f: f.sort_values("PROBABILITY").tail(9),
    "the first": lambda f: f.head(9),
    "filtered by the score": lambda f: f[f["PREDICTION"] == 1],
    "mixed with a column": lambda f: (f["PROBABILITY"] * f["AGE"] + 1).to_frame("GAIN"),
    "twice": lambda f: f.concat({"AGAIN": f["PREDICTION"]}),
}


@pytest.mark.parametrize("shape", _SHAPES.values(), ids=_SHAPES)
def test_a_pull_or_stream_of_scores_equals_a_table_of_them(duckdb_engine, monkeypatch, shape):
    monkeypatch.setattr("oml.engines.client_scores._PIECE_BYTES", 1)
    frame = oml.push(customers(40_000))
    monkeypatch.setattr("oml.sql.kernels._BATCH_BYTES", 1)
    model = oml.rf(RFOR_NUM_TREES=3).fit(frame.head(2000), "BUY", case_id="ID")
    scored = model.predict(frame, frame[["ID", "AGE", "REGION"]], proba=True)
    # A named table is written with the engine's own calls of the kernel.
    found, expected = shape(scored), rows_of(shape(scored.materialize("SCORED")).pull())
    assert rows_of(found.materialize().pull()) == expected
    assert rows_of(found.pull()) == expected
    assert rows_of(pa.table(found).to_pandas()) == expected


@pytest.mark.filterwarnings("ignore:The predictor")
@pytest.mark.parametrize("levels", ["aA", "aAbB"])
def test_levels_that_a_collation_takes_as_equal_score_as_they_trained(duckdb_engine, levels):
    with oml.cursor(dialect="native") as cursor:
        cursor.execute(
            "CREATE TABLE T (CODE VARCHAR COLLATE NOCASE, Y BIGINT); INSERT INTO T "
            f"SELECT '{levels}'[n % {len(levels)} + 1], n % 2 FROM range(400) AS r (n)"
        )
    frame = oml.sync(table="T")
    scored = oml.dt().fit(frame, "Y").predict(frame)
    assert scored["PREDICTION"].pull() == [0, 1] * 200
    assert scored.concat(frame).create_view("V").pull().eval("PREDICTION == Y").all()


@pytest.mark.filterwarnings("ignore:The predictor")
def test_a_long_dict_of_scores_stays_with_its_rows(duckdb_engine):
    x = np.random.default_rng(0).integers(0, 2000, 50_000)
    frame = oml.push(pd.DataFrame({"X": x, "Y": x.astype(float)}))
    scored = oml.glm("regression").fit(frame.head(500), "Y").predict(frame, frame[["X"]])
    halves = {float(n): n / 2 for n in range(1500)}
    found = scored.concat({"HALF": scored["PREDICTION"].round().map(halves)})
    for table in (found.pull(), found.materialize().pull()):
        np.testing.assert_array_equal(table.X, x)
        np.testing.assert_array_equal(table.HALF, np.where(x < 1500, x / 2, np.nan))


@pytest.mark.in_subset
@pytest.mark.parametrize("treatment", ["AUTO", "MEAN_MODE"])
def test_many_levels_are_coded_in_the_kernel_as_in_sql(engine, treatment):
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 60, 3000)
    table = pd.DataFrame({"SHOP": [f"s{n}" for n in shops], "Y": shops % 3 + rng.normal(size=3000)})
    settings = {"ODMS_MISSING_VALUE_TREATMENT": f"ODMS_MISSING_VALUE_{treatment}"}
    model = oml.rf("regression", RFOR_NUM_TREES=3, **settings).fit(oml.push(table), "Y")
    [shop], names = model._fitted.attributes, [*table.SHOP.unique(), "S1", "new", None]
    places = {
        level: min(place, 31)
        for place, level in enumerate(
            table.SHOP.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        )
    }
    codes = np.array([[places.get(name, shop.fill) for name in names]], float)
    found = model.predict(oml.push(pd.DataFrame({"SHOP": names})))["PREDICTION"].pull()
    assert found == model._fitted.estimator.score(codes)[0].tolist()
