"""Evaluates a fitted model. Its rows are scored once, into a table that goes with the call."""

import itertools
from dataclasses import replace
from typing import Any, Protocol

from oml.core.frame import DataFrame
from oml.core.names import spelling_of
from oml.evaluation import identity
from oml.evaluation.cases import Column
from oml.evaluation.classify import Question, classify
from oml.evaluation.frames import ColumnLike, cases_of, checked_threshold, column, context_of
from oml.evaluation.report import Report
from oml.fitted.classifier import Classifier, Columns
from oml.training.matching import as_frame, predictor_columns, unfamiliar_values


class Model(Protocol):
    """What evaluation needs of the model classes, which sit above it."""

    @property
    def _title(self) -> str: ...

    @property
    def _fitted(self) -> Classifier: ...


def evaluate_model(
    model: Model,
    x: DataFrame,
    y: ColumnLike,
    positive: Any = None,
    threshold: float | None = None,
    weight: ColumnLike | None = None,
    by: ColumnLike | None = None,
    case_id: ColumnLike | None = None,
    cost_matrix: Any = None,
) -> Report:
    """Score `x`, and judge the result against `y`. The options are those of `oml.evaluate`.

    With no `threshold`, the confusion matrix is that of the model's own predictions. `case_id`
    and `cost_matrix` default to the model's.

    >>> model.evaluate(test, "CHURN", by="REGION").to_html("churn.html")
    """
    fitted, x = model._fitted, as_frame(x)
    threshold = None if threshold is None else checked_threshold(threshold)
    predictors = predictor_columns(fitted, x)
    scores = scores_of(fitted, predictors)
    prediction = Column("PREDICTION", fitted.prediction([score.expr for score in scores]))
    case_id = _own_id(fitted, x) if case_id is None else case_id
    # The model's costs say nothing of one class against several.
    if cost_matrix is None and fitted.costs and (positive is None or len(fitted.classes) == 2):
        cells = itertools.product(fitted.classes, repeat=2)
        cost_matrix = dict(zip(cells, itertools.chain(*fitted.costs), strict=True))
    cases = cases_of(x, y, prediction, scores, weight, by, case_id)
    context = context_of(cases, model._title).warned(unfamiliar_values(fitted, x, predictors))
    doubts = [*doubts_about(fitted, x, case_id), *context.doubts]
    question = Question(positive, threshold, cost_matrix, fitted.classes, fitted.class_counts)
    return classify(cases, question, replace(context, doubts=doubts, importance=fitted.importance))


def scores_of(fitted: Classifier, predictors: Columns) -> list[Column]:
    probabilities = fitted.probabilities(predictors)
    return [Column(*pair) for pair in zip(fitted.probability_names, probabilities, strict=True)]


def _own_id(fitted: Classifier, x: DataFrame) -> str | None:
    return fitted.case_id and spelling_of(fitted.case_id, x.columns)


def doubts_about(fitted: Classifier, x: DataFrame, case_id: ColumnLike | None) -> list[str]:
    """What fitting found suspect, and whether the model was trained on these cases."""
    ids = _own_id(fitted, x) or case_id
    if fitted.sketch is None or ids is None:
        return list(fitted.warnings)
    return [*fitted.warnings, *identity.trained_on(x, column(x, ids, "case id"), fitted.sketch)]
