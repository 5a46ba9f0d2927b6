"""Works out the report for a target with classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oml.core.names import listed
from oml.evaluation import checks
from oml.evaluation.binary import BinaryReport
from oml.evaluation.cases import MAX_CELLS, Cases, Census, take_census, too_many_cells
from oml.evaluation.costs import read_costs
from oml.evaluation.labels import Classes, other_class, positive_class
from oml.evaluation.multiclass import MulticlassReport
from oml.evaluation.report import Context, Report
from oml.evaluation.runs import of_each_class, runs_by_segment
from oml.evaluation.scores import Scores
from oml.evaluation.tally import Tally
from oml.learn.ranking import Floats, Runs
from oml.sql import functions as fn
from oml.sql.expressions import Expr

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Question:
    """What the user asked for, and what a model knows of its classes."""

    positive: Any = None
    threshold: float | None = None
    cost_matrix: Any = None
    # The class of each of the cases' scores. Empty for a lone score, which is the positive's.
    scored: Sequence[Any] = ()
    # A model's number of training rows in each scored class, to find the rarer one by.
    training_counts: Sequence[float] | None = None
    # The user's name for `positive`.
    keyword: str = "positive"


class Counted:
    """A census whose labels are lined up as classes."""

    def __init__(self, cases: Cases, scored: Sequence[Any] = (), *, extents: bool = True) -> None:
        """`extents` asks for the range of each score, which only two-class charts need."""
        keys = [cases.target, *filter(None, [cases.prediction])]
        measures = [fn.case([(fn.is_finite(s), s)]) for _, s in cases.scores if extents]
        self.census: Census = take_census(cases, keys, measures)
        self.cases = self.census.cases
        actual, *predicted = self.census.keys
        guesses = predicted[0].values if predicted else []
        self.classes = Classes.of(actual.values, scored, guesses)
        self.labels = self.classes.labels
        self._scored = scored
        self.warnings = [
            *self.census.warnings,
            *checks.lookalike_labels(self.classes),
            *(self._unscored_classes() if scored else checks.stray_predictions(self.classes)),
        ]
        if max(len(self.cases.segments), 1) * len(self.labels) ** 2 > MAX_CELLS:
            raise too_many_cells()
        self._actual = np.array([self.classes.actual[raw] for raw in actual.values])[actual.codes]
        # With no predictions, a tally holds the classes' totals on its diagonal.
        self._predicted = self._actual
        if predicted:
            positions = np.array([self.classes.predicted[raw] for raw in guesses])
            self._predicted = positions[predicted[0].codes]

    def cells(self, segmented: bool) -> list[Any]:
        """An index of the census's cells for each segment, or for the whole."""
        if not segmented:
            return [slice(None)]
        ends = np.bincount(self.census.segment).cumsum()
        return np.split(np.argsort(self.census.segment, kind="stable"), ends[:-1])

    def tally(self, cells: Any = slice(None)) -> Tally:
        size = len(self.labels)
        actual, weight = self._actual[cells], self.census.weight[cells]
        counts = np.bincount(actual * size + self._predicted[cells], weight, size * size)
        totals, squares = (
            np.bincount(actual, w, size) for w in (weight, self.census.squares[cells])
        )
        units = np.divide(squares, totals, out=np.ones(size), where=totals > 0)
        return Tally(self.labels, counts.reshape(size, size).astype(float), units)

    def two_class_tally(self, positive: Any, cells: Any = slice(None)) -> Tally:
        """`positive` may be absent, where there is one class only."""
        tally = self.tally(cells)
        if positive not in self.labels:
            return Tally(
                (*self.labels, positive), np.pad(tally.counts, (0, 1)), tally.units[[0, 0]]
            )
        rest = [label for label in self.labels if label != positive]
        name = rest[0] if len(rest) == 1 else f"not {positive}" if rest else other_class(positive)
        return tally.against_rest(self.labels.index(positive), name)

    def is_class(self, label: Any) -> Expr:
        position = self.labels.index(label) if label in self.labels else -1
        spellings = self.classes.actual_labels(position)
        return fn.or_(*(fn.compare(self.cases.target.expr, "=", raw) for raw in spellings))

    def is_right(self) -> Expr:
        assert self.cases.prediction is not None
        sides = (self.cases.target, self.cases.prediction)
        actual, predicted = (
            fn.element([places[raw] for raw in key.values], fn.index_in(side.expr, key.values))
            for side, key, places in zip(
                sides, self.census.keys, (self.classes.actual, self.classes.predicted), strict=True
            )
        )
        return fn.compare(actual, "=", predicted)

    def scores_of(self, label: Any) -> list[int]:
        """The positions of a class's scores. A model may have learnt several spellings of it."""
        if not self._scored:
            return list(range(len(self.cases.scores)))
        named = (self.labels[self.classes.predicted[raw]] for raw in self._scored)
        return [at for at, name in enumerate(named) if name == label]

    def score_of(self, label: Any) -> Expr:
        parts = [self.cases.scores[at].expr for at in self.scores_of(label)]
        return fn.add(*parts) if parts else fn.constant(0.0)

    def rank(
        self,
        positive: Any,
        extents: Sequence[tuple[float, float]],
        threshold: float = DEFAULT_THRESHOLD,
        costs: Floats | None = None,
        segmented: bool = False,
    ) -> Iterator[Scores]:
        """The ranking of one class against the rest, in each segment or in the whole."""
        cases = self.cases if segmented else self.cases.whole()
        score, is_positive = self.score_of(positive), self.is_class(positive)
        segments = runs_by_segment(cases, self.census.n_rows, score, is_positive)
        for runs, cells, extent in zip(segments, self.cells(segmented), extents, strict=True):
            tally = self.two_class_tally(positive, cells)
            yield Scores.of(runs, tuple(tally.actual), extent, tuple(tally.units), threshold, costs)

    def rank_each_class(self) -> list[Scores]:
        """The ranking of every class against the rest, in the whole."""
        tally, actual = self.tally(), self.census.keys[0].values
        places = [self.classes.actual[raw] for raw in actual]
        place = fn.element(places, fn.index_in(self.cases.target.expr, actual))

        def rank(at: int, runs: Iterator[Runs]) -> Scores:
            totals, units = tally.sides(at)
            return Scores.of(runs, totals, (0.0, 1.0), units)

        scores = [self.score_of(label) for label in self.labels]
        return of_each_class(self.cases.whole(), self.census.n_rows, scores, place, rank)

    def two_class_reports(
        self,
        positive: Any,
        question: Question,
        contexts: Sequence[Context],
        segmented: bool = False,
    ) -> list[BinaryReport]:
        """The report of one class against the rest, for each segment or for the whole."""
        parts = self.cells(segmented)
        tallies = [self.two_class_tally(positive, cells) for cells in parts]
        costs = _costs(question, tallies[0].labels)
        ranked: Sequence[Scores | None] = [None] * len(parts)
        cut = DEFAULT_THRESHOLD if question.threshold is None else question.threshold
        if self.cases.scores:
            scores = self.scores_of(positive)
            if not scores:
                raise ValueError(f"There is no score for the positive class {positive!r}.")
            measured = len(scores) == 1 and self.census.lows.size
            extents = [self.census.extent(scores[0], c) if measured else (0.0, 1.0) for c in parts]
            ranked = list(self.rank(positive, extents, cut, costs, segmented))
        by_threshold = self.cases.prediction is None or question.threshold is not None
        reports = []
        for tally, ranking, context in zip(tallies, ranked, contexts, strict=True):
            if ranking and by_threshold:
                tally = replace(tally, counts=ranking.counts(*ranking.ranking.above(cut)))
            threshold = cut if by_threshold else None
            reports.append(BinaryReport(tally, ranking, context, threshold, costs))
        return reports

    def choose_positive(self, question: Question) -> tuple[Any, list[str]]:
        """The positive class, and any sentence on how it was chosen."""
        lone = self.cases.scores[0].name if self.cases.scores and not question.scored else None
        counts = None
        if question.training_counts is not None:
            learnt = [self.classes.predicted[raw] for raw in question.scored]
            counts = np.bincount(learnt, question.training_counts, len(self.labels)).tolist()
        label, note = positive_class(
            self.labels, question.positive, score=lone, counts=counts, keyword=question.keyword
        )
        return label, [note] if note else []

    def _unscored_classes(self) -> list[str]:
        """Refuse, or warn of, labels that have no score. They may be misspelt classes."""
        known = {self.classes.predicted[raw] for raw in self._scored}
        unknown = [label for at, label in enumerate(self.labels) if at not in known]
        if not unknown:
            return []
        sentence = (
            f"{self.cases.target.name!r} holds {listed(unknown)}, but the classes with scores "
            f"are {listed(self._scored)}."
        )
        if len(known) == 2:
            raise ValueError(f"{sentence} Recode those rows, or leave them out.")
        return [f"{sentence} Those rows all count as mistakes."]


