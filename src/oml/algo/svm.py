"""Support vector machines."""

import math
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oml.algo import svm_tables
from oml.algo.classes import Settings
from oml.algo.details import Tables
from oml.algo.model import detail
from oml.algo.predictor import Predictor
from oml.algo.svm_settings import (
    DEFAULT_PIVOTS,
    GAUSSIAN,
    L1,
    SGD,
    SVM_SETTINGS,
    check_svm_conflicts,
)
from oml.fitted.gaussian import GaussianEstimator
from oml.fitted.linear import LinearEstimator
from oml.fitted.model import Fit, Function, Model
from oml.learn.linear import Design, Matrix
from oml.learn.linear.links import Link
from oml.learn.linear.solving import Stop
from oml.learn.margins.ball import enclose_columns, enclose_similarities
from oml.learn.margins.classes import may_fold, separate
from oml.learn.margins.losses import Hinge, Tube
from oml.learn.margins.pivots import Pivots, draw_pivots
from oml.learn.margins.rows import Rows
from oml.learn.margins.solving import Found, Problem, uses_newton
from oml.learn.margins.together import groups_of, improve_together, start_together
from oml.training.data import TrainingSet
from oml.training.design import Matrices, cut_off_values, design_of
from oml.training.threads import block_pool

_TITLE = "COEFFICIENTS"
# Squares of standardised values stay finite when they are stretched or shrunk this far.
_STRETCH = (1e-40, 1e40)
# Square matrices of the pivots that exist at once, and how many may whatever the memory limit.
_PIVOT_MATRICES, _FEW_PIVOTS = 5, 1000


class _Machines(NamedTuple):
    """coefficients : (n_terms, n_scores); calibration : (2, n_scores), slopes and offsets"""

    coefficients: np.ndarray
    calibration: np.ndarray
    searches: Sequence[Found]
    warnings: Sequence[str] = ()


class svm(Predictor):
    """A support vector machine: for classes, for a quantity, or to find unusual rows.

    >>> model = oml.svm(SVMS_KERNEL_FUNCTION="SVMS_GAUSSIAN").fit(train, "BUY", case_id="CUST_ID")
    >>> detector = oml.svm("anomaly_detection", SVMS_OUTLIER_RATE=0.05).fit(train, None)
    """

    _algorithm = "svm"
    _title = "Support Vector Machine"
    _algo_name = "ALGO_SUPPORT_VECTOR_MACHINES"
    _functions = tuple(Function)
    _own_settings = SVM_SETTINGS

    coef = detail(_TITLE, "The coefficients of the predictors as prepared.", when="a linear model")

    def _check(self, settings: Settings) -> None:
        super()._check(settings)
        check_svm_conflicts(settings)

    def _with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        is_gaussian = self._resolve(given)["SVMS_KERNEL_FUNCTION"] == GAUSSIAN
        pivots = {"svms_num_pivots": str(DEFAULT_PIVOTS)} if is_gaussian else {}
        return pivots | super()._with_defaults(given)

    def _train(self, data: TrainingSet, settings: Settings) -> Fit:
        # Sums are best conditioned when standardised. Other preparation only stretches columns.
        design = design_of(data)
        is_gaussian = settings["SVMS_KERNEL_FUNCTION"] == GAUSSIAN
        if data.function is Function.ANOMALY_DETECTION and not is_gaussian:
            # The farther out a row is, the more unusual.
            design = replace(design, bounds=None)
        prepared = design if settings["PREP_AUTO"] == "ON" else design_of(data, settings)
        units = np.clip(design.column_scales / prepared.column_scales, *_STRETCH)
        computed = _computed(data, settings, design)
        values, pivots = {**settings, **computed}, None
        matrices, room = Matrices.of(data, design), None
        if is_gaussian:
            pivots = _pivots(data, matrices.sample, units, values)
            if _keeps_similarities(data, len(pivots.rows)):
                matrices = matrices.mapped(pivots.as_matrix)
            else:
                room = data.memory_budget // 2
        with matrices.passes() as total:
            data.progress.stage("Finding the margin")
            source = data.n_rows, total, matrices.sample
            if pivots is not None:
                rows = Rows.gaussian(*source, pivots, room)
                units = np.ones(len(rows.squares))
            else:
                rows = Rows.linear(*source, design.squares)
            rows = replace(rows, sampled_pieces=matrices.reporting(rows.sampled_pieces))
            stop = Stop(values["SVMS_NUM_ITERATIONS"], values["SVMS_CONV_TOLERANCE"])
            sparse = values["SVMS_REGULARIZER"] == L1
            problem = Problem(rows, values["SVMS_COMPLEXITY_FACTOR"], units, sparse, stop)
            if data.function is Function.CLASSIFICATION:
                machines = _for_classes(problem, data.class_counts, data.n_threads)
            elif data.function is Function.REGRESSION:
                machines = _for_quantity(problem, data.sample.labels, values["SVMS_EPSILON"])
            else:
                machines = _for_anomalies(problem, design, values["SVMS_OUTLIER_RATE"])
        link = Link.LOGIT if data.classes else Link.IDENTITY
        machines = machines._replace(warnings=[*cut_off_values(design, data), *machines.warnings])
        return _fit(machines, design, prepared, pivots, link, computed)

    def _detail_tables(self, model: Model) -> Tables:
        return {_TITLE: svm_tables.coefficients(model)} if _is_linear(model) else {}

    def _own_views(self, model: Model) -> Tables:
        return {"L": svm_tables.coefficient_view(model)} if _is_linear(model) else {}

    def _printed_details(self, model: Model) -> dict[str, str]:
        # OML4Py prints no coefficients for a quantity.
        return super()._printed_details(model) if model.n_outputs > 1 else {}


