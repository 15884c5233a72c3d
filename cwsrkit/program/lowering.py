"""A model, lowered once: its rules, each field's merge, and the programs that are made from them."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable

from cwsrkit.expr.graph import FALSE, Node, ordered, spread
from cwsrkit.model.checks import check
from cwsrkit.model.declarations import Catalogue, FieldDeclaration, InputDeclaration, Quantity
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import Rule, Write
from cwsrkit.program.program import Program
from cwsrkit.program.state_engine import Check, merge

_PROGRAMS_KEPT = 16


def columns_read(nodes: Iterable[Node]) -> set[str]:
    return {node.attr for node in ordered(nodes) if node.op == "column"}


class Lowered:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.clock = catalogue.clock
        self.reader = reader = Reader(catalogue)
        readings = [check(reader, declaration) for declaration in catalogue.declarations.values()]
        self.rules = {rule.name: rule for rule in readings if rule is not None}
        self.quantities = {quantity.name: quantity for quantity in catalogue.all(Quantity)}
        self.inputs = catalogue.all(InputDeclaration)

        writes: dict[str, list[tuple[Rule, Write]]] = defaultdict(list)
        for rule in self.rules.values():
            for write in rule.writes:
                writes[write.action.field].append((rule, write))
        self.merges = {
            field.name: merge(reader, field, writes[field.name])
            for field in catalogue.all(FieldDeclaration)
            if field.name in writes
        }
        checks = [
            Check(rule.fires.at(rule.scale).fault, rule.scale, "decide", rule)
            for rule in self.rules.values()
            if rule.fires.fault is not FALSE
        ]
        checks += [item for merged in self.merges.values() for item in merged.checks]
        self.checks = [item for item in checks if item.broken is not FALSE]
        self._updates = {name: spread(merged.new, merged.old.domain) for name, merged in self.merges.items()}
        self._broken = tuple(dict.fromkeys(item.broken for item in self.checks))
        self.plain = Program(self._updates, self._broken)
        self._observing = functools.lru_cache(_PROGRAMS_KEPT)(functools.partial(Program, self._updates, self._broken))

    def program(self, probes: tuple[Node, ...] = (), stop: Node = FALSE) -> Program:
        """The same tick, with more outputs. Asking twice gives the same object, and so the same kernels."""
        return self._observing(probes, stop) if probes or stop is not FALSE else self.plain

    @functools.cached_property
    def read_while_running(self) -> set[str]:
        """The names that any rule or derived field mentions, as against only first values."""
        used: set[str] = set()
        for declaration in self.catalogue.declarations.values():
            if isinstance(declaration, FieldDeclaration):
                used.update(setting.attr for setting in (declaration.max_step, declaration.reference) if setting is not None)
            else:
                used.update(declaration.uses())
        return used
