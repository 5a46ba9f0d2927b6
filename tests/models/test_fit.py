import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import recall_score, roc_auc_score

import oml
from oml.fitted import archive
from tests.samples import customers

pytestmark = pytest.mark.usefixtures("engine")


def fitted(table, target="BUY", case_id="ID", **settings):
    frame = oml.push(table)
    return oml.rf(**settings).fit(frame, target, case_id=case_id), frame


def stored(model):
    return archive.to_bytes(model._fitted)


def statistic(model, name):
    return dict(model.global_stats.pull(aslist=True))[name]


def test_quality_is_that_of_scikit_learn():
    train, test = customers(4000), customers(4000, seed=1)
    ours = fitted(train)[0].predict_proba(oml.push(test))["PROBABILITY_OF_1"].pull()
    twin = RandomForestClassifier(20, min_samples_leaf=10, max_samples=0.5, random_state=0)
    x_train, x_test = (pd.get_dummies(t.drop(columns=["ID", "BUY"])) for t in (train, test))
    theirs = twin.fit(x_train, train.BUY).predict_proba(x_test)[:, 1]
    assert roc_auc_score(test.BUY, ours) > roc_auc_score(test.BUY, theirs) - 0.01


@pytest.mark.parametrize("id_type", [int, str])
@pytest.mark.parametrize("n_rows", [600, 40_000])
def test_the_model_does_not_depend_on_the_order_of_rows_or_columns(n_rows, id_type):
    table = customers(n_rows).astype({"ID": id_type})
    shuffled = table.sample(frac=1, random_state=1).iloc[:, ::-1]
    settings = {"RFOR_NUM_TREES": 3, "ODMS_MISSING_VALUE_TREATMENT": "ODMS_MISSING_VALUE_MEAN_MODE"}
    assert stored(fitted(table, **settings)[0]) == stored(fitted(shuffled, **settings)[0])


def test_the_target_and_the_case_id_are_not_predictors():
    frame = oml.push(customers())
    frame = frame.concat({"COPY": frame["BUY"]})
    for y in (frame["BUY"], frame[["BUY"]], "BUY"):
        model = oml.rf().fit(frame, y, case_id="ID")
        assert model.importance["ATTRIBUTE_NAME"].pull() == ["AGE", "MEMBER", "REGION", "SPEND"]


def test_every_kind_of_predictor_is_learnt():
    label = np.arange(200) % 2
    day = dt.date(2020, 1, 1)
    columns = {
        "stamp": pd.Timestamp(day) + pd.to_timedelta(label, "us"),
        "zoned": pd.Timestamp(day, tz="Asia/Tokyo") + pd.to_timedelta(label, "s"),
        "date": [day + dt.timedelta(int(i)) for i in label],
        "length": pd.to_timedelta(label, "D"),
        "flag": label == 1,
        "decimal": [Decimal("0.01") * int(i) for i in label],
        "infinite": np.where(label, np.inf, -np.inf),
        "gap": np.where(label, np.nan, 1.0),
        "blank": np.where(label, "", None),
    }
    frame = oml.push(pd.DataFrame(columns | {"nothing": None, "Y": label}))
    for name in columns:
        with pytest.warns(UserWarning, match="gives the target away"):
            model = oml.rf(RFOR_NUM_TREES=2).fit(frame[[name, "nothing"]], frame["Y"])
        assert (model.attributes, model.score(frame, "Y")) == ([name], 1)


def test_with_nothing_to_learn_it_predicts_the_commoner_class():
    with pytest.warns(UserWarning, match="No tree found a split"):
        model, frame = fitted(pd.DataFrame({"X": None, "BUY": [0, 1, 1, 1] * 25}), case_id=None)
    assert model.score(frame, "BUY") == 0.75


def test_rows_without_a_target_are_left_out():
    table = customers()
    gaps = table.assign(BUY=table.BUY.where(table.index >= 7))
    with pytest.warns(UserWarning, match="7 rows with no value in 'BUY'"):
        model, frame = fitted(gaps)
    assert model.predict_proba(frame).columns == ["PROBABILITY_OF_0", "PROBABILITY_OF_1"]
    complete = fitted(table[7:])[0]
    assert model.predict_proba(frame).pull().equals(complete.predict_proba(frame).pull())


def test_repeated_and_missing_ids_train_repeatably():
    table = customers()
    table["ID"] = pd.array([None] * 300 + [1] * 5 + list(range(2, 297)))
    models = []
    for rows in (table, table[::-1]):
        with pytest.warns(UserWarning, match="case id") as caught:
            models.append(fitted(rows)[0])
        assert [str(warning.message) for warning in caught] == [
            "There are 4 rows with a repeated case id in 'ID'.",
            "There are 300 rows with no case id in 'ID'.",
        ]
    assert stored(models[0]) == stored(models[1])


