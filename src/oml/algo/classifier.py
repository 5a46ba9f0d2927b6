"""Fitting and scoring, for every classification algorithm."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from oml.algo.model import odmModel
from oml.algo.shared_settings import check_conflicts
from oml.core.frame import DataFrame
from oml.core.methods import sync
from oml.core.names import folded, listed
from oml.core.vector import Vector
from oml.core.warning import warn
from oml.evaluation import Report, evaluate_model
from oml.evaluation.costs import read_costs
from oml.evaluation.labels import find_class
from oml.fitted.classifier import Classifier
from oml.fitted.estimator import Estimator
from oml.fitted.standalone_sql import scoring_sql
from oml.progress import Progress
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.store import models
from oml.training.checks import doubts
from oml.training.examples import Examples, class_counts, find_examples
from oml.training.matching import as_frame, predictor_columns, target_column, unfamiliar_values
from oml.training.preparation import Prepared, prepare

_DEFAULT_REASONS = 5
_MAX_REASONS = 1000

Settings = Mapping[str, Any]
Weights = tuple[float, ...] | None


class ClassifierModel(odmModel):
    _mining_function = "CLASSIFICATION"

    def _train(
        self, prepared: Prepared, settings: Settings, class_weights: Weights, progress: Progress
    ) -> Estimator:
        raise NotImplementedError

    def fit(
        self,
        x: DataFrame,
        y: Any,
        model_name: str | None = None,
        cost_matrix: DataFrame | pd.DataFrame | None = None,
        case_id: str | None = None,
        ctx_settings: None = None,
    ) -> Self:
        """Learn to tell `y`, a series or the name of a column, from the other columns of `x`.

        `model_name` stores the model in the database. `case_id` names a column that is no
        predictor, and makes the model independent of the order of the rows. With a
        `cost_matrix`, in the columns ACTUAL_TARGET_VALUE, PREDICTED_TARGET_VALUE and COST,
        `predict` picks the class of least expected cost. If it fails, the model is unchanged.
        """
        if ctx_settings:
            raise NotImplementedError("Free text (ctx_settings) is not built yet.")
        settings = self._resolve(self._given)
        check_conflicts(settings)
        x = as_frame(x)
        if model_name is not None:
            models.check_free(x._engine, model_name)
        with Progress("Looking at the data") as progress:
            examples = _examples(x, y, case_id, settings)
            model = self._classifier(examples, settings, cost_matrix, progress)
        if model_name is not None:
            models.add(x._engine, model_name, model)
        self._adopt(model_name, model)
        for sentence in (*examples.warnings, *model.warnings):
            warn(sentence)
        return self

    def _classifier(
        self, examples: Examples, settings: Settings, cost_matrix: Any, progress: Progress
    ) -> Classifier:
        costs = _costs(cost_matrix, settings["CLAS_COST_TABLE_NAME"], examples.classes)
        weights = None
        if settings["CLAS_WEIGHTS_BALANCED"] == "ON":
            even_count = examples.n_rows / len(examples.classes)
            weights = tuple(even_count / count for count in examples.class_counts)
        fill = settings["ODMS_MISSING_VALUE_TREATMENT"] == "ODMS_MISSING_VALUE_MEAN_MODE"
        prepared = prepare(examples, settings["CLAS_MAX_SUP_BINS"], fill)
        estimator = self._train(prepared, settings, weights, progress)
        return Classifier(
            algorithm=self._algorithm,
            settings=self.settings,
            target=examples.target[0],
            classes=examples.classes,
            class_counts=examples.class_counts,
            class_weights=weights,
            costs=costs,
            case_id=examples.case_id and examples.case_id[0],
            attributes=prepared.attributes,
            warnings=tuple(doubts(prepared, estimator.importance)),
            sketch=prepared.sketch(),
            estimator=estimator,
        )

    @property
    def classes(self) -> list[Any]:
        return list(self._fitted.classes)

    @property
    def base_rates(self) -> dict[Any, float]:
        """Each class's probability before any predictor is seen. See `contributions`."""
        return dict(zip(self.classes, self._fitted.estimator.base_rates.tolist(), strict=True))

    def predict(
        self,
        x: DataFrame,
        supplemental_cols: Vector | None = None,
        proba: bool = False,
        topN_attrs: bool | int = False,
    ) -> DataFrame:
        """The supplemental columns and PREDICTION; with `proba`, also its PROBABILITY.

        `topN_attrs` (True means 5) adds NAME_1, VALUE_1, WEIGHT_1 and so on: the predictors that
        add most to that probability. As in OML4Py these are text; see `contributions`.
        """
        model, x = self._fitted, as_frame(x)
        columns = predictor_columns(model, x)
        probabilities = model.probabilities(columns)
        index = model.predicted_index(probabilities)
        outputs = {"PREDICTION": model.label(index)}
        if proba:
            outputs["PROBABILITY"] = fn.choose(index, probabilities)
        if topN_attrs:
            count = _count(_DEFAULT_REASONS if topN_attrs is True else topN_attrs, "topN_attrs")
            for slot, reason in enumerate(model.reasons(columns, index, count), 1):
                outputs[f"NAME_{slot}"], outputs[f"VALUE_{slot}"] = reason.name, reason.value
                outputs[f"WEIGHT_{slot}"] = fn.as_display_text(reason.weight)
        return _beside(x, supplemental_cols, outputs)

    def predict_proba(
        self, x: DataFrame, supplemental_cols: Vector | None = None, topN: int | None = None
    ) -> DataFrame:
        """The supplemental columns and PROBABILITY_OF_<class> for each class.

        With `topN`, instead the likeliest classes and their probabilities: TOP_1, TOP_1_VAL...
        """
        model, x = self._fitted, as_frame(x)
        left = model.probabilities(predictor_columns(model, x))
        if topN is None:
            return _beside(
                x, supplemental_cols, dict(zip(model.probability_names, left, strict=True))
            )
        outputs = {}
        for slot in range(1, min(_count(topN, "topN"), len(left)) + 1):
            best = fn.index_of_greatest(left)
            outputs[f"TOP_{slot}"], outputs[f"TOP_{slot}_VAL"] = (
                model.label(best),
                fn.greatest(*left),
            )
            left = tuple(fn.case([(fn.compare(best, "=", i), -1.0)], p) for i, p in enumerate(left))
        return _beside(x, supplemental_cols, outputs)

    def contributions(
        self, x: DataFrame, of_class: Any, supplemental_cols: Vector | None = None
    ) -> DataFrame:
        """CONTRIBUTION_OF_<predictor>: with `base_rates[of_class]`, they sum to its probability."""
        model, x = self._fitted, as_frame(x)
        index = find_class(of_class, model.classes)
        if index is None:
            raise ValueError(f"{of_class!r} is not one of the classes {listed(model.classes)}.")
        found = model.contributions(predictor_columns(model, x), fn.constant(index))
        return _beside(x, supplemental_cols, {f"CONTRIBUTION_OF_{n}": c for n, c in found.items()})

    def score(self, x: DataFrame, y: Any) -> np.float64:
        """The accuracy, to six decimals, on the rows that have a label."""
        model, x = self._fitted, as_frame(x)
        name, actual = target_column(x, y)
        counts = class_counts(x._engine, x._rows, (name, actual))
        if unlabelled := counts.pop(None, 0):
            warn(f"Rows with no value in {name!r} are left out of the score: {unlabelled:,}.")
        places = [find_class(label, model.classes) for label in counts]
        if all(place is None for place in places):
            raise ValueError(f"No row has one of the classes {listed(model.classes)} in {name!r}.")
        predicted = model.predicted_index(model.probabilities(predictor_columns(model, x)))
        right = fn.compare(fn.element(places, fn.index_in(actual, list(counts))), "=", predicted)
        n_right = x._engine.count(x._rows.where(right))
        return np.float64(round(n_right / sum(counts.values()), 6))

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
        """A SELECT of the table's columns, PREDICTION and the probabilities, in plain SQL."""
        return scoring_sql(self._fitted, table, schema, dialect)


