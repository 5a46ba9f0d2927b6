"""What scikit-learn and XGBoost users would run in place of each model class.

Each takes a float32 matrix in which categories are codes and NaN is missing; or an array of texts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xgboost
from sklearn import ensemble, linear_model, neural_network, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    StandardScaler,
)

# As many levels as our models keep.
MOST_LEVELS = 1000
NETWORK = {
    "hidden_layer_sizes": 50,
    "batch_size": 1024,
    "learning_rate_init": 0.01,
    "early_stopping": True,
    "n_iter_no_change": 2,
    "random_state": 0,
}
ONE_TREE = {"max_iter": 1, "max_depth": 6, "max_leaf_nodes": None, "early_stopping": False}
# Averaged, it is as good after two passes over a large table as after many.
DESCENT = {"average": True, "max_iter": 2, "tol": None, "random_state": 0}


class Task(NamedTuple):
    categorical: list[int]
    n_columns: int
    # 0 for a quantity.
    n_classes: int


Twins = dict[str, Callable[[Task], Any]]


def _missing_as_a_code(codes: np.ndarray) -> np.ndarray:
    return np.nan_to_num(codes + 1, copy=False).astype(np.int32)


def standardised(categorical: list[int], *steps: Any) -> Pipeline:
    """The matrix is sparse if under a tenth of it is filled."""
    one_hot = OneHotEncoder(dtype=np.float32, handle_unknown="ignore", max_categories=MOST_LEVELS)
    columns = make_column_transformer(
        (make_pipeline(FunctionTransformer(_missing_as_a_code), one_hot), categorical),
        remainder=make_pipeline(SimpleImputer(copy=False), StandardScaler(copy=False)),
        sparse_threshold=0.1,
    )
    return make_pipeline(columns, *steps)


def binned_bayes(categorical: list[int], n_bins: int = 16, **options: Any) -> Pipeline:
    bins = KBinsDiscretizer(n_bins, encode="ordinal", subsample=32_768, random_state=0)
    columns = make_column_transformer(
        (FunctionTransformer(_missing_as_a_code), categorical),
        remainder=make_pipeline(SimpleImputer(copy=False), bins),
    )
    return make_pipeline(columns, CategoricalNB(**options))


def _prepared(learner: type, **options: Any) -> Callable[[Task], Pipeline]:
    return lambda task: standardised(task.categorical, learner(**options))


def _on_landmarks(learner: type, **options: Any) -> Callable[[Task], Pipeline]:
    return lambda task: standardised(
        task.categorical,
        Nystroem(gamma=1 / task.n_columns, n_components=200, random_state=0),
        learner(**options),
    )


class Boosted:
    def __init__(self, task: Task) -> None:
        self._types = ["c" if i in task.categorical else "q" for i in range(task.n_columns)]
        self._parameters = {
            0: {"objective": "reg:squarederror"},
            2: {"objective": "binary:logistic"},
        }.get(task.n_classes, {"objective": "multi:softprob", "num_class": task.n_classes})

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Boosted":
        rows = xgboost.QuantileDMatrix(x, y, feature_types=self._types, enable_categorical=True)
        self._booster = xgboost.train(self._parameters, rows, num_boost_round=10)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._booster.inplace_predict(x)

    decision_function = predict


CLASSIFIERS: dict[str, Twins] = {
    "dt": {
        "DecisionTreeClassifier": lambda _: tree.DecisionTreeClassifier(
            max_depth=6, min_samples_leaf=0.0005
        ),
        "HistGradientBoosting, one tree": lambda task: ensemble.HistGradientBoostingClassifier(
            max_bins=32, categorical_features=task.categorical, **ONE_TREE
        ),
    },
    "nb": {
        "CategoricalNB": lambda task: binned_bayes(task.categorical),
        "GaussianNB": _prepared(GaussianNB),
    },
    "glm": {
        f"LogisticRegression, {solver}": _prepared(linear_model.LogisticRegression, solver=solver)
        for solver in ("lbfgs", "newton-cholesky")
    },
    "svm, linear": {
        "LinearSVC": _prepared(svm.LinearSVC, tol=1e-2),
        "SGDClassifier": _prepared(linear_model.SGDClassifier, n_jobs=-1, **DESCENT),
    },
    "svm, Gaussian": {
        "Nystroem, SGDClassifier": _on_landmarks(linear_model.SGDClassifier, n_jobs=-1, **DESCENT),
        "Nystroem, LinearSVC": _on_landmarks(svm.LinearSVC, tol=1e-2),
    },
    "nn": {"MLPClassifier": _prepared(neural_network.MLPClassifier, **NETWORK)},
    "xgb": {"XGBoost": Boosted},
}
TUBE = {"loss": "squared_epsilon_insensitive", "dual": False, "tol": 1e-2}
REGRESSORS: dict[str, Twins] = {
    "glm": {"Ridge": _prepared(linear_model.Ridge)},
    "svm, linear": {"LinearSVR": _prepared(svm.LinearSVR, **TUBE)},
    "svm, Gaussian": {"Nystroem, Ridge": _on_landmarks(linear_model.Ridge)},
    "nn": {"MLPRegressor": _prepared(neural_network.MLPRegressor, **NETWORK)},
    "xgb": {"XGBoost": Boosted},
}


def _on_words(learner: type, **options: Any) -> Callable[[Task], Pipeline]:
    return lambda _: make_pipeline(TfidfVectorizer(max_features=3000), learner(**options))


OF_TEXT: dict[str, Twins] = {
    "nb": {"TfidfVectorizer, BernoulliNB": _on_words(BernoulliNB)},
    "glm": {"TfidfVectorizer, LogisticRegression": _on_words(linear_model.LogisticRegression)},
    "svm, linear": {"TfidfVectorizer, LinearSVC": _on_words(svm.LinearSVC, tol=1e-2)},
    "nn": {"TfidfVectorizer, MLPClassifier": _on_words(neural_network.MLPClassifier, **NETWORK)},
}


def ranking_scores(model: Any, x: np.ndarray) -> np.ndarray:
    """(n_rows,) for two classes, and (n_rows, n_classes) for more."""
    if hasattr(model, "decision_function"):
        return model.decision_function(x)
    chances = model.predict_proba(x)
    return chances[:, 1] if chances.shape[1] == 2 else chances
