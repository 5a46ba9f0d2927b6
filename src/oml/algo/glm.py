"""Linear and logistic regression."""

from functools import partial
from typing import Any

import numpy as np

from oml.algo import details, glm_tables
from oml.algo.classes import Settings
from oml.algo.details import Tables
from oml.algo.glm_settings import GLM_SETTINGS, check_glm_conflicts, is_on
from oml.algo.model import detail
from oml.algo.predictor import Predictor
from oml.core.frame import DataFrame
from oml.core.names import listed
from oml.evaluation.labels import class_position, find_class
from oml.fitted.classifier import Classifier
from oml.fitted.linear import LinearEstimator
from oml.fitted.model import Columns, Fit, Function, Model
from oml.learn.linear import Design, Role, inference
from oml.learn.linear.design import Wild
from oml.learn.linear.glm import MOST_COLUMNS, Glm, Ridge, fit_glm
from oml.learn.linear.likelihood import Likelihood
from oml.learn.linear.links import Link
from oml.learn.linear.selection import Search
from oml.learn.linear.solving import Stop
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type
from oml.training.data import TrainingSet
from oml.training.design import Matrices, design_of
from oml.training.examples import class_counts
from oml.training.matching import as_frame, as_quantity, predictor_columns, target_column

_SGD_RIDGE = 0.01
# So many coefficients surprise nobody, however few the rows.
_FEW_TERMS = 10
_SELECTION_DEFAULTS = {
    "GLMS_FTR_SEL_CRIT": "GLMS_FTR_SEL_ALPHA_INV",
    "GLMS_MAX_FEATURES": 1000,
    "GLMS_PRUNE_MODEL": "GLMS_PRUNE_MODEL_ENABLE",
    "GLMS_SELECT_BLOCK": "GLMS_SELECT_BLOCK_DISABLE",
}


def _scalar(title: str, doc: str) -> Any:
    def value(model: "glm") -> Any:
        if model._fitted.parts:
            raise ValueError(f"Each partition has its own {title}. See model.partition(name).")
        return glm_tables.scalars(model._fitted)[title]

    return property(value, doc=doc)


class glm(Predictor):
    """Logistic regression of two classes, or linear regression of a quantity.

    >>> model = oml.glm("regression").fit(train, "SPEND", case_id="CUST_ID")
    >>> model.coef
    """

    _algorithm = "glm"
    _title = "Generalized Linear Model"
    _algo_name = "ALGO_GENERALIZED_LINEAR_MODEL"
    _functions = (Function.CLASSIFICATION, Function.REGRESSION)
    _own_settings = GLM_SETTINGS
    _uses_magnitudes = True

    coef = detail("Coefficients", "The coefficients in original units, with errors and tests.")
    fit_details = detail("Fit Details", "The global statistics, as numbers.")
    rank = _scalar("Rank", "How many coefficients were estimated, with the intercept.")
    deviance = _scalar("Deviance", "The sum of squared errors, or -2 log-likelihood.")
    aic = _scalar("AIC", "Akaike's information criterion.")
    null_deviance = _scalar("Null Deviance", "The deviance of the intercept alone.")
    df_residual = _scalar("DF Residual", "The rows less the rank.")
    df_null = _scalar("DF Null", "The rows less one.")
    converged = _scalar("Converged", "Whether fitting reached its tolerance.")

    @property
    def coef_details(self) -> DataFrame:
        """`coef` with confidence limits, variance inflation factors and odds ratios."""
        views = partial(details.of_parts, tables=self._own_views)
        return details.as_proxy(self._fitted, "Details", lambda model: views(model)["D"])

    def residuals(self, x: DataFrame, y: Any) -> DataFrame:
        """RESIDUALS: the quantity less its prediction, in each row of `x`.

        For classes: 1 in the class that the coefficients describe, else 0, less its probability.
        """
        model, x = self._fitted, as_frame(x)
        name, actual = target = target_column(x, y)
        columns = predictor_columns(model, x)
        outputs = model.outputs(columns)
        if not isinstance(model, Classifier):
            return x._frame([("RESIDUALS", fn.subtract(as_quantity(target), outputs[0]))])
        labels = [label for label in class_counts(x._engine, x._rows, target) if label is not None]
        places = {label: find_class(label, model.classes) for label in labels}
        if unknown := [label for label, place in places.items() if place is None]:
            raise ValueError(f"{name!r} holds {listed(unknown)}, not only {listed(model.classes)}.")
        modelled = _modelled_place(model, columns)
        own = fn.element([*places.values()] or [0], fn.index_in(actual, labels))
        observed = fn.cast(fn.compare(own, "=", modelled), Type.FLOAT)
        return x._frame([("RESIDUALS", fn.subtract(observed, fn.choose(modelled, outputs)))])

    def _check(self, settings: Settings) -> None:
        super()._check(settings)
        check_glm_conflicts(settings)

    def _train(self, data: TrainingSet, settings: Settings) -> Fit:
        if len(data.classes) > 2:
            raise ValueError(
                f"oml.glm tells two classes apart; the target has {len(data.classes):,}. "
                "Use oml.svm, oml.nn or oml.rf, or ask for 'regression'."
            )
        # Standardising changes no fit but a ridge's, and keeps the sums well conditioned.
        design = design_of(data, reference=True, wild=_wild(data))
        computed = _computed(settings, design)
        values = {**settings, **computed}
        link, modelled = Link.IDENTITY, 1
        if data.classes:
            link = Link((values["GLMS_LINK_FUNCTION"] or "GLMS_LOGIT_LINK").split("_")[1].lower())
            reference = values["GLMS_REFERENCE_CLASS_NAME"]
            modelled = _modelled(reference, data.classes, data.class_counts)
        stop = Stop(values["GLMS_NUM_ITERATIONS"], values["GLMS_CONV_TOLERANCE"])
        ridge, search = _ridge(data, design, values), _search(values)
        rows = Matrices.of(data, design)
        with rows.passes() as total:
            data.progress.stage("Finding coefficients")
            likelihood = Likelihood(link, modelled, data.n_rows, total)
            fit = fit_glm(likelihood, design, rows.sample, stop, ridge, search)
        if ridge is not None and ridge.value is None:
            computed["GLMS_RIDGE_VALUE"] = fit.ridge_value
        statistics = _statistics(fit, data, with_deficiency=search is None)
        return Fit(
            LinearEstimator(design, fit.solution.coefficients, link, fit.products, None, modelled),
            statistics,
            computed,
            {
                "link": link.value,
                "confidence": values["GLMS_CONF_LEVEL"],
                **({"modelled": data.classes[modelled]} if data.classes else {}),
                "terms": _terms(fit, data, design, values, statistics),
            },
            _warnings(fit, data, design),
        )

    def _detail_tables(self, model: Model) -> Tables:
        return {
            "Coefficients": glm_tables.coefficients(model),
            "Fit Details": glm_tables.fit_details(model),
        }

    def _own_views(self, model: Model) -> Tables:
        return {"D": glm_tables.coefficient_view(model)}

    def _printed_details(self, model: Model) -> dict[str, str]:
        table = details.as_text(glm_tables.for_printing(self._tables()["Coefficients"]))
        texts = super()._printed_details(model)
        texts["Coefficients"] = f"{table}\n\n{glm_tables.LEGEND}"
        for title, value in ({} if model.parts else glm_tables.scalars(model)).items():
            texts[title] = str(round(value, 6) if isinstance(value, float) else value)
        return texts


