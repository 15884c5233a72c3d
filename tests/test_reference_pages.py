"""docs/reference/ has every public name, and each has a docstring."""

import dataclasses
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import cwsrkit as ck

REFERENCE = Path(__file__).parent.parent / "docs" / "reference"
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in sorted(REFERENCE.glob("*.md")))
ENTRIES = {
    path: set(re.findall(r"\w+", "".join(re.findall(r" members: \[(.*?)\]", options, re.S))))
    for path, options in re.findall(r"^::: (\S+)\n((?: .*\n)*)", TEXT, re.M)
}
CLASSES = [path for path in ENTRIES if inspect.isclass(pkgutil.resolve_name(path))]
# Other packages of the kit call these, so they have no underscore. Users have no need of them.
INTERNAL = {
    "CausalChain": {"table"},
    "Condition": {"reading", "rows"},
    "Dashboard": {"laid_out", "name", "title"},
    "Ensemble": {"sel"},
    "Expr": {"args", "attr", "op"},
    "Grid": {"aligned", "axes", "offsets", "shift"},
    "Model": {"clock", "snapshot"},
    "Router": {"for_replay", "free_bytes", "fresh", "run_batch", "time_for_batch"},
    "Shown": {"page"},
}


def docstring(item):
    """Dataclasses and named tuples make up a docstring from their signature."""
    text = item.__doc__ or ""
    return "" if text.startswith(f"{getattr(item, '__name__', None)}(") else text.strip()


def data_fields(cls):
    return (
        [item.name for item in dataclasses.fields(cls)]
        if dataclasses.is_dataclass(cls)
        else getattr(cls, "_fields", ())
    )


def public_members(cls):
    """Without those that it inherits from another library, or from a class with an entry of its own."""
    others = {pkgutil.resolve_name(path) for path in CLASSES} - {cls}
    owners = [base for base in cls.__mro__ if base.__module__.startswith("cwsrkit.") and base not in others]
    names = {name for owner in owners for name in vars(owner) if not name.startswith("_")}
    return names.difference(data_fields(cls), *(INTERNAL.get(owner.__name__, ()) for owner in owners))


def test_every_exported_name_has_an_entry():
    wanted = {f"cwsrkit.{name}" for name in ck.__all__ if name != "models"}
    wanted |= {f"cwsrkit.models.{name}.{name}" for name in ck.models.__all__}
    # An expression such as ck.tick cannot have a docstring of its own, so it has a row in a table.
    rows = {f"cwsrkit.{name}" for name in re.findall(r"^\| `ck\.(\w+)` \| .", TEXT, re.M)}
    assert wanted - ENTRIES.keys() == rows


def test_whatever_a_public_function_is_declared_to_return_has_an_entry():
    ours = {
        name
        for file in Path(ck.__file__).parent.rglob("*.py")
        for name in re.findall(r"^class (\w+)", file.read_text(encoding="utf-8"), re.M)
    }
    returned = set()
    for path, members in ENTRIES.items():
        item = pkgutil.resolve_name(path)
        for member in (item, *(getattr(item, name) for name in members)):
            hints = getattr(getattr(member, "fget", member), "__annotations__", {})
            returned |= set(re.findall(r"\w+", str(hints.get("return"))))
    # The actions are only passed on to a rule.
    actions = {"Action", "Signal", "Spawn", "Transfer"}
    assert returned & ours - {path.rpartition(".")[2] for path in CLASSES} == actions


@pytest.mark.parametrize("path", CLASSES)
def test_a_class_shows_all_its_public_members(path):
    cls = pkgutil.resolve_name(path)
    assert ENTRIES[path] == public_members(cls)
    assert [name for name in data_fields(cls) if not re.search(rf"`{name}`|\b{name}: ", docstring(cls))] == []


def test_everything_in_the_reference_has_a_docstring():
    names = [*ENTRIES, *(f"{path}.{name}" for path, members in ENTRIES.items() for name in members)]
    assert [name for name in names if not docstring(pkgutil.resolve_name(name))] == []
