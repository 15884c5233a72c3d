"""The arrays through which a procedure sees the model: columns, values, sizes and lists of the living."""

from __future__ import annotations

from cwsrkit.expr import graph
from cwsrkit.expr.graph import FALSE, TRUE, Node
from cwsrkit.expr.types import BOOL, FLOAT, INT, ONE, DType
from cwsrkit.fields.kinds import Kind, pointer
from cwsrkit.fields.population import alive_name, id_name, parent_name
from cwsrkit.model.declarations import NO_RANGE, FieldDeclaration
from cwsrkit.model.expression import as_expr
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value as Lowered
from cwsrkit.procedures.script import Script
from cwsrkit.procedures.support.rosters import BINS
from cwsrkit.procedures.values import Scalar


def loaded(array: str, index: str, dtype: DType) -> str:
    """Adding 0 widens a narrow integer, so that each variable has one type."""
    item = f"{array}[{index}]"
    return f"{item} != 0" if dtype == BOOL else item if dtype in (INT, FLOAT) else f"{item} + 0"


class Columns:
    def __init__(self, script: Script, reader: Reader) -> None:
        self.script, self.reader = script, reader
        self.used: set[str] = set()
        self.stored: dict[str, str] = {}
        self.scales: dict[str, str] = {}
        self.written: dict[str, str] = {}
        self.copies: list[str] = []

    def is_dynamic(self, scale: str) -> bool:
        """A procedure is first read before the model knows that it resizes a scale."""
        facts = self.script.lessons.facts
        return (
            self.reader.layout(scale).is_dynamic or ("spawns", scale) in facts or ("removes", scale) in facts
        )

    def given(self, node: Node) -> str:
        return self.script.once(("given", node), lambda: self.script.operand(node, node.dtype))

    def number(self, node: Node) -> str:
        """A value with no scale, read once."""
        array = self.given(node)
        return self.script.once(("number", node), lambda: self.script.let(loaded(array, "0", node.dtype)))

    def whole(self, subject: tuple[str, str], value: int) -> str:
        """Read at run time, so that a model of another size, or storage that has grown, compiles nothing."""
        script = self.script
        return script.once(
            subject, lambda: script.let(f"{script.operand(graph.literal(value, INT), INT)}[0]")
        )

    def size(self, scale: str) -> str:
        self.used.add(scale)
        return self.whole(("size", scale), self.reader.layout(scale).size)

    def at(self, node: Node, row: str, scale: str | None) -> str:
        """A node's value in one row. The source does not depend on whether the scale has a single row."""
        if scale is None:
            return self.number(node)
        spread = graph.spread(node, self.reader.layout(scale).domain)
        return self.script.let(loaded(self.given(spread), row, node.dtype))

    def value(self, value: Lowered, row: str, text: str) -> Scalar:
        """As it was when the tick began."""
        scale = value.scale.name if value.scale else None
        if value.fault is not FALSE:
            fault = self.at(value.fault, row, None if value.fault.domain is ONE else scale)
            self.script.fail_if(fault, f"`{text}` has no value there. See world.why about it.")
        return self.typed(self.at(value.node, row, scale), value.kind)

    def typed(self, code: str, kind: Kind) -> Scalar:
        if not kind.target:
            return Scalar(code, kind)
        # A tick that is going to fail may hold any pointer, and this stage runs before that is known.
        valid = f"0 <= {code} < {self.size(kind.target)}"
        return self.script.scalar(f"{code} if {valid} else -1", kind)

    def field(self, name: str) -> FieldDeclaration:
        """A scale's parent counts as a field, though it is stored only once something can change it."""
        catalogue, scale = self.reader.catalogue, name.partition(".")[0]
        is_unstored = name not in catalogue.declarations and name == parent_name(scale)
        if is_unstored and (parent := self.reader.layout(scale).parent):
            return FieldDeclaration(name, NO_RANGE, None, None, pointer(parent.name), as_expr(0), None, None)
        return catalogue.find(name, FieldDeclaration)

    def column(self, name: str, scale: str, dtype: DType, to_write: bool = False) -> str:
        script = self.script
        if to_write:
            script.lessons.learn(("writes", name))
        if name not in self.stored:
            layout, source = self.reader.layout(scale), None
            if (
                layout.parent
                and name == parent_name(scale)
                and name not in self.reader.catalogue.declarations
            ):
                source = graph.spread(layout.index_in(layout.parent), layout.domain)
            self.stored[name] = given = script.operand(source or name, dtype)
            self.scales[name] = scale
            if ("writes", name) in script.lessons.facts:
                self.stored[name] = self.written[name] = script.output(dtype, layout.domain)
                size = script.operand(graph.literal(layout.size, INT), INT)
                self.copies.append(f"_rosters.copy({given}, {self.stored[name]}, {size}[0])")
        return self.stored[name]

    def alive(self, scale: str, to_write: bool = False) -> str | None:
        """None where every row counts."""
        if self.is_dynamic(scale):
            return self.column(alive_name(scale), scale, BOOL, to_write)
        alive = self.reader.layout(scale).alive
        return None if alive is TRUE else self.given(graph.spread(alive, self.reader.layout(scale).domain))

    def ids(self, scale: str) -> str:
        return self.column(id_name(scale), scale, INT) if self.is_dynamic(scale) else self._every_row(scale)

    def id_of(self, scale: str, row: str) -> str:
        return f"{self.ids(scale)}[{row}]" if self.is_dynamic(scale) else row

    def _every_row(self, scale: str) -> str:
        def make() -> str:
            rows = self.script.scratch(self.reader.layout(scale).size)
            self.script.write(f"_rosters.every_row({rows}, {self.size(scale)})")
            return rows

        return self.script.once(("every row", scale), make)

    def bins(self) -> str:
        return self.script.once("bins", lambda: self.script.scratch(BINS))

    def living(self, scale: str, by_id: bool = True) -> tuple[str, str]:
        """A new list of the rows that count now, and its length."""
        script, alive, room = self.script, self.alive(scale), self.reader.layout(scale).size
        rows = script.scratch(room)
        if alive is None:
            return rows, script.let(f"_rosters.every_row({rows}, {self.size(scale)})")
        count = script.let(f"_rosters.marked({rows}, {alive}, {self.size(scale)})")
        if by_id and self.is_dynamic(scale):
            spare = script.scratch(room)
            script.write(f"_rosters.sort_by_id({rows}, {spare}, {count}, {self.ids(scale)}, {self.bins()})")
        return rows, count

    def first_living(self, scale: str) -> tuple[str, str]:
        """The rows that counted when the procedure began, in the order of their ids."""
        if self.alive(scale) is None:
            return self._every_row(scale), self.size(scale)
        return self.script.once(("living", scale), lambda: self.living(scale))
