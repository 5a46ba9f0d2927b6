"""The algorithms that a search chooses among, where each starts, and what is tuned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from oml.algo.opening import model_class
from oml.algo.predictor import Predictor
from oml.automl.spaces import Among, Between, Space
from oml.core.names import listed
from oml.fitted.model import Function

Settings = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Algorithm:
    name: str
    model_class: str
    # The settings that it is ranked with, and that tuning starts from.
    starts: Sequence[Settings] = ({},)
    # By the number of predictors.
    space: Callable[[int], Space] = lambda _: {}
    # The settings that make it this algorithm.
    fixed: Settings = field(default_factory=dict)
    # The trials that its own space is worth, unless the user gives a number.
    most_trials: int = 20
    # It is weak on a small sample and strong on all rows, so no small sample ends its race.
    is_late_starter: bool = False
    # It is quick on any table, and so is fitted first: a short budget then has a score.
    is_quick: bool = False

    def model(self, function: Function, settings: Settings) -> Predictor:
        return model_class(self.model_class)(str(function), **settings)


def _leaves(rows: int) -> Settings:
    """The limits in percent bind only on large tables, where they bound a tree's size."""
    return {
        "TREE_TERM_MINREC_NODE": rows,
        "TREE_TERM_MINREC_SPLIT": 2,
        "TREE_TERM_MINPCT_NODE": 0.01,
        "TREE_TERM_MINPCT_SPLIT": 0.01,
    }


def _forest_space(n_predictors: int) -> Space:
    return {
        "RFOR_MTRY": Between(max(1, n_predictors // 20), n_predictors, log=True),
        "RFOR_SAMPLING_RATIO": Between(0.3, 0.9),
        "TREE_TERM_MINREC_NODE": Between(1, 30, log=True),
        "CLAS_MAX_SUP_BINS": Among([32, 128]),
        "TREE_IMPURITY_METRIC": _IMPURITIES,
    }


def _boosting(rounds: int, eta: float, depth: int, weight: float, columns: float) -> Settings:
    return {
        "NUM_ROUND": rounds,
        "ETA": eta,
        "MAX_DEPTH": depth,
        "MIN_CHILD_WEIGHT": weight,
        "COLSAMPLE_BYTREE": columns,
        "SUBSAMPLE": 0.8,
        "LAMBDA": 2.0,
        # On a small table, the library's 256 bins take several times as long.
        "MAX_BIN": 64,
    }


_IMPURITIES = Among(["TREE_IMPURITY_GINI", "TREE_IMPURITY_ENTROPY"])
_COMPLEXITY = "SVMS_COMPLEXITY_FACTOR"
# The likeliest to repay their time come first, since a short budget may not reach the others.
_ALGORITHMS = (
    Algorithm(
        "rf",
        "rf",
        [{"RFOR_NUM_TREES": 100, "TREE_TERM_MAX_DEPTH": 24, **_leaves(4)}],
        _forest_space,
        is_late_starter=True,
    ),
    Algorithm(
        "dt",
        "dt",
        [{"TREE_TERM_MAX_DEPTH": 7, "TREE_TERM_MINREC_NODE": 10, "TREE_TERM_MINREC_SPLIT": 2}],
        lambda _: {
            "TREE_TERM_MAX_DEPTH": Between(3, 20, log=True),
            "TREE_TERM_MINREC_NODE": Between(1, 100, log=True),
            "TREE_PRUNING_METHOD": Among(["TREE_PRUNING_MDL", "TREE_PRUNING_NONE"]),
            "TREE_IMPURITY_METRIC": _IMPURITIES,
        },
        is_quick=True,
    ),
    Algorithm(
        "glm_ridge",
        "glm",
        space=lambda _: {"GLMS_RIDGE_VALUE": Between(1e-5, 10.0, log=True)},
        fixed={"GLMS_RIDGE_REGRESSION": "GLMS_RIDGE_REG_ENABLE"},
        most_trials=8,
    ),
    Algorithm(
        "xgb",
        "xgb",
        [_boosting(120, 0.06, 6, 1.0, 0.7), _boosting(150, 0.06, 3, 3.0, 0.4)],
        lambda _: {
            "NUM_ROUND": Between(60, 300, log=True),
            "ETA": Between(0.025, 0.2, log=True),
            "MAX_DEPTH": Between(2, 8, log=True),
            "MIN_CHILD_WEIGHT": Between(0.3, 30.0, log=True),
            "COLSAMPLE_BYTREE": Between(0.2, 1.0),
            "SUBSAMPLE": Between(0.5, 1.0),
            "LAMBDA": Between(0.3, 30.0, log=True),
        },
        is_late_starter=True,
    ),
    Algorithm(
        "nb",
        "nb",
        space=lambda _: {
            "PREP_AUTO": Among(["ON", "OFF"]),
            "NABS_SINGLETON_THRESHOLD": Among([0, 0.002, 0.01, 0.03]),
        },
        most_trials=8,
        is_quick=True,
    ),
    Algorithm(
        "glm",
        "glm",
        space=lambda _: {
            "GLMS_FTR_SELECTION": Among(["GLMS_FTR_SELECTION_DISABLE", "GLMS_FTR_SELECTION_ENABLE"])
        },
        most_trials=4,
    ),
    Algorithm(
        "svm_linear",
        "svm",
        [{_COMPLEXITY: 0.3}],
        lambda _: {_COMPLEXITY: Between(0.001, 100.0, log=True)},
        {"SVMS_KERNEL_FUNCTION": "SVMS_LINEAR"},
        most_trials=8,
    ),
    Algorithm(
        "svm_gaussian",
        "svm",
        space=lambda n: {
            _COMPLEXITY: Between(0.1, 300.0, log=True),
            "SVMS_STD_DEV": Between(0.3 * n**0.5, 4 * n**0.5, log=True),
        },
        fixed={"SVMS_KERNEL_FUNCTION": "SVMS_GAUSSIAN"},
        most_trials=16,
    ),
    Algorithm(
        "nn",
        "nn",
        [{"NNET_NODES_PER_LAYER": 12, "NNET_REG_LAMBDA": 1.0, "NNET_ITERATIONS": 40}],
        lambda _: {
            "NNET_NODES_PER_LAYER": Between(4, 32, log=True),
            "NNET_REG_LAMBDA": Between(0.01, 30.0, log=True),
            "NNET_ACTIVATIONS": Among([f"NNET_ACTIVATIONS_{n}" for n in ("LOG_SIG", "TANH")]),
        },
        most_trials=12,
    ),
)


def algorithms_for(function: Function, n_classes: int) -> list[Algorithm]:
    """Those that suit the target, and are installed."""
    return [
        algorithm
        for algorithm in _ALGORITHMS
        if _does(algorithm, function)
        and (algorithm.model_class != "glm" or n_classes <= 2)
        and (algorithm.model_class != "xgb" or find_spec("xgboost"))
    ]


def algorithm_named(name: Any, function: Function) -> Algorithm:
    for algorithm in _ALGORITHMS:
        if algorithm.name == str(name).lower() and _does(algorithm, function):
            return algorithm
    names = sorted(algorithm.name for algorithm in algorithms_for(function, 0))
    if not isinstance(name, str):
        raise TypeError(f"Name the algorithm as one of {listed(names)}; got {type(name).__name__}.")
    raise ValueError(f"{name!r} is no algorithm for {function}. Use {listed(names)}.")


def _does(algorithm: Algorithm, function: Function) -> bool:
    return algorithm.model_class != "nb" or function is Function.CLASSIFICATION
