import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import on_every_route
from tests.worlds import counter, now, valley, world_of


def counted(out):
    return dict(zip(out["box"]["tick"].values.tolist(), out["box"]["n"].values.tolist(), strict=True))


@on_every_route
def test_a_run_records_its_starting_tick_and_each_every_th_after_it(route):
    world = world_of(counter(), route)
    assert counted(world.run(2)) == {0: 0, 1: 1, 2: 2}
    assert counted(world.run(7, every=3)) == {2: 2, 5: 5, 8: 8}
    assert counted(world.run(0)) == {9: 9}
    assert counted(world.run(300, every=100)) == {9: 9, 109: 109, 209: 209, 309: 309}


@on_every_route
def test_until_ends_a_run_at_the_first_tick_where_it_holds(route):
    m = counter()
    world = world_of(m, route)
    assert counted(world.run(100, every=2, until=m["box.n"] >= 4)) == {0: 0, 2: 2, 4: 4}
    assert counted(world.run(100, until=m["box.n"] >= 4)) == {4: 4}
    assert list(counted(world.run(2, until=m["box.n"] >= 50))) == [4, 5, 6]


def test_until_can_be_a_function_of_the_world():
    world = world_of(counter())
    assert list(counted(world.run(100, until=lambda world: world.tick == 3))) == [0, 1, 2, 3]


@on_every_route
def test_steps_runs_and_batch_lengths_do_not_change_the_result(route):
    m = valley()
    whole, pieces = world_of(m), world_of(m, ck.Router(route, batch_s=1e-9))
    whole.run(9)
    pieces.step(), pieces.run(5, record=[]), pieces.step(), pieces.run(2, record=[])
    assert pieces.digest() == whole.digest()


def test_record_takes_fields_handles_and_scales():
    m = valley()
    out = world_of(m).run(2, record=[m["people.money"], "towns"])
    assert {name: list(node.data_vars) for name, node in out.children.items()} == {
        "people": ["money"],
        "towns": ["price", "demand"],
    }
    assert out["towns"]["price"].dims == ("tick", "towns")
    assert out["towns"]["price"].attrs == {"units": "GBP"}
    assert not world_of(m).run(2, record=[]).children


def test_large_micro_fields_are_left_out_by_name():
    out = world_of(valley(100_000)).run(10)
    assert list(out.children) == ["towns", "country"]
    assert out.attrs["left_out"] == ["people.hunger", "people.money"]
    assert "history" in out.attrs["note"]


def test_a_derived_field_is_right_at_every_tick():
    out = world_of(valley()).run(6)
    np.testing.assert_array_equal(out["country"]["wealth"], out["people"]["money"].sum("people"))


@on_every_route
def test_a_snapshot_is_read_only_and_stays_as_it_was(route):
    world = world_of(valley(), route)
    world.run(2, record=[])
    hunger = world.state["people"]["hunger"].values
    before = hunger.tolist()
    world.run(5, record=[])
    assert hunger.tolist() == before
    with pytest.raises(ValueError, match="read-only"):
        hunger[0] = 0


def test_a_run_past_its_inputs_is_refused_before_it_starts():
    m = counter()
    m["box"].input("rain", [1, 2, 3])
    world = world_of(m)
    with pytest.raises(ck.TickError, match="rows for 3 more ticks"):
        world.run(4)
    assert world.tick == 0
    world.run()
    with pytest.raises(ck.TickError, match="box.rain"):
        world.step()
    assert now(world, "box.n") == 3


def test_a_progress_bar_appears_only_when_wanted(capsys):
    world_of(counter()).run(5)
    assert capsys.readouterr().err == ""
    world_of(counter()).run(5, progress=True)
    assert "5/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    "request_",
    [
        lambda world: world.run(),
        lambda world: world.run(-1),
        lambda world: world.run(1.5),
        lambda world: world.run(2**60),
        lambda world: world.run(2**50, record="people"),
        lambda world: world.run("3D"),
        lambda world: world.run(3, every=0),
        lambda world: world.run(3, until=True),
        lambda world: world.run(3, until=world.model["towns.price"] > 1),
    ],
)
def test_a_run_that_has_no_meaning_is_refused_before_it_starts(request_):
    world = world_of(valley())
    with pytest.raises(ck.ModelError):
        request_(world)
    assert world.tick == 0
