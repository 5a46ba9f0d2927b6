import datetime
import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import oml

pytestmark = pytest.mark.usefixtures("either_sort")

DAYS = [datetime.date(2024, 1, day) for day in (9, 2, 3)]
DAYS_UTC = [datetime.datetime(2024, 1, day, 5, tzinfo=datetime.UTC) for day in (9, 2, 3)]


def evaluate(labels, scores, **options):
    return oml.evaluate(oml.push(pd.DataFrame({"Y": labels, "S": scores})), "Y", "S", **options)


@pytest.mark.parametrize("seed", range(4))
def test_ties_are_shared_in_any_row_order(seed):
    order = np.random.default_rng(seed).permutation(6)
    report = evaluate(np.array([1, 1, 0, 1, 0, 0])[order], np.repeat([0.9, 0.1], 3)[order])
    assert report.metrics["auc"] == pytest.approx(2 / 3)
    assert report.lift.lift[0] == pytest.approx(4 / 3)


def test_close_scores_are_not_binned():
    report = evaluate([0, 0, 1, 0, 1], [0.50001, 0.50002, 0.50003, 0.50004, 0.50005])
    assert report.metrics["auc"] == pytest.approx(5 / 6)


@pytest.mark.parametrize(("label", "accuracy"), [(0, 2 / 3), (1, 1 / 3), ("No", 2 / 3)])
def test_one_class_has_an_accuracy_but_no_auc(label, accuracy):
    report = evaluate([label] * 3, [0.1, 0.2, 0.9])
    assert math.isnan(report.metrics["auc"])
    assert "one class" in report.undefined["auc"]
    assert report.metrics["accuracy"] == pytest.approx(accuracy)
    assert report.confusion.shape == (2, 2)
    assert "Only one class" in report.warnings[0]
    assert report.undefined.keys() == {k for k, v in report.metrics.items() if math.isnan(v)}


def test_a_class_that_is_never_predicted_keeps_its_column():
    report = oml.evaluate(oml.push(pd.DataFrame({"Y": [0, 0, 1], "P": 0})), "Y", prediction="P")
    assert report.confusion.to_numpy().tolist() == [[2, 0], [1, 0]]
    assert math.isnan(report.metrics["precision"])
    assert report.undefined["precision"] == "no row is predicted positive"
    assert report.undefined["auc"] == "no score was given"
    with pytest.raises(AttributeError, match="score="):
        _ = report.roc


def test_mcc_of_large_counts():
    table = {"Y": [1, 0, 0, 1], "P": [1, 0, 1, 0], "N": [900_000, 900_000, 100_000, 100_000]}
    report = oml.evaluate(oml.push(pd.DataFrame(table)), "Y", prediction="P", weight="N")
    assert report.metrics["mcc"] == pytest.approx(0.8)


def test_whole_weights_are_repeated_rows(scored):
    data = scored(400, digits=2)
    weighted = oml.evaluate(oml.push(data), "Y", "S", weight="TIMES")
    repeated = oml.evaluate(oml.push(data.loc[data.index.repeat(data.TIMES)]), "Y", "S")
    assert weighted.metrics == pytest.approx(repeated.metrics, abs=1e-12)
    np.testing.assert_allclose([*weighted.intervals.values()], [*repeated.intervals.values()])
    for table in ("confusion", "roc", "lift", "calibration", "distribution", "thresholds"):
        pd.testing.assert_frame_equal(getattr(weighted, table), getattr(repeated, table))


def test_the_scale_of_fractional_weights_does_not_change_the_intervals(scored):
    data = scored(500)
    frame = oml.push(data.assign(SHARE=data.W / data.W.sum()))
    first, second = (oml.evaluate(frame, "Y", "S", weight=name) for name in ("W", "SHARE"))
    np.testing.assert_allclose([*first.intervals.values()], [*second.intervals.values()])


