"""`compare`: several models, or columns of scores or predictions, on the same rows."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oml.core.frame import DataFrame
from oml.core.names import listed
from oml.core.series import Series
from oml.evaluation import checks, intervals
from oml.evaluation.binary import BinaryReport
from oml.evaluation.calls import (
    MOST_NUMBERED_CLASSES,
    Task,
    check_task,
    count_values,
    has_fractions,
)
from oml.evaluation.cases import Cases, Census, Column, take_census
from oml.evaluation.classify import Counted, Question, many_classes
from oml.evaluation.comparison import (
    AccuracyComparison,
    Comparison,
    ErrorComparison,
    Gap,
    RankingComparison,
)
from oml.evaluation.frames import ColumnLike, cases_of, checked_frame, column, context_of, refuse
from oml.evaluation.labels import SCORE_PREFIX, positive_class
from oml.evaluation.models import PublicModel, doubts_about, is_model, scores_of, sought_class
from oml.evaluation.pairing import paired_squares
from oml.evaluation.regress import regress, squared
from oml.evaluation.report import Context
from oml.fitted.classifier import Classifier
from oml.fitted.model import Model
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.training.matching import predictor_columns

MAX_COMPARED = 100


class _Entrant(NamedTuple):
    # A lone score or prediction, or a model's score of each class.
    scores: Sequence[Column]
    model: Model | None = None
    doubts: Sequence[str] = ()

    @property
    def classes(self) -> Sequence[Any]:
        return self.model.classes if isinstance(self.model, Classifier) else ()

    def about(self, name: Any, context: Context) -> Context:
        importance = self.model.importance if self.model else {}
        doubts = [*self.doubts, *context.doubts]
        return replace(context, source=str(name), doubts=doubts, importance=importance)


_Entrants = Mapping[Any, _Entrant]


def compare(
    frame: DataFrame,
    target: ColumnLike,
    models: Mapping[Any, PublicModel | ColumnLike] | Sequence[str],
    positive: Any = None,
    weight: ColumnLike | None = None,
    case_id: ColumnLike | None = None,
    task: Task | None = None,
) -> Comparison:
    """Rank models, each with a paired test against the best.

    Two classes, or one `positive` against the rest, go by AUC; more classes by accuracy; a
    quantity by RMSE. `models` maps names to fitted models, or to columns of scores or of predicted
    numbers; a list names columns. A row that lacks any of them is left out for all. The options
    are those of `oml.evaluate`.

    >>> oml.compare(test, "CHURN", {"forest": model, "last year's": "OLD_SCORE"}).table
    """
    frame = checked_frame(frame)
    check_task(task)
    if isinstance(models, list | tuple) and all(isinstance(name, str) for name in models):
        models = {name: name for name in models}
    if not isinstance(models, Mapping) or not 0 < len(models) <= MAX_COMPARED:
        raise ValueError(
            f"Give from 1 to {MAX_COMPARED} models, as a dict of names to models or score columns."
        )
    entrants = {name: _entrant(frame, one, case_id) for name, one in models.items()}
    task = _task_of_models(entrants, task)
    columns = [score for entrant in entrants.values() for score in entrant.scores]
    cases = cases_of(frame, target, None, columns, weight, None, case_id)
    context = context_of(cases, f"{len(entrants)} models compared")
    if task == "regression" or (task is None and positive is None and _is_quantity(cases)):
        refuse("for a numeric target", positive=positive)
        return _by_error(take_census(cases), entrants, context)
    counted = Counted(cases, extents=False)
    if positive is None and all(len(entrant.classes) > 2 for entrant in entrants.values()):
        return _by_accuracy(counted.census, entrants, context)
    return _by_ranking(counted, entrants, context, positive)


def _entrant(frame: DataFrame, given: Any, case_id: ColumnLike | None) -> _Entrant:
    if isinstance(given, str | Series):
        return _Entrant([column(frame, given, "score")])
    if not is_model(given):
        raise TypeError(
            f"A {type(given).__name__} is neither an oml model nor a score column. "
            "Add its scores to the frame, and give that column's name."
        )
    fitted = given._fitted
    scores = scores_of(fitted, predictor_columns(fitted, frame))
    return _Entrant(scores, fitted, doubts_about(fitted, frame, case_id))


def _task_of_models(entrants: _Entrants, task: Task | None) -> Task | None:
    reason = f"task is {task!r}"
    for name, entrant in entrants.items():
        if entrant.model is not None:
            own: Task = "classification" if entrant.classes else "regression"
            if task not in (None, own):
                raise ValueError(f"{name!r} is a model for {own}, but {reason}.")
            task, reason = own, f"{name!r} is one for {own}"
    return task


def _is_quantity(cases: Cases) -> bool:
    name, actual = cases.target
    if not actual.type.is_number or any(s.name.startswith(SCORE_PREFIX) for s in cases.scores):
        return False
    n_values = count_values(cases)
    if 2 < n_values <= MOST_NUMBERED_CLASSES and not has_fractions(cases, actual):
        raise ValueError(
            f"{name!r} holds {n_values} whole numbers. If they are a quantity, pass "
            "task='regression'. If they are classes, name the one that is scored as positive=."
        )
    return n_values > 2


def _own_cases(cases: Cases, entrants: _Entrants) -> Iterator[tuple[Any, _Entrant, Cases]]:
    stored = iter(cases.scores)
    for name, entrant in entrants.items():
        scores = tuple(itertools.islice(stored, len(entrant.scores)))
        yield name, entrant, replace(cases, scores=scores)


def _overall(context: Context, entrants: _Entrants, warnings: Sequence[str]) -> Context:
    doubts = [f"{name}: {doubt}" for name, entrant in entrants.items() for doubt in entrant.doubts]
    return replace(context, doubts=[*doubts, *context.doubts], warnings=warnings)


def _paired_means(census: Census, differences: Sequence[Expr]) -> list[Gap]:
    """The mean over the rows of each difference, with its standard error."""
    squares = map(squared, differences)
    means = census.cases.sums([*differences, *squares]).reshape(2, -1) / census.weight.sum()
    return [
        Gap(mean, intervals.error_of_mean(square - mean**2, census.size))
        for mean, square in means.T.tolist()
    ]


def _by_error(census: Census, entrants: _Entrants, context: Context) -> Comparison:
    actual, reports, squares = census.cases.target.as_number("target").expr, {}, {}
    for name, entrant, own in _own_cases(census.cases, entrants):
        [predicted] = own.scores
        cases = replace(own, prediction=predicted, scores=())
        reports[name] = regress(cases, entrant.about(name, context))
        squares[name] = squared(fn.subtract(actual, predicted.expr))
    rmse = {name: report.metrics["rmse"] for name, report in reports.items()}
    best, *others = sorted(rmse, key=rmse.__getitem__)
    # By the delta method: a row moves an RMSE by its squared error over twice that RMSE.
    moves = {name: fn.multiply(squares[name], 0.5 / (rmse[name] or 1.0)) for name in rmse}
    gaps = {best: Gap(0.0, 0.0)}
    for name in others:
        differences = [fn.subtract(of[name], of[best]) for of in (squares, moves)]
        by_squares, moved = _paired_means(census, differences)
        # Taken row by row, so that equal predictions differ by nothing at all.
        size = max(by_squares.size, 0.0) / (rmse[name] + rmse[best] or 1.0)
        gaps[name] = Gap(size, moved.error)
    warnings = [*census.warnings, *checks.few_numbers(census.size)]
    return ErrorComparison(reports, gaps, _overall(context, entrants, warnings))


def _by_accuracy(census: Census, entrants: _Entrants, context: Context) -> Comparison:
    reports, hits = {}, {}
    for name, entrant, own in _own_cases(census.cases, entrants):
        assert entrant.model is not None
        predicted = entrant.model.prediction([score.expr for score in own.scores])
        counted = Counted(
            replace(own, prediction=Column("PREDICTION", predicted)), entrant.classes, extents=False
        )
        question = Question(scored=entrant.classes)
        reports[name] = many_classes(counted, question, entrant.about(name, context), [])
        hits[name] = fn.case([(counted.is_right(), 1.0)], 0.0)
    best, *others = sorted(reports, key=lambda name: -reports[name].metrics["accuracy"])
    differences = [fn.subtract(hits[name], hits[best]) for name in (best, *others)]
    gaps = dict(zip((best, *others), _paired_means(census, differences), strict=True))
    warnings = [*counted.warnings, *census.warnings, *checks.few_rows(counted.tally())]
    return AccuracyComparison(reports, gaps, _overall(context, entrants, warnings))


def _by_ranking(counted: Counted, entrants: _Entrants, context: Context, given: Any) -> Comparison:
    if len(counted.labels) < 2:
        raise ValueError(
            f"{context.target!r} holds the class {listed(counted.labels)} only. "
            "A comparison of rankings needs rows of two classes."
        )
    label, notes = _one_positive(counted, list(entrants.values()), given)
    reports: dict[Any, BinaryReport] = {}
    scores: dict[Any, Expr] = {}
    for name, entrant, cases in _own_cases(counted.cases, entrants):
        own = Counted(cases, entrant.classes)
        question = Question(label, scored=entrant.classes)
        own_label, _ = own.choose_positive(question)
        [reports[name]] = own.two_class_reports(own_label, question, [entrant.about(name, context)])
        scores[name] = own.score_of(own_label)
    gaps = _auc_gaps(counted, label, reports, scores)
    warnings = [*counted.warnings, *notes, *checks.few_rows(counted.two_class_tally(label))]
    return RankingComparison(reports, gaps, _overall(context, entrants, warnings))


def _one_positive(
    counted: Counted, entrants: Sequence[_Entrant], positive: Any
) -> tuple[Any, list[str]]:
    """A score's name comes before a model's guess, since a model scores every class."""
    columns = [entrant.scores[0].name for entrant in entrants if not entrant.classes]
    named = next((name for name in columns if name.startswith(SCORE_PREFIX)), None)
    model = next((entrant.model for entrant in entrants if len(entrant.classes) == 2), None)
    note = None
    if positive is None and named is None and isinstance(model, Classifier):
        counts = model.class_counts
        positive, note = positive_class(model.classes, sought_class(model), counts=counts)
    return positive_class(counted.labels, positive, score=named).label, [note] if note else []


def _auc_gaps(
    counted: Counted, label: Any, reports: Mapping[Any, BinaryReport], scores: Mapping[Any, Expr]
) -> dict[Any, Gap]:
    aucs = {name: report.metrics["auc"] for name, report in reports.items()}
    best, *others = sorted(aucs, key=lambda name: -aucs[name])
    tally = counted.two_class_tally(label)
    negatives, positives = tally.actual
    gaps = {best: Gap(0.0, 0.0)}
    rivals = [scores[name] for name in others]
    paired = paired_squares(counted.census, scores[best], rivals, counted.is_class(label))
    for name, squares in zip(others, paired, strict=True):
        means = squares / (positives * negatives) / (negatives, positives)
        gap = aucs[name] - aucs[best]
        variances = np.maximum(means - gap**2, 0)
        gaps[name] = Gap(gap, intervals.delong_error(tuple(variances), tuple(tally.sizes[::-1])))
    return gaps
