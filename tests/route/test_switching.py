import random
import threading

import pytest

import cwsrkit as ck
from cwsrkit.program.backend import EVENTS, PARALLEL, Traits
from cwsrkit.route import executor
from tests.route.scripted import routes_taken
from tests.worlds import now


@pytest.mark.parametrize(
    ("policy", "route"),
    [
        *(("latency", "wide"), ("render", "aside"), ("energy", "narrow")),
        *(("memory", "slow"), ("risk", "wide"), ("balanced", "narrow")),
    ],
)
def test_each_policy_saves_what_it_names(machine, policy, route):
    machine.add("narrow", 0.001, memory=2000, traits=Traits(crowding=0.5))
    machine.add("wide", 0.0005, memory=9000, traits=Traits(cores=8))
    machine.add("aside", 0.002, memory=9000, traits=Traits(cores=None, crowding=0.1))
    world = machine.world(policy=policy)
    world.run(2000, record=[])
    assert routes_taken(world)[-1] == route


def test_a_tie_is_broken_by_name(machine):
    machine.add("b", 0.001), machine.add("a", 0.001)
    world = machine.world()
    world.run(10)
    assert routes_taken(world) == ["a"]


def test_the_risk_policy_declines_a_gamble_that_latency_takes(machine):
    machine.add("fast", 0.001, prepare_s=6.0)
    for policy, route in (("latency", "fast"), ("risk", "slow")):
        world = machine.world("slow", policy=policy)
        world.run(10), world.router.use("auto"), world.run(1000, record=[])
        assert routes_taken(world)[-1] == route


@pytest.mark.parametrize("seed", range(8))
def test_noisy_timings_do_not_make_the_route_flap(machine, seed):
    """Two routes are within 5% of each other. Each batch is up to twice as slow, and one in ten ten times."""
    rng = random.Random(seed)

    def noisy(tick_s):
        return lambda state: tick_s * rng.uniform(1, 2) * (10 if rng.random() < 0.1 else 1)

    machine.backends["slow"].refuses = "it is not in this test"
    machine.add("a", noisy(0.01), claimed_s=0.01), machine.add("b", noisy(0.0105), claimed_s=0.01)
    world = machine.world()
    world.run(3000, record=[])
    assert len(machine.backends["a"].batches + machine.backends["b"].batches) > 400
    assert world.router.log["switched"].sum() <= 8


def test_useless_switches_widen_the_margin_and_then_pin_the_route(machine):
    """Whichever route is in use soon turns slow, so leaving always looks good."""

    def tiring(name):
        def tick_s(state):
            used[:] = [*used[-5:], name]
            return 0.05 if set(used) == {name} and len(used) == 6 else 0.001

        return tick_s

    used, machine.backends["slow"].refuses = [], "it is not in this test"
    machine.add("a", tiring("a"), claimed_s=0.001), machine.add("b", tiring("b"), claimed_s=0.001)
    world = machine.world()
    world.run(3000, record=[])
    assert 2 <= world.router.log["switched"].sum() <= 10


def test_a_switch_that_gained_nothing_is_taken_back(machine):
    world = machine.world("slow")
    machine.add("boastful", 0.05, claimed_s=0.001)
    world.run(20), world.router.use("auto"), world.run(1000, record=[])
    assert routes_taken(world) == ["slow", "boastful", "slow"]
    assert world.router.failures["failure"].tolist() == ["switch benefit unproven"]


def test_safety_overrides_the_dwell(machine):
    fast = machine.add(
        "fast", 1e-4, tamper=lambda state: state._replace(fixed={}) if state.tick > 11 else state
    )
    world = machine.world("slow")
    world.run(10), world.router.use("auto")
    for _ in range(3):
        world.step()
    assert (routes_taken(world), len(fast.batches)) == (["slow", "fast", "slow"], 2)


def tides(storm):
    """Every node changes in a storm, and one in 500 at other times."""
    m = ck.Model()
    nodes = m.micro("nodes", 500)
    m.when("move", (nodes.id == 0) | storm, nodes.field("n", 0).add(1))
    return m


