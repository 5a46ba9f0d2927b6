"""Finds what makes a fit suspect. Each check is silent on clean data."""

import re

import numpy as np

from oml.fitted.attribute import Attribute, Kind
from oml.learn.binning import MAX_BINS, find_bins
from oml.training.preparation import Prepared

# Reached by one predictor alone, on rows that its rule was not made from.
GIVEAWAY_ACCURACY = 0.98
# The share of all importance that makes a predictor worth trying alone. The first always is.
_SUSPECT = 0.15
# Of the rows; a bad join repeats some ids.
_MOSTLY = 0.8
_MANY_CLASSES = 20
_FEWEST_ROWS = 50
_FEWEST_IN_CLASS = 10
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr)$)|[a-z]I[Dd]$")
# So many repeats would be expected of numbers drawn freely from the column's range.
_EXPECTED_REPEATS = 12


def doubts(prepared: Prepared, importance: np.ndarray) -> list[str]:
    examples, sentences = prepared.examples, _suspect_predictors(prepared, importance)
    name, target = examples.target
    if target.type.is_number and len(examples.classes) > max(_MANY_CLASSES, examples.n_rows**0.5):
        sentences.append(
            f"The target {name!r} looks like a quantity, but each of its {len(examples.classes)} "
            "values is taken as a class. Cut it into a few ranges first."
        )
    if not importance.any():
        sentences.append(
            "No tree found a split, so every row gets the same score. There may be too few rows "
            "for TREE_TERM_MINREC_NODE and TREE_TERM_MINREC_SPLIT."
        )
    return sentences


def _suspect_predictors(prepared: Prepared, importance: np.ndarray) -> list[str]:
    sample, target = prepared.sample, prepared.examples.target[0]
    if len(sample.keys) < _FEWEST_ROWS:
        return []
    sentences = []
    for place in np.flatnonzero(importance >= min(importance.max(), _SUSPECT * importance.sum())):
        attribute = prepared.attributes[place]
        accuracy = _accuracy_alone(prepared, attribute, sample.values[place])
        if accuracy >= GIVEAWAY_ACCURACY:
            sentences.append(
                f"The predictor {attribute.name!r} gives the target away: alone, it tells "
                f"{target!r} with {accuracy:.0%} accuracy. If it is derived from the target, or "
                "known only afterwards, leave it out; the figures flatter the model."
            )
    return sentences + [
        f"The predictor {attribute.name!r} looks like an id: it has another value in most rows. "
        "Pass it as the case id, or leave it out."
        for attribute, values in zip(prepared.attributes, sample.values, strict=True)
        if prepared.n_levels.get(attribute.name, 0) >= _MOSTLY * len(values)
        or _is_numeric_id(attribute, values)
    ]


def _accuracy_alone(prepared: Prepared, attribute: Attribute, values: np.ndarray) -> float:
    """The mean recall of a rule over fine bins, made on half of the rows and tried on the rest."""
    sample, n_classes = prepared.sample, len(prepared.examples.classes)
    max_bins = min(MAX_BINS, len(values) // _FEWEST_IN_CLASS)
    bins = find_bins(values[None], [attribute.kind is Kind.CATEGORY], max_bins)
    # NaN sorts last, so past one more edge it gets a bin of its own.
    codes = np.searchsorted(np.append(bins.edges[0], np.inf), values)
    cells = ((sample.keys & 1) * (max_bins + 2) + codes) * n_classes + sample.labels
    counts = np.bincount(cells, minlength=2 * (max_bins + 2) * n_classes).reshape(2, -1, n_classes)
    sizes = counts.sum(axis=(0, 1))
    judged = sizes >= _FEWEST_IN_CLASS
    if judged.sum() < 2:
        return 0.0
    shares = counts[:, :, judged] / sizes[judged]
    right = 0.0
    for learnt, tried in (shares, shares[::-1]):
        seen = np.flatnonzero(learnt.any(axis=1))
        if len(seen):
            # A bin that this half left empty goes with the nearest one that it filled.
            nearest = seen[
                np.rint(np.interp(range(len(learnt)), seen, range(len(seen)))).astype(int)
            ]
            right += tried[range(len(tried)), learnt[nearest].argmax(axis=1)].sum()
    return right / judged.sum()


def _is_numeric_id(attribute: Attribute, values: np.ndarray) -> bool:
    # The first value settles most columns at once.
    if attribute.kind is not Kind.NUMBER or not values[0].is_integer():
        return False
    if any(len(np.unique(part, equal_nan=False)) < len(part) for part in (values[:256], values)):
        return False
    if not (np.isfinite(values) & (values == np.floor(values))).all():
        return False
    repeats_by_chance = len(values) ** 2 / (2 * (np.ptp(values) + 1))
    return repeats_by_chance >= _EXPECTED_REPEATS or bool(_ID_NAME.search(attribute.name))
