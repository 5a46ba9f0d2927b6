import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn import metrics

import oml


def delong(labels, *scores):
    """AUCs and their covariance, from every pair of a positive and a negative."""
    wins = [(np.sign(s[labels == 1, None] - s[labels == 0]) + 1) / 2 for s in scores]
    parts = [np.array([win.mean(axis=axis) for win in wins]) for axis in (1, 0)]
    return parts[0].mean(axis=1), sum(np.cov(part) / part.shape[1] for part in parts)


@pytest.mark.parametrize("digits", [1, 15])
@pytest.mark.parametrize("weight", [None, "TIMES"])
def test_the_paired_test_follows_the_definition(either_sort, scored, digits, weight):
    data = scored(300, digits=digits)
    rows = data.loc[data.index.repeat(data.TIMES)] if weight else data
    aucs, covariance = delong(*(rows[name].to_numpy() for name in ("Y", "S", "T")))
    table = oml.compare(oml.push(data), "Y", {"blurred": "T", "sharp": "S"}, weight=weight).table
    assert table.index.tolist() == ["sharp", "blurred"]
    np.testing.assert_allclose(table.auc, aucs, atol=1e-12)
    reach = stats.norm.ppf(0.975) * np.sqrt(covariance.diagonal())
    np.testing.assert_allclose([table.auc_low, table.auc_high], [aucs - reach, aucs + reach])
    z = (aucs[0] - aucs[1]) / np.sqrt([1, -1] @ covariance @ [1, -1])
    np.testing.assert_allclose(table.p_value, [1, 2 * stats.norm.sf(z)], rtol=1e-9)


@pytest.mark.parametrize("budget", [2**30, 20_000], ids=["in memory", "in batches"])
@pytest.mark.parametrize("in_order", [False, True])
def test_many_scores_are_paired_within_any_memory(engine, scored, monkeypatch, budget, in_order):
    data = scored(1000).sort_values("S" if in_order else "ID")
    data = data.assign(FEW=data["T"].round(1), FLAT=0.0, ENDS=data.S.where(data.S < 0.6, np.inf))
    names, frame = ["S", "T", "FEW", "FLAT", "ENDS"], oml.push(data)
    rows = data.loc[data.index.repeat(data.TIMES)]
    aucs, covariance = delong(rows.Y.to_numpy(), *(rows[n].rank().to_numpy() for n in names))
    monkeypatch.setattr(frame._engine, "memory_budget", budget)
    table = oml.compare(frame, "Y", names, weight="TIMES").table.loc[names]
    contrasts = np.eye(len(names)) - np.eye(len(names))[aucs.argmax()]
    errors = np.sqrt(np.einsum("ij,jk,ik->i", contrasts, covariance, contrasts))
    reach = table.difference_high - table.difference
    np.testing.assert_allclose(reach, stats.norm.ppf(0.975) * errors, atol=1e-12)


def test_equal_rankings_cannot_be_told_apart(engine, scored):
    frame = oml.push(scored())
    comparison = oml.compare(frame, "Y", {"a": "S", "twice": frame["S"] * 2, "weak": "T"})
    assert comparison.table.p_value["twice"] == 1
    assert comparison.table.p_value["weak"] < 0.001
    assert 'chance could explain its lead over "twice".' in comparison.verdict
    assert comparison.warnings == []


def test_all_are_judged_on_the_same_rows(engine, scored):
    data = scored()
    data.loc[:99, "T"] = np.nan
    comparison = oml.compare(oml.push(data), "Y", ["S", "T"])
    assert [report.metrics["rows"] for report in comparison.reports.values()] == [1900, 1900]
    assert comparison.warnings == ["100 rows were left out for a missing score."]


def test_bad_comparisons_are_refused(engine, scored):
    frame = oml.push(scored().rename(columns={"S": "PROBABILITY_OF_1", "T": "PROBABILITY_OF_0"}))
    with pytest.raises(ValueError, match="is for the class 0"):
        oml.compare(frame, "Y", ["PROBABILITY_OF_1", "PROBABILITY_OF_0"])
    with pytest.raises(ValueError, match="rows of two classes"):
        oml.compare(frame[frame["Y"] == 1], "Y", ["W", "ID"])
    with pytest.raises(ValueError, match="from 1 to 100 models"):
        oml.compare(frame, "Y", {})
    with pytest.raises(TypeError, match="neither an oml model nor a score column"):
        oml.compare(frame, "Y", {"other": object()})


