import warnings

import numpy as np
import pandas as pd
import pytest

import oml
from oml.fitted.sketch import IdSketch
from tests.samples import customers

pytestmark = pytest.mark.usefixtures("duckdb_engine")


def warnings_of(table, target="BUY", case_id="ID"):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        oml.rf().fit(oml.push(table), target, case_id=case_id)
    assert {warning.filename for warning in caught} <= {__file__}
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("n_rows", [60, 200, 5000])
def test_clean_data_raises_nothing(n_rows):
    for seed in range(5):
        incomes = np.random.default_rng(seed).integers(10_000, 200_000, n_rows)
        assert warnings_of(customers(n_rows, seed).assign(INCOME=incomes)) == []


@pytest.mark.parametrize(
    "leak",
    [
        lambda t: np.where(t.BUY, "closed", "open"),
        lambda t: t.BUY * 100 + t.AGE / 7,
        lambda t: t.AGE.where(t.BUY == 1),
        lambda t: t.BUY * (t.ID * 7.3 % 91 + 1),
    ],
    ids=["category", "threshold", "only for buyers", "0 for the others"],
)
@pytest.mark.parametrize("n_rows", [300, 2000])
def test_a_predictor_that_gives_the_target_away(leak, n_rows):
    [sentence] = warnings_of(customers(n_rows).assign(LEAK=leak))
    assert "'LEAK' gives the target away" in sentence


@pytest.mark.parametrize("spell", [int, float, "C{}".format], ids=["integer", "float", "text"])
def test_an_id_used_as_a_predictor(spell):
    table = customers()
    [sentence] = warnings_of(table.assign(CUSTOMER=table.pop("ID").map(spell)), case_id=None)
    assert "'CUSTOMER' looks like an id" in sentence


def test_birth_year_gives_the_home_theater_away(shared):
    tables = ("SUPPLEMENTARY_DEMOGRAPHICS", "CUSTOMERS")
    table = pd.merge(*(pd.read_csv(shared / "data" / "sh" / f"{name}.csv") for name in tables))
    [sentence] = warnings_of(table, "HOME_THEATER_PACKAGE", "CUST_ID")
    assert "'CUST_YEAR_OF_BIRTH' gives the target away" in sentence
    assert not warnings_of(
        table.drop(columns="CUST_YEAR_OF_BIRTH"), "HOME_THEATER_PACKAGE", "CUST_ID"
    )


@pytest.mark.parametrize("n_cases", [300, 2_000_000])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_the_sketch_estimates_the_overlap(n_cases, share):
    hashes = np.random.default_rng(0).integers(0, 2**32, 2 * n_cases)
    sketch = IdSketch.of(hashes[:n_cases], n_cases)
    evaluated = hashes[round(n_cases * (1 - share)) :][:n_cases]
    found = sketch.trained_share(evaluated[evaluated < sketch.limit])
    assert found == pytest.approx(share, rel=0.3)


def test_ids_that_a_bad_join_repeated_are_found_and_stay_out_of_the_model():
    table = customers().assign(EMAIL=lambda t: t.ID.map("{}@example.com".format))
    frame = oml.push(pd.concat([table, table[:50]]).drop(columns="ID"))
    with pytest.warns(UserWarning, match="'EMAIL' looks like an id"):
        model = oml.rf().fit(frame, "BUY")
    assert "@" not in repr(model._fitted.attributes)


def test_a_quantity_as_the_target_and_too_few_rows_to_split():
    assert "'AGE' looks like a quantity" in warnings_of(customers(), "AGE")[0]
    assert "No tree found a split" in warnings_of(customers(12))[0]


def test_values_that_training_did_not_see():
    def with_towns(seed):
        return customers(600, seed).assign(
            TOWN=np.random.default_rng(seed).zipf(1.3, 600).astype(str)
        )

    model = oml.rf().fit(oml.push(with_towns(0)), "BUY", case_id="ID")
    for seed in range(1, 6):
        assert (
            model.check(oml.push(with_towns(seed)))
            == model.check(oml.push(with_towns(seed)[:3]))
            == []
        )
    table = with_towns(1)
    changed = oml.push(table.assign(REGION=table.REGION.str.upper(), AGE=None, ID=table.ID + 5000))
    assert [sentence.split("'")[1] for sentence in model.check(changed)] == ["AGE", "REGION"]
    assert model.evaluate(changed, "BUY").warnings[:2] == model.check(changed)
