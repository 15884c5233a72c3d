"""The indexes that searches need, built once a tick and kept right as entities come, move and go."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cwsrkit.expr.graph import Node, convert, table
from cwsrkit.expr.types import FLOAT, INDEX, INT, Domain
from cwsrkit.model.declarations import FieldDeclaration
from cwsrkit.model.pairs import by_owner, fixed_ends
from cwsrkit.procedures.columns import Columns
from cwsrkit.procedures.support.plane import MESH_WORDS


class Chains(NamedTuple):
    code: str
    counts: str


class Vacancies(NamedTuple):
    code: str
    places: str
    total: str


class Plane(NamedTuple):
    """Two position fields of one scale, and the sides of the box if it wraps."""

    x: str
    y: str
    box: tuple[Node, Node] | None

    @property
    def scale(self) -> str:
        return self.x.partition(".")[0]


class Indexes:
    def __init__(self, columns: Columns) -> None:
        self._columns, self._script, self._reader = columns, columns.script, columns.reader
        self._lessons = columns.script.lessons

    def _new_chains(self, members: int, places: int) -> Chains:
        arrays = [self._script.scratch(size) for size in (places, members, members, places, 1)]
        return Chains(self._script.let(f"({', '.join(arrays)})"), arrays[3])

    def chains(self, pointer: FieldDeclaration) -> Chains:
        columns, target = self._columns, pointer.kind.target

        def make() -> Chains:
            made = self._new_chains(*(self._reader.layout(name).size for name in (pointer.scale, target)))
            rows, count = columns.first_living(pointer.scale)
            column = columns.column(pointer.name, pointer.scale, INDEX)
            self._script.write(
                f"_chains.build({made.code}, {columns.size(target)}, {column}, {rows}, {count})"
            )
            return made

        self._lessons.learn(("chains", pointer.name))
        columns.used.add(pointer.name)
        return self._script.once(("chains", pointer.name), make)

    def listing(self, near: FieldDeclaration, far: FieldDeclaration, of_edges: bool) -> str | None:
        """Each node's far ends, or edges, in the order of its chain, for a network that never changes.

        They lie together, where a chain through a large network misses the cache at every link.
        """
        columns, facts = self._columns, self._lessons.facts
        if columns.is_dynamic(near.scale) or any(("writes", end.name) in facts for end in (near, far)):
            return None

        def make() -> str | None:
            nodes = self._reader.layout(near.kind.target)
            ends = fixed_ends(self._reader, near.scale, nodes, [near.short_name, far.short_name])
            if ends is None or len(ends[0]) < 2:
                return None
            owners, edges = by_owner(ends[0], np.arange(len(ends[0])))
            starts = np.append(0, np.bincount(owners, minlength=nodes.size).cumsum()).astype(INDEX)
            tables = (starts, edges if of_edges else ends[1][edges])
            return ", ".join(columns.given(table(rows, Domain("listing", len(rows)))) for rows in tables)

        columns.used |= {near.name, far.name}
        return self._script.once(("listing", near.name, of_edges), make)

    def vacancies(self, pointer: FieldDeclaration) -> Vacancies:
        script, target = self._script, pointer.kind.target

        def make() -> Vacancies:
            size = self._reader.layout(target).size
            places, slots, total = script.scratch(size), script.scratch(size), script.scratch(1)
            made = Vacancies(script.let(f"({places}, {slots}, {total})"), places, total)
            rows, count = self._columns.first_living(target)
            script.write(
                f"_chains.find_vacancies({made.code}, {self.chains(pointer).counts}, {rows}, {count})"
            )
            return made

        self._lessons.learn(("vacancies", pointer.name))
        return script.once(("vacancies", pointer.name), make)

    def box(self, plane: Plane) -> tuple[str, str, str, str]:
        script = self._script

        def make() -> tuple[str, str, str, str]:
            if plane.box is None:
                return "0.0", "0.0", "0.0", "0.0"
            width, height = (self._columns.number(convert(side, FLOAT)) for side in plane.box)
            valid = f"1e-100 < {width} < 1e100 and 1e-100 < {height} < 1e100"
            script.fail_if(f"not ({valid})", "wrap= must be a length over 0.")
            return width, height, script.let(f"1.0 / {width}"), script.let(f"1.0 / {height}")

        return script.once(("box", plane), make)

    def space(self, plane: Plane) -> str:
        script, columns = self._script, self._columns

        def make() -> str:
            size = self._reader.layout(plane.scale).size
            parts = [
                self._new_chains(size, size).code,
                script.scratch(size),
                script.scratch(MESH_WORDS, FLOAT),
            ]
            parts += [columns.column(name, plane.scale, FLOAT) for name in (plane.x, plane.y)]
            space = script.let(f"({', '.join(parts)}, ({', '.join(self.box(plane))}))")
            rows, count = columns.first_living(plane.scale)
            script.write(f"_plane.build({space}, {rows}, {count})")
            return space

        self._lessons.learn(("planes", plane))
        columns.used |= {plane.x, plane.y}
        return script.once(("space", plane), make)

    def capacity(self, pointer: FieldDeclaration, place: str) -> str | None:
        if pointer.capacity is None:
            return None
        value = self._reader.within(pointer.capacity, self._reader.layout(pointer.kind.target))
        is_shared = self._reader.value(pointer.capacity).scale is None
        node = value.node if value.node.dtype == FLOAT else convert(value.node, INT)
        return self._columns.at(node, place, None if is_shared else pointer.kind.target)

    def is_tracked(self, field: FieldDeclaration) -> bool:
        return field.capacity is not None or ("chains", field.name) in self._lessons.facts

    def _if_empty(self, pointer: FieldDeclaration, place: str, action: str) -> None:
        if ("vacancies", pointer.name) in self._lessons.facts:
            alive = self._columns.alive(pointer.kind.target)
            condition = f"{self.chains(pointer).counts}[{place}] == 0" + (
                f" and {alive}[{place}]" if alive else ""
            )
            with self._script.block(f"if {condition}"):
                self._script.write(f"_chains.{action}({self.vacancies(pointer).code}, {place})")

    def _place(self, pointer: FieldDeclaration, row: str) -> tuple[str, str]:
        place = self._script.let(f"{self._columns.column(pointer.name, pointer.scale, INDEX)}[{row}] + 0")
        return place, f"if 0 <= {place} < {self._columns.size(pointer.kind.target)}"

    def depart(self, pointer: FieldDeclaration, row: str) -> None:
        place, if_somewhere = self._place(pointer, row)
        with self._script.block(if_somewhere):
            self._script.write(f"_chains.unlink({self.chains(pointer).code}, {row}, {place})")
            self._if_empty(pointer, place, "vacate")

    def arrive(self, pointer: FieldDeclaration, row: str) -> None:
        (place, if_somewhere), chains = self._place(pointer, row), self.chains(pointer)
        with self._script.block(if_somewhere):
            if capacity := self.capacity(pointer, place):
                self._script.fail_if(
                    f"not {chains.counts}[{place}] + 1 <= {capacity}",
                    f"that place in {pointer.kind.target} is full, at the capacity of {pointer.name}. "
                    f"Ask place.has_room({pointer.short_name}) first, or use "
                    f"me.random_empty({pointer.short_name}).",
                    field=pointer.name,
                )
            self._if_empty(pointer, place, "occupy")
            self._script.write(f"_chains.link({chains.code}, {row}, {place})")

    def on_planes(self, action: str, row: str, scale: str, field: str | None = None) -> None:
        for plane in self._lessons.all("planes"):
            if plane.scale == scale and field in (None, plane.x, plane.y):
                self._script.write(f"_plane.{action}({self.space(plane)}, {row})")

    def _as_place(self, scale: str, row: str, action: str) -> None:
        for pointer in map(self._columns.field, self._lessons.all("vacancies")):
            if pointer.kind.target == scale:
                self._if_empty(pointer, row, action)

    def enter(self, scale: str, row: str) -> None:
        self._as_place(scale, row, "vacate")
        for field in self._reader.catalogue.all(FieldDeclaration):
            if field.scale == scale and self.is_tracked(field):
                self.arrive(field, row)
        self.on_planes("enter", row, scale)

    def leave(self, scale: str, row: str) -> None:
        for pointer in map(self._columns.field, self._lessons.all("chains")):
            if pointer.scale == scale:
                self.depart(pointer, row)
        self.on_planes("leave", row, scale)
        self._as_place(scale, row, "occupy")
