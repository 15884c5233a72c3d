"""Reading by position: through a pointer, in an array parameter, and between the points of a curve."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr import graph
from cwsrkit.expr.graph import FALSE, Node, at_most, convert, gather, is_nan, literal, select
from cwsrkit.expr.irregular import scatter
from cwsrkit.expr.types import INDEX, ONE, domain_of
from cwsrkit.fields.kinds import FLOAT, INT, Kind, pointer
from cwsrkit.fields.layout import Layout
from cwsrkit.host_kernels.sorting import line_up, rows_with
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, numeric

# Up to this many entries, choosing among scalars is faster than a gather.
_FEW = 12


class Entries(NamedTuple):
    """An array parameter, or numbers written out."""

    node: Node
    kind: Kind
    labels: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.node.domain.size

    def entry(self, place: int) -> Node:
        return gather(self.node, literal(place, INT.dtype))

    def at(self, index: Node) -> Node:
        if self.size > _FEW:
            return gather(self.node, index)
        value = self.entry(0)
        for place in range(1, self.size):
            value = select(index.eq(place), self.entry(place), value)
        return value


NOBODY = Value(graph.const(-1, INDEX), pointer("nothing"))


def as_pointer(expr: Expr, value: Value, target: Layout) -> Value:
    """A written-out value is a label. A computed one is an id."""
    kind = pointer(target.name)
    if value.kind == kind or value.kind == NOBODY.kind:
        return Value(value.node, kind, value.scale, value.fault)
    if expr.op == "value":
        find = target.ids_of if target.is_dynamic else target.rows_of
        value = Value(literal(int(find(expr.attr)[0]), INT.dtype), INT)
    if value.kind is not INT:
        raise ModelError(
            f"`{expr}` holds {value.kind.plural}, and here one of {target.name} is needed. "
            f"Give a label, an id, a pointer to {target.name} or {target.name}.random()."
        )
    if value.node is target.ids and value.scale is target:
        return Value(target.index_in(target), kind, target)
    if target.is_dynamic:
        rows = rows_with(select(target.alive, target.ids, -1), value.node)
        return Value(graph.at_least(rows, 0), kind, value.scale, value.fault | (rows < 0))
    missing = (
        (value.node < 0) | (value.node >= literal(target.size, INT.dtype)) | ~gather(target.alive, value.node)
    )
    rows = convert(at_most(graph.at_least(value.node, 0), literal(target.size - 1, INT.dtype)), INDEX)
    return Value(rows, kind, value.scale, value.fault | missing)


def as_comparable(expr: Expr, value: Value, target: Layout) -> Value:
    """As `as_pointer`. An entity that is not there equals no pointer, not even an empty one."""
    found = as_pointer(expr, value, target)
    if found.fault is value.fault:
        return found
    return Value(select(found.fault, -2, found.node), found.kind, found.scale, value.fault)


def drawn(scale: Layout, luck: Value) -> Value:
    """One of the entities that are there, or none if there are none."""
    order, count = None, literal(scale.size, INDEX)
    if scale.is_dynamic:
        _, order, starts = line_up(scale.domain, select(scale.alive, graph.const(0, INDEX), -1), 1)
        count = gather(starts, graph.const(1, INT.dtype))
    elif scale.alive is not graph.TRUE:
        cells = np.flatnonzero(scale.present(None)).astype(INDEX)
        order, count = (
            graph.table(cells, domain_of(f"cells of {scale.name}", len(cells))),
            literal(len(cells), INDEX),
        )
    place = at_most(convert(luck.node * convert(count, FLOAT.dtype), INDEX), count - 1)
    return Value(
        place if order is None else select(count > 0, gather(order, place), -1),
        pointer(scale.name),
        luck.scale,
    )


def through(expr: Expr, value: Value, index: Value, target: Layout) -> Value:
    if value.scale is not None and not target.lies_within(value.scale):
        raise ModelError(
            f"in `{expr}`, the pointer leads to {target.name}, and `{expr.args[0]}` belongs to "
            f"{value.scale.name}. Read a field of {target.name}."
        )
    there = value.at(target)
    return Value(
        gather(there.node, index.node),
        value.kind,
        index.scale,
        index.fault | (index.node < 0) | gather(there.fault, index.node),
    )


def look_up(expr: Expr, entries: Entries, index: Value) -> Value:
    values, node, fault = index.kind.values, index.node, index.fault
    if values and entries.labels:
        for value in values:
            if value not in entries.labels:
                raise ModelError(
                    f"in `{expr}`, there is no entry for {value!r}. {suggest(value, entries.labels)}"
                )
        node = index.to(Kind("category", INDEX, entries.labels)).node
    elif values and (len(values) != entries.size or expr.args[1].op == "value"):
        raise ModelError(
            f"in `{expr}`, there are {entries.size} entries for {index.kind.plural}. "
            f"Give one for each, best as a dict from those strings."
        )
    elif index.kind is FLOAT:
        raise ModelError(f"in `{expr}`, the index holds floats. Use .astype(int), or ck.interp.")
    elif not values:
        node = convert(node, INT.dtype)
        outside = (node < 0) | (node >= literal(entries.size, INT.dtype))
        if outside is graph.TRUE:
            raise ModelError(f"in `{expr}`, the index must be from 0 to {entries.size - 1}.")
        fault = fault | outside
    return Value(entries.at(node), entries.kind, index.scale, fault)


def interpolate(expr: Expr, value: Value, xs: Entries, ys: Entries) -> Value:
    if xs.size != ys.size or xs.size < 2:
        raise ModelError(
            f"in `{expr}`, there are {xs.size} xs and {ys.size} ys. Give as many of each, two or more."
        )
    (value,) = numeric(expr, [value], FLOAT)
    xs, ys = (Entries(convert(entries.node, FLOAT.dtype), FLOAT) for entries in (xs, ys))
    x, last = value.node, xs.size - 2
    # A binary search for the segment.
    low = graph.const(0, INT.dtype)
    for bit in reversed(range(last.bit_length())):
        probe = at_most(low + (1 << bit), last)
        low = select(x >= xs.at(probe), probe, low)
    x0, x1, y0, y1 = xs.at(low), xs.at(low + 1), ys.at(low), ys.at(low + 1)
    node = select(x <= x0, y0, select(x >= x1, y1, (y1 - y0) / (x1 - x0) * (x - x0) + y0))
    fault = FALSE
    if expr.args[1].op != "numbers":
        rows = graph.row(xs.node.domain)
        falls = convert((rows <= last) & (gather(xs.node, rows + 1) <= xs.node), INT.dtype)
        fault = scatter("add", falls, graph.const(0, INDEX), rows.domain, ONE) > 0
    return Value(select(is_nan(x), x, node), FLOAT, value.scale, value.fault | fault)
