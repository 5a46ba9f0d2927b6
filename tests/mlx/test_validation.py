import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics, model_selection

import oml
from oml.algo import ALGORITHMS
from oml.algo.opening import model_class

NUMBERS = ["AGE", "INCOME", "NOISE"]


def watched(base, *arguments):
    """A model that notes the rows of each fit."""
    fits = []

    class Watched(base):
        def fit(self, x, y, **options):
            fits.append(x.pull())
            return super().fit(x, y, **options)

    return Watched(*arguments), fits


def splits(data, fits):
    return [(np.flatnonzero(m), np.flatnonzero(~m)) for m in (data.ID.isin(f.ID) for f in fits)]


@pytest.mark.in_subset
def test_it_agrees_with_scikit_learn_on_the_same_folds(engine, customers):
    data, (model, fits) = customers[["ID", *NUMBERS, "Y"]], watched(oml.glm)
    report = oml.cross_validate(model, oml.push(data), "Y", 3, case_id="ID")
    folds = splits(data, fits)
    twin = linear_model.LogisticRegression(C=1e9, tol=1e-9, solver="newton-cg")
    scores = model_selection.cross_val_predict(
        twin, data[NUMBERS], data.Y, cv=folds, method="predict_proba"
    )[:, 1]
    assert report.metrics["log_loss"] == pytest.approx(metrics.log_loss(data.Y, scores), abs=1e-6)
    aucs = [metrics.roc_auc_score(data.Y[test], scores[test]) for _, test in folds]
    np.testing.assert_allclose(sorted(report.folds.auc), sorted(aucs), atol=1e-4)
    assert report.spread["std"]["auc"] == pytest.approx(np.std(aucs, ddof=1), abs=1e-4)
    assert np.ptp([data.Y[test].sum() for _, test in folds]) <= 1
    assert (report.warnings, report.by) == ([], {})
    sentence = f"Over the 3 folds, the AUC runs from {min(aucs):.3f} to {max(aucs):.3f}"
    assert sentence in report.verdict
    assert all("Fold 3" in shown for shown in (repr(report), report.to_html()))


def test_gaps_are_filled_from_each_folds_own_rows(engine, customers):
    data = customers[["ID", "AGE", "INCOME", "AMOUNT"]][:60]
    data = data.assign(AGE=data.AGE.mask(data.ID % 3 == 0), W=data.ID % 4 + 1)
    model, fits = watched(oml.glm, "regression")
    model.set_params(ODMS_MISSING_VALUE_TREATMENT="ODMS_MISSING_VALUE_MEAN_MODE")
    frame = oml.push(data)
    x, y = frame[["ID", "AGE", "INCOME"]], frame["AMOUNT"]
    report = oml.cross_validate(model, x, y, case_id="ID", weight=frame["W"], by=frame["W"] > 2)
    predicted = np.zeros(len(data))
    for train, test in splits(data, fits):
        filled = data[["AGE", "INCOME"]].fillna(data.AGE[train].mean()).to_numpy()
        twin = linear_model.LinearRegression().fit(filled[train], data.AMOUNT[train])
        predicted[test] = twin.predict(filled[test])
    expected = metrics.root_mean_squared_error(data.AMOUNT, predicted, sample_weight=data.W)
    assert report.metrics["rmse"] == pytest.approx(expected)
    assert (list(report.by), len(report.folds)) == ([False, True], 5)


def test_rows_of_one_case_stay_together_in_any_order(engine):
    random = np.random.default_rng(0)
    cases = pd.DataFrame(random.normal(size=(150, 4)), columns=list("ABCD"))
    cases = cases.assign(ID=np.arange(150), Y=random.integers(0, 2, 150))
    data = cases.loc[cases.index.repeat(12)]
    model = oml.rf(RFOR_NUM_TREES=5)
    grouped, shuffled, reseeded = (
        oml.cross_validate(model, oml.push(rows), "Y", 3, "ID", seed)
        for rows, seed in ((data, 0), (data.sample(frac=1, random_state=0), 0), (data, 1))
    )
    assert abs(grouped.metrics["auc"] - 0.5) < 0.13
    assert "were kept in one fold" in " ".join(grouped.warnings)
    pd.testing.assert_frame_equal(grouped.folds, shuffled.folds)
    assert grouped.metrics != reseeded.metrics
    assert oml.cross_validate(model, oml.push(data).drop("ID"), "Y", 3).metrics["auc"] > 0.9


@pytest.mark.parametrize("n_groups", [4, 40, 1100])
def test_groups_of_uneven_size_fill_every_fold(engine, customers, n_groups):
    groups = (customers.ID % n_groups).mask(customers.ID.between(1100, 1300), 0)
    data = customers[["AGE", "Y"]].assign(ID=groups.mask((customers.ID > 1450) & (n_groups > 4)))
    model, fits = watched(oml.nb)
    report = oml.cross_validate(model, oml.push(data), "Y", 4, "ID")
    times_left_in = pd.concat(fits).ID.value_counts() / data.ID.value_counts()
    assert (times_left_in == 3).all()
    assert (pd.concat(fit.ID.drop_duplicates() for fit in fits).value_counts() == 3).all()
    assert report.folds.rows.min() > (300 if n_groups < 1000 else 150)