def test_three_rows_make_ten_deciles():
    lift = evaluate([1, 0, 0], [0.9, 0.5, 0.1]).lift
    assert list(lift) == [
        *("decile", "rows", "positives", "response_rate", "lift"),
        *("cumulative_gain", "cumulative_lift"),
    ]
    assert lift.rows.tolist() == pytest.approx([0.3] * 10)
    assert lift.positives.tolist() == pytest.approx([0.3, 0.3, 0.3, 0.1] + [0] * 6)


def test_scores_that_are_not_probabilities_are_ranked():
    report = evaluate([0, 1, 0, 1], [300, 500, 600, 850], threshold=550)
    assert report.metrics["auc"] == 0.75
    assert report.metrics["tp"] == report.metrics["fp"] == 1
    for name in ("log_loss", "brier"):
        assert math.isnan(report.metrics[name])
        assert "not probabilities" in report.undefined[name]


def test_a_score_equal_to_the_threshold_is_negative():
    report = evaluate([1, 1, 1, 0, 0], [0.3, 0.3, 0.31, 0.3, 0.9], threshold=0.3)
    assert [report.metrics[name] for name in ("tp", "fp", "fn", "tn")] == [1, 1, 2, 1]
    assert report.confusion.loc[1, 0] == 2
    assert json.loads(json.dumps(report.metrics))["rows"] == 5


