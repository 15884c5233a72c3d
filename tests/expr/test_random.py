import math

import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.expr import graph, random
from cwsrkit.expr.types import INT
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.program import State
from tests.random_models import luck
from tests.worlds import after, now, world_of

# From the Random123 distribution: key, counter, result.
KNOWN_ANSWERS = [
    ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
    ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), (0x1CB996FC, 0xBB002BE7)),
    ((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3), (0xC4923A9C, 0x483DF7A0)),
]


@pytest.mark.parametrize(("key", "counter", "result"), KNOWN_ANSWERS)
def test_threefry_gives_the_published_answers(key, counter, result):
    operands = [graph.literal(np.array(pair, "<u4").view("<i8").item(), INT) for pair in (key, counter)]
    (found,) = evaluate([random.threefry(*operands)], State(0, {}, {}))
    assert luck.words(found.item()) == result
    assert luck.threefry(key, counter) == result


def drawn(draw, size=20_000, seed=1):
    m = ck.Model()
    m.micro("people", size).field("x", draw)
    return np.array(now(world_of(m, seed=seed), "people.x"))


@pytest.mark.parametrize(
    ("draw", "mean", "sd"),
    [
        (ck.uniform(2, 6), 4, 4 / math.sqrt(12)),
        (ck.normal(-1, 3), -1, 3),
        (ck.chance(0.2), 0.2, 0.4),
        (ck.integers(1, 7), 3.5, math.sqrt(35 / 12)),
    ],
    ids=str,
)
def test_draws_have_the_mean_and_spread_of_their_distribution(draw, mean, sd):
    sample = drawn(draw)
    assert sample.mean() == pytest.approx(mean, abs=4 * sd / math.sqrt(len(sample)))
    assert sample.std() == pytest.approx(sd, rel=0.03)


def test_integers_exclude_the_upper_end():
    assert set(drawn(ck.integers(-2, 2), 200)) == {-2, -1, 0, 1}


def test_an_entity_keeps_its_luck_when_the_population_grows_and_not_under_another_seed():
    few = drawn(ck.uniform(), 5).tolist()
    assert drawn(ck.uniform(), 50)[:5].tolist() == few
    assert not set(drawn(ck.uniform(), 5, seed=2)) & set(few)


def test_one_draw_object_splits_the_population():
    m = ck.Model()
    side = m.micro("people", 100).field("side", 0)
    heads = ck.chance(0.5)
    m.when("heads", heads, side.add(1))
    m.when("tails", ~heads, side.add(-1))
    assert set(after(m, 1, "people.side")) == {-1, 1}


def test_an_unrelated_rule_does_not_change_a_draw():
    def walk(with_other):
        m = ck.Model()
        people = m.micro("people", 9)
        if with_other:
            m.always("other", people.field("y", 0.0).add(ck.normal()))
        m.always("walk", people.field("x", 0.0).add(ck.normal()))
        return after(m, 3, "people.x")

    assert walk(True) == walk(False)


def test_a_draw_per_town_is_shared_by_its_people():
    m = ck.Model()
    towns = m.meso("towns", 2)
    m.micro("people", 4, within=towns).field("x", ck.uniform(per=towns, name="weather"))
    first, second = (luck.unit(1, "weather", 0, town) for town in (0, 1))
    assert now(world_of(m), "people.x") == [first, first, second, second]
