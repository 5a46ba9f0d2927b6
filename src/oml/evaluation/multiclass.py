"""The report for three classes or more."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from oml.core.names import listed
from oml.evaluation import charts, checks, formats, glossary, intervals
from oml.evaluation.formats import percent
from oml.evaluation.report import Context, Report
from oml.evaluation.scores import Scores, divided
from oml.evaluation.sheet import COLOURS, Bars, Matrix, Sheet, Table, Tone, first_of
from oml.evaluation.tally import Figures, Tally
from oml.learn.ranking import Floats

_SHOWN_CELLS, _SHOWN_ROWS = 12, 50


def class_table(tally: Tally) -> pd.DataFrame:
    """Each class's counts and rates against all the others."""
    tp, actual, predicted = tally.counts.diagonal(), tally.actual, tally.counts.sum(axis=0)
    return pd.DataFrame(
        {
            "rows": actual,
            "predicted": predicted,
            "tp": tp,
            "precision": divided(tp, predicted),
            "recall": divided(tp, actual),
            "f1": divided(2 * tp, actual + predicted),
        },
        index=pd.Index(tally.labels, name="class"),
    )


def put_averages(figures: Figures, table: pd.DataFrame, name: str, why: str) -> None:
    """Average one column of a class table. `why` says, of the classes, what leaves it undefined."""
    for kind, classes in {
        "macro": table[table.rows + table.predicted > 0],
        "weighted": table[table.rows > 0],
    }.items():
        mean = np.average(classes[name], weights=classes.rows if kind == "weighted" else None)
        lacking = listed(classes.index[classes[name].isna()].tolist(), 3)
        figures.put(f"{name}_{kind}", mean, why.format(lacking))


def many_class_figures(tally: Tally) -> Figures:
    figures = Figures()
    figures.put_count("rows", tally.counts.sum())
    tally.put_accuracy(figures)
    table = class_table(tally)
    put_averages(figures, table, "precision", "no row is predicted as {}")
    put_averages(figures, table, "recall", "no row is of the predicted class {}")
    put_averages(figures, table, "f1", "")
    tally.put_mcc(figures)
    return figures


class MulticlassReport(Report):
    """A report on many classes. `scores` is empty, or ranks each class against the rest."""

    _highlights = ("accuracy", "balanced_accuracy", "f1_macro", "auc_macro", "mcc")

    def __init__(
        self,
        tally: Tally,
        scores: Sequence[Scores],
        context: Context,
        costs: Floats | None = None,
    ) -> None:
        self._tally, self._scores = tally, scores
        figures = many_class_figures(tally)
        if scores:
            table = self.per_class
            put_averages(figures, table[table.rows > 0], "auc", "the class {} cannot be ranked")
            log_loss = sum(ranked.ranking.positives_log_loss for ranked in scores)
            figures.put("log_loss", log_loss, "the scores are not probabilities from 0 to 1")
        if costs is not None:
            figures.put("cost", (tally.counts * costs).sum())
        guessing = checks.no_better_than_guessing(tally, figures, None)
        super().__init__(figures, context, checks.few_rows(tally) + guessing)

    @property
    def confusion(self) -> pd.DataFrame:
        """Actual classes down, predicted across."""
        return self._tally.frame()

    @property
    def per_class(self) -> pd.DataFrame:
        """Each class against the rest: counts, precision, recall, F1 and, with scores, AUC."""
        tally = self._tally
        table = class_table(tally)
        right, units = table.tp.to_numpy(), tally.units
        mistakes = tally.counts - np.diag(right)
        table[["precision_low", "precision_high"]] = [
            intervals.wilson(right[at], wrong.sum(), (units[at], tally.unit(wrong)))
            for at, wrong in enumerate(mistakes.T)
        ]
        table[["recall_low", "recall_high"]] = [
            intervals.wilson(right[at], wrong.sum(), (units[at], units[at]))
            for at, wrong in enumerate(mistakes)
        ]
        if self._scores:
            table[["auc", "auc_low", "auc_high"]] = [
                (scores.ranking.auc, *scores.auc_interval()) for scores in self._scores
            ]
        return table

    def _judge(self) -> tuple[Tone, list[str]]:
        tally = self._tally
        guess = tally.actual.max() / tally.actual.sum()
        tone, first = glossary.judge_accuracy(
            self.metrics["accuracy"], self.intervals["accuracy"], guess
        )
        mistakes = tally.counts - np.diag(tally.counts.diagonal())
        if not mistakes.any():
            return tone, [first]
        actual, predicted = np.unravel_index(mistakes.argmax(), mistakes.shape)
        return tone, [
            first,
            f"The commonest mistake is to take {formats.text(tally.labels[actual])} for "
            f"{formats.text(tally.labels[predicted])}: {formats.rows(mistakes.max())}, or "
            f"{percent(mistakes.max() / tally.actual[actual])} of that class.",
        ]

    def _fill(self, sheet: Sheet) -> None:
        tally, table = self._tally, self.per_class
        total = len(table)
        sheet.subtitle += f" · {total:,} classes"
        largest = np.argsort(-tally.actual, kind="stable")
        shown = np.sort(largest[:_SHOWN_CELLS])
        names = [formats.text(label, 24) for label in tally.labels]
        shown_names = [names[at] for at in shown]
        recalls = table.iloc[shown]
        sheet.panels += [
            Matrix(
                "Confusion matrix",
                "Rows of each actual class, by predicted class."
                + first_of(len(shown), total, "classes", "report.confusion"),
                shown_names,
                tally.counts[np.ix_(shown, shown)],
            ),
            Bars(
                "Recall by class",
                "The share of each class that is predicted rightly, with its 95% interval."
                + first_of(len(shown), total, "classes", "report.per_class"),
                shown_names,
                recalls.recall.tolist(),
                percent,
                list(zip(recalls.recall_low, recalls.recall_high, strict=True)),
            ),
        ]
        ranked = [at for at in largest if self._scores and not math.isnan(table.auc.iloc[at])]
        if ranked:
            curves = {tally.labels[at]: self._scores[at] for at in sorted(ranked[: len(COLOURS)])}
            caption = "Each class against the rest. The nearer the top left corner, the better."
            caption += first_of(len(curves), total, "classes", "report.per_class")
            sheet.panels.append(replace(charts.roc(curves), caption=caption))
        columns = {
            "rows": ("Rows", formats.count),
            "predicted": ("Predicted", formats.count),
            **{name: glossary.TERMS[name][:2] for name in ("precision", "recall", "f1", "auc")},
        }
        columns = {name: column for name, column in columns.items() if name in table}
        rows = [
            [names[at], *(style(table[name].iloc[at]) for name, (_, style) in columns.items())]
            for at in largest[:_SHOWN_ROWS]
        ]
        sheet.tables.append(
            Table(
                "Classes",
                "Each class against all the others, largest first."
                + first_of(len(rows), total, "classes", "report.per_class"),
                ["Class", *(title for title, _ in columns.values())],
                rows,
            )
        )
