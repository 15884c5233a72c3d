"""The end of a tick: births, removals and whatever else works on the state that the rules have left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cwsrkit.expr import graph
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import FALSE, TRUE, Node, any_of, convert, gather, not_finite, postorder, select
from cwsrkit.expr.substitution import substituted
from cwsrkit.expr.types import INDEX, INT, ONE, Domain
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.fields.population import alive_name, id_name, next_id_name
from cwsrkit.fields.reach import Reach
from cwsrkit.host_kernels.packing import pack
from cwsrkit.host_kernels.sorting import line_up
from cwsrkit.model.declarations import FieldDeclaration, ScaleDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.memory import Memory, Need
from cwsrkit.model.reader import Reader
from cwsrkit.model.sources import clamped
from cwsrkit.model.stored_fields import first_value
from cwsrkit.program.causality import Brood
from cwsrkit.program.failures import Check, unusable
from cwsrkit.program.state_engine import Merge

BIRTHS, REMOVALS, CLAMP = "(births)", "(removals)", "(clamp)"


class Step(NamedTuple):
    """What one cause did to a field after the rules. Where `was` and `is_alive` differ, it came or went."""

    cause: str
    before: Node
    after: Node
    was: Node
    is_alive: Node


class Commit:
    """Indexed by a column's name, it gives that column as the tick has left it so far."""

    def __init__(self, reader: Reader, merges: Mapping[str, Merge]) -> None:
        self._reader = reader
        self.columns = {name: merge.new for name, merge in merges.items()}
        self.steps: dict[str, list[Step]] = defaultdict(list)
        self.checks: list[Check] = []
        self.needs: list[Need] = []
        layouts = [reader.layout(item.name) for item in reader.catalogue.all(ScaleDeclaration)]
        self.populations = [layout for layout in layouts if layout.is_dynamic]
        self._used = {layout: layout.alive for layout in self.populations}
        self._fields: dict[str, list[FieldDeclaration]] = defaultdict(list)
        for field in reader.catalogue.all(FieldDeclaration):
            self._fields[field.scale].append(field)
        for layout in self.populations:
            next_id = graph.column(next_id_name(layout.name), INT, ONE, Bounds(0, 2**61))
            self.columns |= {
                alive_name(layout.name): layout.alive,
                id_name(layout.name): layout.ids,
                next_id.attr: next_id,
            }

    def __getitem__(self, name: str) -> Node:
        return self.columns.get(name) or self._reader.named(name).node

    def alive(self, scale: Layout) -> Node:
        if scale.doubled and scale.parent:
            return scale.down(self.alive(scale.parent), scale.parent)
        return self[alive_name(scale.name)] if scale.is_dynamic else scale.alive

    def free(self, scale: Layout) -> Node:
        """A row that was emptied in this tick waits for the next, so that no pointer can meet a stranger."""
        return ~self._used[scale]

    def _turns(self, scale: Layout) -> Node:
        """Each free row's place among them, and -1 at the others."""
        return line_up(scale.domain, select(self.free(scale), graph.const(0, INDEX), -1), 1).ranks

    def _first(self, field: FieldDeclaration, node: Node, missing: Node, wanted: Node) -> Node:
        """A first value as it is stored. The tick fails where it is `wanted` and there is none."""
        if field.kind.target and not field.optional:
            node, missing = graph.at_least(node, 0), missing | (node < 0)
        scale = self._reader.layout(field.scale)
        self.checks.append(Check(wanted & missing, scale, "first", field.name, field.name))
        return clamped(node, field.range)

    def prefilled(
        self,
        scale: Layout,
        fields: Iterable[str],
        given: Mapping[str, tuple[Node, Node]] | None = None,
        born: Node = FALSE,
    ) -> dict[str, Node]:
        """The ids and these fields, with what the next newborns would have in the free rows.

        `given` holds, for some fields, the rows that do not take a first value, and what they take instead.
        """
        reader, free, given = self._reader, self.free(scale), given or {}
        ids = self[next_id_name(scale.name)] + convert(self._turns(scale), INT)
        columns = {id_name(scale.name): select(free, ids, self[id_name(scale.name)])}
        declarations = reader.catalogue.declarations
        # A value that is read across scales rests on where the newborn lies.
        wanted = [
            declarations[name] for name in sorted(fields, key=lambda name: not name.endswith(".parent"))
        ]
        for field in postorder(wanted, lambda item: [declarations[name] for name in sorted(item.rests_on())]):
            if not isinstance(field, FieldDeclaration) or field.scale != scale.name:
                continue
            is_given, value = given.get(field.name, (FALSE, self[field.name]))
            if is_given is not TRUE and isinstance(field.first, Expr):
                first = first_value(reader, field)
                node, missing = substituted([first.node, unusable(first)], columns)
                value = select(is_given, value, self._first(field, node, missing, born & ~is_given))
            elif is_given is not TRUE and not field.first.ndim:  # type: ignore[union-attr]
                node = reader.constant_of(field)
                value = select(is_given, value, self._first(field, node, FALSE, born & ~is_given))
            columns[field.name] = select(free, value, self[field.name])
        return columns

    def need(self, scale: Layout, rows: Node) -> None:
        self.needs.append(Need(scale.name, scale.size, rows))

    def enter(self, cause: str, columns: Mapping[str, Node]) -> None:
        scales = {scale.name for scale in self.populations if alive_name(scale.name) in columns}
        fields = [
            field
            for own in self._fields.values()
            for field in own
            if field.name in columns or field.scale in scales
        ]
        before = {
            field.name: (self[field.name], self.alive(self._reader.layout(field.scale))) for field in fields
        }
        self.columns |= columns
        for scale in self.populations:
            self._used[scale] = self._used[scale] | self.alive(scale)
        for field in fields:
            scale, (old, was), new = self._reader.layout(field.scale), before[field.name], self[field.name]
            is_alive = self.alive(scale)
            self.steps[field.name].append(Step(cause, old, new, was, is_alive))
            if field.name in columns:
                self.checks.append(Check(is_alive & not_finite(new), scale, "stored", cause, field.name))
                self.columns[field.name] = within = clamped(new, field.range)
                self.steps[field.name] += [Step(CLAMP, new, within, is_alive, is_alive)] * (within is not new)

    def remove(self, scale: Layout, where: Node) -> None:
        if where is not FALSE:
            self.enter(REMOVALS, {alive_name(scale.name): self.alive(scale) & ~where})

    def give_birth(self, scale: Layout, broods: Sequence[Brood]) -> None:
        names = list(dict.fromkeys(name for brood in broods for name in brood.values))
        sets = [
            (
                brood.parents.domain,
                brood.count,
                [
                    graph.const(place, INDEX),
                    *(brood.values.get(name) or self[name]._peer(0) for name in names),
                ],
            )
            for place, brood in enumerate(broods)
        ]
        count, (whose, *packed) = pack(sets, scale.domain)
        turn, given = self._turns(scale), {}
        born = (turn >= 0) & (convert(turn, INT) < count)
        for name, values in zip(names, packed, strict=True):
            givers = [place for place, brood in enumerate(broods) if name in brood.values]
            is_given = (
                TRUE
                if len(givers) == len(broods)
                else any_of(gather(whose, turn).eq(place) for place in givers)
            )
            given[name] = is_given, gather(values, turn)
        columns = self.prefilled(scale, [field.name for field in self._fields[scale.name]], given, born)
        self.need(scale, count + Reach(scale, WHOLE).count(self._used[scale]))
        counted = {
            alive_name(scale.name): self.alive(scale) | born,
            next_id_name(scale.name): self[next_id_name(scale.name)] + count,
        }
        self.enter(BIRTHS, {name: select(born, node, self[name]) for name, node in columns.items()} | counted)

    def _is_lost(self, field: FieldDeclaration) -> Node:
        target, pointer = self._reader.layout(field.kind.target), self[field.name]
        return (pointer >= 0) & ~gather(self.alive(target), pointer) if target.is_dynamic else FALSE

    def settle_pointers(self) -> None:
        """An edge goes with its node, an optional pointer empties, and any other must not be left hanging."""
        reader = self._reader
        pointers = [field for own in self._fields.values() for field in own if field.kind.target]
        for item in reader.catalogue.all(ScaleDeclaration):
            if item.network:
                ends = [
                    field
                    for field in pointers
                    if field.name in (f"{item.name}.source", f"{item.name}.target")
                ]
                self.remove(reader.layout(item.name), any_of(map(self._is_lost, ends)))
        for field in pointers:
            scale, is_lost = reader.layout(field.scale), self._is_lost(field)
            if field.optional and is_lost is not FALSE:
                self.enter(REMOVALS, {field.name: select(is_lost, -1, self[field.name])})
            else:
                self.checks.append(
                    Check(self.alive(scale) & is_lost, scale, "hanging", field.name, field.name)
                )

    def forgetting(self, memory: Memory, scales: Mapping[Domain, Layout]) -> Memory:
        """A row remembers only for as long as one entity has it."""
        scale = scales.get(memory.now.domain)
        if scale is None or memory.now.op == "ring":
            return memory
        fresh = memory.fresh or memory.now._peer(memory.first)
        return memory._replace(next=select(scale.alive & self.alive(scale), memory.next, fresh))
