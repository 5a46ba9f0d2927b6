import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import inspection, linear_model

import oml
from oml.mlx import partial_dependence


def test_it_agrees_with_scikit_learn_on_an_equal_model(duckdb_engine, customers):
    data = customers[["AGE", "INCOME", "NOISE"]].astype(float)
    labels = customers.Y
    frame = oml.push(data.assign(Y=labels))
    found = partial_dependence(oml.glm().fit(frame, "Y"), frame, "INCOME", n_points=7)["INCOME"]
    twin = linear_model.LogisticRegression(C=1e9, tol=1e-9, solver="newton-cg").fit(data, labels)
    expected = inspection.partial_dependence(twin, data, [1], custom_values={1: found.index})
    np.testing.assert_allclose(found.PROBABILITY_OF_1, expected.average[0], atol=1e-4)
    np.testing.assert_allclose(found.index, np.linspace(*data.INCOME.quantile([0.05, 0.95]), 7))
    assert found.columns.tolist() == ["PROBABILITY_OF_0", "PROBABILITY_OF_1"]


@pytest.mark.in_subset
def test_it_finds_known_effects_of_every_kind(engine, customers):
    frame = oml.push(customers.drop(columns="Y"))
    found = partial_dependence(oml.glm("regression").fit(frame, "AMOUNT", case_id="ID"), frame)
    age, region, joined, member = (
        found[name].PREDICTION for name in ("AGE", "REGION", "JOINED", "MEMBER")
    )
    assert all(value.is_integer() for value in age.index)
    np.testing.assert_allclose(np.diff(age), np.diff(age.index) / 8)
    assert region.index.tolist() == ["north", "O'Neil", "<b>東京"]
    np.testing.assert_allclose(region.iloc[0] - region, [0, 2.5, 2.5])
    assert (joined.index == joined.index.normalize()).all()
    np.testing.assert_allclose(np.diff(joined), joined.index.diff().days[1:] / 500)
    assert member.loc[True] - member.loc[False] == pytest.approx(0.5)
    assert found.table.columns.tolist() == ["predictor", "value", "PREDICTION"]
    assert "moves most with AGE" in repr(found)
    assert "&lt;b&gt;東京" in found.to_html()


@pytest.mark.parametrize("settings", [{}, {"ODMS_PARTITION_COLUMNS": "REGION"}], ids=str)
def test_it_is_the_mean_prediction_on_changed_rows(engine, customers, settings):
    data = customers.drop(columns="AMOUNT").assign(WAIT=pd.to_timedelta(customers.AGE % 7, "h"))
    data = data.assign(Y=data.Y + (data.Y & data.MEMBER))
    data = data.assign(INCOME=data.INCOME.mask(data.AGE < 30), CONSTANT=1.0)
    model = oml.rf(RFOR_NUM_TREES=3, **settings).fit(oml.push(data), "Y", case_id="ID")
    asked = {
        "AGE": [33],
        "REGION": ["O'Neil"],
        "JOINED": [pd.Timestamp("2020-03-01")],
        "MEMBER": [True],
        "WAIT": [pd.Timedelta("3h")],
        "CONSTANT": [5.0],
    }
    found = partial_dependence(model, oml.push(data), asked)
    for name, [value] in asked.items():
        expected = model.predict_proba(oml.push(data.assign(**{name: value}))).pull().mean()
        np.testing.assert_allclose(found[name].loc[value], expected)
    pyplot.close(found.plot())


def test_a_filled_gap_is_not_tried_as_a_value(duckdb_engine, customers):
    frame = oml.push(customers[["AGE", "Y"]].assign(CARS=(customers.ID % 3).mask(customers.ID < 7)))
    model = oml.glm(ODMS_MISSING_VALUE_TREATMENT="ODMS_MISSING_VALUE_MEAN_MODE").fit(frame, "Y")
    assert partial_dependence(model, frame, "CARS")["CARS"].index.tolist() == [0, 1, 2]


def test_bad_arguments_are_refused(duckdb_engine, customers):
    frame = oml.push(customers.drop(columns="AMOUNT").assign(NOTE="some words"))
    model = oml.rf().fit(frame, "Y", case_id="ID", ctx_settings={"NOTE": "TEXT"})
    for message, options in {
        "is free text": {"predictors": "NOTE"},
        "no value 'south'": {"predictors": {"REGION": ["south"]}},
        "takes number values": {"predictors": {"AGE": ["old"]}},
        "takes date values": {"predictors": {"JOINED": [2020]}},
        "must be finite": {"predictors": {"AGE": [np.nan]}},
        "Give a list": {"predictors": {"AGE": 30}},
        "'Y' is no predictor": {"predictors": "Y"},
        "names the class 5": {"of_class": 5},
        "n_points must be": {"n_points": 1},
    }.items():
        with pytest.raises(ValueError, match=message):
            partial_dependence(model, frame, **options)
    for predictors in ([], [("AGE", "REGION")], frame["AGE"]):
        with pytest.raises(TypeError, match="predictors must be a name"):
            partial_dependence(model, frame, predictors)
    with pytest.raises((KeyError, ValueError), match="AGES"):
        partial_dependence(model, frame, "AGES")
