"""Trains on some rows and reports on the others, as `oml fit` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from oml.algo import ALGORITHMS
from oml.algo.opening import model_class
from oml.algo.predictor import Predictor
from oml.automl.search import Task, searching
from oml.automl.selection import FINALISTS
from oml.automl.summary import Summary
from oml.core import draws
from oml.core.frame import DataFrame
from oml.core.names import listed
from oml.core.warning import warn
from oml.evaluation import Comparison, Report, compare
from oml.evaluation.labels import positive_class
from oml.evaluation.score_metrics import metric_name
from oml.fitted import answers
from oml.fitted.model import Function
from oml.progress import Progress
from oml.sql.types import Type
from oml.training.examples import class_counts

# A column of more whole numbers than this is taken for a quantity.
_MOST_CLASSES = 20
# A plain hash gives a class of this size its share to within 1%, and needs no sorting.
_EVEN_ROWS = 10_000
# Beyond this, the parts of a stratified split are stored, so that no later query sorts again.
_FEW_ROWS = 50_000
_SPLIT = ("split", 12345)


class Judged(NamedTuple):
    """The report is on the held-out rows. The last two come from a search."""

    model: Predictor
    report: Report
    comparison: Comparison | None = None
    summary: Summary | None = None


@dataclass(frozen=True)
class Holdout:
    frame: DataFrame
    train: DataFrame
    test: DataFrame
    target: str
    case_id: str | None
    function: Function
    classes: Sequence[Any]
    ctx_settings: Mapping[str, str]
    positive: Any

    @classmethod
    def of(
        cls,
        frame: DataFrame,
        target: str,
        case_id: str | None,
        share: float,
        function: Function | None = None,
        free_text: Sequence[str] = (),
        positive: Any = None,
    ) -> Self:
        """Holds out `share` of each class. With no `function`, the target's values decide it."""
        if function is None:
            function = _guess(frame, target) if positive is None else Function.CLASSIFICATION
        column, counts, strata = frame._column(target), {}, []
        if function is Function.CLASSIFICATION:
            counts = class_counts(frame._engine, frame._rows, (target, column))
            counts.pop(None, None)
            # However a file spells its yes and no, it is split alike.
            is_answer = column.type is Type.TEXT and answers.are_answers(list(counts))
            if min(counts.values(), default=0) < _EVEN_ROWS:
                strata = [answers.as_number(column) if is_answer else column]
            classes = sorted({answers.meaning(c) if is_answer else c: c for c in counts}.values())
            if positive is not None:
                positive_class(classes, positive)
        elif positive is not None:
            raise ValueError("positive= applies to classes, not to a regression.")
        ids = [] if case_id is None else [frame._column(case_id)]
        rows, parts = draws.partition(frame._rows, [1 - share, share], _SPLIT, ids, strata)
        train, test = (frame._with_rows(rows.drawn(part)) for part in parts)
        if strata and sum(counts.values()) > _FEW_ROWS:
            train, test = train.materialize(), test.materialize()
        marks = dict.fromkeys(free_text, "TEXT")
        return cls(
            *(frame, train, test, target, case_id, function, classes if counts else ()),
            *(marks, positive),
        )

    def fit(self, algorithm: str, settings: Mapping[str, Any], refit: bool = False) -> Judged:
        """With `refit`, the model is trained again on all rows once it has been judged."""
        model = predictor_class(algorithm)(str(self.function), **settings)
        self._fit(model, self.train)
        with Progress("Evaluating"):
            report = model.evaluate(self.test, self.target, positive=self.positive)
        return Judged(self._fit(model, self.frame) if refit else model, report)

    def search(self, metric: str | None, budget: float | None, refit: bool = False) -> Judged:
        """The model is the search's winner. The held-out rows have no say in that choice."""
        # Two classes are reported on by their ranking, so that is what to search for.
        metric = metric_name(
            metric or ("roc_auc" if len(self.classes) == 2 else None), self.function
        )
        task = Task(self.train, self.target, self.case_id, "auto", budget, self.ctx_settings)
        with searching(
            task, self.function, metric, None, FINALISTS, False, self.positive
        ) as search:
            finalists = search.tune(search.finalists(FINALISTS))
        fitted = search.fit(finalists)
        summary = search.conclude(fitted[0][0])
        models = {trial.algorithm.name: model for trial, model in fitted}
        with Progress("Evaluating"):
            comparison = compare(self.test, self.target, models, positive=self.positive)
            model = models[summary.algorithm]
            report = model.evaluate(self.test, self.target, positive=self.positive)
        if refit:
            # Anew, since the budget may have given the judged model a sample.
            winner = fitted[0][0]
            model = self._fit(winner.algorithm.model(self.function, winner.settings), self.frame)
        return Judged(model, report, comparison, summary)

    def _fit(self, model: Predictor, rows: DataFrame) -> Predictor:
        return model.fit(rows, self.target, case_id=self.case_id, ctx_settings=self.ctx_settings)


def predictor_class(algorithm: str) -> Any:
    names = [name for name in ALGORITHMS if name != "ai"]
    if algorithm not in names:
        raise ValueError(f"The algorithm must be 'auto', {listed(names)}; got {algorithm!r}.")
    return model_class(algorithm)


def _guess(frame: DataFrame, target: str) -> Function:
    """Numbers are a quantity if they have fractions or many values. Two values are classes."""
    column = frame._column(target)
    if column.type not in (Type.INTEGER, Type.FLOAT):
        return Function.CLASSIFICATION
    groups = frame._rows.grouped(column)
    some = replace(groups, key=()).limit(_MOST_CLASSES + 2).select(groups.key, ordered=False)
    values = frame._engine.fetch(some).column(0).drop_null().to_pylist()
    if len(values) <= 2:
        return Function.CLASSIFICATION
    if len(values) > _MOST_CLASSES or any(value % 1 for value in values):
        return Function.REGRESSION
    warn(
        f"The {len(values)} whole numbers in {target!r} are taken as classes. Say --regression if "
        "they are amounts, or --classification if they are not."
    )
    return Function.CLASSIFICATION
