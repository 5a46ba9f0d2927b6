"""Hands XGBoost all training rows, as float32 and in the order of their keys."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from oml.fitted.attribute import Kind
from oml.fitted.boosted import encoded, library
from oml.learn.linear import Design
from oml.learn.narrowing import Narrowing
from oml.learn.ordering import by_key
from oml.sql.kernels import rows_per_batch
from oml.training.data import Block, TrainingSet

# On less, the library's threads spend their time waiting for each other.
_VALUES_FOR_THREADS = 2**18
_DEFAULT_BINS, _FEWEST_ROWS_A_BIN = 256, 32


class Rows(NamedTuple):
    values: np.ndarray
    labels: np.ndarray


def narrowing_of(data: TrainingSet) -> Narrowing:
    kinds = (Kind.NUMBER, Kind.TIME, Kind.DURATION)
    numbers = [at for at, attribute in enumerate(data.attributes) if attribute.kind in kinds]
    return Narrowing.of(data.sample.values, numbers)


def read_rows(data: TrainingSet, encoding: Narrowing | Design, is_binned: bool) -> Rows:
    """On Spark too, they come to this machine. The library keeps a byte of a binned value."""
    n_columns = encoded(encoding, data.sample.values[:, :1]).shape[1]
    n_bytes = data.n_rows * (n_columns * (8 if is_binned else 24) + 16 * len(data.classes) + 48)
    if n_bytes > data.memory_budget:
        raise MemoryError(
            f"oml.xgb trains in one machine's memory. These rows need {n_bytes / 1e6:,.0f} MB, "
            f"and it may use {data.memory_budget / 1e6:,.0f} MB. Train on a sample "
            "(ODMS_SAMPLING), use oml.rf, which has no such limit, or, except on Spark, raise "
            "OML_MEMORY_LIMIT."
        )
    values = np.empty((data.n_rows, n_columns), np.float32)
    labels, keys = np.empty(data.n_rows, data.sample.labels.dtype), np.empty(data.n_rows, "u4")

    def put(start: int, block: Block) -> int:
        own = slice(start, start + block.n_rows)
        values[own], labels[own], keys[own] = encoded(encoding, block.values), *block[1:3]
        return block.n_rows

    data.progress.stage("Reading rows", data.n_rows)
    for n_rows in data.source.map(put):
        data.progress.advance(n_rows)
    order = by_key(keys, values, labels)
    # In slices, so that Ctrl-C is heard.
    ordered, size = np.empty_like(values), rows_per_batch(n_columns)
    for start in range(0, len(order), size):
        values.take(order[start : start + size], 0, ordered[start : start + size], "clip")
    return Rows(ordered, labels[order])


def is_binned(parameters: Mapping[str, Any]) -> bool:
    method = parameters.get("tree_method", "hist")
    return parameters["booster"] != "gblinear" and method in ("auto", "hist")


def boost(
    data: TrainingSet, rows: Rows, parameters: Mapping[str, Any], n_rounds: int
) -> tuple[Any, dict[str, float]]:
    """The booster, and its metrics on the training rows."""
    xgboost = library()
    n_threads = data.n_threads if rows.values.size >= _VALUES_FOR_THREADS else 1
    options: dict[str, Any] = {"nthread": n_threads}
    if parameters["booster"] != "gblinear":
        kinds = ["c" if attribute.n_codes else "q" for attribute in data.attributes]
        options |= {"feature_types": kinds, "enable_categorical": True}
    if data.class_weights:
        options["weight"] = np.take(data.class_weights, rows.labels)
    with _plain_errors(xgboost):
        if is_binned(parameters):
            options["max_bin"] = parameters.get("max_bin", _DEFAULT_BINS)
            n_sampled = max(data.sample.n_rows, _FEWEST_ROWS_A_BIN * options["max_bin"])
            if data.n_rows > 2 * n_sampled:
                options["ref"] = _bins_of_sample(rows.values, n_sampled, options)
            matrix = xgboost.QuantileDMatrix(*rows, **options)
        else:
            matrix = xgboost.DMatrix(*rows, **options)
        booster = xgboost.Booster({**parameters, "nthread": n_threads}, [matrix])
        data.progress.stage("Boosting", n_rounds)
        for round_ in range(n_rounds):
            booster.update(matrix, round_)
            data.progress.advance()
        report = booster.eval_set([(matrix, "")], output_margin=False)
    metrics = {name: float(value) for name, value in re.findall(r"\t-(\S+):(\S+)", report)}
    return booster, {name: value for name, value in metrics.items() if math.isfinite(value)}


def _bins_of_sample(values: np.ndarray, n_rows: int, options: Mapping[str, Any]) -> Any:
    """From all rows, finding the bins takes longer than ten rounds. The first rows are a sample.

    With each column's extremes added, a rare flag or level still gets a bin.
    """
    sample = np.vstack([values[:n_rows], np.fmin.reduce(values), np.fmax.reduce(values)])
    weights = {"weight": options["weight"][: len(sample)]} if "weight" in options else {}
    return library().QuantileDMatrix(sample, **{**options, **weights})


@contextmanager
def _plain_errors(xgboost: Any) -> Iterator[None]:
    try:
        yield
    except xgboost.core.XGBoostError as error:
        # The library adds the time, its source file and a stack trace.
        reason = re.sub(r"^\[.*?\] \S+:\d+: ", "", str(error).partition("Stack trace:")[0])
        raise ValueError(f"XGBoost refused the data or a setting: {reason.strip()}") from None
