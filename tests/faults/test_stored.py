"""What earlier versions stored still opens, and gives the answers that it gave then."""

import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import oml
from oml.algo import ALGORITHMS
from oml.algo.opening import model_class
from tests.faults.stored import FOLDER, PLAIN, VERSIONS, answers, model_files
from tests.samples import rows_of

every_version = pytest.mark.parametrize("folder", sorted(VERSIONS.iterdir()), ids=lambda f: f.name)


def assert_recorded_answers(model, path):
    found = answers(model, oml.read(path.with_name("rows.parquet")))
    expected = pd.read_csv(path.with_suffix(".csv"), dtype={"PARTITION_NAME": str})
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6, atol=1e-9)


def assert_whole_stores(folder):
    found = oml.ds.load("kept", to_globals=False)
    rows = rows_of(pd.read_parquet(folder / "rows.parquet"))
    assert (found["plain"], rows_of(found["table"]), rows_of(found["frame"])) == (PLAIN, rows, rows)
    assert np.array_equal(found["array"], np.arange(6.0).reshape(2, 3))
    assert_recorded_answers(found["model"], folder / "rf-classification.oml")
    assert oml.ds.dir()["description"].tolist() == ["Made-up customers"]
    assert oml.script.load("double")(21) == 42


def test_each_class_and_function_has_a_file():
    stored = {(m._algorithm, m._function) for m in map(oml.load_model, FOLDER.glob("*.oml"))}
    assert stored == {(a, function) for a in ALGORITHMS for function in model_class(a)._functions}


@model_files(VERSIONS)
def test_a_model_file_gives_its_recorded_answers(engine, path):
    model = oml.load_model(path)
    assert_recorded_answers(model, path)
    assert "Global Statistics" in repr(model)


@every_version
def test_exported_datastores_and_scripts_are_imported(engine, folder):
    oml.import_ds(folder / "datastores.zip")
    oml.import_script(folder / "scripts.json")
    assert_whole_stores(folder)


@every_version
def test_a_catalog_opens_and_takes_more(duckdb_engine, folder, monkeypatch):
    monkeypatch.setenv("LOGNAME", "author")
    Path("old.duckdb").write_bytes(lzma.decompress((folder / "catalog.duckdb.xz").read_bytes()))
    oml.connect(dsn="old.duckdb")
    assert_whole_stores(folder)
    assert len(oml.sync(table="ROWS")) == 20
    oml.ds.save({"more": 1}, "kept", append=True)
    oml.rf(model_name="buyers").model_name = "Renamed"
    assert_recorded_answers(oml.rf(model_name="Renamed"), folder / "rf-classification.oml")
