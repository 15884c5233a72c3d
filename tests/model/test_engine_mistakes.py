import re
from types import SimpleNamespace

import pytest

import cwsrkit as ck
from tests.worlds import world_of


def site():
    m = ck.Model(dt="1D")
    towns = m.meso("towns", ["Ayr", "Bude"])
    people = m.micro("people", 4, within=towns)
    return m, SimpleNamespace(
        people=people,
        n=people.field("n", 1),
        x=people.field("x", 0.5, range=(0, 1)),
        free=people.field("free", 0.5),
        flag=people.field("flag", True),
        home=people.ref("home", towns),
        mm=people.field("mm", 1.0, unit="mm"),
        metres=towns.field("metres", 1.0, unit="m", range=(0, 9)),
        table=m.param("table", [1.0, 2.0]),
        loose=m.param("loose", 2),
    )


MISTAKES = {
    "overlap=False waits": lambda m, s: m.always("r", s.n.add(1), after=2),
    "after=": lambda m, s: m.always("r", s.n.set(1), after=0),
    "whole number of ticks": lambda m, s: m.always("r", s.n.set(1), after=s.x),
    "36h": lambda m, s: m.always("r", s.n.set(1), after="36h"),
    "every=": lambda m, s: m.always("r", s.n.set(1), every=0),
    "Give parameter 'loose' bounds=": lambda m, s: m.always("r", s.n.set(1), cooldown=s.loose),
    "rising= must be True or False": lambda m, s: m.always("r", s.n.set(1), rising="yes"),
    "is not an action": lambda m, s: m.when("r", s.flag, s.n.set(1), otherwise=s.n),
    "Give ramp_to a step=": lambda m, s: m.always("r", s.free.ramp_to(1.0)),
    "step= must be more than 0": lambda m, s: m.always("r", s.x.ramp_to(1.0, step=-1)),
    "it ramps people.flag": lambda m, s: m.always("r", s.flag.ramp_to(True)),
    "which does not exist": lambda m, s: m.always("r", ck.cancel("nothing")),
    "has no after=": lambda m, s: m.always("r", ck.cancel("r")),
    "no rule emits": lambda m, s: m.when("r", ck.happened("bell"), s.n.set(1)),
    "Start both fields from floats": lambda m, s: m.always("r", ck.transfer(1, s.n, s.x)),
    "Swap its source and target": lambda m, s: m.always("r", ck.transfer(-1, s.x, s.free)),
    "half a deal": lambda m, s: m.always(
        "r", ck.transfer(1, s.x, s.free, partial=True), ck.transfer(1, s.n, s.n)
    ),
    "otherwise= cannot transfer": lambda m, s: m.when("r", s.flag, otherwise=ck.transfer(1, s.x, s.free)),
    "`people.mm` is in mm": lambda m, s: m.always("r", ck.transfer(1, s.mm, s.metres[s.home])),
    "`towns.metres * 1000.0`": lambda m, s: m.always("r", ck.transfer(s.metres, s.free, s.mm)),
    "it ramps people.mm": lambda m, s: m.always("r", s.mm.ramp_to(1.0, step=s.metres)),
    "it measures one value against another": lambda m, s: m.watch("w", s.mm, s.metres),
    "arithmetic on a pointer": lambda m, s: m.always("r", s.n.set(s.home + 1)),
    "the pointer leads to towns": lambda m, s: m.always("r", s.n.set(s.n[s.home])),
    "Crail": lambda m, s: m.always("r", s.home.set("Crail")),
    "by= takes a scale, a pointer or a category": lambda m, s: s.people.derived("d", ck.sum(s.x, by=s.n)),
    "is an array": lambda m, s: m.always("r", s.x.set(s.table)),
    "from 0 to 1": lambda m, s: m.always("r", s.x.set(s.table[2])),
    "xs that rise": lambda m, s: ck.interp(s.x, [1, 1], [1, 2]),
    "3 xs and 2 ys": lambda m, s: s.people.derived("d", ck.interp(s.x, [1, 2, 3], s.table)),
    "no range with two ends": lambda m, s: s.people.derived("d", ck.fuse(s.x, s.free)),
    "there is no mode 'biass'": lambda m, s: m.constrain(s.x, s.metres, "biass"),
    "only floats can be constrained": lambda m, s: m.constrain(s.n, s.metres),
    "Bring it up": lambda m, s: m.constrain(s.metres, s.x),
    "two lists of the same length": lambda m, s: m.constrain(s.x, s.metres, "redirect"),
    "strength= must be from 0 to 1": lambda m, s: m.constrain(s.x, s.metres, "limit", 2),
    "window=": lambda m, s: m.track("t", s.x, 1),
    "needs window=4": lambda m, s: s.people.derived("d", m.track("t", s.x, 3).lag(3)),
    "with scale=": lambda m, s: m.watch("w", s.x, 0),
    "tolerance= must be 0 or more": lambda m, s: m.watch("w", s.x, 1, -1),
    "there is no strategy": lambda m, s: m.converge("w", s.x, 1, strategy="locl"),
    "bounds=(low, high)": lambda m, s: m.evolve(s.loose, s.x),
    "here a parameter is needed": lambda m, s: m.evolve(s.x, s.x),
    "no watch 'w'": lambda m, s: m.always("r", ck.experience("w")),
    "a condition is needed": lambda m, s: m.invariant("i", s.x),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_before_the_first_tick_and_says_what_is_wrong(message):
    m, parts = site()
    with pytest.raises(ck.ModelError, match=re.escape(message)):
        MISTAKES[message](m, parts)
        world_of(m)


FAILURES = {
    "would show after 0 ticks": lambda m, s: m.always("r", s.n.set(1), after=s.n - 1),
    "a step cannot be negative": lambda m, s: m.always("r", s.free.ramp_to(1.0, step=-s.x)),
    "has no entry 2": lambda m, s: m.always("r", s.free.set(s.table[s.n + 1])),
    "divides by zero": lambda m, s: m.always("r", s.free.add(1 / (s.n - 1)), after=3, overlap=True),
    "has no value to remember": lambda m, s: m.track("r", 1 // (s.n - 1), 3),
    "constraint 'r'": lambda m, s: m.constrain([s.x, s.free], [ck.log(-s.x), s.x], "redirect", name="r"),
}


@pytest.mark.parametrize("message", FAILURES)
def test_a_value_that_an_engine_cannot_use_fails_the_tick_and_names_its_user(message):
    m, parts = site()
    FAILURES[message](m, parts)
    with pytest.raises(ck.TickError, match=re.escape(message)) as caught:
        world_of(m).step()
    assert (caught.value.rule, caught.value.entity) == ("r", {"people": 0})
