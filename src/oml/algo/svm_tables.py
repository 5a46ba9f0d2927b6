"""The coefficients of a linear `oml.svm`, as tables."""

import numpy as np
import pandas as pd

from oml.algo.glm_tables import term_names
from oml.fitted.classifier import Classifier
from oml.fitted.linear import LinearEstimator
from oml.fitted.model import Model
from oml.learn.linear import Design
from oml.learn.linear.terms import all_terms
from oml.training.design import NAME_COLUMNS


def in_prepared_units(estimator: LinearEstimator, prepared: Design) -> list[list[float]]:
    """For each score, the coefficients of the columns as the PREP_ settings make them."""
    design, n_columns = estimator.design, estimator.design.n_columns
    # A standardised column is its prepared one times the slope, plus the offset.
    slopes = (prepared.column_scales / design.column_scales)[:, None]
    offsets = ((prepared.column_shifts - design.column_shifts) / design.column_scales)[:, None]
    linear, squares = np.split(estimator.coefficients, [n_columns])
    squared = [column for column, _ in estimator.products]
    found = linear * slopes
    found[0] += (linear * offsets).sum(axis=0) + (squares * offsets[squared] ** 2).sum(axis=0)
    found[squared] += 2 * squares * slopes[squared] * offsets[squared]
    return np.vstack([found, squares * slopes[squared] ** 2]).T.tolist()


def coefficient_view(model: Model) -> pd.DataFrame:
    """By class and name. The intercept has no name, and is last."""
    estimator, by_score = model.estimator, model.fit.facts["coefficients"]
    assert isinstance(estimator, LinearEstimator)
    terms = all_terms(estimator.design.n_columns, estimator.products)
    names = pd.DataFrame(
        term_names(terms, estimator.design, model.attributes), columns=NAME_COLUMNS, dtype=object
    )
    labels = model.classes[-len(by_score) :] if isinstance(model, Classifier) else [None]
    tables = [
        names.assign(TARGET_VALUE=label, COEFFICIENT=own).sort_values(NAME_COLUMNS)
        for label, own in zip(labels, by_score, strict=True)
    ]
    return pd.concat(tables, ignore_index=True)[["TARGET_VALUE", *NAME_COLUMNS, "COEFFICIENT"]]


def coefficients(model: Model) -> pd.DataFrame:
    view = coefficient_view(model)
    # Adding 0 drops the sign of a negative zero.
    rounded = view.pop("COEFFICIENT").round(4) + 0.0
    return view.assign(COEF=rounded)
