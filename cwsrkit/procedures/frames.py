"""The variables of one call of a function.

A variable stands for the value that was last given to it, exactly, for as long as that is certain. One that
several statements assign is also kept in a slot, which it stands for where paths meet.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cwsrkit.errors import ModelError
from cwsrkit.procedures.source import Parsed
from cwsrkit.procedures.storage import Storage
from cwsrkit.procedures.values import NOTHING, NUMBERS, Group, Known, Scalar, Series, Stream, Value

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp)


class Binding(NamedTuple):
    exact: Value | None
    slot: Hashable | None = None


Bindings = dict[str, Binding]


def assigned(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.FunctionDef):
            yield node.name
        elif not isinstance(node, _SCOPES):
            yield from assigned(ast.iter_child_nodes(node))


def merged(paths: Iterable[Bindings | None]) -> Bindings | None:
    """What holds where paths meet. None is a path that never gets there."""
    first, *others = [path for path in paths if path is not None] or [None]  # type: ignore[list-item]
    if first is None:
        return None
    result = {}
    for name, binding in first.items():
        rivals = [other.get(name, Binding(None)) for other in others]
        if binding.exact is not None and all(rival.exact is binding.exact for rival in rivals):
            result[name] = binding
        elif binding.slot is not None and all(rival.slot == binding.slot for rival in rivals):
            result[name] = Binding(None, binding.slot)
    return result


@dataclass
class Loop:
    breaks: list[Bindings] = field(default_factory=list)
    continues: list[Bindings] = field(default_factory=list)
    has_return: bool = False
    broken: str = ""


class Frame:
    """`bindings` is None where no path leads. `outer` is the frame that a nested function was written in."""

    def __init__(
        self, storage: Storage, key: Hashable, parsed: Parsed, names: Iterable[str], outer: Frame | None
    ) -> None:
        self._storage, self.key, self.parsed, self.outer = storage, key, parsed, outer
        self.assignments = Counter(names)
        self.bindings: Bindings | None = {}
        self.loops: list[Loop] = []
        self.returned = storage.script.name("returned")
        self.results: list[Hashable] = []

    def owner(self, name: str) -> Frame | None:
        return self if name in self.assignments else self.outer and self.outer.owner(name)

    def read(self, name: str) -> Value:
        binding = (self.bindings or {}).get(name)
        if binding is None:
            raise ModelError(
                f"`{name}` may have no value here, or values of different kinds. "
                f"Give it one, of one kind, on every path that leads here."
            )
        if binding.exact is not None:
            return binding.exact
        return self.from_slot(binding.slot)

    def from_slot(self, slot: Hashable) -> Value:
        assert isinstance(slot, tuple)
        return self._storage.list_at(slot) if slot[-1] == "list" else self._storage.get(slot)

    def _family(self, name: str, value: Value) -> str:
        if isinstance(value, Group):
            return f"tuple of {len(value.items)}"
        assert isinstance(value, Scalar)
        lessons, topic = self._storage.script.lessons, ("first scale", self.key, name)
        if value.kind.target and topic not in lessons.facts:
            lessons.learn(topic, value.kind.target)
        if value.kind is NOTHING or value.kind.target:
            return f"one of {value.kind.target or lessons.facts.get(topic)}"
        return "number" if value.kind in NUMBERS else "string"

    def keep(self, name: str, value: Value) -> Binding:
        """Put a value in the slot for its kind, if it can be kept."""
        if isinstance(value, Series | Stream):
            slot = self.key, name, "list"
            if not (isinstance(value, Series) and value.key == slot):
                # The new items may be made from the old.
                value = self._storage.new_list(slot, self._storage.series(value))
            return Binding(value, slot)
        try:
            plain = self._storage.plain(value)
        except ModelError:
            return Binding(value)
        slot = self.key, name, self._family(name, plain)
        self._storage.put(slot, plain)
        return Binding(value if isinstance(value, Known) else plain, slot)

    def bind(self, name: str, value: Value) -> None:
        if self.bindings is not None:
            self.bindings[name] = self.keep(name, value) if self.assignments[name] > 1 else Binding(value)

    def enter_loop(self, loop: ast.AST) -> Bindings:
        """Forget what the loop's earlier turns may have changed."""
        assert self.bindings is not None
        for name in set(assigned([loop])) & set(self.bindings):
            slot = self.bindings.pop(name).slot
            if (
                slot is not None
                and ("unsteady", self.key, loop, name) not in self._storage.script.lessons.facts
            ):
                self.bindings[name] = Binding(None, slot)
        self.loops.append(Loop())
        return dict(self.bindings)

    def leave_loop(self, loop: ast.AST, head: Bindings) -> None:
        record = self.loops.pop()
        again = merged([head, self.bindings, *record.continues]) or {}
        for name in set(head) - set(again):
            self._storage.script.lessons.learn(("unsteady", self.key, loop, name), provisional=True)
