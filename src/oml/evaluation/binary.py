"""The report for two classes."""

from typing import Any

import numpy as np
import pandas as pd

from oml.evaluation import charts, checks, formats, glossary, intervals
from oml.evaluation.formats import percent
from oml.evaluation.report import Context, Report
from oml.evaluation.scores import Scores, divided
from oml.evaluation.sheet import COLOURS, ORANGE, Matrix, Series, Sheet, Slider, Table, Tone
from oml.evaluation.tally import Figures, Tally, ratio
from oml.learn.ranking import Floats

_CRITERIA = {"youden": "Best balance (Youden)", "f1": "Best F1", "cost": "Lowest cost"}


def two_class_figures(tally: Tally) -> Figures:
    """The metrics of a 2 x 2 tally whose second class is the positive one."""
    (tn, fp), (fn, tp) = tally.counts
    negative, positive = tally.units
    figures = Figures()
    for name, value in {"rows": tally.counts.sum(), "tp": tp, "fp": fp, "fn": fn, "tn": tn}.items():
        figures.put_count(name, value)
    tally.put_accuracy(figures)
    figures.put_rate("precision", tp, fp, (positive, negative), "no row is predicted positive")
    figures.put_rate("recall", tp, fn, (positive, positive), "there are no positives")
    figures.put_rate("specificity", tn, fp, (negative, negative), "there are no negatives")
    figures.put_rate("npv", tn, fn, (negative, positive), "no row is predicted negative")
    # F1 is 2J / (1 + J) for the rate J = tp / (tp + fp + fn), whose interval carries over.
    low, high = intervals.wilson(tp, fp + fn, (positive, tally.unit(np.array([fp, fn]))))
    figures.put(
        "f1",
        ratio(2 * tp, 2 * tp + fp + fn),
        "no row is positive or predicted positive",
        (2 * low / (1 + low), 2 * high / (1 + high)),
    )
    tally.put_mcc(figures)
    return figures


