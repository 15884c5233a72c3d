import json
import math

import pytest

import cwsrkit as ck
from tests.worlds import box, now, path, world_of


def watched(values, target=10.0, **options):
    m, scale = box()
    return m, m.watch("w", scale.input("x", values), target, **options)


def test_the_error_is_relative_to_the_target_or_the_scale_and_a_missing_target_is_no_check():
    m, scale = box()
    x, target = scale.field("x", -6.0), scale.input("target", [-8.0, math.nan])
    relative, scaled = m.watch("a", x, target), m.watch("b", x, 0, scale=24)
    assert path(m, 1, relative.error) == pytest.approx([0.25, math.nan], nan_ok=True)
    assert path(m, 1, relative.over) == [True, False]
    assert path(m, 0, scaled.error) == [0.25]


def test_intensity_jumps_to_an_error_over_15_percent_up_to_1_and_keeps_95_percent():
    m, watch = watched([11.5, 11.6, 10, 40, 12, 10])
    assert path(m, 5, watch.intensity) == pytest.approx([0, 0.16, 0.152, 1, 0.95, 0.9025])


def test_levels_change_at_each_quarter():
    m, watch = watched([12.49, 12.5, 14.99, 15, 17.49, 17.5, 99])
    assert path(m, 6, watch.level) == ["low", "medium", "medium", "high", "high", "critical", "critical"]


def test_a_deviation_has_converged_under_an_intensity_of_five_percent():
    world, statuses = world_of(watched([10, 14.0] + [10] * 5, decay=0.5)[0]), []
    for _ in range(5):
        world.step()
        statuses += world.deviations["status"].tolist()
    assert statuses == ["active", "converging", "converging", "converging", "converged"]


def test_one_alarm_is_raised_by_each_run_of_15_ticks_over_tolerance():
    world = world_of(watched(([20.0] * 14 + [10]) + ([20] * 40 + [10]) + [20] * 16)[0])
    world.run(29)
    assert world.alarms["tick"].tolist() == [29]
    world.run(42)
    assert world.alarms["tick"].tolist() == [29, 70]


def drifting():
    """In Bude the price rises by 0.375 a tick, so it is over tolerance from tick 5 and alarming at 19."""
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bude"])
    greed, price = towns.field("greed", 0), towns.field("price", 10.0)
    rent = towns.field("rent", 0.0)
    towns.derived("cost", price * 2)
    m.always("noise", price.add(towns.id * 0.125))
    m.when("envy", ck.tick == 0, greed.set(towns.id))
    m.always("markup", price.add(greed * 0.5))
    m.always("rivals", price.add(greed * -0.25))
    m.always("let", rent.set(m["towns.cost"]))
    m.watch("prices", price, 10)
    world = world_of(m)
    world.run(20)
    return world


def test_an_alarm_names_the_rule_that_did_most_harm():
    (alarm,) = drifting().alarms.to_dict("records")
    assert alarm == {
        "tick": 19,
        "name": "prices",
        "entity": "Bude",
        "count": 1,
        "source": "markup",
        "error": pytest.approx(0.6875),
        "value": 16.875,
        "target": 10,
    }


def test_an_alarm_that_no_rule_caused_names_the_outside():
    m, scale = box()
    m.watch("w", scale.field("x", 1.0), 1)
    world = world_of(m)
    world.run(3)
    world.set("box.x", 2.0)
    world.run(20)
    assert world.alarms[["tick", "source"]].values.tolist() == [[17, "(outside)"]]


def test_a_deviation_has_a_status_a_history_a_spread_and_a_root_cause():
    world = drifting()
    (row,) = world.deviations.itertuples()
    assert (row.entity, row.status, row.level, row.streak, row.root_cause) == (
        "Bude",
        "alarm",
        "high",
        16,
        "markup",
    )
    trace = world.deviation_trace("prices")
    assert (trace.entity, trace.source, trace.spread) == (
        {"towns": "Bude"},
        "markup",
        ["towns.rent", "towns.cost"],
    )
    assert trace.intensity.values[:7] == pytest.approx([0, 0, 0, 0, 0, 0.1625, 0.2])
    assert [(link.tick, link.cause) for link in trace.root_cause] == [(18, "markup"), (0, "envy")]
    assert world.deviation_trace("prices", towns="Ayr").status == "none"


