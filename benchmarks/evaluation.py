"""Two-class evaluation of scored rows in a DuckDB file: `oml.evaluate` against scikit-learn.

Run as `python -m benchmarks.evaluation`. Both sides start from the table and end with the same
metrics, intervals and curves, which are checked to agree. Drawing is not timed.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import sklearn
from sklearn import calibration, metrics

import oml
from oml.evaluation.intervals import Z

REPEATS = 3


def write_table(path: Path, n_rows: int) -> None:
    """Calibrated scores, nearly all distinct; about a third of the rows are positive."""
    random = np.random.default_rng(0)
    scores = 1 / (1 + np.exp(-random.normal(-1, 1.5, n_rows)))
    labels = (random.random(n_rows) < scores).astype(np.int64)
    with duckdb.connect(path) as connection:
        connection.register("made", {"Y": labels, "S": scores})
        connection.execute("CREATE TABLE scored AS SELECT * FROM made")


def ours(frame: Any) -> dict[str, Any]:
    report = oml.evaluate(frame, "Y", score="S")
    tables = ("roc", "precision_recall", "gains", "lift", "calibration", "distribution")
    return {
        **report.metrics,
        "auc_interval": report.intervals["auc"],
        "best_f1": report.thresholds.f1["f1"],
        "curves": [getattr(report, table) for table in tables],
    }


def peer(connection: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    columns = connection.sql("SELECT CAST(Y AS BOOLEAN) AS Y, S FROM scored").fetchnumpy()
    return two_class_figures(columns["Y"], columns["S"])


def two_class_figures(labels: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    """One call for each curve. Whatever follows from a curve is taken from it, not sorted for."""
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        fpr, tpr, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
        precision, recall, _ = metrics.precision_recall_curve(labels, scores)
        tn, fp, fn, tp = metrics.confusion_matrix(labels, scores > 0.5).ravel()
        log_loss = metrics.log_loss(labels, scores)
        brier = metrics.brier_score_loss(labels, scores)
        reliability = calibration.calibration_curve(labels, scores, n_bins=10, strategy="quantile")
        auc = metrics.auc(fpr, tpr)
    positives, negatives = tp + fn, fp + tn
    # scikit-learn has no DeLong interval, but the placements are the ROC curve's midpoints.
    variance = np.diff(tpr) @ (1 - (fpr[1:] + fpr[:-1]) / 2 - auc) ** 2 / (positives - 1)
    variance += np.diff(fpr) @ ((tpr[1:] + tpr[:-1]) / 2 - auc) ** 2 / (negatives - 1)
    shares = (tpr * positives + fpr * negatives) / len(labels)
    histograms = [np.histogram(scores[side], 20, (0, 1)) for side in (labels, ~labels)]
    with np.errstate(invalid="ignore"):
        best_f1 = np.nanmax(2 * precision * recall / (precision + recall))
    return {
        **dict(zip(("tp", "fp", "fn", "tn"), (tp, fp, fn, tn), strict=True)),
        "log_loss": log_loss,
        "brier": brier,
        "auc": auc,
        "auc_interval": (auc - Z * variance**0.5, auc + Z * variance**0.5),
        "average_precision": -np.diff(recall) @ precision[:-1],
        "ks": np.abs(tpr - fpr).max(),
        "lift_top_10": np.interp(0.1, shares, tpr) / 0.1,
        "best_f1": best_f1,
        "curves": [fpr, tpr, precision, recall, shares, reliability, histograms],
    }


def timed(run: Callable[[Any], dict[str, Any]], source: Any) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    figures = run(source)
    seconds = time.perf_counter() - start
    del figures["curves"]
    return seconds, figures


def measure(folder: Path, n_rows: int) -> tuple[float, float]:
    """The best times of the two sides, which take turns."""
    paths = [folder / f"{side}-{n_rows}.duckdb" for side in ("ours", "peer")]
    for path in paths:
        write_table(path, n_rows)
    oml.connect(dsn=str(paths[0]))
    frame = oml.sync(table="scored")
    ours(frame)  # loads the compiled kernels
    times = []
    with duckdb.connect(paths[1], read_only=True) as connection:
        for _ in range(REPEATS):
            (our_time, got), (peer_time, expected) = timed(ours, frame), timed(peer, connection)
            times.append((our_time, peer_time))
    oml.disconnect()
    for name, value in expected.items():
        np.testing.assert_allclose(got[name], value, rtol=0, atol=1e-9, err_msg=name)
    best = np.min(times, axis=0)
    return best[0], best[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_500_000, 5_000_000, 10_000_000])
    sizes = parser.parse_args().rows
    print("| rows | ours, s | ours, ns a row | scikit-learn, s | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in sizes:
            our_time, peer_time = measure(Path(folder), n_rows)
            print(
                f"| {n_rows:,} | {our_time:.3f} | {our_time / n_rows * 1e9:.0f} "
                f"| {peer_time:.2f} | {peer_time / our_time:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
