"""Naive Bayes and attribute importance, which share their counts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import CategoricalNB

import oml
from oml.learn.counting import Slots


@pytest.fixture
def demographics(duckdb_engine, shared):
    return oml.read(shared / "data/sh/SUPPLEMENTARY_DEMOGRAPHICS.csv").drop("COMMENTS")


def coded(n_rows=3000, n_classes=3):
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes, n_rows)
    x = np.where(rng.random((3, n_rows)) < 0.4, y, rng.integers(0, 4, (3, n_rows)))
    return pd.DataFrame({"A": x[0], "B": x[1].astype(str), "C": x[2] / 4, "Y": y}), x.T


def ranking(model):
    return dict(model.importance[["variable", "importance"]].pull(aslist=True))


@pytest.mark.parametrize("priors", [None, [0.7, 0.2, 0.1]], ids=str)
def test_without_merging_it_is_scikit_learns_unsmoothed_model(engine, priors):
    table, x = coded()
    frame = oml.push(table)
    model = oml.nb(PREP_AUTO="OFF").fit(frame, "Y", priors=priors)
    twin = CategoricalNB(alpha=1e-12, force_alpha=True, class_prior=priors).fit(x, table["Y"])
    np.testing.assert_allclose(model.predict_proba(frame).pull(), twin.predict_proba(x), rtol=1e-9)


def test_the_tables_give_the_scores(demographics):
    model = oml.nb().fit(demographics, "AFFINITY_CARD", case_id="CUST_ID")
    table = model.conditionals.pull().set_index(["ATTRIBUTE_NAME", "ATTRIBUTE_VALUE"])
    assert len(model.attributes) == 7
    assert {"( ; 2.5]", "(2.5; 3.5]"} <= set(table.loc["YRS_RESIDENCE"].index)
    assert set(table.loc["HOUSEHOLD_SIZE"].index) == {"'1', '6-8'", "'2', '9+'", "'3', '4-5'"}
    chosen = [("HOUSEHOLD_SIZE", "'3', '4-5'"), ("Y_BOX_GAMES", "( ; .5]")]
    joint = table.loc[chosen].groupby("TARGET_VALUE")["CONDITIONAL_PROBABILITY"].prod()
    joint *= model.priors.pull()["PRIOR_PROBABILITY"]
    with pytest.warns(UserWarning, match="lacks"):
        found = model.predict_proba(
            oml.push(pd.DataFrame({"HOUSEHOLD_SIZE": ["3"], "Y_BOX_GAMES": [0]}))
        )
    np.testing.assert_allclose(found.pull().iloc[0], joint / joint.sum())


def test_a_value_never_seen_in_a_rare_class_does_not_point_to_it(duckdb_engine):
    table = pd.DataFrame({"X": ["a"] * 993 + ["b"] * 7, "Y": [1] * 3 + [0] * 997})
    model = oml.nb(PREP_AUTO="OFF").fit(oml.push(table), "Y")
    assert 0 < model.predict_proba(oml.push(table.tail(1))).pull().iloc[0, 1] < 0.003


@pytest.mark.parametrize("setting", ["NABS_SINGLETON_THRESHOLD", "NABS_PAIRWISE_THRESHOLD"])
def test_a_bin_below_a_threshold_leaves_the_priors(duckdb_engine, setting):
    table = pd.DataFrame({"X": ["a"] * 60 + ["b"] * 36 + ["c"] * 4, "Y": [0, 0, 1] * 32 + [1] * 4})
    model = oml.nb(PREP_AUTO="OFF", **{setting: 0.05}).fit(oml.push(table), "Y")
    assert model.predict_proba(oml.push(table.tail(1))).pull().iloc[0, 1] == pytest.approx(0.36)


def test_importance_is_near_oracles_on_its_demographics(demographics):
    model = oml.ai().fit(demographics, "AFFINITY_CARD", case_id="CUST_ID")
    found = ranking(model)
    # Two values leave no choice of bins. Oracle's rule for merging more is not known.
    flags = {
        "Y_BOX_GAMES": 0.08047519,
        "HOME_THEATER_PACKAGE": 0.05947446,
        "BOOKKEEPING_APPLICATION": 0.01579748,
    }
    binned = {"HOUSEHOLD_SIZE": 0.170209, "YRS_RESIDENCE": 0.092632, "OCCUPATION": 0.073264}
    assert {name: found[name] for name in flags} == pytest.approx(flags, abs=1e-6)
    assert {name: found[name] for name in binned} == pytest.approx(binned, abs=0.001)
    assert found["EDUCATION"] == pytest.approx(0.055245, abs=0.01)
    assert model.importance["rank"].pull() == [1, 2, 3, 4, 5, 6, 7, 8, 8, 8, 8]


def test_importance_is_near_oracles_on_iris(engine):
    iris = load_iris(as_frame=True).frame
    found = ranking(oml.ai().fit(oml.push(iris), "target"))
    assert list(found) == [iris.columns[i] for i in (3, 2, 0, 1)]
    assert list(found.values()) == pytest.approx([1.050935, 1.030633, 0.454824, 0.191514], abs=0.05)


def test_noise_is_worth_nothing_against_a_quantity(duckdb_engine, tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(40_000, 4)), columns=["STRONG", "WEAK", "NOISE", "Y"])
    table["Y"] += 2 * table["STRONG"] + 0.5 * table["WEAK"]
    table["LEVELS"] = rng.integers(0, 500, len(table)).astype(str)
    oml.ai().fit(oml.push(table), "Y").save(tmp_path / "ranking.oml")
    found = ranking(oml.load_model(tmp_path / "ranking.oml"))
    assert found["STRONG"] > 10 * found["WEAK"] > 0
    assert found["NOISE"] == found["LEVELS"] == 0


def test_a_detail_table_filters_itself_and_outlives_a_connection(duckdb_engine):
    model = oml.ai().fit(oml.push(coded()[0].assign(NOISE=range(3000))), "Y", case_id="NOISE")
    model.importance.rename({"rank": "place"})
    assert len(model.importance[model.importance["rank"] <= 2]) == 2
    oml.connect(dsn=":memory:")
    assert len(model.importance) == 3


@pytest.mark.parametrize("share", [0, 0.03, 1])
def test_classes_are_counted_by_bin_however_many_values_are_0(share):
    rng, edges = np.random.default_rng(0), np.array([-1, -0.5, 0, 0.25, 1])
    numbers = rng.choice([*edges, np.nan, np.inf, -np.inf, 0.1], 2000)
    values = np.where(rng.random((2, 2000)) < share, [numbers, rng.integers(0, 4, 2000)], 0)
    labels, expected = rng.integers(0, 3, 2000, np.int32), np.zeros((10, 3), int)
    known = ~np.isnan(values[0])
    np.add.at(expected, (np.searchsorted(edges, values[0][known]), labels[known]), 1)
    np.add.at(expected, (6 + values[1].astype(int), labels), 1)
    slots = Slots.of([edges, np.empty(0)], [0, 4])
    np.testing.assert_array_equal(slots.class_counts(values, labels, 3), expected)
