"""What aggregates over neighbours, shifts and shortest paths mean, in primitives."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr import graph
from cwsrkit.expr.graph import FALSE, TICK, Node, any_of, at_most, convert, gather, postorder, select
from cwsrkit.expr.random import Luck
from cwsrkit.expr.shifts import shifted
from cwsrkit.expr.types import INDEX, ONE
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, pointer
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.fields.reach import Reach
from cwsrkit.host_kernels.paths import shortest_paths
from cwsrkit.host_kernels.sorting import line_up
from cwsrkit.model import pairs as spaces
from cwsrkit.model.aggregates import Members, folded, roles
from cwsrkit.model.declarations import ScaleDeclaration
from cwsrkit.model.draws import draw
from cwsrkit.model.expression import Expr
from cwsrkit.model.lookups import as_pointer
from cwsrkit.model.pairs import Pairs
from cwsrkit.model.values import Value, alike, choose, numeric, truth

if TYPE_CHECKING:
    from cwsrkit.model.reader import Reader

# The operands that are read at each pair, and those that say where entities are.
AT_PAIRS = ("value", "where", "weights", "luck")
SETTINGS = ("x", "y", "radius", "width", "height")
# Stands for the scale of a draw that is made for each pair.
PAIR = Layout("pairs of neighbours", "micro", None)


def _varying(reader: Reader, roots: list[Expr], edges: Layout | None) -> set[Expr]:
    """The parts that differ from pair to pair, and not only from neighbour to neighbour."""
    varying: set[Expr] = set()
    for expr in postorder(roots, lambda expr: () if expr.op == "own" else reader.own_operands(expr)):
        operands = () if expr.op == "own" else reader.own_operands(expr)
        if (
            expr.op == "own"
            or (expr.op == "draw" and expr.attr.per is None)
            or any(arg in varying for arg in operands)
            or edges
            and not operands
            and (scale := reader.mentioned_scale([expr]))
            and edges in scale.lineage
        ):
            varying.add(expr)
    return varying


def _at_pairs(reader: Reader, root: Expr, varying: set[Expr], pairs: Pairs) -> Value:
    scale, members = pairs.reach.groups, pairs.reach.members

    def moved(value: Value, move: Callable[[Node], Node]) -> Value:
        node, fault = (x if x.domain is ONE else move(x) for x in (value.node, value.fault))
        return Value(node, value.kind, members, fault)

    def operands(expr: Expr) -> list[Expr]:
        return list(reader.own_operands(expr)) if expr in varying and expr.op != "own" else []

    values: dict[Expr, Value] = {}
    for expr in postorder([root], operands):
        given = [values[arg] for arg in operands(expr)]
        if expr.op == "own":
            values[expr] = moved(reader.within(expr.args[0], scale), pairs.reach.down)
        elif expr not in varying:
            values[expr] = moved(reader.within(expr, scale), pairs.other)
        elif expr.op == "draw" and expr.attr.per is None:
            values[expr] = draw(expr, given, Luck(reader.draw_name(expr), TICK, pairs.ids()), members)
        elif not given:
            value = reader.value(expr)
            assert pairs.edge is not None and value.scale is not None
            values[expr] = moved(
                value, functools.partial(lambda edge, own, x: edge(x, own), pairs.edge, value.scale)
            )
        elif expr.op == "draw":
            raise ModelError(
                f"`{expr}` has per=, and its parameters differ from pair to pair. Leave per= out."
            )
        else:
            read = (
                [reader.value(expr.args[0])]
                if expr.op == "index" and not reader.is_array(expr.args[0])
                else []
            )
            values[expr] = reader.combined(expr, [*read, *given])
    return values[root].at(members)


def _random(reader: Reader, expr: Expr, batches: list[Members], space: list[Pairs]) -> Value:
    parts, reach = roles(expr), space[0].reach
    scale, turn = reach.groups, reader.value(parts["turn"])
    wheres = [truth(parts["where"], batch.parts["where"]) for batch in batches]
    included = [batch.present & where.node for batch, where in zip(batches, wheres, strict=True)]
    fault = reach.any(
        any_of(batch.present & where.fault for batch, where in zip(batches, wheres, strict=True))
    )
    centre = as_pointer(parts["centre"], reader.value(parts["centre"]), scale) if "centre" in parts else None
    asker = finest([centre.scale if centre else scale, turn.scale])
    centre = centre and centre.at(asker)

    def seen(x: Node) -> Node:
        return gather(x, centre.node) if centre else (asker or scale).down(x, scale)

    def pick(count: Node) -> Node:
        return at_most(convert(turn.at(asker).node * convert(count, FLOAT.dtype), INDEX), count - 1)

    if reach.is_self:
        counted = [convert(seen(where), INDEX) for where in included]
        left, row = pick(functools.reduce(operator.add, counted)), graph.const(-1, INDEX)
        for batch, count in zip(batches, counted, strict=True):
            row, left = select(left.eq(0) & (count > 0), seen(batch.rows()), row), left - count
    else:
        line = line_up(reach.members.domain, select(included[0], reach.rows, -1), scale.size)
        here = centre.node if centre else seen(convert(graph.row(scale.domain), INDEX))
        first = gather(line.starts, here)
        count = gather(line.starts, here + 1) - first
        row = select(count > 0, gather(batches[0].rows(), gather(line.order, first + pick(count))), -1)
    row = select(centre.node < 0, -1, row) if centre else row
    return Value(row, pointer(scale.name), asker, seen(fault) | (centre.fault if centre else FALSE))


def around(reader: Reader, expr: Expr) -> Value:
    attr, parts = expr.attr, roles(expr)
    scale, edges = reader.layout(attr.of), reader.layout(attr.by) if attr.by else None
    settings = {role: parts[role] for role in SETTINGS if role in parts}
    key = attr.of, attr.space, attr.by, attr.radius, attr.diagonal, *map(id, settings.values())
    if key not in reader.spaces:
        if attr.space == "grid":
            found = spaces.on_grid(scale, attr.radius, attr.diagonal)
        else:
            found = [
                spaces.in_network(reader, attr.by, attr.space == "in")
                if edges
                else spaces.near(reader, scale, settings)
            ]
        reader.spaces[key] = found, settings
    space = reader.spaces[key][0]
    at_pairs = {role: parts[role] for role in AT_PAIRS if role in parts}
    varying = _varying(reader, list(at_pairs.values()), edges)
    batches = [
        Members(
            {role: _at_pairs(reader, part, varying, pairs) for role, part in at_pairs.items()},
            pairs.present,
            pairs.rows,
        )
        for pairs in space
    ]
    if attr.function == "random":
        return _random(reader, expr, batches, space)
    return folded(
        expr, batches, space[0].reach, scale, reader.value(parts["empty"]) if "empty" in parts else None
    )


def shift(expr: Expr, value: Value, fill: Value) -> Value:
    scale = value.scale
    if scale is None or scale.grid is None:
        raise ModelError(f"`{expr}` shifts a value that is not on a grid. Shift a field of a ck.Grid scale.")
    if expr.args[1].op == "value" and fill.node.bounds == (0, 0, False) and not fill.kind.values:
        # The usual fill of 0 suits every kind: it is False, a category's first value, or no pointer.
        fill = Value(graph.const(-1 if value.kind.target else 0, value.kind.dtype), value.kind)
    if fill.scale is not None and not scale.lies_within(fill.scale):
        raise ModelError(f"in `{expr}`, fill= must be one value for each cell.")
    by = scale.grid.shift(*expr.attr)
    node, fault, inside = (
        shifted(x, scale.domain, by) for x in (value.node, value.fault, spaces.grid_cells(scale))
    )
    moved, fill = alike(expr, Value(node, value.kind, scale, fault), fill.at(scale))
    is_zero = graph.is_number(fill.node) and not any(fill.node.attr.tobytes())
    return (
        moved
        if is_zero and scale.alive is graph.TRUE and moved.kind == value.kind
        else choose(Value(inside, BOOL, scale), moved, fill)
    )


def coordinate(scale: Layout, axis: int) -> Value:
    if scale.grid is None:
        raise ModelError(
            f"{scale.name} is not a grid, so it has no y or x. Declare it with ck.Grid(rows, columns)."
        )
    labels = scale.grid.axes[axis]
    line = np.asarray(labels) if labels.dtype.kind in "if" else np.arange(len(labels))
    kind = FLOAT if line.dtype.kind == "f" else INT
    cells = np.broadcast_to(
        line.astype(kind.dtype)[:, None] if axis == 0 else line.astype(kind.dtype), scale.shape
    )
    return Value(graph.table(cells, scale.domain), kind, scale)


def path(reader: Reader, expr: Expr) -> Value:
    name, (to, cost) = expr.attr.of, expr.args
    network = reader.catalogue.find(name, ScaleDeclaration).network
    assert network is not None
    nodes, arcs, goal = (
        reader.layout(network.nodes),
        reader.arcs(name),
        reader.within(to, reader.layout(network.nodes)),
    )
    if goal.kind is not BOOL:
        place = as_pointer(to, reader.value(to), nodes)
        if place.scale is not None and place.scale.size > 1:
            raise ModelError(
                f"in `{expr}`, to= must be one node or a condition on the nodes, and `{to}` is many."
            )
        goal = Value(convert(graph.row(nodes.domain), INDEX).eq(place.node) & ~place.fault, BOOL, nodes)
    (length,) = numeric(cost, [reader.within(cost, arcs)], FLOAT)
    source, target = (spaces.end_of(reader, name, end) for end in ("source", "target"))
    distance, hop = shortest_paths(
        nodes.domain,
        goal.node & nodes.alive,
        arcs.domain,
        arcs.alive & ~length.fault,
        source,
        target,
        length.node,
    )
    fault = Reach(nodes, WHOLE).any(goal.fault & nodes.alive)
    return (
        Value(distance, FLOAT, nodes, fault)
        if expr.attr.answer == "distance"
        else Value(hop, pointer(nodes.name), nodes, fault)
    )