@pytest.mark.parametrize(
    ("seed", "case"), list(enumerate(itertools.product([1, 15], [-5, 0], [None, "W"])))
)
def test_metrics_equal_scikit_learns(scored, seed, case):
    digits, shift, weight = case
    data = scored(5000, seed, digits, shift)
    report = oml.evaluate(oml.push(data), "Y", "S", threshold=0.2, weight=weight)
    flagged = data.Y, (data.S > 0.2).astype(int)
    options = {"sample_weight": data[weight] if weight else None}
    fpr, tpr, _ = metrics.roc_curve(data.Y, data.S, **options)
    matrix = metrics.confusion_matrix(*flagged, **options)
    expected = {
        **dict(zip(["tn", "fp", "fn", "tp"], matrix.ravel(), strict=True)),
        "accuracy": metrics.accuracy_score(*flagged, **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(*flagged, **options),
        "precision": metrics.precision_score(*flagged, **options),
        "recall": metrics.recall_score(*flagged, **options),
        "specificity": metrics.recall_score(*flagged, pos_label=0, **options),
        "npv": metrics.precision_score(*flagged, pos_label=0, **options),
        "f1": metrics.f1_score(*flagged, **options),
        "mcc": metrics.matthews_corrcoef(*flagged, **options),
        "auc": metrics.roc_auc_score(data.Y, data.S, **options),
        "average_precision": metrics.average_precision_score(data.Y, data.S, **options),
        "ks": np.abs(tpr - fpr).max(),
        "log_loss": metrics.log_loss(data.Y, data.S, **options),
        "brier": metrics.brier_score_loss(data.Y, data.S, **options),
    }
    assert {name: report.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_curves_equal_scikit_learns(scored):
    data = scored(500)
    report = oml.evaluate(oml.push(data), "Y", "S")
    fpr, tpr, _ = metrics.roc_curve(data.Y, data.S, drop_intermediate=False)
    np.testing.assert_allclose(report.roc[["fpr", "tpr"]].T, [fpr, tpr])
    precision, recall, _ = metrics.precision_recall_curve(data.Y, data.S)
    curve = report.precision_recall[::-1]
    np.testing.assert_allclose([curve.precision, curve.recall], [precision[:-1], recall[:-1]])
    ranked = data.sort_values("S", ascending=False)
    np.testing.assert_allclose(report.gains.gain[1:], ranked.Y.cumsum() / data.Y.sum())
    deciles = ranked.groupby(np.arange(500) // 50)[["S", "Y"]].mean()
    np.testing.assert_allclose(report.calibration[["mean_score", "response_rate"]], deciles)
    bins = report.distribution
    counted = pd.crosstab(pd.cut(data.S, [-1, *bins.high]), data.Y, dropna=False)
    np.testing.assert_array_equal(bins[["negatives", "positives"]], counted)


@pytest.mark.parametrize("digits", [1, 15])
def test_a_best_threshold_gives_its_own_figures_back(scored, digits):
    frame, costs = oml.push(scored(digits=digits)), {"fp": 1, "fn": 6}
    best = oml.evaluate(frame, "Y", "S", cost_matrix=costs).thresholds
    assert best.cost["cost"] == best.cost.min()
    assert best.threshold["cost"] < best.threshold["f1"]
    for row in best.itertuples():
        again = oml.evaluate(frame, "Y", "S", threshold=row.threshold, cost_matrix=costs).metrics
        assert (again["tp"], again["fp"], again["cost"]) == (row.tp, row.fp, row.fp + 6 * row.fn)


def test_every_form_of_cost_matrix():
    long = [["no", "yes", 2], ["yes", "no", 5], ["yes", "yes", -10]]
    table = pd.DataFrame(long, columns=["ACTUAL_TARGET_VALUE", "PREDICTED_TARGET_VALUE", "COST"])
    by_label = {(actual, predicted): cost for actual, predicted, cost in long}
    labels, scores = ["no", "yes", "yes", "yes"], [0.9, 0.1, 0.2, 0.8]
    for form in (long, table, oml.push(table), by_label, {"fp": 2, "fn": 5, "tp": -10}):
        assert evaluate(labels, scores, cost_matrix=form).metrics["cost"] == 2 + 2 * 5 - 10
    for form in ({"fq": 1}, {"fp": "high"}, {("no", "maybe"): 1}, [[0, 1], [5, 0]]):
        with pytest.raises(ValueError, match="cost_matrix"):
            evaluate(labels, scores, cost_matrix=form)


@pytest.mark.parametrize(
    "values",
    [["north", "O'Neil", None], [3, -1, 10], [0.5, np.nan, 2], [True, False, None], DAYS, DAYS_UTC],
    ids=["text", "integers", "floats", "booleans", "dates", "timestamps"],
)
def test_each_segment_has_the_report_of_its_rows(scored, values):
    data = scored(900, digits=2)
    data["PART"] = [values[at % 3] for at in data.ID]
    report = oml.evaluate(oml.push(data), "Y", "S", weight="W", by="PART")
    assert report.metrics["auc"] == pytest.approx(
        metrics.roc_auc_score(data.Y, data.S, sample_weight=data.W)
    )
    assert len(report.segments) == 3
    for at, value in enumerate(values):
        alone = oml.evaluate(oml.push(data[at == data.ID % 3]), "Y", "S", weight="W")
        assert report.by[None if pd.isna(value) else value].metrics == pytest.approx(alone.metrics)


def test_a_segment_with_one_class_keeps_the_positive_class():
    data = pd.DataFrame({"Y": list("abaa"), "S": [0.1, 0.9, 0.8, 0.2], "G": [1, 1, 2, 2]})
    segments = oml.evaluate(oml.push(data), "Y", "S", positive="b", by="G").segments
    assert segments.fp.tolist() == [0, 1]
    np.testing.assert_array_equal(segments.auc, [1, np.nan])


def test_a_filtered_join_is_evaluated(scored):
    data = scored()
    frame = oml.push(data[["ID", "Y"]]).merge(oml.push(data[["ID", "S"]]), on="ID", how="inner")
    frame.columns = ["ID", "Y", "S"]
    part = frame[frame["ID"] < 700]
    assert oml.evaluate(part, part["Y"], 1 - part["S"]).metrics["auc"] == pytest.approx(
        metrics.roc_auc_score(data.Y[:700], 1 - data.S[:700])
    )


def test_past_the_memory_limit_the_scores_are_streamed(scored, monkeypatch):
    frame = oml.push(scored())
    expected = oml.evaluate(frame, "Y", "S", by="REGION")
    monkeypatch.setattr(frame._engine, "memory_budget", 10_000)
    monkeypatch.delattr("oml.learn.ranking.order")
    streamed = oml.evaluate(frame, "Y", "S", by="REGION")
    pd.testing.assert_frame_equal(streamed.roc, expected.roc, check_exact=True)
    pd.testing.assert_frame_equal(streamed.segments, expected.segments, rtol=1e-12)
