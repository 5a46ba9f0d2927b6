"""Other forests, with the settings that come to our defaults.

Each takes a float32 matrix, in which categories are codes and NaN is missing.
"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import lightgbm
import numpy as np
import pyarrow as pa
import xgboost
from sklearn.ensemble import RandomForestClassifier

N_TREES, DEPTH, BINS = 20, 15, 32
N_THREADS = os.cpu_count()


def as_matrix(table: pa.Table) -> np.ndarray:
    """FLOAT columns, copied once."""
    parts = [np.asarray(batch.to_tensor(null_to_nan=True)) for batch in table.to_batches()]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def leaf_rows(n_rows: int) -> int:
    """Ten rows, or 0.05% of a tree's half of the rows."""
    return max(10, round(n_rows / 2 * 0.0005))


class Size(NamedTuple):
    """With no `leaf`, leaves are as large as ours are by default."""

    n_trees: int = N_TREES
    depth: int = DEPTH
    leaf: int | None = None

    def leaf_rows(self, n_rows: int) -> int:
        return self.leaf or leaf_rows(n_rows)


USUAL = Size()


class LightGBM:
    def __init__(
        self, x: np.ndarray, y: np.ndarray, categorical: Sequence[int] = (), size: Size = USUAL
    ) -> None:
        settings = {
            "objective": "binary",
            "boosting": "rf",
            "bagging_freq": 1,
            "bagging_fraction": 0.5,
            "feature_fraction_bynode": 0.5,
            "max_depth": size.depth,
            "num_leaves": min(max(2, len(y) // 2 // size.leaf_rows(len(y))), 2**17),
            "max_bin": BINS,
            "min_data_in_leaf": size.leaf_rows(len(y)),
            "num_threads": N_THREADS,
            "verbose": -1,
        }
        data = lightgbm.Dataset(x, y, categorical_feature=list(categorical), params=settings)
        self._model = lightgbm.train(settings, data, size.n_trees)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return self._model.predict(x, num_threads=N_THREADS)

    def mean_nodes(self) -> float:
        return np.mean(
            [2 * tree["num_leaves"] - 1 for tree in self._model.dump_model()["tree_info"]]
        )


class XGBoost:
    def __init__(
        self, x: np.ndarray, y: np.ndarray, categorical: Sequence[int] = (), size: Size = USUAL
    ) -> None:
        settings = {
            "objective": "binary:logistic",
            "eta": 1,
            "lambda": 1e-5,
            "num_parallel_tree": size.n_trees,
            "subsample": 0.5,
            "colsample_bynode": 0.5,
            "max_depth": size.depth,
            "max_bin": BINS,
            "min_child_weight": size.leaf_rows(len(y)) / 4,
            "nthread": N_THREADS,
        }
        kinds = ["c" if i in categorical else "q" for i in range(x.shape[1])]
        data = xgboost.QuantileDMatrix(
            x, y, max_bin=BINS, feature_types=kinds, enable_categorical=True
        )
        self._model = xgboost.train(settings, data, 1)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return self._model.inplace_predict(x)

    def mean_nodes(self) -> float:
        return np.mean([tree.count("\n") for tree in self._model.get_dump()])


class ScikitLearn:
    """It has no splits by subsets, so a category's codes count as numbers."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, categorical: Sequence[int] = (), size: Size = USUAL
    ) -> None:
        self._model = self._forest(
            n_estimators=size.n_trees,
            max_samples=0.5,
            max_features=0.5,
            max_depth=size.depth,
            min_samples_leaf=size.leaf_rows(len(y)),
            n_jobs=N_THREADS,
            random_state=0,
        ).fit(self._prepared(x, categorical), y)
        self._categorical = categorical

    def _forest(self, **settings: float | None) -> RandomForestClassifier:
        return RandomForestClassifier(**settings)

    def _prepared(self, x: np.ndarray, categorical: Sequence[int]) -> np.ndarray:
        return x

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        found = self._model.predict_proba(self._prepared(x, self._categorical))
        return found[:, 1] if found.shape[1] == 2 else found

    def mean_nodes(self) -> float:
        return np.mean([tree.tree_.node_count for tree in self._model.estimators_])


class OneDAL(ScikitLearn):
    def _forest(self, **settings: float | None) -> RandomForestClassifier:
        return sklearnex.ensemble.RandomForestClassifier(max_bins=BINS, **settings)

    def _prepared(self, x: np.ndarray, categorical: Sequence[int]) -> np.ndarray:
        # With a NaN it would hand the work to scikit-learn. Only mixed tables have gaps here.
        return np.nan_to_num(x, nan=-99, copy=False) if categorical else x


PEERS = {"LightGBM": LightGBM, "XGBoost": XGBoost, "scikit-learn": ScikitLearn}
with suppress(ImportError):  # it is built for x86 only
    import sklearnex.ensemble

    logging.getLogger("sklearnex").setLevel(logging.WARNING)
    PEERS["oneDAL"] = OneDAL