class BinaryReport(Report):
    """A report on two classes. A row is flagged, or predicted positive, above a threshold.

    positive : the positive class
    threshold : the one behind the confusion matrix, or None if predictions were given
    """

    _highlights = ("auc", "lift_top_10", "precision", "recall", "accuracy", "balanced_accuracy")

    def __init__(
        self,
        tally: Tally,
        scores: Scores | None,
        context: Context,
        threshold: float | None = None,
        costs: Floats | None = None,
    ) -> None:
        self._tally, self._scored, self._costs = tally, scores, costs
        self.positive: Any = tally.labels[1]
        self.threshold = threshold
        figures = two_class_figures(tally)
        better_cut = None
        if scores is None:
            Scores.put_absent(figures)
        else:
            scores.put_metrics(figures)
            if figures.intervals["auc"][0] > 0.5:
                better_cut = scores.best_thresholds[0]
        if costs is not None:
            figures.put("cost", (tally.counts * costs).sum())
        guessing = checks.no_better_than_guessing(tally, figures, better_cut)
        super().__init__(figures, context, checks.few_rows(tally) + guessing)

    @property
    def confusion(self) -> pd.DataFrame:
        """Actual classes down, predicted across. The positive class comes second."""
        return self._tally.frame()

    @property
    def roc(self) -> pd.DataFrame:
        """`threshold, fpr, tpr`."""
        return self._scores.roc()

    @property
    def precision_recall(self) -> pd.DataFrame:
        """`threshold, recall, precision`."""
        return self._scores.precision_recall()

    @property
    def gains(self) -> pd.DataFrame:
        """`threshold`, the `share` of rows above it, and their share of the positives, `gain`."""
        return self._scores.gains()

    @property
    def lift(self) -> pd.DataFrame:
        """Ten deciles of equal weight, best first. Tied rows are shared between them."""
        return self._scores.lift()

    @property
    def calibration(self) -> pd.DataFrame:
        """For each decile, its `mean_score`, and its `response_rate` with `low` and `high`."""
        return self._scores.calibration()

    @property
    def distribution(self) -> pd.DataFrame:
        """The `positives` and `negatives` with scores above `low`, up to `high`."""
        return self._scores.distribution()

    @property
    def thresholds(self) -> pd.DataFrame:
        """The best threshold by `youden`, `f1` and, given a cost matrix, `cost`."""
        scores = self._scores
        tp, fp = scores.ranking.best.tp, scores.ranking.best.fp
        counts = scores.counts(tp, fp)
        fn, tn = counts[:, 1, 0], counts[:, 0, 0]
        table = pd.DataFrame(
            {"threshold": scores.best_thresholds, "tp": tp, "fp": fp, "fn": fn, "tn": tn},
            index=pd.Index(list(_CRITERIA), name="criterion"),
        ).assign(
            precision=divided(tp, tp + fp),
            recall=divided(tp, tp + fn),
            f1=divided(2 * tp, 2 * tp + fp + fn),
            youden=divided(tp, tp + fn) - divided(fp, fp + tn),
        )
        if not self._has_ranking:
            table.loc[["youden", "f1"]] = np.nan
        if self._costs is None:
            return table.drop(index="cost")
        return table.assign(cost=(counts * self._costs).sum(axis=(1, 2)))

    @property
    def _scores(self) -> Scores:
        if self._scored is None:
            raise AttributeError("Curves need a score for each row. Evaluate with score=.")
        return self._scored

    @property
    def _has_ranking(self) -> bool:
        return "auc" not in self.undefined

    def _judge(self) -> tuple[Tone, list[str]]:
        metrics = self.metrics
        flagged = metrics["tp"] + metrics["fp"]
        cut = "The predictions flag"
        if self.threshold is not None:
            cut = f"A threshold of {formats.exact(self.threshold)} flags"
        outcome = f"{cut} {formats.rows(flagged) if flagged else 'no row'}."
        if flagged and "recall" not in self.undefined:
            outcome += (
                f" Of those, {percent(metrics['precision'])} are positive, and they are "
                f"{percent(metrics['recall'])} of all the positives."
            )
        if not self._has_ranking:
            guess = self._tally.actual.max() / self._tally.actual.sum()
            tone, first = glossary.judge_accuracy(
                metrics["accuracy"], self.intervals["accuracy"], guess
            )
            return tone, [first, outcome]
        positive = f"{formats.text(self._context.target)} = {formats.text(self.positive)}"
        tone, first = glossary.judge_auc(metrics["auc"], self.intervals["auc"], positive)
        if tone == "good" and self._tally.sizes.min() < checks.FEW_ROWS:
            tone, first = "fair", first.removesuffix(".") + ", but on too few rows to be sure."
        lift = self.lift
        reach = (
            f"In the best-scored tenth, {percent(lift.response_rate[0])} of the rows are positive, "
            f"against {percent(self._scores.base_rate)} overall. The best-scored 30% hold "
            f"{percent(lift.cumulative_gain[2])} of all the positives."
        )
        return tone, [first, reach, outcome]

    def _fill(self, sheet: Sheet) -> None:
        names = [formats.text(label, 24) for label in self._tally.labels]
        sheet.subtitle += f" · positive class {names[1]}"
        cut = "by the given predictions"
        if self.threshold is not None:
            cut = f"with scores above {formats.exact(self.threshold)} predicted positive"
        caption = f"Rows of each actual class, {cut}."
        sheet.panels.append(Matrix("Confusion matrix", caption, names, self._tally.counts))
        scores = self._scored
        if scores is None:
            return
        if self._has_ranking:
            ranked = {"Model": scores}
            sheet.panels[:0] = [charts.gains(ranked), charts.lift(scores)]
            sheet.panels += [
                charts.roc(ranked, *self._roc_marks()),
                charts.precision_recall(ranked),
            ]
            sheet.tables += [self._lift_table(), self._threshold_table()]
        sheet.panels.append(charts.distribution(scores, names, self.threshold))
        if scores.are_probabilities:
            sheet.panels.append(charts.calibration(scores))
        sheet.slider = self._slider(names)
        sheet.notes.append(glossary.PROPENSITY)

    def _roc_marks(self) -> list[Series]:
        best = self.thresholds.loc["youden"]
        used = "Predictions" if self.threshold is None else "Threshold used"
        marks = [
            (used, 1 - self.metrics["specificity"], self.metrics["recall"], ORANGE),
            (f"Youden, {best.threshold:.4g}", best.recall - best.youden, best.recall, COLOURS[2]),
        ]
        return [
            Series("dots", name, np.array([x]), np.array([y]), hue) for name, x, y, hue in marks
        ]

    def _lift_table(self) -> Table:
        styles: tuple[Any, ...] = (
            formats.count,
            formats.count,
            formats.count,
            percent,
            formats.times,
            percent,
            formats.times,
        )
        return Table(
            "Deciles",
            "Best scores first. Rows with equal scores are shared between deciles in proportion.",
            ["Decile", "Rows", "Positives", "Response rate", "Lift", "Cum. gain", "Cum. lift"],
            [
                [style(value) for style, value in zip(styles, row, strict=True)]
                for row in self.lift.itertuples(index=False)
            ],
        )

    def _threshold_table(self) -> Table:
        priced = self._costs is not None
        rows = [
            [
                *(_CRITERIA[row.Index], formats.exact(row.threshold)),
                *(formats.count(row.tp + row.fp), percent(row.precision), percent(row.recall)),
                formats.decimal(row.f1),
                *([formats.amount(row.cost)] if priced else []),
            ]
            for row in self.thresholds.itertuples()
        ]
        return Table(
            "Best thresholds",
            "Chosen on these rows, so expect a little less on new ones.",
            ["Aim", "Flag above", "Flagged", "Precision", "Recall", "F1", *["Cost"] * priced],
            rows,
        )

    def _slider(self, names: list[str]) -> Slider:
        scores = self._scores
        ranking, points = scores.ranking, scores.ranking.points
        best = self.thresholds.dropna(subset="threshold")
        used = {} if self.threshold is None else {"As evaluated": self.threshold}
        shortcuts = used | {_CRITERIA[name]: value for name, value in best.threshold.items()}
        grid = [*scores.stops, *used.values()]
        cuts = dict(zip(grid, zip(*ranking.above(grid), strict=True), strict=True))
        cuts |= {row.threshold: (row.tp, row.fp) for row in best.itertuples()}
        # Round thresholds are evenly spaced, so skewed scores need stops by rank as well.
        known = set(cuts.values())
        for at in np.searchsorted(points.tp + points.fp, np.arange(1, 20) / 20 * scores.rows):
            cut = points.tp[at], points.fp[at]
            if min(abs(sum(cut) - sum(other)) for other in known) > scores.rows / 40:
                cuts[formats.round_between(points.threshold[at], points.lowest[at])] = cut
        stops = sorted(cuts)
        first = self._tally.counts[:, 1].sum()
        nearest = min(stops, key=lambda stop: (abs(sum(cuts[stop]) - first), abs(stop - 0.5)))
        return Slider(
            thresholds=[formats.exact(stop) for stop in stops],
            tp=[float(cuts[stop][0]) for stop in stops],
            fp=[float(cuts[stop][1]) for stop in stops],
            positives=ranking.positives,
            negatives=ranking.negatives,
            names=names,
            start=stops.index(nearest if self.threshold is None else self.threshold),
            shortcuts=[(name, stops.index(value)) for name, value in shortcuts.items()],
            costs=None if self._costs is None else self._costs.tolist(),
        )