@pytest.mark.parametrize(
    ("switching", "routes"), [(True, ["events", "dense", "events"]), (False, ["events"])]
)
def test_the_route_follows_the_activity(machine, switching, routes):
    machine.add("dense", 0.002, traits=Traits(PARALLEL))
    machine.add(
        "events",
        lambda state: 0.01 if 1000 <= state.tick < 2000 else 1e-4,
        claimed_s=1e-4,
        more={"activity_s": 0.01},
        traits=Traits(EVENTS),
    )
    world = machine.world(
        model=tides((ck.tick >= 1000) & (ck.tick < 2000)), switching=switching, batch_s=0.01
    )
    world.run(3000, record=[])
    log = world.router.log
    assert log["route"][log["ticks"] > 100].tolist() == routes
    assert not switching or 0.9 * machine.now < 2000 * 1e-4 + 1000 * 0.002


def test_ticks_go_on_while_a_slow_kernel_is_prepared_in_the_background(machine):
    def release(state):
        if state.tick > 200:
            is_built.set(), executor._finish_preparing()
        return state

    is_built = threading.Event()
    machine.add("ready", 0.005, tamper=release)
    fast = machine.add("fast", 1e-5, prepare_s=1.0, on_prepare=lambda: is_built.wait(10))
    world = machine.world(background=True)
    world.run(5000, record=[])
    log = world.router.log
    assert (routes_taken(world), fast.prepared, now(world, "box.n")) == (["ready", "fast"], 1, 5000)
    assert log["reason"][0] == "fast is being prepared" and 200 < log["tick"][1] < 250
    assert log["switch_cost_s"][1] == 0


def test_what_was_being_prepared_for_older_rules_is_revoked(machine):
    is_built = threading.Event()
    machine.add("ready", 0.005)
    machine.add("fast", 1e-5, prepare_s=1.0, on_prepare=lambda: is_built.wait(10))
    world = machine.world(background=True)
    world.run(5000, record=[], until=lambda world: world.tick == 5)
    world.model.always("count", world.model["box.n"].add(10))
    world.update()
    is_built.set(), executor._finish_preparing()
    world.run(5000, record=[])
    assert now(world, "box.n") == 5 + 10 * 5000


def test_a_route_whose_first_calls_are_slow_is_not_written_off(machine):
    def warm_up(state):
        machine.now += 0.1 * (len(fast.batches) < 5)
        return state

    fast = machine.add("fast", 1e-4, claimed_s=0.004, tamper=warm_up)
    world = machine.world()
    world.run(3000, record=[])
    assert routes_taken(world) == ["fast"]


def test_a_route_that_lost_while_the_machine_was_busy_is_tried_again(machine):
    machine.add("fast", lambda state: 0.02 if machine.now < 1 else 0.001, claimed_s=0.001)
    world = machine.world()
    world.run(3000, record=[])
    assert routes_taken(world) == ["fast", "slow", "fast"]


@pytest.mark.parametrize(
    ("period", "busy", "most_switches", "last"), [(60, 2, 1, "events"), (20, 10, 6, "dense")]
)
def test_activity_that_comes_and_goes_does_not_make_the_route_flap(
    machine, period, busy, most_switches, last
):
    machine.add("dense", 0.002, traits=Traits(PARALLEL))
    events = machine.add("events", 1e-4, traits=Traits(EVENTS), more={"activity_s": 0.01, "enter_s": 0.01})

    def charge(state):
        ticks = range(state.tick - events.batches[-1], state.tick)
        machine.now += 0.01 * sum(tick % period < busy for tick in ticks)
        return state

    events.tamper = charge
    world = machine.world(model=tides(ck.tick % period < busy))
    for _ in range(60):
        world.run(60, record=[])
    assert routes_taken(world)[-1] == last and world.router.log["switched"].sum() <= most_switches


def test_on_a_slow_machine_no_prediction_is_taken_at_its_word(machine):
    machine.backends["slow"].refuses = "it is not in this test"
    machine.add("a", 0.01, claimed_s=0.001), machine.add("b", 0.02, claimed_s=0.002, prepare_s=3.0)
    world = machine.world()
    world.run(1000, record=[])
    assert routes_taken(world) == ["a"] and not machine.backends["b"].prepared


def test_a_setting_cannot_be_assigned_to_no_effect(machine):
    with pytest.raises(ck.RouteError, match=r"Call world.router.use"):
        machine.world().router.policy = "memory"


def test_a_route_that_beats_its_prediction_does_not_hide_a_better_one(machine):
    machine.backends["slow"].refuses = "it is not in this test"
    machine.add("a", 0.002, claimed_s=0.02), machine.add("b", 0.001, claimed_s=0.01, prepare_s=0.01)
    world = machine.world("a")
    world.run(200, record=[]), world.router.use("auto"), world.run(2000, record=[])
    assert routes_taken(world)[-1] == "b"
