"""What turns a linear score into a probability."""

from enum import StrEnum
from functools import reduce

import numpy as np


class Link(StrEnum):
    IDENTITY = "identity"
    LOGIT = "logit"
    PROBIT = "probit"
    CLOGLOG = "cloglog"
    CAUCHIT = "cauchit"


# Scores are cut off here, so that both probabilities stay above 1e-140 and exp stays in range.
BOUNDS = {
    Link.LOGIT: (-300.0, 300.0),
    Link.PROBIT: (-25.0, 25.0),
    Link.CLOGLOG: (-300.0, 5.7),
    Link.CAUCHIT: (-1e50, 1e50),
}


def chances(link: Link, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probability against and the probability for, each precise in its own tail."""
    scores = np.clip(scores, *BOUNDS[link])
    if link is Link.LOGIT:
        odds = np.exp(scores)
        return 1 / (1 + odds), odds / (1 + odds)
    if link is Link.PROBIT:
        from scipy.special import ndtr

        return ndtr(-scores), ndtr(scores)
    if link is Link.CLOGLOG:
        hazard = np.exp(scores)
        return np.exp(-hazard), -np.expm1(-hazard)
    return np.arctan2(1, scores) / np.pi, np.arctan2(1, -scores) / np.pi


def outputs_of(link: Link, scores: np.ndarray, modelled: int = 1) -> np.ndarray:
    """From (n_scores, n_rows). A lone score is that of the class at the place `modelled`."""
    if link is Link.IDENTITY:
        return scores
    against, shares = chances(link, scores)
    if len(scores) > 1:
        return shares / reduce(np.add, shares)
    return np.concatenate((against, shares) if modelled else (shares, against))


def density(link: Link, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope of the probability, and the slope of that slope's logarithm. Not for the logit."""
    if link is Link.PROBIT:
        return np.exp(-0.5 * scores**2) / np.sqrt(2 * np.pi), -scores
    if link is Link.CLOGLOG:
        hazard = np.exp(scores)
        return hazard * np.exp(-hazard), 1 - hazard
    return 1 / (np.pi * (1 + scores**2)), -2 * scores / (1 + scores**2)
