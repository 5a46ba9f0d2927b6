"""Each model class against its twins: from a table in a DuckDB file to a model, and to scores."""

import argparse
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import r2_score, roc_auc_score

import oml
from benchmarks import tables, twins
from benchmarks.forest import OURS, PeerData, write_tables
from benchmarks.timing import best_times, print_row

MODELS = {
    "dt": oml.dt,
    "nb": oml.nb,
    "glm": oml.glm,
    "svm, linear": oml.svm,
    "svm, Gaussian": partial(oml.svm, SVMS_KERNEL_FUNCTION="SVMS_GAUSSIAN"),
    "nn": oml.nn,
    "xgb": oml.xgb,
}
# These take minutes on a large table.
SLOW_TWINS = ("DecisionTreeClassifier", "Nystroem, LinearSVC")


def quantities(n_rows: int, seed: int) -> pa.Table:
    """The mixed table, with a sum of its label, its first number and noise to predict."""
    table, noise = tables.mixed(n_rows, seed), np.random.default_rng(seed).normal(0, 0.5, n_rows)
    return table.set_column(1, "Y", [table["Y"].to_numpy() + table["X0"].to_numpy() / 2 + noise])


def texts(n_rows: int, seed: int, n_words: int = 20_000) -> pa.Table:
    """One column of 5 to 55 words, whose frequencies follow Zipf's law."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(0, 0.4, n_words)
    starts, weights = np.cumsum([0, *rng.integers(5, 55, n_rows)]), 1 / np.arange(1, n_words + 1)
    drawn = rng.choice(n_words, starts[-1], p=weights / weights.sum())
    words = pa.array([f"word{i}" for i in range(n_words)]).take(drawn)
    odds = np.add.reduceat(effects[drawn], starts[:-1])
    labels = odds - odds.mean() + rng.logistic(size=n_rows) > 0
    column = pc.binary_join(pa.ListArray.from_arrays(starts, words), " ")
    return pa.table({"ID": np.arange(n_rows), "Y": labels.astype(np.int64), "X0": column})


class Shape(NamedTuple):
    table: Callable[..., pa.Table]
    rivals: dict[str, twins.Twins] = twins.CLASSIFIERS
    without: tuple[str, ...] = ("dt", *SLOW_TWINS)


SHAPES = {
    "1M": Shape(partial(tables.mixed, 1_000_000), without=SLOW_TWINS),
    "5,000": Shape(partial(tables.mixed, 5000), without=()),
    "quantity": Shape(partial(quantities, 200_000), twins.REGRESSORS),
    "flights": Shape(tables.flights, without=("dt", "GaussianNB", *SLOW_TWINS)),
    "military": Shape(tables.military),
    "wide": Shape(
        partial(tables.numeric, 20_000, n_columns=1000), without=("dt", "LinearSVC", *SLOW_TWINS)
    ),
    "levels": Shape(
        partial(tables.many_levels, 200_000), without=("dt", "nb", "GaussianNB", *SLOW_TWINS)
    ),
    "classes": Shape(partial(tables.many_classes, 50_000), without=("dt", "glm", *SLOW_TWINS)),
    "rare": Shape(partial(tables.numeric, 300_000, shift=-8.6)),
    "text": Shape(partial(texts, 100_000), twins.OF_TEXT),
}


class PeerTexts(NamedTuple):
    connection: duckdb.DuckDBPyConnection
    categorical: tuple[int, ...] = ()

    def training(self) -> tuple[np.ndarray, ...]:
        return tuple(self.connection.sql("SELECT X0, Y FROM train").fetchnumpy().values())

    def scoring(self) -> np.ndarray:
        return self.connection.sql("SELECT X0 FROM test").fetchnumpy()["X0"]


def quality(labels: np.ndarray, scores: Any, n_classes: int) -> str:
    scores = np.asarray(scores)
    if n_classes > 2:
        return f"accuracy {np.mean(scores.argmax(axis=1) == labels):.4f}"
    if n_classes:
        return f"AUC {roc_auc_score(labels, scores.reshape(len(labels), -1)[:, -1]):.4f}"
    return f"R² {r2_score(labels, scores):.4f}"


def compare(title: str, name: str, data: PeerData | PeerTexts, repeats: int) -> None:
    shape, frames = SHAPES[title], oml.sync(table="", regex_match=True)
    labels = np.array(frames["test"]["Y"].pull())
    n_classes = 0 if shape.rivals is twins.REGRESSORS else len(np.unique(labels))
    task = twins.Task(data.categorical, len(frames["test"].columns) - 2, n_classes)
    marks = {"X0": "TEXT"} if shape.rivals is twins.OF_TEXT else None

    def fit(rival: str, frame: oml.DataFrame = frames["train"]) -> Any:
        if rival != OURS:
            return shape.rivals[name][rival](task).fit(*data.training())
        model = MODELS[name]() if n_classes else MODELS[name]("regression")
        return model.fit(frame, "Y", case_id="ID", ctx_settings=marks)

    def score(rival: str, model: Any) -> Any:
        if rival == OURS:
            return (model.predict_proba if n_classes else model.predict)(frames["test"]).pull()
        x = data.scoring()
        return twins.ranking_scores(model, x) if n_classes else model.predict(x)

    rivals = [OURS, *(twin for twin in shape.rivals[name] if twin not in shape.without)]
    score(OURS, fit(OURS, frames["train"].sample(n=4000)))  # loads kernels and libraries
    fits = best_times({rival: partial(fit, rival) for rival in rivals}, repeats)
    scores = best_times({r: partial(score, r, fits[r].result) for r in rivals}, repeats)
    for rival in rivals:
        cells = [
            f"{times[rival].seconds:.3g}"
            + f" ({times[rival].seconds / times[OURS].seconds:.1f}x)" * (rival != OURS)
            for times in (fits, scores)
        ]
        print_row([title, name, rival, *cells, quality(labels, scores[rival].result, n_classes)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["1M"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_row(["Table", "Model", "", "Fit, s", "Score, s", "Held out"], header=True)
    for title in options.shapes:
        shape = SHAPES[title]
        train = shape.table(seed=1)
        with tempfile.TemporaryDirectory() as folder:
            ours_path, peer_path = Path(folder, "ours.duckdb"), Path(folder, "peers.duckdb")
            write_tables(ours_path, train=train, test=shape.table(seed=2))
            shutil.copy(ours_path, peer_path)
            oml.connect(dsn=str(ours_path))
            with duckdb.connect(peer_path, read_only=True) as connection:
                is_text = shape.rivals is twins.OF_TEXT
                data = PeerTexts(connection) if is_text else PeerData(connection, train.schema)
                for name in options.models:
                    if name in shape.rivals and name not in shape.without:
                        compare(title, name, data, options.repeats)
            oml.disconnect()


if __name__ == "__main__":
    main()