@pytest.fixture
def prices():
    random = np.random.default_rng(0)
    size = random.normal(50, 10, 600)
    price = 3 * size + random.normal(0, 10, 600)
    noisy = 3 * size + random.normal(0, 4, 600)
    times = random.integers(0, 4, 600)
    return pd.DataFrame({"SIZE": size, "Y": price, "A": 3 * size, "B": noisy, "TIMES": times})


@pytest.mark.in_subset
def test_predicted_numbers_go_by_rmse(engine, prices):
    prices.loc[:9, "B"] = np.nan
    comparison = oml.compare(oml.push(prices), "Y", ["B", "A"], weight="TIMES")
    rows, table = prices.loc[prices.index.repeat(prices.TIMES)].dropna(), comparison.table
    errors = [(rows.Y - rows[name]).to_numpy() for name in "AB"]
    assert (comparison.metric, table.index.tolist()) == ("rmse", ["A", "B"])
    np.testing.assert_allclose(table.rmse, np.sqrt(np.square(errors).mean(axis=1)))
    np.testing.assert_allclose(table.r2, [metrics.r2_score(rows.Y, rows[name]) for name in "AB"])
    gap = table.rmse["B"] - table.rmse["A"]
    assert table.difference.tolist() == pytest.approx([0, gap])
    drawn = np.square(errors)[:, np.random.default_rng(0).integers(0, len(rows), (2000, len(rows)))]
    bootstrap = np.diff(np.sqrt(drawn.mean(axis=2)), axis=0).std()
    assert (table.difference_high["B"] - gap) / 1.96 == pytest.approx(bootstrap, rel=0.05)
    assert table.p_value["B"] < 0.001
    assert comparison.verdict.startswith('"A" has the smallest error, by more than chance')
    assert comparison.warnings == ["10 rows were left out for a missing score."]


def test_regression_models_beside_columns(engine, prices):
    frame = oml.push(prices)
    model = oml.glm("regression").fit(oml.push(prices[:300][["SIZE", "Y"]]), "Y")
    entrants = {"glm": model, "same": model, "exact": "Y", "flat": frame["A"] * 0}
    comparison = oml.compare(frame, "Y", entrants)
    assert comparison.best == "exact"
    assert comparison.table.rmse["glm"] == pytest.approx(model.evaluate(frame, "Y").metrics["rmse"])
    assert oml.compare(frame, "Y", {"a": model, "b": model}).table.p_value.tolist() == [1, 1]
    assert "Error by prediction" in comparison.to_html()
    assert "Gap" in repr(comparison)
    pyplot.close(comparison.plot())


@pytest.mark.filterwarnings("ignore:No predictor says")
def test_the_task_is_never_guessed_where_it_is_in_doubt(engine, prices):
    frame = oml.push(prices)
    with pytest.raises(ValueError, match="4 whole numbers.*task='regression'"):
        oml.compare(frame, "TIMES", ["A", "B"])
    assert oml.compare(frame, "TIMES", ["A", "B"], task="regression").metric == "rmse"
    assert oml.compare(frame, "TIMES", ["A", "B"], positive=3).metric == "auc"
    models = {"n": oml.glm("regression").fit(frame, "TIMES"), "c": oml.nb().fit(frame, "TIMES")}
    with pytest.raises(ValueError, match="'c' is a model for classification, but 'n' is one for"):
        oml.compare(frame, "TIMES", models)
    with pytest.raises(ValueError, match="positive= cannot be used"):
        oml.compare(frame, "TIMES", {"n": models["n"]}, positive=1)


@pytest.mark.filterwarnings("ignore:No predictor says")
def test_many_classes_go_by_accuracy(engine, prices):
    data = prices.assign(Y=pd.cut(prices.Y, [0, 135, 165, 999], labels=list("abc")).astype(str))
    train, test = oml.push(data[:300]), oml.push(data[300:])
    models = {n: oml.nb().fit(train[[n, "Y"]], "Y") for n in ("TIMES", "A")}
    hits = [m.predict(test).pull().PREDICTION.to_numpy() == data.Y[300:] for m in models.values()]
    comparison = oml.compare(test, "Y", models)
    table = comparison.table
    assert table.index.tolist() == ["A", "TIMES"]
    np.testing.assert_allclose(table.accuracy, np.mean(hits, axis=1)[::-1])
    t = stats.ttest_rel(*np.array(hits, float)).statistic
    assert table.p_value["TIMES"] == pytest.approx(2 * stats.norm.sf(abs(t)), rel=1e-6, abs=0)
    assert "is right most often" in comparison.to_html()
