"""Each metric's name, format and meaning, and what an AUC or an R² says in words."""

import math
from collections.abc import Callable

from oml.evaluation import formats
from oml.evaluation.formats import amount, decimal, percent, times
from oml.evaluation.intervals import Interval
from oml.evaluation.sheet import Figure, Tone
from oml.evaluation.tally import Figures

PROPENSITY = (
    "A score is a propensity: how likely a case is to be positive, whether or not you act. It is "
    "not the effect of contact. To measure that, hold back a random control group and compare."
)

# In the order in which reports list them.
TERMS: dict[str, tuple[str, Callable[[float], str], str]] = {
    "auc": ("AUC", decimal, "Chance that a positive outscores a negative; 0.5 is a coin toss"),
    "lift_top_10": ("Lift, top 10%", times, "Positives in the best-scored 10%, against random"),
    "lift_top_20": ("Lift, top 20%", times, "Positives in the best-scored 20%, against random"),
    "lift_top_30": ("Lift, top 30%", times, "Positives in the best-scored 30%, against random"),
    "accuracy": ("Accuracy", percent, "Share of all rows that are predicted rightly"),
    "balanced_accuracy": ("Balanced accuracy", percent, "Accuracy if each class counted equally"),
    "precision": ("Precision", percent, "Share of the flagged rows that are positive"),
    "recall": ("Recall", percent, "Share of the positives that are flagged"),
    "specificity": ("Specificity", percent, "Share of the negatives that are not flagged"),
    "npv": ("NPV", percent, "Share of the rows not flagged that are negative"),
    "f1": ("F1", decimal, "Precision and recall in one figure; 1 is perfect"),
    "precision_macro": (
        "Macro precision",
        percent,
        "Mean over classes: predictions that are right",
    ),
    "recall_macro": ("Macro recall", percent, "Mean over classes: rows that are found"),
    "f1_macro": ("Macro F1", decimal, "Mean over classes of precision and recall combined"),
    "f1_weighted": ("Weighted F1", decimal, "The same, with each class weighted by its size"),
    "auc_macro": ("Macro AUC", decimal, "Mean AUC of each class against the rest"),
    "mcc": ("MCC", decimal, "Correlation of predicted and actual; 0 is guessing"),
    "average_precision": ("Average precision", decimal, "Precision, averaged over all recalls"),
    "ks": ("KS", decimal, "Widest gap between the two classes' score distributions"),
    "log_loss": ("Log loss", decimal, "Penalty for confident mistakes; lower is better"),
    "brier": ("Brier score", decimal, "Mean squared error of the probabilities; lower is better"),
    "cost": ("Cost", amount, "Total over all rows, by the cost matrix"),
    "r2": ("R²", decimal, "Share of the target's variation that is explained"),
    "rmse": ("RMSE", amount, "Typical error, with large errors counting more"),
    "mae": ("MAE", amount, "Mean size of an error"),
    "median_absolute_error": ("Median error", amount, "Half of the errors are smaller than this"),
    "mean_residual": ("Mean residual", amount, "Actual less predicted; 0 means no bias"),
}

_AUC_GRADES: tuple[tuple[float, str, Tone], ...] = (
    (0.9, "excellent", "good"),
    (0.8, "good", "good"),
    (0.7, "fairly good", "good"),
    (0.6, "weak", "fair"),
    (0.0, "very weak", "poor"),
)


def figure(name: str, figures: Figures) -> Figure:
    title, style, meaning = TERMS[name]
    reason = figures.undefined.get(name)
    return Figure(
        title,
        style(figures.metrics[name]),
        formats.span(figures.intervals.get(name), style),
        meaning if reason is None else f"Undefined: {reason}",
        reason is None,
    )


def judge_auc(auc: float, interval: Interval, positive: str) -> tuple[Tone, str]:
    low, high = interval
    if math.isnan(low):
        return "fair", "There are too few rows of one class to judge the ranking."
    if high < 0.5:
        return "poor", f"The scores run backwards: rows with {positive} tend to score lower."
    if low <= 0.5:
        return "poor", "These rows do not show that the scores beat a random order."
    words, tone = next((words, tone) for floor, words, tone in _AUC_GRADES if auc >= floor)
    return tone, f"The scores are {words} at finding rows with {positive}."


def judge_accuracy(accuracy: float, interval: Interval, guess: float) -> tuple[Tone, str]:
    """`guess` is the accuracy of always naming the commonest class."""
    if guess >= 1:
        return "fair", "With one class only among the labels, the predictions cannot be judged."
    if interval[0] <= guess:
        return "poor", "These rows do not show that the predictions beat guessing."
    tone: Tone = "good" if 1 - accuracy <= (1 - guess) / 2 else "fair"
    return tone, (
        f"The predictions are right for {percent(accuracy)} of the rows, "
        f"against {percent(guess)} for guessing."
    )
