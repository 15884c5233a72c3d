"""A model, lowered once: its rules, each field's merge, and the programs that are made from them."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable

from cwsrkit.expr.graph import FALSE, Node, ordered, spread
from cwsrkit.model.checks import check, first_value
from cwsrkit.model.declarations import (
    Catalogue,
    FieldDeclaration,
    InputDeclaration,
    ParamDeclaration,
    Quantity,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import Rule, Write
from cwsrkit.program.program import Program
from cwsrkit.program.state_engine import Merge, decision_checks, merge

_PROGRAMS_KEPT = 16
_MODELS_KEPT = 2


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
        self.shortest_input = min(
            catalogue.all(InputDeclaration), key=lambda item: len(item.rows), default=None
        )

        writes: dict[str, list[tuple[Rule, Write]]] = defaultdict(list)
        for rule in self.rules.values():
            for write in rule.writes:
                writes[write.action.field].append((rule, write))
        self.merges = {
            field.name: merge(reader, field, writes[field.name])
            for field in catalogue.all(FieldDeclaration)
            if field.name in writes
        }
        checks = [item for rule in self.rules.values() for item in decision_checks(rule)]
        checks += [item for merged in self.merges.values() for item in merged.checks]
        self.checks = [item for item in checks if item.broken is not FALSE]
        self._updates = {name: spread(merged.new, merged.old.domain) for name, merged in self.merges.items()}
        self._broken = tuple(dict.fromkeys(item.broken for item in self.checks))
        self.plain = Program(self._updates, self._broken)
        self._observing = functools.lru_cache(_PROGRAMS_KEPT)(
            functools.partial(Program, self._updates, self._broken)
        )

    def merge_of(self, name: str) -> Merge:
        """Of any stored field. One that no rule writes stays as it is."""
        old = self.reader.named(name).node
        return self.merges.get(name) or Merge(old, [], old, old, [])

    def program(self, probes: tuple[Node, ...] = (), stop: Node = FALSE) -> Program:
        """The same tick, with more outputs. Asking twice gives the same object, and so the same kernels."""
        return self._observing(probes, stop) if probes or stop is not FALSE else self.plain

    @functools.cached_property
    def read_at_first(self) -> set[str]:
        """The columns that first values read."""
        fields = [field for field in self.catalogue.all(FieldDeclaration) if isinstance(field.first, Expr)]
        values = [first_value(self.reader, field) for field in fields]
        return columns_read(node for value in values for node in (value.node, value.fault))

    @functools.cached_property
    def read_only_at_first(self) -> set[str]:
        """The parameters that first values read, and no rule or derived field mentions."""
        used: set[str] = set()
        for declaration in self.catalogue.declarations.values():
            if isinstance(declaration, FieldDeclaration):
                settings = (declaration.max_step, declaration.reference)
                used.update(setting.attr for setting in settings if setting is not None)
            else:
                used.update(declaration.uses())
        return {item.name for item in self.catalogue.all(ParamDeclaration)} & self.read_at_first - used


@functools.lru_cache(_MODELS_KEPT)
def lower(catalogue: Catalogue) -> Lowered:
    """Worlds of one model share its lowering, and so its kernels."""
    return Lowered(catalogue)