def _wild(data: TrainingSet) -> Wild:
    """Nothing is cut off, so that the coefficients are those of any other program."""
    return "uncounted" if data.classes else "counted"


def _modelled_place(model: Classifier, columns: Columns) -> Expr:
    """The place of the class that a row's coefficients describe. Partitions can differ in it."""

    def place(fit: Fit | None) -> int:
        return model.classes.index(fit.facts["modelled"]) if fit else 0

    if not model.parts:
        return fn.constant(place(model.fit))
    return fn.element([place(part.fit) for part in model.parts], model.partition(columns))


def _modelled(reference: Any, classes: tuple[Any, ...], counts: tuple[int, ...]) -> int:
    """The place of the class that is not the reference."""
    if reference is None:
        return 1 - int(np.argmax(counts))
    return 1 - class_position(reference, classes, "GLMS_REFERENCE_CLASS_NAME")


def _computed(settings: Settings, design: Design) -> dict[str, Any]:
    """The values of the settings that apply and were not given."""
    is_wide = design.n_columns > MOST_COLUMNS
    selects = is_on(settings, "GLMS_FTR_SELECTION")
    if is_wide and (selects or settings["GLMS_RIDGE_REGRESSION"] == "GLMS_RIDGE_REG_DISABLE"):
        raise ValueError(
            f"The numbers, levels and words make {design.n_columns:,} columns. Past "
            f"{MOST_COLUMNS:,}, oml.glm needs a ridge and selects no features. Leave some "
            "predictors out, or leave GLMS_RIDGE_REGRESSION and GLMS_FTR_SELECTION unset."
        )
    is_sgd = settings["GLMS_SOLVER"] == "GLMS_SOLVER_SGD"
    has_words = bool((design.roles == Role.WORD).any())
    shrinks = not selects and (is_wide or has_words or is_sgd or settings["GLMS_RIDGE_VALUE"])
    defaults: dict[str, Any] = {
        "GLMS_CONV_TOLERANCE": 5e-6,
        "GLMS_NUM_ITERATIONS": 500 if is_wide else 30,
        "GLMS_RIDGE_REGRESSION": f"GLMS_RIDGE_REG_{'ENABLE' if shrinks else 'DISABLE'}",
    }
    if is_sgd and settings["GLMS_RIDGE_REGRESSION"] != "GLMS_RIDGE_REG_DISABLE":
        defaults["GLMS_RIDGE_VALUE"] = _SGD_RIDGE
    if is_on(settings, "GLMS_FTR_GENERATION"):
        defaults["GLMS_FTR_GEN_METHOD"] = "GLMS_FTR_GEN_QUADRATIC"
    solver = {"GLMS_SOLVER": "GLMS_SOLVER_LBFGS_ADMM" if is_wide else "GLMS_SOLVER_CHOL"}
    defaults |= _SELECTION_DEFAULTS if selects else solver
    return {name: value for name, value in defaults.items() if settings[name] is None}


