import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

import oml
from oml.learn.linear import Layout, Matrix, Role, find_design
from oml.learn.network.fitting import _is_better
from oml.learn.network.layers import Activation, Topology
from oml.learn.network.loss import Loss, Sums

pytestmark = pytest.mark.filterwarnings("ignore:The predictor")

FUNCTIONS = {
    "ARCTAN": np.arctan,
    "BIPOLAR_SIG": lambda x: 2 * expit(x) - 1,
    "LINEAR": lambda x: x,
    "LOG_SIG": expit,
    "RELU": lambda x: np.maximum(x, 0),
    "TANH": np.tanh,
}


def crossed(n_rows=600, seed=0):
    """No linear model does better than chance on it."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 2)), columns=["A", "B"])
    table["PLAN"] = rng.choice(["x", "y", "z"], n_rows)
    return table.assign(ID=range(n_rows), Y=(table["A"] * table["B"] > 0).astype(int))


def noise(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 15))).add_prefix("X")
    return table.assign(ID=range(n_rows), Y=rng.integers(0, 2, n_rows))


def fit(table, function="classification", **settings):
    return oml.nn(function, **settings).fit(oml.push(table), "Y", case_id="ID")


def chances(model, table):
    return model.predict_proba(oml.push(table)).pull().to_numpy()


def statistics(model):
    return dict(model.global_stats.pull(aslist=True))


@pytest.mark.parametrize("activation", Activation)
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_gradient_is_that_of_finite_differences(activation, n_classes):
    rng = np.random.default_rng(0)
    values = np.array([rng.normal(size=30), rng.integers(0, 3, 30)])
    design = find_design(values, [Role.NUMBER, Role.CATEGORY], [0, 3])
    layout, keys = Layout.of(design), rng.integers(2**32, size=30)
    labels = rng.integers(0, n_classes or 9, 30)
    rows = Matrix(layout, layout.pack(design, values, labels, rng.uniform(1, 2, 30), keys))
    topology = Topology((4, 3, 2, 3 if n_classes == 3 else 1), (activation,) * 2)
    loss, weights = Loss(topology, bool(n_classes), 4, 3, 0.3), topology.random_weights(0)
    expected = approx_fprime(weights, lambda w: Sums.of(loss.sums(w, rows)).loss)
    np.testing.assert_allclose(Sums.of(loss.sums(weights, rows)).gradient, expected, atol=1e-4)


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_the_table_of_weights_gives_the_scores(duckdb_engine, activation):
    table = crossed(200)
    table["Y"] += table["A"] > 0.5
    names = [activation, "TANH"]
    model = fit(
        table,
        NNET_NODES_PER_LAYER="4,3",
        NNET_ACTIVATIONS=",".join(f"'NNET_ACTIVATIONS_{name}'" for name in names),
        NNET_REG_LAMBDA=0.1,
        NNET_ITERATIONS=20,
        PREP_AUTO="OFF",
    )
    assert model.topology.pull()["NUM_NODE"].tolist() == [4, 3]
    weights = model.weights.pull()
    first = weights[(weights["LAYER"] == 0) & (weights["IDX_TO"] == 0)][:-1]
    pairs = zip(first["ATTRIBUTE_NAME"], first["ATTRIBUTE_VALUE"], strict=True)
    x = np.column_stack([table[n] if pd.isna(level) else table[n] == level for n, level in pairs])
    functions = [*map(FUNCTIONS.get, names), lambda scores: softmax(scores, axis=1)]
    for (_, layer), function in zip(weights.groupby("LAYER"), functions, strict=True):
        matrix = layer["WEIGHT"].to_numpy().reshape(x.shape[1] + 1, -1)
        x = function(x @ matrix[:-1] + matrix[-1])
    np.testing.assert_allclose(chances(model, table), x, atol=1e-12)
    assert weights["TARGET_VALUE"].tail(3).tolist() == [0, 1, 2]
    assert float(statistics(model)["LOSS_VALUE"]) == pytest.approx(log_loss(table["Y"], x))
    for label in (0, 2):
        parts = model.contributions(oml.push(table), label).pull().sum(axis=1)
        np.testing.assert_allclose(parts + model.base_rates[label], x[:, label], atol=1e-7)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_float32_gives_the_gradient_of_float64(n_outputs):
    rng = np.random.default_rng(0)
    values = np.array([rng.normal(size=9000), rng.integers(0, 3, 9000), rng.random(9000) < 0.1])
    design = find_design(values, [Role.NUMBER, Role.CATEGORY, Role.WORD], [0, 3, 0])
    layout, labels = Layout.of(design, 1), rng.integers(0, max(2, n_outputs), 9000)
    rows = Matrix(layout, layout.pack(design, values, labels, np.ones(9000), labels))
    loss = Loss(Topology((5, 21, n_outputs), (Activation.LOG_SIG,)), True)
    weights = loss.topology.random_weights(0)
    found = loss._replace(dtype=np.float32).sums(weights, rows)
    np.testing.assert_allclose(found, loss.sums(weights, rows), rtol=1e-4, atol=0.01)


def test_a_wild_target_value_is_cut_off_and_named(duckdb_engine):
    table = noise(600, 0).assign(Y=lambda t: t["X0"] + t["X1"] / 2)
    with pytest.warns(UserWarning, match=r"target has values as extreme as 1e\+12"):
        model = fit(table.assign(Y=table["Y"].mask(table.index == 0, 1e12)), "regression")
    assert model.score(oml.push(table), "Y") > 0.85


def test_a_linear_network_with_no_penalty_is_least_squares(duckdb_engine):
    table = noise(200, 0).assign(Y=lambda t: 1e9 + 3 * t["X0"] + t["X1"] ** 2)
    model = fit(
        table,
        "regression",
        NNET_ACTIVATIONS="NNET_ACTIVATIONS_LINEAR",
        NNET_REGULARIZER="NNET_REGULARIZER_NONE",
        NNET_TOLERANCE=1e-12,
    )
    x = table.drop(columns=["ID", "Y"])
    found = model.predict(oml.push(table))["PREDICTION"].pull()
    np.testing.assert_allclose(found, Ridge(0).fit(x, table["Y"]).predict(x), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"NNET_SOLVER": "NNET_SOLVER_ADAM"},
        {"NNET_NODES_PER_LAYER": [8, 8, 2]},
        {"NNET_HELDASIDE_RATIO": 0.2, "NNET_HELDASIDE_MAX_FAIL": 20},
        {"LBFGS_SCALE_HESSIAN": "LBFGS_SCALE_HESSIAN_DISABLE"},
    ],
    ids=str,
)
def test_it_learns_a_product(duckdb_engine, settings):
    assert fit(crossed(), **settings).score(oml.push(crossed(seed=1)), "Y") > 0.93


def test_noise_is_learnt_only_with_no_regularizer(duckdb_engine):
    train, test = noise(400, 0), noise(1000, 1)

    def loss(**settings):
        return log_loss(test["Y"], chances(fit(train, **settings), test))

    assert loss() < 0.73
    assert loss(NNET_REGULARIZER="NNET_REGULARIZER_HELDASIDE") < 0.8
    assert loss(NNET_REGULARIZER="NNET_REGULARIZER_NONE") > 2


@pytest.mark.parametrize("step", [1, 15])
def test_separable_classes_are_right_and_not_certain(duckdb_engine, step):
    x, y = load_iris(return_X_y=True)
    table = pd.DataFrame(x).add_prefix("X").assign(ID=range(150), Y=y > 0)
    found = chances(fit(table[::step]), table)
    assert ((found[:, 1] > 0.5) == table["Y"]).mean() > 0.98
    assert found.min() > 1e-6


@pytest.mark.parametrize(
    "change",
    [
        {"NNET_ITERATIONS": 3},
        {"NNET_TOLERANCE": 0.1},
        {"LBFGS_GRADIENT_TOLERANCE": 0.1},
        {"LBFGS_HISTORY_DEPTH": 2},
        {"LBFGS_SCALE_HESSIAN": "LBFGS_SCALE_HESSIAN_DISABLE"},
        {"NNET_WEIGHT_LOWER_BOUND": -0.1, "NNET_WEIGHT_UPPER_BOUND": 0.1},
        {"NNET_HIDDEN_LAYERS": 2},
        {"NNET_HELDASIDE_RATIO": 0.5},
        {"NNET_HELDASIDE_MAX_FAIL": 1},
        {"NNET_SOLVER": "NNET_SOLVER_ADAM"},
        {"ODMS_RANDOM_SEED": 1},
    ],
    ids=str,
)
def test_each_setting_changes_the_model(duckdb_engine, change):
    table, base = crossed(), {"NNET_REGULARIZER": "NNET_REGULARIZER_HELDASIDE"}
    plain, changed = fit(table, **base), fit(table, **base, **change)
    assert np.abs(chances(plain, table) - chances(changed, table)).max() > 1e-3
    stats = statistics(changed)
    assert (stats["CONVERGED"] == "NO") == ("NNET_ITERATIONS" in change)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"NNET_HIDDEN_LAYERS": 2, "NNET_NODES_PER_LAYER": "1,2,3"}, "has 3 values"),
        ({"NNET_NODES_PER_LAYER": "4,0"}, "whole number"),
        ({"NNET_ACTIVATIONS": "'SOFTPLUS'"}, "NNET_ACTIVATIONS_RELU"),
        ({"NNET_REG_LAMBDA": 1, "NNET_HELDASIDE_RATIO": 0.1}, "conflicts"),
        ({"NNET_REG_LAMBDA": 1, "NNET_REGULARIZER": "NNET_REGULARIZER_NONE"}, "conflicts"),
        ({"NNET_WEIGHT_LOWER_BOUND": 0}, "or neither"),
        ({"NNET_SOLVER": "NNET_SOLVER_ADAM", "LBFGS_HISTORY_DEPTH": 5}, "conflicts"),
        ({"NNET_HELDASIDE_RATIO": 1e-9}, "holds aside 0 of 50"),
        ({"NNET_NODES_PER_LAYER": "1000000,1000000"}, "OML_MEMORY_LIMIT"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(duckdb_engine, settings, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        fit(crossed(50), **settings)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("n_rows", "tolerance"), [(500, 0), (40_000, 1e-3)])
def test_row_order_does_not_matter_even_with_repeated_ids(duckdb_engine, n_rows, tolerance):
    table = crossed(n_rows).assign(ID=lambda t: t["ID"] // 2)
    table["Y"] ^= table["ID"] % 7 == 0
    one, other = (
        chances(fit(rows, NNET_NODES_PER_LAYER=5), table[:300]) for rows in (table, table[::-1])
    )
    np.testing.assert_allclose(one, other, rtol=0, atol=tolerance)


@pytest.mark.in_subset
def test_a_large_table_takes_few_passes(engine):
    table = crossed(40_000)
    table["Y"] ^= table["ID"] % 5 == 0
    model = fit(table, NNET_NODES_PER_LAYER=6)
    assert model.score(oml.push(crossed(seed=1)), "Y") > 0.9
    assert float(statistics(model)["ITERATIONS"]) < 30


def test_a_row_scores_alone_as_it_does_among_others(duckdb_engine):
    table = crossed(1500)
    model = fit(table, NNET_REG_LAMBDA=0.1)
    np.testing.assert_array_equal(chances(model, table[1300:1301])[0], chances(model, table)[1300])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_with_nothing_to_learn_from_it_gives_the_mean(duckdb_engine):
    table = pd.DataFrame({"ID": range(40), "EMPTY": np.nan, "Y": [1, 1, 1, 0] * 10})
    np.testing.assert_allclose(chances(fit(table), table)[:, 1], 0.75, atol=0.01)
    constant = fit(crossed(40).assign(Y=7.0), "regression").predict(oml.push(crossed(5)))
    np.testing.assert_allclose(constant["PREDICTION"].pull(), 7, atol=1e-3)


def test_a_narrow_deep_network_learns_from_every_seed(duckdb_engine):
    table = noise(1000, 0).assign(Y=lambda t: t["X0"] + t["X1"] / 2)
    settings = {"NNET_NODES_PER_LAYER": "8,8,2", "NNET_ACTIVATIONS": "NNET_ACTIVATIONS_TANH"}
    for seed in range(4):
        model = fit(
            table, "regression", NNET_HELDASIDE_RATIO=0.25, ODMS_RANDOM_SEED=seed, **settings
        )
        assert model.score(oml.push(table), "Y") > 0.9


def test_one_lucky_row_does_not_win_a_weaker_penalty():
    least = np.append(np.ones(8), np.zeros(1000))
    lucky, steady = least.copy(), least * 0.9
    lucky[0] = 0.1
    assert lucky.sum() < steady.sum()
    assert not _is_better(lucky, least)
    assert _is_better(steady, least)