def classify(cases: Cases, question: Question, context: Context) -> Report:
    counted = Counted(cases, question.scored, extents=len(cases.scores) <= 2)
    context = context.warned(counted.warnings)
    lone_score = bool(cases.scores) and not question.scored
    plain = [context.of_segment(value) for value in counted.cases.segments]
    if len(counted.labels) > 2 and question.positive is None and not lone_score:
        return many_classes(counted, question, context, plain)

    positive, notes = counted.choose_positive(question)
    if lone_score:
        notes += checks.winning_probability(cases.scores[0].name, counted.census.extent(0))
    segments = counted.two_class_reports(positive, question, plain, True) if plain else []
    context = context.warned(notes).with_segments(counted.cases.segments, segments)
    return counted.two_class_reports(positive, question, [context])[0]


def many_classes(
    counted: Counted, question: Question, context: Context, plain: Sequence[Context]
) -> Report:
    if question.threshold is not None:
        raise ValueError(
            f"threshold= needs one positive class, and there are {len(counted.labels):,} classes. "
            "Pass positive= to set one against the rest."
        )
    costs = _costs(question, counted.labels)
    ranked = counted.rank_each_class() if question.scored else []
    segments = [
        MulticlassReport(counted.tally(cells), [], own, costs)
        for cells, own in zip(counted.cells(True) if plain else [], plain, strict=True)
    ]
    context = context.with_segments(counted.cases.segments, segments)
    return MulticlassReport(counted.tally(), ranked, context, costs)


def _costs(question: Question, labels: Sequence[Any]) -> Floats | None:
    return None if question.cost_matrix is None else read_costs(question.cost_matrix, labels)
