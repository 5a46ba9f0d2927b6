import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import oml


@pytest.fixture
def data(engine, scored):
    return scored(3000)[["ID", "Y", "S", "W", "REGION"]]


def fitted(data, **options):
    return oml.rf().fit(oml.push(data[:2000]), "Y", case_id="ID", **options)


def test_the_report_is_that_of_the_models_own_predictions(either_sort, data):
    model, test = fitted(data), oml.push(data[2000:])
    report = model.evaluate(test.drop("Y"), test["Y"], by="REGION")
    chances = model.predict_proba(test).pull().PROBABILITY_OF_1
    labels = data.Y[2000:]
    assert report.metrics["auc"] == pytest.approx(metrics.roc_auc_score(labels, chances), abs=1e-9)
    expected = metrics.confusion_matrix(labels, model.predict(test).pull().PREDICTION)
    np.testing.assert_array_equal(report.confusion, expected)
    assert report.warnings == []
    assert report.importance.index[0] == "S"
    assert report.segments.rows.sum() == 1000
    lower = model.evaluate(test, "Y", threshold=0.2).metrics
    assert lower["tp"] + lower["fp"] == (chances > 0.2).sum()


def test_each_row_is_scored_once(duckdb_engine, scored, monkeypatch):
    data = scored(3000)[["ID", "Y", "S", "W", "REGION"]]
    model, test = fitted(data), oml.push(data[2000:])
    estimator, scored_rows = type(model._fitted.estimator), []
    score = estimator.score
    monkeypatch.setattr(
        estimator, "score", lambda self, x: scored_rows.append(x.shape[1]) or score(self, x)
    )
    model.evaluate(test, "Y", by="REGION", weight="W")
    assert sum(scored_rows) == 1000
    oml.evaluate(model.predict_proba(test, supplemental_cols=test["Y"]), "Y")
    assert sum(scored_rows) == 2000
    oml.compare(test, "Y", {"forest": model, "truth": "S"})
    assert sum(scored_rows) == 3000


@pytest.mark.parametrize(("start", "part"), [(0, "66.7%"), (1900, "9.1%")])
def test_rows_that_were_trained_on(data, start, part):
    report = fitted(data).evaluate(oml.push(data[start:]), "Y")
    [warning] = report.warnings
    assert warning.startswith(f"{part} of these cases were used to train the model")
    assert report.verdict.startswith("Read the warnings first")


def test_the_share_trained_on_is_estimated_for_a_large_model(engine, scored):
    frame = oml.push(scored(60_000)[["ID", "Y", "S"]])
    model = oml.rf().fit(frame[frame["ID"] < 30_000], "Y", case_id="ID")
    assert model.evaluate(frame[frame["ID"] >= 30_000], "Y").warnings == []
    [warning] = model.evaluate(frame, "Y").warnings
    assert warning.startswith(("About 49%", "About 50%", "About 51%"))


def test_what_fitting_found_is_in_the_report(data):
    data = data.assign(LEAK=data.Y * 10 + data.ID % 3)
    with pytest.warns(UserWarning, match="gives the target away"):
        model = fitted(data)
    test = oml.push(data[2000:])
    assert "'LEAK' gives the target away" in model.evaluate(test, "Y").warnings[0]
    comparison = oml.compare(test, "Y", {"leaky": model, "truth": "S"})
    assert comparison.warnings[0].startswith("leaky: The predictor 'LEAK'")


@pytest.mark.parametrize(
    ("learnt", "met"),
    [
        ((0, 1), ("0", "1")),
        ((0, 1), (False, True)),
        ((0.0, 1.0), (0, 1)),
        ((False, True), ("false", "TRUE")),
        (("No", "Yes"), (" no", "YES ")),
        (("N", "Y"), (0, 1)),
        (("Stay", "Churn"), ("stay", "churn")),
    ],
    ids=str,
)
def test_labels_may_be_spelled_otherwise_than_in_training(data, learnt, met):
    def spelled(labels):
        return data.assign(Y=[labels[label] for label in data.Y])

    model, test = fitted(spelled(learnt)), oml.push(spelled(met)[2000:])
    report = model.evaluate(test, "Y")
    assert report.positive == met[1]
    assert report.metrics == model.evaluate(oml.push(spelled(learnt)[2000:]), "Y").metrics
    assert report.metrics["auc"] > 0.7
    assert oml.compare(test, "Y", {"m": model, "s": "S"}).table.auc["m"] == report.metrics["auc"]


def test_labels_that_the_model_never_met_are_refused(data):
    model = fitted(data.assign(Y=np.where(data.Y, "churn", "stay")))
    with pytest.raises(ValueError, match="no label in common"):
        model.evaluate(oml.push(data[2000:]), "Y")
    renamed = oml.push(data.assign(Y=np.where(data.Y, "left", "stay"))[2000:])
    with pytest.raises(ValueError, match="'Y' holds 'left'"):
        model.evaluate(renamed, "Y")


