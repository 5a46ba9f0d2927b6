"""OML4Py's metric functions, computed in the database.

Each takes a frame and the names of its columns. Rows with a missing value are left out, and a
metric that is undefined is NaN; both come with a warning. `oml.evaluate` gives all at once.

>>> oml.metrics.f1_score(scored, "CHURN", "PREDICTION")
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oml.core.frame import DataFrame
from oml.core.warning import warn
from oml.evaluation.binary import two_class_figures
from oml.evaluation.cases import Cases, Census
from oml.evaluation.classify import Counted, Question
from oml.evaluation.frames import cases_of, checked_frame, column, refuse
from oml.evaluation.labels import class_position
from oml.evaluation.multiclass import class_table, many_class_figures
from oml.evaluation.regress import Residuals, squared
from oml.evaluation.regression import ONE_VALUE
from oml.evaluation.scores import divided
from oml.evaluation.tally import Figures, ratio
from oml.sql import functions as fn

__all__ = [
    "accuracy_score",
    "balanced_accuracy_score",
    "confusion_matrix",
    "f1_score",
    "mean_absolute_error",
    "mean_squared_error",
    "mean_squared_log_error",
    "median_absolute_error",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
]

Average = Literal["binary", "micro", "macro", "weighted"] | None
_SUM_AXES = {"true": 1, "pred": 0, "all": None}


def confusion_matrix(
    pred_df: DataFrame,
    y_true: str,
    y_pred: str,
    sample_weight: str | None = None,
    *,
    labels: Sequence[Any] | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> NDArray[Any]:
    """Actual classes down and predicted across, sorted or in the order of `labels`."""
    if normalize is not None and normalize not in _SUM_AXES:
        raise ValueError(f"normalize is {normalize!r}. Use 'true', 'pred', 'all' or None.")
    counted = _counted(pred_df, y_true, y_pred, sample_weight)
    counts = counted.tally().frame().to_numpy(copy=True)
    if labels is not None:
        order = [class_position(label, counted.labels, "labels") for label in labels]
        counts = counts[np.ix_(order, order)]
    if normalize is None:
        return counts
    return divided(counts, counts.sum(axis=_SUM_AXES[normalize], keepdims=True))


def accuracy_score(
    pred_df: DataFrame, y_true: str, y_pred: str, sample_weight: str | None = None
) -> float:
    """The share of rows that are predicted rightly."""
    tally = _counted(pred_df, y_true, y_pred, sample_weight).tally()
    return _value(many_class_figures(tally), "accuracy")


def balanced_accuracy_score(
    pred_df: DataFrame, y_true: str, y_pred: str, sample_weight: str | None = None
) -> float:
    """The mean of the classes' recalls."""
    tally = _counted(pred_df, y_true, y_pred, sample_weight).tally()
    return _value(many_class_figures(tally), "balanced_accuracy")


def precision_score(
    pred_df: DataFrame,
    y_true: str,
    y_pred: str,
    sample_weight: str | None = None,
    *,
    pos_label: Any = None,
    average: Average = "binary",
) -> Any:
    """The share of predicted positives that are positive. `average=None` gives each class's."""
    return _rate("precision", _counted(pred_df, y_true, y_pred, sample_weight), pos_label, average)


def recall_score(
    pred_df: DataFrame,
    y_true: str,
    y_pred: str,
    sample_weight: str | None = None,
    *,
    pos_label: Any = None,
    average: Average = "binary",
) -> Any:
    """The share of positives that are predicted so. `average=None` gives each class's."""
    return _rate("recall", _counted(pred_df, y_true, y_pred, sample_weight), pos_label, average)


def f1_score(
    pred_df: DataFrame,
    y_true: str,
    y_pred: str,
    sample_weight: str | None = None,
    *,
    pos_label: Any = None,
    average: Average = "binary",
) -> Any:
    """The harmonic mean of precision and recall. `average=None` gives each class's."""
    return _rate("f1", _counted(pred_df, y_true, y_pred, sample_weight), pos_label, average)


def roc_auc_score(
    pred_df: DataFrame,
    y_true: str,
    y_pred: str,
    sample_weight: str | None = None,
    *,
    pos_label: Any = None,
) -> float:
    """The area under the ROC curve. `y_pred` names the positive class's score."""
    score = column(checked_frame(pred_df), y_pred, "score")
    counted = Counted(cases_of(pred_df, y_true, None, [score], sample_weight), extents=False)
    _warn(counted.warnings)
    positive, _ = counted.choose_positive(Question(pos_label, keyword="pos_label"))
    [scores] = counted.rank(positive, [(0.0, 1.0)])
    figures = Figures()
    scores.put_metrics(figures)
    return _value(figures, "auc")


