"""How `converge` acts on the rules upstream of a deviation: those that write to the fields that it reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cwsrkit.expr.graph import FALSE, Node, is_nan, select
from cwsrkit.expr.substitution import substituted
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.model import actions
from cwsrkit.model.declarations import FieldDeclaration, RuleDeclaration
from cwsrkit.model.deviations import GLOBAL, LOCAL, Deviation
from cwsrkit.model.reader import Reader
from cwsrkit.model.sources import clamped
from cwsrkit.program.causality import Deed


def halved_rules(reader: Reader, deviations: Iterable[Deviation]) -> dict[str, Node]:
    """When each rule's effect is halved. Two deviations halve it only once."""
    halved: dict[str, Node] = {}
    for deviation in deviations:
        if deviation.watch.strategy not in (None, "observe", "local"):
            for rule in reader.catalogue.all(RuleDeclaration):
                if any(
                    place.field in deviation.upstream
                    for action in rule.every_action()
                    for place in actions.places(action)
                ):
                    halved[rule.name] = halved.get(rule.name, FALSE) | (
                        deviation.strongest_strategy >= GLOBAL
                    )
    return halved


def growth_of(reader: Reader, measure: Node, values: Mapping[str, Node]) -> Node:
    """How much a measure would grow if some fields had these values, and nothing else changed."""
    moved = {
        name: clamped(value, reader.catalogue.find(name, FieldDeclaration).range)
        for name, value in values.items()
    }
    growth = substituted([measure], moved)[0] - measure
    return select(is_nan(growth), 0, growth)


def _seen_from(x: Node, watched: Layout, field: Layout) -> Node:
    """A number for each watched entity, totalled for each entity of a field's scale that it rests on."""
    shared = next((scale for scale in field.lineage if watched.lies_within(scale)), WHOLE)
    return field.down(watched.up("add", x, shared), shared)


def restrained(
    reader: Reader, deviations: Sequence[Deviation], halved: Mapping[str, Node], deed: Deed
) -> Deed:
    rule, name = deed.rule, deed.write.to.field
    deed = replace(deed, halved=halved[rule.name]) if rule.name in halved else deed
    if not deed.write.action.adds or not isinstance(
        reader.catalogue.declarations[rule.name], RuleDeclaration
    ):
        return deed
    for deviation in deviations:
        if deviation.watch.strategy in ("by level", "local") and name in deviation.upstream:
            reach = deed.reach
            value = reader.named(name).node + reach.up("add", select(deed.fired, deed.value, 0))
            harm = select(deviation.strategy.eq(LOCAL), growth_of(reader, deviation.error, {name: value}), 0)
            deed = replace(
                deed, fired=deed.fired & ~reach.down(_seen_from(harm, deviation.scale, reach.groups) > 0)
            )
    return deed
