"""Events and cancels: what rules tell each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.graph import Node, any_of
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.fields.reach import touching
from cwsrkit.model.declarations import located
from cwsrkit.model.memory import Memory
from cwsrkit.model.reader import Reader
from cwsrkit.model.verbs import happened
from cwsrkit.program.causality import Firing


class Signals:
    """The rules that give each signal, so that asking about one does not look through them all."""

    def __init__(self, firings: Iterable[Firing]) -> None:
        self._givers = defaultdict[tuple[str, str], dict[Firing, None]](dict)
        for firing in firings:
            for signal in (*firing.rule.body.signals, *firing.rule.otherwise.signals):
                self._givers[signal.verb, signal.name][firing] = None

    def given(self, verb: str, name: str, scale: Layout, early: bool | None = None) -> Node:
        """At which entities of `scale` any rule gives it. `early` keeps what guards decide, or the rest."""
        found = []
        for firing in self._givers.get((verb, name), ()):
            for signalled, where, is_early in firing.signals(verb):
                if signalled == name and early in (None, is_early):
                    with located(f"{firing.rule.declaration.title}, in {verb}({name!r})"):
                        finest([firing.rule.scale, scale])
                    found.append(touching(where, firing.rule.scale, scale))
        return any_of(found)


def names_given(firings: Iterable[Firing], verb: str) -> dict[str, Firing]:
    return {name: firing for firing in firings for name, _, _ in firing.signals(verb)}


def cancelled_rules(firings: Mapping[str, Firing]) -> set[str]:
    delayed = {name: firing.rule for name, firing in firings.items() if firing.rule.after is not None}
    cancels = names_given(firings.values(), "cancel")
    for name, firing in cancels.items():
        if name not in delayed:
            problem = (
                "which has no after= of 2 or more, so nothing is ever pending"
                if name in firings
                else "which does not exist"
            )
            raise ModelError(
                f"{firing.rule.declaration.title} cancels {name!r}, {problem}. {suggest(name, delayed)}"
            )
    return {name for name in cancels if delayed[name].declaration.cancellable}


def event_memories(reader: Reader, firings: Mapping[str, Firing], signals: Signals) -> list[Memory]:
    """An event is remembered for the whole world, and for each scale at which something reads it."""
    emitted, memories = names_given(firings.values(), "emit"), []
    for name in emitted:
        reader.value(happened(name))
    for name, value in [(key.event, value) for key, value in reader.events.items()]:
        if name not in emitted:
            raise ModelError(
                f"ck.happened({name!r}) waits for an event that no rule emits. {suggest(name, emitted)}"
            )
        memories.append(Memory(value.node, signals.given("emit", name, value.scale or WHOLE)))
    return memories
