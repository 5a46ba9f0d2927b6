"""Every kind of evaluation, against pulling the columns and calling scikit-learn or pandas.

Run as `python -m benchmarks.evaluation_cases`. Both sides start from a table in a DuckDB file, and
give one figure that must agree. Where a model is judged, the peer pulls our model's scores.
"""

import argparse
import io
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import sklearn
from scipy import stats
from sklearn import calibration, metrics

import oml
from benchmarks import tables
from benchmarks.evaluation import two_class_figures
from benchmarks.forest import write_tables
from benchmarks.timing import best_times, print_row

# A name, our side and the peer's.
Case = tuple[str, Callable[[], float], Callable[[], float]]


def scored_table(n_rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    odds, amounts = random.normal(-1, 1.5, n_rows), random.normal(10, 3, n_rows)
    chance, kinds = 1 / (1 + np.exp(-odds)), random.integers(0, 50, n_rows)
    segments = {
        name: pa.array([f"shop {i}" for i in range(count)]).take(random.integers(0, count, n_rows))
        for name, count in {"FEW": 5, "MANY": min(1000, n_rows // 100)}.items()
    }
    columns = {
        "Y": (random.random(n_rows) < chance) * 1,
        "RARE": (random.random(n_rows) < chance / 330) * 1,
        "FLAG": (chance > 0.5) * 1,
        "S": chance,
        "BLURRED": odds + random.normal(0, 1, n_rows),
        "ROUNDED": chance.round(1),
        "W": random.lognormal(size=n_rows),
        "KIND": kinds,
        "GUESS": np.where(random.random(n_rows) < 0.6, kinds, random.integers(0, 50, n_rows)),
        "AMOUNT": amounts,
        "ESTIMATE": amounts + random.normal(0, 1, n_rows),
    }
    return pa.table(columns | segments)


def ranking_figures(labels: Any, scores: Any, weights: Any = None) -> float:
    """Far less than a report holds: the two curves and the matrix."""
    fpr, tpr, _ = metrics.roc_curve(labels, scores, sample_weight=weights)
    metrics.precision_recall_curve(labels, scores, sample_weight=weights)
    metrics.confusion_matrix(labels, scores > 0.5, sample_weight=weights)
    return metrics.auc(fpr, tpr)


def class_figures(actual: Any, predicted: Any) -> float:
    metrics.confusion_matrix(actual, predicted)
    return metrics.precision_recall_fscore_support(actual, predicted, average="macro")[2]


def error_figures(actual: np.ndarray, predicted: np.ndarray) -> float:
    for metric in (metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error):
        metric(actual, predicted)
    residuals = actual - predicted
    np.histogram(residuals, 30)
    bands = (20 * (predicted - predicted.min()) / np.ptp(predicted)).astype(np.intp)
    for values in (None, actual, predicted, residuals**2):
        np.bincount(bands, values)
    return metrics.median_absolute_error(actual, predicted)


def paired_error(labels: np.ndarray, *scores: np.ndarray) -> float:
    """Of the gap between the first and the last AUC, by Sun and Xu's fast form of DeLong's test."""
    ranks, variance = [stats.rankdata(own) for own in scores], 0.0
    for side in (labels == 1, labels == 0):
        placed = [r[side] - stats.rankdata(s[side]) for r, s in zip(ranks, scores, strict=True)]
        variance += np.var(placed[0] - placed[-1], ddof=1) / side.sum() / (~side).sum() ** 2
    return variance**0.5


def of_scores(frame: Any, connection: duckdb.DuckDBPyConnection) -> Iterator[Case]:
    def pull(names: str) -> list[np.ndarray]:
        return list(connection.sql(f"SELECT {names} FROM scored").fetchnumpy().values())

    def peer(figures: Callable[..., float], names: str) -> Callable[[], float]:
        return lambda: figures(*pull(names))

    def ours(metric: str, *columns: str, **options: str) -> Callable[[], float]:
        return lambda: oml.evaluate(frame, *columns, **options).metrics[metric]

    def by_segment(metric: str, figures: Callable[..., float], by: str, **columns: str) -> Case:
        def theirs() -> float:
            rows = connection.sql(f"SELECT {by}, {', '.join(columns.values())} FROM scored").df()
            parts = [rows, *(part for _, part in rows.groupby(by))]
            return [figures(*(p[c].to_numpy() for c in columns.values())) for p in parts][-1]

        def mine() -> float:
            return oml.evaluate(frame, **columns, by=by).segments[metric].iloc[-1]

        return f"{metric}, by {by.lower()} segments", mine, theirs

    def compared() -> float:
        row = oml.compare(frame, "Y", ["S", "ROUNDED", "BLURRED"]).table.loc["BLURRED"]
        return (row.difference_high - row.difference) / stats.norm.ppf(0.975)

    def whole_report(labels: np.ndarray, scores: np.ndarray) -> float:
        return two_class_figures(labels == 1, scores)["auc"]

    yield "two classes", ours("auc", "Y", "S"), peer(whole_report, "Y, S")
    yield "1 positive in 1,000", ours("auc", "RARE", "S"), peer(ranking_figures, "RARE, S")
    yield "weights", ours("auc", "Y", "S", weight="W"), peer(ranking_figures, "Y, S, W")
    many = ours("f1_macro", "KIND", prediction="GUESS")
    yield "50 classes", many, peer(class_figures, "KIND, GUESS")
    median = ours("median_absolute_error", "AMOUNT", prediction="ESTIMATE")
    yield "a quantity", median, peer(error_figures, "AMOUNT, ESTIMATE")
    for by in ("FEW", "MANY"):
        yield by_segment("auc", ranking_figures, by, target="Y", score="S")
        numbers = {"target": "AMOUNT", "prediction": "ESTIMATE"}
        yield by_segment("median_absolute_error", error_figures, by, **numbers)
    yield "compare three scores", compared, peer(paired_error, "Y, S, ROUNDED, BLURRED")
    for name, columns in {
        "accuracy_score": ("Y", "FLAG"),
        "roc_auc_score": ("Y", "S"),
        "mean_squared_error": ("AMOUNT", "ESTIMATE"),
        "r2_score": ("AMOUNT", "ESTIMATE"),
    }.items():
        mine = partial(getattr(oml.metrics, name), frame, *columns)
        yield name, mine, peer(getattr(metrics, name), ", ".join(columns))

    def our_charts() -> float:
        report = oml.evaluate(frame, "Y", "S")
        return _saved(report.plot(), report.metrics["auc"])

    yield "evaluate and plot", our_charts, peer(their_charts, "Y, S")


def their_charts(labels: np.ndarray, scores: np.ndarray) -> float:
    """Five of a report's seven panels."""
    figure, axes = plt.subplots(2, 3, figsize=(14, 8), layout="constrained")
    roc = metrics.RocCurveDisplay.from_predictions(labels, scores, ax=axes[0, 0])
    metrics.PrecisionRecallDisplay.from_predictions(labels, scores, ax=axes[0, 1])
    metrics.ConfusionMatrixDisplay.from_predictions(labels, scores > 0.5, ax=axes[0, 2])
    calibration.CalibrationDisplay.from_predictions(labels, scores, n_bins=10, ax=axes[1, 0])
    axes[1, 1].hist([scores[labels == 0], scores[labels == 1]], 20)
    return _saved(figure, roc.roc_auc)


def _saved(figure: Any, auc: float) -> float:
    figure.savefig(io.BytesIO())
    plt.close(figure)
    return auc


def of_models(frames: dict[str, Any]) -> Iterator[Case]:
    names = ("mixed", "classes", "wide")
    models = {n: oml.rf().fit(frames[f"{n}_train"], "Y", case_id="ID") for n in names}

    def pulled(model: Any, frame: Any, *more: str) -> pd.DataFrame:
        return model.predict_proba(frame, frame[["Y", *more]]).pull()

    def judged(name: str, model: Any, frame: Any) -> Case:
        def theirs() -> float:
            rows = pulled(model, frame)
            return ranking_figures(rows.Y, rows.PROBABILITY_OF_1)

        return name, lambda: model.evaluate(frame, "Y").metrics["auc"], theirs

    def of_each_class() -> float:
        rows = pulled(models["classes"], frames["classes"])
        scores = rows.drop(columns="Y").to_numpy()
        class_figures(rows.Y, scores.argmax(axis=1))
        return metrics.roc_auc_score(rows.Y, scores, multi_class="ovr")

    def our_list(reasons: int) -> float:
        listed = oml.campaign(mixed, models["mixed"], "ID", top=100, reasons=reasons).pull()
        return listed.PROBABILITY.sum()

    def their_list() -> float:
        rows = pulled(models["mixed"], mixed[mixed["Y"] == 0], "ID")
        return rows.nlargest(100, "PROBABILITY_OF_1").PROBABILITY_OF_1.sum()

    mixed, others = frames["mixed"], ["ID", "X1"]
    joined = mixed.drop("X1").merge(mixed[others], on="ID", how="inner", suffixes=["", ""])
    yield judged("model.evaluate", models["mixed"], mixed)
    yield judged("behind a join and a split", models["mixed"], joined.split(hash_cols="ID")[0])
    yield judged("1,000 columns, a fiftieth of the rows", models["wide"], frames["wide"])
    yield (
        "50 classes, a tenth of the rows",
        lambda: models["classes"].evaluate(frames["classes"], "Y").metrics["auc_macro"],
        of_each_class,
    )
    yield "campaign", partial(our_list, 0), their_list
    yield "campaign, with reasons on our side only", partial(our_list, 3), their_list


def measure(folder: Path, n_rows: int, repeats: int, part: str | None) -> None:
    ours, theirs = (folder / f"{side}-{n_rows}.duckdb" for side in ("ours", "peer"))
    scored, wide = scored_table(n_rows), partial(tables.numeric, n_columns=1000)
    write_tables(theirs, scored=scored)
    write_tables(
        ours,
        scored=scored,
        mixed_train=tables.mixed(20_000, 0),
        mixed=tables.mixed(n_rows, 100),
        classes_train=tables.many_classes(20_000, 0),
        classes=tables.many_classes(max(n_rows // 10, 1000), 100),
        wide_train=wide(2000, 0),
        wide=wide(max(n_rows // 50, 1000), 100),
    )
    oml.connect(dsn=str(ours))
    frames = oml.sync(table="", regex_match=True)
    with duckdb.connect(theirs, read_only=True) as connection:
        parts = {"scores": of_scores(frames["scored"], connection), "models": of_models(frames)}
        for name, mine, peer in (case for p in parts if part in (None, p) for case in parts[p]):
            mine()  # loads kernels and libraries
            got, expected = best_times({"ours": mine, "peer": peer}, repeats).values()
            np.testing.assert_allclose(got.result, expected.result, rtol=1e-7, err_msg=name)
            lead = f"{expected.seconds / got.seconds:.1f}x"
            print_row([f"{n_rows:,}", name, got.seconds, expected.seconds, lead])
    oml.disconnect()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=1, help="rounds, of half a second or more")
    parser.add_argument("--part", choices=["scores", "models"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    plt.switch_backend("agg")
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    print_row(["Rows", "Task", "Ours, s", "Peer, s", "Lead"], header=True)
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in options.rows:
            measure(Path(folder), n_rows, options.repeats, options.part)


if __name__ == "__main__":
    main()