def mean_squared_error(
    pred_df: DataFrame, y_true: str, y_pred: str, sample_weight: str | None = None
) -> float:
    """The mean of the squared residuals."""
    residuals = Residuals(_cases(pred_df, y_true, y_pred, sample_weight))
    return float(_warned(residuals.census(residuals.square)).means[0, 0])


def mean_absolute_error(
    pred_df: DataFrame, y_true: str, y_pred: str, sample_weight: str | None = None
) -> float:
    """The mean size of a residual."""
    residuals = Residuals(_cases(pred_df, y_true, y_pred, sample_weight))
    return float(_warned(residuals.census(residuals.size)).means[0, 0])


def median_absolute_error(
    pred_df: DataFrame, y_true: str, y_pred: str, sample_weight: str | None = None
) -> float:
    """The median size of a residual."""
    residuals = Residuals(_cases(pred_df, y_true, y_pred, sample_weight))
    census = _warned(residuals.census(residuals.size, *residuals.signs))
    [sizes] = residuals.ranked(census, [np.empty(0)])
    return sizes.median()


def r2_score(
    pred_df: DataFrame, y_true: str, y_pred: str, sample_weight: str | None = None
) -> float:
    """The share of the target's variance that the predictions explain."""
    residuals = Residuals(_cases(pred_df, y_true, y_pred, sample_weight))
    actual = residuals.actual
    census = _warned(residuals.census(residuals.square, actual, measures=[actual]))
    [[variation]] = census.cases.sums([squared(residuals.deviation(census))])
    figures = Figures()
    figures.put("r2", 1 - ratio(census.sums[0, 0], variation), ONE_VALUE)
    return _value(figures, "r2")


def mean_squared_log_error(
    pred_df: DataFrame, y_true: str, y_pred: str, sample_weight: str | None = None
) -> float:
    """The mean squared error of log(1 + value)."""
    residuals = Residuals(_cases(pred_df, y_true, y_pred, sample_weight))
    sides = residuals.actual, residuals.predicted
    gap = fn.subtract(*(fn.ln(fn.add(side, 1)) for side in sides))
    census = _warned(residuals.census(residuals.size, squared(gap), measures=sides))
    for name, lowest in zip((y_true, y_pred), census.lows[0], strict=True):
        if lowest <= -1:
            raise ValueError(
                f"{name!r} holds {lowest:g}, and a log error needs values above -1. "
                "Use mean_squared_error."
            )
    return float(census.means[1, 0])


def _cases(frame: DataFrame, y_true: str, y_pred: str, weight: str | None) -> Cases:
    return cases_of(frame, y_true, column(checked_frame(frame), y_pred, "prediction"), (), weight)


def _counted(frame: DataFrame, y_true: str, y_pred: str, weight: str | None) -> Counted:
    counted = Counted(_cases(frame, y_true, y_pred, weight))
    _warn(counted.warnings)
    return counted


def _warned(census: Census) -> Census:
    _warn(census.warnings)
    return census


def _rate(name: str, counted: Counted, pos_label: Any, average: Average) -> Any:
    if average == "binary":
        if pos_label is None and len(counted.labels) > 2:
            raise ValueError(
                f"There are {len(counted.labels):,} classes. Pass average='macro', 'micro', "
                "'weighted' or None; or pos_label= for one class against the rest."
            )
        positive, _ = counted.choose_positive(Question(pos_label, keyword="pos_label"))
        return _value(two_class_figures(counted.two_class_tally(positive)), name)
    if average not in ("micro", "macro", "weighted", None):
        raise ValueError(
            f"average is {average!r}. Use 'binary', 'micro', 'macro', 'weighted' or None."
        )
    refuse(f"with average={average!r}", pos_label=pos_label)
    if average is None:
        return class_table(counted.tally())[name].to_numpy(copy=True)
    # Each mistake is one false positive and one false negative, so all micro averages are equal.
    key = "accuracy" if average == "micro" else f"{name}_{average}"
    return _value(many_class_figures(counted.tally()), key)


def _value(figures: Figures, name: str) -> float:
    if math.isnan(figures.metrics[name]):
        _warn([f"{name} is undefined, and so NaN: {figures.undefined[name]}."])
    return figures.metrics[name]


def _warn(sentences: Sequence[str]) -> None:
    for sentence in sentences:
        warn(sentence)