def test_balanced_weights_raise_the_recall_of_the_rare_class():
    def rare(seed):
        table = customers(6000, seed)
        return table[(table.BUY == 0) | (table.index % 12 == 0)]

    def recall(balanced):
        model = fitted(rare(0), CLAS_WEIGHTS_BALANCED=balanced)[0]
        return recall_score(rare(1).BUY, model.predict(oml.push(rare(1)))["PREDICTION"].pull())

    assert recall("ON") > recall("OFF") + 0.3


@pytest.mark.parametrize(
    "setting",
    [
        {"RFOR_NUM_TREES": 3},
        {"RFOR_SAMPLING_RATIO": 1},
        {"RFOR_MTRY": 0},
        {"TREE_IMPURITY_METRIC": "dbms_data_mining.tree_impurity_entropy"},
        {"TREE_TERM_MAX_DEPTH": 3},
        {"TREE_TERM_MINREC_NODE": 40},
        {"TREE_TERM_MINREC_SPLIT": 100},
        {"TREE_TERM_MINPCT_NODE": 10},
        {"TREE_TERM_MINPCT_SPLIT": 20},
        {"CLAS_MAX_SUP_BINS": 2},
        {"ODMS_RANDOM_SEED": 2**70},
        {"ODMS_MISSING_VALUE_TREATMENT": "ODMS_MISSING_VALUE_MEAN_MODE"},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_each_setting_changes_the_forest(setting):
    default, frame = fitted(customers())
    changed = oml.rf(**setting).fit(frame, "BUY", case_id="ID")
    assert not changed.predict_proba(frame).pull().equals(default.predict_proba(frame).pull())


def test_settings_that_choose_rows():
    table = customers(3000)
    complete = fitted(table, ODMS_MISSING_VALUE_TREATMENT="ODMS_MISSING_VALUE_DELETE_ROW")[0]
    assert statistic(complete, "NUM_ROWS") == len(table.dropna())
    sampled = fitted(table, ODMS_SAMPLING="ODMS_SAMPLING_ENABLE", ODMS_SAMPLE_SIZE=1000)[0]
    assert statistic(sampled, "NUM_ROWS") == pytest.approx(1000, abs=100)


def test_a_category_with_many_levels_keeps_the_commonest():
    rng = np.random.default_rng(0)
    level = np.where(
        rng.random(8000) < 0.5, rng.integers(0, 10, 8000), rng.integers(10, 3000, 8000)
    )
    table = pd.DataFrame({"CITY": level.astype(str), "BUY": (level < 5) ^ (rng.random(8000) < 0.1)})
    model, frame = fitted(table, case_id=None)
    assert model.score(frame, "BUY") == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({"X": range(9), "BUY": 1}, ValueError, "only the class 1"),
        ({"X": range(1500), "BUY": np.arange(1500) / 7}, ValueError, "more than 1,000 distinct"),
        ({"BUY": [0, 1]}, ValueError, "there are 0"),
        ({"X": [b"a", b"b"], "BUY": [0, 1]}, TypeError, "Drop 'X'"),
        ({"X": [1, 2], "Buy": [0, 1]}, ValueError, "Did you mean 'Buy'"),
    ],
    ids=["one class", "amount", "no predictor", "bytes", "misspelt"],
)
def test_unusable_data_is_refused_and_the_model_is_kept(columns, error, message):
    model = fitted(customers())[0]
    before = stored(model)
    with pytest.raises(error, match=message):
        model.fit(oml.push(pd.DataFrame(columns)), "BUY")
    assert stored(model) == before


def test_a_target_from_other_rows_is_refused():
    train, test = oml.push(customers()).split()
    with pytest.raises(ValueError, match="same rows"):
        oml.rf().fit(train.drop("BUY"), test["BUY"])


def test_yes_and_no_in_any_spelling_give_one_model_and_one_score():
    table = customers().assign(OLD=lambda t: t.AGE > 45).drop(columns="AGE")
    model, frame = fitted(table)
    expected = model.predict_proba(frame).pull()
    for no, yes in (("No", "Yes"), ("n ", "Y"), ("Nein", "JA"), ("NO", "SÍ"), (0, 1)):
        respelt = oml.push(table.assign(OLD=np.where(table.OLD, yes, no)))
        assert model.predict_proba(respelt).pull().equals(expected)
    mixed = np.where(table.BUY, "Yes", "No").astype(object)
    mixed[::5] = np.where(table.BUY, "yes ", "N")[::5]
    again, frame = fitted(table.assign(BUY=mixed, OLD=np.where(table.OLD, "Y", "N")))
    assert again.classes == ["No", "Yes"]
    assert again.predict_proba(frame).pull().to_numpy().tolist() == expected.to_numpy().tolist()
