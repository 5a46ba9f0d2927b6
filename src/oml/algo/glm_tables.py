"""The detail tables of `oml.glm`, from what its fit recorded."""

import math
from typing import Any

import numpy as np
import pandas as pd

from oml.fitted.attribute import Attribute, Kind
from oml.fitted.model import Function, Model
from oml.learn.linear import Design
from oml.learn.linear.inference import Estimates
from oml.learn.linear.terms import Term
from oml.training.design import NAME_COLUMNS, column_names

INTERCEPT = "(Intercept)"
LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_NUMBERS = ["COEFFICIENT", "STD_ERROR", "VIF"]
_CODES = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."), (math.inf, ""))

Names = tuple[str | None, str | None, str | None]


def plain(value: Any) -> Any:
    """A number as JSON holds it; None if it is undefined."""
    return (value if isinstance(value, int) else float(value)) if np.isfinite(value) else None


def term_names(terms: list[Term], design: Design, attributes: tuple[Attribute, ...]) -> list[Names]:
    """Each term's predictor, word and level. A product has one name, as AGE*REGION_north."""
    columns = column_names(design, attributes)
    for column, feature in enumerate(design.column_features[1:], 1):
        if attributes[feature].kind is Kind.ANSWER:
            columns[column] = (attributes[feature].name, None, "yes")
    return [
        ("*".join(spelt(columns[column]) for column in term), None, None)
        if len(term) > 1
        else columns[term[0] if term else 0]
        for term in terms
    ]


def spelt(names: Names) -> str:
    name, word, level = names
    if word is not None:
        return f'"{name}".{word}'
    return INTERCEPT if name is None else name if level is None else f"{name}_{level}"


def recorded_terms(found: Estimates, names: list[Names]) -> list[list[Any]]:
    """The intercept; then numbers, levels and products, each by name."""
    numbers = zip(found.coefficients, found.errors, found.inflations, strict=True)
    rows = [[*name, *map(plain, row)] for name, row in zip(names, numbers, strict=True)]
    keys = [
        (len(term), level is not None, name or "", word or "", level or "")
        for term, (name, word, level) in zip(found.terms, names, strict=True)
    ]
    return [rows[at] for at in sorted(range(len(rows)), key=keys.__getitem__)]


def coefficient_view(model: Model) -> pd.DataFrame:
    from scipy import special

    facts = model.fit.facts
    table = pd.DataFrame(facts["terms"], columns=[*NAME_COLUMNS, *_NUMBERS], dtype=object)
    table = table.astype(dict.fromkeys(_NUMBERS, float))
    values, errors = table["COEFFICIENT"], table["STD_ERROR"]
    ratios, tail = values / errors, (1 + facts["confidence"]) / 2
    if model.function is Function.REGRESSION:
        freedom = model.fit.statistics["ERROR_DF"]
        tests, p_values = ratios, 2 * special.stdtr(freedom, -ratios.abs())
        reach = special.stdtrit(freedom, tail) * errors
    else:
        tests, p_values = ratios**2, special.chdtrc(1, ratios**2)
        reach = special.ndtri(tail) * errors
    table = table.assign(TEST_STATISTIC=tests, P_VALUE=p_values, VIF=table.pop("VIF"))
    table = table.assign(LOWER_COEFF_LIMIT=values - reach, UPPER_COEFF_LIMIT=values + reach)
    if "modelled" in facts:
        table.insert(0, "TARGET_VALUE", facts["modelled"])
    if facts["link"] == "logit":
        with np.errstate(over="ignore"):
            for name in ("COEFFICIENT", "LOWER_COEFF_LIMIT", "UPPER_COEFF_LIMIT"):
                table[f"EXP_{name}"] = np.exp(table[name])
    return table


def coefficients(model: Model) -> pd.DataFrame:
    view = coefficient_view(model)
    names = [spelt((name, word, None)) for name, word, *_ in model.fit.facts["terms"]]
    columns = {
        "TARGET_VALUE": "NONREFERENCE",
        "ATTRIBUTE_NAME": "attribute name",
        "ATTRIBUTE_VALUE": "attribute value",
        "COEFFICIENT": "coefficient",
        "STD_ERROR": "std error",
        "TEST_STATISTIC": "t value",
        "P_VALUE": "p value",
    }
    return view.assign(ATTRIBUTE_NAME=names).filter(columns).rename(columns=columns)


def for_printing(table: pd.DataFrame) -> pd.DataFrame:
    """`coefficients` in the order of their names, with significance codes."""
    codes = [next((code for below, code in _CODES if p < below), "") for p in table["p value"]]
    keys = [name for name in ("partition name", "attribute name") if name in table]
    table = table.assign(**{"significance code": codes})
    return table.sort_values(keys, kind="stable", ignore_index=True)


def fit_details(model: Model) -> pd.DataFrame:
    statistics = {"NUM_ROWS": model.n_rows, **model.fit.statistics}
    statistics["MODEL_CONVERGED"] = statistics.pop("CONVERGED")
    rows = [(name, {"YES": 1, "NO": 0}.get(v, v)) for name, v in sorted(statistics.items())]
    return pd.DataFrame(rows, columns=["name", "value"]).astype({"value": float})


def scalars(model: Model) -> dict[str, Any]:
    """What R calls these figures, by their titles in print."""
    statistics = model.fit.statistics
    deviance, aic, null = (
        ("ERROR_SUM_SQUARES", "AIC", "CORRECTED_TOT_SS")
        if model.function is Function.REGRESSION
        else ("NEG2_LL_MODEL", "AIC_MODEL", "NEG2_LL_INTERCEPT")
    )
    return {
        "Rank": statistics["NUM_PARAMS"],
        "Deviance": statistics[deviance],
        "AIC": statistics[aic],
        "Null Deviance": statistics[null],
        "DF Residual": float(max(0, model.n_rows - statistics["NUM_PARAMS"])),
        "DF Null": float(model.n_rows - 1),
        "Converged": statistics["CONVERGED"] == "YES",
    }