def test_each_row_can_be_a_fold(duckdb_engine, customers):
    data = customers[["AGE", "AMOUNT"]][:8]
    report = oml.cross_validate(oml.glm("regression"), oml.push(data), "AMOUNT", 8)
    predicted = model_selection.cross_val_predict(
        linear_model.LinearRegression(), data[["AGE"]], data.AMOUNT, cv=8
    )
    np.testing.assert_allclose(sorted(report.folds.mae), sorted(abs(data.AMOUNT - predicted)))
    labels = oml.push(customers[["AGE", "Y"]][:12])
    assert oml.cross_validate(oml.nb(), labels, "Y", 12).folds.rows.tolist() == [1] * 12


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "ai"])
def test_every_class_of_model(duckdb_engine, customers, algorithm):
    frame = oml.push(customers.drop(columns="AMOUNT")[:600])
    model = model_class(algorithm)()
    assert oml.cross_validate(model, frame, "Y", 2, case_id="ID").metrics["auc"] > 0.75
    model.fit(frame, "Y", case_id="ID")
    assert oml.mlx.GlobalFeatureImportance().explain(model, frame, "Y").table.index[0] == "AGE"
    by_age = oml.mlx.partial_dependence(model, frame, "AGE")["AGE"].PROBABILITY_OF_1
    assert by_age.iloc[-1] > by_age.iloc[0] + 0.3


def test_the_given_model_is_unchanged(duckdb_engine, customers):
    frame = oml.push(customers.drop(columns="AMOUNT"))
    model = oml.dt().fit(frame, "Y", model_name="KEPT", case_id="ID")
    before = repr(model)
    report = oml.cross_validate(model, frame[frame["AGE"] > 40], "Y")
    assert repr(model) == before == repr(oml.dt(model_name="KEPT"))
    assert "ID" not in report.importance
    assert report.importance.index[0] in ("AGE", "REGION")


def test_a_rare_class_and_missing_labels(engine, customers):
    labels = customers.Y.map({0: "stay", 1: "go"}).mask(customers.ID == 0, "alone")
    data = customers[NUMBERS].assign(Y=labels.mask(customers.ID > 1495))
    report = oml.cross_validate(oml.nb(), oml.push(data), "Y", 3)
    assert report.per_class.rows.to_dict() == data.Y.value_counts().to_dict()
    assert report.per_class.recall["alone"] == 0
    assert sum("left out" in warning for warning in report.warnings) == 1


def test_options_reach_the_fit_and_the_report(duckdb_engine, customers):
    words = np.where((customers.ID % 5 > 0) == customers.Y, "glad ", "angry ")
    frame = oml.push(customers[["NOISE", "Y"]].assign(NOTE=words + customers.REGION))

    def figures(**options):
        text = {"NOTE": "TEXT"}
        return oml.cross_validate(oml.glm(), frame, "Y", 2, ctx_settings=text, **options).metrics

    assert figures()["auc"] > 0.75
    assert figures(class_weight={0: 1, 1: 50})["recall"] > 0.95
    assert figures(threshold=1.0, positive=0)["tp"] == 0
    names = ["ACTUAL_TARGET_VALUE", "PREDICTED_TARGET_VALUE", "COST"]
    steered = figures(cost_matrix=pd.DataFrame([[1, 0, 50], [0, 1, 1]], columns=names))
    priced = figures(cost_matrix={"fn": 50, "fp": 1})
    assert priced["cost"] == 50 * priced["fn"] + priced["fp"] > 1.5 * steered["cost"]


def test_what_fitting_found_is_said_once(duckdb_engine, customers):
    frame = oml.push(customers[["AGE", "Y"]].assign(LEAK=customers.Y * 10 + customers.ID % 3))
    report = oml.cross_validate(oml.rf(), frame, "Y")
    assert ["gives the target away" in warning for warning in report.warnings] == [True]
    assert report.verdict.startswith("Read the warnings first")


def test_a_target_that_is_computed_is_no_predictor(duckdb_engine, customers):
    frame = oml.push(customers[["NOISE", "AMOUNT"]])
    for y in (frame["AMOUNT"] * 2, frame[["AMOUNT"]]):
        assert oml.cross_validate(oml.glm("regression"), frame, y).metrics["r2"] < 0.01


def test_a_detector_of_anomalies_never_sees_the_labels(duckdb_engine):
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[-20:] *= 8
    frame = oml.push(pd.DataFrame(values, columns=list("ABC")).assign(Y=np.arange(400) < 380))
    model = oml.svm("anomaly_detection", SVMS_KERNEL_FUNCTION="SVMS_GAUSSIAN")
    report = oml.cross_validate(model, frame, "Y", 2)
    assert (report.positive, sorted(report.importance.index)) == (False, ["A", "B", "C"])
    assert report.metrics["auc"] > 0.9


def test_bad_arguments_are_refused(duckdb_engine, customers):
    frame = oml.push(customers)
    for message, options in {
        "n_splits must be": {"n_splits": 1},
        "names the class 7": {"positive": 7},
        "seed must be": {"seed": 0.5},
        "of 5 folds get any": {"case_id": "REGION"},
        "both the target and the case id": {"case_id": "Y"},
    }.items():
        with pytest.raises(ValueError, match=message):
            oml.cross_validate(oml.rf(), frame, "Y", **options)
    with pytest.raises(ValueError, match="positive= cannot be used"):
        oml.cross_validate(oml.glm("regression"), frame, "AMOUNT", positive=1)
    with pytest.raises(ValueError, match=r"With fold \d left out: .* only the class"):
        oml.cross_validate(oml.rf(), frame.drop("ID"), frame["ID"] == 0)
    with pytest.raises(TypeError, match="got the class rf"):
        oml.cross_validate(oml.rf, frame, "Y")