def _is_linear(model: Model) -> bool:
    return isinstance(model.estimator, LinearEstimator)


def _computed(data: TrainingSet, settings: Settings, design: Design) -> dict[str, Any]:
    """The values of the settings that apply and were not given."""
    defaults: dict[str, Any] = {"SVMS_COMPLEXITY_FACTOR": 10 if data.classes else 3}
    width = design.n_columns
    if settings["SVMS_KERNEL_FUNCTION"] == GAUSSIAN:
        defaults["SVMS_STD_DEV"] = math.sqrt(len({a.name for a in data.attributes}) / 2)
        width = 1 + min(settings["SVMS_NUM_PIVOTS"] or DEFAULT_PIVOTS, data.sample.n_rows)
    by_newton = uses_newton(width, settings["SVMS_REGULARIZER"] == L1)
    defaults["SVMS_NUM_ITERATIONS"] = 30 if by_newton else 1000
    defaults["SVMS_SOLVER"] = "SVMS_SOLVER_IPM" if by_newton else SGD
    return {name: value for name, value in defaults.items() if settings[name] is None}


def _pivots(data: TrainingSet, sample: Matrix, units: np.ndarray, values: Settings) -> Pivots:
    count, by_class = values["SVMS_NUM_PIVOTS"] or DEFAULT_PIVOTS, len(data.classes) > 0
    most = min(count, len(sample.rows))
    n_bytes = 8 * most * (_PIVOT_MATRICES * most + 2 * len(units))
    if most > _FEW_PIVOTS and n_bytes > data.memory_budget:
        raise MemoryError(
            f"{most:,} pivots need about {n_bytes / 1e6:,.0f} MB. Lower SVMS_NUM_PIVOTS, or raise "
            "OML_MEMORY_LIMIT."
        )
    sharpness = np.clip(units[1:] / max(values["SVMS_STD_DEV"], _STRETCH[0]), *_STRETCH) ** 2 / 2
    return Pivots(draw_pivots(sample, count, values["ODMS_RANDOM_SEED"], by_class), sharpness)


def _keeps_similarities(data: TrainingSet, n_pivots: int) -> bool:
    """One machine takes so few passes that it is as quick to compute them anew in each."""
    counts = data.class_counts if data.function is Function.CLASSIFICATION else [data.n_rows]
    takes_long = len(counts) > 2 or may_fold(min(counts), n_pivots)
    return takes_long and not data.sample_is_whole and data.has_room(12 * data.n_rows * n_pivots)


