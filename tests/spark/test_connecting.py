import gc
import os
import socket
import traceback
from pathlib import Path

import pandas as pd
import pytest

import oml
from tests.samples import customers, run_python
from tests.test_docs import README, run_examples


def added_to(session):
    views = [row.viewName for row in session.sql("SHOW VIEWS").collect()]
    return views + [row[0] for row in session.sql("SHOW USER FUNCTIONS").collect()]


def test_the_users_session_is_left_as_it_was_found(spark_engine, spark_session):
    oml.disconnect()
    before = spark_session.conf.getAll
    oml.connect(spark=spark_session)
    frame = oml.push(customers())
    scored = oml.rf(RFOR_NUM_TREES=2).fit(frame, "BUY", case_id="ID").predict(frame)
    scored.pull()
    with pytest.raises(oml.DatabaseError, match="overflow") as raised:
        (frame["ID"] * 2**62).pull()
    assert "\n" not in str(raised.value)
    assert raised.value.__cause__ is not None
    assert spark_session.conf.getAll == before
    assert len(added_to(spark_session)) == 2
    oml.disconnect()
    assert added_to(spark_session) == []
    assert os.listdir() == []


def test_views_and_functions_go_with_their_proxies(spark_engine, spark_session):
    kept, frame = oml.push([1]), oml.push(customers())
    scored = oml.rf(RFOR_NUM_TREES=2).fit(frame, "BUY", case_id="ID").predict(frame)
    stored = scored.materialize()
    del frame, scored
    gc.collect()
    assert (kept.pull(), len(stored.pull())) == ([1], 600)
    assert len(added_to(spark_session)) == 2


def test_a_master_url_starts_spark_and_disconnecting_stops_it(spark_session, tmp_path):
    settings = "--conf spark.ui.enabled=false --conf spark.ui.showConsoleProgress=false"
    environment = {key: value for key, value in os.environ.items() if key != "PYSPARK_PYTHON"}
    printed = run_python(
        """
        import warnings
        from pyspark.sql import SparkSession
        from tests.samples import customers

        oml.connect(dsn="local[1]")
        oml.connect(dsn="local[1]")
        frame = oml.push(customers())
        print(oml.rf().fit(frame, "BUY", case_id="ID").score(frame, "BUY") > 0.7)
        with warnings.catch_warnings(record=True) as told:
            oml.create(frame, "T")
        print(any("forgets the table 'T'" in str(warning.message) for warning in told))
        oml.disconnect()
        print(SparkSession.getActiveSession())
        """,
        env=environment
        | {
            "PYSPARK_SUBMIT_ARGS": f"{settings} pyspark-shell",
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "SPARK_LOCAL_DIRS": str(tmp_path),
        },
    )
    assert printed.split() == ["True", "True", "None"]


def test_a_running_session_is_borrowed_if_its_master_is_the_one_asked(spark_engine, spark_session):
    with pytest.raises(oml.DatabaseError, match="another master.*spark="):
        oml.connect(dsn="local[7]")
    oml.connect(dsn=spark_session.conf.get("spark.master"))
    oml.disconnect()
    assert spark_session.range(3).count() == 3


def test_bad_arguments_are_refused(spark_engine, spark_session):
    with pytest.raises(TypeError, match="SparkSession, not str"):
        oml.connect(spark="local[1]")
    with pytest.raises(ValueError, match="either a dsn or spark="):
        oml.connect(dsn="local[1]", spark=spark_session)
    with pytest.raises(ValueError, match="folder of this machine"):
        oml.connect(spark=spark_session, store="s3://bucket/models")
    assert oml.push([1]).pull() == [1]


@pytest.mark.parametrize("form", ["/;token={}", "/;token={}=x", "/wrong;token={}"])
def test_a_failed_connection_never_tells_the_token(spark_session, form):
    token = "hush" + "-hush"
    # Bound but not listening, so it refuses and no other program can have it.
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(oml.DatabaseError) as raised:
            oml.connect(dsn=f"sc://127.0.0.1:{ours.getsockname()[1]}" + form.format(token))
    assert token not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (
            "oml/__init__.py",
            "raise ModuleNotFoundError('no oml')",
            r"no working onsite-ml \(no oml",
        ),
        (
            "onsite_ml-0.0.1.dist-info/METADATA",
            "Name: onsite-ml\nVersion: 0.0.1",
            "onsite-ml 0.0.1",
        ),
    ],
    ids=["absent", "another version"],
)
def test_executors_without_this_package_are_told_of(
    spark_engine, spark_session, tmp_path, monkeypatch, file, content, message
):
    oml.connect(spark=spark_session)
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(content)
    monkeypatch.setitem(spark_session.sparkContext.environment, "PYTHONPATH", str(tmp_path))
    frame = oml.push(pd.DataFrame({"X": [0, 1, 2] * 5, "Y": [0, 1, 1, 0, 1] * 3}))
    model = oml.rf(RFOR_NUM_TREES=1).fit(frame, "Y")
    with pytest.raises(oml.DatabaseError, match=f"executors have {message}.*Install onsite-ml"):
        model.predict(frame).pull()


@pytest.mark.filterwarnings("ignore:Spark's catalog is in memory")
def test_the_example_of_its_page(spark_engine, spark_session):
    table = customers().rename(columns={"ID": "CUST_ID", "BUY": "BOUGHT"})
    oml.create(table, "customers", schema="sales")
    run_examples(README.parent / "docs" / "spark.md", oml=oml, spark=spark_session)
    assert len(oml.sync(table="SCORES")) == len(table)
    assert oml.rf(model_name="BUYERS").classes == [0, 1]
