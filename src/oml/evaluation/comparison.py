"""Several rankings of the same rows, side by side."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from oml.evaluation import charts, formats, glossary, intervals
from oml.evaluation.binary import BinaryReport
from oml.evaluation.report import Context, Presentable
from oml.evaluation.sheet import COLOURS, Bars, Sheet, Table, Tone, first_of

_LEVEL = 0.05
_SHOWN_BARS = 2 * len(COLOURS)
_OTHER_METRICS = ("lift_top_10", "average_precision", "ks", "log_loss", "brier")


class Comparison(Presentable):
    """Which of several models ranks best, and whether chance could explain the gap.

    table : best first: `auc` with its interval; the paired DeLong `p_value` against the best,
        which itself has 1; the `difference` from the best with its interval; further metrics
    best : the name with the highest AUC
    reports : each name's own report, on the same rows
    warnings : sentences on what may make the figures misleading
    """

    def __init__(
        self, reports: Mapping[Any, BinaryReport], errors: Mapping[Any, float], context: Context
    ) -> None:
        """`errors` holds the standard error of each AUC's difference from the best."""
        self.reports = dict(sorted(reports.items(), key=lambda item: -item[1].metrics["auc"]))
        self.best = next(iter(self.reports))
        self.warnings = [*context.doubts, *context.warnings]
        self._context = context
        rows = []
        for name, report in self.reports.items():
            auc = report.metrics["auc"]
            gap = auc - self.reports[self.best].metrics["auc"]
            rows.append(
                (
                    *(auc, *report.intervals["auc"], intervals.p_value(gap, errors[name])),
                    *(gap, *intervals.normal(gap, errors[name])),
                    *(report.metrics[metric] for metric in _OTHER_METRICS),
                )
            )
        self.table = pd.DataFrame(
            rows,
            index=pd.Index(list(self.reports), name="name", tupleize_cols=False),
            columns=[
                *("auc", "auc_low", "auc_high", "p_value"),
                *("difference", "difference_low", "difference_high", *_OTHER_METRICS),
            ],
        )

    def _judge(self) -> tuple[Tone, list[str]]:
        best, top, others = _quoted(self.best), self.table.iloc[0], self.table.iloc[1:]
        figure = f"Its AUC is {formats.decimal(top.auc)}"
        if not top.auc_low > 0.5:
            return "poor", ["These rows do not show that any of the scores beats a random order."]
        if others.empty:
            return "fair", [f"{best} has nothing to be compared with.", f"{figure}."]
        figure += f", against {formats.decimal(others.auc.iloc[0])} for the next best."
        close = [_quoted(name) for name in others.index[~(others.p_value < _LEVEL)]]
        if not close:
            return "good", [f"{best} ranks best, by more than chance explains.", figure]
        rivals = ", ".join(close[:5]) + (f" and {len(close) - 5} more" if len(close) > 5 else "")
        return "fair", [
            f"{best} ranks best, but chance could explain its lead over {rivals}.",
            figure,
        ]

    def _sheet(self) -> Sheet:
        table, first = self.table, self.reports[self.best]
        names = [formats.text(name, 32) for name in self.reports]
        drawn = {name: self.reports[name]._scores for name in list(self.reports)[: len(COLOURS)]}
        bounds = list(zip(table.auc_low, table.auc_high, strict=True))
        rows = [
            [
                *(name, formats.decimal(row.auc), formats.span(interval, formats.decimal)),
                *((f"{row.difference:+.3f}", _p_text(row.p_value)) if at else ("best", "")),
                *(formats.times(row.lift_top_10), formats.decimal(row.log_loss)),
            ]
            for at, (name, interval, row) in enumerate(
                zip(names, bounds, table.itertuples(), strict=True)
            )
        ]
        aucs = table.auc.tolist()[:_SHOWN_BARS]
        caption = "With 95% intervals." + first_of(len(aucs), len(names), "models", "the table")
        tone, verdict = self._context.temper(*self._judge())
        return Sheet(
            title=f"Comparison for {formats.text(self._context.target)}",
            subtitle=self._context.subtitle(
                first.metrics["rows"], f"positive class {formats.text(first.positive, 24)}"
            ),
            tone=tone,
            verdict=verdict,
            warnings=self.warnings,
            summary=Table(
                "Models",
                f"A p-value under {_LEVEL} means that chance is unlikely to explain the gap to the "
                "best. The test is paired, so it can tell apart models whose intervals overlap.",
                ["Model", "AUC", "95% interval", "Gap", "p-value", "Lift, top 10%", "Log loss"],
                rows,
            ),
            panels=[
                charts.roc(drawn),
                charts.gains(drawn),
                charts.precision_recall(drawn),
                Bars("AUC", caption, names[:_SHOWN_BARS], aucs, bounds=bounds[:_SHOWN_BARS]),
            ],
            notes=[glossary.PROPENSITY],
        )


def _quoted(name: Any) -> str:
    return f'"{formats.text(name)}"'


def _p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else formats.decimal(p_value)
