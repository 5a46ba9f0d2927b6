"""The random forest."""

from typing import Any

import pandas as pd

from oml.algo.classifier import ClassifierModel, Settings, Weights
from oml.algo.settings import OneOf, Range, Setting
from oml.algo.shared_settings import CLASSIFIER_SETTINGS
from oml.core.frame import DataFrame
from oml.core.methods import push
from oml.fitted.attribute import Kind
from oml.fitted.forest import ForestEstimator
from oml.learn.binning import MAX_BINS, find_bins
from oml.learn.forest import ForestSettings
from oml.progress import Progress
from oml.training.forest import grow
from oml.training.preparation import Prepared

_FOREST_SETTINGS = (
    Setting("RFOR_NUM_TREES", Range(1, 65535, whole=True), "20", "The number of trees."),
    Setting(
        "RFOR_SAMPLING_RATIO",
        Range(0, 1, above_low=True),
        ".5",
        "The share of the rows that each tree sees, drawn without replacement.",
    ),
    Setting(
        "RFOR_MTRY",
        Range(0, whole=True),
        None,
        "Predictors tried at each node; 0 means all. By default, half of them.",
    ),
    Setting(
        "TREE_IMPURITY_METRIC",
        OneOf("TREE_IMPURITY_GINI", "TREE_IMPURITY_ENTROPY"),
        "TREE_IMPURITY_GINI",
        "What a split minimises.",
    ),
    Setting("TREE_TERM_MAX_DEPTH", Range(2, 100, whole=True), "16", "Nodes on a path, at most."),
    Setting("TREE_TERM_MINREC_NODE", Range(0, whole=True), "10", "Rows in a leaf, at least."),
    Setting("TREE_TERM_MINREC_SPLIT", Range(2, whole=True), "20", "Rows needed to try a split."),
    Setting(
        "TREE_TERM_MINPCT_NODE",
        Range(0, 10),
        ".05",
        "Rows in a leaf, at least, in percent of the tree's own sample.",
    ),
    Setting(
        "TREE_TERM_MINPCT_SPLIT",
        Range(0, 20, above_low=True),
        ".1",
        "Rows needed to try a split, in percent of the tree's own sample.",
    ),
    Setting(
        "CLAS_MAX_SUP_BINS",
        Range(2, MAX_BINS, whole=True),
        "32",
        "Bins for each predictor. The rarer levels of a category share the last.",
    ),
)


class rf(ClassifierModel):
    """A random forest classifier. Settings go by OML4Py's names, in any case.

    >>> model = oml.rf(RFOR_NUM_TREES=50).fit(train, "BOUGHT", case_id="CUST_ID")
    >>> model.predict_proba(test, supplemental_cols=test["CUST_ID"]).head()
    """

    _algorithm = "rf"
    _title = "Random Forest"
    _algo_name = "ALGO_RANDOM_FOREST"
    _own_settings = (*_FOREST_SETTINGS, *CLASSIFIER_SETTINGS)

    def _train(
        self, prepared: Prepared, settings: Settings, class_weights: Weights, progress: Progress
    ) -> ForestEstimator:
        forest_settings = ForestSettings(
            n_trees=settings["RFOR_NUM_TREES"],
            sampling_ratio=settings["RFOR_SAMPLING_RATIO"],
            mtry=_mtry(settings, len(prepared.attributes)),
            entropy=settings["TREE_IMPURITY_METRIC"] == "TREE_IMPURITY_ENTROPY",
            max_depth=settings["TREE_TERM_MAX_DEPTH"],
            min_rows_node=settings["TREE_TERM_MINREC_NODE"],
            min_rows_split=settings["TREE_TERM_MINREC_SPLIT"],
            min_percent_node=settings["TREE_TERM_MINPCT_NODE"],
            min_percent_split=settings["TREE_TERM_MINPCT_SPLIT"],
            seed=settings["ODMS_RANDOM_SEED"],
            class_weights=class_weights,
        )
        categorical = [attribute.kind is Kind.CATEGORY for attribute in prepared.attributes]
        bins = find_bins(prepared.sample.values, categorical, settings["CLAS_MAX_SUP_BINS"])
        return ForestEstimator(grow(prepared, bins, forest_settings, progress))

    @property
    def importance(self) -> DataFrame:
        """Each predictor's mean decrease in impurity, in name order. It is not normalised."""
        return push(self._detail_tables()["Importance"])

    def _detail_tables(self) -> dict[str, pd.DataFrame]:
        rows = [(name, None, value) for name, value in sorted(self._fitted.importance.items())]
        columns = ["ATTRIBUTE_NAME", "ATTRIBUTE_SUBNAME", "ATTRIBUTE_IMPORTANCE"]
        return {"Importance": pd.DataFrame(rows, columns=columns)}

    def _computed_settings(self) -> dict[str, Any]:
        model = self._fitted
        return {"RFOR_MTRY": _mtry(self._resolve(model.settings), len(model.attributes))}

    def _global_stats(self) -> dict[str, float]:
        estimator = self._fitted.estimator
        assert isinstance(estimator, ForestEstimator)
        stats = super()._global_stats()
        forest = estimator.forest
        for name, values in (("DEPTH", forest.depths), ("NODECOUNT", forest.node_counts)):
            stats[f"AVG_{name}"] = round(float(values.mean()), 6)
            stats[f"MIN_{name}"], stats[f"MAX_{name}"] = int(values.min()), int(values.max())
        return stats


def _mtry(settings: Settings, n_predictors: int) -> int:
    given = settings["RFOR_MTRY"]
    if given is None:
        return max(1, n_predictors // 2)
    if given > n_predictors:
        raise ValueError(f"RFOR_MTRY must be from 0 to {n_predictors}, the number of predictors.")
    return given or n_predictors
