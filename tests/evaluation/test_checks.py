import numpy as np
import pandas as pd
import pytest

import oml

pytestmark = pytest.mark.usefixtures("engine")


def warnings_of(data, **options):
    return oml.evaluate(oml.push(data), "Y", **{"score": "S", **options}).warnings


@pytest.mark.parametrize("seed", range(3))
def test_clean_data_has_no_warning(scored, seed):
    assert warnings_of(scored(seed=seed), case_id="ID", weight="W", by="REGION") == []


def test_rows_left_out_are_counted_once_each(either_sort, scored):
    data = scored().astype({"Y": "Int64"})
    data.loc[:4, "Y"], data.loc[3:6, "S"], data.loc[7, "W"] = None, np.nan, np.nan
    report = oml.evaluate(oml.push(data), "Y", "S", weight="W")
    assert report.warnings == [
        "5 rows were left out for a missing label in 'Y'.",
        "2 rows were left out for a missing score in 'S'.",
        "1 row was left out for a missing weight in 'W'.",
    ]
    clean = oml.evaluate(oml.push(data[8:]), "Y", "S", weight="W")
    assert report.metrics == pytest.approx(clean.metrics)


def test_a_computed_nan_is_missing(either_sort, scored):
    frame = oml.push(scored())
    report = oml.evaluate(frame, "Y", frame["S"] * frame["TIMES"] / frame["TIMES"])
    assert report.metrics["rows"] == (scored().TIMES > 0).sum()


def test_repeated_case_ids(scored):
    data = scored()
    report = oml.evaluate(oml.push(pd.concat([data, data[:40]])), "Y", "S", case_id="ID")
    [warning] = report.warnings
    assert warning.startswith("40 rows repeat a case id in 'ID'")
    assert report.verdict.startswith("Read the warnings first")


def test_random_scores_are_no_better_than_guessing(scored):
    for seed in range(5):
        data = scored(shift=0).assign(S=np.random.default_rng(seed + 1).random(2000))
        [warning] = warnings_of(data)
        assert "no better than always guessing" in warning


def test_good_scores_with_a_poor_threshold_are_given_a_better_one(scored):
    data = scored()
    [warning] = warnings_of(data.assign(S=data.S / 10))
    assert "no better than always guessing the class 0" in warning
    assert "try threshold=0.0" in warning


def test_too_few_positives(scored):
    data = scored().sort_values("S")
    data = pd.concat([data[data.Y == 1][-12:], data[data.Y == 0][:500]])
    [warning] = warnings_of(data)
    assert warning.startswith("Too few positives to judge: 12 rows")


def test_backward_scores_are_called_so(scored):
    data = scored()
    assert "backwards" in oml.evaluate(oml.push(data.assign(S=-data.S)), "Y", "S").verdict


def test_the_predicted_class_probability_is_not_a_score(scored):
    data = scored()
    data["PROBABILITY"] = np.maximum(data.S, 1 - data.S)
    assert "that of the predicted class" in warnings_of(data, score="PROBABILITY")[0]


def test_a_class_predicted_under_another_name():
    data = pd.DataFrame({"Y": ["churn", "stay"], "P": ["leave", "stay"]})
    assert "hold 'leave'" in warnings_of(data, score=None, prediction="P", positive="churn")[0]


def test_numbers_no_better_than_the_mean(scored):
    data = scored().assign(Y=lambda data: data.W)
    [warning] = warnings_of(data, score=None, prediction="S")
    assert "guessing the mean" in warning


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "score= or prediction="),
        ({"score": "s"}, ValueError, "Did you mean 'S'"),
        ({"score": "REGION"}, TypeError, "'REGION' holds text"),
        ({"score": ["S", "T"]}, TypeError, "must be one column"),
        ({"prediction": "S"}, ValueError, "Pass it as score="),
        ({"score": "S", "threshold": "high"}, ValueError, "must be a number"),
        ({"score": "S", "prediction": "Y", "threshold": 0.3}, ValueError, "threshold= cannot"),
        ({"score": "S", "task": "regression"}, ValueError, "score= cannot"),
        ({"score": "S", "task": "ranking"}, ValueError, "'classification' or"),
        ({"score": "S", "weight": "MINUS"}, ValueError, "negative or infinite in 2,000"),
        ({"score": "S", "weight": "ZERO"}, ValueError, "weights add up to 0"),
        ({"score": "EMPTY"}, ValueError, "no rows to evaluate. 2,000 rows were left out"),
        ({"score": "S", "by": "ID"}, ValueError, "'ID' has more than 1,000 .* segments"),
        ({"score": "S", "prediction": "ID"}, ValueError, "'ID' has more than 1,000 .* classes"),
    ],
    ids=str,
)
def test_a_bad_call_is_refused_with_the_way_out(scored, options, error, message):
    frame = oml.push(scored().assign(MINUS=-1, ZERO=0, EMPTY=np.nan))
    with pytest.raises(error, match=message):
        oml.evaluate(frame, "Y", **options)


def test_no_rows_and_pandas_data_are_refused(scored):
    frame = oml.push(scored())
    with pytest.raises(ValueError, match="no rows to evaluate"):
        oml.evaluate(frame[frame["ID"] < 0], "Y", "S")
    with pytest.raises(TypeError, match=r"oml\.push"):
        oml.evaluate(scored(), "Y", "S")


def test_limits_hold_beyond_the_first_rows():
    ids = np.arange(30_000)
    frame = oml.push(pd.DataFrame({"Y": ids % 100, "LATE": ids // 20, "PART": ids // 100}))
    with pytest.raises(ValueError, match="'LATE' has more than 1,000"):
        oml.evaluate(frame, "Y", prediction="Y", by="LATE", task="classification")
    with pytest.raises(ValueError, match="more than 2,000,000 cells"):
        oml.evaluate(frame, "Y", prediction="Y", by="PART", task="classification")
