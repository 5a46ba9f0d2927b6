"""The settings that all classifiers take."""

from collections.abc import Mapping
from typing import Any

from oml.algo.settings import OneOf, Range, Setting, TableName

_NO_EFFECT = "Accepted; scaling and shifting cannot change a tree."

CLASSIFIER_SETTINGS = (
    Setting(
        "CLAS_WEIGHTS_BALANCED",
        OneOf("OFF", "ON"),
        "OFF",
        "ON weighs rows so that every class counts the same.",
    ),
    Setting(
        "CLAS_COST_TABLE_NAME", TableName(), None, "A table that serves as `fit`'s `cost_matrix`."
    ),
    Setting(
        "ODMS_DETAILS",
        OneOf("ODMS_ENABLE", "ODMS_DISABLE"),
        "ODMS_ENABLE",
        "Whether printing the model shows its statistics and importance.",
    ),
    Setting(
        "ODMS_MISSING_VALUE_TREATMENT",
        OneOf(*(f"ODMS_MISSING_VALUE_{how}" for how in ("AUTO", "MEAN_MODE", "DELETE_ROW"))),
        "ODMS_MISSING_VALUE_AUTO",
        "Learn where missing values go; fill them with the mean or mode of the sample that "
        "bins are made from; or train on complete rows only.",
    ),
    Setting(
        "ODMS_SAMPLING",
        OneOf("ODMS_SAMPLING_DISABLE", "ODMS_SAMPLING_ENABLE"),
        "ODMS_SAMPLING_DISABLE",
        "Whether to train on about `ODMS_SAMPLE_SIZE` rows.",
    ),
    Setting("ODMS_SAMPLE_SIZE", Range(1, whole=True), None, "Rows to train on, with sampling."),
    Setting("ODMS_RANDOM_SEED", Range(0, whole=True), "0", "Seeds every random choice."),
    Setting("PREP_AUTO", OneOf("ON", "OFF"), "ON", _NO_EFFECT),
    Setting("PREP_SCALE_2DNUM", OneOf("PREP_SCALE_STDDEV", "PREP_SCALE_RANGE"), None, _NO_EFFECT),
    Setting("PREP_SHIFT_2DNUM", OneOf("PREP_SHIFT_MEAN", "PREP_SHIFT_MIN"), None, _NO_EFFECT),
    Setting(
        "ODMS_PARTITION_BUILD_TYPE",
        OneOf(*(f"ODMS_PARTITION_BUILD_{how}" for how in ("HYBRID", "INTRA", "INTER"))),
        None,
        "Accepted; it steers only Oracle's parallelism.",
    ),
)

_UNWEIGHTED = "this algorithm takes no such weights; see CLAS_WEIGHTS_BALANCED and cost_matrix="
REFUSED = {
    **dict.fromkeys(
        ("ODMS_PARTITION_COLUMNS", "ODMS_MAX_PARTITIONS"), "partitioned models are not built yet"
    ),
    **dict.fromkeys(
        ("ODMS_TEXT_POLICY_NAME", "ODMS_TEXT_MAX_FEATURES", "ODMS_TEXT_MIN_DOCUMENTS"),
        "free text is not built yet",
    ),
    **dict.fromkeys(
        ("CLAS_WEIGHTS_TABLE_NAME", "CLAS_PRIORS_TABLE_NAME", "ODMS_ROW_WEIGHT_COLUMN_NAME"),
        _UNWEIGHTED,
    ),
}


def check_conflicts(values: Mapping[str, Any]) -> None:
    if (values["ODMS_SAMPLING"] == "ODMS_SAMPLING_ENABLE") != bool(values["ODMS_SAMPLE_SIZE"]):
        raise ValueError("Give ODMS_SAMPLING='ODMS_SAMPLING_ENABLE' and ODMS_SAMPLE_SIZE together.")
    for name in ("PREP_SCALE_2DNUM", "PREP_SHIFT_2DNUM"):
        if values[name] and values["PREP_AUTO"] == "ON":
            raise ValueError(f"{name} needs PREP_AUTO='OFF'.")
