"""The five classes of `oml.automl`."""

import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import oml
from oml import automl
from oml.automl import algorithms
from oml.automl.clock import OutOfTime, Watch
from oml.automl.search import Task, searching
from oml.automl.summary import fair_scores
from oml.automl.trials import Trial
from oml.fitted.model import Function
from tests.samples import customers
from tests.test_docs import README, run_examples

TABLE = customers(500)
CLASSES = Function.CLASSIFICATION


def crossed(n_rows, seed=0):
    """Only the product of A and B says anything of Y or of AMOUNT."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 6)), columns=[*"UAVBWX"]).assign(ID=range(n_rows))
    amount = table.A * table.B + rng.normal(0, 0.1, n_rows)
    return table.assign(Y=np.where(amount > 0, "up", "down"), AMOUNT=amount)


def space(kind, **ranges):
    return {name: {"type": kind, "range": values} for name, values in ranges.items()}


@pytest.mark.in_subset
def test_model_selection_fits_its_winner_on_all_rows(engine, capfd):
    search = automl.ModelSelection(score_metric="roc_auc")
    frame = oml.push(crossed(400).drop(columns="AMOUNT"))
    model, name = search.select(frame.drop("Y"), frame["Y"], "ID", k=1, cv=2, max_trials=4)
    unseen = crossed(1000, seed=1)
    scores = model.predict_proba(oml.push(unseen)).pull().PROBABILITY_OF_up
    auc = roc_auc_score(unseen.Y == "up", scores)
    assert auc > 0.85
    assert (search.summary.algorithm, search.summary.score) == (name, pytest.approx(auc, abs=0.1))
    assert (search.summary.n_searched, search.summary.n_held_out) == (320, 80)
    assert (model._fitted.n_rows, model.model_name, search.summary.cut_short) == (400, None, False)
    assert "study" not in capfd.readouterr().err
    assert logging.getLogger("optuna").level == logging.INFO


@pytest.mark.parametrize(
    ("function", "target"), [("classification", "Y"), ("regression", "AMOUNT")]
)
def test_linear_algorithms_rank_last_where_the_target_is_not_linear(
    duckdb_engine, function, target
):
    frame = oml.push(crossed(400)[["ID", "A", "B", target]])
    ranking = automl.AlgorithmSelection(function).select(frame, target, "ID", k=20, cv=2)
    names, scores = zip(*ranking, strict=True)
    expected = {"dt", "glm", "glm_ridge", "nn", "rf", "svm_gaussian", "svm_linear"}
    assert set(names) - {"xgb"} == expected | ({"nb"} if function == "classification" else set())
    assert list(scores) == sorted(scores, reverse=True)
    assert names.index("rf") < min(map(names.index, ["glm", "glm_ridge", "svm_linear"]))


def test_a_large_table_is_raced_on_growing_samples(duckdb_engine):
    search = automl.AlgorithmSelection()
    frame = oml.push(crossed(5200)[["ID", "A", "B", "Y"]])
    assert len(search.select(frame, "Y", "ID", k=2)) == 2
    trials = search.summary.trials.set_index("algorithm")
    assert tuple(trials.loc["glm", ["status", "rows", "folds"]]) == ("dropped", 1040, 1)
    assert tuple(trials.iloc[0][["status", "rows", "folds"]]) == ("finished", 4160, 4)


def test_many_classes_with_a_class_of_one_row(duckdb_engine):
    table = TABLE.assign(BUY=np.where(TABLE.index == 0, 9, TABLE.AGE // 30)).drop(columns="SPEND")
    search = automl.AlgorithmSelection(score_metric="f1_weighted")
    assert search.select(oml.push(table), "BUY", "ID", k=1, cv=2)[0][1] > 0.95
    assert "glm" not in set(search.summary.trials.algorithm)
    assert set(search.summary.trials.status) <= {"finished", "dropped"}


def test_feature_selection_keeps_predictors_that_matter_only_together(engine):
    frame = oml.push(crossed(600).drop(columns="Y"))
    kept = automl.FeatureSelection("regression").reduce("rf", frame, "AMOUNT", "ID", cv=3)
    assert frame[:, kept].columns == ["A", "B"]


@pytest.mark.filterwarnings("ignore:The predictor")
def test_the_pipeline_predicts_from_the_predictors_that_it_kept(duckdb_engine):
    pipeline = automl.Pipeline("regression", "neg_mean_absolute_error")
    with pytest.raises(ValueError, match="not fitted"):
        pipeline.predict(None)
    pipeline.fit(oml.push(crossed(400).drop(columns="Y")), "AMOUNT", "ID", cv=2, max_trials=4)
    unseen = crossed(500, seed=1)
    frame = oml.push(unseen[[*pipeline.features, "AMOUNT"]])
    r2 = r2_score(unseen.AMOUNT, pipeline.predict(frame).pull().PREDICTION)
    assert {"A", "B"} <= set(pipeline.features) < set("UAVBWX")
    assert pipeline.score(frame, "AMOUNT") == pytest.approx(r2)
    assert r2 > 0.8


def test_a_search_repeats_whatever_the_row_order_and_threads(engine):
    def found(table, parallel):
        tuning = automl.ModelTuning(score_metric="f1", parallel=parallel)
        result = tuning.tune("rf", oml.push(table), "BUY", "ID", cv=2, max_trials=12)
        return result["all_evals"], repr(result["best_model"]), tuning.summary.score

    assert found(TABLE, 1) == found(TABLE.sample(frac=1, random_state=0), None)


def test_a_param_space_bounds_the_settings(duckdb_engine):
    given = {
        **space("continuous", rfor_sampling_ratio=[0.05, 0.5]),
        **space("discrete", RFOR_NUM_TREES=[5, 9]),
        **space("categorical", TREE_TERM_MAX_DEPTH=[2, 6]),
    }
    result = automl.ModelTuning().tune("rf", oml.push(TABLE), "BUY", "ID", given, max_trials=10)
    scores, settings = zip(*result["all_evals"], strict=True)
    tried = pd.DataFrame(settings)
    assert list(scores) == sorted(scores, reverse=True)
    assert 0.6 < scores[0].round(4) < 1
    assert tried.shape == tried.drop_duplicates().shape == (10, 3)
    assert tried.RFOR_SAMPLING_RATIO.between(0.05, 0.5).all()
    assert set(tried.RFOR_NUM_TREES) <= {5, 6, 7, 8, 9}
    assert set(tried.TREE_TERM_MAX_DEPTH) == {2, 6}
    assert result["best_model"].settings == {name.lower(): v for name, v in settings[0].items()}


def test_a_trial_that_fails_is_reported_and_the_rest_go_on(duckdb_engine):
    tuning, frame = automl.ModelTuning(), oml.push(TABLE)
    with pytest.warns(UserWarning, match="rf failed: RFOR_MTRY must be from 0 to 4") as raised:
        result = tuning.tune("rf", frame, "BUY", "ID", space("categorical", RFOR_MTRY=[2, 99]))
    assert raised[0].filename == __file__
    assert [settings for _, settings in result["all_evals"]] == [{"RFOR_MTRY": 2}]
    assert list(tuning.summary.trials.status) == ["finished", "failed"]
    with pytest.raises(ValueError, match=r"No candidate could be fitted.*RFOR_MTRY"):
        tuning.tune("rf", frame, "BUY", "ID", space("categorical", RFOR_MTRY=[99]))


def test_a_budget_stops_a_fit_that_is_under_way(duckdb_engine, monkeypatch):
    endless = {"NNET_SOLVER": "NNET_SOLVER_ADAM", "NNET_NODES_PER_LAYER": "200,200,200"}
    quick, slow = algorithms.Algorithm("dt", "dt"), algorithms.Algorithm("nn", "nn", [endless])
    monkeypatch.setattr(algorithms, "_ALGORITHMS", (quick, slow))
    search = automl.ModelSelection(parallel=1)
    assert search.select(oml.push(TABLE), "BUY", "ID", time_budget=0.5)[1] == "dt"
    assert search.summary.cut_short
    assert search.summary.trials.status.iloc[-1] == "out of time"


@pytest.mark.parametrize("name", ["glm", "svm_linear", "svm_gaussian"])
def test_a_solver_stops_between_its_passes(duckdb_engine, name):
    task = Task(oml.push(TABLE), "BUY", "ID", 2, None, None)
    algorithm = algorithms.algorithm_named(name, CLASSES)
    watch = Watch(lambda: True)
    watch.stage = lambda *_: None
    with searching(task, CLASSES, "accuracy", 1) as search:
        data = search.race.folds[0].training_set(["AGE"], 100, watch)
        model = algorithm.model(CLASSES, algorithm.fixed)
        with pytest.raises(OutOfTime):
            model._train(data, model._resolve(model.settings))


def test_a_final_fit_with_no_time_takes_a_sample(duckdb_engine, monkeypatch):
    monkeypatch.setattr("oml.training.resampling.MOST_ROWS", 1000)
    frame, tuning = oml.push(customers(5000)), automl.ModelTuning()
    with pytest.warns(UserWarning, match=r"fitted on a sample of [\d,]+ of the 5,000 rows"):
        model = tuning.tune("dt", frame, "BUY", "ID", time_budget=1e-9)["best_model"]
    assert model._fitted.n_rows == pytest.approx(1000, rel=0.2)
    assert tuning.summary.cut_short
    model = tuning.tune("dt", frame, "BUY", "ID", max_trials=1, time_budget=1e6)["best_model"]
    assert (model._fitted.n_rows, tuning.summary.cut_short) == (5000, False)


def test_a_pipeline_serves_as_a_model(duckdb_engine):
    frame = oml.push(TABLE)
    pipeline = automl.Pipeline().fit(frame, "BUY", "ID", time_budget=1e-9)
    assert "best of 2 trials on" in repr(pipeline.summary)
    auc = pipeline.best_model.evaluate(frame, "BUY").metrics["auc"]
    assert pipeline.evaluate(frame, "BUY").metrics["auc"] == auc
    assert oml.compare(frame, "BUY", {"auto": pipeline}).table.auc["auto"] == auc
    assert len(oml.campaign(frame.drop("BUY"), pipeline, "ID", top=5)) == 5
    assert list(oml.mlx.partial_dependence(pipeline, frame, "AGE")) == ["AGE"]


def test_the_shortest_budget_still_gives_a_model(duckdb_engine):
    frame = oml.push(TABLE)
    assert automl.Pipeline().fit(frame, "BUY", "ID", time_budget=1e-9).score(frame, "BUY") > 0.7


@pytest.mark.filterwarnings("ignore:No ")
@pytest.mark.parametrize("algorithm", ["nb", "dt"])
def test_on_random_labels_the_reported_scores_are_at_chance(duckdb_engine, algorithm):
    """So many predictors would fit any labels, if choosing or binning saw the judged rows."""
    held_out, listed = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(500, 20))).add_prefix("X")
        frame = oml.push(table.assign(ID=range(500), Y=rng.permutation(500) % 2))
        tuning = automl.ModelTuning(score_metric="roc_auc")
        listed.append(tuning.tune(algorithm, frame, "Y", "ID", max_trials=8)["all_evals"][0][0])
        held_out.append(tuning.summary.score)
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.05)
    assert np.mean(listed) == pytest.approx(0.5, abs=0.03)


def test_the_best_of_many_equal_trials_is_not_credited_with_its_luck():
    tops, fair = [], []
    for noise in np.random.default_rng(0).normal(size=(200, 30, 5)):
        trials = [Trial(None, {}, None, {0: own.mean()}, dict(enumerate(own))) for own in noise]
        tops.append(noise.mean(axis=1).max())
        fair.append(max(fair_scores(trials).values()))
    assert np.mean(tops) > 0.8
    assert np.mean(fair) == pytest.approx(0, abs=0.15)


def test_too_high_a_parallel_is_lowered(duckdb_engine):
    with pytest.warns(UserWarning, match="parallel=9999 is more than"):
        assert automl.FeatureSelection(parallel=9999).reduce("nb", oml.push(TABLE), "BUY", "ID")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"algo_name": "forest"}, "no algorithm for classification.*'svm_linear'"),
        ({"cv": 1}, "cv must be"),
        ({"cv": np.arange(3)}, "cv must be"),
        ({"param_space": space("continuous", RFOR_NUM_TREES=[5, 10])}, "^RFOR_NUM_TREES must"),
        ({"cv": 450}, "400 cases are too few"),
        ({"time_budget": -1}, "above 0"),
        ({"max_trials": 0}, "max_trials must be"),
        ({"case_id": "MEMBER"}, "needs 10 cases or more; there are 2"),
        ({"param_space": space("discrete", RFOR_NUM_TREE=[1, 2])}, "nearest is RFOR_NUM_TREES"),
        ({"param_space": space("discrete", RFOR_NUM_TREES=[0, 2])}, "from 1 to 65535"),
        ({"param_space": space("discrete", RFOR_NUM_TREES=[1, 2, 3])}, "two whole numbers"),
        ({"param_space": space("uniform", RFOR_NUM_TREES=[1, 2])}, "'continuous'"),
        ({"param_space": space("discrete", ODMS_SAMPLE_SIZE=[9, 99])}, "cannot be tuned"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named(duckdb_engine, arguments, cause):
    usual = {"algo_name": "rf", "X": oml.push(TABLE), "y": "BUY", "case_id": "ID"}
    with pytest.raises(ValueError, match=cause):
        automl.ModelTuning().tune(**usual | arguments)


@pytest.mark.parametrize(
    ("metric", "values", "cause"),
    [("r2", 1.0, "varies too little"), ("neg_mean_squared_log_error", -TABLE.AGE, "above -1")],
    ids=["constant", "negative"],
)
def test_a_target_that_the_metric_cannot_score_is_refused(duckdb_engine, metric, values, cause):
    with pytest.raises(ValueError, match=cause):
        automl.ModelSelection("regression", metric).select(oml.push(TABLE.assign(Y=values)), "Y")


def test_the_runner_up_stands_in_for_a_winner_that_all_rows_are_too_much_for(
    duckdb_engine, monkeypatch
):
    pytest.importorskip("xgboost")
    stump = algorithms.Algorithm("dt", "dt", [{"TREE_TERM_MAX_DEPTH": 2}], most_trials=1)
    boosting = algorithms.Algorithm("xgb", "xgb", most_trials=1)
    monkeypatch.setattr(algorithms, "_ALGORITHMS", (stump, boosting))
    frame = oml.push(customers(20_000))
    monkeypatch.setattr(frame._engine, "memory_budget", 500_000)
    with pytest.warns(UserWarning, match="xgb failed: On all rows"):
        assert automl.ModelSelection().select(frame, "BUY", "ID", k=1)[1] == "dt"


def test_the_examples_of_the_manual(duckdb_engine):
    names = run_examples(README.parent / "docs" / "automl.md")
    assert names["report"].metrics["auc"] > 0.65
    assert 10 <= names["settings"]["RFOR_NUM_TREES"] <= 40


def test_choosing_among_random_predictors_earns_no_score(duckdb_engine):
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(200, 60))).add_prefix("X")
        selection = automl.FeatureSelection(score_metric="roc_auc")
        selection.reduce("glm_ridge", oml.push(table.assign(Y=rng.permutation(200) % 2)), "Y")
        scores.append(selection.summary.trials.score[0])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.07)
