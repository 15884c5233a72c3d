import dataclasses
import enum
import math
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.model.actions import AnyAction
from cwsrkit.model.declarations import Declaration
from cwsrkit.runtime import checkpoints
from cwsrkit.store import registry
from tests.random_models.builder import random_model
from tests.random_models.generator import seeds
from tests.random_models.outcome import outcome
from tests.routes import on_every_route
from tests.store.stored_worlds import busy, edit_json, printed, reseal
from tests.worlds import counter, now, valley, world_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "world.zarr"


def reloaded(world, path):
    world.save(path)
    return ck.load(path, route="numpy")


def in_xarray(path):
    return xr.open_datatree(path, engine="zarr")


@on_every_route
def test_a_new_process_runs_on_to_the_digest_of_an_uninterrupted_run(route, path):
    whole, first_half = world_of(busy()), world_of(busy(), route)
    whole.run(90, record=[])
    first_half.run(43, record=[])
    first_half.save(path)
    assert first_half._lowered.capacities, "the queue should have outgrown its first room"
    assert whole.evolution_log.query("applied").tick.agg(["min", "max"]).gt(43).tolist() == [False, True]
    code = (
        "import sys, cwsrkit as ck; w = ck.load(sys.argv[1], route=sys.argv[2]); w.run(47); print(w.digest())"
    )
    assert printed(code, path, route) == [whole.digest()]


def test_a_world_that_is_reloaded_again_and_again_stays_on_course(path):
    whole, world = world_of(busy()), world_of(busy())
    for ticks in (0, 1, 8, 1, 13, 27, 30):
        whole.run(ticks, record=[])
        world.run(ticks, record=[])
        world = reloaded(world, path)
        assert world.digest() == whole.digest()
    pd.testing.assert_frame_equal(world.evolution_log, whole.evolution_log)


