"""Gradient boosting, by the XGBoost library."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from oml.algo.classes import Settings
from oml.algo.details import Tables
from oml.algo.model import detail
from oml.algo.predictor import Predictor
from oml.algo.settings import setting_key
from oml.algo.xgb_settings import (
    RESPONSES,
    XGB_SETTINGS,
    bare,
    check_xgb_conflicts,
    library_parameters,
    objective_for,
    with_bare_keys,
)
from oml.core.names import as_names
from oml.fitted.boosted import BoostedEstimator, library
from oml.fitted.model import Fit, Function, Model
from oml.learn.linear import Design
from oml.training.boosting import boost, is_binned, narrowing_of, read_rows
from oml.training.class_weights import with_mean_weight_1
from oml.training.data import TrainingSet
from oml.training.design import NAME_COLUMNS, column_names, cut_off_values, design_of

_TREE_SHARES = {"GAIN": "total_gain", "COVER": "total_cover", "FREQUENCY": "weight"}
# The objectives whose fit follows the target's unit, and the power of it in their loss.
_DEGREES = {"reg:squarederror": 2, "reg:absoluteerror": 1, "reg:quantileerror": 1}
_LINEAR_METRICS = {"rmse", "mae", "quantile"}
# The library makes no split that gains under 1e-6, and its squares overflow at 1e38.
_SMALLEST_SPREAD, _LARGEST_SPREAD = 2.0**-5, 2.0**30
# So many times its spread from 0, a target keeps only four digits in float32.
_FAR = 1000


class xgb(Predictor):
    """XGBoost, for classes or a quantity. Its parameters go bare, or after `xgboost_`.

    >>> model = oml.xgb(num_round=100, max_depth=4).fit(train, "BOUGHT", case_id="CUST_ID")
    >>> model.importance
    """

    _algorithm = "xgb"
    _title = "XGBoost"
    _algo_name = "ALGO_XGBOOST"
    _functions = (Function.CLASSIFICATION, Function.REGRESSION)
    _own_settings = XGB_SETTINGS

    importance = detail("Importance", "Each predictor's share of the splits; or linear weights.")

    def set_params(self, **params: Any) -> Self:
        """Add to the settings, for the next fit. None takes a setting back to its default."""
        earlier = {bare(key): key for key in self._given}
        spelt = {}
        for key, value in params.items():
            name = bare(setting_key(key))
            spelt[earlier.pop(name, name if value is None else key)] = value
        return super().set_params(**spelt)

    def get_params(
        self, params: str | Iterable[str] | None = None, deep: bool = False
    ) -> dict[str, Any]:
        """The settings that you gave, or those in `params`; `deep` adds all the others."""
        if params is None:
            return super().get_params(deep=deep)
        given, get = {bare(key): key for key in self._given}, super().get_params
        names = {key: bare(key) for key in map(setting_key, as_names(params))}
        return {key: get(given.get(name, name)).popitem()[1] for key, name in names.items()}

    def _resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return super()._resolve(with_bare_keys(given))

    def _with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        taken = set(map(bare, given))
        defaults = super()._with_defaults({})
        return {key: value for key, value in defaults.items() if key not in taken} | dict(given)

    def _check(self, settings: Settings) -> None:
        super()._check(settings)
        check_xgb_conflicts(settings, self._function)
        library()

    def _train(self, data: TrainingSet, settings: Settings) -> Fit:
        data, n_classes = with_mean_weight_1(data), len(data.classes)
        objective = objective_for(settings, n_classes)
        parameters = library_parameters(settings, objective, n_classes, data.attributes)
        shift, scale = _target_unit(data, objective)
        parameters = _in_unit(parameters, shift, scale)
        is_linear = settings["BOOSTER"] == "gblinear"
        encoding = design_of(data, settings) if is_linear else narrowing_of(data)
        rows = read_rows(data, encoding, is_binned(parameters))
        if not n_classes:
            rows = rows._replace(labels=(rows.labels - shift) / scale)
        booster, metrics = boost(data, rows, parameters, settings["NUM_ROUND"])
        if isinstance(encoding, Design):
            importance, table = _linear_importance(booster, data, encoding, scale)
        else:
            importance, table = _tree_importance(booster, data)
        stored = np.frombuffer(booster.save_raw("ubj"), np.uint8)
        return Fit(
            BoostedEstimator(stored, encoding, RESPONSES[objective], (shift, scale), importance),
            {name: value * scale for name, value in metrics.items()},
            {} if settings["OBJECTIVE"] else {"objective": objective},
            {"importance": table},
            cut_off_values(encoding, data) if isinstance(encoding, Design) else (),
        )

    def _detail_tables(self, model: Model) -> Tables:
        return {"Importance": pd.DataFrame(model.fit.facts["importance"])}

    def _own_views(self, model: Model) -> Tables:
        return {"I": self._detail_tables(model)["Importance"]}


def _target_unit(data: TrainingSet, objective: str) -> tuple[float, float]:
    """A shift and a scale for a target that float32 would blur. Any other is left as it is."""
    if objective not in _DEGREES:
        return 0.0, 1.0
    halves = data.sample.labels / 2
    middle = float(np.sort(halves)[len(halves) // 2])
    spread = math.fsum(np.abs(halves - middle) / len(halves))
    fits = not spread or _SMALLEST_SPREAD < spread < _LARGEST_SPREAD
    return (
        2 * middle if abs(middle) > _FAR * spread else 0.0,
        1.0 if fits else math.ldexp(1, math.frexp(spread)[1]),
    )


def _in_unit(parameters: dict[str, Any], shift: float, scale: float) -> dict[str, Any]:
    """The parameters that mean, for (target - shift) / scale, what these mean for the target."""
    if (shift, scale) == (0, 1):
        return parameters
    if others := set(parameters.get("eval_metric", ())) - _LINEAR_METRICS:
        raise ValueError(
            f"The target's values are too large, small or close for eval_metric={min(others)!r}. "
            "Use rmse or mae."
        )
    degree, changed = _DEGREES[parameters["objective"]], dict(parameters)
    for name, power in (("gamma", 2), ("alpha", 1), ("max_delta_step", 1)):
        if name in changed and degree == 2:
            changed[name] = min(changed[name] / scale / scale ** (power - 1), 1e38)
    if "base_score" in changed:
        changed["base_score"] = (changed["base_score"] - shift) / scale
    return changed


def _tree_importance(booster: Any, data: TrainingSet) -> tuple[np.ndarray, dict[str, list[Any]]]:
    table: dict[str, list[Any]] = {
        "ATTRIBUTE_NAME": [attribute.name for attribute in data.attributes],
        "ATTRIBUTE_SUBNAME": [attribute.subname for attribute in data.attributes],
        "ATTRIBUTE_VALUE": [None] * len(data.attributes),
    }
    for column, kind in _TREE_SHARES.items():
        found = booster.get_score(importance_type=kind)
        sizes = np.array([found.get(f"f{at}", 0.0) for at in range(len(data.attributes))])
        table[column] = (sizes / (sizes.sum() or 1)).tolist()
    gains = np.array(table["GAIN"])
    order = np.argsort(-gains, kind="stable")
    return np.maximum(gains, 0), {name: [own[at] for at in order] for name, own in table.items()}


def _linear_importance(
    booster: Any, data: TrainingSet, design: Design, scale: float
) -> tuple[np.ndarray, dict[str, list[Any]]]:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    weights = scale * np.reshape(model["weights"], (design.n_columns, -1))[:-1]
    sizes = np.abs(weights).max(axis=1) * design.deviations[1:]
    classes = data.classes[-weights.shape[1] :] or (None,)
    rows = [
        (*names, label, weight)
        for names, own in zip(column_names(design, data.attributes)[1:], weights, strict=True)
        for label, weight in zip(classes, own.tolist(), strict=True)
    ]
    columns = map(list, zip(*rows, strict=True))
    table = dict(zip([*NAME_COLUMNS, "TARGET_VALUE", "WEIGHT"], columns, strict=True))
    return np.bincount(design.column_features[1:], sizes, design.n_features), table