def pushed(first, **options):
    m, scale = box()
    x, other = scale.field("x", first), scale.field("other", 0.0)
    m.always("up", x.add(4.0), other.add(1.0))
    m.always("down", x.add(-2.0))
    m.converge("w", x, 100, **options)
    return m, x, other


@pytest.mark.parametrize(
    ("first", "strategy", "change", "other_change"),
    [
        (120.0, None, 2, 1),
        (130.0, None, -2, 1),
        (70.0, None, 4, 1),
        (160.0, None, 1, 0.5),
        (180.0, None, 1, 0.5),
        (180.0, "observe", 2, 1),
        (120.0, "local", -2, 1),
        (120.0, "global", 1, 0.5),
        (110.0, "global", 2, 1),
    ],
)
def test_converge_acts_by_its_level_or_strategy_without_compounding(first, strategy, change, other_change):
    m, x, other = pushed(first, strategy=strategy)
    assert path(m, 2, x) == [first, first + change, first + 2 * change]
    assert path(m, 2, other) == [0, other_change, 2 * other_change]


def test_two_deviations_halve_a_rule_once():
    m, x, _ = pushed(160.0)
    m.converge("again", x, 90, strategy="global")
    assert path(m, 1, x) == [160, 161]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("verb", ["add", "set"])
def test_a_halved_change_of_an_integer_rounds_toward_zero(verb, sign):
    m, scale = box()
    n = scale.field("n", 10)
    m.always("move", n.add(3 * sign) if verb == "add" else n.set(10 + 3 * sign))
    m.converge("w", n, 100, strategy="global")
    assert path(m, 1, n) == [10, 10 + sign]


def test_protect_applies_the_safe_actions_over_every_other_set():
    m, scale = box()
    x = scale.field("x", 180.0)
    m.always("insist", x.set(500.0), priority=1e9)
    m.converge("w", x, 100, decay=1, safe=x.set(100.0))
    assert path(m, 2, x) == [180, 100, 500]


def episode(over, then=130):
    """The intensity is 0.4 for `over` ticks, then 0.1, then 0.025, which has converged."""
    m, scale = box()
    x = scale.input("x", [14.0] * over + [10] * then)
    m.converge("heat", x, 10, decay=0.75, tags=["Summer"])
    return m, scale


def test_a_converged_deviation_leaves_an_experience_that_can_be_searched():
    world = world_of(episode(1)[0])
    world.step()
    assert world.experience.empty
    world.step()
    (entry,) = world.experience.itertuples()
    assert (entry.name, entry.strategy, entry.uses, entry.tags) == ("heat", "local", 0, ["Summer"])
    assert entry.effectiveness == pytest.approx(2 / 3)
    assert [len(world.search_experience(words)) for words in ("summer LOCAL", "summer flood")] == [1, 0]


@pytest.mark.parametrize(("over", "used_at", "dropped_at"), [(5, -1, 106), (5, 20, 120), (4, -1, None)])
def test_an_experience_under_three_tenths_is_dropped_after_100_unused_ticks(over, used_at, dropped_at):
    m, _ = episode(over)
    m.when("recall", ck.tick == used_at, ck.experience("heat"))
    known = path(m, 130, ck.experience("heat"))
    assert known[10] == pytest.approx(2 / (over + 2))
    assert next((tick for tick in range(10, 131) if not known[tick]), None) == dropped_at


def test_an_imported_experience_applies_its_strategy_in_the_tick_after_a_rule_uses_it():
    m, x, _ = pushed(100.0)
    m.when("recall", ck.tick == 1, ck.experience("w"))
    world = world_of(m)
    assert world.import_experience(
        json.dumps([{"name": "w", "strategy": "global", "effectiveness": 0.5}])
    ) == ["w"]
    world.run(4)
    assert world.history(x).values.tolist() == [100, 102, 104, 105, 107]
    other = world_of(m)
    other.import_experience(world.export_experience())
    assert other.experience[["strategy", "effectiveness", "uses"]].values.tolist() == [["global", 0.5, 1]]
    assert now(other, "box.x") == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print(1)", "not an experience library"),
        ('[{"name": "v"}]', "no watch here is named 'v'"),
        ('[{"name": "w", "strategy": "pray"}]', "no known strategy"),
        ('[{"name": "w", "strategy": "local", "effectiveness": NaN}]', "effectiveness from 0 to 1"),
    ],
)
def test_a_bad_library_is_refused(text, message):
    with pytest.raises(ck.ModelError, match=message):
        world_of(pushed(100.0)[0]).import_experience(text)
