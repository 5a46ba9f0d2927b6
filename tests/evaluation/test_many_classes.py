import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import oml

CLASSES = [1, 2, 10]
SCORES = [f"PROBABILITY_OF_{label}" for label in CLASSES]


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    chances = random.dirichlet([1, 2, 0.5], 1500)
    return pd.DataFrame(chances, columns=SCORES).assign(
        Y=[random.choice(CLASSES, p=row) for row in chances],
        PREDICTION=np.take(CLASSES, chances.argmax(axis=1)),
        W=random.lognormal(size=1500),
        G=random.choice(["a", "b"], 1500),
    )


@pytest.mark.parametrize("weight", [None, "W"])
def test_metrics_equal_scikit_learns(either_sort, data, weight):
    report = oml.evaluate(oml.push(data), "Y", weight=weight)
    pair, options = (data.Y, data.PREDICTION), {"sample_weight": data[weight] if weight else None}
    expected = {
        "accuracy": metrics.accuracy_score(*pair, **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(*pair, **options),
        "mcc": metrics.matthews_corrcoef(*pair, **options),
        "log_loss": metrics.log_loss(data.Y, data[SCORES], **options),
    }
    for average in ("macro", "weighted"):
        rates = metrics.precision_recall_fscore_support(*pair, average=average, **options)
        expected |= {
            f"{n}_{average}": rates[i] for i, n in enumerate(["precision", "recall", "f1"])
        }
        expected[f"auc_{average}"] = metrics.roc_auc_score(
            data.Y, data[SCORES], multi_class="ovr", average=average, **options
        )
    assert {name: report.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    assert report.confusion.index.tolist() == report.confusion.columns.tolist() == CLASSES
    np.testing.assert_allclose(report.confusion, metrics.confusion_matrix(*pair, **options))
    np.testing.assert_allclose(
        report.per_class[["precision", "recall", "f1", "rows"]].T,
        metrics.precision_recall_fscore_support(*pair, **options),
    )


@pytest.mark.parametrize("columns", [3, 6], ids=["a class at a time", "two at a time"])
def test_classes_are_ranked_within_the_memory_limit(engine, data, monkeypatch, columns):
    frame = oml.push(data)
    monkeypatch.setattr(frame._engine, "memory_budget", columns * 24 * len(data))
    expected = [
        metrics.roc_auc_score(label == data.Y, data[score], sample_weight=data.W)
        for label, score in zip(CLASSES, SCORES, strict=True)
    ]
    np.testing.assert_allclose(oml.evaluate(frame, "Y", weight="W").per_class.auc, expected)


def test_the_best_score_is_the_prediction(engine, data):
    report = oml.evaluate(oml.push(data), "Y", dict(zip(CLASSES, SCORES, strict=True)))
    assert report.metrics["accuracy"] == pytest.approx((data.Y == data.PREDICTION).mean())


@pytest.mark.parametrize("options", [{"score": "PROBABILITY_OF_10"}, {"positive": 10}])
def test_one_class_against_the_rest(engine, data, options):
    report = oml.evaluate(oml.push(data), "Y", **options)
    assert report.confusion.index.tolist() == ["not 10", 10]
    assert report.metrics["auc"] == pytest.approx(
        metrics.roc_auc_score(data.Y == 10, data.PROBABILITY_OF_10)
    )


def test_segments(engine, data):
    report = oml.evaluate(oml.push(data), "Y", by="G")
    expected = (data.Y == data.PREDICTION).groupby(data.G).mean()
    assert report.segments.accuracy.to_dict() == pytest.approx(expected.to_dict())
    assert "Segments by G" in str(report)


def test_an_average_over_an_undefined_rate_is_undefined(engine):
    frame = oml.push(pd.DataFrame({"Y": list("abc"), "P": list("abb")}))
    report = oml.evaluate(frame, "Y", prediction="P", cost_matrix={("c", "b"): 7})
    assert math.isnan(report.metrics["precision_macro"])
    assert report.undefined["precision_macro"] == "no row is predicted as 'c'"
    assert report.metrics["f1_macro"] == pytest.approx((1 + 2 / 3 + 0) / 3)
    assert report.metrics["cost"] == 7
