"""The neural network."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oml.algo import nn_tables
from oml.algo.classes import Settings
from oml.algo.details import Tables
from oml.algo.model import detail
from oml.algo.nn_settings import (
    ACTIVATION,
    ADAM,
    ADAM_ITERATIONS,
    HELD_ASIDE,
    L2,
    LBFGS,
    NN_SETTINGS,
    check_nn_conflicts,
    regularizer,
)
from oml.algo.predictor import Predictor
from oml.fitted.model import Fit, Function, Model
from oml.fitted.network import NetworkEstimator
from oml.learn.linear import Design, Role, find_design
from oml.learn.network.fitting import Fitter, Solver
from oml.learn.network.layers import Activation, Topology
from oml.learn.network.loss import Loss
from oml.learn.network.search import Search, Stop
from oml.training.class_weights import with_mean_weight_1
from oml.training.data import TrainingSet
from oml.training.design import Matrices, cut_off, cut_off_values, design_of
from oml.training.threads import block_pool

_FEWEST_NODES, _MOST_NODES = 10, 50
_TOLERANCE, _COARSE_TOLERANCE, _FINEST_IN_FLOAT32 = 2e-4, 1e-3, 1e-5
_IMPORTANCE_ROWS = 512


class nn(Predictor):
    """A multilayer perceptron, for classes or a quantity.

    >>> model = oml.nn(NNET_NODES_PER_LAYER="16,8").fit(train, "BOUGHT", case_id="CUST_ID")
    >>> model.topology
    """

    _algorithm = "nn"
    _title = "Neural Network"
    _algo_name = "ALGO_NEURAL_NETWORK"
    _functions = (Function.CLASSIFICATION, Function.REGRESSION)
    _own_settings = NN_SETTINGS

    topology = detail("Topology", "The nodes and the activation of each hidden layer.")
    weights = detail("Weights", "Every weight, for the prepared inputs. A bias has no IDX_FROM.")

    def _resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return super()._resolve(self._implied(given) | dict(given))

    def _with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return super()._with_defaults(self._implied(given) | dict(given))

    def _implied(self, given: Mapping[str, Any]) -> dict[str, str]:
        """The defaults that follow from other settings."""
        own = {key: value for key, value in given.items() if key.startswith("nnet_")}
        values = super()._resolve(own)
        lists = values["NNET_ACTIVATIONS"], values["NNET_NODES_PER_LAYER"] or ()
        implied = {"nnet_hidden_layers": str(max(map(len, lists)))}
        if values["NNET_SOLVER"] == ADAM:
            implied["nnet_iterations"] = ADAM_ITERATIONS
        return implied

    def _check(self, settings: Settings) -> None:
        super()._check(settings)
        check_nn_conflicts(settings)

    def _train(self, data: TrainingSet, settings: Settings) -> Fit:
        design = design_of(data, settings)
        computed = _computed(settings, design)
        values = {**settings, **computed}
        loss = _loss(data, design, values)
        if "NNET_TOLERANCE" in computed and _is_underdetermined(data, loss.topology):
            computed["NNET_TOLERANCE"] = values["NNET_TOLERANCE"] = _COARSE_TOLERANCE
        solver = _solver(values)
        if settings["PREP_AUTO"] == "ON" and solver.stop.tolerance >= _FINEST_IN_FLOAT32:
            loss = loss._replace(dtype=np.float32)
        _check_size(data, loss.topology, solver)
        _check_held_aside(data, loss)
        low, high = values["NNET_WEIGHT_LOWER_BOUND"], values["NNET_WEIGHT_UPPER_BOUND"]
        weights = loss.topology.random_weights(loss.seed, None if low is None else (low, high))
        rows = Matrices.of(with_mean_weight_1(data), design)
        with rows.passes() as total, block_pool(data.n_threads) as pool:
            fitter = Fitter(loss, solver, design, rows.sample, pool, data.progress.advance)
            data.progress.stage("Training the network")
            penalty = values["NNET_REG_LAMBDA"] if values["NNET_REGULARIZER"] == L2 else 0.0
            if penalty != 0:
                weights = fitter.warmed_up(weights)
            if penalty is None:
                penalty, weights = fitter.best_penalty(weights, data.n_rows)
                computed["NNET_REG_LAMBDA"] = penalty
            if data.sample_is_whole or solver.is_adam or "NNET_REG_LAMBDA" not in computed:
                search = fitter.on_sample(penalty, weights)
                weights = search.best.weights
            if not data.sample_is_whole:
                data.progress.stage("Training the network on all rows")
                search = fitter.on_all(total, penalty, weights)
        target = () if data.classes else (loss.shift, loss.scale)
        estimator = NetworkEstimator(design, loss.topology, search.best.weights, target)
        estimator.importance = _importance(estimator, data)
        warnings = cut_off_values(design, data)
        warnings += cut_off("target", data.sample.labels, loss.bounds)
        return Fit(estimator, _statistics(search), computed, warnings=warnings)

    def _detail_tables(self, model: Model) -> Tables:
        return {"Topology": nn_tables.topology(model), "Weights": nn_tables.weights(model)}

    def _own_views(self, model: Model) -> Tables:
        return {"A": nn_tables.weights(model), "N": nn_tables.normalization(model)}


def _computed(settings: Settings, design: Design) -> dict[str, Any]:
    """The values of the settings that apply and were not given."""
    defaults: dict[str, Any] = {
        "NNET_NODES_PER_LAYER": min(max(design.n_columns - 1, _FEWEST_NODES), _MOST_NODES),
        "NNET_REGULARIZER": regularizer(settings),
        "NNET_SOLVER": LBFGS,
        "NNET_TOLERANCE": _TOLERANCE,
    }
    if settings["NNET_REGULARIZER"] == L2:
        defaults["NNET_REG_LAMBDA"] = 1
    if regularizer(settings) == HELD_ASIDE:
        defaults |= {"NNET_HELDASIDE_RATIO": 0.25, "NNET_HELDASIDE_MAX_FAIL": 6}
    return {name: value for name, value in defaults.items() if settings[name] is None}


def _is_underdetermined(data: TrainingSet, topology: Topology) -> bool:
    """With more weights than rows, the last small gains are fitted to noise, at a pass each."""
    return not data.sample_is_whole and topology.n_weights > data.n_rows


def _loss(data: TrainingSet, design: Design, values: Settings) -> Loss:
    nodes, names = (
        np.broadcast_to(values[name], values["NNET_HIDDEN_LAYERS"]).tolist()
        for name in ("NNET_NODES_PER_LAYER", "NNET_ACTIVATIONS")
    )
    topology = Topology(
        (design.n_columns - 1, *nodes, len(data.classes) if len(data.classes) > 2 else 1),
        tuple(Activation(name.removeprefix(ACTIVATION)) for name in names),
    )
    held_share, seed = values["NNET_HELDASIDE_RATIO"] or 0.0, values["ODMS_RANDOM_SEED"]
    if data.classes:
        return Loss(topology, True, held_share=held_share, seed=seed)
    target = find_design(data.sample.labels[None], [Role.NUMBER], [0], wild="cut").cells
    unit = float(target.shifts[0]), float(1 / target.factors[0])
    return Loss(topology, False, *unit, held_share, seed, (target.lows[0], target.highs[0]))


def _solver(values: Settings) -> Solver:
    return Solver(
        Stop(
            values["NNET_ITERATIONS"],
            values["NNET_TOLERANCE"],
            values["LBFGS_GRADIENT_TOLERANCE"],
            values["NNET_HELDASIDE_MAX_FAIL"] or 1,
        ),
        is_adam=values["NNET_SOLVER"] == ADAM,
        depth=values["LBFGS_HISTORY_DEPTH"],
        is_scaled=values["LBFGS_SCALE_HESSIAN"].endswith("ENABLE"),
    )


def _check_size(data: TrainingSet, topology: Topology, solver: Solver) -> None:
    n_copies = 2 * min(solver.depth, solver.stop.iterations) + 20
    if 8 * n_copies * topology.n_weights > data.memory_budget:
        raise MemoryError(
            f"Training {topology.n_weights:,} weights takes more than OML_MEMORY_LIMIT allows. "
            "Raise it, or lower NNET_NODES_PER_LAYER or LBFGS_HISTORY_DEPTH."
        )


def _check_held_aside(data: TrainingSet, loss: Loss) -> None:
    n_held = int(loss.is_held(data.sample.keys).sum())
    if loss.held_share and n_held in (0, data.sample.n_rows):
        raise ValueError(
            f"NNET_HELDASIDE_RATIO={loss.held_share:g} holds aside {n_held:,} of "
            f"{data.sample.n_rows:,} rows. Change it, or use {L2}."
        )


def _importance(network: NetworkEstimator, data: TrainingSet) -> np.ndarray:
    """How far each predictor's contribution to a row's own class, or quantity, is from 0."""
    rows = data.sample.take(np.argsort(data.sample.keys, kind="stable")[:_IMPORTANCE_ROWS])
    outputs = rows.labels if data.classes else np.zeros(rows.n_rows, np.int32)
    importance, features = np.zeros(network.n_features), list(network.features)
    importance[features] = np.abs(network.contributions(rows.values[features], outputs)).mean(1)
    return importance


def _statistics(search: Search) -> dict[str, Any]:
    return {
        "CONVERGED": "YES" if search.converged else "NO",
        "ITERATIONS": search.iterations,
        "LOSS_VALUE": search.best.sums.loss / search.best.sums.weight,
    }
