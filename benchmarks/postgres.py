"""PostgreSQL against an ADBC fetch with a peer's forest and scikit-learn's metrics, and a merge
against a plain join. It starts a scratch server, with the settings that initdb gives.
"""

import argparse
from functools import partial

import adbc_driver_postgresql.dbapi as adbc
import numpy as np
import pyarrow as pa
from sklearn import metrics

import oml
from benchmarks import tables
from benchmarks.peers import PEERS, as_matrix
from benchmarks.timing import Timed, best_times, print_row
from tests.engines.postgres import scratch_server

OURS = "Onsite ML"


def store(connection: adbc.Connection, **named: pa.Table) -> None:
    with connection.cursor() as cursor:
        for name, table in named.items():
            cursor.adbc_ingest(name, table)
            cursor.execute(f'ALTER TABLE {name} ADD PRIMARY KEY ("ID")')
            cursor.execute(f"VACUUM ANALYZE {name}")


def fetch(connection: adbc.Connection, sql: str) -> pa.Table:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetch_arrow_table()


def peer_report(labels: np.ndarray, scores: np.ndarray) -> float:
    """The main figures and curves of a report. Gives the AUC."""
    false_rates, true_rates, _ = metrics.roc_curve(labels, scores)
    for measure in (metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss):
        measure(labels, scores)
    metrics.confusion_matrix(labels, scores > 0.5)
    return metrics.auc(false_rates, true_rates)


def compare_forests(
    connection: adbc.Connection, n_rows: int, n_test: int, peers: list[str]
) -> None:
    train = tables.numeric(n_rows, seed=1)
    store(connection, train=train, test=tables.numeric(n_test, seed=2))
    # As float32, which the peers work in: fewer bytes to send, and no copy to convert them.
    columns = ", ".join(f'"{name}"::real' for name in train.column_names[2:])

    def arrays(table: str, limit: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        rows = fetch(connection, f'SELECT "Y", {columns} FROM {table} LIMIT {limit or "ALL"}')
        return as_matrix(rows.remove_column(0)), rows.column(0).to_numpy()

    def fit(name: str, limit: int | None = None) -> object:
        if name != OURS:
            return PEERS[name](*arrays("train", limit))
        frame = oml.sync(table="train")
        return oml.rf().fit(frame.head(limit) if limit else frame, "Y", case_id="ID")

    def evaluate(name: str) -> float:
        model = fits[name].result
        if name == OURS:
            return model.evaluate(oml.sync(table="test"), "Y").metrics["auc"]
        x, y = arrays("test")
        return peer_report(y, model.probabilities(x))

    names = [OURS, *peers]
    for name in names:
        fit(name, 2000)  # loads kernels and libraries
    fits = best_times({name: partial(fit, name) for name in names})
    reports = best_times({name: partial(evaluate, name) for name in names})
    both = {name: Timed(fits[name].seconds + reports[name].seconds, None) for name in names}
    title = f"fit {n_rows:,} x 28, evaluate {n_test:,}"
    print_row([title, "fit, s", "evaluate, s", "both, s", "AUC"], header=True)
    for name in names:
        seconds = (times[name].seconds for times in (fits, reports, both))
        print_row([name, *seconds, f"{reports[name].result:.4f}"])
    leads = (min(t[p].seconds for p in peers) / t[OURS].seconds for t in (fits, reports, both))
    print_row(["**lead over the fastest**", *(f"**{lead:.2f}x**" for lead in leads), ""])


def compare_merges(connection: adbc.Connection, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    sides = {
        name: pa.table(
            {"ID": np.arange(n_rows), "K": rng.permutation(n_rows), "V": rng.random(n_rows)}
        )
        for name in ("one", "other")
    }
    store(connection, **sides)
    merged = oml.sync(table="one").merge(oml.sync(table="other"), on="K", how="inner")
    join = 'FROM one JOIN other USING ("K")'
    # The same memory for a hash table as ours takes.
    fetch(connection, "SELECT set_config('work_mem', '64MB', false)")
    works = {
        "sum over the result": (
            (merged["V_l"] + merged["V_r"]).sum,
            f'SELECT sum(one."V" + other."V") {join}',
        ),
        "pull, in order": (merged.pull, f'SELECT * {join} ORDER BY one."ID", other."ID"'),
    }
    print()
    print_row([f"two tables of {n_rows:,}", "merge, s", "plain join, s", "ratio"], header=True)
    for work, (ours, sql) in works.items():
        times = best_times({"merge": ours, "join": partial(fetch, connection, sql)})
        merge_seconds, join_seconds = (timed.seconds for timed in times.values())
        print_row([work, merge_seconds, join_seconds, f"**{merge_seconds / join_seconds:.2f}x**"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--test-rows", type=int, help="by default, as many as --rows")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    chosen = parser.parse_args()
    with scratch_server() as server:
        dsn = server.dsn(server.new_role())
        oml.connect(dsn=dsn)
        with adbc.connect(dsn, autocommit=True) as connection:
            compare_forests(connection, chosen.rows, chosen.test_rows or chosen.rows, chosen.peers)
            compare_merges(connection, chosen.rows)
        oml.disconnect()


if __name__ == "__main__":
    main()
