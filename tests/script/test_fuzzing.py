"""Whatever the text, reading gives a Model or a ModelError that points into the text."""

import os
import random
import re

import pytest

import cwsrkit as ck
from cwsrkit.script import options, vocabulary, words
from tests.script.scripts import EVERYTHING, EXAMPLES

# CWSRKIT_FUZZ=100 tries a hundred times as many.
EFFORT = int(os.environ.get("CWSRKIT_FUZZ", "1"))
PIECE = re.compile(r'"[^"\n]*"|\w+|\s+|.')
SIGNS = [
    *"()[]{}:;,.=+-*/%<>!&|^~#\"'`\\\t\n\r\0↑↓→：（“”【。\ufeff\ud800²",
    "..",
    "->",
    "**",
    "==",
    "\n    ",
]
HEADING = """\
Model dt=1D start=2012-01-01
Scale town; Scale people size=3 within=town; Scale land size=grid(2, 2)
Field people.x = 0.5 range=0..1; Field people.kind = "a" values=[a, b]; Field land.n = 1
Ref people.home to=land; Network ties = [(0, 1)] nodes=people
Param rate = 0.5 bounds=0..1; Param costs = [1, 2]
Track [past] people.x window=3; Watch [gap] people.x target=1
""".replace("; ", "\n")
VALUES = re.findall(
    r"\S+",
    """
    0 1 -1 2 0.5 1e308 1e999 nan 99999999999999999999 true none 3D tick strength rate costs past gap
    town people land ties people.x people.kind people.home land.n ties.source land.neighbors()
    "a" "" "x.csv" [] [1,2] [1,2,3] ["a","b"] [none] [[1],[2,3]] [[1,2],[3,4]] [people.x,1] (0,1)
    (town,1) {a:1} {} table() table(a=[1,2,3]) table(a=[1,2,3]).a array([1,2]) grid(2,2)
    people.x>0 chance(0.5) people.remove() people.x.add(1)
    """,
)
OPTIONS = sorted({*words.OPTIONS.values(), "p", "of", "cost", "fill", "mask", "dims", "coordinates", "dtype"})
FORMS = [
    *(
        "Scale s = @",
        "Field people.f = @",
        "Derived people.f = @",
        "Input town.f = @",
        "Ref people.f = @ to=@",
    ),
    *("Network n = @ nodes=@", "Param p = @", "Let v = @", "Track [t] @ window=@", "Watch [w] @ target=@"),
    *("Evolve rate minimize=@", "Invariant [i] @", "Sleep people when=@", "Link @ -> town.f"),
    *("Link @ -> @ mode=limit", "When [r] @ $: @", "Always [r] $: @ = @", "Always [r] $: people.x += @"),
    "Converge [w] people.x target=@ $: @",
]


def is_read(text):
    try:
        assert isinstance(ck.parse(text), ck.Model)
    except ck.ModelError as error:
        lines = re.split("\r\n?|\n", text)
        assert 1 <= error.line <= len(lines) and 1 <= error.column <= len(lines[error.line - 1]) + 1, text
        str(error).encode()
        return False
    except Exception as error:
        pytest.fail(f"{error!r} on:\n{text!a}")
    return True


def mutated(text, rng):
    pieces = PIECE.findall(text)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(pieces) + 1)
        new = rng.choice([pieces or SIGNS, SIGNS, SIGNS, VALUES, list(words.STATEMENTS), [""]])
        pieces[at : at + rng.choice([0, 1, 1, 3])] = [rng.choice(new)]
    return "".join(pieces)[: rng.choice([None] * 9 + [rng.randrange(len(text))])]


def expression(rng, depth):
    if not depth or rng.random() < 0.4:
        return rng.choice(VALUES)
    a, b = expression(rng, depth - 1), expression(rng, depth - 1)
    owner = rng.choice(["people", "land", "ties", "past", "people.x", "land.neighbors()", f"({a})"])
    member = rng.choice([name for members in vocabulary._MEMBERS.values() for name in members])
    function = rng.choice([*vocabulary.FUNCTIONS, "read_table"])
    arguments = rng.choice(["", a, a, f"{a}, {b}", f"{a}, {b}, {a}", f"{a}, {rng.choice(OPTIONS)}={b}"])
    sign = rng.choice(["+", "-", "*", "/", "//", "%", "**", "<", "==", "and", "or", "xor"])
    calls = [f"{function}({arguments})"] * 4 + [f"{owner}.{member}({arguments})"] * 3
    return rng.choice([*calls, f"({a}) {sign} ({b})", f"({a})[{b}]", f"-({a})", f"not {a}", f"({a})↓"])


def statement(rng):
    form = rng.choice(FORMS)
    option = rng.choice(["", *(f"{name}=@" for name in options.OPTIONS[form.split()[0]])])
    form = form.replace("$", option) if "$" in form else f"{form} {option}"
    return re.sub("@", lambda _: expression(rng, rng.randrange(3)), form)


@pytest.mark.parametrize(("name", "count"), [("thermostat.ws", 700), ("thermostat-zh.ws", 700), (None, 150)])
def test_a_damaged_script_gives_a_model_or_a_model_error(name, count):
    text, rng = (EXAMPLES / name).read_text(encoding="utf-8") if name else EVERYTHING, random.Random(count)
    assert {is_read(mutated(text, rng)) for _ in range(count * EFFORT)} == {True, False}


def test_any_value_in_any_place_gives_a_model_or_a_model_error():
    rng = random.Random(1)
    assert {is_read(HEADING + statement(rng)) for _ in range(500 * EFFORT)} == {True, False}


def test_noise_gives_a_model_or_a_model_error():
    rng, pieces = random.Random(2), [*SIGNS, *VALUES, *words.STATEMENTS, *(" " * 40)]
    texts = ("".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(500 * EFFORT))
    assert {is_read(rng.choice(["", "When ", "Field a.b="]) + text) for text in texts} == {True, False}
