import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from tests.worlds import after, now, world_of

TABLE = pd.DataFrame(
    {
        "town": list("babbaab"),
        "age": [30, 5, 30, 71, 12, 5, 18],
        "job": pd.Categorical(list("xyxyyxx"), list("zyx")),
        "pay": pd.array([1.5, 0, 2, 4, 0, 0, 1], "Float64"),
        "owns": pd.array([True, False] * 3 + [True], "boolean"),
        "full name": pd.array(list("ABCDEFG"), "string"),
        "rooms": np.arange(7, dtype=np.uint8),
    },
    index=pd.Index([90, 11, 52, 33, 74, 25, 6], name="number"),
)


def census():
    m = ck.Model()
    towns = m.meso("towns", list("abc"))
    return m, towns, m.micro("people", TABLE, within=(towns, "town"))


def test_a_table_gives_labels_places_and_a_field_for_each_column():
    m, _, people = census()
    m.when("retire", people["age"] > 70, people["job"].set("z"))
    frame = world_of(m).state["people"].to_dataset().to_dataframe().rename(columns={"towns": "town"})
    assert frame[TABLE.columns].to_dict() == TABLE.to_dict()
    assert after(m, 1, "people.job") == list("xyxzyxx")


def test_datasets_give_a_scale_or_a_masked_grid():
    m, height = ck.Model(), [[1.0, np.nan], [3, 4]]
    m.meso("land", xr.Dataset({"height": (("y", "x"), height), "zone": ("y", ["n", "s"])}))
    m.meso("wells", xr.Dataset({"depth": ("well", [3, 4])}, {"well": ["p", "q"]}))
    state = world_of(m).state
    np.testing.assert_equal(state["land"]["height"].values, height)
    assert state["land"]["zone"].fillna("").values.tolist() == [["n", ""], ["s", "s"]]
    assert state["wells"]["depth"].to_series().to_dict() == {"p": 3, "q": 4}


def test_a_table_with_no_rows_starts_an_empty_population_with_its_types():
    m = ck.Model()
    people = m.micro("people", TABLE[["age", "job", "pay", "owns"]].iloc[:0])
    m.always("arrive", people.spawn(age=3, job="z", pay=0.5, owns=True))
    world = world_of(m)
    world.step()
    values = [now(world, f"people.{name}")[0] for name in ("age", "job", "pay", "owns")]
    assert list(map(repr, values)) == ["3", "'z'", "0.5", "True"]


