"""Permutation importance and partial dependence, for a model of any class."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

from oml.core.frame import DataFrame
from oml.core.names import as_names, listed
from oml.core.vector import Vector
from oml.core.warning import warn
from oml.evaluation import dependence, grids
from oml.evaluation.dependence import PartialDependence
from oml.evaluation.frames import ColumnLike, column, whole_number
from oml.evaluation.labels import class_position, positive_class
from oml.evaluation.models import PublicModel, is_model, not_a_model, own_id, sought_class
from oml.evaluation.permutation import PermutationImportance, permutation_importance
from oml.evaluation.probe import Probe, Subject, take_probe
from oml.evaluation.score_metrics import function_of, metric_name
from oml.fitted.classifier import Classifier
from oml.fitted.model import Function, Model
from oml.progress import Progress
from oml.training.matching import as_frame, predictor_columns

SHUFFLED_ROWS, AVERAGED_ROWS = 100_000, 10_000
# By default, a wide table gets fewer rows, so that one copy of them takes 32 MB at most.
_MOST_VALUES = 2**22
_MOST_SHUFFLES, _MOST_POINTS = 1000, 1000


class GlobalFeatureImportance:
    """Ranks predictors by how much a model's score falls when each is shuffled.

    mining_function : "classification" or "regression"; by default, the model's
    score_metric : one of AutoML's; by default, "accuracy" or "r2"
    random_state : picks the shuffles and any sample. None means 0, so a result always repeats
    parallel : the most threads to use; by default, all that the connection has

    >>> GlobalFeatureImportance(score_metric="roc_auc").explain(model, test, "CHURN").table
    """

    def __init__(
        self,
        mining_function: str | None = None,
        score_metric: str | None = None,
        random_state: int | None = None,
        parallel: int | bool | None = None,
    ) -> None:
        self.mining_function = mining_function and str(mining_function).lower()
        if self.mining_function not in (None, *Function):
            raise ValueError(
                f"mining_function is {mining_function!r}. Use 'classification' or 'regression'."
            )
        metric_name(score_metric, Function(self.mining_function or function_of(score_metric)))
        self.score_metric, self.random_state = score_metric, _seed(random_state)
        self.parallel = None
        if parallel is not None and parallel is not True:
            self.parallel = whole_number("parallel", parallel or 1, 1, 2**16)

    def explain(
        self,
        model: PublicModel,
        X: DataFrame,
        y: ColumnLike,
        case_id: ColumnLike | None = None,
        n_iter: int = 10,
        max_rows: int | None = None,
    ) -> PermutationImportance:
        """Shuffle each predictor `n_iter` times. Use rows that the model has not seen.

        `case_id`, by default the model's, makes the result independent of the order of the rows.
        Past `max_rows`, a sample of about that size is used: by default 100,000, or fewer for a
        model of more than 41 inputs.
        """
        n_iter = whole_number("n_iter", n_iter, 1, _MOST_SHUFFLES)
        subject = _subject(model, X, case_id)
        function = subject.model.function
        has_classes = function is not Function.REGRESSION
        if self.mining_function not in (None, function, has_classes and Function.CLASSIFICATION):
            raise ValueError(
                f"mining_function is {self.mining_function!r}, but the model is for {function}."
            )
        metric = metric_name(self.score_metric, function)
        subject = subject._replace(target=column(subject.frame, y, "target"))
        probe = _probe(subject, max_rows, SHUFFLED_ROWS, self.random_state)
        probe = replace(probe, n_threads=min(probe.n_threads, self.parallel or probe.n_threads))
        return permutation_importance(probe, metric, n_iter, self.random_state)


def partial_dependence(
    model: PublicModel,
    x: DataFrame,
    predictors: str | Iterable[str] | Mapping[str, Iterable[Any] | None] | None = None,
    n_points: int = 20,
    of_class: Any = None,
    case_id: ColumnLike | None = None,
    random_state: int | None = None,
    max_rows: int | None = None,
) -> PartialDependence:
    """The mean prediction over the rows of `x`, with one predictor set to each of some values.

    predictors : names, or a dict of names to the values to try; by default, all that are used
    n_points : how many values to try otherwise: the commonest of a category, or even steps
        between the 5th and 95th percentiles
    of_class : the class to draw; by default, the positive one of two, or each of more
    max_rows : past this, a sample of about that size is used; by default, 10,000

    >>> oml.mlx.partial_dependence(model, test, ["AGE", "REGION"])["AGE"]
    """
    n_points = whole_number("n_points", n_points, 2, _MOST_POINTS)
    subject = _subject(model, x, case_id)
    fitted, shown = subject.model, _class_to_draw(subject.model, of_class)
    names = _used_names(fitted) if predictors is None else _named(predictors)
    attributes = {name: grids.attribute_named(fitted, name) for name in names}
    given = {
        name: grids.given_grid(attributes[name], _values_to_try(name, values))
        for name, values in (predictors if isinstance(predictors, Mapping) else {}).items()
        if values is not None
    }
    probe = _probe(subject, max_rows, AVERAGED_ROWS, _seed(random_state), attributes)
    found = {
        name: given.get(name) or grids.usual_grid(attribute, probe.columns[name], n_points)
        for name, attribute in attributes.items()
    }
    empty = [name for name, grid in found.items() if not len(grid.points)]
    if empty and predictors is not None:
        raise ValueError(f"These rows have no known value of {listed(empty)}. Give some to try.")
    if len(empty) == len(found):
        raise ValueError("There is no predictor to try: none has values, apart from free text.")
    return dependence.partial_dependence(probe, [found[n] for n in found if n not in empty], shown)


def _subject(model: PublicModel, x: DataFrame, case_id: ColumnLike | None) -> Subject:
    if not is_model(model):
        raise not_a_model(model)
    fitted, x = model._fitted, as_frame(x)
    case_id = own_id(fitted, x) if case_id is None else case_id
    ids = None if case_id is None else column(x, case_id, "case id")
    return Subject(fitted, x, predictor_columns(fitted, x), case_id=ids)


def _probe(
    subject: Subject, max_rows: int | None, usual_rows: int, seed: int, also: Iterable[str] = ()
) -> Probe:
    if max_rows is None:
        max_rows = subject.rows_within(usual_rows, _MOST_VALUES)
    with Progress("Reading rows"):
        probe = take_probe(subject, whole_number("max_rows", max_rows, 10, 2**31), seed, [*also])
    for sentence in probe.warnings:
        warn(sentence)
    return probe


def _seed(random_state: int | None) -> int:
    return 0 if random_state is None else whole_number("random_state", random_state, 0, 2**63)


def _named(predictors: Any) -> list[str]:
    names = [] if isinstance(predictors, Vector) else as_names(predictors)
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(
            "predictors must be a name, a list of names, or a dict of names to values. Each "
            "predictor is tried alone."
        )
    return names


def _used_names(model: Model) -> list[str]:
    """Most important first. A partition column has no importance of its own, and leads."""
    importance, used = model.importance, {attribute.name for attribute in model.used_attributes}
    names = [name for name in grids.griddable(model) if name in used or name not in importance]
    return sorted(names, key=lambda name: -importance.get(name, float("inf")))


def _values_to_try(name: str, values: Any) -> list[Any]:
    listed_values = (
        list(islice(values, _MOST_POINTS + 1)) if pd.api.types.is_list_like(values) else []
    )
    if not 0 < len(listed_values) <= _MOST_POINTS:
        raise ValueError(f"Give a list of 1 to {_MOST_POINTS:,} values to try for {name!r}.")
    return listed_values


def _class_to_draw(model: Model, of_class: Any) -> int | None:
    if not isinstance(model, Classifier):
        if of_class is not None:
            raise ValueError("A regression model has no classes. Leave of_class out.")
        return None
    if of_class is None and len(model.classes) == 2:
        of_class, _ = positive_class(model.classes, sought_class(model), counts=model.class_counts)
    return None if of_class is None else class_position(of_class, model.classes, "of_class")
