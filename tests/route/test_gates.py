"""For each gate, the fastest route is refused by that gate alone."""

import pytest

import cwsrkit as ck
from cwsrkit.program.backend import Traits
from cwsrkit.route.proposal import Phase
from cwsrkit.runtime.changes import requested_change
from tests.route.scripted import ScriptedDevice, routes_taken, shifted
from tests.worlds import counter, now


def debugged():
    m = ck.Model()
    box = m.micro("box", 1)
    box.field("n", 0)

    @m.procedure(box, compiled=False)
    def count(me):
        me.n += 1

    return m


def decided_by_exp():
    m = counter()
    x = m["box"].field("x", 0.5)
    m.when("tip", ck.exp(x) > 2, x.add(-0.25))
    return m


def on_device(**traits):
    return Traits(place="gpu", device=ScriptedDevice(**traits.pop("device", {})), **traits)


# The gate, the model, the router's settings, the fast route as it is refused, and as it would pass.
AT_PLANNING = [
    (
        "causal",
        debugged,
        {},
        {"traits": Traits(repeats=False)},
        {"traits": Traits(runs_in_sequence=True, repeats=False)},
    ),
    (
        "effects",
        debugged,
        {},
        {"traits": Traits(runs_in_sequence=True)},
        {"traits": Traits(runs_in_sequence=True, repeats=False)},
    ),
    ("precision", counter, {}, {"traits": Traits(contract=None)}, {}),
    ("precision", counter, {}, {"traits": Traits(contract="bounded")}, {}),
    ("precision", decided_by_exp, {"precision": "bounded"}, {"traits": Traits(contract="bounded")}, {}),
    ("authority", counter, {}, {"traits": Traits(is_allowed=False)}, {}),
    ("memory", counter, {}, {"memory": 2 * 10**9}, {"memory": 9 * 10**8}),
    ("memory", counter, {"reserve_mb": 200}, {"memory": 9 * 10**8}, {"memory": 7 * 10**8}),
    (
        *("memory", counter, {}),
        {"traits": on_device(device={"free": 10}), "more": {"device_memory": 11}},
        {"traits": on_device(device={"free": 11}), "more": {"device_memory": 11}},
    ),
    ("backend", counter, {}, {"refuses": "it has no such stage"}, {}),
    (
        *("recovery", counter, {"precision": "bounded"}),
        {"traits": on_device(contract="bounded", is_resident=True)},
        {"traits": on_device(contract="bounded")},
    ),
]


@pytest.mark.parametrize(("gate", "model", "settings", "refused", "passed"), AT_PLANNING)
def test_a_gate_refuses_a_route_before_its_cost_is_looked_at(machine, gate, model, settings, refused, passed):
    fast = machine.add("fast", 1e-6, **refused)
    world = machine.world(model=model(), **settings)
    world.run(20)
    assert (routes_taken(world), fast.prepared) == (["slow"], 0)
    assert world.router.candidates.set_index("route")["gate"].to_dict() == {"slow": "", "fast": gate}
    assert f"fast: refused by the {gate} gate" in world.router.explain()
    with pytest.raises(ck.RouteError, match="route='auto'") as caught:
        machine.world("fast", model(), **settings).step()
    assert caught.value.reasons["fast"].startswith(f"{gate} gate")

    machine.add("fast", 1e-6, **passed)
    world = machine.world(model=model(), **settings)
    world.run(20)
    assert routes_taken(world) == ["fast"]


@pytest.mark.parametrize(("deadline_s", "last"), [(None, "fast"), (0.2, "slow")])
def test_the_deadline_gate_refuses_a_route_that_is_fast_but_now_and_then_late(machine, deadline_s, last):
    fast = machine.add("fast", lambda state: 0.3 if state.tick == 2 else 1e-5, claimed_s=1e-5)
    world = machine.world(deadline_s=deadline_s)
    for _ in range(6):
        world.step()
    assert routes_taken(world)[-1] == last
    assert world.router.candidates["gate"].tolist().count("deadline") == (last == "slow")
    assert fast.ticks == (6 if last == "fast" else 3)


def test_a_batch_keeps_within_a_deadline_less_the_reserve(machine):
    machine.world(deadline_s=0.25, reserve_s=0.1, batch_s=10).run(200)
    assert max(machine.backends["slow"].batches) in (14, 15)


def conserving():
    m = counter()
    left = m["box"].field("left", 1000)
    m.always("spend", left.add(-1))
    m.invariant("nothing is minted", left + m["box.n"] == 1000)
    return m


@pytest.mark.parametrize(
    ("gate", "script"),
    [
        ("deadline", {"tamper": lambda state: state._replace(tick=state.tick + 1)}),
        ("authority", {"tamper": lambda state: state._replace(fixed={**state.fixed, "step": 2})}),
        ("precision", {"tamper": shifted("box.n", 1), "traits": Traits(needs_audit=True)}),
        ("scale", {"tamper": shifted("box.left", 1)}),
    ],
)
def test_the_commit_gate_keeps_a_wrong_result_out_of_the_world(machine, gate, script):
    fast = machine.add("fast", 1e-6, **script)
    world = machine.world(model=conserving())
    assert world.run(20)["box"]["n"].values.tolist() == list(range(21))
    assert (routes_taken(world), len(fast.batches), now(world, "box.left")) == (["slow"], 1, 980)
    (failure,) = world.router.failures.itertuples()
    assert failure.why.startswith(f"{gate} gate")


def test_the_recovery_gate_refuses_a_kernel_whose_data_the_device_has_lost(machine):
    fast = machine.add("fast", 1e-6, traits=on_device())
    world = machine.world()
    world.step()
    fast.traits.device.generation += 1
    world.step()
    assert world.router.failures["failure"].tolist() == ["invalid replica generation"]
    assert (fast.prepared, fast.ticks, now(world, "box.n")) == (2, 2, 2)


@pytest.mark.parametrize("phase", list(Phase)[:7])
def test_the_stale_gate_refuses_a_batch_that_was_planned_before_a_parameter_changed(machine, phase):
    def change(proposal):
        # The lock that world.set waits for keeps users from doing this.
        if proposal.phase is phase and proposal.number == 1:
            world._timeline._log([requested_change(world._timeline.now, "step", 5, {})])

    machine.add("fast", 1e-6)
    world = machine.world(witness=change)
    world.run(3)
    assert now(world, "box.n") == 15
    assert world.router.failures["why"].str.split(":").str[0].tolist() == ["stale gate"]


def test_short_of_memory_a_batch_shrinks_before_the_route_is_refused(machine):
    def allocate():
        machine.free -= 8 * 10**8

    fast = machine.add("fast", 1e-6, memory=12 * 10**8, more={"spared": 4 * 10**8}, on_prepare=allocate)
    machine.world().run(5)
    assert fast.batches == [1] * 5