def test_groups_match_pandas():
    m, towns, people = census()
    age, job = people["age"], people["job"]
    people.derived("peers", ck.mean(age, by=job))
    people.derived("alike", ck.count(people, by=age > 17))
    people.derived("in town", ck.rank(age, by=towns))
    people.derived("in job", ck.rank(-age, by=job))
    people.derived("of owners", ck.rank(age, where=people["owns"]))
    towns.derived("oldest", ck.argmax(age, by=towns))
    towns.derived("paid", ck.sum(people["pay"], by=towns, where=age < 70))
    world, ages = world_of(m), TABLE["age"]
    expected = {
        "people.peers": ages.groupby(TABLE["job"], observed=True).transform("mean"),
        "people.alike": ages.groupby(ages > 17).transform("size"),
        "people.in town": ages.groupby(TABLE["town"]).rank(method="first") - 1,
        "people.in job": (-ages).groupby(TABLE["job"], observed=True).rank(method="first") - 1,
        "people.of owners": ages.where(TABLE["owns"].astype(bool)).rank(method="first") - 1,
        "towns.oldest": [74, 33, np.nan],
        "towns.paid": [0, 4.5, 0],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(now(world, name), values, err_msg=name)


def test_ties_in_argmin_go_to_each_about_equally():
    m, towns, people = census()
    towns.derived("youngest", ck.argmin(people["age"], by=towns))
    counts = world_of(m).run(399)["towns"]["youngest"].sel(towns="a").to_series().value_counts()
    assert counts.to_dict() == pytest.approx({11: 200, 25: 200}, abs=40)


def test_ties_in_rank_go_by_id_when_rows_are_reused():
    m = ck.Model()
    people = m.micro("people", 4)
    people.derived("rank", ck.rank(people.field("same", 1)))
    m.when("die", people.id == ck.tick, people.remove())
    m.always("bear", people.spawn())
    assert after(m, 6, "people.rank") == [0, 1, 2, 3]


def test_a_sample_has_its_size_in_each_group_and_reaches_everyone_eligible():
    m, towns, people = census()
    people.derived("drawn", people.sample(2, where=people["age"] > 5, by=towns))
    drawn = world_of(m).run(30)["people"]["drawn"]
    assert drawn.groupby("towns").sum().transpose("tick", ...).values.tolist() == [[1, 2]] * 31
    assert drawn.any("tick").values.tolist() == (TABLE["age"] > 5).tolist()


def test_movers_read_and_count_in_their_new_town_and_stay_when_the_rule_is_taken_away():
    m, towns, people = census()
    people.derived("tax", towns.field("rate", [1, 2, 3]))
    towns.derived("size", ck.count(people, by=towns))
    m.when("move", people["age"] == 30, people.parent.set("c"))
    world = world_of(m)
    world.step()
    assert (now(world, "people.tax"), now(world, "towns.size")) == ([3, 1, 3, 2, 1, 1, 2], [3, 2, 2])
    m, towns, people = census()
    towns.derived("size", ck.count(people, by=towns))
    world.update(m)
    assert now(world, "towns.size") == [3, 2, 2]


@pytest.mark.parametrize("first", [10, 10.0])
def test_sleep_keeps_ids_and_totals_and_shares_the_pool_on_waking(first):
    m, towns, people = census()
    money = people.field("money", first)
    nap = m.sleep(people, when=(towns.id == 0) & ck.tick.between(1, 4), keep=[money])
    towns.derived("total", nap.total(money))
    m.always("grow", people["age"].add(1))
    m.when("grant", nap.asleep, nap.pool(money).add(5))
    world = world_of(m)
    out = world.run(7)
    np.testing.assert_allclose(out["towns"]["total"].sel(towns="a"), [30, 30, 35, 40, 45, 50, 50, 50])
    assert out["people"]["people"].values.tolist() == TABLE.index.tolist()
    assert now(world, "people.age") == (TABLE["age"] + np.where(TABLE["town"] == "a", 3, 7)).tolist()
    shares = world.state["people"]["money"].values[TABLE["town"] == "a"]
    assert shares.tolist() == pytest.approx([17, 17, 16] if isinstance(first, int) else [50 / 3] * 3)


def test_a_debt_made_asleep_is_collected_from_those_who_can_pay():
    m, towns, people = census()
    money = people.field("money", [0, 0, 0, 0, 1, 50, 0])
    nap = m.sleep(people, when=(towns.id == 0) & (ck.tick == 0), keep=[money])
    m.when("levy", nap.asleep, nap.pool(money).add(-9))
    assert after(m, 12, "towns.money_pool") == [0, 0, 0]
    assert after(m, 12, "people.money") == [0, 0, 0, 0, 0, 42, 0]


def test_blank_rows_are_dropped_unless_they_have_a_label():
    m = ck.Model()
    assert m.micro("people", pd.DataFrame({"age": [1, 3, None]})).size == 2
    with pytest.raises(ck.ModelError, match="people.age"):
        m.micro("people", pd.DataFrame({"age": [1, 3, None]}, index=list("xyz")))


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda m: m.micro("z", TABLE, within=(m["towns"], "twon")), "'town'"),
        (lambda m: m.micro("z", TABLE.assign(town="d"), within=(m["towns"], "town")), "no entity 'd'"),
        (lambda m: m.micro("z", TABLE.set_index("town")), "label of its own"),
        (lambda m: m.micro("z", TABLE.set_index(["town", "age"])), "reset_index"),
        (lambda m: m.micro("z", TABLE.assign(age=[1, None, *range(5)])), "z.age.*[Ff]ill"),
        (lambda m: m.micro("z", TABLE.assign(born=pd.Timestamp(0))), "z.born.*numbers, bools or strings"),
        (lambda m: m["towns"].derived("z", ck.count(m["people"], by=m["people.age"])), "by= takes"),
        (lambda m: m.sleep(m["people"], when=m["people.age"] > 3), "condition on groups"),
        (lambda m: m.sleep(m["people"], when=ck.tick > 3, keep=["people.job"]), "keep= lists numbers"),
        (lambda m: m.sleep(m["people"], when=ck.tick > 3).pool("people.age"), "List it in keep="),
        (lambda m: world_of(m).set("people.parent", "a"), "Declare one that sets people.parent"),
    ],
)
def test_a_mistake_shows_its_fix(mistake, fix):
    with pytest.raises(ck.ModelError, match=fix):
        mistake(census()[0])
