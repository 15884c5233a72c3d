"""Reading and writing the fields of entities, and their births and removals."""

from __future__ import annotations

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr import types
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, pointer
from cwsrkit.fields.population import id_name, next_id_name, parent_name
from cwsrkit.model.declarations import FieldDeclaration, Quantity, ScaleDeclaration, names_in
from cwsrkit.model.expression import Expr, place_of
from cwsrkit.model.rules import refuse_unborn_fields
from cwsrkit.model.scale import Scale
from cwsrkit.procedures.columns import Columns, loaded
from cwsrkit.procedures.indexes import Indexes
from cwsrkit.procedures.script import DETAIL
from cwsrkit.procedures.values import NOTHING, NUMBERS, Known, Scalar, Value, code_as

ME = "_me"


def free_name(scale: str) -> str:
    """Among a procedure's operands, the rows that newborns may take."""
    return f"#free rows of {scale}"


class Entities:
    def __init__(self, columns: Columns, procedure: str, scale: str) -> None:
        self.columns, self.indexes = columns, Indexes(columns)
        self._script, self._reader, self._procedure = columns.script, columns.reader, procedure
        self._catalogue = columns.reader.catalogue
        self.me = Scalar(ME, pointer(scale), may_be_none=False)
        # For each scale, the output that counts its newborns. One more than there is room for means "more".
        self.births: dict[str, str] = {}
        # The fields for which a newborn needs a first value.
        self.omitted: set[str] = set()
        self.changed: set[str] = set()

    def scale_of(self, value: Value) -> str | None:
        """The name of the scale, if this is the handle of one."""
        handle = value.value if isinstance(value, Known) else None
        name = handle.name if isinstance(handle, Scale) else None
        if name is not None:
            self.columns.used.add(self._catalogue.find(name, ScaleDeclaration).name)
        return name

    def field_of(self, value: Value, role: str) -> FieldDeclaration:
        handle = value.value if isinstance(value, Known) else None
        if isinstance(handle, Expr) and handle.op in ("parent", "end"):
            handle = Expr("name", attr=place_of(handle).field)
        if not (isinstance(handle, Expr) and handle.op == "name"):
            raise ModelError(
                f"{role} must be a field's handle, as its declaration gave it, and is {value.noun}."
            )
        self.columns.used.add(handle.attr)
        return self.columns.field(handle.attr)

    def present(self, entity: Scalar) -> str:
        """Its row, once it is sure to be someone who is still there."""
        scale = entity.kind.target
        if not scale:
            raise ModelError(f"an entity is needed here, and this is {entity.noun}.")
        if entity.may_be_none:
            self._script.fail_if(
                f"{entity.code} < 0", f"one of {scale} is needed, and it is None. Test `is not None` first."
            )
        if ("removes", scale) in self._script.lessons.facts:
            self._script.fail_if(
                f"not {self.columns.alive(scale)}[{entity.code}]",
                f"that one of {scale} has been removed. "
                "Read what you need before remove(), or test `.alive`.",
            )
        return entity.code

    def if_living(self, entity: Scalar) -> Scalar:
        """A pointer reads as None once its target is gone."""
        alive = self.columns.alive(entity.kind.target) if entity.kind.target else None
        if alive is None:
            return entity
        return self._script.scalar(
            f"{entity.code} if {entity.code} >= 0 and {alive}[{entity.code}] else -1", entity.kind
        )

    def single(self, scale: str) -> Scalar:
        if self._reader.layout(scale).labels is not None:
            raise ModelError(f"{scale} has many entities. Say which, as in me.parent or {scale}.at(0).")
        return Scalar("0", pointer(scale), may_be_none=False)

    def ancestor(self, entity: Scalar, scale: str) -> Scalar:
        """The entity of `scale` that this one is, or lies within."""
        if entity.kind.target != scale and self._reader.layout(scale).labels is None:
            return self.single(scale)
        self.present(entity)
        if scale not in [layout.name for layout in self._reader.layout(entity.kind.target).lineage]:
            raise ModelError(
                f"this belongs to {scale}, and {entity.kind.target} does not lie within it. "
                f"Reach it through an entity of {scale}."
            )
        while entity.kind.target != scale:
            entity = self.read(entity, "parent")
        return entity

    def expression(self, expr: Expr, entity: Scalar) -> Scalar:
        """A stored field is read as it is now, and anything else as it was when the tick began."""
        self.columns.used |= names_in([expr])
        source = self._reader.source(expr.attr) if expr.op == "name" else None
        if isinstance(source, FieldDeclaration):
            return self.read(self.ancestor(entity, source.scale), source.short_name)
        value = self._reader.free_value(self._procedure, expr)
        row = self.present(self.ancestor(entity, value.scale.name)) if value.scale else "0"
        return self.if_living(self.columns.value(value, row, str(expr)))

    def _own_names(self, scale: str) -> list[str]:
        return [item.short_name for item in self._catalogue.all(Quantity) if item.scale == scale]

    def read(self, entity: Scalar, name: str) -> Scalar:
        scale, columns, script = entity.kind.target, self.columns, self._script
        found = self._catalogue.declarations.get(f"{scale}.{name}")
        if name == "alive" and found is None and scale:
            alive = columns.alive(scale)
            return script.scalar(
                f"{entity.code} >= 0" + (f" and {alive}[{entity.code}] != 0" if alive else ""), BOOL
            )
        row, layout = self.present(entity), self._reader.layout(scale)
        if isinstance(found, FieldDeclaration):
            columns.used.add(found.name)
            code = script.let(
                loaded(columns.column(found.name, scale, found.kind.dtype), row, found.kind.dtype)
            )
            return self.if_living(columns.typed(code, found.kind))
        if isinstance(found, Quantity):
            return self.expression(Expr("name", attr=found.name), entity)
        if name == "id":
            return script.scalar(columns.id_of(scale, row), INT)
        if name == "parent" and layout.parent:
            rows = layout.index_in(layout.parent)
            return Scalar(columns.at(rows, row, scale), pointer(layout.parent.name), may_be_none=False)
        if name in ("y", "x") and layout.grid:
            across = columns.whole(("columns", scale), layout.grid.columns)
            y = script.scalar(f"_primitives.quotient({row}, {across})", INT)
            return y if name == "y" else script.scalar(f"{row} - {y.code} * {across}", INT)
        raise ModelError(f"{scale} has no field {name!r}. {suggest(name, [*self._own_names(scale), 'id'])}")

    def _writable(self, scale: str, name: str) -> FieldDeclaration:
        found = self._catalogue.declarations.get(f"{scale}.{name}")
        if isinstance(found, FieldDeclaration):
            return found
        parent = self._reader.layout(scale).parent
        if name == "parent" and parent and parent.labels is not None:
            return self.columns.field(parent_name(scale))
        if found is not None:
            raise ModelError(f"the {found.title} cannot be written to. Only a stored field can.")
        raise ModelError(
            f"{scale} has no field {name!r}. "
            f"{suggest(name, self._own_names(scale))} Declare a new one with {scale}.field(...)."
        )

    def _fitted(self, field: FieldDeclaration, value: Scalar) -> str:
        kind, script = field.kind, self._script
        if kind.target and (value.kind.target == kind.target or (value.kind is NOTHING and field.optional)):
            if not field.optional and value.may_be_none:
                problem = (
                    f"{field.name} would be None. Test for that first, or declare it with optional=True."
                )
                script.fail_if(f"{value.code} < 0", problem, field=field.name)
            if ("removes", kind.target) in script.lessons.facts:
                gone = f"{value.code} >= 0 and not {self.columns.alive(kind.target)}[{value.code}]"
                script.fail_if(
                    gone, f"{field.name} would point to one that has been removed.", field=field.name
                )
        elif kind in NUMBERS and value.kind in NUMBERS[: NUMBERS.index(kind) + 1]:
            if value.kind is FLOAT:
                problem = f"{field.name} would be {DETAIL}, and a field holds only finite numbers."
                script.fail_if(f"not _abs({value.code}) < _inf", problem, value.code, field.name)
        elif not (kind.values and value.kind.values):
            advice = (
                " Start the field from a float, or use int(...)."
                if (kind, value.kind) == (INT, FLOAT)
                else ""
            )
            advice = " Declare it with optional=True." if kind.target and value.kind is NOTHING else advice
            raise ModelError(f"{field.name} holds {kind.plural}, and is given {value.noun}.{advice}")
        return code_as(value, INT if kind is BOOL else kind)

    def _store(self, field: FieldDeclaration, row: str, code: str) -> None:
        self.columns.used.add(field.name)
        self.changed.add(field.name)
        self._script.write(
            f"{self.columns.column(field.name, field.scale, field.kind.dtype, to_write=True)}[{row}] = {code}"
        )

    def write(self, entity: Scalar, name: str, value: Scalar) -> None:
        row = self.present(entity)
        field = self._writable(entity.kind.target, name)
        code = self._fitted(field, value)
        if self.indexes.is_tracked(field):
            with self._script.block(
                f"if {self.columns.column(field.name, field.scale, types.INDEX)}[{row}] != {code}"
            ):
                self.indexes.depart(field, row)
                self._store(field, row, code)
                self.indexes.arrive(field, row)
        else:
            self.indexes.on_planes("leave", row, field.scale, field.name)
            self._store(field, row, code)
            self.indexes.on_planes("enter", row, field.scale, field.name)

    def _resized(self, scale: str, verb: str) -> str | None:
        layout = self._reader.layout(scale)
        if layout.labels is None or layout.grid:
            raise ModelError(
                f"{scale} is {'a grid' if layout.grid else 'a single node'}, so its "
                "entities cannot come or go."
            )
        self._script.lessons.learn((verb, scale))
        self.columns.used.add(scale)
        return self.columns.alive(scale, to_write=True)

    def spawn(self, scale: str, given: dict[str, Scalar]) -> Scalar:
        script, alive = self._script, self._resized(scale, "spawns")
        fields = {self._writable(scale, name): value for name, value in given.items()}
        codes = {field: self._fitted(field, value) for field, value in fields.items()}
        named = {field.name for field in fields}
        refuse_unborn_fields(self._reader, scale, named)
        self.omitted |= {
            item.name for item in self._catalogue.all(FieldDeclaration) if item.scale == scale
        } - named

        def free_rows() -> tuple[str, str]:
            self.births[scale] = born = script.output(types.INT, types.ONE)
            self.columns.copies.append(f"{born}[0] = 0")
            self.columns.scales[free_name(scale)] = scale
            rows, free = (
                script.scratch(self._reader.layout(scale).size),
                script.operand(free_name(scale), types.BOOL),
            )
            return rows, script.let(f"_rosters.marked({rows}, {free}, {self.columns.size(scale)})")

        rows, room = script.once(("free", scale), free_rows)
        born = self.births[scale]
        script.write(f"{born}[0] += 1")
        with script.block(f"if {born}[0] > {room}"):
            script.write("return")
        row = script.let(f"{rows}[{born}[0] - 1] + 0")
        ids = self.columns.column(id_name(scale), scale, types.INT, to_write=True)
        next_id = script.once(("next id", scale), lambda: script.operand(next_id_name(scale), types.INT))
        script.write(f"{alive}[{row}] = 1", f"{ids}[{row}] = {next_id}[0] + {born}[0] - 1")
        for field, code in codes.items():
            self._store(field, row, code)
        self.indexes.enter(scale, row)
        return Scalar(row, pointer(scale), may_be_none=False)

    def remove(self, entity: Scalar) -> None:
        alive = self._resized(entity.kind.target, "removes")
        row = self.present(entity)
        self.indexes.leave(entity.kind.target, row)
        self._script.write(f"{alive}[{row}] = 0")
