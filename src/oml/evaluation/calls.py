"""`evaluate`, for any scores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from oml.core.frame import DataFrame
from oml.evaluation.cases import FIRST_ROWS, Cases, Column
from oml.evaluation.classify import DEFAULT_THRESHOLD, Question, classify
from oml.evaluation.frames import (
    ColumnLike,
    cases_of,
    checked_frame,
    checked_threshold,
    column,
    context_of,
    refuse,
)
from oml.evaluation.labels import SCORE_PREFIX
from oml.evaluation.regress import regress
from oml.evaluation.report import Report
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type

Task = Literal["classification", "regression"]

# With more distinct whole numbers than this, a target is taken as a quantity.
MOST_NUMBERED_CLASSES = 50


def evaluate(
    frame: DataFrame,
    target: ColumnLike,
    score: ColumnLike | Mapping[Any, ColumnLike] | None = None,
    prediction: ColumnLike | None = None,
    positive: Any = None,
    threshold: float = DEFAULT_THRESHOLD,
    weight: ColumnLike | None = None,
    by: ColumnLike | None = None,
    case_id: ColumnLike | None = None,
    cost_matrix: Any = None,
    task: Task | None = None,
) -> Report:
    """Judge scores or predictions against the actual values, exactly and over all rows.

    target : the column of actual values
    score : a column that is higher for the positive class, or a dict of each class's column
    prediction : the column of predicted classes or numbers. Without one, a row is predicted
        positive when its score is above `threshold`
    positive : the positive class, unless it is 1, True, a yes, or in the score's name
    weight : a column of weights; whole numbers count as repeated rows
    by : a column whose values are segments, each with a report of its own
    case_id : a column of ids, to check for repeats
    cost_matrix : {"fp": cost, "fn": cost}, {(actual, predicted): cost} or OML4Py's cost table
    task : whether a target of numbers holds classes or a quantity, if that is guessed wrongly

    With neither `score` nor `prediction`, the columns PREDICTION and PROBABILITY_OF_<class>
    are used.

    >>> report = oml.evaluate(scored, "CHURN", score="PROBABILITY_OF_1", by="REGION")
    >>> report.metrics["auc"], report.intervals["auc"]
    >>> report.to_html("churn.html")
    """
    frame = checked_frame(frame)
    check_task(task)
    if score is None and prediction is None:
        score, prediction = _usual_columns(frame)
    scored = list(score) if isinstance(score, Mapping) else []
    given = score.values() if isinstance(score, Mapping) else [] if score is None else [score]
    scores = [column(frame, one, "score") for one in given]
    predicted = None if prediction is None else column(frame, prediction, "prediction")
    cut = None if checked_threshold(threshold) == DEFAULT_THRESHOLD else float(threshold)
    if predicted is not None:
        refuse("with prediction=, which already says what is flagged", threshold=cut)
    elif isinstance(score, Mapping):
        if len(scores) < 2:
            raise ValueError("A dict of scores needs each class's column. Pass a lone one bare.")
        if positive is None and len(scores) > 2:
            winner = fn.index_of_greatest([one.as_number("score").expr for one in scores])
            predicted = Column("the best score", fn.element(scored, winner))

    cases = cases_of(frame, target, predicted, scores, weight, by, case_id)
    source = f"score {scores[0].name}" if len(scores) == 1 else "scores of each class"
    if predicted is not None and not scores:
        source = f"prediction {predicted.name}"
    context = context_of(cases, source)
    only_for_classes = {"score": score, "positive": positive, "cost_matrix": cost_matrix}
    if task is None and all(value is None for value in only_for_classes.values()):
        task = _guess_task(cases)
    if task == "regression":
        refuse("for a numeric target, which takes prediction=", **only_for_classes)
        return regress(cases, context)
    return classify(cases, Question(positive, cut, cost_matrix, scored), context)


def check_task(task: Any) -> None:
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task is {task!r}. Use 'classification' or 'regression'.")


def _usual_columns(frame: DataFrame) -> tuple[Any, str | None]:
    scores = {
        name.removeprefix(SCORE_PREFIX): name
        for name in frame.columns
        if name.startswith(SCORE_PREFIX)
    }
    prediction = "PREDICTION" if "PREDICTION" in frame else None
    if not scores and prediction is None:
        raise ValueError("There is nothing to evaluate. Name a column as score= or prediction=.")
    return (scores if len(scores) > 1 else next(iter(scores.values()), None)), prediction


def _guess_task(cases: Cases) -> Task:
    assert cases.prediction is not None
    actual, predicted = cases.target.expr, cases.prediction.expr
    if not predicted.type.is_number or actual.type.family is not predicted.type.family:
        return "classification"
    if has_fractions(cases, actual):
        return "regression"
    n_values, odd_predictions = count_values(cases), has_fractions(cases, predicted)
    if odd_predictions and n_values == 2:
        raise ValueError(
            f"The target {cases.target.name!r} has two classes, but {cases.prediction.name!r} "
            "holds fractions. Pass it as score=, or pass task='regression'."
        )
    is_quantity = odd_predictions or n_values > MOST_NUMBERED_CLASSES
    return "regression" if is_quantity else "classification"


def has_fractions(cases: Cases, numbers: Expr) -> bool:
    if numbers.type is not Type.FLOAT:
        return False
    odd = cases.rows.where(fn.compare(numbers, "<>", fn.floor(numbers)))
    return bool(cases.engine.count(replace(odd, key=(), order=()).limit(1)))


def count_values(cases: Cases) -> int:
    """The target's distinct values. Past `MOST_NUMBERED_CLASSES`, it may not count them all."""
    count = [fn.aggregate("count_distinct", cases.target.expr)]
    first = replace(cases.rows, key=(), order=()).limit(FIRST_ROWS)
    n_rows, n_values = cases.engine.aggregate(first, [fn.count_rows(), *count])
    if n_rows == FIRST_ROWS and n_values <= MOST_NUMBERED_CLASSES:
        [n_values] = cases.engine.aggregate(cases.rows, count)
    return n_values
