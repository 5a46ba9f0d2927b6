"""The forest against its peers: from a table in a DuckDB file to a model, and to probabilities."""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

import oml
from benchmarks import tables
from benchmarks.peers import PEERS, as_matrix
from benchmarks.timing import best_times, print_row

OURS = "Onsite ML"
SHAPES = {
    "1M x 28": partial(tables.numeric, 1_000_000),
    "5,000 x 28": partial(tables.numeric, 5_000),
    "100,000 x 28": partial(tables.numeric, 100_000),
    "100,000 x 300": partial(tables.numeric, 100_000, n_columns=300),
    "300,000 x 24, mostly text": partial(tables.categorical, 300_000),
}


class PeerData:
    """Fetches as a peer's best user would: float32 through Arrow, with categories coded in SQL."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, schema: pa.Schema) -> None:
        self._connection = connection
        self._names = schema.names[2:]
        self.categorical = [i for i, t in enumerate(schema.types[2:]) if t == pa.string()]

    def training(self) -> tuple[np.ndarray, np.ndarray]:
        columns = list(self._names)
        if self.categorical:
            lists = ", ".join(f"list(DISTINCT {columns[i]})" for i in self.categorical)
            [found] = self._connection.sql(f"SELECT {lists} FROM train").fetchall()
            for i, levels in zip(self.categorical, found, strict=True):
                spelt = ", ".join(f"'{level}'" for level in sorted(filter(None, levels)))
                columns[i] = f"enum_code(TRY_CAST({columns[i]} AS ENUM({spelt})))"
        self._select = ", ".join(f"CAST({column} AS FLOAT)" for column in columns)
        table = self._connection.sql(f"SELECT Y, {self._select} FROM train").to_arrow_table()
        return as_matrix(table.remove_column(0)), table.column(0).to_numpy()

    def scoring(self) -> np.ndarray:
        return as_matrix(self._connection.sql(f"SELECT {self._select} FROM test").to_arrow_table())


def write_tables(path: Path, **named: pa.Table) -> None:
    with duckdb.connect(path) as connection:
        for name, table in named.items():
            connection.from_arrow(table).create(name)


def compare(shape: str, folder: Path, peers: list[str]) -> None:
    train, test = SHAPES[shape](seed=1), SHAPES[shape](seed=2)
    ours_path, peer_path = folder / "ours.duckdb", folder / "peers.duckdb"
    write_tables(ours_path, train=train, test=test)
    shutil.copy(ours_path, peer_path)
    oml.connect(dsn=str(ours_path))
    frames = oml.sync(table="", regex_match=True)
    connection = duckdb.connect(peer_path, read_only=True)
    data = PeerData(connection, train.schema)

    def fit_ours(n_rows: int | None = None) -> oml.rf:
        frame = frames["train"]
        return oml.rf().fit(frame if n_rows is None else frame.head(n_rows), "Y", case_id="ID")

    def fit_peer(name: str, n_rows: int | None = None) -> object:
        x, y = data.training()
        return PEERS[name](x[:n_rows], y[:n_rows], data.categorical)

    def score(name: str) -> np.ndarray:
        model = fits[name].result
        if name == OURS:
            return model.predict_proba(frames["test"]).pull()["PROBABILITY_OF_1"]
        return model.probabilities(data.scoring())

    fitters = {OURS: fit_ours} | {name: partial(fit_peer, name) for name in peers}
    for fit in fitters.values():
        fit(2000)  # loads kernels and libraries
    fits = best_times(fitters)
    scores = best_times({name: partial(score, name) for name in fits})
    for name, (fit_seconds, model) in fits.items():
        stats = dict(model.global_stats.pull(aslist=True)) if name == OURS else None
        nodes = stats["AVG_NODECOUNT"] if stats else model.mean_nodes()
        auc = roc_auc_score(test["Y"], scores[name].result)
        print_row([shape, name, fit_seconds, scores[name].seconds, f"{auc:.4f}", round(nodes)])
    leads = [min(times[p].seconds for p in peers) / times[OURS].seconds for times in (fits, scores)]
    print_row([shape, "**lead over the fastest**", *(f"**{lead:.1f}x**" for lead in leads), "", ""])
    oml.disconnect()
    connection.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    chosen = parser.parse_args()
    print_row(["rows x columns", "", "fit, s", "score, s", "AUC", "nodes a tree"], header=True)
    for shape in chosen.shapes:
        with tempfile.TemporaryDirectory() as folder:
            compare(shape, Path(folder), chosen.peers)


if __name__ == "__main__":
    main()
