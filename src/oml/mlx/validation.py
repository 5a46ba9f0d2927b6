"""Cross-validation: each row is scored by a model that was fitted without it."""

import copy
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from oml.algo.predictor import Predictor
from oml.core.frame import DataFrame
from oml.engines.base import Engine, stored_names
from oml.engines.batches import threaded_map
from oml.evaluation import checks
from oml.evaluation.cases import Cases, Column
from oml.evaluation.frames import ColumnLike, checked_threshold, column, whole_number
from oml.evaluation.labels import SCORE_PREFIX, Classes, find_class, positive_class
from oml.evaluation.models import classes_of, judge, not_a_model, own_id, refuse_for_regression
from oml.evaluation.report import Context, Report
from oml.fitted.classifier import Classifier
from oml.fitted.model import Function, Model
from oml.mlx.folding import make_folds
from oml.progress import Progress
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.plan import Query, Rows, stack
from oml.training.examples import class_counts
from oml.training.matching import as_frame, predictor_columns, target_column

MAX_FOLDS = 100
_FEW_VALUES = 500_000


class _Folded(NamedTuple):
    """A stored copy of the rows, each with its fold."""

    x: DataFrame
    y: DataFrame
    # From 1.
    fold: Expr
    # The columns that the report needs, by their parts in `Cases`.
    parts: Mapping[str, Column]
    warnings: Sequence[str]

    def rows(self, op: str, number: int) -> Rows:
        return self.x._rows.where(fn.compare(self.fold, op, number))


def cross_validate(
    model: Predictor,
    x: DataFrame,
    y: ColumnLike,
    n_splits: int = 5,
    case_id: str | None = None,
    seed: int = 0,
    *,
    class_weight: Any = None,
    priors: Any = None,
    ctx_settings: Mapping[str, str] | None = None,
    cost_matrix: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    weight: ColumnLike | None = None,
    by: ColumnLike | None = None,
) -> Report:
    """A `Report` on out-of-fold scores, whose `folds` and `spread` show how the folds differ.

    `model` gives the class and the settings, and is not changed. Folds hold each class in equal
    shares. Rows that share a `case_id` stay in one fold, and their order then does not matter.
    The other options are those of `fit` and `evaluate`. A `cost_matrix` in `fit`'s form, a frame,
    steers the predictions; in any other it only prices them.

    >>> oml.cross_validate(oml.rf(), customers, "CHURN", case_id="ID").spread
    """
    if not isinstance(model, Predictor):
        raise not_a_model(model)
    x = as_frame(x)
    n_splits = whole_number("n_splits", n_splits, 2, MAX_FOLDS)
    threshold = None if threshold is None else checked_threshold(threshold)
    if model._function is Function.REGRESSION:
        refuse_for_regression(positive, threshold, cost_matrix)
    if case_id is None and model._model is not None:
        case_id = own_id(model._model, x)
    if not isinstance(case_id, str | None):
        raise TypeError(f"case_id must name a column of x; got a {type(case_id).__name__}.")
    options = {"class_weight": class_weight, "priors": priors, "ctx_settings": ctx_settings}
    if isinstance(cost_matrix, DataFrame | pd.DataFrame):
        options["cost_matrix"] = cost_matrix
    options = {name: value for name, value in options.items() if value is not None}
    given = {"case_id": case_id, "weight": weight, "segment": by}
    parts = {part: column(x, one, part) for part, one in given.items() if one is not None}
    if weight is not None:
        parts["weight"] = parts["weight"].as_number("weight")

    if positive is not None:
        labels = class_counts(x._engine, x._rows, target_column(x, y)).keys() - {None}
        positive_class(Classes.of(labels).labels, positive)  # a mistake should not cost five fits

    with Progress("Making folds") as progress:
        folded = _in_folds(x, y, parts, n_splits, seed, model._function)
        progress.stage("Fitting folds", n_splits)
        models, remarks = _fit_all(
            model, folded, n_splits, options | {"case_id": case_id}, progress
        )
        progress.stage("Scoring folds")
        cases, fold = _out_of_fold(folded, models)
        context = _context(cases, models, f"{model._title} · {n_splits} folds", remarks)
        context = context.warned(folded.warnings)

        def judged(cases: Cases, context: Context) -> Report:
            return judge(models, cases, context, positive, threshold, cost_matrix)

        report = judged(replace(cases, segment=Column("fold", fold)), replace(context, by="fold"))
        folds = report.by
        if by is not None:
            report = judged(cases, context)
    return report._with_folds(folds, context.by)


def _in_folds(
    x: DataFrame, y: Any, parts: Mapping[str, Column], n_splits: int, seed: int, function: Function
) -> _Folded:
    """Stored, since every query of every fit would otherwise rank the rows again."""
    parts = {"target": Column(*target_column(x, y)), **parts}
    target, ids = parts["target"].expr, parts.get("case_id")
    if ids and ids.expr is target:
        raise ValueError(f"{ids.name!r} cannot be both the target and the case id.")
    stratum = fn.is_null(target) if function is Function.REGRESSION else target
    rows, fold, counts = make_folds(x._engine, x._rows, stratum, ids and ids.expr, n_splits, seed)
    exprs = list(dict.fromkeys([*x._columns, *(part.expr for part in parts.values()), fold]))
    stored = _stored(x._engine, rows.select(exprs, ordered=ids is None))
    moved = dict(zip(exprs, stored.columns, strict=True))
    name = y if isinstance(y, str) else y._names[0]
    items = x._items
    if function is Function.ANOMALY_DETECTION:
        # Its fit is given no target, and so would take the labels for a predictor.
        items = [(n, c) for n, c in items if n != name and c is not target]
    return _Folded(
        x._frame([(n, moved[c]) for n, c in items], stored.rows),
        x._frame([(name, moved[target])], stored.rows),
        moved[fold],
        {role: Column(part.name, moved[part.expr]) for role, part in parts.items()},
        checks.shared_ids(ids.name, *counts) if ids else [],
    )


