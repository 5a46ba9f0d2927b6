"""Models with no SQL form, whose scores come from the client."""

import numpy as np
import pandas as pd
import pytest

import oml

lookups = pytest.importorskip("oml.engines.postgres.lookups")


def notes(n_rows=300):
    rng = np.random.default_rng(0)
    words = rng.choice(["good", 'it\'s "bad"', "so, so", "", None], n_rows)
    return pd.DataFrame({"ID": range(n_rows), "NOTE": words, "X": rng.normal(size=n_rows)}).assign(
        Y=lambda table: (table["NOTE"] == "good") ^ (rng.random(n_rows) < 0.2)
    )


def fit(frame):
    return oml.nb().fit(frame, "Y", case_id="ID", ctx_settings={"NOTE": "TEXT"})


def test_they_serve_in_filters_joins_tables_and_sql(on_both):
    def work():
        frame = oml.create(notes(), "NOTES")
        model = fit(frame)
        model.model_name = "M"
        scored = model.predict(frame, frame["ID"], proba=True, topN_attrs=1)
        likely = scored[scored["PREDICTION"]].merge(frame, on="ID", suffixes=["", ""])
        again = model.predict_proba(likely, likely["ID"]).materialize("AGAIN")
        query = "SELECT id FROM notes WHERE PREDICTION_PROBABILITY(m USING *) > .8 ORDER BY 1"
        return scored.pull(), again.sort_values("ID").pull(), oml.sync(query=query).pull()

    for expected, found in zip(*on_both(work), strict=True):
        assert len(expected)
        pd.testing.assert_frame_equal(found, expected)


def test_a_role_that_may_only_read_gets_them_too(postgres_server, postgres_role, sql):
    frame = oml.create(notes(), "NOTES")
    expected = fit(frame).predict(frame, frame["ID"], proba=True).sort_values("ID").pull()
    sql(f'ALTER ROLE "{postgres_role}" SET default_transaction_read_only = on')
    oml.connect(dsn=postgres_server.dsn(postgres_role))
    frame = oml.sync(table="NOTES")
    found = fit(frame).predict(frame, frame["ID"], proba=True).sort_values("ID").pull()
    pd.testing.assert_frame_equal(found, expected)


def test_a_row_that_comes_meanwhile_is_an_error_and_a_view_is_refused(sql, monkeypatch):
    frame = oml.create(notes(), "NOTES")
    scored, load = fit(frame).predict(frame), lookups.load

    def load_as_a_row_comes(*arguments):
        sql("""INSERT INTO "NOTES" VALUES (-1, 'new', 0, true)""")
        load(*arguments)

    with pytest.raises(NotImplementedError, match="no form in plain SQL"):
        scored.create_view("SCORED")
    monkeypatch.setattr(lookups, "load", load_as_a_row_comes)
    with pytest.raises(oml.DatabaseError, match="data changed while it was being scored"):
        scored.materialize()
