"""What docs/limits.md says is refused, and what it says is not."""

import math

import pytest

import cwsrkit as ck
from tests.worlds import after, box, world_of

MOST_ROWS = 2_147_482_624


def test_too_many_entities_cells_or_remembered_values():
    m = ck.Model()
    x = m.micro("cells", 1000).field("x", 0.0)
    for declare in (
        lambda: m.micro("people", MOST_ROWS + 1),
        lambda: m.micro("land", ck.Grid(2, MOST_ROWS // 2 + 1)),
        lambda: m.track("recent", x, window=MOST_ROWS // 1000 + 1),
    ):
        with pytest.raises(ck.ModelError, match=f"{MOST_ROWS:,}"):
            declare()


def test_first_values_that_do_not_fit_are_refused_before_they_are_made(monkeypatch):
    monkeypatch.setattr("cwsrkit.runtime.first_values.free_memory", lambda: 10**9)
    m = ck.Model()
    m.micro("people", MOST_ROWS).field("age", ck.uniform(0, 90))
    with pytest.raises(ck.ModelError, match="1.0 GB is free. Make people smaller"):
        ck.World(m)


@pytest.mark.parametrize("overlap", [False, True])
def test_the_longest_delay_and_cooldown_do_not_wrap_round(overlap):
    m, scale = box()
    x, longest = scale.field("x", 0), 2**63 - 1
    m.when("never", ck.tick > 1, x.add(1), after=longest, overlap=overlap)
    m.when("once", ck.tick > 1, x.add(100), cooldown=longest)
    assert after(m, 9, "box.x") == 100
    with pytest.raises(ck.ModelError, match="64 bits"):
        m.always("later", x.set(1), after=longest + 1)


def resting(**clock):
    m, scale = box(**clock)
    m.when("wake", ck.tick == 5, scale.field("x", 0).add(1))
    return world_of(m, "active")


def test_no_way_of_running_passes_the_last_tick():
    world = resting()
    world.run(2**53 - 5, record=[])
    world.play(math.inf)
    world.wait(10)
    assert (world.tick, world.playing) == (2**53, False)
    for more in (world.step, lambda: world.run(1)):
        with pytest.raises(ck.ModelError, match=r"at most 2\*\*53 ticks"):
            more()


def test_a_run_past_the_last_date_is_refused_before_it_starts():
    world = resting(dt="1D", start="1970-01-01")
    last = 2**63 // 86_400_000_000 - 1
    with pytest.raises(ck.ModelError, match=f"at most {last:,} ticks before its calendar ends"):
        world.run(last + 1, record=[])
    assert world.tick == 0
    assert world.run(last, every=last)["box"]["time"].values[-1].astype("M8[D]").astype(int) == last


def test_arithmetic_can_be_deeper_than_the_stack_and_a_graded_condition_is_refused():
    m, scale = box()
    x = scale.field("x", 0.0)
    total, condition = x, x > 0
    for level in range(1200):
        total, condition = total + 1, condition & (x > level) if level % 2 else condition | (x < level)
    m.always("count", x.set(total))
    with pytest.raises(ck.ModelError, match="rule 'deep': it is nested too deeply"):
        m.when("deep", condition, x.add(1), threshold=0.5)
    assert after(m, 2, "box.x") == 2400


@pytest.mark.parametrize("between", ["nothing", "a scale", "a replacement", "a refusal"])
@pytest.mark.parametrize("spawns", [False, True])
def test_a_draw_at_a_second_scale_is_refused_where_it_is_declared(between, spawns):
    m = ck.Model()
    x, seeds, luck = m.micro("cells", 3).field("x", 0), m.micro("seeds", 3), ck.chance(0.5)
    height = seeds.field("height", 0)
    m.when("a", luck, x.add(1))
    if between == "a scale":
        m.meso("towns", 2)
    elif between == "a replacement":
        seeds.field("height", 1)
    elif between == "a refusal":
        with pytest.raises(ck.ModelError):
            m.always("wrong", x.set(0.5))
    action = seeds.spawn() if spawns else height.add(1)
    with pytest.raises(ck.ModelError, match="rule 'b'.*used at two scales"):
        m.when("b", luck & (height >= 0), action)
    m.when("a", luck & (height >= 0), action)
    world_of(m).step()