def _fit_all(
    model: Predictor, folded: _Folded, n_splits: int, options: Mapping[str, Any], progress: Progress
) -> tuple[list[Model], list[str]]:
    """Each fold's model, and what fitting warned of. The report gives it once."""
    engine, target = folded.x._engine, folded.parts["target"].expr
    labelled = folded.x._rows.where(fn.not_null(target))
    n_filled, n_rows = engine.aggregate(
        labelled, [fn.aggregate("count_distinct", folded.fold), fn.count_rows()]
    )
    if not n_rows:
        raise ValueError(f"No row has a value in {folded.parts['target'].name!r}.")
    if n_filled < n_splits:
        raise ValueError(
            f"Only {n_filled} of {n_splits} folds get any of the {n_rows:,} labelled rows. Ask for "
            "fewer folds; rows that share a case id stay in one."
        )

    def fit_without(number: int) -> Model:
        rows = folded.rows("<>", number)
        y = None if model._function is Function.ANOMALY_DETECTION else folded.y
        rows = rows if y is None else rows.where(fn.not_null(target))
        try:
            fitted = copy.copy(model).fit(folded.x._with_rows(rows), y, **options)._fitted
        except ValueError as error:
            raise ValueError(f"With fold {number} left out: {error}") from error
        progress.advance()
        return fitted

    # A small fit spends most of its time on one thread, while its queries are planned.
    is_small = n_rows * len(folded.x._names) <= _FEW_VALUES and "ctx_settings" not in options
    n_threads = engine.n_threads if engine.embedded and is_small else 1
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        models = list(threaded_map(fit_without, range(1, n_splits + 1), n_threads))
    return models, sorted(str(w.message) for w in caught if w.category is UserWarning)


def _out_of_fold(folded: _Folded, models: Sequence[Model]) -> tuple[Cases, Expr]:
    engine, (classes, _) = folded.x._engine, classes_of(models)
    needed = {role: part for role, part in folded.parts.items() if role != "case_id"}
    kept = [folded.fold, *(part.expr for part in needed.values())]
    queries = [
        folded.rows("=", number).select([*kept, *_scored(model, folded.x, classes)])
        for number, model in enumerate(models, 1)
    ]
    if not engine.runs_kernels:
        # A model in plain SQL is scored fastest in a query of its own.
        queries = [_stored(engine, query._replace(ordered=False)) for query in queries]
    stored = _stored(engine, stack(queries)._replace(ordered=False))
    fold, *exprs = stored.columns
    parts = {r: Column(p.name, e) for (r, p), e in zip(needed.items(), exprs, strict=False)}
    prediction, *scores = exprs[len(parts) :]
    cases = Cases(
        engine,
        stored.rows,
        prediction=Column("PREDICTION", prediction),
        scores=tuple(Column(f"{SCORE_PREFIX}{c}", s) for c, s in zip(classes, scores, strict=True)),
        **parts,
    )
    return cases, fold


def _stored(engine: Engine, query: Query) -> Query:
    relation = engine.materialize(query, stored_names(len(query.columns)))
    return relation.rows.select(relation.columns)


def _scored(model: Model, x: DataFrame, classes: Sequence[Any]) -> list[Expr]:
    """The prediction and each class's probability, which is 0 if the model never met it."""
    outputs = model.outputs(predictor_columns(model, x))
    if not isinstance(model, Classifier):
        return [model.prediction(outputs)]
    places = [find_class(label, classes) or 0 for label in model.classes]
    by_place = dict(zip(places, outputs, strict=True))
    prediction = fn.element([classes[place] for place in places], model.predicted_index(outputs))
    return [prediction, *(by_place.get(at, fn.constant(0.0)) for at in range(len(classes)))]


def _context(cases: Cases, models: Sequence[Model], source: str, remarks: list[str]) -> Context:
    doubts = [doubt for model in models for doubt in model.warnings]
    # Fitting takes a repeated id for a fault, but here it marks rows that belong together.
    remarks = _once(r for r in remarks if r not in doubts and " case id in " not in r)
    importance = pd.DataFrame([model.importance for model in models]).fillna(0.0).mean()
    return Context(
        cases.target.name,
        source,
        weight=cases.weight.name if cases.weight else None,
        doubts=_once(doubts),
        warnings=remarks,
        importance=importance.to_dict(),
        by=cases.segment.name if cases.segment else None,
    )


def _once(sentences: Iterable[str]) -> list[str]:
    """Without those that repeat an earlier one with other figures. Names are in quotes."""
    first: dict[str, str] = {}
    for sentence in sentences:
        first.setdefault(re.sub(r"('[^']*')|[\d.,]+", r"\1", sentence), sentence)
    return list(first.values())
