import numpy as np
import pandas as pd
import pytest

import oml
from tests.samples import customers, rows_of

TABLE = customers(3000)


@pytest.fixture
def model(engine):
    return oml.rf(RFOR_NUM_TREES=5).fit(oml.push(customers(seed=1)), "BUY", case_id="ID")


@pytest.fixture
def prospects(engine):
    return oml.push(TABLE.drop(columns="BUY"))


@pytest.fixture
def ranked(model, prospects):
    scored = TABLE.assign(P=model.predict_proba(prospects)["PROBABILITY_OF_1"].pull())
    return scored.sort_values(["P", "ID"], ascending=[False, True])


def test_the_list_ends_at_the_first_limit(model, prospects, ranked):
    whole = oml.campaign(prospects, model, "ID", cost=6, value=10).pull()
    profitable = ranked[ranked.P * 10 - 6 > 0]
    assert list(whole) == ["ID", "PROBABILITY", "RANK", "EXPECTED_PROFIT", "GROUP"]
    assert rows_of(whole) == [
        (case, p, rank, p * 10 - 6, "contact")
        for rank, (case, p) in enumerate(zip(profitable.ID, profitable.P, strict=True), 1)
    ]
    for limits, length in [
        ({"top": 7}, 7),
        ({"top": 0}, 0),
        ({"budget": 0.3, "cost": 0.1}, 3),
        ({"top": 50, "budget": 65, "cost": 6, "value": 10}, 10),
        ({"top": 2999, "cost": 6, "value": 10}, len(profitable)),
    ]:
        assert oml.campaign(prospects, model, "ID", **limits)["ID"].pull() == list(
            ranked.ID[:length]
        )


def test_a_value_for_each_customer_ranks_by_profit(model, prospects, ranked):
    with pytest.warns(
        UserWarning, match=f"{TABLE.SPEND.isna().sum()} rows with no value in 'SPEND'"
    ):
        found = oml.campaign(prospects, model, "ID", top=20, cost=1, value="SPEND").pull()
    best = (ranked.P * ranked.SPEND - 1).nlargest(20)
    assert list(found.EXPECTED_PROFIT) == list(best)
    assert list(found.ID) == list(TABLE.ID[best.index])


def test_those_who_already_bought_are_left_out_and_counted(model, ranked):
    frame = oml.push(TABLE.assign(BUY=TABLE.BUY.where(TABLE.index >= 100)))
    buyers = set(TABLE.ID[(TABLE.BUY == 1) & (TABLE.index >= 100)])
    with pytest.warns(UserWarning, match=f"Left out {len(buyers):,} rows where 'BUY' is already 1"):
        listed = oml.campaign(frame, model, "ID")
    assert listed["ID"].pull() == [case for case in ranked.ID if case not in buyers]
    assert len(oml.campaign(frame, model, "ID", include_positive=True)) == len(TABLE)


@pytest.mark.parametrize("form", [oml.push, list, pd.Series], ids=["series", "list", "pandas"])
def test_a_null_in_exclude_leaves_out_nobody(model, prospects, ranked, form):
    banned = [int(case) for case in ranked.ID[[*ranked.index[:3], ranked.index[0]]]]
    listed = oml.campaign(prospects, model, "ID", exclude=form([*banned, None])).pull()
    assert list(listed.ID) == list(ranked.ID[3:])
    assert list(listed.RANK[:2]) == [1, 2]


def test_exclude_finds_ids_that_a_spreadsheet_changed(model, ranked):
    frame = oml.push(TABLE.drop(columns="BUY").assign(ID=TABLE.ID.map("{:06}".format)))
    first, second = ranked.ID[:2]
    for banned in ([first], [float(first), None], [f" {first:06} "]):
        assert oml.campaign(frame, model, "ID", top=1, exclude=banned)["ID"].pull() == [
            f"{second:06}"
        ]
    assert len(oml.campaign(frame, model, "ID", exclude=[])) == len(TABLE)
    with pytest.warns(UserWarning, match="No id in the list to exclude"):
        oml.campaign(frame, model, "ID", exclude=["nobody"])


@pytest.mark.parametrize("form", [lambda ids: ids, lambda ids: ids.pull()], ids=["series", "list"])
def test_a_second_campaign_draws_its_control_group_anew(model, prospects, form):
    first = oml.campaign(prospects, model, "ID", top=2000, control=0.2)
    contacted = form(first[first["GROUP"] == "contact", "ID"])
    second = oml.campaign(prospects, model, "ID", top=400, control=0.2, exclude=contacted)
    assert (second["GROUP"] == "control").mean() == pytest.approx(0.2, abs=0.07)


def test_a_computed_target_is_not_taken_for_its_column(engine):
    frame = oml.push(TABLE)
    model = oml.rf(RFOR_NUM_TREES=5).fit(frame, 1 - frame["BUY"], case_id="ID")
    assert "BUY" not in model.attributes
    assert len(oml.campaign(frame, model, "ID")) == len(TABLE)


def test_the_control_group_is_near_its_share_after_a_split_and_repeats(model, prospects):
    part = prospects.split((0.9, 0.1), hash_cols="ID")[0]

    def held_back(frame, **options):
        listed = oml.campaign(frame, model, "ID", control=0.1, **options)
        return set(listed[listed["GROUP"] == "control", "ID"].pull())

    control = held_back(part)
    assert len(control) / len(part) == pytest.approx(0.1, abs=0.02)
    assert held_back(part.sort_values("AGE")) == control != held_back(part, seed=1)


def test_reasons_are_what_raises_the_probability(model, prospects):
    listed = oml.campaign(prospects, model, "ID", reasons=2, supplemental_cols=["AGE"]).pull()
    parts = model.contributions(prospects, 1, prospects["ID"]).pull().set_index("ID").loc[listed.ID]
    largest = parts.idxmax(axis=1).str.removeprefix("CONTRIBUTION_OF_").where(parts.max(axis=1) > 0)
    assert list(listed.REASON_1.str.split(" = ").str[0].fillna("")) == list(largest.fillna(""))
    by_age = (largest == "AGE").to_numpy()
    assert list(listed.REASON_1[by_age]) == [f"AGE = {age}" for age in listed.AGE[by_age]]


def test_balanced_weights_do_not_inflate_the_profit(engine):
    table = customers(12_000)
    table = table[(table.BUY == 0) | (table.index % 8 == 0)]
    train, test = oml.push(table).split()
    model = oml.rf(CLAS_WEIGHTS_BALANCED="ON", TREE_TERM_MAX_DEPTH=5).fit(
        train, "BUY", case_id="ID"
    )
    listed = oml.campaign(test.drop("BUY"), model, "ID", value=1)
    assert model.predict_proba(test)["PROBABILITY_OF_1"].mean() > 2 * table.BUY.mean()
    assert listed["EXPECTED_PROFIT"].mean() == pytest.approx(table.BUY.mean(), rel=0.2)


def test_repeated_ids_are_reported(model):
    with pytest.warns(UserWarning, match="'ID' is repeated in 2 rows"):
        oml.campaign(oml.push(TABLE.iloc[[0, 0, 0, 1]].drop(columns="BUY")), model, "ID")


@pytest.mark.parametrize(
    "options",
    [{"budget": 5}, {"cost": 1}, {"control": 10}, {"top": 2.5}, {"value": np.nan}, {"positive": 7}],
    ids=str,
)
def test_bad_options_are_named(model, prospects, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        oml.campaign(prospects, model, "ID", **options)
