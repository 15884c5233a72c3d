"""The `active` route on models that mostly rest, where a missed wake-up would show."""

import random

import numpy as np
import pytest

import cwsrkit as ck
from tests.random_models.generator import seeds
from tests.worlds import bits, now, world_of

SIDE = 9
ROWS = SIDE * SIDE


def restful_model(seed):
    """Rules that seldom fire, which hear of each other in every way that rows can be linked."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    m = ck.Model()
    towns = m.meso("towns", 5)
    cells = m.micro("cells", ck.Grid(SIDE, SIDE, wrap=rng.random() < 0.5))
    people = m.micro("people", ROWS, within=towns)
    level = m.param("level", 3)
    home, friend = (
        people.ref(name, to, numbers.integers(ROWS, size=ROWS))
        for name, to in (("home", cells), ("friend", people))
    )
    links = people.network("links", np.unique(numbers.integers(ROWS, size=(60, 2)), axis=0), directed=True)
    a, b, x = people.field("a", ck.integers(0, 40)), people.field("b", 0), people.field("x", ck.uniform(0, 1))
    crop, tax = cells.field("crop", ck.integers(0, 30)), towns.field("tax", 0)
    signals = {
        people: [
            *(a, b, tax, a[friend], crop[home], links.incoming.sum(b), ck.floor(40 * x).astype(int)),
            *(ck.tick - a, ck.tick // 7 + a, (ck.tick + a) % rng.choice([13, 50, 300]), ck.sum(b, by=friend)),
        ],
        cells: [
            crop,
            cells.neighbors().max(crop),
            crop.shift(x=1, fill=0),
            ck.sum(b, by=home),
            ck.tick + crop,
        ],
        towns: [
            tax,
            ck.sum(b, by=towns),
            ck.count(x > 0.5, by=towns),
            ck.floor(ck.sum(x, by=towns)).astype(int),
        ],
    }
    actions = {
        people: lambda: [
            a.add(rng.randint(1, 9)),
            b.add(1),
            b.set(a % 3),
            x.set((x + 0.37) % 1),
            friend.set(friend[friend]),
            crop[home].add(1),
        ],
        cells: lambda: [crop.add(1), crop.set(rng.randint(0, 30))],
        towns: lambda: [tax.add(1), tax.set(0)],
    }
    for place in range(rng.randint(3, 7)):
        scale = rng.choice([people, people, people, cells, towns])
        own = signals[scale][0] >= 0
        condition = own & (rng.choice(signals[scale]) == rng.randint(0, 12) + level)
        if rng.random() < 0.4:
            other = rng.choice(signals[scale]) > rng.randint(0, 30)
            condition = condition & other if rng.random() < 0.8 else condition | (other & (ck.tick == 90))
        timing = [
            {},
            {"after": 3, "overlap": True},
            {"after": 40, "overlap": True},
            {"after": 70, "overlap": False},
            {"cooldown": 25},
            {"every": 11},
            {"rising": True},
        ]
        m.when(f"rule {place}", condition, rng.choice(actions[scale]()), **rng.choice(timing))
    return m


def story(m, route):
    world = world_of(m, route)
    first = world.run(130, record=["people", "towns"], every=7)
    world.set("people.a", 5, people=3), world.step(), world.set("level", 4)
    world.run(150, record=[])
    world.set("people.home", 0, people=7), world.run(60, record=[])
    return [
        bits(values) for scale in ("people", "towns") for values in first[scale].data_vars.values()
    ], world.digest()


@pytest.mark.parametrize("seed", seeds(12))
def test_rows_that_rest_are_woken_whenever_they_should_be(seed):
    m = restful_model(seed)
    assert story(m, "active") == story(m, "numpy")


def test_idle_time_is_skipped_whole_and_far_timers_ring_on_their_tick():
    m, due = ck.Model(), [5, 70_000, 10**9, 10**12]
    nodes = m.micro("nodes", len(due))
    m.when("ring", ck.tick == nodes.field("due", due), nodes.field("rang_at", 0).set(ck.tick))
    world = world_of(m, "active")
    world.run(10**11, record=[])
    assert now(world, "nodes.rang_at") == [*due[:3], 0]


def visits(m, ticks):
    """To rows, in a batch after the first."""
    world = world_of(m, ck.Router("active", batch_s=3600))
    world.run(3, record=[]), world.run(ticks, record=[])
    kernel, _ = world.router._executor.prepared("active", world._lowered.plain)
    return int(kernel._space.control["work"][0])


def test_the_work_follows_the_activity_and_not_the_size():
    small, large, busy = (
        visits(ck.models.cascade(*size), 10) for size in ((2000, 0.01), (20_000, 0.001), (20_000, 0.01))
    )
    assert large < 1.5 * small and busy > 5 * large


def test_a_stage_whose_reads_have_not_changed_is_not_run_again():
    def model(reads_the_clock):
        m = ck.Model()
        nodes, clock = m.micro("nodes", 5000), m.macro("box").field("clock", 0)
        m.always("count", clock.add(1))
        m.always("square", nodes.field("y", 0).set(nodes.id * (clock if reads_the_clock else nodes.id)))
        return m

    assert visits(model(False), 10) < 500 and visits(model(True), 10) >= 50_000
