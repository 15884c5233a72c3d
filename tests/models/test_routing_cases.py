import numpy as np
import pytest

import cwsrkit as ck


def start(model, seed=1, **options):
    return ck.World(model, seed=seed, route="numpy", **options)


def changed(record):
    """Whether any field of an entity changed, for each step and entity."""
    return np.any([field.values[1:] != field.values[:-1] for field in record.values()], axis=0)


@pytest.mark.parametrize(
    ("name", "scale", "size"), [("needs", "residents", 10_000), ("market", "cells", 300_000)]
)
def test_a_case_has_the_size_that_the_study_names(name, scale, size):
    assert start(getattr(ck.models, name)()).state[scale].sizes[scale] == size


def test_residents_keep_their_own_hours_and_few_change_in_a_minute():
    out = start(ck.models.needs(300, districts=3)).run("2D", record=["residents"])["residents"]
    assert 0 < changed(out.data_vars).mean() < 0.01
    assert changed(out.data_vars).mean(axis=1).max() < 0.05
    assert (out["asleep"].isel(tick=slice(-1440, None)).sum("tick") == out["night"][0]).all()

    for resident in range(20):
        own = out.sel(residents=resident)
        turns = np.diff(own["hungry"].values.astype(int))
        fed, hungry_again = np.flatnonzero(turns < 0), np.flatnonzero(turns > 0)[1:]
        assert len(fed) == own["meals"][-1] > 4
        assert set(hungry_again - fed[: len(hungry_again)]) == {own["appetite"][0].item()}
        assert not own["asleep"].values[fed - 29].any()


@pytest.mark.parametrize("harvest", [50, 100])
def test_the_market_keeps_every_coin_and_finds_the_price_that_clears_it(harvest):
    out = start(ck.models.market(600, regions=3, harvest=harvest)).run(60)
    money = out["cells"]["cash"].values.reshape(61, 3, 200).sum(axis=2) + out["regions"]["till"].values
    assert (money == money[0]).all()
    clearing = 0.25 / 1.25 * money[0] / (200 * harvest)
    assert out["regions"]["price"].values[-1] == pytest.approx(clearing, rel=0.03)

    sold = out["cells"]["goods"].diff("tick").values.reshape(60, 3, 200).sum(axis=2)
    assert sold.max() <= 200 * harvest
    assert sold[-1].min() > 0.95 * 200 * harvest


def test_weather_keeps_its_water_and_a_flood_follows_high_water_at_once():
    world = start(ck.models.weather(32))
    land = world.run(300, record=["land"])["land"]
    total = (land["vapour"] + land["water"]).sum(["y", "x"]).values
    assert total == pytest.approx(total[0], rel=1e-12)
    assert land["vapour"].min() > 0

    flooded, high = land["flooded"].values, land["water"].values > 9
    began = flooded[1:] & ~flooded[:-1]
    assert (began == (high & ~flooded)[:-1]).all()
    assert world.events["count"].sum() == began.sum() > 0
    assert (land["crop"].values[flooded] == 0).all()
    assert (flooded[:-1] & ~flooded[1:]).any()
    assert flooded.mean() < 0.25


def test_nobody_crosses_a_fallen_bridge_and_the_price_follows_the_longer_way():
    out = start(ck.models.bridge(side=6, carts=200, falls_at=70)).run(160)
    at = out["carts"]["at"].values
    moves = np.sort([at[:-1], at[1:]], axis=0)
    north, south = (((moves[0] == west) & (moves[1] == west + 1)).any(axis=1) for west in (2, 32))
    assert north[:71].all() and not north[71:].any()
    assert south[71:].any() and not south[:71].any()

    price = out["country"]["price"].values
    assert (price[:91] == 1).all()
    assert price[91] > 1
    assert price[-1] == 3


def test_the_village_changes_only_on_the_hour_and_keeps_each_persons_days():
    world = start(ck.models.time_skip(20))
    out = world.run("10D", record=["people.savings", "people.owner", "people.rest", "people.place"])
    busy = np.flatnonzero(changed(out["people"].data_vars).any(axis=1)) + 1
    assert len(busy) > 0 and (busy % 60 == 0).all()

    people = world.state["people"]
    earned = 10 * (people["wage"] * people["shift"] - 20)
    assert (people["owner"] == (earned >= 500)).all() and people["owner"].any()
    assert (people["savings"] == earned - 500 * people["owner"]).all()

    day = world.history("people.place", people="Ada", tick=slice(1440, 2879))
    assert (day == "work").sum() == 60 * people["shift"].sel(people="Ada")
    assert (day == "inn").sum() == 120


def test_ten_skipped_days_leave_a_named_person_the_history_that_her_timetable_gives():
    world = ck.World(ck.models.time_skip(20), seed=1, route="active")
    ada = {name: field.sel(people="Ada").item() for name, field in world.state["people"].data_vars.items()}
    world.run("10D", record=[])

    day = ["work"] * ada["shift"] + ["inn"] * 2 + ["home"] * (22 - ada["shift"])
    hours = ["home"] * ada["rest"] + day * 10
    places = world.history("people.place", people="Ada")
    assert places.values.tolist() == np.repeat(hours, 60)[: 10 * 1440 + 1].tolist()


@pytest.mark.parametrize(
    "model", [ck.models.needs(50), ck.models.time_skip(50), ck.models.cascade(50, 0.1)], ids=lambda m: m.name
)
def test_the_sparse_models_draw_nothing_after_their_first_values(model):
    world = start(model)
    world.step()
    reseeded = world.branch(seed=2)
    assert world.run(600).equals(reseeded.run(600))


def test_a_mod_swaps_a_rule_for_a_procedure_and_leaves_the_future_as_it_was():
    plain, modded = (start(ck.models.mod(residents=50)) for _ in range(2))
    plain.run(60)
    modded.run(20)
    modded.update(ck.models.mod(procedure=True, residents=50))
    out = modded.run(40)
    assert (out["residents"]["meals"][-1] > out["residents"]["meals"][0]).all()
    energy, ate = out["residents"]["energy"].values, out["residents"]["meals"].diff("tick").values
    assert (ate == (energy[:-1] < 20)).all()
    tiring = 50 * ate - np.diff(energy, axis=0)
    assert 0 <= tiring.min() < 0.1 and 3.9 < tiring.max() <= 4
    assert modded.state["residents"].equals(plain.state["residents"])
    assert modded.digest() != plain.digest()


@pytest.mark.parametrize("grid", [False, True])
@pytest.mark.parametrize("share", [0, 0.05, 0.35, 1])
def test_a_cascade_changes_the_chosen_share_of_its_nodes_in_every_tick(share, grid):
    out = start(ck.models.cascade(400, share, grid=grid)).run(450)["nodes"]
    busy = changed(out.data_vars).reshape(450, 400)
    assert (busy.sum(axis=1) == round(share * 400)).all()
    assert busy.any(axis=0).all() == (share > 0)


def test_a_cascade_refuses_a_share_over_one():
    with pytest.raises(ck.ModelError, match="from 0 to 1"):
        ck.models.cascade(100, 5)
