"""oml.svm against scikit-learn, and against its objective written out."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import datasets, metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, SVR, OneClassSVM

import oml

GAUSSIAN = {"SVMS_KERNEL_FUNCTION": "SVMS_GAUSSIAN"}
L1 = {"SVMS_REGULARIZER": "SVMS_REGULARIZER_L1"}
ANOMALY = "anomaly_detection"
FUNCTIONS = ["classification", "regression", ANOMALY]
kernels = pytest.mark.parametrize("kernel", [{}, GAUSSIAN], ids=["linear", "gaussian"])
lenient = pytest.mark.filterwarnings("ignore:The predictor", "ignore:.*case id")


def customers(function, n_rows=600, seed=0, curve=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "BORN": rng.normal(1970, 12, n_rows),
            "NOISE": rng.normal(0, 0.2, n_rows),
            "REGION": rng.choice(["east", "north", "west"], n_rows, p=[0.2, 0.5, 0.3]),
        }
    )
    age = (1970 - table["BORN"]) / 12
    signal = 1.5 * age + (table["REGION"] == "west") + curve * (age**2 - 1) - 1
    if function == "classification":
        table["Y"] = (signal + rng.logistic(size=n_rows) > 0).astype(int)
    elif function == "regression":
        table["Y"] = 100 + 20 * signal + rng.normal(0, 10, n_rows)
    return table


def columns(table, like=None):
    """In the order of `coef`. Numbers are standardised as those of `like` are."""
    numbers = table[["BORN", "NOISE"]]
    if like is not None:
        numbers = (numbers - like[numbers.columns].mean()) / like[numbers.columns].std()
    return np.column_stack([numbers, pd.get_dummies(table["REGION"])]).astype(float)


def fit(function, table, options=None, **settings):
    target = None if function == ANOMALY else "Y"
    return oml.svm(function, **settings).fit(oml.push(table), target, **options or {})


def scores(model, table):
    """The prediction, or the probability of the last class."""
    score = model.predict if model._function == "regression" else model.predict_proba
    return score(oml.push(table)).pull().iloc[:, -1].to_numpy()


def flagged(model, table):
    return model.predict(oml.push(table)).pull()["PREDICTION"].to_numpy() == 0


def rounded_hinge(excess, width):
    corner = (excess + width) ** 2 / (4 * width)
    return np.where(np.abs(excess) < width, corner, np.maximum(excess, 0))


@pytest.mark.parametrize("function", FUNCTIONS[:2])
@pytest.mark.parametrize(
    "settings", [{}, L1, {"PREP_AUTO": "OFF"}], ids=["plain", "L1", "unprepared"]
)
def test_coefficients_minimise_the_documented_objective(duckdb_engine, function, settings):
    table, cost = customers(function), 0.02
    table["BORN"] -= 1965
    x, y = columns(table, None if "PREP_AUTO" in settings else table), table["Y"].to_numpy()
    scale = y.std(ddof=1) if function == "regression" else 1.0

    def objective(w):
        found = x @ w[:-1] + w[-1]
        if function == "regression":
            losses = sum(rounded_hinge(s * (y / scale - found) - 0.3, 0.25) for s in (1, -1))
        else:
            losses = rounded_hinge(1 - (2 * y - 1) * found, 0.75) * np.where(y, 3, 1)
        penalty = np.abs(w[:-1]).sum() if settings is L1 else w[:-1] @ w[:-1] / 2
        return cost * losses.sum() + penalty

    own = {"SVMS_EPSILON": 0.3} if function == "regression" else {}
    options = {} if own else {"class_weight": {0: 1, 1: 3}}
    model = fit(function, table, options, SVMS_COMPLEXITY_FACTOR=cost, **own, **settings)
    ours = model.coef.pull()["COEF"].to_numpy() / scale
    least = minimize(objective, np.zeros(6), method="SLSQP", options={"ftol": 1e-12}).fun
    assert objective(ours) == pytest.approx(least, rel=2e-4)
    assert ("NOISE" not in model.attributes) == (settings is L1)
    if function == "regression":
        np.testing.assert_allclose(
            scores(model, table) / scale, x @ ours[:-1] + ours[-1], atol=1e-3
        )


@pytest.mark.parametrize("function", FUNCTIONS[:2])
@pytest.mark.parametrize(
    ("settings", "twin_settings"),
    [
        ({}, {"kernel": "linear"}),
        (GAUSSIAN, {"gamma": 1 / 3}),
        (GAUSSIAN | {"SVMS_STD_DEV": 3}, {"gamma": 1 / 18}),
    ],
    ids=["linear", "gaussian", "wide"],
)
def test_scores_follow_those_of_libsvm(duckdb_engine, function, settings, twin_settings):
    train, test = (customers(function, 800, seed, curve=0.7) for seed in (0, 1))
    found = scores(fit(function, train, **settings), test)
    x, unseen, y = columns(train, train), columns(test, train), train["Y"]
    if function == "regression":
        expected = SVR(C=3, **twin_settings).fit(x, y / y.std()).predict(unseen) * y.std()
        measure = metrics.r2_score
    else:
        expected = SVC(C=10, **twin_settings).fit(x, y).decision_function(unseen)
        found, measure = logit(found), metrics.roc_auc_score
    assert np.corrcoef(found, expected)[0, 1] > 0.95
    assert measure(test["Y"], found) > measure(test["Y"], expected) - 0.005


@kernels
def test_probabilities_are_near_the_true_ones(duckdb_engine, kernel):
    table = customers("classification", 40_000)
    found = scores(fit("classification", table, **kernel), table)
    true = expit(1.5 * (1970 - table["BORN"]) / 12 + (table["REGION"] == "west") - 1)
    assert np.abs(found - true).mean() < (0.08 if kernel else 0.015)
    assert found.mean() == pytest.approx(table["Y"].mean(), abs=0.005)


@pytest.mark.parametrize("kernel", [{}, L1, GAUSSIAN], ids=["linear", "L1", "gaussian"])
def test_a_machine_that_learns_noise_by_heart_is_not_sure_of_new_rows(duckdb_engine, kernel):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 120))).add_prefix("X")
    table["Y"] = rng.integers(0, 2, 400)
    found = scores(fit("classification", table[:200], **kernel), table[200:])
    assert metrics.log_loss(table["Y"][200:], found) < np.log(2) + 0.03


def test_a_class_too_rare_for_the_sample_to_tell_has_its_true_rate(duckdb_engine):
    table = customers(ANOMALY, 120_000)
    table["Y"] = (table["BORN"] + 50 * table["NOISE"].to_numpy()[::-1] > 2018).astype(int)
    found = scores(fit("classification", table), table)
    assert found.sum() == pytest.approx(table["Y"].sum(), rel=0.05)
    assert metrics.roc_auc_score(table["Y"], found) > 0.98


@kernels
def test_many_separable_classes_converge(duckdb_engine, kernel):
    table = datasets.load_wine(as_frame=True).frame.rename(columns={"target": "Y"})
    model = fit("classification", table[::2], **kernel)
    assert dict(model.global_stats.pull(aslist=True))["CONVERGED"] == "YES"
    assert model.score(oml.push(table[1::2]), "Y") > 0.96
    if not kernel:
        assert model.coef.pull()["TARGET_VALUE"].tolist() == np.repeat([0, 1, 2], 14).tolist()


def clusters(n_rows, n_classes=12):
    rng = np.random.default_rng(0)
    sizes = 1 / np.arange(1, n_classes + 1)
    labels = rng.choice(n_classes, n_rows, p=sizes / sizes.sum())
    x = rng.normal(0, 2, (n_classes, 4))[labels] + rng.normal(size=(n_rows, 4))
    return pd.DataFrame((x - x.mean(0)) / x.std(0, ddof=1)).add_prefix("X").assign(Y=labels)


def test_machines_that_start_together_each_reach_their_own_optimum(duckdb_engine):
    table = clusters(1500)
    x, model = table.drop(columns="Y").to_numpy(), fit("classification", table)
    assert int(dict(model.global_stats.pull(aslist=True))["ITERATIONS"]) <= 4

    def objective(w, signs):
        return (
            10 * rounded_hinge(1 - signs * (x @ w[:-1] + w[-1]), 0.75).sum() + w[:-1] @ w[:-1] / 2
        )

    for own, rows in model.coef.pull().groupby("TARGET_VALUE"):
        signs = np.where(table["Y"] == own, 1, -1)
        least = minimize(objective, np.zeros(5), signs).fun
        assert objective(rows["COEF"].to_numpy(), signs) == pytest.approx(least, rel=2e-4)


def test_many_classes_past_the_sample_are_told_apart(engine):
    table = clusters(36_000)
    model = fit("classification", table, **GAUSSIAN, SVMS_NUM_PIVOTS=60)
    x, y = table.drop(columns="Y"), table["Y"]
    twin = LinearDiscriminantAnalysis().fit(x, y)
    assert model.score(oml.push(table[:3000]), "Y") > twin.score(x[:3000], y[:3000]) - 0.02


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cost", [1e-300, 1e300])
@pytest.mark.parametrize("kernel", [{}, GAUSSIAN | {"SVMS_STD_DEV": 30}], ids=["linear", "flat"])
def test_many_classes_with_extreme_settings_give_finite_scores(duckdb_engine, kernel, cost):
    table = clusters(150).assign(TWIN=lambda t: t["X0"])
    model = fit("classification", table, **kernel, SVMS_COMPLEXITY_FACTOR=cost)
    assert np.isfinite(scores(model, table)).all()


def test_the_curve_is_that_of_fits_that_each_leave_out_a_row(duckdb_engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 30))
    x = (x - x.mean(0)) / x.std(0, ddof=1)
    signs = np.sign(x[:, :3].sum(1) + rng.logistic(size=150))
    table = pd.DataFrame(x).add_prefix("X").assign(Y=(signs > 0).astype(int))
    signed = np.column_stack([x, np.ones(150)]) * signs[:, None]

    def objective(w, rows):
        excess, free = 1 - rows @ w, np.append(w[:-1], 0)
        slopes = np.clip((excess + 0.75) / 1.5, 0, 1)
        return rounded_hinge(excess, 0.75).sum() + free @ free / 2, free - slopes @ rows

    def best(rows):
        return minimize(objective, np.zeros(31), (rows,), "L-BFGS-B", jac=True).x

    seen = signed @ best(signed) * signs
    unseen = signs * [row @ best(np.delete(signed, at, 0)) for at, row in enumerate(signed)]
    flattered, honest = (
        LogisticRegression(C=1e6).fit(own[:, None], signs).coef_.item() for own in (seen, unseen)
    )
    odds = logit(scores(fit("classification", table, SVMS_COMPLEXITY_FACTOR=1), table))
    assert np.polyfit(seen, odds, 1)[0] == pytest.approx(honest, rel=0.15)
    assert flattered > 1.5 * honest


@lenient
def test_a_wild_target_value_does_not_spoil_a_regression(duckdb_engine):
    table = customers("regression")
    spoilt = table.assign(Y=table["Y"].mask(table.index == 0, 1e12))
    assert metrics.r2_score(table["Y"], scores(fit("regression", spoilt), table)) > 0.88


@kernels
def test_a_wild_value_that_the_sample_misses_changes_little(duckdb_engine, kernel):
    table = customers("regression", 100_000).assign(ID=range(100_000))
    spoilt = table.assign(BORN=table["BORN"].mask(table.index == 1, 1e12))
    clean, found = (
        scores(fit("regression", rows, {"case_id": "ID"}, **kernel), table[:500])
        for rows in (table, spoilt)
    )
    assert metrics.r2_score(clean, found) > 0.999


def test_a_date_that_stands_for_never_is_named_as_a_date(duckdb_engine):
    table = customers("classification")
    ends = np.datetime64("2020-01-01", "s") + np.arange(len(table)) % 300 * 86_400
    ends[0] = np.datetime64("9999-12-31")
    with pytest.warns(UserWarning, match="'ENDS' has values as extreme as 9999-12-31"):
        fit("classification", table.assign(ENDS=ends))


@pytest.mark.filterwarnings("error")
def test_a_long_tail_is_not_cut_off(duckdb_engine):
    x = np.random.default_rng(0).lognormal(0, 2, 3000)
    table = pd.DataFrame({"X": x, "Y": 2 * x})
    model = fit("regression", table)
    assert metrics.r2_score(table["Y"], scores(model, table)) > 0.99


def test_kept_similarities_give_the_model_of_those_computed_anew(duckdb_engine, monkeypatch):
    table = customers("classification", 36_000)
    table["Y"] = np.digitize(table["BORN"] + 10 * table["NOISE"], [1965, 1975])
    settings = GAUSSIAN | {"SVMS_NUM_PIVOTS": 30}
    kept = scores(fit("classification", table, **settings), table[:300])
    monkeypatch.setattr(oml.push(table[:1])._engine, "memory_budget", 2**23)
    anew = scores(fit("classification", table, **settings), table[:300])
    np.testing.assert_allclose(kept, anew, atol=1e-6)


def test_thousands_of_words_train_to_the_quality_of_libsvm(duckdb_engine):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, (2000, 25)) % 2500
    signal = rng.normal(size=2500)[words].sum(axis=1)
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    table = pd.DataFrame({"NOTE": texts, "Y": (signal > np.median(signal)).astype(int)})
    model = fit("classification", table[:1500], {"ctx_settings": {"NOTE": "TEXT"}})
    coef = model.coef.pull().set_index("ATTRIBUTE_SUBNAME")["COEF"][:-1]
    counts = np.array([np.bincount(row, minlength=2500) for row in words])
    counts = counts[:, [int(word[1:]) for word in coef.index]]
    x = counts * np.log(1500 / (counts[:1500] > 0).sum(axis=0))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    twin = SVC(C=10, kernel="precomputed").fit(x[:1500] @ x[:1500].T, table["Y"][:1500])
    ours, theirs = x[1500:] @ coef.to_numpy(), twin.decision_function(x[1500:] @ x[:1500].T)
    assert len(coef) > 2000
    auc = [metrics.roc_auc_score(table["Y"][1500:], found) for found in (ours, theirs)]
    assert auc[0] > auc[1] - 0.01


@kernels
def test_eight_irises_are_flagged_as_oracle_recorded(duckdb_engine, kernel):
    table = datasets.load_iris(as_frame=True).frame.astype({"target": str})
    assert flagged(fit(ANOMALY, table, SVMS_OUTLIER_RATE=0.05, **kernel), table).sum() == 8


@kernels
@pytest.mark.parametrize("rate", [0.0002, 0.01, 0.6])
def test_the_outlier_rate_holds_past_the_sample(duckdb_engine, kernel, rate):
    table = customers(ANOMALY, 50_000)
    model = fit(ANOMALY, table, SVMS_OUTLIER_RATE=rate, **kernel)
    assert flagged(model, table).sum() == pytest.approx(rate * len(table), rel=0.01, abs=1)


@pytest.mark.parametrize("settings", [{}, L1, GAUSSIAN], ids=["linear", "L1", "gaussian"])
def test_outliers_are_found_on_every_side_and_in_a_clump(duckdb_engine, settings):
    table = customers(ANOMALY, 2000)
    table.loc[:14, "BORN"] = 2040
    model = fit(ANOMALY, table, SVMS_OUTLIER_RATE=0.02, **settings)
    assert flagged(model, table)[:15].all()
    new = pd.DataFrame({"BORN": [1970, 1900, 1e9, 1970, 1970], "NOISE": [0, 0, 0, 1.2, -1.2]})
    new["REGION"] = "north"
    assert flagged(model, new).tolist() == [False, True, True, True, True]
    reasons = model.predict(oml.push(new), topN_attrs=1).pull()["NAME_1"]
    assert reasons[1:].tolist() == ["BORN", "BORN", "NOISE", "NOISE"]


def test_a_rare_level_is_unusual(duckdb_engine):
    table = customers(ANOMALY, 2000)
    table.loc[:2, "REGION"] = "abroad"
    assert flagged(fit(ANOMALY, table, SVMS_OUTLIER_RATE=0.02), table)[:3].all()


def test_one_wild_row_that_the_sample_misses_does_not_move_the_ball(duckdb_engine):
    table = customers(ANOMALY, 200_000).assign(ID=range(200_000))
    table.loc[1, "BORN"] = 1e12
    model = fit(ANOMALY, table, {"case_id": "ID"})
    assert model._model.estimator.design.scales[0] < 13
    assert flagged(model, table[:3].assign(BORN=[1920, 1970, 2020])).tolist() == [True, False, True]


def test_with_a_large_complexity_factor_it_is_the_usual_one_class_machine(duckdb_engine):
    table = customers(ANOMALY, 1000)
    model = fit(ANOMALY, table, SVMS_OUTLIER_RATE=0.2, SVMS_COMPLEXITY_FACTOR=1e6, **GAUSSIAN)
    x = columns(table, table)
    expected = OneClassSVM(nu=0.2, gamma=1 / 3).fit(x).decision_function(x)
    assert np.corrcoef(logit(scores(model, table)), expected)[0, 1] > 0.97


@pytest.mark.parametrize("prepared", ["ON", "OFF"])
def test_a_detectors_coefficients_give_its_predictions(duckdb_engine, prepared):
    table = customers(ANOMALY).assign(BORN=lambda t: (t["BORN"] - 1950) / 20)
    model = fit(ANOMALY, table, {"model_name": "ODD"}, SVMS_OUTLIER_RATE=0.1, PREP_AUTO=prepared)
    with oml.cursor() as cursor:
        rows = cursor.execute("SELECT attribute_name, coefficient FROM DM$VLODD").fetchall()
    names, w = zip(*rows, strict=True)
    assert names == ("BORN", "BORN*BORN", "NOISE", "NOISE*NOISE", *["REGION"] * 3, None)
    born, noise, *levels = columns(table, table if prepared == "ON" else None).T
    terms = np.column_stack([born, born**2, noise, noise**2, *levels, np.ones(len(table))])
    assert ((terms @ w < 0) == flagged(model, table)).all()


@kernels
def test_ties_that_rule_out_the_rate_draw_a_warning(duckdb_engine, kernel):
    table = pd.DataFrame({"A": ["x", "y"] * 100})
    with pytest.warns(UserWarning, match="0.00% of the training rows are flagged, not the 10.00%"):
        assert not flagged(fit(ANOMALY, table, SVMS_OUTLIER_RATE=0.1, **kernel), table).any()


@lenient
@kernels
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("ids", [range(300), [7] * 300], ids=["distinct", "same"])
def test_the_order_of_the_rows_does_not_matter(duckdb_engine, function, kernel, ids):
    table = customers(function, 300).assign(ID=ids)
    one, other = (fit(function, t, {"case_id": "ID"}, **kernel) for t in (table, table[::-1]))
    np.testing.assert_allclose(scores(one, table), scores(other, table), atol=1e-5)


def test_the_seed_and_the_count_choose_pivots_among_the_distinct_rows(duckdb_engine):
    table = pd.concat([customers("regression", 40)] * 3)
    x = columns(table, table)

    def rows_chosen(**settings):
        pivots = fit("regression", table, **GAUSSIAN, **settings)._model.estimator.pivots.rows
        nearest, gaps = metrics.pairwise_distances_argmin_min(pivots[:, :2], x[:40, :2])
        assert gaps.max() < 1e-6
        return sorted(nearest)

    assert rows_chosen() == list(range(40))
    few = rows_chosen(SVMS_NUM_PIVOTS=10)
    assert len(set(few)) == 10
    assert few != rows_chosen(SVMS_NUM_PIVOTS=10, ODMS_RANDOM_SEED=1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "settings",
    [
        {"SVMS_COMPLEXITY_FACTOR": 1e300},
        L1 | {"SVMS_COMPLEXITY_FACTOR": 1e-300},
        GAUSSIAN | {"SVMS_STD_DEV": 1e-200},
        GAUSSIAN | {"SVMS_STD_DEV": 1e200, "PREP_AUTO": "OFF"},
        GAUSSIAN | {"SVMS_NUM_PIVOTS": 1},
    ],
    ids=["hard", "empty", "narrow", "flat", "one pivot"],
)
def test_extreme_settings_and_poor_tables_give_finite_scores(duckdb_engine, function, settings):
    table = customers(function, 60)
    tiny = table[:2].assign(Y=[0, 1]) if "Y" in table else table[:2]
    for rows in (table, tiny, table.assign(BORN=1.0, NOISE=np.nan, REGION="east")):
        assert np.isfinite(scores(fit(function, rows, **settings), table)).all()


@lenient
@kernels
def test_large_numbers_that_differ_by_one_are_told_apart(duckdb_engine, kernel):
    table = pd.DataFrame({"DAY": [20250100, 20250101] * 50, "Y": [0, 1] * 50})
    for prepared in ("ON", "OFF"):
        model = fit("classification", table, PREP_AUTO=prepared, **kernel)
        assert model.score(oml.push(table), "Y") == 1


def test_printing_shows_the_computed_settings_and_when_due_the_coefficients(duckdb_engine):
    usual = {"SVMS_NUM_ITERATIONS": "30", "SVMS_SOLVER": "SVMS_SOLVER_IPM"}
    model = fit("classification", customers("classification"))
    assert dict(model.computed_settings.pull(aslist=True)) == usual | {
        "SVMS_COMPLEXITY_FACTOR": "10"
    }
    assert "COEFFICIENTS: " in repr(model)
    assert "SVMS_NUM_PIVOTS" not in repr(model)
    names = "TARGET_VALUE ATTRIBUTE_NAME ATTRIBUTE_SUBNAME ATTRIBUTE_VALUE COEF"
    assert model.coef.columns == names.split()
    assert "COEFFICIENTS" not in repr(fit("regression", customers("regression")))
    model = fit("regression", customers("regression"), **GAUSSIAN)
    assert dict(model.computed_settings.pull(aslist=True)) == usual | {
        "SVMS_COMPLEXITY_FACTOR": "3",
        "SVMS_STD_DEV": str(1.5**0.5),
    }
    assert model.get_params("SVMS_NUM_PIVOTS") == {"svms_num_pivots": "200"}
    with pytest.raises(AttributeError, match="no table 'COEFFICIENTS'"):
        _ = model.coef


def test_the_solver_changes_nothing_and_the_limits_stop_the_search(duckdb_engine):
    table = customers("classification", curve=0.7)
    by_sgd = fit("classification", table, SVMS_SOLVER="SVMS_SOLVER_SGD", SVMS_BATCH_ROWS=10)
    assert (scores(by_sgd, table) == scores(fit("classification", table), table)).all()
    once = GAUSSIAN | {"SVMS_NUM_ITERATIONS": 1}
    with pytest.warns(UserWarning, match="did not converge in 1 iterations"):
        statistics = fit("classification", table, **once).global_stats.pull(aslist=True)
    assert dict(statistics)["CONVERGED"] == "NO"
    loose = fit("classification", table, SVMS_CONV_TOLERANCE=0.9, **once)
    assert dict(loose.global_stats.pull(aslist=True))["CONVERGED"] == "YES"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"SVMS_STD_DEV": 2}, "SVMS_STD_DEV needs SVMS_KERNEL_FUNCTION='SVMS_GAUSSIAN'"),
        ({"SVMS_NUM_PIVOTS": 2}, "SVMS_NUM_PIVOTS needs"),
        (GAUSSIAN | L1, "L1 needs SVMS_KERNEL_FUNCTION='SVMS_LINEAR'"),
        ({"SVMS_EPSILON": 0.2}, "applies to regression only"),
        ({"SVMS_OUTLIER_RATE": 0.2}, "applies to anomaly_detection only"),
        ({"SVMS_COMPLEXITY_FACTOR": 0}, "a number above 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(duckdb_engine, settings, message):
    with pytest.raises(ValueError, match=message):
        fit("classification", customers("classification"), **settings)


def test_more_pivots_than_fit_in_memory_are_refused(duckdb_engine, monkeypatch):
    frame = oml.push(customers("regression", 3000))
    monkeypatch.setattr(frame._engine, "memory_budget", 2**26)
    with pytest.raises(MemoryError, match="3,000 pivots need about 360 MB"):
        oml.svm("regression", SVMS_NUM_PIVOTS=10_000, **GAUSSIAN).fit(frame, "Y")


def test_a_file_whose_pivots_are_cut_short_is_refused(duckdb_engine, tmp_path):
    fit("regression", customers("regression"), **GAUSSIAN).save(tmp_path / "whole.oml")
    np.save(pivots := io.BytesIO(), np.zeros((200, 2)))
    with zipfile.ZipFile(tmp_path / "whole.oml") as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    with zipfile.ZipFile(tmp_path / "cut.oml", "w") as cut:
        for name, content in (members | {"pivots.npy": pivots.getvalue()}).items():
            cut.writestr(name, content)
    with pytest.raises(ValueError, match="pivots"):
        oml.load_model(tmp_path / "cut.oml")


@pytest.mark.parametrize(
    ("function", "kernel"),
    [pytest.param(ANOMALY, {}, marks=pytest.mark.in_subset), ("classification", GAUSSIAN)],
    ids=["linear detector", "gaussian classifier"],
)
def test_rows_past_the_sample_give_the_model_of_duckdb(engine, function, kernel):
    table = customers(function, 36_000).assign(ID=range(36_000))
    model = fit(function, table, {"case_id": "ID"}, **kernel)
    oml.connect(dsn=":memory:")
    expected = scores(fit(function, table, {"case_id": "ID"}, **kernel), table[:500])
    np.testing.assert_allclose(scores(model, table[:500]), expected, atol=1e-5)
