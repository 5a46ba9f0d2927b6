"""What every model class must do, with no code of its own."""

import pickle
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import oml


class Kind(NamedTuple):
    algorithm: str
    function: str
    settings: dict
    has_sql: bool

    def new(self, **more):
        return getattr(oml, self.algorithm)(self.function, **self.settings, **more)

    @property
    def target(self):
        return {"classification": "BUY", "regression": "SPEND"}.get(self.function)

    def fit(self, frame, **options):
        unwanted = {"BUY", "SPEND"} - {self.target}
        x = frame.drop([name for name in unwanted if name in frame])
        return self.new().fit(x, self.target, case_id="ID", **options)


GAUSSIAN = {"SVMS_KERNEL_FUNCTION": "SVMS_GAUSSIAN", "SVMS_NUM_PIVOTS": 50}
SMALL_NETWORK = {"NNET_NODES_PER_LAYER": 3, "NNET_REGULARIZER": "NNET_REGULARIZER_L2"}
ALGORITHMS = {
    "rf": ("rf", {"RFOR_NUM_TREES": 5}, True),
    "dt": ("dt", {}, True),
    "nb": ("nb", {}, True),
    "glm": ("glm", {}, True),
    "svm_linear": ("svm", {}, True),
    "svm_gaussian": ("svm", GAUSSIAN, False),
    "nn": ("nn", SMALL_NETWORK, False),
    "xgb": ("xgb", {"max_depth": 3}, False),
}
KINDS = {
    f"{name}-{function}": Kind(algorithm, function, settings, has_sql)
    for name, (algorithm, settings, has_sql) in ALGORITHMS.items()
    for function in ("classification", "regression", "anomaly_detection")
    if function == "classification"
    or (algorithm != "nb" and function == "regression")
    or algorithm == "svm"
}


def kinds(*functions):
    chosen = {name: k for name, k in KINDS.items() if k.function in functions or not functions}
    return pytest.mark.parametrize("kind", chosen.values(), ids=chosen)


