"""The reference page keeps up with the language, and the language with the kit."""

import re

import cwsrkit as ck
from cwsrkit.script import options, vocabulary, words
from tests.script.scripts import EXAMPLES

PAGE = (EXAMPLES.parent / "docs/worldscript.md").read_text(encoding="utf-8")


def test_the_page_has_every_word():
    tables = words.STATEMENTS, words.OPERATORS, words.CONSTANTS, words.OPTIONS, words.FUNCTIONS, words.ARROWS
    known = {*vocabulary.FUNCTIONS, *vocabulary.VALUES}.union(
        *tables, *words.CHOICES.values(), *options.OPTIONS.values(), *vocabulary._MEMBERS.values()
    )
    missing = {word for word in known if word.isidentifier()} - set(re.findall(r"\w+", PAGE.casefold()))
    assert not missing


def test_each_statement_on_the_page_can_be_read():
    shown = re.findall(r"^\| `([A-Z]\w+ [^`]*[^:`])` \|", PAGE, re.M)
    around = """
        Scale country
        Field country.mood = 0.5 range=0..1
        Scale people size=2 within=towns
        Field people.hunger = 0.5
        Field people.money = 5
        Field towns.quiet = false
    """
    text = "\n".join([*shown, around]).replace('"rain.csv"', "[1.0]").replace("0.1", "0.1 bounds=0..1")
    text = text.replace("Scale towns", "Scale towns size=2").replace("= 1.0", "= 1.0 range=0..9")
    assert len(shown) == 17 and {"calm", "solvent", "towns.demand"} <= set(ck.parse(text))


def test_a_script_can_use_all_that_the_kit_exports_for_expressions():
    exported = {name: getattr(ck, name) for name in ck.__all__ if name.islower()}
    declaring = {
        name
        for name, item in exported.items()
        if getattr(item, "__module__", "").startswith("cwsrkit.model.")
    }
    assert {"mean", "tick", "transfer"} <= declaring <= {*vocabulary.FUNCTIONS, *vocabulary.VALUES}
