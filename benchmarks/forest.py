"""The forest against its peers: from a table in a DuckDB file to a model, and to probabilities."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import roc_auc_score

import oml
from benchmarks import tables
from benchmarks.peers import PEERS, USUAL, Size, as_matrix
from benchmarks.timing import best_times, print_row

OURS = "Onsite ML"
_MOST_IN_ENUM = 32


class Shape(NamedTuple):
    table: Callable[..., pa.Table]
    size: Size = USUAL
    # Peers that cannot grow the same forest.
    unfit: tuple[str, ...] = ()
    # Whether half of the columns are in a second table, and a split takes 70% of the rows.
    joined: bool = False

    def settings(self) -> dict[str, float]:
        """Ours, for the same size."""
        n_trees, depth, leaf = self.size
        given = {"RFOR_NUM_TREES": n_trees, "TREE_TERM_MAX_DEPTH": depth + 1}
        if leaf is not None:
            given |= {"TREE_TERM_MINREC_NODE": leaf, "TREE_TERM_MINREC_SPLIT": 2 * leaf}
            given |= {"TREE_TERM_MINPCT_NODE": 0, "TREE_TERM_MINPCT_SPLIT": 1e-6}
        return given


SHAPES = {
    "1M x 28": Shape(partial(tables.numeric, 1_000_000)),
    "5,000 x 28": Shape(partial(tables.numeric, 5_000)),
    "100,000 x 28": Shape(partial(tables.numeric, 100_000)),
    "100,000 x 300": Shape(partial(tables.numeric, 100_000, n_columns=300)),
    "300,000 x 24, mostly text": Shape(partial(tables.categorical, 300_000)),
    "flights": Shape(tables.flights),
    "military": Shape(tables.military),
    "20,000 x 1,000": Shape(partial(tables.numeric, 20_000, n_columns=1000)),
    "100,000 levels": Shape(partial(tables.many_levels, 300_000)),
    # The boosters would grow a forest for each class.
    "50 classes": Shape(partial(tables.many_classes, 200_000), unfit=("LightGBM", "XGBoost")),
    "1 in 1,000": Shape(partial(tables.numeric, 500_000, shift=-8.6)),
    "500 trees": Shape(partial(tables.numeric, 50_000), Size(n_trees=500)),
    "deep": Shape(partial(tables.numeric, 200_000), Size(depth=40, leaf=2)),
    "behind a join and a split": Shape(partial(tables.numeric, 500_000), joined=True),
    "one tree": Shape(partial(tables.numeric, 1_000_000), Size(n_trees=1)),
}


class PeerData:
    """Fetches as a peer's best user would: float32 through Arrow, with categories coded in SQL.

    Arrow codes a category of many levels, since a cast to a large enum is slow where it fails.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, schema: pa.Schema) -> None:
        self._connection = connection
        self._names = schema.names[2:]
        self.categorical = [i for i, t in enumerate(schema.types[2:]) if t == pa.string()]

    def training(self) -> tuple[np.ndarray, np.ndarray]:
        columns, self._levels = [f"CAST({name} AS FLOAT)" for name in self._names], {}
        if self.categorical:
            lists = ", ".join(f"list(DISTINCT {self._names[i]})" for i in self.categorical)
            found = self._connection.sql(f"SELECT {lists} FROM train").to_arrow_table()
            for i, listed in zip(self.categorical, found.columns, strict=True):
                levels, name = listed[0].values.drop_null().sort(), self._names[i]
                if len(levels) > _MOST_IN_ENUM:
                    columns[i], self._levels[i] = name, levels
                else:
                    spelt = ", ".join(f"'{level}'" for level in levels.to_pylist())
                    columns[i] = f"CAST(enum_code(TRY_CAST({name} AS ENUM({spelt}))) AS FLOAT)"
        self._select = ", ".join(columns)
        return self.labelled("train")

    def labelled(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        table = self._connection.sql(f"SELECT Y, {self._select} FROM {name}").to_arrow_table()
        return self._matrix(table.remove_column(0)), table.column(0).to_numpy()

    def scoring(self) -> np.ndarray:
        query = self._connection.sql(f"SELECT {self._select} FROM test")
        return self._matrix(query.to_arrow_table())

    def _matrix(self, table: pa.Table) -> np.ndarray:
        for i, levels in self._levels.items():
            codes = pc.index_in(table.column(i), levels).cast(pa.float32())
            table = table.set_column(i, self._names[i], codes)
        return as_matrix(table)


def write_tables(path: Path, **named: pa.Table) -> None:
    with duckdb.connect(path) as connection:
        for name, table in named.items():
            connection.from_arrow(table).create(name)


def _halves(whole: dict[str, pa.Table]) -> dict[str, pa.Table]:
    parts = {}
    for name, table in whole.items():
        middle = table.num_columns // 2
        parts[f"{name}_a"] = table.select(range(middle))
        other = table.select([0, *range(middle, table.num_columns)])
        parts[f"{name}_b"] = other.take(np.random.default_rng(0).permutation(len(table)))
    return parts


def _joined(
    frames: dict[str, oml.DataFrame], connection: duckdb.DuckDBPyConnection, name: str
) -> oml.DataFrame:
    """The peers get a view, which splits by DuckDB's own hash and keeps no order."""
    connection.execute(
        f"CREATE TEMP VIEW {name} AS FROM {name}_a JOIN {name}_b USING (ID) WHERE hash(ID) % 10 < 7"
    )
    whole = frames[f"{name}_a"].merge(frames[f"{name}_b"], on="ID", how="inner", suffixes=["", ""])
    return whole.split((0.7, 0.3), hash_cols="ID")[0]


def compare(shape: str, folder: Path, peers: list[str]) -> None:
    chosen = SHAPES[shape]
    peers = [name for name in peers if name not in chosen.unfit]
    train, test = chosen.table(seed=1), chosen.table(seed=2)
    ours_path, peer_path = folder / "ours.duckdb", folder / "peers.duckdb"
    stored = {"train": train, "test": test}
    write_tables(ours_path, **(_halves(stored) if chosen.joined else stored))
    shutil.copy(ours_path, peer_path)
    oml.connect(dsn=str(ours_path))
    frames = oml.sync(table="", regex_match=True)
    connection = duckdb.connect(peer_path, read_only=True)
    data = PeerData(connection, train.schema)
    if chosen.joined:
        frames = {name: _joined(frames, connection, name) for name in stored}

    def fit_ours(n_rows: int | None = None) -> oml.rf:
        frame = frames["train"]
        model = oml.rf(**chosen.settings())
        return model.fit(frame if n_rows is None else frame.sample(n=n_rows), "Y", case_id="ID")

    def fit_peer(name: str, n_rows: int | None = None) -> object:
        x, y = data.training()
        some = slice(None, None, n_rows and len(y) // n_rows)
        return PEERS[name](x[some], y[some], data.categorical, chosen.size)

    def score(name: str) -> np.ndarray:
        model = fits[name].result
        if name == OURS:
            found = model.predict_proba(frames["test"]).pull()
            return found["PROBABILITY_OF_1"] if len(model.classes) == 2 else found
        return model.probabilities(data.scoring())

    fitters = {OURS: fit_ours} | {name: partial(fit_peer, name) for name in peers}
    for fit in fitters.values():
        fit(4000)  # loads kernels and libraries
    fits = best_times(fitters)
    scores = best_times({name: partial(score, name) for name in fits})
    for name, (fit_seconds, model) in fits.items():
        stats = dict(model.global_stats.pull(aslist=True)) if name == OURS else None
        nodes = stats["AVG_NODECOUNT"] if stats else model.mean_nodes()
        if name == OURS:
            labels, found = frames["test"]["Y"].pull(), scores[name].result
        else:
            x, labels = data.labelled("test")
            found = model.probabilities(x)
        auc = roc_auc_score(labels, found, multi_class="ovr")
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
