"""OML4Py's `score_metric` names, as functions of arrays. Higher is always better."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from oml.core.names import listed
from oml.evaluation.labels import positive_class
from oml.evaluation.multiclass import class_table, put_averages
from oml.evaluation.tally import Figures, Tally, ratio
from oml.fitted.model import Function

# Of the labels (n_rows,), as in a `Block`, and the outputs (n_outputs, n_rows) of an estimator.
ScoreMetric = Callable[[np.ndarray, np.ndarray], float]

_RATES = ("f1", "precision", "recall")
_AVERAGED = [f"{rate}_{kind}" for rate in _RATES for kind in ("micro", "macro", "weighted")]
_TWO_CLASS = (*_RATES, "roc_auc")


def metric_name(name: str | None, function: Function) -> str:
    """The name as it is listed, or the default for None."""
    names = [*_OF_QUANTITY]
    if function is not Function.REGRESSION:
        names = ["accuracy", *_TWO_CLASS, *_AVERAGED]
    if name is None:
        return names[0]
    if str(name).lower() not in names:
        other = "" if function_of(name) is Function.CLASSIFICATION else ", or ask for 'regression'"
        raise ValueError(f"{name!r} is no score metric for {function}. Use {listed(names)}{other}.")
    return name.lower()


def function_of(metric: str | None) -> Function:
    return Function.REGRESSION if str(metric).lower() in _OF_QUANTITY else Function.CLASSIFICATION


def score_metric(
    name: str | None,
    function: Function,
    classes: Sequence[Any],
    class_counts: Sequence[float] | None = None,
    positive: Any = None,
) -> ScoreMetric:
    """The metric. It is NaN where the labels leave it undefined, as an AUC is on one class.

    Of two classes, the `positive` one is by default 1, True or a yes, and failing that the rarer,
    by `class_counts` or else among the labels. A rate with no rows to count is 0.
    """
    name = metric_name(name, function)
    if function is Function.REGRESSION:
        return lambda labels, outputs: float(_OF_QUANTITY[name](labels, outputs[0]))
    # Each mistake is one false positive and one false negative, so all micro averages are equal.
    if name == "accuracy" or name.endswith("_micro"):
        return lambda labels, outputs: float(np.mean(outputs.argmax(axis=0) == labels))
    if name == "roc_auc" and len(classes) == 2:
        return _auc
    if name in _AVERAGED:
        return partial(_averaged, name)
    if len(classes) != 2:
        raise ValueError(
            f"The score metric {name!r} needs two classes, and there are {len(classes):,}. "
            f"Use {listed(['accuracy', *_AVERAGED])}."
        )
    return partial(_of_positives, name, list(classes), class_counts, positive)


def _class_rates(labels: np.ndarray, outputs: np.ndarray) -> Any:
    n = len(outputs)
    counts = np.bincount(labels * n + outputs.argmax(axis=0), minlength=n * n).reshape(n, n)
    return class_table(Tally(tuple(range(n)), counts.astype(float), np.ones(n))).fillna(0.0)


def _averaged(name: str, labels: np.ndarray, outputs: np.ndarray) -> float:
    figures = Figures()
    put_averages(figures, _class_rates(labels, outputs), name.partition("_")[0], "")
    return figures.metrics[name]


def _of_positives(
    name: str,
    classes: list[Any],
    counts: Sequence[float] | None,
    positive: Any,
    labels: np.ndarray,
    outputs: np.ndarray,
) -> float:
    counts = np.bincount(labels, minlength=2).tolist() if counts is None else counts
    place = classes.index(positive_class(classes, positive, counts=counts).label)
    return float(_class_rates(labels, outputs)[name].iloc[place])


def _auc(labels: np.ndarray, outputs: np.ndarray) -> float:
    positives, negatives = (np.sort(outputs[1][labels == label]) for label in (1, 0))
    # A tie is counted on one of the two sides.
    wins = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right")) / 2
    return ratio(wins, len(positives) * len(negatives))


def _r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    return 1 - ratio(-_neg_squared_error(actual, predicted), float(actual.var()))


def _neg_squared_error(actual: np.ndarray, predicted: np.ndarray) -> float:
    return -np.square(actual - predicted).mean()


def _neg_squared_log_error(actual: np.ndarray, predicted: np.ndarray) -> float:
    if (lowest := actual.min()) <= -1:
        raise ValueError(
            f"The target holds {lowest:g}, and a log error needs values above -1. "
            "Use 'neg_mean_squared_error'."
        )
    # A linear model may predict below zero for a target that never is.
    return _neg_squared_error(np.log1p(actual), np.log1p(np.maximum(predicted, min(lowest, 0))))


# The first is the default.
_OF_QUANTITY: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "r2": _r2,
    "neg_mean_squared_error": _neg_squared_error,
    "neg_mean_absolute_error": lambda actual, predicted: -np.abs(actual - predicted).mean(),
    "neg_mean_squared_log_error": _neg_squared_log_error,
    "neg_median_absolute_error": lambda actual, predicted: -np.median(np.abs(actual - predicted)),
}