def _for_classes(problem: Problem, counts: Sequence[int], n_threads: int) -> _Machines:
    places = [1] if len(counts) == 2 else range(len(counts))
    is_over, pieces = threading.Event(), problem.rows.sampled_pieces

    def while_wanted() -> Any:
        if is_over.is_set():
            raise CancelledError
        return pieces()

    problem = replace(problem, rows=replace(problem.rows, sampled_pieces=while_wanted))
    # Work on the sample has a thread for each machine, and a pass over all rows has them all.
    with block_pool(n_threads) as pool_map, ExitStack() as ending:
        # The pool waits for its threads, so Ctrl-C must end them.
        ending.callback(is_over.set)
        on_all = pool_map if problem.rows.is_whole else map
        if groups := groups_of(problem, places):
            rough = dict(
                zip(groups, pool_map(partial(start_together, problem), groups), strict=True)
            )
            near = chain(*on_all(lambda own: improve_together(problem, own, rough[own]), groups))
        else:
            near = chain(pool_map(problem.warm_start, [*map(Hinge, places)]))
        starts = dict(zip(places, near, strict=True))
        found = on_all(lambda own: separate(problem, own, counts[own], starts[own]), places)
        searches, lines = zip(*found, strict=True)
    coefficients = np.column_stack([found.coefficients for found in searches])
    return _Machines(problem.rows.of_columns(coefficients), np.transpose(lines), searches)


def _for_quantity(problem: Problem, sample: np.ndarray, epsilon: float) -> _Machines:
    tube = Tube.around(sample, epsilon)
    found = problem.solve(tube)
    coefficients = tube.scale * problem.rows.of_columns(found.coefficients)
    coefficients[0] += tube.shift
    return _Machines(coefficients[:, None], np.array([[1.0], [0.0]]), [found])


def _for_anomalies(problem: Problem, design: Design, rate: float) -> _Machines:
    if problem.rows.basis is None:
        ball = enclose_columns(problem, design, rate)
    else:
        ball = enclose_similarities(problem, rate)
    warnings, wanted = [], rate * problem.rows.n_rows
    if abs(ball.n_outside - wanted) > 1 + wanted / 2:
        warnings.append(
            f"{ball.n_outside / problem.rows.n_rows:.2%} of the training rows are flagged, not the "
            f"{rate:.2%} of SVMS_OUTLIER_RATE, because many rows have the same score."
            + " Try a larger SVMS_STD_DEV or more pivots."
            * (problem.rows.basis is not None)
        )
    coefficients = np.concatenate(
        [part for part in (ball.score.linear, ball.score.squares) if part is not None]
    )
    return _Machines(coefficients[:, None], np.array([[ball.slope], [0.0]]), [ball.found], warnings)


def _fit(
    machines: _Machines,
    design: Design,
    prepared: Design,
    pivots: Pivots | None,
    link: Link,
    computed: Mapping[str, Any],
) -> Fit:
    coefficients, calibration, searches, warnings = machines
    iterations = max(found.iterations for found in searches)
    converged = all(found.converged for found in searches)
    statistics = {"CONVERGED": "YES" if converged else "NO", "ITERATIONS": iterations}
    if not converged:
        warnings = [
            *warnings,
            f"The fit did not converge in {iterations:,} iterations. Raise SVMS_NUM_ITERATIONS, "
            "or lower SVMS_COMPLEXITY_FACTOR.",
        ]
    if pivots is not None:
        calibrated = coefficients * calibration[0]
        calibrated[0] += calibration[1]
        estimator = GaussianEstimator(design, pivots, calibrated, link)
        return Fit(estimator, statistics, computed, warnings=warnings)
    # Any further terms are the squares of the numbers, whose columns follow the constant.
    squares = [(c, c) for c in range(1, 1 + len(coefficients) - design.n_columns)]
    linear = LinearEstimator(design, coefficients, link, squares, calibration)
    facts = {"coefficients": svm_tables.in_prepared_units(linear, prepared)}
    return Fit(linear, statistics, computed, facts, warnings)
