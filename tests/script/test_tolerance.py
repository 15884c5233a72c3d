"""A file as people really save it reads as the clean one does."""

import re

import pytest

import cwsrkit as ck
from tests.script.scripts import EVERYTHING, EXAMPLES

THERMOSTAT = (EXAMPLES / "thermostat.ws").read_text(encoding="utf-8")
WORDS = (
    r"^\w+|\b(?:and|or|not|xor|true|none|macro|bias|protect|uniform|mean|tick)\b"
    r"|\b(?!source|target|weight)\w+(?==)"
)


def outside_text(change):
    return lambda text: "".join(
        part if part[:1] == '"' else change(part) for part in re.split('(".*?")', text)
    )


def widened(text):
    return re.sub(r"[!-/:-@\[\]^{-~]", lambda found: chr(ord(found[0]) + 0xFEE0), text)


HABITS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": outside_text(lambda text: text.replace("    ", "\t").replace(" ", "\t")),
    "wide spaces": outside_text(lambda text: text.replace("    ", "\u3000").replace(" ", "\xa0")),
    "full-width punctuation": outside_text(widened),
    "Chinese punctuation": outside_text(lambda text: text.translate(str.maketrans("[],:", "【】、："))),
    "full-width digits": outside_text(lambda text: re.sub(r"\d", lambda x: chr(ord(x[0]) + 0xFEE0), text)),
    "curly quotes": lambda text: re.sub('"(.*?)"', r"“\1”", text),
    "upper case": lambda text: re.sub(WORDS, lambda found: found[0].upper(), text, flags=re.M),
    "lower case": lambda text: re.sub(r"^\w+", lambda found: found[0].lower(), text, flags=re.M),
    "no last newline": str.rstrip,
    "blank lines and comments": lambda text: text.replace("\n", "  # so: (1\n\n   \n# 'it'\n"),
    "all indented": lambda text: re.sub("^", "  ", text, flags=re.M),
    "spaces around =": lambda text: re.sub(r"(?<=\w)=(?!=)", " = ", text),
    "commas between options": lambda text: re.sub(r" (?=(unit|range|priority|threshold)=)", ", ", text),
    "lines that begin with and": lambda text: re.sub(" (?=and |or |xor )", "\n    ", text),
    "continued lines": lambda text: (
        text.replace(", ", ",\n").replace(" and ", " and\n").replace(" range", " \\\nrange")
    ),
}


@pytest.fixture(scope="module", params=[THERMOSTAT, EVERYTHING], ids=["thermostat", "everything"])
def clean(request):
    text = request.param if request.param is EVERYTHING else "Model room\n" + request.param
    return text, ck.parse(text).to_ws()


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_changes_nothing(clean, habit, tmp_path):
    text, expected = clean
    (tmp_path / "saved.ws").write_bytes(HABITS[habit](text).encode())
    assert ck.read(tmp_path / "saved.ws").to_ws() == expected


def test_text_and_the_names_of_rules_keep_their_own_punctuation():
    model = ck.parse('Scale a size=["甲，乙", "（丙）#"]\nAlways【热：“高”，开】：emit(x)')
    assert (list(model["a"].labels), list(model)) == (["甲，乙", "（丙）#"], ["a", "热：“高”，开"])


def test_a_model_is_named_after_its_file_unless_it_says():
    assert ck.read(EXAMPLES / "thermostat.ws").name == "thermostat"
    assert [ck.parse(line).name for line in ("Model a", 'Model "a b"', "Model [a b]")] == ["a", "a b", "a b"]
