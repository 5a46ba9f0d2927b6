"""Evaluates a fitted model. Its rows are scored once, into a table that goes with the call."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeGuard

from oml.core.frame import DataFrame
from oml.core.names import spelling_of
from oml.evaluation import checks, identity
from oml.evaluation.binary import BinaryReport
from oml.evaluation.cases import Cases, Column
from oml.evaluation.classify import Question, classify
from oml.evaluation.explaining import Explainer
from oml.evaluation.frames import (
    ColumnLike,
    cases_of,
    checked_threshold,
    column,
    context_of,
    refuse,
)
from oml.evaluation.labels import find_class
from oml.evaluation.probe import Subject
from oml.evaluation.regress import regress
from oml.evaluation.report import Context, Report
from oml.fitted.classifier import Classifier
from oml.fitted.model import Columns, Function, Model
from oml.training.matching import as_frame, predictor_columns, unfamiliar_values


class PublicModel(Protocol):
    """What evaluation needs of the model classes, which sit above it."""

    @property
    def _title(self) -> str: ...

    @property
    def _fitted(self) -> Model: ...

    @property
    def _classifier(self) -> Classifier: ...


def is_model(given: Any) -> TypeGuard[PublicModel]:
    # Of the type, since a model that is not fitted raises when it is asked.
    return hasattr(type(given), "_classifier")


def not_a_model(given: Any) -> TypeError:
    kind = f"the class {given.__name__}" if isinstance(given, type) else type(given).__name__
    return TypeError(f"Expected an oml model that predicts, such as oml.rf(); got {kind}.")


def evaluate_model(
    model: PublicModel,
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
    scores = scores_of(fitted, predictors) if isinstance(fitted, Classifier) else []
    prediction = Column("PREDICTION", fitted.prediction(fitted.outputs(predictors)))
    case_id = own_id(fitted, x) if case_id is None else case_id
    cases = cases_of(x, y, prediction, scores, weight, by, case_id)
    context = context_of(cases, model._title).warned(unfamiliar_values(fitted, x, predictors))
    doubts = [*doubts_about(fitted, x, case_id, cases), *context.doubts]
    context = replace(context, doubts=doubts, importance=fitted.importance)
    report = judge([fitted], cases, context, positive, threshold, cost_matrix)

    shown = None
    if isinstance(report, BinaryReport) and isinstance(fitted, Classifier):
        shown = find_class(report.positive, fitted.classes)
    parts = (None if part is None else column(x, part, "") for part in (y, case_id, weight))
    explainer = Explainer(Subject(fitted, x, predictors, *parts), shown)
    report._context = replace(report._context, explain=explainer)
    return report


def judge(
    models: Sequence[Model],
    cases: Cases,
    context: Context,
    positive: Any,
    threshold: float | None,
    cost_matrix: Any,
) -> Report:
    """The report on cases that a model scored, or that each fold's model scored a part of."""
    classes, counts = classes_of(models)
    if not classes:
        refuse_for_regression(positive, threshold, cost_matrix)
        return regress(cases, context)
    unusual = sought_class(models[0])
    positive = unusual if positive is None else positive
    # The model's costs say nothing of one class against several.
    if cost_matrix is None and (positive is None or len(classes) == 2):
        cost_matrix = _own_costs(models) or None
    report = classify(cases, Question(positive, threshold, cost_matrix, classes, counts), context)
    if unusual is not None and isinstance(report, BinaryReport):
        sizes = report.confusion.sum(axis=1)
        share = sizes.iloc[find_class(unusual, list(sizes.index)) or 0] / sizes.sum()
        report.warnings[:0] = checks.mostly_unusual(cases.target.name, share)
    return report


def refuse_for_regression(positive: Any, threshold: float | None, cost_matrix: Any) -> None:
    refuse("for a regression", positive=positive, threshold=threshold, cost_matrix=cost_matrix)


def classes_of(models: Sequence[Model]) -> tuple[list[Any], list[int]]:
    """The classes that any of the models knows, and their rows in training."""
    counts: Counter[Any] = Counter()
    for model in (model for model in models if isinstance(model, Classifier)):
        # Each model spells a yes and a no as most of its own rows did.
        known = list(counts) if len(counts) == len(model.classes) == 2 else []
        for label, count in zip(model.classes, model.class_counts, strict=True):
            same = find_class(label, known) if known else None
            counts[label if same is None else known[same]] += count
    return list(counts), list(counts.values())


def _own_costs(models: Sequence[Model]) -> dict[tuple[Any, Any], float]:
    costs: dict[tuple[Any, Any], float] = {}
    for model in models:
        if isinstance(model, Classifier) and model.costs:
            cells = itertools.product(model.classes, repeat=2)
            costs.update(zip(cells, itertools.chain(*model.costs), strict=True))
    return costs


def scores_of(fitted: Model, predictors: Columns) -> list[Column]:
    """Each class's probability, or the predicted number."""
    names = fitted.probability_names if isinstance(fitted, Classifier) else ["PREDICTION"]
    return [Column(*pair) for pair in zip(names, fitted.outputs(predictors), strict=True)]


def sought_class(fitted: Model) -> int | None:
    """A detector of anomalies looks for the class 0, although 1 is usually the positive one."""
    return 0 if fitted.function is Function.ANOMALY_DETECTION else None


def own_id(fitted: Model, x: DataFrame) -> str | None:
    return fitted.case_id and spelling_of(fitted.case_id, x.columns)


def doubts_about(
    fitted: Model, x: DataFrame, case_id: ColumnLike | None, cases: Cases | None = None
) -> list[str]:
    """What fitting found suspect, and whether the model was trained on these cases.

    `cases` hold `case_id`, and spare the work of making `x` again.
    """
    name = own_id(fitted, x) or case_id
    if fitted.sketch is None or name is None:
        return list(fitted.warnings)
    rows, ids = x._rows, column(x, name, "case id").expr
    if cases and cases.case_id and case_id is not None and ids is column(x, case_id, "").expr:
        rows, ids = cases.rows, cases.case_id.expr
    return [*fitted.warnings, *identity.trained_on(x._engine, rows, ids, fitted.sketch)]
