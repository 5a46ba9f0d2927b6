import numpy as np
import pandas as pd
import pytest

import oml
from tests.samples import customers

METHODS = ["pearson", "spearman", "kendall"]
TABLE = customers(120)[["AGE", "SPEND", "MEMBER"]]
TABLE["NOISY"] = (
    (TABLE.AGE + np.random.default_rng(1).normal(0, 9, 120)).round().mask(TABLE.AGE > 70)
)


@pytest.fixture
def frame(engine):
    return oml.push(TABLE)


@pytest.mark.in_subset
@pytest.mark.parametrize("method", METHODS)
def test_correlations_match_pandas(engine, method):
    table = TABLE.drop(columns="AGE")
    pd.testing.assert_frame_equal(oml.push(table).corr(method), table.corr(method), atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_min_periods_and_skipna(frame, method):
    fewest = len(TABLE.dropna()) + 1
    expected = TABLE.corr(method, min_periods=fewest)
    assert expected.isna().sum().sum() == 2
    pd.testing.assert_frame_equal(frame.corr(method, fewest), expected)
    assert frame.corr(method, 121).isna().all().all()
    strict = frame.corr(method, skipna=False)
    assert strict.loc["AGE", "MEMBER"] == pytest.approx(expected.loc["AGE", "MEMBER"])
    assert strict["SPEND"].dropna().to_dict() == {"SPEND": 1}


@pytest.mark.parametrize(
    "method", [pytest.param("pearson", marks=pytest.mark.in_subset), *METHODS[1:]]
)
def test_constants_and_infinities_have_no_say(engine, method):
    table = pd.DataFrame(
        {
            "A": [1, 2, 3, 5, 4, 9, 7, np.inf],
            "B": [2, 1, 4, 6, 5, 7, 8, 0.0],
            "SAME": 0.1,
            "SAME_BESIDE_A": [0.1] * 7 + [3],
        }
    )
    found = oml.push(table).corr(method)
    assert found.loc["A", "B"] == pytest.approx(table.A[:7].corr(table.B[:7], method))
    assert found["SAME"].isna().all()
    assert np.isnan(found.loc["A", "SAME_BESIDE_A"])
    assert found.loc["SAME_BESIDE_A", "SAME_BESIDE_A"] == 1


def test_pearson_keeps_its_digits_far_from_zero(frame):
    far = oml.DataFrame({"A": frame["AGE"] + 1e10, "B": frame["NOISY"] - 1e10})
    assert far.corr().loc["A", "B"] == pytest.approx(TABLE.AGE.corr(TABLE.NOISY), abs=1e-6)


def test_only_ranks_can_be_taken_of_text(engine):
    frame = oml.push(pd.DataFrame({"N": [1, 2, 3, 4], "T": ["B", "a", "c", "b"]}))
    assert list(frame.corr()) == ["N"]
    assert frame.corr("spearman").loc["N", "T"] == pytest.approx(0.8)
    assert frame.corr("kendall").loc["N", "T"] == pytest.approx(2 / 3)
    assert frame[["N", "N"]].corr().to_numpy().tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_ranks_past_the_memory_limit(duckdb_engine, monkeypatch, method):
    frame = oml.push(TABLE)
    monkeypatch.setattr(frame._engine, "memory_budget", 0)
    pd.testing.assert_frame_equal(frame.corr(method), TABLE.corr(method), atol=1e-12)


def test_more_pairs_than_one_statement_holds(engine):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 18))).add_prefix("X")
    pd.testing.assert_frame_equal(oml.push(table).corr(), table.corr())


def test_bad_arguments(frame):
    with pytest.raises(ValueError, match="'spearman'; got 'rank'"):
        frame.corr("rank")
    with pytest.raises(ValueError, match="min_periods"):
        frame.corr(min_periods=-1)
    with pytest.raises(ValueError, match="same rows"):
        frame.t_dot(oml.push(TABLE))


@pytest.mark.in_subset
def test_t_dot_takes_missing_as_zero(frame):
    filled = TABLE.astype(float).fillna(0)
    pd.testing.assert_frame_equal(frame.t_dot(), filled.T @ filled)


def test_t_dot_with_another_frame(frame):
    left, right = ["AGE", "SPEND"], ["MEMBER", "AGE", "NOISY"]
    expected = TABLE[left].T @ TABLE[right].astype(float)
    pd.testing.assert_frame_equal(frame[left].t_dot(frame[right], skipna=False), expected)
    cells = frame[left].t_dot(frame[right], skipna=False, pull_from_db=False).pull()
    np.testing.assert_allclose(
        cells.pivot(index="ROWID", columns="COLID", values="VALUE"), expected
    )
    assert list(cells.iloc[0][["ROWID", "COLID"]]) == [1, 1]


def test_dot(frame):
    age, spend = frame["AGE"], frame["SPEND"]
    assert age.dot() == TABLE.AGE @ TABLE.AGE
    assert age @ spend == pytest.approx((TABLE.AGE * TABLE.SPEND).sum())
    assert np.isnan(age.dot(spend, skipna=False))
    assert (age @ frame).to_dict() == pytest.approx(dict(TABLE.mul(TABLE.AGE, axis=0).sum()))
    assert age @ age[age > 50] == (TABLE.AGE[TABLE.AGE > 50] ** 2).sum()
    assert age[age < 0].dot() == 0
