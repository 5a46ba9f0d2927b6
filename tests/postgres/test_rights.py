from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Barrier

import pandas as pd
import pytest

import oml
from oml.engines.dsn import open_engine
from tests.samples import customers, rows_of

TABLE = customers()


def fit(frame, name=None):
    return oml.rf(RFOR_NUM_TREES=3).fit(frame, "BUY", case_id="ID", model_name=name)


@pytest.fixture
def reader(sql, postgres_server, postgres_role):
    """The DSN of a role that may only read the table CUSTOMERS."""
    oml.create(TABLE, "CUSTOMERS")
    role = postgres_server.new_role(own_schema=False)
    postgres_server.sql(
        f"ALTER ROLE {role} SET default_transaction_read_only = on;"
        f"ALTER ROLE {role} SET search_path = {postgres_role};"
        f"GRANT USAGE ON SCHEMA {postgres_role} TO {role};"
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {postgres_role} TO {role}"
    )
    return postgres_server.dsn(role)


def test_a_role_that_only_reads_gets_the_same_results(reader):
    def work():
        train, test = oml.sync(table="customers").split()
        model = fit(train)
        report = model.evaluate(test, "BUY", by="MEMBER")
        prospects, done = test.drop("BUY"), oml.push(list(range(1000, 1100)))
        contacts = oml.campaign(prospects, model, "ID", top=20, exclude=done, reasons=2)
        frames = (model.predict(test, test, proba=True), model.importance, model.global_stats)
        return report.metrics, [rows_of(frame) for frame in (*frames, contacts)]

    metrics, frames = work()
    oml.connect(dsn=reader)
    assert work() == (pytest.approx(metrics, rel=1e-12), frames)


def test_a_role_that_only_reads_pushes_any_value_and_stores_nothing(reader, monkeypatch):
    oml.connect(dsn=reader)
    texts = ["", "NULL", None, 'a"b', "O'Neil \\ 50% {x,y}", " 年齢\n"]
    table = pd.DataFrame({"S": texts, "B": b"\0\\'", "T": pd.Timestamp("2020-01-02 03:04")})
    frame = oml.push(table)
    assert rows_of(frame) == rows_of(table)
    assert rows_of(frame.tail(2)) == rows_of(table.tail(2))
    assert len(oml.push(table.head(0))) == 0
    with pytest.raises(oml.DatabaseError, match="may create tables in no schema"):
        fit(oml.push(TABLE), "M")
    with pytest.raises(oml.DatabaseError, match="may only read"):
        oml.create(TABLE, "CUSTOMERS", append=True)
    monkeypatch.setattr("oml.engines.postgres.uploading.MAX_INLINE_BYTES", 1000)
    with pytest.raises(oml.DatabaseError, match="cannot make temporary tables"):
        oml.push(TABLE)


def test_each_role_has_a_catalog_that_others_cannot_read(postgres_server, postgres_role, sql):
    server, other = postgres_server, postgres_server.new_role(own_schema=False)
    catalog = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE tableowner = current_user"
    server.sql(f"ALTER ROLE {other} SET search_path = {postgres_role}")
    sql(f"GRANT ALL ON SCHEMA {postgres_role} TO {other}")
    sql(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {other}, PUBLIC")
    with pytest.raises(ValueError, match="no model"):
        oml.rf(model_name="M")
    assert sql(catalog) == []

    fit(oml.push(TABLE), "M")
    assert oml.sync(table="", regex_match=True) == {}
    [(objects,)] = sql(f"{catalog} AND tablename LIKE '%objects'")
    with pytest.raises(Exception, match="permission denied"):
        server.sql(f"SELECT * FROM {objects}", other)
    sql(f"GRANT SELECT ON {objects} TO {other}")
    assert server.sql(f"SELECT * FROM {objects}", other) == []

    oml.connect(dsn=server.dsn(other))
    with pytest.raises(ValueError, match="no model"):
        oml.rf(model_name="M")
    fit(oml.push(TABLE), "M")
    oml.drop(model="M")
    oml.connect(dsn=server.dsn(postgres_role))
    assert oml.rf(model_name="M").model_name == "M"
    sql(f"UPDATE {objects.replace('_objects', '_format')} SET version = 2")
    with pytest.raises(oml.DatabaseError, match="format 2.*Upgrade"):
        oml.rf(model_name="M")


def test_a_role_with_no_schema_makes_one_if_it_may(postgres_server, postgres_engine):
    role = postgres_server.new_role(own_schema=False)
    oml.connect(dsn=postgres_server.dsn(role))
    frame = oml.push(TABLE)
    with pytest.raises(oml.DatabaseError, match=f'CREATE SCHEMA AUTHORIZATION "{role}"'):
        fit(frame, "M")
    postgres_server.sql(f"GRANT CREATE ON DATABASE postgres TO {role}")
    fit(frame, "M")
    oml.create(frame, "T", schema=f"{role} 50% {{x}}")
    assert len(oml.sync(f"{role} 50% {{X}}", table="t")) == len(TABLE)
    assert oml.rf(model_name="m").model_name == "M"


def test_of_clients_that_take_one_name_one_wins(postgres_server, postgres_role):
    n_clients = 4
    start = Barrier(n_clients)

    def race(number, engine):
        rows = engine.push(oml.core.pushing.as_arrow([number]))
        start.wait()
        won_model = engine.objects.add("model", "Mm"[number % 2], bytes([number]))
        assert engine.objects.add("model", f"own {number}", b"")
        start.wait()
        try:
            engine.write(rows.rows.select(rows.columns), ["N"], "Tt"[number % 2], None, False)
        except ValueError:
            return won_model, False
        return won_model, True

    with ExitStack() as stack, ThreadPoolExecutor(n_clients) as pool:
        dsn = postgres_server.dsn(postgres_role)
        engines = [stack.enter_context(closing(open_engine(dsn, {}))) for _ in range(n_clients)]
        models, tables = zip(*pool.map(race, range(n_clients), engines), strict=True)
        assert sum(models) == sum(tables) == 1
        assert engines[0].objects.get("model", "m")[1] == bytes([models.index(True)])
        assert len(engines[0].objects.names("model")) == n_clients + 1