def _examples(x: DataFrame, y: Any, case_id: str | None, settings: Settings) -> Examples:
    target = target_column(x, y)
    if case_id is not None and not isinstance(case_id, str):
        raise TypeError(f"case_id must name a column of x; got a {type(case_id).__name__}.")
    identified = None if case_id is None else (case_id, x._column(case_id))
    predictors = {
        name: x._column(name)
        for name in sorted(
            set(x._names) - {target[0], case_id, *getattr(y, "_names", ())},
            key=lambda n: (folded(n), n),
        )
        if x._column(name) is not target[1]
    }
    size = settings["ODMS_SAMPLE_SIZE"]
    return find_examples(
        x._engine,
        x._rows,
        predictors,
        target,
        identified,
        complete_only=settings["ODMS_MISSING_VALUE_TREATMENT"] == "ODMS_MISSING_VALUE_DELETE_ROW",
        sample=size and (size, settings["ODMS_RANDOM_SEED"]),
    )


def _costs(
    matrix: Any, table: str | None, classes: Sequence[Any]
) -> tuple[tuple[float, ...], ...] | None:
    if table is not None:
        if matrix is not None:
            raise ValueError("Give cost_matrix= or CLAS_COST_TABLE_NAME, not both.")
        matrix = sync(table=table)
    if matrix is None:
        return None
    if not isinstance(matrix, DataFrame | pd.DataFrame):
        raise TypeError(
            "cost_matrix must be a frame of ACTUAL_TARGET_VALUE, PREDICTED_TARGET_VALUE and COST."
        )
    return tuple(map(tuple, read_costs(matrix, classes).tolist()))


def _count(value: Any, argument: str) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= _MAX_REASONS:
        raise ValueError(
            f"{argument} must be a whole number from 1 to {_MAX_REASONS}; got {value!r}."
        )
    return int(value)


def _beside(x: DataFrame, supplemental: Vector | None, outputs: Mapping[str, Expr]) -> DataFrame:
    kept = [] if supplemental is None else x._aligned(supplemental, "supplemental_cols")
    if clashes := [name for name, _ in kept if name in outputs]:
        raise ValueError(f"The data has {listed(clashes)} already. Rename it, or leave it out.")
    return x._frame([*kept, *outputs.items()])
