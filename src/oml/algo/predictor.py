"""Scoring and explaining, for every algorithm that predicts."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oml.algo import details
from oml.algo.learner import Learner
from oml.core.frame import DataFrame
from oml.core.names import listed
from oml.core.vector import Vector
from oml.core.warning import warn
from oml.engines.base import Engine
from oml.evaluation import Report, evaluate_model
from oml.evaluation.labels import find_class
from oml.fitted.classifier import Classifier
from oml.fitted.standalone_sql import scoring_sql
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.plan import Rows
from oml.training.examples import MAX_CLASSES, Named, class_counts
from oml.training.matching import (
    as_frame,
    as_quantity,
    count_unscored,
    predictor_columns,
    target_column,
    unfamiliar_values,
)

_DEFAULT_REASONS = 5
_MOST_COLUMNS = 1000


class Predictor(Learner):
    # `predict_proba` gives columns for this many classes at most: the commonest in training.
    pivot_limit = MAX_CLASSES

    @property
    def _classifier(self) -> Classifier:
        model = self._fitted
        if not isinstance(model, Classifier):
            raise ValueError("A regression model has no classes or probabilities. Use predict.")
        return model

    @property
    def classes(self) -> list[Any]:
        return list(self._classifier.classes)

    @property
    def cost_matrix(self) -> DataFrame | None:
        """The costs that `predict` goes by, a row for each pair of classes; None without costs."""
        model = self._classifier
        return None if model.costs is None else details.as_proxy(model, "Costs", details.costs)

    @property
    def base_rates(self) -> dict[Any, float]:
        """Each class's probability before any predictor is seen. See `contributions`.

        A regression model has one entry, under None.
        """
        model = self._fitted
        if model.parts:
            raise ValueError("Each partition has base rates of its own. See model.partition(name).")
        classes = model.classes if isinstance(model, Classifier) else [None]
        return dict(zip(classes, model.estimator.base_rates.tolist(), strict=True))

    def predict(
        self,
        x: DataFrame,
        supplemental_cols: Vector | None = None,
        proba: bool = False,
        topN_attrs: bool | int = False,
    ) -> DataFrame:
        """The supplemental columns and PREDICTION; with `proba`, also a class's PROBABILITY.

        `topN_attrs` (True means 5) adds NAME_1, VALUE_1, WEIGHT_1 and so on: the predictors that
        add most to that probability, or to the predicted number. As in OML4Py these are text;
        see `contributions`.
        """
        model, x = self._fitted, as_frame(x)
        if proba not in (True, False, None):
            raise TypeError(f"proba must be True or False; got {proba!r}.")
        columns = predictor_columns(model, x)
        outputs = model.outputs(columns)
        index = model.predicted_index(outputs)
        scored = {"PREDICTION": model.prediction(outputs)}
        if proba and isinstance(model, Classifier):
            scored["PROBABILITY"] = fn.choose(index, outputs)
        if topN_attrs:
            count = _count(_DEFAULT_REASONS if topN_attrs is True else topN_attrs, "topN_attrs")
            for slot, reason in enumerate(model.reasons(columns, index, count), 1):
                scored[f"NAME_{slot}"], scored[f"VALUE_{slot}"] = reason.name, reason.value
                scored[f"WEIGHT_{slot}"] = fn.as_display_text(reason.weight)
        if model.parts:
            scored["PARTITION_NAME"] = model.partition_name(columns)
        result = _beside(x, supplemental_cols, scored)
        if model.parts and topN_attrs:
            # OML4Py then puts it first.
            return result._frame([result._items[-1], *result._items[:-1]])
        return result

    def predict_proba(
        self, x: DataFrame, supplemental_cols: Vector | None = None, topN: int | None = None
    ) -> DataFrame:
        """The supplemental columns and PROBABILITY_OF_<class> for each class.

        With `topN`, instead the likeliest classes and their probabilities: TOP_1, TOP_1_VAL...
        """
        model, x = self._classifier, as_frame(x)
        left: Sequence[Expr] = model.outputs(predictor_columns(model, x))
        if topN is None:
            commonest = np.argsort(np.negative(model.class_counts), kind="stable")
            shown = sorted(commonest[: _count(self.pivot_limit, "pivot_limit")])
            names = model.probability_names
            return _beside(x, supplemental_cols, {names[i]: left[i] for i in shown})
        scored, first = {}, left[0]
        for slot in range(1, min(_count(topN, "topN"), len(left)) + 1):
            best = fn.index_of_greatest(left)
            scored[f"TOP_{slot}"] = model.where_scored(model.label(best), first)
            scored[f"TOP_{slot}_VAL"] = model.where_scored(fn.greatest(*left), first)
            left = tuple(fn.case([(fn.compare(best, "=", i), -1.0)], p) for i, p in enumerate(left))
        return _beside(x, supplemental_cols, scored)

    def contributions(
        self, x: DataFrame, of_class: Any = None, supplemental_cols: Vector | None = None
    ) -> DataFrame:
        """CONTRIBUTION_OF_<predictor>: with `base_rates[of_class]`, they sum to its probability.

        A regression model takes no class, and they sum to its prediction.
        """
        model, x = self._fitted, as_frame(x)
        index: int | None = 0
        if isinstance(model, Classifier) or of_class is not None:
            index = find_class(of_class, self.classes)
        if index is None and of_class is None:
            raise ValueError(f"Give of_class: one of the classes {listed(self.classes)}.")
        if index is None:
            raise ValueError(f"{of_class!r} is not one of the classes {listed(self.classes)}.")
        found = model.contributions(predictor_columns(model, x), fn.constant(index))
        return _beside(x, supplemental_cols, {f"CONTRIBUTION_OF_{n}": c for n, c in found.items()})

    def score(self, x: DataFrame, y: Any) -> np.float64:
        """On the rows that have a label: the accuracy, to six decimals, or R squared."""
        model, x = self._fitted, as_frame(x)
        target = target_column(x, y)
        columns = predictor_columns(model, x)
        outputs, rows = model.outputs(columns), x._rows
        if n_unscored := count_unscored(model, x, columns):
            rows = rows.where(fn.not_null(model.partition(columns)))
            if not x._engine.count(rows):
                raise ValueError("No row is in a partition that training saw, so none has a score.")
            warn(f"Rows of a partition that training did not see are left out: {n_unscored:,}.")
        if isinstance(model, Classifier):
            return _accuracy(x._engine, rows, target, model, model.predicted_index(outputs))
        return _r_squared(x._engine, rows, target, outputs[0])

    def check(self, x: DataFrame) -> list[str]:
        """Sentences on predictors that are empty, or hold unknown values, unusually often.

        `predict` runs no query, so it cannot tell. Reports, campaigns and commands call this.
        """
        model, x = self._fitted, as_frame(x)
        return unfamiliar_values(model, x, predictor_columns(model, x))

    def evaluate(self, x: DataFrame, y: Any, **options: Any) -> Report:
        """A `Report` on rows that the model has not seen. It takes `oml.evaluate`'s options."""
        return evaluate_model(self, x, y, **options)

    def to_sql(self, table: str, dialect: str = "duckdb", schema: str | None = None) -> str:
        """A SELECT of the table's columns, PREDICTION and any probabilities, in plain SQL."""
        if not isinstance(table, str):
            raise TypeError(f"table must be the name of a table; got a {type(table).__name__}.")
        return scoring_sql(self._fitted, table, schema, dialect)


