import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import oml


def sample(offset=0.0):
    random = np.random.default_rng(0)
    predicted = random.normal(offset + 50, 10, 1001)
    return pd.DataFrame(
        {
            "Y": predicted + random.standard_t(3, 1001) * 4 + 1,
            "P": predicted,
            "W": random.lognormal(size=1001),
            "G": random.choice(["a", "b", None], 1001),
        }
    )


@pytest.mark.parametrize("weight", [None, "W"])
@pytest.mark.parametrize("offset", [0, 1e9], ids=["near zero", "far from zero"])
def test_metrics_equal_scikit_learns(either_sort, weight, offset):
    data = sample(offset)
    report = oml.evaluate(oml.push(data), "Y", prediction="P", weight=weight, by="G")
    parts = [(report, data), (report.by["b"], data[data.G == "b"])]
    for own, rows in [*parts, (report.by[None], data[data.G.isna()])]:
        weights = rows[weight] if weight else None
        for name, peer in {
            "r2": metrics.r2_score,
            "rmse": metrics.root_mean_squared_error,
            "mae": metrics.mean_absolute_error,
            "median_absolute_error": metrics.median_absolute_error,
        }.items():
            expected = peer(rows.Y, rows.P, sample_weight=weights)
            assert own.metrics[name] == pytest.approx(expected, abs=1e-9)
        assert own.calibration.rows.sum() == pytest.approx(own.metrics["rows"])
    assert report.warnings == []


def test_residuals_are_actual_less_predicted(engine):
    data = sample()
    report = oml.evaluate(oml.push(data), "Y", prediction="P")
    assert report.metrics["mean_residual"] == pytest.approx((data.Y - data.P).mean())
    edges = [-np.inf, *report.residuals.high[:-1], np.inf]
    np.testing.assert_array_equal(report.residuals.rows, np.histogram(data.Y - data.P, edges)[0])


def test_a_residual_on_an_edge_is_in_the_bin_below(either_sort):
    data = sample().round({"Y": 0, "P": 0})
    report = oml.evaluate(oml.push(data), "Y", prediction="P", weight="W", by="G")
    for own, rows in [(report, data), (report.by["a"], data[data.G == "a"])]:
        errors, edges = rows.Y - rows.P, [-np.inf, *own.residuals.high[:-1], np.inf]
        assert {-2, 0, 2} <= set(edges) & set(errors)
        expected = rows.W.groupby(pd.cut(errors, edges), observed=False).sum()
        np.testing.assert_allclose(own.residuals.rows, expected, atol=1e-9)
        bands = np.floor(20 * (rows.P - rows.P.min()) / np.ptp(rows.P)).clip(upper=19)
        means = (rows.W * rows.Y).groupby(bands).sum() / rows.W.groupby(bands).sum()
        np.testing.assert_allclose(own.calibration.mean_actual, means)


def test_the_first_rows_do_not_decide_the_task(engine):
    late = np.r_[np.arange(10_000) % 3, np.arange(100)]
    frame = oml.push(pd.DataFrame({"MANY": late, "ODD": np.where(late == 99, 0.5, late % 3)}))
    for name in frame.columns:
        assert oml.evaluate(frame, name, prediction=name).metrics["r2"] == 1
    classes = oml.evaluate(frame, "MANY", prediction="MANY", task="classification")
    assert classes.per_class.rows.tolist() == np.bincount(late).tolist()


def test_a_constant_target_has_no_r2(engine):
    frame = oml.push(pd.DataFrame({"Y": 0.1, "P": [0.1, 0.2, 0.3]}))
    report = oml.evaluate(frame, "Y", prediction="P")
    assert math.isnan(report.metrics["r2"])
    assert report.undefined == {"r2": "the target has one value only"}
    assert report.metrics["mae"] == pytest.approx(0.1)


def test_whole_numbers_are_classes_while_they_are_few(engine):
    frame = oml.push(pd.DataFrame({"FEW": np.arange(200) % 5, "MANY": np.arange(200)}))
    assert "accuracy" in oml.evaluate(frame, "FEW", prediction="FEW").metrics
    assert "r2" in oml.evaluate(frame, "MANY", prediction="MANY").metrics
    assert "r2" in oml.evaluate(frame, "FEW", prediction="FEW", task="regression").metrics
    assert "mcc" in oml.evaluate(frame, "MANY", prediction="MANY", task="classification").metrics


@pytest.mark.parametrize("actual", [1.5, np.inf])
def test_an_infinite_value_is_refused(engine, actual):
    frame = oml.push(pd.DataFrame({"Y": [0.5, actual, 3], "P": [1, np.inf, 2]}))
    with pytest.raises(ValueError, match="infinite"):
        oml.evaluate(frame, "Y", prediction="P")
    for name in [name for name in oml.metrics.__all__ if name.endswith(("_error", "r2_score"))]:
        with pytest.raises(ValueError, match="infinite"):
            getattr(oml.metrics, name)(frame, "Y", "P")
