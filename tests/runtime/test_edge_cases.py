"""Orders of calls that are unusual and valid."""

import math
import subprocess
import sys

import pytest

import cwsrkit as ck
from tests.route.scripted import Machine
from tests.routes import on_every_route
from tests.worlds import after, counter, now, world_of


def test_the_kit_imports_where_there_is_no_fork():
    code = "import os, xarray; del os.fork, os.register_at_fork; import cwsrkit; print(cwsrkit.World)"
    assert b"World" in subprocess.check_output([sys.executable, "-c", code])


def test_the_digest_has_the_first_values_that_newborns_will_take():
    def digest(first):
        m = ck.Model()
        people = m.micro("people", 1)
        people.field("x", first)
        m.always("birth", people.spawn())
        world = world_of(m)
        world.set("people.x", 0.0)
        return world.digest()

    assert digest(1.0) == digest(1.0) != digest(2.0)


def test_a_frame_keeps_entities_whose_values_are_all_missing():
    m = ck.Model()
    people = m.micro("people", 3)
    people.ref("friend", people, None, optional=True)
    assert len(ck.to_frame(world_of(m).run(2), people)) == 9


def test_resuming_a_play_that_has_ended_takes_no_ticks():
    world = world_of(counter())
    world.play(math.inf, ticks=7), world.wait()
    world.resume(), world.wait(5), world.pause()
    assert world.tick == 7


def test_first_values_follow_a_parameter_after_an_update_at_tick_0():
    m = ck.Model()
    m.micro("cells", 2).field("x", m.param("a", 1.0))
    world = world_of(m)
    m.param("b", 0)
    world.update()
    branch = world.branch(tick=0, params={"a": 2.0})
    assert now(branch, "cells.x") == [2, 2] and branch.params["a"] == 2


def test_columns_set_from_outside_count_towards_the_history():
    m = ck.Model()
    x = m.micro("cells", 50_000).field("x", 0.0)
    world = world_of(m, history_mb=1)
    checkpoints = world._timeline.checkpoints
    for cell in range(20):
        world.set(x, 1.0, cells=cell)
        checkpoints.offer(world._timeline.now, 1e9)
    assert len(checkpoints.moments) <= 3


def test_batches_grow_again_after_memory_ran_out_once():
    lengths = []

    def witness(proposal):
        lengths.append(proposal.ticks)
        if len(lengths) == 1:
            raise MemoryError

    machine = Machine()
    machine.add("slow", 0.01)
    machine.world(witness=witness).run(3000, record=[])
    assert lengths[1] == 1 and max(lengths[1:]) > 1


def test_a_setting_assigned_before_use_is_checked():
    router = ck.Router()
    router.policy = "speed"
    with pytest.raises(ck.RouteError, match="no policy 'speed'"):
        ck.World(counter(), route=router)


def test_a_month_may_hold_one_tick():
    m = ck.Model(dt="1D", start="2012-01-31")
    x = m.macro("box").field("x", 4)
    world = world_of(m)
    world.run(3)
    assert world.history(x, tick="2012-01") == 4


def test_categories_in_another_order_are_not_compared_by_their_codes():
    worlds = []
    for values in (["a", "b"], ["b", "a"]):
        m = ck.Model()
        m.macro("box").field("state", values[0], values=values)
        worlds.append(world_of(m))
    with pytest.raises(ck.ModelError, match="same order"):
        ck.compare(*worlds)


@on_every_route
def test_when_all_members_set_their_groups_field_the_first_of_each_wins(route):
    m = ck.Model()
    towns = m.meso("towns", 3)
    people = m.micro("people", 3000, within=towns)
    m.always("tell", towns.field("heard", -1).set(people.id + ck.tick))
    assert after(m, 2, "towns.heard", route=route) == [1, 1001, 2001]
