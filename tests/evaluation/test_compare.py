import numpy as np
import pytest
from scipy import stats

import oml


def delong(labels, *scores):
    """AUCs and their covariance, from every pair of a positive and a negative."""
    wins = [(np.sign(s[labels == 1, None] - s[labels == 0]) + 1) / 2 for s in scores]
    parts = [np.array([win.mean(axis=axis) for win in wins]) for axis in (1, 0)]
    return parts[0].mean(axis=1), sum(np.cov(part) / part.shape[1] for part in parts)


@pytest.mark.parametrize("digits", [1, 15])
@pytest.mark.parametrize("weight", [None, "TIMES"])
def test_the_paired_test_follows_the_definition(either_sort, scored, digits, weight):
    data = scored(300, digits=digits)
    rows = data.loc[data.index.repeat(data.TIMES)] if weight else data
    aucs, covariance = delong(*(rows[name].to_numpy() for name in ("Y", "S", "T")))
    table = oml.compare(oml.push(data), "Y", {"blurred": "T", "sharp": "S"}, weight=weight).table
    assert table.index.tolist() == ["sharp", "blurred"]
    np.testing.assert_allclose(table.auc, aucs, atol=1e-12)
    reach = stats.norm.ppf(0.975) * np.sqrt(covariance.diagonal())
    np.testing.assert_allclose([table.auc_low, table.auc_high], [aucs - reach, aucs + reach])
    z = (aucs[0] - aucs[1]) / np.sqrt([1, -1] @ covariance @ [1, -1])
    np.testing.assert_allclose(table.p_value, [1, 2 * stats.norm.sf(z)], rtol=1e-9)


def test_equal_rankings_cannot_be_told_apart(engine, scored):
    frame = oml.push(scored())
    comparison = oml.compare(frame, "Y", {"a": "S", "twice": frame["S"] * 2, "weak": "T"})
    assert comparison.table.p_value["twice"] == 1
    assert comparison.table.p_value["weak"] < 0.001
    assert 'chance could explain its lead over "twice".' in comparison.verdict
    assert comparison.warnings == []


def test_all_are_judged_on_the_same_rows(engine, scored):
    data = scored()
    data.loc[:99, "T"] = np.nan
    comparison = oml.compare(oml.push(data), "Y", ["S", "T"])
    assert [report.metrics["rows"] for report in comparison.reports.values()] == [1900, 1900]
    assert comparison.warnings == ["100 rows were left out for a missing score."]


def test_bad_comparisons_are_refused(engine, scored):
    frame = oml.push(scored().rename(columns={"S": "PROBABILITY_OF_1", "T": "PROBABILITY_OF_0"}))
    with pytest.raises(ValueError, match="is for the class 0"):
        oml.compare(frame, "Y", ["PROBABILITY_OF_1", "PROBABILITY_OF_0"])
    with pytest.raises(ValueError, match="rows of two classes"):
        oml.compare(frame[frame["Y"] == 1], "Y", ["W", "ID"])
    with pytest.raises(ValueError, match="from 1 to 100 models"):
        oml.compare(frame, "Y", {})
    with pytest.raises(TypeError, match="neither an oml model nor a score column"):
        oml.compare(frame, "Y", {"other": object()})