@pytest.mark.parametrize("seed", seeds(12))
def test_random_models_come_back_the_same(seed, path):
    world = outcome(*random_model(seed)).world
    loaded = reloaded(world, path)
    assert loaded.digest() == world.digest()
    assert loaded.branch(tick=world.tick // 2).digest() == world.branch(tick=world.tick // 2).digest()
    assert in_xarray(path).equals(world.state)


def test_the_past_can_be_asked_about_after_loading(path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_SPACING_S", 0.01)
    m = busy()
    world = world_of(m)
    world.run(12)
    world.set("people.money", 7, towns="Ayr")
    world.run(10)
    m.always("tax", m["people.money"].add(1))
    world.update(m)
    world.set("cost", {"well": 0, "ill": 3})
    world.run(60)
    loaded = reloaded(world, path)
    assert len(world.alarms) and len(world.evolution_log)
    for name in ("alarms", "evolution_log", "events", "deviations", "experience"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(world, name))
    assert loaded.history("people.money").identical(world.history("people.money"))
    assert loaded.contributions("people.money").identical(world.contributions("people.money"))
    assert str(loaded.why("recover", people=4, tick=15)) == str(world.why("recover", people=4, tick=15))
    assert loaded.branch(tick=20).digest() == world.branch(tick=20).digest()
    assert loaded.params == world.params


def test_a_branch_still_meets_its_pending_changes_and_knows_its_seeds(path):
    m = counter()
    world = world_of(m, seed=2**80)
    world.run(5)
    world.set("step", 10)
    world.run(2)
    m.always("bonus", m["box.n"].add(100))
    world.update(m)
    loaded = reloaded(world.branch(tick=2, seed=np.int64(-3)), path)
    assert (loaded.seed, loaded.branch(tick=1).seed) == (-3, 2**80)
    loaded.run(6)
    assert now(loaded, "box.n") == 5 * 1 + 2 * 10 + 110


def test_the_loaded_model_can_be_edited_and_is_still_graded(path):
    m = ck.Model("graded", graded=True)
    x = m.macro("box").field("x", 0.6, range=(0, 1))
    world = reloaded(world_of(m), path)
    world.model.when("barely", x > 0.3, x.set(0.0))
    world.model["box"].field("y", 2)
    world.update()
    world.step()
    assert (world.model.name, now(world, "box.x"), now(world, "box.y")) == ("graded", 0.6, 2)
    assert "barely" not in m


def test_one_draw_stays_one_draw_and_two_stay_two(path):
    m = ck.Model()
    people, shared = m.micro("people", 200), ck.chance(0.5)
    once, twice = people.field("once", 0), people.field("twice", 0)
    m.when("heads", shared, once.add(1))
    m.when("tails", ~shared, once.add(1))
    m.when("first", ck.chance(0.5), twice.add(1))
    m.when("second", ~ck.chance(0.5), twice.add(1))
    world = reloaded(world_of(m), path)
    world.step()
    assert (set(now(world, "people.once")), set(now(world, "people.twice"))) == ({1}, {0, 1, 2})


def test_deep_expressions_infinities_and_big_integers_survive(path):
    m = ck.Model()
    box = m.macro("box")
    big, x = box.field("big", 2**63 - 2), box.field("x", -0.0)
    box.derived("deep", sum([x] * 3000, start=x + 1))
    box.derived("endless", ck.where(big == 2**63 - 2, -math.inf, math.nan))
    box.input("gaps", [math.inf, math.nan])
    world = reloaded(world_of(m), path)
    names = ("big", "deep", "endless", "gaps")
    assert [now(world, f"box.{name}") for name in names] == [2**63 - 2, 1, -math.inf, math.inf]
    assert math.copysign(1, now(world, "box.x")) == -1


@pytest.mark.parametrize("labels", [[2.5, -1.0], [True, False], [7, 3], ["", "b"], [2**63, 1], ["one"]])
def test_labels_keep_their_type(labels, path):
    m = ck.Model(dt="90min")
    m.meso("things", labels).ref("next", "things", labels[::-1])
    world = world_of(m)
    assert reloaded(world, path).digest() == world.digest()
    assert in_xarray(path)["things"]["next"].values.tolist() == labels[::-1]


NAMES = [
    "温度",
    "a b",
    'say "hi"',
    "it's",
    "__x",
    "x",
    "X",
    "Tick",
    "a\\b",
    "a_b",
    "CON",
    " ",
    "\0",
    "\ud800",
]
NAMES = [f"{name}!" if not name.strip() else name for name in NAMES] + [
    "é" * 300,
    "é" * 301,
    np.str_("numpy"),
]


def test_any_legal_name_is_safe(path, tmp_path):
    m = ck.Model("../名前")
    outer = m.meso("the outside", ["a b", ".."])
    for number, name in enumerate(NAMES):
        m.meso(name, 2, within=outer).field("value", number)
        m.always(f"{name}.", outer.field(name, number).add(1))
    for name in ("..", "zarr.json", "../../x", ".zattrs", np.str_("a/b")):
        m.always(name, outer["x"].add(1), after=2, overlap=True)
    world = world_of(m)
    streamed = world.branch().run(3, store=tmp_path / "records.zarr")
    assert streamed.identical(world.run(3))
    assert reloaded(world, path).digest() == world.digest()
    assert {entry.name for entry in tmp_path.iterdir()} == {"world.zarr", "records.zarr"}
    folded = [str(file).casefold() for file in path.rglob("*")]
    assert len(set(folded)) == len(folded)
    tree = in_xarray(path)
    shown = {node.attrs.get("long_name", name): node for name, node in tree.children.items()}
    assert [shown[name]["value"].values.tolist() for name in NAMES] == [[n, n] for n in range(len(NAMES))]
    assert {"温度", "a b", "it's", "__x"} <= set(tree.children)


def test_enum_members_serve_as_names_and_values(path):
    health, dose = enum.StrEnum("Health", ["well", "ill"]), enum.IntEnum("Dose", ["low", "high"])
    m = ck.Model()
    state, taken = m.macro("body").field("state", "well", values=list(health)), m["body"].field("taken", 0)
    m.when(health.ill, state == health.well, state.set(health.ill), taken.set(dose.high), after=3)
    world = world_of(m)
    world.step()
    loaded = reloaded(reloaded(world, path), path)
    assert loaded.digest() == world.digest()
    loaded.run(2)
    assert (now(loaded, "body.state"), now(loaded, "body.taken")) == ("ill", 2)


def test_xarray_shows_the_present_state(path):
    m = busy()
    m["people"].field("wait", 3, unit="days")
    world = world_of(m)
    world.run(9)
    world.save(path)
    assert in_xarray(path).identical(world.state)


def test_what_checkpoints_and_models_share_is_stored_once(path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_SPACING_S", 0)
    m = counter()
    m.micro("cells", 50_000).field("height", np.random.default_rng(0).random(50_000))
    world = world_of(m)
    for number in range(5):
        world.run(2, record=[])
        m.param(f"extra {number}", 1)
        world.update(m)
    world.save(path)
    assert len(world._timeline.checkpoints.moments) > 5
    assert (path / "world.npz").stat().st_size < 1.1 * 8 * 50_000


def test_a_field_that_a_store_lacks_takes_its_default(path):
    def forget(document):
        for item in document["objects"]:
            for name in ("priority", "rising", "otherwise", "debt"):
                item.get("instance", [0, {}])[1].pop(name, None)

    world = world_of(valley())
    world.save(path)
    edit_json(path / "world.json", forget)
    reseal(path)
    assert ck.load(path).digest() == world.digest()


def test_every_declaration_and_action_is_registered_under_a_name_of_its_own():
    def leaves(cls):
        return [leaf for sub in cls.__subclasses__() for leaf in leaves(sub)] or [cls]

    assert {*leaves(Declaration), *AnyAction.__args__} <= set(registry.CLASSES)
    assert len({cls.__name__ for cls in registry.CLASSES}) == len(registry.CLASSES)
    assert all(dataclasses.is_dataclass(cls) or hasattr(cls, "_fields") for cls in registry.CLASSES)


def test_saving_warns_of_edits_that_the_world_has_not_taken(path):
    m = counter()
    world = world_of(m)
    m.param("later", 1)
    with pytest.warns(UserWarning, match="world.update"):
        world.save(path)
    with warnings.catch_warnings(action="error"):
        assert "later" not in ck.load(path).model


def test_a_store_of_format_1_still_loads(path):
    """The world in the archive is a tank, saved at tick 4.

    `water` starts at [10, 20] and gains `inflow` each tick: 1, and 3 from tick 2. `echo` gains the tick's
    number three ticks later. `heat` ramps from 0 to 10 in steps of 1.5. `state` opens at tick 6.
    `recent` sums all the water over three ticks. Tick 0 is 25 February 2024.
    """
    with zipfile.ZipFile(Path(__file__).with_name("format-1.zip")) as archive:
        archive.extractall(path)
    assert in_xarray(path)["tanks"]["water"].sel(tanks="south") == 28
    world = ck.load(path)
    assert (world.tick, world.seed, world.params) == (4, 7, {"inflow": 3})
    assert world.history("tanks.water", tanks="north").values.tolist() == [10, 11, 12, 15, 18]
    out = world.run(3)
    assert out["site"]["echo"].values.tolist() == [0 + 1, 0 + 1 + 2, 0 + 1 + 2 + 3, 0 + 1 + 2 + 3 + 4]
    assert out["site"]["heat"].values.tolist() == [6, 7.5, 9, 10]
    assert out["site"]["state"].values.tolist() == ["shut", "shut", "open", "open"]
    assert out["site"]["recent"].values.tolist() == [34 + 40 + 46, 40 + 46 + 52, 156, 174]
    assert str(out["site"]["time"].values[-1])[:10] == "2024-03-03"
