"""Each function's faulty line ends in a comment with the words that its error must have."""

import inspect
import math
import random

import numpy as np
import pytest

import cwsrkit as ck

TABLE = np.arange(3.0)


def town():
    m = ck.Model()
    land = m.meso("land", ck.Grid(2, 2))
    people = m.micro("people", 4)
    people.field("n", people.id)
    people.field("x", 1.0)
    people.field("state", "S", values=["S", "I"])
    people.derived("twice", people["n"] * 2)
    people.ref("home", land, people.id, capacity=1)
    people.ref("friend", people, [None] * 4, optional=True)
    return m, people


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return next(
        (first + place, line.partition("  # ")[2].strip())
        for place, line in enumerate(lines)
        if "  # " in line
    )


def unknown_field(me):
    me.stat = "I"  # Did you mean 'state'?


def unknown_value(me):
    if me.state == "X":  # not one of the field's values
        me.n = 1


def float_into_integer(me):
    me.n += 0.5  # holds integers


def derived(me):
    me.twice = 1  # cannot be written to


def unseeded(me):
    me.x = random.random()  # me.random()


def printing(me):
    print(me.n)  # compiled=False


def dictionary(me):
    me.n = {1: 2}[me.n]  # cannot be compiled


def unset(me):
    if me.n:
        gain = 1
    me.n = gain  # may have no value


def recursive(me):
    recursive(me)  # calls itself


def writing_outside(me):
    TABLE[0] = 1  # cannot be changed


def catching(me):
    try:  # cannot be compiled
        me.n = 1
    except ValueError:
        me.n = 2


def wrong_scale(me):
    me.home = me  # pointers to land


@pytest.mark.parametrize(
    "function",
    [
        *(unknown_field, unknown_value, float_into_integer, derived, unseeded, printing),
        *(dictionary, unset, recursive, writing_outside, catching, wrong_scale),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_its_line(function):
    (m, people), (number, words) = town(), marked_line(function)
    with pytest.raises(ck.ModelError) as raised:
        m.procedure(people)(function)
    assert f"procedure {function.__name__!r}: line {number} of test_mistakes.py" in str(raised.value)
    assert words in str(raised.value).rpartition("\n")[2]
    assert function.__name__ not in m


def empty_pointer(me):
    if me.id == 2:
        me.n = me.friend.n  # it is None


def removed(me):
    if me.id == 2:
        me.remove()
    me.n += 1  # has been removed


def bad_index(me):
    me.x = TABLE[me.n * me.n * 10**9 // 4 // 10**9 * -(10**12)]  # index -1000000000000 is out of range


def not_finite(me):
    me.x = 1e308 * me.n  # would be inf


def undecided(me):
    if 1e308 * me.n - 1e308 * me.n > 0:  # decide by NaN
        me.n = 0


def overflow(me):
    me.n *= 2**62  # overflows


def by_zero(me):
    me.n = 6 // (me.n - 2)  # divides by zero


def negative_root(me):
    me.x = math.sqrt(1 - me.n)  # square root


def full(me):
    if me.id == 2:
        me.home = me.choice(me.home.neighbors())  # is full


def endless(me):
    while me.id == 2:  # may never end
        me.x = 2.0


def endless_list(me):
    items = [1]
    while me.id == 2:
        items.append(1)  # a list can hold at most


def asserting(me):
    assert me.n < 2, "too many"  # too many


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    "function",
    [
        *(empty_pointer, removed, bad_index, not_finite, undecided, overflow),
        *(by_zero, negative_root, full, endless, endless_list, asserting),
    ],
)
def test_a_fault_names_the_entity_and_the_line_and_leaves_the_world_whole(function, compiled):
    (m, people), (number, words) = town(), marked_line(function)
    m.procedure(people, order="id", compiled=compiled, max_steps=10_000)(function)
    world = ck.World(m, seed=1)
    before = world.digest()
    with pytest.raises(ck.TickError) as raised:
        world.run(3)
    error = raised.value
    assert (error.tick, error.rule, error.entity) == (0, function.__name__, {"people": 2})
    assert f"line {number} of test_mistakes.py" in str(error)
    assert words in str(error).rpartition("\n")[2]
    assert world.digest() == before


def test_an_uncompiled_procedure_refuses_a_route_that_cannot_stop_in_it():
    m, people = town()
    m.procedure(people, compiled=False)(printing)
    with pytest.raises(ck.RouteError, match="compiled=False"):
        ck.World(m, route="simd").step()
