"""Finding entities: on a grid, in a place, along a network and in continuous space."""

from __future__ import annotations

from cwsrkit.errors import ModelError
from cwsrkit.expr import types
from cwsrkit.expr.graph import Node
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, pointer
from cwsrkit.model.declarations import FieldDeclaration, ScaleDeclaration, names_in
from cwsrkit.model.expression import as_expr
from cwsrkit.procedures.draws import Draws
from cwsrkit.procedures.indexes import Plane
from cwsrkit.procedures.storage import STEPS, Storage
from cwsrkit.procedures.values import Group, Known, Scalar, Series, Value

_NONE, _ONE, _TRUE, _FALSE = Known(None), Known(1), Known(True), Known(False)
# What a search counts as, towards a runaway loop, besides a step for each that it finds.
_SEARCH_STEPS = 16


class Searches:
    """Each public method is one of an entity's. What it finds is a copy, which moves do not change."""

    def __init__(self, storage: Storage, draws: Draws) -> None:
        self._storage, self._draws, self._script = storage, draws, storage.script
        self._entities, self._columns = storage.entities, storage.columns
        self._indexes, self._reader = storage.entities.indexes, storage.columns.reader

    def _room(self, scale: str) -> str:
        return self._script.scratch(self._reader.layout(scale).size)

    def _found(self, rows: str, count: str, scale: str, may_be_absent: bool = False) -> Series:
        if may_be_absent and (alive := self._columns.alive(scale)):
            count = f"_rosters.keep_marked({rows}, {rows}, {self._script.let(count)}, {alive})"
        self._script.write(f"{STEPS} -= {_SEARCH_STEPS}")
        return self._storage.of_rows(rows, self._script.let(count), pointer(scale))

    def _pointer(self, handle: Value, place: Scalar | None = None) -> FieldDeclaration:
        field = self._entities.field_of(handle, "the pointer")
        if not field.kind.target:
            raise ModelError(f"a pointer is needed here, and {field.name} holds {field.kind.plural}.")
        if place and place.kind.target != field.kind.target:
            raise ModelError(f"{field.name} points to {field.kind.target}, and this is {place.noun}.")
        return field

    def grid(self, scale: str) -> tuple[str, str, bool]:
        grid = self._reader.layout(scale).grid
        if grid is None:
            raise ModelError(
                f"{scale} is not a grid. Give a pointer to a grid, or a network: me.neighbors(home)."
            )
        whole = self._columns.whole
        return whole(("rows", scale), grid.rows), whole(("columns", scale), grid.columns), bool(grid.wrap)

    def _window(self, scale: str, radius: Value, diagonal: Value) -> str:
        rows, columns, wrap = self.grid(scale)
        reach = self._script.let(self._storage.whole(radius))
        self._script.fail_if(f"not 0 <= {reach} < {2**31}", "radius= must be from 0 to 2**31.")
        self._script.write(f"{STEPS} -= _min({reach}, {rows}) * _min({reach}, {columns})")
        return f"({rows}, {columns}, {wrap}), {reach}, {self._storage.whole(diagonal)} != 0"

    def neighbors(
        self,
        entity: Scalar,
        through: Value = _NONE,
        radius: Value = _ONE,
        diagonal: Value = _TRUE,
        incoming: Value = _FALSE,
    ) -> Value:
        if self._entities.scale_of(through):
            if radius is not _ONE or diagonal is not _TRUE:
                raise ModelError("radius= and diagonal= are for grids. Leave them out.")
            return self._linked(entity, through, incoming)
        row, scale = self._entities.present(entity), entity.kind.target
        if through is _NONE:
            cells, window = self._room(scale), self._window(scale, radius, diagonal)
            return self._found(
                cells, f"_grids.cells_around({cells}, {row}, {window})", scale, may_be_absent=True
            )
        field = self._pointer(through)
        if scale not in (field.scale, field.kind.target):
            raise ModelError(
                f"{field.name} places {field.scale}, and this is {entity.noun}. "
                f"Ask a cell: me.cell.neighbors({field.short_name})."
            )
        is_owner = scale == field.scale
        cell = self._entities.present(self._entities.read(entity, field.short_name)) if is_owner else row
        rows, window = self._room(field.scale), self._window(field.kind.target, radius, diagonal)
        chains, skipped = self._indexes.chains(field).code, row if is_owner else "-1"
        return self._found(
            rows, f"_grids.occupants_around({rows}, {chains}, {cell}, {window}, {skipped})", field.scale
        )

    def _directions(self, entity: Scalar, network: Value, incoming: Value) -> list[list[FieldDeclaration]]:
        """The near and the far end of the edges that are the entity's, for each way that they can lie."""
        catalogue = self._reader.catalogue
        edges = catalogue.find(self._entities.scale_of(network), ScaleDeclaration, noun="network")
        if edges.network is None or edges.network.nodes != entity.kind.target:
            raise ModelError(f"{edges.name} is not a network of {entity.kind.target}.")
        if not isinstance(incoming, Known):
            raise ModelError("incoming= must be written as True or False.")
        ends = [catalogue.find(f"{edges.name}.{end}", FieldDeclaration) for end in ("source", "target")]
        return [ends[:: -1 if incoming.value else 1]] if edges.network.directed else [ends, ends[::-1]]

    def _linked(self, entity: Scalar, network: Value, incoming: Value) -> Value:
        row, nodes, count = self._entities.present(entity), entity.kind.target, "0"
        directions = self._directions(entity, network, incoming)
        rows = self._script.scratch(2 * self._reader.layout(directions[0][0].scale).size)
        for near, far in directions:
            if listing := self._indexes.listing(near, far, of_edges=False):
                count = self._script.let(f"_chains.listed({rows}, {count}, {listing}, {row}, {row})")
                continue
            chains, ends = (
                self._indexes.chains(near).code,
                self._columns.column(far.name, far.scale, types.INDEX),
            )
            count = self._script.let(
                f"_chains.follow({rows}, {count}, {chains}, {row}, {ends}, "
                f"{self._columns.size(nodes)}, {row})"
            )
        return self._found(rows, count, nodes, may_be_absent=True)

    def edges(self, entity: Scalar, network: Value, incoming: Value = _FALSE) -> Value:
        row, directions, count = (
            self._entities.present(entity),
            self._directions(entity, network, incoming),
            "0",
        )
        scale = directions[0][0].scale
        rows = self._script.scratch(2 * self._reader.layout(scale).size)
        for near, far in directions:
            listing = self._indexes.listing(near, far, of_edges=True)
            walk, index = ("listed", listing) if listing else ("members", self._indexes.chains(near).code)
            count = self._script.let(f"_chains.{walk}({rows}, {count}, {index}, {row}, -1)")
        return self._found(rows, count, scale)

    def members(self, place: Scalar, through: Value) -> Value:
        field, row = self._pointer(through, place), self._entities.present(place)
        rows = self._room(field.scale)
        return self._found(
            rows, f"_chains.members({rows}, 0, {self._indexes.chains(field).code}, {row}, -1)", field.scale
        )

    def count(self, place: Scalar, through: Value) -> Scalar:
        counts = self._indexes.chains(self._pointer(through, place)).counts
        return self._script.scalar(f"{counts}[{self._entities.present(place)}] + 0", INT)

    def is_empty(self, place: Scalar, through: Value) -> Value:
        return self._script.scalar(f"{self.count(place, through).code} == 0", BOOL)

    def has_room(self, place: Scalar, through: Value) -> Value:
        count, capacity = (
            self.count(place, through),
            self._indexes.capacity(self._pointer(through), place.code),
        )
        return self._script.scalar(f"{count.code} + 1 <= {capacity}", BOOL) if capacity else _TRUE

    def random_empty(self, entity: Scalar, through: Value) -> Value:
        field, script = self._pointer(through), self._script
        vacancies, is_owner = self._indexes.vacancies(field), entity.kind.target == field.scale
        place = script.let(self._entities.read(entity, field.short_name).code if is_owner else "-1")
        with script.block(f"if {vacancies.total}[0] > 0"):
            script.write(f"{place} = {vacancies.places}[{self._draws.below(f'{vacancies.total}[0]')}] + 0")
        return script.scalar(place, field.kind)

    def _side(self, side: object) -> Node:
        expr = as_expr(side)
        value = self._reader.value(expr)
        if value.scale is not None or value.kind not in (INT, FLOAT):
            raise ModelError(f"wrap= takes numbers or parameters, not `{expr}`.")
        self._columns.used |= names_in([expr])
        return value.node

    def _plane(self, x: Value, y: Value, wrap: Value) -> Plane:
        fields = [self._entities.field_of(handle, "a position") for handle in (x, y)]
        if fields[0].scale != fields[1].scale or any(field.kind is not FLOAT for field in fields):
            raise ModelError("the positions must be two float fields of one scale.")
        if isinstance(wrap, Known) and isinstance(wrap.value, tuple):
            wrap = Group(tuple(map(Known, wrap.value)))
        sides = wrap.items if isinstance(wrap, Group) else (wrap, wrap)
        fixed = [side.value for side in sides if isinstance(side, Known) and not isinstance(side.value, bool)]
        if len(fixed) != 2 or len(sides) != 2:
            raise ModelError("wrap= must be a length, or (width, height), written as numbers or parameters.")
        box = None if fixed[0] is None else (self._side(fixed[0]), self._side(fixed[1]))
        return Plane(fields[0].name, fields[1].name, box)

    def _near(self, entity: Scalar, plane: Plane, radius: Value, at: Value) -> tuple[Series, list[str]]:
        script, columns, scale = self._script, self._columns, plane.scale
        row, is_own = self._entities.present(entity), entity.kind.target == scale
        if at is _NONE and not is_own:
            raise ModelError(
                f"these are positions of {scale}, and this is {entity.noun}. "
                "Say where it is: at=(me.x, me.y)."
            )
        if at is _NONE:
            at = Group(
                tuple(self._entities.read(entity, name.partition(".")[2]) for name in (plane.x, plane.y))
            )
        point = self._storage.plain(at)
        if not isinstance(point, Group) or len(point.items) != 2:
            raise ModelError("at= must be a pair of numbers.")
        x, y, reach = (script.let(self._storage.real(item)) for item in (*point.items, radius))
        script.fail_if(
            f"not ({reach} >= 0.0 and _abs({x}) < _inf and _abs({y}) < _inf)",
            "the radius must be 0 or more, and the centre finite.",
        )
        rows, space = self._room(scale), self._indexes.space(plane)
        both = script.let(
            f"_plane.near({rows}, {space}, {columns.size(scale)}, {x}, {y}, {reach}, {row if is_own else -1})"
        )
        found = self._found(rows, f"{both}[0]", scale, may_be_absent=True)
        # A sum over the neighbours must not depend on how they were found.
        with script.block(f"if {columns.is_dynamic(scale)} or not {both}[1]"):
            script.write(f"_rosters.sort_few({rows}, {found.count}, {columns.ids(scale)})")
        return found, [x, y]

    def near(
        self, entity: Scalar, x: Value, y: Value, radius: Value, wrap: Value = _NONE, at: Value = _NONE
    ) -> Value:
        return self._near(entity, self._plane(x, y, wrap), radius, at)[0]

    def offsets(
        self, entity: Scalar, x: Value, y: Value, radius: Value, wrap: Value = _NONE, at: Value = _NONE
    ) -> Value:
        plane = self._plane(x, y, wrap)
        (found, centre), box = self._near(entity, plane, radius, at), self._indexes.box(plane)

        def item(place: str) -> Value:
            other, offsets = self._storage.scalar(found.item(place)), []
            for axis, name in enumerate((plane.x, plane.y)):
                code = (
                    f"{self._columns.column(name, plane.scale, types.FLOAT)}[{other.code}] - {centre[axis]}"
                )
                code = f"_plane.offset({code}, {box[axis]}, {box[axis + 2]})" if plane.box else code
                offsets.append(self._script.scalar(code, FLOAT))
            return Group((other, *offsets))

        return Series(found.count, item)


SEARCHES = (
    "neighbors",
    "edges",
    "members",
    "count",
    "is_empty",
    "has_room",
    "random_empty",
    "near",
    "offsets",
)