def customers(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    age, income = rng.normal(45, 12, n_rows), rng.lognormal(10, 0.4, n_rows)
    region = rng.choice(["north", "O'Neil", "50%", "東"], n_rows, p=[0.4, 0.3, 0.2, 0.1])
    member = rng.random(n_rows) < 0.4
    signal = (age - 45) / 8 + 1.5 * (region == "O'Neil") + member - 1.5
    return pd.DataFrame(
        {
            "ID": np.arange(n_rows) + seed * n_rows,
            "年齢": np.where(rng.random(n_rows) < 0.05, np.nan, age),
            'a"b': income,
            "select": np.where(rng.random(n_rows) < 0.05, None, region),
            "MEMBER": member,
            "BUY": np.where(signal + rng.logistic(size=n_rows) > 0, "yes", "no"),
            "SPEND": 100 + 20 * signal + rng.normal(0, 10, n_rows),
        }
    )


def scores(model, frame):
    is_regression = model._function == "regression"
    scored = model.predict(frame) if is_regression else model.predict_proba(frame)
    return scored.pull().drop(columns="PARTITION_NAME", errors="ignore").to_numpy(float)


def assert_close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@kinds("classification")
def test_a_classifier_learns_and_its_report_agrees_with_scikit_learn(duckdb_engine, kind):
    model, unseen = kind.fit(oml.push(customers())), customers(seed=1)
    test = oml.push(unseen)
    found, predicted = scores(model, test), model.predict(test).pull()["PREDICTION"]
    assert_close(found.sum(axis=1), 1)
    auc = metrics.roc_auc_score(unseen["BUY"] == "yes", found[:, 1])
    assert auc > 0.79
    assert metrics.brier_score_loss(unseen["BUY"] == "yes", found[:, 1]) < 0.185
    assert model.evaluate(test, "BUY").metrics["auc"] == pytest.approx(auc)
    assert model.score(test, "BUY") == pytest.approx((predicted == unseen["BUY"]).mean(), abs=1e-6)
    table = oml.compare(test, "BUY", {"model": model, "income": 'a"b'}).table
    assert table.loc["model", "auc"] == pytest.approx(auc)
    contacts = oml.campaign(test.drop("BUY"), model, "ID", top=5, reasons=2).pull()
    assert_close(contacts["PROBABILITY"], np.sort(found[:, 1])[::-1][:5])
    assert contacts["REASON_1"].notna().all()


@kinds("regression")
def test_a_regression_learns_and_its_report_agrees_with_scikit_learn(duckdb_engine, kind):
    model, unseen = kind.fit(oml.push(customers())), customers(seed=1)
    test = oml.push(unseen)
    r2 = metrics.r2_score(unseen["SPEND"], scores(model, test))
    assert r2 > 0.8
    assert model.score(test, "SPEND") == pytest.approx(r2)
    assert model.evaluate(test, "SPEND").metrics["r2"] == pytest.approx(r2)
    assert model.predict(test, proba=True).columns == ["PREDICTION"]
    with pytest.raises(ValueError, match="no classes"):
        model.predict_proba(test)


@kinds()
def test_a_model_is_the_same_from_a_file_the_catalog_and_a_pickle(duckdb_engine, kind, tmp_path):
    frame = oml.push(customers(400))
    model = kind.fit(frame, model_name="Kept")
    model.save(tmp_path / "model.oml")
    stored = getattr(oml, kind.algorithm)(model_name="KEPT")
    copies = oml.load_model(tmp_path / "model.oml"), oml.load_model(model.export_sermodel())
    for other in (stored, *copies, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(scores(other, frame), scores(model, frame))
    assert repr(stored) == repr(model)
    assert f"Mining Function: {kind.function.upper()}" in repr(model)
    assert float(dict(model.global_stats.pull(aslist=True))["NUM_ROWS"]) == 400
    with oml.cursor() as cursor:
        for (view,) in cursor.execute("SELECT view_name FROM user_mining_model_views").fetchall():
            assert cursor.execute(f"SELECT * FROM {view}").description


@kinds()
def test_contributions_add_up_and_give_the_reasons(duckdb_engine, kind):
    frame = oml.push(customers(400))
    model = kind.fit(frame)
    label = None if kind.function == "regression" else model.classes[-1]
    parts = model.contributions(frame, label).pull()
    assert_close(parts.sum(axis=1) + model.base_rates[label], scores(model, frame)[:, -1], 1e-4)
    reasons = model.predict(frame, topN_attrs=2).pull()
    assert set(reasons["NAME_1"].dropna()) <= set(model.attributes)
    assert reasons["NAME_1"].notna().mean() > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
@kinds()
def test_odd_columns_train_and_odd_rows_score(duckdb_engine, kind):
    table = customers(400).assign(
        WHEN=pd.date_range("2020-01-01", periods=400),
        EMPTY=np.nan,
        CONSTANT=7,
        HUGE=[np.inf, -np.inf, 20250100.0, 20250101.0] * 100,
    )
    model = kind.fit(oml.push(table))
    odd = table.head(4).assign(select="unseen", MEMBER=None, EMPTY=1.0, CONSTANT=8)
    odd["年齢"] = [np.inf, np.nan, 1e300, -1e300]
    assert np.isfinite(scores(model, oml.push(odd))).all()
    assert len(model.predict(oml.push(table).head(0), topN_attrs=1).pull()) == 0


@kinds()
def test_data_with_nothing_to_learn_gives_a_warning_and_one_score(duckdb_engine, kind):
    table = customers(60)
    tables = [table[["ID", "BUY", "SPEND"]].assign(SAME="x", EMPTY=np.nan)]
    tables += [table.assign(SPEND=3.0)] * (kind.function == "regression")
    for frame in map(oml.push, tables):
        with pytest.warns(UserWarning, match="nothing to learn|the same score"):
            model = kind.fit(frame)
        assert np.ptp(scores(model, frame), axis=0).max() < 0.01


@pytest.mark.filterwarnings("ignore::UserWarning")
@kinds()
def test_tiny_partitions_with_empty_texts_train_print_and_score(duckdb_engine, kind):
    table = customers(60).assign(SHOP=[*"abbccc", *[None] * 54], NOTE=["fine", "", None] * 20)
    partitioned = kind._replace(settings={**kind.settings, "ODMS_PARTITION_COLUMNS": "SHOP"})
    model = partitioned.fit(oml.push(table), ctx_settings={"NOTE": "TEXT"})
    assert "Partition: YES" in repr(model)
    found = scores(model, oml.push(pd.concat([table, table.head(1).assign(SHOP="new")])))
    assert np.isfinite(found[:-1]).all()
    assert np.isnan(found[-1]).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@kinds("classification", "regression")
def test_a_wild_value_does_no_harm_or_is_named(duckdb_engine, kind):
    table, unseen = customers(400), customers(seed=1)
    table.loc[0, "年齢"] = table["年齢"].max() + 1
    clean = kind.fit(oml.push(table))
    table.loc[0, "年齢"] = 1e12
    named = pytest.warns(UserWarning, match=r"'年齢' has values as extreme as 1e\+12")
    with named if kind.algorithm in ("glm", "svm", "nn") else nullcontext():
        model = kind.fit(frame := oml.create(table, "CUSTOMERS"))
    if kind.algorithm == "glm":
        return
    judge = partial(metrics.roc_auc_score, unseen["BUY"] == "yes")
    if kind.function == "regression":
        judge = partial(metrics.r2_score, unseen["SPEND"])
    found, usual = (judge(scores(each, oml.push(unseen))[:, -1]) for each in (model, clean))
    assert found > max(usual - 0.02, 0.7)
    if kind.has_sql:
        in_sql = oml.sync(query=model.to_sql("CUSTOMERS"), dialect="native").sort_values("ID")
        assert_close(in_sql.pull().iloc[:, -1], scores(model, frame)[:, -1])


@kinds("classification")
def test_class_weights_shift_the_scores_and_costs_the_predictions(duckdb_engine, kind):
    frame = oml.push(customers(600))
    plain = scores(kind.fit(frame), frame)[:, 1]
    weighted = scores(kind.fit(frame, class_weight={"no": 1, "yes": 5}), frame)[:, 1]
    assert weighted.mean() > plain.mean() + 0.1
    costs = pd.DataFrame(
        [("no", "no", 0), ("no", "yes", 1), ("yes", "no", 4), ("yes", "yes", 0)],
        columns=["ACTUAL_TARGET_VALUE", "PREDICTED_TARGET_VALUE", "COST"],
    )
    careful = kind.fit(frame, cost_matrix=costs)
    assert careful.cost_matrix.pull(aslist=True) == list(costs.itertuples(index=False, name=None))
    no, yes = scores(careful, frame).T
    assert ((careful.predict(frame).pull()["PREDICTION"] == "yes") == (4 * yes > no)).all()


@kinds("classification")
def test_three_classes_keep_their_type_and_their_columns(duckdb_engine, kind):
    table = customers(900)
    table["BUY"] = np.select([table["SPEND"] < 70, table["SPEND"] < 105], [10, 2], 1)
    frame = oml.push(table)
    if kind.algorithm == "glm":
        with pytest.raises(ValueError, match="two classes"):
            kind.fit(frame)
        return
    found = kind.fit(frame).predict_proba(frame).pull()
    assert list(found) == [f"PROBABILITY_OF_{label}" for label in (1, 2, 10)]
    assert metrics.roc_auc_score(table["BUY"] == 10, found["PROBABILITY_OF_10"]) > 0.85


@kinds()
def test_sql_gives_the_kernels_scores_or_is_refused(duckdb_engine, kind):
    frame = oml.create(customers(400), "CUSTOMERS")
    model = kind.fit(frame)
    if not kind.has_sql:
        with pytest.raises(NotImplementedError, match="no form in plain SQL"):
            model.to_sql("CUSTOMERS")
        return
    found = oml.sync(query=model.to_sql("CUSTOMERS"), dialect="native").sort_values("ID").pull()
    expected = scores(model, frame)
    assert_close(found.iloc[:, -expected.shape[1] :], expected)


@pytest.mark.in_subset
@kinds()
def test_every_engine_gives_the_scores_of_duckdb(engine, kind):
    table = customers(300)
    frame = oml.push(table)
    model = kind.fit(frame)
    found = scores(model, frame)
    oml.connect(dsn=":memory:")
    frame = oml.push(table)
    assert_close(found, scores(model, frame))
    assert_close(found, scores(kind.fit(frame), frame), 1e-3)


@kinds("classification", "regression")
def test_rows_past_the_memory_limit_give_the_same_model(duckdb_engine, kind, monkeypatch):
    frame = oml.push(customers(36_000))
    expected = scores(kind.fit(frame), frame.head(500))
    monkeypatch.setattr(frame._engine, "memory_budget", 2**19)
    if kind.algorithm == "xgb":
        with pytest.raises(MemoryError, match="OML_MEMORY_LIMIT"):
            kind.fit(frame)
        return
    assert_close(scores(kind.fit(frame), frame.head(500)), expected, 1e-2)