def _accuracy(
    engine: Engine, rows: Rows, target: Named, model: Classifier, predicted: Expr
) -> np.float64:
    name, actual = target
    counts = class_counts(engine, rows, target)
    _warn_of_unlabelled(name, counts.pop(None, 0))
    places = [find_class(label, model.classes) for label in counts]
    if all(place is None for place in places):
        raise ValueError(f"No row has one of the classes {listed(model.classes)} in {name!r}.")
    right = fn.compare(fn.element(places, fn.index_in(actual, list(counts))), "=", predicted)
    n_right = engine.count(rows.where(right))
    return np.float64(round(n_right / sum(counts.values()), 6))


def _r_squared(engine: Engine, rows: Rows, target: Named, predicted: Expr) -> np.float64:
    name, actual = target[0], as_quantity(target)
    error = fn.subtract(actual, predicted)
    labelled = fn.case([(fn.not_null(predicted), actual)])
    n_unlabelled, n_rows, spread, squares = engine.aggregate(
        rows,
        [
            fn.count_where(fn.is_null(actual)),
            fn.aggregate("count", labelled),
            fn.aggregate("std", labelled),
            fn.aggregate("sum", fn.multiply(error, error)),
        ],
    )
    _warn_of_unlabelled(name, n_unlabelled)
    if not spread or np.isnan(spread):
        warn(f"R squared is undefined: it needs finite values in {name!r}, and two that differ.")
        return np.float64(np.nan)
    return np.float64(1 - squares / (spread**2 * (n_rows - 1)))


def _warn_of_unlabelled(name: str, count: int) -> None:
    if count:
        warn(f"Rows with no value in {name!r} are left out of the score: {count:,}.")


def _count(value: Any, argument: str) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= _MOST_COLUMNS:
        raise ValueError(
            f"{argument} must be a whole number from 1 to {_MOST_COLUMNS}; got {value!r}."
        )
    return int(value)


def _beside(x: DataFrame, supplemental: Vector | None, outputs: Mapping[str, Expr]) -> DataFrame:
    kept = [] if supplemental is None else x._aligned(supplemental, "supplemental_cols")
    if clashes := [name for name, _ in kept if name in outputs]:
        raise ValueError(f"The data has {listed(clashes)} already. Rename it, or leave it out.")
    return x._frame([*kept, *outputs.items()])