def test_the_class_that_was_rarer_in_training_is_positive(data):
    data = data.assign(Y=np.where(data.Y, "churn", "stay"))
    model, test = fitted(data), data[2000:]
    report = model.evaluate(oml.push(test[(test.Y == "churn") | (test.ID % 5 == 0)]), "Y")
    assert report.positive == "churn"
    assert "The rarer class, 'churn', is taken as positive" in report.warnings[0]
    assert model.evaluate(oml.push(test), "Y", positive="stay").warnings == []


def test_the_models_costs_are_reported(data):
    names = ["ACTUAL_TARGET_VALUE", "PREDICTED_TARGET_VALUE", "COST"]
    model = fitted(data, cost_matrix=pd.DataFrame([[1, 0, 4], [0, 1, 1]], columns=names))
    figures = model.evaluate(oml.push(data[2000:]), "Y").metrics
    assert figures["cost"] == figures["fp"] + 4 * figures["fn"]


def test_many_classes_and_one_that_is_new(data):
    data = data.assign(Y=np.where(data.Y, "buys", np.where(data.W > 1, "waits", "leaves")))
    model, test = fitted(data), data[2000:]
    chances = model.predict_proba(oml.push(test)).pull()
    report = model.evaluate(oml.push(test), "Y")
    assert report.metrics["log_loss"] == pytest.approx(metrics.log_loss(test.Y, chances), abs=1e-9)
    moved = model.evaluate(oml.push(test.assign(Y=test.Y.mask(test.ID < 2050, "moves"))), "Y")
    assert "'Y' holds 'moves'" in moved.warnings[0]
    assert moved.per_class.recall["moves"] == 0


def test_a_regression_model(data):
    model, test = oml.glm("regression").fit(oml.push(data[:2000]), "S", case_id="ID"), data[2000:]
    predicted = model.predict(oml.push(test)).pull().PREDICTION
    report = model.evaluate(oml.push(test), "S", weight="W")
    expected = metrics.r2_score(test.S, predicted, sample_weight=test.W)
    assert report.metrics["r2"] == pytest.approx(expected)


@pytest.mark.parametrize(("function", "target"), [("classification", "Y"), ("regression", "S")])
def test_rows_of_an_unknown_partition_are_left_out(data, function, target):
    model = oml.glm(function, ODMS_PARTITION_COLUMNS="REGION")
    model.fit(oml.push(data[:2000]), target, case_id="ID")
    test = data[2000:].assign(REGION=data.REGION.mask(data.ID < 2100, "new"))
    report, known = (model.evaluate(oml.push(rows), target) for rows in (test, test[100:]))
    assert report.metrics == pytest.approx(known.metrics)
    assert report.metrics["rows"] == 900
    assert "partition that training did not see have no score: 100" in report.warnings[0]
    assert oml.compare(oml.push(test), target, {"m": model}).reports["m"].metrics["rows"] == 900


def test_a_detector_of_anomalies_is_judged_on_the_unusual_rows(engine):
    values = np.random.default_rng(0).normal(size=(700, 3))
    values[-40:] *= 6
    data = pd.DataFrame(values, columns=list("ABC")).assign(Y=np.repeat([1, 0], [660, 40]))
    model = oml.svm("anomaly_detection", SVMS_KERNEL_FUNCTION="SVMS_GAUSSIAN")
    model.fit(oml.push(data[:400].drop(columns="Y")), None)
    test = oml.push(data[400:])
    report, flagged = model.evaluate(test, "Y"), model.predict(test).pull().PREDICTION
    assert (report.positive, oml.compare(test, "Y", {"m": model}).reports["m"].positive) == (0, 0)
    assert report.metrics["auc"] > 0.9
    expected = metrics.precision_score(data.Y[400:], flagged, pos_label=0)
    assert report.metrics["precision"] == pytest.approx(expected)
    assert not any("typical" in warning for warning in report.warnings)
    listed = oml.campaign(oml.push(data[400:].reset_index()), model, "index", top=10).pull()
    assert (listed["index"] >= 660).all()
    assert "1 for typical" in model.evaluate(test, 1 - test["Y"]).warnings[0]


def test_an_emptied_predictor_of_a_wide_model_is_named(duckdb_engine):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 210))).add_prefix("X")
    data["Y"] = data.sum(axis=1) + np.random.default_rng(1).normal(size=len(data))
    model = oml.glm("regression").fit(oml.push(data), "Y")
    data.loc[:999, "X7"] = np.nan
    [warning] = model.evaluate(oml.push(data), "Y").warnings
    assert warning.startswith("In 25% of the rows, 'X7' is empty")