def _ridge(data: TrainingSet, design: Design, values: Settings) -> Ridge | None:
    """It shrinks the coefficients of the numbers as the PREP_ settings scale them."""
    if not is_on(values, "GLMS_RIDGE_REGRESSION"):
        return None
    prepared = design if values["PREP_AUTO"] == "ON" else design_of(data, values, True, _wild(data))
    shape = np.clip(prepared.column_scales / design.column_scales, 1e-100, 1e100) ** 2
    shape[0] = 0
    return Ridge(values["GLMS_RIDGE_VALUE"], shape)


def _search(values: Settings) -> Search | None:
    if not is_on(values, "GLMS_FTR_SELECTION"):
        return None
    return Search(
        criterion=values["GLMS_FTR_SEL_CRIT"].removeprefix("GLMS_FTR_SEL_"),
        most_terms=values["GLMS_MAX_FEATURES"],
        degree={"GLMS_FTR_GEN_QUADRATIC": 2, "GLMS_FTR_GEN_CUBIC": 3}.get(
            values["GLMS_FTR_GEN_METHOD"], 1
        ),
        by_block=is_on(values, "GLMS_SELECT_BLOCK"),
        prune=is_on(values, "GLMS_PRUNE_MODEL"),
    )


def _statistics(fit: Glm, data: TrainingSet, with_deficiency: bool) -> dict[str, Any]:
    of = inference.class_statistics if data.classes else inference.quantity_statistics
    statistics = {name: glm_tables.plain(value) for name, value in of(fit, data.n_rows).items()}
    solution = fit.solution
    if with_deficiency:
        statistics["RANK_DEFICIENCY"] = int((~solution.active).sum())
    is_valid = (
        fit.inverse is not None
        and solution.converged
        and not solution.drifting.any()
        and not statistics.get("RANK_DEFICIENCY")
        and statistics.get("ERROR_DF") != 0
    )
    answers = {"CONVERGED": solution.converged, "VALID_COVARIANCE_MATRIX": is_valid}
    return statistics | {name: "YES" if answer else "NO" for name, answer in answers.items()}


def _terms(
    fit: Glm, data: TrainingSet, design: Design, values: Settings, statistics: dict[str, Any]
) -> list[list[Any]]:
    dispersion = statistics.get("ERROR_MEAN_SQUARE", 1.0)
    every_column = not is_on(values, "GLMS_FTR_SELECTION")
    dispersion = np.nan if dispersion is None else dispersion
    found = inference.estimates(fit, design, dispersion, every_column)
    if fit.ridge_value is not None and not is_on(values, "GLMS_VIF_FOR_RIDGE"):
        found.inflations[:] = np.nan
    names = glm_tables.term_names(found.terms, design, data.attributes)
    return glm_tables.recorded_terms(found, names)


def _warnings(fit: Glm, data: TrainingSet, design: Design) -> list[str]:
    solution, ridge = fit.solution, "GLMS_RIDGE_REGRESSION='GLMS_RIDGE_REG_ENABLE'"
    if solution.drifting.any():
        # Not the levels: reports repeat this, and a rare level may be a person's name.
        columns = [c for at in np.flatnonzero(solution.drifting) if at for c in fit.terms[at]]
        names = dict.fromkeys(data.attributes[at].name for at in design.column_features[columns])
        return [
            f"The classes are separated: {listed(names)} can tell some rows' class without fail, "
            "or else a value is an extreme outlier. Those coefficients have no reliable estimate, "
            f"and those rows' probabilities are near 0 or 1. {ridge} tempers them."
        ]
    if not solution.converged:
        return [
            f"The fit did not converge in {solution.iterations:,} iterations. Raise "
            "GLMS_NUM_ITERATIONS, or use a ridge or a larger one."
        ]
    if fit.ridge_value is None and solution.active.sum() >= data.n_rows:
        return [
            f"There are as many coefficients as rows, {data.n_rows:,}, so the model repeats its "
            f"training data and says little of new rows. Try {ridge}."
        ]
    # Past a half, the noise in the coefficients at least doubles the squared error on new rows.
    rank = int(solution.active.sum())
    if fit.ridge_value is None and rank > max(_FEW_TERMS, data.n_rows / 2):
        widest = data.attributes[int(design.widths.argmax())]
        levels = f"leave out {widest.name!r}, which has a coefficient for each level, or "
        return [
            f"There are {rank:,} coefficients for {data.n_rows:,} rows, so the model will do much "
            f"worse on new rows. To steady it, {levels * (2 * int(design.widths.max()) > rank)}"
            f"try {ridge}."
        ]
    return []
