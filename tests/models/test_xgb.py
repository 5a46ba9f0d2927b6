import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import oml

pytestmark = pytest.mark.filterwarnings("ignore:The predictor")


def orders(n_rows=600, seed=0):
    """Few distinct values, so that the library's bins do not depend on the order of the rows."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(1), columns=["A", "B"])
    table["PLAN"] = rng.choice(list("pqrstu"), n_rows)
    signal = table["A"] * table["B"] + table["A"] + table["PLAN"].isin(["q", "t"])
    table.loc[::17, "B"] = np.nan
    return table.assign(ID=range(n_rows), Y=signal + rng.normal(0, 0.3, n_rows))


def labelled(table, how):
    y = table["Y"]
    labels = {"two": y > 0, "three": np.digitize(y, [0, 1]), "count": np.exp(y / 3).round()}
    return table.assign(Y=np.asarray(labels.get(how, y), float if how in ("count", "") else int))


def fit(table, function="regression", **settings):
    return oml.xgb(function, **settings).fit(oml.push(table), "Y", case_id="ID")


def scores(model, table):
    score = model.predict if model._function == "regression" else model.predict_proba
    return score(oml.push(table)).pull().to_numpy(float)


def as_matrix(table):
    x = table[["A", "B"]].assign(PLAN=pd.Categorical(table["PLAN"]))
    return xgboost.DMatrix(x, table["Y"], enable_categorical=True)


@pytest.mark.parametrize(
    ("how", "parameters"),
    [
        ("", {"objective": "reg:squarederror", "alpha": 2, "gamma": 1, "lambda": 3}),
        ("", {"objective": "reg:absoluteerror"}),
        ("", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("", {"objective": "reg:pseudohubererror", "huber_slope": 2, "tree_method": "approx"}),
        ("", {"objective": "reg:squarederror", "booster": "dart", "rate_drop": 1}),
        ("count", {"objective": "count:poisson"}),
        ("count", {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}),
        ("two", {"objective": "reg:logistic"}),
        ("two", {"objective": "binary:logistic", "scale_pos_weight": 2, "eta": 0.5}),
        ("two", {"objective": "multi:softprob", "num_class": 2}),
        ("three", {"objective": "multi:softprob", "num_class": 3}),
    ],
    ids=str,
)
def test_scores_are_the_librarys_and_contributions_add_up(duckdb_engine, how, parameters):
    table, parameters = labelled(orders(), how), {**parameters, "max_depth": 2}
    has_classes = parameters["objective"].startswith(("binary", "multi"))
    model = fit(table, "classification" if has_classes else "regression", num_round=4, **parameters)
    booster = xgboost.train({**parameters, "nthread": 1}, as_matrix(table), 4)
    expected = booster.predict(as_matrix(table)).reshape(len(table), -1)[:, -1]
    np.testing.assert_allclose(scores(model, table)[:, -1], expected, atol=1e-5)
    label = model.classes[-1] if has_classes else None
    parts = model.contributions(oml.push(table), label).pull().sum(axis=1)
    np.testing.assert_allclose(parts + model.base_rates[label], expected, atol=1e-5)
    gains = pd.Series(booster.get_score(importance_type="total_gain"))
    found = model.importance.pull().set_index("ATTRIBUTE_NAME")["GAIN"]
    np.testing.assert_allclose(found[gains.index], gains / gains.sum(), atol=1e-4)


def test_the_linear_booster_reaches_least_squares(duckdb_engine, tmp_path):
    table = orders().dropna()
    model = fit(table, booster="gblinear", num_round=200)
    model.save(tmp_path / "model.oml")
    x = pd.get_dummies(table[["A", "B", "PLAN"]])
    expected = LinearRegression().fit(x, table["Y"]).predict(x)
    found = scores(oml.load_model(tmp_path / "model.oml"), table)[:, 0]
    np.testing.assert_allclose(found, expected, atol=1e-3)
    parts = model.contributions(oml.push(table)).pull()
    np.testing.assert_allclose(parts.sum(axis=1) + model.base_rates[None], expected, atol=1e-3)
    assert model.importance.pull()["ATTRIBUTE_NAME"].tolist() == ["A", "B", *["PLAN"] * 6]
    three = labelled(table, "three")
    assert fit(three, "classification", booster="gblinear").score(oml.push(three), "Y") > 0.6


def test_metrics_are_those_of_the_training_rows(duckdb_engine):
    table = labelled(orders(), "two")
    model = fit(table, "classification", xgboost_eval_metric="error,auc")
    found, chances = dict(model.global_stats.pull(aslist=True)), scores(model, table)[:, 1]
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(table["Y"], chances))
    assert found["error"] == pytest.approx(((chances > 0.5) != table["Y"]).mean())


@pytest.mark.parametrize(
    "values",
    [
        [20250100, 20250101],
        [0, 0, 20250100, 20250101, -5e15, -5e15 + 1],
        [1.0, 1.0 + 1e-12],
        [1e-60, 2e-60],
        [-np.inf, -1e300, 1e300, np.inf],
        [-np.inf, 0, 1, np.inf],
        [np.nan, 3e9],
        pd.to_datetime(["2025-01-01 00:00:00", "2025-01-01 00:00:01"]),
    ],
    ids=str,
)
def test_float32_merges_no_values(duckdb_engine, values):
    codes = np.tile(pd.factorize(pd.Series(values))[0], 50)
    table = pd.DataFrame({"X": np.tile(values, 50), "ID": range(len(codes)), "Y": codes % 2})
    assert fit(table, "classification").score(oml.push(table), "Y") == 1


@pytest.mark.parametrize(("shift", "scale"), [(2e9, 1), (0, 1e-9), (0, 1e60)])
def test_the_unit_of_the_target_does_not_matter(duckdb_engine, shift, scale):
    table = orders()
    plain = fit(table, alpha=1, gamma=1, max_depth=2)
    penalties = {"alpha": scale, "gamma": scale**2} if scale <= 1 else {}
    plain = plain if penalties else fit(table, max_depth=2)
    moved = fit(table.assign(Y=shift + scale * table["Y"]), max_depth=2, **penalties)
    found = (scores(moved, table) - shift) / scale
    np.testing.assert_allclose(found, scores(plain, table), atol=1e-4)


def test_constraints_go_by_name(duckdb_engine):
    grid = pd.DataFrame([(a, b, "p") for a in (-1, 1) for b in (-1, 1)], columns=["A", "B", "PLAN"])

    def corners(**settings):
        return scores(fit(orders(), **settings), grid)[:, 0]

    assert corners() @ [1, -1, -1, 1] > 2
    for groups in ("[[a, PLAN], [B]]", [["A", "PLAN"], ["B"]]):
        assert corners(interaction_constraints=groups) @ [1, -1, -1, 1] == pytest.approx(
            0, abs=1e-5
        )
    falling = corners(xgboost_decrease_constraints="A")
    assert (falling[2:] <= falling[:2]).all()


def test_every_spelling_of_a_key_is_one_setting(duckdb_engine):
    model = oml.xgb(XGBOOST_MAX_DEPTH="2", learning_rate=0.1, xgboost_num_round=3)
    model.set_params(max_depth=3, eta=None, xgboost_gamma=None)
    assert model.settings == {"xgboost_max_depth": 3, "xgboost_num_round": 3}
    assert model.get_params(["max_depth", "xgboost_booster"]) == {
        "max_depth": 3,
        "xgboost_booster": "gbtree",
    }
    assert "num_round" not in model.get_params(deep=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"xgboost_max_dept": 3}, "nearest is MAX_DEPTH"),
        ({"subsample": 2}, r"in \(0, 1\]"),
        ({"eta": 0.1, "xgboost_learning_rate": 0.2}, "twice"),
        ({"nthread": 2}, "OML_THREADS"),
        ({"eval_metric": "error,acu"}, "metrics"),
        ({"rate_drop": 0.1}, "booster gbtree"),
        ({"booster": "gblinear", "max_depth": 2}, "booster gblinear"),
        ({"huber_slope": 2}, "objective reg:squarederror"),
        ({"objective": "binary:logistic"}, "not one for regression"),
        ({"objective": "count:poisson"}, "XGBoost refused.*label"),
        ({"tree_method": "exact"}, "XGBoost refused.*categorical"),
        ({"interaction_constraints": [["A", "PLANS"]]}, "Try 'PLAN'"),
        ({"increase_constraints": ["PLAN"]}, "takes numbers"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(duckdb_engine, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(orders(50), **settings)


@pytest.mark.in_subset
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_row_order_does_not_matter_even_with_repeated_ids(engine):
    table = orders(36_000).assign(ID=lambda t: t["ID"] // 2)
    table["A"] += np.random.default_rng(0).normal(0, 0.1, len(table))
    one, other = (scores(fit(rows, subsample=0.5), table[:200]) for rows in (table, table[::-1]))
    np.testing.assert_array_equal(one, other)


def test_with_no_rounds_it_gives_the_base_score(duckdb_engine):
    assert (scores(fit(orders(50), num_round=0, base_score=3), orders(5)) == 3).all()


def test_without_the_library_fit_says_what_to_install():
    program = "import sys; sys.modules['xgboost'] = None; import oml; oml.xgb().fit(None, 'Y')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: oml.xgb needs xgboost" in done.stderr


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_flag_too_rare_for_the_sample_is_learnt(duckdb_engine):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"ID": range(70_000), "X": rng.uniform(size=70_000), "EMPTY": np.nan})
    table["PLAN"] = rng.choice(["a", "b"], len(table))
    # Each is a value that one row has, and about half of those rows are outside the sample.
    for row, sign in enumerate([1, -1] * 3):
        table[f"FLAG{row}"] = sign * (table["ID"] == row).astype(float)
    table["Y"] = table["X"] + (table["PLAN"] == "a") + 1000.0 * (table["ID"] < 6)
    model = oml.xgb("regression", num_round=3, eta=1, max_depth=8, reg_lambda=0)
    found = model.fit(oml.push(table), "Y", case_id="ID").predict(oml.push(table[:500]))
    np.testing.assert_allclose(found["PREDICTION"].pull(), table["Y"][:500], atol=0.2)
