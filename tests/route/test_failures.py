"""Each of the fourteen failures, at each point of a proposal's life."""

import functools

import pytest

import cwsrkit as ck
from cwsrkit.program.backend import Failure, Refused, Traits
from cwsrkit.route.memory import leased
from cwsrkit.route.proposal import Phase
from cwsrkit.route.recovery import RECOVERIES
from tests.route.scripted import ScriptedDevice, routes_taken
from tests.worlds import now, valley, world_of

TICKS, LIFE = 12, list(Phase)[:8]
MODEL = valley()


@functools.cache
def reference():
    world = world_of(MODEL)
    return world.run(TICKS)["people"]["hunger"].values, world.digest()


def test_there_are_fourteen_failures_and_no_two_recover_alike():
    assert len(Failure) == len({RECOVERIES[failure].words for failure in Failure}) == 14


@pytest.mark.parametrize("failure", Failure)
def test_no_tick_is_lost_or_committed_twice_wherever_it_strikes(machine, failure):
    for phase in LIFE:
        for number in (1, 3):
            seen, starts = {}, []

            def witness(proposal, phase=phase, number=number, seen=seen, starts=starts):
                seen[proposal.number] = proposal
                if proposal.phase is Phase.COMMITTED:
                    starts.extend(range(proposal.state.tick, proposal.state.tick + proposal.ticks))
                if (proposal.phase, proposal.number) == (phase, number):
                    raise Refused(failure, "injected")

            machine.add("fast", 1e-3, traits=Traits(place="gpu", device=ScriptedDevice()))
            world = machine.world(model=MODEL, witness=witness, batch_s=0.003)
            hunger = world.run(TICKS)["people"]["hunger"].values
            assert starts == list(range(TICKS))
            assert (hunger == reference()[0]).all() and world.digest() == reference()[1]
            assert world.router.log["ticks"].sum() == TICKS and leased() == 0
            assert seen[number].phase is (phase if phase is Phase.COMMITTED else RECOVERIES[failure].exit)
            assert seen[number + 1].replaces == number
            assert world.router.failures["phase"].tolist() == [phase.value]


def test_a_proposal_passes_through_every_phase_and_holds_its_lease_from_reserved_to_committed(machine):
    life = []
    machine.world(witness=lambda proposal: life.append((proposal.phase, leased()))).step()
    assert life == list(zip(LIFE, [0, 0, *[1000] * 6], strict=True))


@pytest.mark.parametrize("phase", LIFE)
def test_an_interrupt_leaves_a_whole_world_and_no_lease(machine, phase):
    def interrupt(proposal):
        if proposal.phase is phase and proposal.number == 2:
            raise KeyboardInterrupt

    world = machine.world(witness=interrupt)
    with pytest.raises(KeyboardInterrupt):
        world.run(100)
    assert now(world, "box.n") == world.tick < 100 and leased() == 0
    world.run(100 - world.tick)
    assert now(world, "box.n") == 100


def test_retries_are_bounded_and_the_work_stays_due(machine):
    def always(proposal):
        if is_broken:
            raise Refused(Failure.WORLD_STALE, "it never settles")

    world, is_broken = machine.world(witness=always), True
    with pytest.raises(ck.RouteError, match="it never settles\n.*still at tick 0"):
        world.run(5)
    is_broken = False
    world.run(5)
    assert now(world, "box.n") == 5


@pytest.mark.parametrize("error", [OSError("no compiler"), MemoryError()])
def test_auto_carries_on_when_a_kernel_cannot_be_built(machine, error):
    def fail():
        raise error

    machine.add("fast", 1e-6, on_prepare=fail)
    world = machine.world()
    world.run(50)
    assert (routes_taken(world), now(world, "box.n")) == (["slow"], 50)
    with pytest.raises(ck.RouteError, match="no compiler|memory gate"):
        machine.world("fast").step()


def test_a_lost_device_takes_all_its_routes_with_it(machine):
    def lose(state):
        if state.tick > 3:
            raise Refused(Failure.DEVICE_LOST, "recovery gate: it fell off the bus")
        return state

    traits = Traits(place="gpu", device=ScriptedDevice())
    machine.add("fast", 1e-4, traits=traits, tamper=lose)
    sibling = machine.add("sibling", 1e-3, traits=traits)
    world = machine.world()
    world.run(50)
    assert (routes_taken(world), sibling.ticks, now(world, "box.n")) == (["fast", "slow"], 0, 50)


def test_a_lease_of_one_world_counts_against_another(machine):
    def second_world(proposal):
        if proposal.phase is Phase.RESERVED:
            with pytest.raises(ck.RouteError, match="memory gate") as caught:
                machine.world().step()
            refusals.append(caught)

    machine.free, refusals = 1500, []
    machine.world(witness=second_world).step()
    assert len(refusals) == 1
