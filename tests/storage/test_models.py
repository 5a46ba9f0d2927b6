import json
import os
import zipfile
from pathlib import Path

import pytest

import oml
from tests.samples import customers, rows_of, run_python


@pytest.fixture
def frame(engine):
    return oml.push(customers())


def fit(frame, name=None, **settings):
    return oml.rf(**settings).fit(frame, "BUY", case_id="ID", model_name=name)


def test_a_named_model_reopens_under_any_case(frame):
    model = fit(frame, "Buyers 年齢'; --", RFOR_NUM_TREES="7")
    reopened = oml.rf(model_name="BUYERS 年齢'; --")
    assert repr(reopened) == repr(model)
    assert repr(model).startswith("\nModel Name: Buyers 年齢'; --\n\nModel Owner: ")
    assert reopened.settings == {"rfor_num_trees": "7"}
    assert rows_of(reopened.predict_proba(frame)) == rows_of(model.predict_proba(frame))


def test_names_are_taken_renamed_and_dropped(frame):
    first, second = fit(frame, "A"), fit(frame, RFOR_NUM_TREES=2)
    with pytest.raises(ValueError, match="exists already"):
        fit(frame, "a")
    second.model_name = "B"
    with pytest.raises(ValueError, match="exists already"):
        second.model_name = "A"
    assert oml.rf(model_name="B").settings == {"rfor_num_trees": 2}
    second.model_name = "b"
    first.model_name = "C"
    assert oml.rf(model_name="B").model_name == "b"
    with pytest.raises(ValueError, match="no model 'A'"):
        oml.rf(model_name="A")
    assert first.fit(frame, "BUY", case_id="ID").model_name is None
    oml.drop(model="C")
    with pytest.raises(ValueError, match="no model 'C'"):
        oml.drop(model="C")


def test_a_rename_spares_another_model_that_took_the_old_name(frame):
    old = fit(frame, "A")
    oml.drop(model="A")
    fit(frame, "A", RFOR_NUM_TREES=2)
    old.model_name = "B"
    assert oml.rf(model_name="A").settings == {"rfor_num_trees": 2}


def test_a_file_scores_the_same_in_a_new_process(frame):
    model = fit(frame, CLAS_WEIGHTS_BALANCED="ON")
    model.save("m.oml")
    frame.pull().to_parquet("c.parquet")
    printed = run_python(
        "print(oml.load_model('m.oml').predict_proba(oml.read('c.parquet')).pull(1))"
    )
    assert printed == f"{model.predict_proba(frame).pull(aslist=True)}\n"
    assert sorted(os.listdir()) == ["c.parquet", "m.oml"]


@pytest.mark.filterwarnings("ignore:The predictor .EMAIL. looks like an id")
def test_a_file_holds_no_pickle_and_no_ids(duckdb_engine):
    table = customers()
    table["ID"] = "secret" + table.ID.astype(str)
    fit(oml.push(table.assign(EMAIL=table.ID + "@example.com"))).save("m.oml")
    with zipfile.ZipFile("m.oml") as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(contents.pop("model.json"))["version"] == 1
    assert all(
        data.startswith(b"\x93NUMPY") and b"'|O'" not in data[:64] for data in contents.values()
    )
    assert b"secret" not in zipfile.ZipFile("m.oml").read("model.json")


def test_damaged_foreign_and_newer_files_are_refused(duckdb_engine):
    fit(oml.push(customers())).save("m.oml")
    whole = Path("m.oml").read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (b"", b"ID,AGE\n1,2\n", whole[:-40], bytes(flipped)):
        Path("bad.oml").write_bytes(content)
        with pytest.raises(ValueError, match="bad.oml is not a whole Onsite ML model"):
            oml.load_model("bad.oml")
    with zipfile.ZipFile("new.oml", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "onsite-ml model", "version": 2}))
    with pytest.raises(ValueError, match="later release"):
        oml.load_model("new.oml")
