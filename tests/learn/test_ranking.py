import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from oml.learn import ranking


def sample(seed, n_rows=3000):
    """Ties, weights and imbalance all vary with the seed."""
    random = np.random.default_rng(seed)
    labels = random.random(n_rows) < random.choice([0.01, 0.3, 0.97])
    scores = stats.norm.cdf(random.normal(labels * random.choice([-1, 0, 2]), 1))
    weights = random.lognormal(size=n_rows) if seed % 2 else None
    return labels, scores.round(random.choice([1, 3, 15])), weights


def summarise(labels, scores, weights=None, chunk_runs=ranking.CHUNK_RUNS, **options):
    sides = [labels, ~labels]
    ordered = [ranking.order(scores[s], None if weights is None else weights[s]) for s in sides]
    totals = [side.sum() if weights is None else weights[side].sum() for side in sides]
    return ranking.summarise(ranking.merge(*ordered, chunk_runs), *totals, **options)


@pytest.mark.parametrize("seed", range(24))
def test_metrics_equal_scikit_learns(seed):
    labels, scores, weights = sample(seed)
    got = summarise(labels, scores, weights)
    fpr, tpr, _ = metrics.roc_curve(labels, scores, sample_weight=weights)
    assert got.ks == pytest.approx(np.abs(tpr - fpr).max(), abs=1e-9)
    for value, peer in [
        (got.auc, metrics.roc_auc_score),
        (got.average_precision, metrics.average_precision_score),
        (got.log_loss, metrics.log_loss),
        (got.brier, metrics.brier_score_loss),
    ]:
        assert value == pytest.approx(peer(labels, scores, sample_weight=weights), abs=1e-9)


@pytest.mark.parametrize("chunk_runs", [1, 7, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_chunks_of_any_size_give_one_result(seed, chunk_runs):
    whole = summarise(*sample(seed), thresholds=[0.2, 0.5])
    chunked = summarise(*sample(seed), chunk_runs, thresholds=[0.2, 0.5])
    for name, value in vars(whole).items():
        np.testing.assert_allclose(getattr(chunked, name), value, rtol=1e-11, err_msg=name)


@pytest.mark.parametrize("seed", range(6))
def test_placements_and_their_variances_follow_the_definition(seed):
    labels, scores, _ = sample(seed, 600)
    wins = (np.sign(scores[labels, None] - scores[~labels]) + 1) / 2
    variances = summarise(labels, scores).placement_variances
    assert variances == pytest.approx((wins.mean(axis=1).var(), wins.mean(axis=0).var()))
    above = ranking.placements(scores, labels * 1.0, ~labels * 1.0)
    np.testing.assert_array_equal(above[labels], (1 - wins).sum(axis=1))
    np.testing.assert_array_equal(above[~labels], wins.sum(axis=0))


@pytest.mark.parametrize("seed", range(6))
def test_points_are_exact_and_few(seed):
    labels, scores, _ = sample(seed, 50_000)
    thresholds = np.array([-1, 0, 0.1, 0.123456, 0.5, 1, 2])
    got = summarise(labels, scores, thresholds=thresholds)
    assert len(got.points.tp) <= 4 * ranking.MARKS + len(thresholds) + 4
    for cuts, counts in [
        (got.points.threshold, (got.points.tp, got.points.fp)),
        (thresholds, got.above(thresholds)),
    ]:
        for side, count in zip((labels, ~labels), counts, strict=True):
            expected = side.sum() - np.searchsorted(np.sort(scores[side]), cuts, "right")
            np.testing.assert_array_equal(count, expected)


@pytest.mark.parametrize("seed", range(6))
def test_top_shares_split_ties_in_proportion(seed):
    labels, scores, _ = sample(seed, 50_000)
    _, run = np.unique(-scores, return_inverse=True)
    shared = np.sort(run), np.bincount(run, labels) / np.bincount(run)
    expected = shared[1][shared[0]].cumsum()[4999::5000]
    np.testing.assert_allclose(summarise(labels, scores).top(np.arange(1, 11) / 10)[0], expected)


@pytest.mark.parametrize("seed", range(8))
def test_best_cuts_equal_a_search_of_all(seed):
    labels, scores, _ = sample(seed, 500)

    def merits(threshold):
        tp, fp = (scores[labels] > threshold).sum(), (scores[~labels] > threshold).sum()
        fn = labels.sum() - tp
        return tp / labels.sum() - fp / (~labels).sum(), 2 * tp / (2 * tp + fp + fn), -fp - 5 * fn

    most = np.max([merits(threshold) for threshold in [-np.inf, *scores]], axis=0)
    best = summarise(labels, scores, costs=(1, 5)).best
    assert [merits(cut)[at] for at, cut in enumerate(best.threshold)] == pytest.approx(most)


@pytest.mark.parametrize("n_rows", [1, 2, 5, 6, 20_000, 20_001])
def test_median(n_rows):
    scores = np.random.default_rng(n_rows).normal(size=n_rows)
    assert summarise(np.ones(n_rows, bool), scores).median() == np.median(scores)


def test_infinite_scores_rank_at_the_ends():
    got = summarise(np.array([True, True, False, False]), np.array([np.inf, -np.inf, 0, -np.inf]))
    assert got.auc == 2.5 / 4
    assert np.isnan(got.log_loss)


def test_totals_that_are_too_small_are_refused():
    runs = ranking.Runs(-np.arange(20_000.0), np.ones(20_000), np.ones(20_000))
    with pytest.raises(ValueError, match="weigh more than the totals"):
        ranking.summarise([runs], 10, 10)
