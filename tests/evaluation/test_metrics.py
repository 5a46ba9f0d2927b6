import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import oml

pytestmark = pytest.mark.usefixtures("engine")

RATES = ["precision_score", "recall_score", "f1_score"]
ERRORS = ["mean_squared_error", "mean_squared_log_error", "mean_absolute_error"]
CASES = [
    *((name, "Y", "FLAG", {}) for name in RATES),
    *((name, "Y", "FLAG", {"pos_label": 0}) for name in RATES),
    *(
        (name, "REGION", "GUESS", {"average": average})
        for name in RATES
        for average in ("micro", "macro", "weighted", None)
    ),
    *((name, "REGION", "GUESS", {}) for name in ["accuracy_score", "balanced_accuracy_score"]),
    ("confusion_matrix", "Y", "FLAG", {}),
    ("confusion_matrix", "Y", "FLAG", {"labels": [1, 0], "normalize": "true"}),
    ("confusion_matrix", "REGION", "GUESS", {"normalize": "pred"}),
    ("roc_auc_score", "Y", "S", {}),
    *((name, "S", "T", {}) for name in [*ERRORS, "median_absolute_error", "r2_score"]),
]


@pytest.mark.parametrize("weight", [None, "W"])
@pytest.mark.parametrize(("name", "actual", "predicted", "options"), CASES, ids=str)
def test_each_function_equals_scikit_learns(scored, name, actual, predicted, options, weight):
    data = scored(600, digits=2)
    data = data.assign(FLAG=(data.S > 0.3) * 1, GUESS=data.REGION.where(data.S < 0.4, "north"))
    weights = data[weight] if weight else None
    expected = getattr(metrics, name)(
        data[actual], data[predicted], sample_weight=weights, **options
    )
    got = getattr(oml.metrics, name)(oml.push(data), actual, predicted, weight, **options)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-9)


def test_an_undefined_metric_is_nan_with_a_warning():
    frame = oml.push(pd.DataFrame({"Y": [0, 1], "P": 0}))
    with pytest.warns(UserWarning, match="no row is predicted positive") as caught:
        assert math.isnan(oml.metrics.precision_score(frame, "Y", "P"))
    assert caught[0].filename == __file__


def test_rows_left_out_are_told():
    frame = oml.push(pd.DataFrame({"Y": ["a", "b", None], "P": "a"}))
    with pytest.warns(UserWarning, match="1 row was left out") as caught:
        assert oml.metrics.accuracy_score(frame, "Y", "P") == 0.5
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "column", "options", "error", "message"),
    [
        ("r2_score", "TEXT", {}, TypeError, "holds text"),
        ("accuracy_score", "BYTES", {}, TypeError, "holds bytes"),
        ("f1_score", "N", {}, ValueError, "average='macro'"),
        ("f1_score", "TEXT", {}, ValueError, "pos_label="),
        ("f1_score", "N", {"average": "mean"}, ValueError, "'binary', 'micro'"),
        ("f1_score", "N", {"average": "macro", "pos_label": 1}, ValueError, "pos_label= cannot"),
        ("mean_squared_log_error", "N", {}, ValueError, "holds -1"),
    ],
)
def test_a_bad_call_is_refused(name, column, options, error, message):
    frame = oml.push(pd.DataFrame({"TEXT": list("aab"), "BYTES": b"a", "N": [-1, 0, 1]}))
    with pytest.raises(error, match=message):
        getattr(oml.metrics, name)(frame, column, column, **options)
