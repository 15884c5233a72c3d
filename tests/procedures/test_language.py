"""A procedure computes what the same Python computes on plain objects."""

import linecache
import math
from types import SimpleNamespace

import numpy as np
import pytest

import cwsrkit as ck

in_both_modes = pytest.mark.parametrize("compiled", [True, False])
WHOLES = [-7, -1, 0, 1, 2, 5, 12, 97]
REALS = [-3.5, -0.25, 0.0, 0.5, 1.0, 2.75, 10.0, 1e6]
STATES = ["S", "I", "R", "S", "I", "R", "S", "I"]
TABLE = np.array([[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]])
RATES = {"S": 0.5, "I": 2.0, "R": 4.0}
STEPS = [(0, 1), (1, 0), (-1, 2)]


def arithmetic(me):
    me.n = (
        me.n // 3 + me.n % -4 * 2 - abs(me.n) ** 3 + (me.n & 5) + round(me.x) + int(-me.x) + math.ceil(me.x)
    )
    me.x = (
        me.x % 1.5
        + me.x // -2
        + me.x**2
        + me.n / 7
        + math.sqrt(abs(me.x))
        + max(me.x, me.n, 1)
        + min(me.x, 0)
    )


def branches(me):
    if 0 < me.n <= 5 and me.state != "R":
        me.state = "R" if me.x > 0.7 else "S"
        return
    if me.state in ("I", "R") or not me.n:
        me.n, me.x = me.n or 40, RATES[me.state]
    me.flag = not me.flag and me.n not in [2, 97]


def loops(me):
    total, left = 0, abs(me.n)
    while left:
        left -= 1
        if left % 3 == 0:
            continue
        if left < me.n - 20:
            break
        total += 0.5
    else:
        total += 100
    for i in range(me.n, -3, -2):
        total += i
    for number, (dy, dx) in enumerate(STEPS, 1):
        total += number * TABLE[dy, dx] + TABLE[-1][dx]
    odd = 0
    for i in range(me.n):
        if i % 2:
            odd -= 3
    me.n, me.x = odd + sum(1 for i in range(me.n) if i > 3), total


def first_factor(n, least=2):
    for factor in range(least, n):
        for other in range(n):
            if factor * other == n:
                return factor, other
    return 1, n


def helpers(me):
    def scaled(value):
        return value * factor

    factor, rest = first_factor(me.n)
    factor, rest = rest, factor
    me.n = scaled(rest + 1) + first_factor(12, least=5)[0]


def lists(me):
    pending, seen = [abs(me.n)], []
    for item in pending:
        if item > 1:
            pending.append(item // 2)
    while pending:
        seen.append(pending.pop(0) * 3)
    seen = [item + 1 for item in seen if item != 6]
    seen[0] += 2
    me.n = sum(a * b for a, b in zip(seen, range(4), strict=False)) + len(seen) + seen[-1]
    me.x = max(seen, key=lambda item: (item % 5, -item)) + min(
        (item for item in seen if item > 20), default=0.5
    )
    me.flag = any(item > 30 for item in seen) or all(item < 4 for item in seen)


def people_model():
    m = ck.Model()
    people = m.micro("people", len(WHOLES))
    people.field("n", WHOLES)
    people.field("x", REALS)
    people.field("flag", False)
    people.field("state", STATES, values=["S", "I", "R"])
    return m, people


@in_both_modes
@pytest.mark.parametrize("function", [arithmetic, branches, loops, helpers, lists])
def test_it_computes_what_python_does(function, compiled):
    m, people = people_model()
    m.procedure(people, compiled=compiled)(function)
    world = ck.World(m, seed=1)
    world.step()
    expected = [
        SimpleNamespace(n=n, x=x, state=s, flag=False) for n, x, s in zip(WHOLES, REALS, STATES, strict=True)
    ]
    for person in expected:
        function(person)
    for name in ("n", "x", "state", "flag"):
        assert world.state["people"][name].values.tolist() == [getattr(person, name) for person in expected]


@in_both_modes
def test_its_maths_has_the_bits_of_a_derived_field(compiled):
    m, people = people_model()
    x = people["x"]
    people.derived(
        "wanted", ck.exp(-abs(x)) + ck.log(abs(x) + 1) * ck.sin(x) - ck.cos(x) * ck.tanh(x) + abs(x) ** 1.3
    )
    people.field("found", 0.0)

    @m.procedure(people, compiled=compiled)
    def compute(me):
        size = abs(me.x)
        me.found = (
            math.exp(-size) + np.log(size + 1) * ck.sin(me.x) - math.cos(me.x) * math.tanh(me.x) + size**1.3
        )

    world = ck.World(m, seed=1)
    world.step()
    assert world.state["people"]["found"].values.tobytes() == world.state["people"]["wanted"].values.tobytes()


def test_values_from_outside_are_read_when_it_is_declared():
    m, people = people_model()
    gains = [1, 2]

    @m.procedure(people)
    def gain(me):
        me.n = gains[me.id % 2]

    gains[0] = 50
    world = ck.World(m, seed=1)
    world.step()
    assert world.state["people"]["n"].values.tolist() == [1, 2] * 4


def test_a_function_from_a_notebook_cell_works():
    cell, filename = "def count(me):\n    me.n += 1\n", "<cell 3>"
    linecache.cache[filename] = (len(cell), None, cell.splitlines(keepends=True), filename)
    names = {}
    exec(compile(cell, filename, "exec"), names)
    m, people = people_model()
    m.procedure(people)(names["count"])
    world = ck.World(m, seed=1)
    world.step()
    assert world.state["people"]["n"].values.tolist() == [n + 1 for n in WHOLES]


def test_names_that_are_not_identifiers_or_that_look_like_generated_ones_work():
    m = ck.Model()
    people = m.micro("the 'people'", 3)
    odd = people.field("a\nb = {detail}", 1)

    @m.procedure(people, name="x'); y = ('")
    def _visit_all(_me):
        _table, _steps = 2, 3
        odd[_me] += _table * _steps + _me["a\nb = {detail}"]

    world = ck.World(m, seed=1)
    world.step()
    assert world.state["the 'people'"]["a\nb = {detail}"].values.tolist() == [8, 8, 8]


def test_uncompiled_it_prints_and_stops_at_the_users_line_with_the_users_variables(capsys, monkeypatch):
    m, people = people_model()
    stops = []

    def stop():
        frame = __import__("sys")._getframe(1)
        line = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
        stops.append((line, frame.f_locals["double"], frame.f_locals["me"].state))

    monkeypatch.setattr("sys.breakpointhook", stop)

    @m.procedure(people, order="id", compiled=False)
    def look(me):
        double = 2 * me.n
        if me.id == 1:
            print(f"{me.x:.1f}", me.state, [double, 3])
            breakpoint()

    ck.World(m, seed=1).step()
    assert capsys.readouterr().out == "-0.2 I [-2, 3]\n"
    assert stops == [("breakpoint()", -2, "I")]
