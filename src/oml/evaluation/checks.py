"""Checks that speak up. Each returns its sentences, and none on clean data."""

import math
from collections.abc import Mapping

from oml.core.names import listed
from oml.evaluation import formats
from oml.evaluation.labels import Classes
from oml.evaluation.tally import Figures, Tally

# Below this, the 95% interval of a recall near one half is wider than 17 points on each side.
FEW_ROWS = 30


def left_out(counts: Mapping[str, int]) -> list[str]:
    """`counts` maps what was missing, such as "a label in 'Y'", to a number of rows."""
    return [
        f"{formats.rows(rows)} {'was' if rows == 1 else 'were'} left out for a missing {what}."
        for what, rows in counts.items()
        if rows
    ]


def repeated_ids(case_id: str, repeats: int) -> list[str]:
    if not repeats:
        return []
    return [
        f"{formats.rows(repeats)} {'repeats' if repeats == 1 else 'repeat'} a case id in "
        f"{case_id!r}, as after a join that matched more than once. Those cases count several "
        "times, and the intervals are too narrow. Keep one row for each case."
    ]


def shared_ids(case_id: str, repeats: int, missing: int) -> list[str]:
    """For a cross-validation, where a repeated id may be meant."""
    sentences = {
        f"Rows that share a case id in {case_id!r} were kept in one fold. The intervals count them "
        "as independent, and so may be too narrow; see the spread between the folds.": repeats,
        f"With no case id in {case_id!r}, {formats.rows(missing)} went to the folds by their "
        "position.": missing,
    }
    return [sentence for sentence, rows in sentences.items() if rows]


def trained_on(share: float, *, exact: bool) -> list[str]:
    if not share:
        return []
    part = "All" if share >= 1 else formats.percent(share) if exact else f"About {share:.0%}"
    if not exact and share < 0.01:
        part = "Some"
    return [
        f"{part} of these cases were used to train the model, so the figures flatter it. "
        "Evaluate on rows that it has not seen, such as the other part of a split."
    ]


def mostly_unusual(target: str, share: float) -> list[str]:
    if share <= 0.5:
        return []
    return [
        f"A detector of anomalies has 0 for unusual and 1 for typical, but {target!r} marks "
        f"{formats.percent(share)} of the rows as unusual. If its 1 means an anomaly, swap its "
        "classes."
    ]


def stray_predictions(classes: Classes) -> list[str]:
    """A class that is only predicted, beside one that never is, may be it by another name."""
    actual, predicted = set(classes.actual.values()), set(classes.predicted.values())
    stray = [classes.labels[at] for at in sorted(predicted - actual)]
    missed = [classes.labels[at] for at in sorted(actual - predicted)]
    if not stray or not missed:
        return []
    return [
        f"The predictions hold {listed(stray)}, which the target does not, and never "
        f"{listed(missed)}. If those are other names for the same classes, recode them."
    ]


def lookalike_labels(classes: Classes) -> list[str]:
    alike = classes.lookalikes()
    if not alike:
        return []
    return [
        f"The labels {listed(alike)} look alike, but count as separate classes. "
        "Recode them if they mean the same."
    ]


def few_rows(tally: Tally) -> list[str]:
    sizes = tally.sizes
    if len(sizes) > 2:
        rare = [label for label, size in zip(tally.labels, sizes, strict=True) if size < FEW_ROWS]
        sentence = (
            f"Too few rows to judge some classes: {listed(rare)} "
            f"{'has' if len(rare) == 1 else 'each have'} fewer than {FEW_ROWS}."
        )
        return [sentence] if rare else []
    side = int(sizes[1] <= sizes[0])
    kind = ("negatives", "positives")[side]
    if sizes[side] >= FEW_ROWS:
        return []
    if sizes[side] == 0:
        return [
            f"Only one class, {tally.labels[1 - side]!r}, is among the labels. With no {kind}, "
            "AUC and the other figures that need both classes are undefined."
        ]
    worth = "" if tally.units[side] == 1 else ", once uneven weights are allowed for"
    return [
        f"Too few {kind} to judge: {formats.rows(sizes[side])} of class {tally.labels[side]!r}"
        f"{worth}. With fewer than {FEW_ROWS}, the figures can change much from sample to sample."
    ]


def no_better_than_guessing(tally: Tally, figures: Figures, better_cut: float | None) -> list[str]:
    """`better_cut` is a threshold to suggest, if the scores do rank better than chance."""
    commonest = int(tally.actual.argmax())
    right, guessed = tally.counts.trace(), tally.actual[commonest]
    guess = guessed / tally.actual.sum()
    doubtful = better_cut is None and figures.intervals["accuracy"][0] <= guess
    if guess >= 1 or not (right <= guessed or doubtful):
        return []
    sentence = (
        f"The accuracy of {formats.percent(figures.metrics['accuracy'])} is no better than always "
        f"guessing the class {tally.labels[commonest]!r} ({formats.percent(guess)})"
        f"{'' if right <= guessed else ', beyond what chance explains'}."
    )
    if better_cut is not None and math.isfinite(better_cut):
        sentence += (
            " The scores do rank the rows, so choose by rank, or try "
            f"threshold={formats.exact(better_cut)}, which balances the two kinds of mistake."
        )
    return [sentence]


def few_numbers(size: float) -> list[str]:
    if size >= FEW_ROWS:
        return []
    return [
        f"Too few rows to judge: with fewer than {FEW_ROWS}, the figures can change much "
        "from sample to sample."
    ]


def numeric_target(size: float, figures: Figures) -> list[str]:
    sentences = few_numbers(size)
    if figures.metrics["r2"] <= 0 or figures.intervals["r2"][0] <= 0:
        sentences.append(
            f"With an R² of {formats.decimal(figures.metrics['r2'])}, the predictions are no "
            "better than always guessing the mean, beyond what chance explains."
        )
    return sentences


def winning_probability(score: str, extent: tuple[float, float]) -> list[str]:
    """`predict(proba=True)` gives the probability of whichever class it predicts."""
    if score != "PROBABILITY" or not 0.5 <= extent[0] <= extent[1] <= 1:
        return []
    return [
        "'PROBABILITY' is never below 0.5, so it may be that of the predicted class, which does "
        "not rank the rows. Use the positive class's column from predict_proba."
    ]
