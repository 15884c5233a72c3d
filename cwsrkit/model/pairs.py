"""Each space as pairs of an entity and a neighbour."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr import graph
from cwsrkit.expr.graph import TRUE, Node, convert, gather, not_finite, select
from cwsrkit.expr.shifts import shifted
from cwsrkit.expr.types import INDEX, INT, Array
from cwsrkit.fields.kinds import FLOAT
from cwsrkit.fields.layout import Layout
from cwsrkit.fields.reach import Reach
from cwsrkit.host_kernels.nearness import near_pairs
from cwsrkit.model.declarations import FieldDeclaration, ScaleDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.memory import Need
from cwsrkit.model.values import numeric

if TYPE_CHECKING:
    from cwsrkit.model.reader import Reader

_PAIRS_FOR_EACH = 8


class Pairs(NamedTuple):
    """The members of `reach` are pairs, and its groups their owners.

    `other` reads a value of the entities at the neighbour, and `edge` one of a network's edges at the pair.
    """

    reach: Reach
    present: Node
    other: Callable[[Node], Node]
    rows: Callable[[], Node]
    ids: Callable[[], Node]
    edge: Callable[[Node, Layout], Node] | None = None


def grid_cells(scale: Layout) -> Node:
    """Which cells exist, as an array that can be shifted."""
    return (
        graph.table(np.ones(scale.size, bool), scale.domain)
        if scale.alive is TRUE and not (scale.grid and scale.grid.wrap)
        else scale.alive
    )


def on_grid(scale: Layout, radius: int, diagonal: bool) -> list[Pairs]:
    grid, cells = scale.grid, grid_cells(scale)
    if grid is None:
        raise ModelError(
            f"{scale.name} is not a grid. Declare it with ck.Grid(rows, columns), or use a network or near."
        )
    numbers = graph.table(np.arange(scale.size, dtype=INDEX), scale.domain)

    def towards(place: int, y: int, x: int) -> Pairs:
        def other(node: Node) -> Node:
            return shifted(node, scale.domain, grid.shift(-y, -x))

        return Pairs(
            Reach(scale, scale), other(cells), other, lambda: other(numbers), lambda: scale.ids * 1024 + place
        )

    batches = [towards(place, *offset) for place, offset in enumerate(grid.offsets(radius, diagonal))]
    return batches or [towards(0, 0, 0)._replace(present=graph.FALSE)]


def end_of(reader: Reader, network: str, end: str) -> Node:
    """Over `reader.arcs(network)`."""
    arcs, edges = reader.arcs(network), reader.layout(network)
    this, that = (
        arcs.down(reader.named(f"{network}.{name}").node, edges)
        for name in (end, "source" if end == "target" else "target")
    )
    return this if arcs is edges else select((graph.row(arcs.domain) & 1).eq(0), this, that)


def fixed_ends(reader: Reader, name: str, nodes: Layout, ends: Sequence[str]) -> list[Array] | None:
    """The rows at these ends of each edge, if the network never changes."""
    fields = [reader.catalogue.find(f"{name}.{end}", FieldDeclaration) for end in ends]
    if reader.layout(name).is_dynamic or any(field.name in reader.catalogue.written for field in fields):
        return None
    return [nodes.rows_of(field.first).astype(INDEX) for field in fields]


def by_owner(owners: Array, edges: Array) -> tuple[Array, Array]:
    """Some edges and their owners, sorted by owner and then by edge."""
    # NumPy sorts plain numbers in vectors, several times faster than it finds a stable order.
    keys = np.sort(owners[edges].astype(INT) << 32 | edges)
    return (keys >> 32).astype(INDEX), (keys & 0xFFFFFFFF).astype(INDEX)


def _lined_up(reader: Reader, name: str, nodes: Layout, ends: tuple[str, str]) -> Pairs | None:
    """A network that never changes is sorted once, so that each node's pairs lie together."""
    arcs, edges = reader.arcs(name), reader.layout(name)
    if (rows_at := fixed_ends(reader, name, nodes, ends)) is None:
        return None
    owners, others = rows_at
    if arcs is not edges:
        owners, others = np.stack([owners, others], 1).ravel(), np.stack([others, owners], 1).ravel()
    kept = np.flatnonzero(owners != others)
    if len(kept) < 2:
        return None
    owners, order = by_owner(owners, kept)
    pairs = Layout(f"pairs of {name} from {ends[0]}", "micro", pd.RangeIndex(len(order)), nodes, owners)
    rows, arc = graph.table(others[order], pairs.domain), graph.table(order, pairs.domain)

    def edge(node: Node, scale: Layout) -> Node:
        return gather(node, arc if scale is arcs else arc >> 1)

    return Pairs(
        Reach(pairs, nodes),
        TRUE,
        lambda node: gather(node, rows),
        lambda: rows,
        lambda: convert(arc, INT),
        edge,
    )


def in_network(reader: Reader, name: str, incoming: bool) -> Pairs:
    network = reader.catalogue.find(name, ScaleDeclaration).network
    if network is None:
        raise ModelError(f"{name} is no longer a network. Declare it again with scale.network(...).")
    nodes, arcs = reader.layout(network.nodes), reader.arcs(name)
    ends = ("target", "source") if incoming and network.directed else ("source", "target")
    owners, others = (end_of(reader, name, end) for end in ends)
    present = arcs.alive & ~owners.eq(others)
    changing = Pairs(
        Reach(arcs, nodes, owners),
        present,
        lambda node: gather(node, others),
        lambda: others,
        lambda: arcs.ids,
        arcs.down,
    )
    return _lined_up(reader, name, nodes, ends) or changing


def near(reader: Reader, scale: Layout, settings: dict[str, Expr]) -> Pairs:
    places = [numeric(settings[axis], [reader.within(settings[axis], scale)], FLOAT)[0] for axis in "xy"]
    radius, width, height = (
        convert(reader.setting(settings[what], f"{what}=", lambda x: x >= 0, "0 or more"), FLOAT.dtype)
        for what in ("radius", "width", "height")
    )
    owner = f"the pairs of {scale.name} near ({settings['x']}, {settings['y']}) within {settings['radius']}"
    capacity = reader.capacities.get(owner, _PAIRS_FOR_EACH * scale.size)
    pairs = Layout(owner, "micro", pd.RangeIndex(capacity))
    present = scale.alive & ~graph.any_of(place.fault | not_finite(place.node) for place in places)
    count, owners, others = near_pairs(
        scale.domain, present, places[0].node, places[1].node, (radius, width, height), pairs.domain
    )
    reader.needs[count] = Need(owner, capacity, count)

    def ids() -> Node:
        return (gather(scale.ids, owners) << 32) ^ gather(scale.ids, others)

    return Pairs(
        Reach(pairs, scale, owners), owners >= 0, lambda node: gather(node, others), lambda: others, ids
    )
