"""The examples in the README and the docs run and print what they show, and the pages fit the code."""

import re
import shlex
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

import cwsrkit as ck
from cwsrkit.cli.main import main
from cwsrkit.store.encoding import field_names
from cwsrkit.store.registry import CLASSES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```$(?:\n+```text\n(?P<output>.*?)^```$)?", re.M | re.S)

on_every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@on_every_page
def test_the_examples_run_in_order_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        # The padding makes a traceback point at the page's own line.
        above = text.count("\n", 0, example.start("code"))
        exec(compile("\n" * above + example["code"], str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        if example["output"] is not None:
            assert lines(printed) == lines(example["output"]), f"{page.name}, line {above}"


@on_every_page
def test_links_within_the_project_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@on_every_page
def test_every_block_is_of_a_kind_that_is_run(page):
    """tests/cli runs the command line's sessions. Some `sh` lines install, time or need a GPU."""
    kinds = {"python", "text", "sh", *["console"] * (page.name == "command-line.md")}
    for kind, code in re.findall(r"^```(\w*)\n(.*?)^```$", read(page), re.M | re.S):
        assert kind in kinds or code.startswith("%%worldscript"), code


def test_the_commands_on_the_examples_succeed(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    commands = re.findall(r"cwsrkit (\w+ examples/[^`#\n]+)", "\n".join(map(read, PAGES)))
    assert commands
    for command in commands:
        assert main(shlex.split(command)) == 0, capsys.readouterr().err


def test_the_notebook_cell_runs():
    line, cell = re.search(
        r"^%%worldscript(.*?)\n(.*?)^```", read("docs/worldscript.md"), re.M | re.S
    ).groups()
    magics, variables = [], {}
    ck.load_ipython_extension(
        SimpleNamespace(register_magic_function=lambda magic, _: magics.append(magic), push=variables.update)
    )
    magics[0](line, cell)
    assert variables["out"]["pond"]["fish"][-1] == pytest.approx(10 * 1.1**50)


def test_the_navigation_has_every_page():
    listed = set(re.findall(r"[\w/-]+\.md$", read("mkdocs.yml"), re.M))
    assert {page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]} <= listed


def test_the_table_of_layers_is_the_one_that_is_enforced():
    layers = tomllib.loads(read("pyproject.toml"))["tool"]["importlinter"]["contracts"][0]["layers"]
    table = read("docs/internals.md").partition("| In `cwsrkit/` |")[2].partition("\n\n")[0]
    shown = [set(re.findall(r"`(\w+)", cell)) for cell in re.findall(r"^\| (`.*?) \|", table, re.M)]
    assert shown == [set(re.findall(r"\w+", layer)) for layer in reversed(layers)]


def test_the_files_that_the_internals_name_exist():
    files = [file.as_posix() for top in ("cwsrkit", "tests", "docs") for file in (ROOT / top).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", read("docs/internals.md"))
    assert named and [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_stored_format_lists_every_class_and_every_kind_of_value():
    values, _, classes = read("docs/format.md").partition("### Values")[2].partition("### Classes")
    rows = [re.findall(r"`(\w+)`", row) for row in re.findall(r"^\| `.*", classes, re.M)]
    assert {name: fields for name, *fields in rows} == {cls.__name__: field_names(cls) for cls in CLASSES}
    decoded = re.findall(r'case \{"(\w+)"', read("cwsrkit/store/decoding.py"))
    assert set(re.findall(r"^\| `(\w+)`", values, re.M)) == set(decoded)
