import pyarrow as pa
import pytest

import oml
from oml.fitted import archive
from oml.training.ids import count_ids
from tests.samples import customers


def test_threads_memory_and_batches_do_not_change_the_model(monkeypatch):
    table = customers(150_000)
    answers = []
    for threads, memory, batch_bytes in (("1", "4GB", 2**22), ("3", "200MB", 2**15)):
        monkeypatch.setenv("OML_THREADS", threads)
        monkeypatch.setenv("OML_MEMORY_LIMIT", memory)
        monkeypatch.setattr("oml.sql.kernels._BATCH_BYTES", batch_bytes)
        oml.connect(dsn=":memory:")
        train, test = oml.push(table).drop("ID").split()
        model = oml.rf(RFOR_NUM_TREES=5).fit(train, "BUY")
        scores = model.predict_proba(test).pull().to_numpy().tobytes()
        answers.append((archive.to_bytes(model._fitted), scores))
    oml.disconnect()
    assert answers[0] == answers[1]


def test_rows_beyond_memory_give_the_same_model_through_a_scratch_file(engine, monkeypatch):
    frame = oml.push(customers(100_000))

    def fit():
        return archive.to_bytes(oml.rf(RFOR_NUM_TREES=4).fit(frame, "BUY", case_id="ID")._fitted)

    in_memory = fit()
    monkeypatch.setattr(frame._engine, "memory_budget", 2**21)
    monkeypatch.delattr("oml.training.forest.grow_forest")
    assert fit() == in_memory


def test_ids_are_counted_in_parts_where_memory_is_short(duckdb_engine, monkeypatch):
    ids = oml.push([*range(5000), 7, 7, 8, None, None])
    monkeypatch.setattr(ids._engine, "memory_budget", 100_000)
    assert count_ids(ids._engine, ids._rows, ids._expr) == (3, 2)
    lopsided = oml.push([*range(5000), *[7] * 9000])
    assert count_ids(ids._engine, lopsided._rows, lopsided._expr) == (9000, 0)
    texts = oml.push([f"c{n}" for n in [*range(5000), 7, 8]])
    assert count_ids(ids._engine, texts._rows, texts._expr) == (2, 0)


def test_unsigned_ids_that_are_equal_as_floats_are_told_apart(duckdb_engine):
    values = pa.array([*range(2**63, 2**63 + 2000), 2**63 + 7, None], pa.uint64())
    ids = oml.push(pa.table({"ID": values}))["ID"]
    # DuckDB computes the second in 128 bits.
    for own in (ids, ids - 1):
        assert count_ids(own._engine, own._rows, own._expr) == (1, 1)
        for rows, expected in ((own[own > 2**64 - 2], (0, 0)), (own[own.isnull()], (0, 1))):
            assert count_ids(own._engine, rows._rows, own._expr) == expected


@pytest.mark.parametrize("treatment", ["AUTO", "MEAN_MODE"])
def test_rows_fetched_once_give_the_model_of_rows_streamed(duckdb_engine, monkeypatch, treatment):
    table = customers(50_000)
    frame = oml.push(table.assign(SHOP=(table.ID % 90).astype(str).where(table.AGE > 25)))
    settings = {"ODMS_MISSING_VALUE_TREATMENT": f"ODMS_MISSING_VALUE_{treatment}"}

    def fit():
        model = oml.rf(RFOR_NUM_TREES=3, **settings).fit(frame, "BUY", case_id="ID")
        return archive.to_bytes(model._fitted)

    with monkeypatch.context() as patched:
        patched.delattr("oml.training.preparation._sampled")
        fetched_once = fit()
    monkeypatch.setattr("oml.training.preparation._MOST_FETCHED_BYTES", 0)
    assert fit() == fetched_once
