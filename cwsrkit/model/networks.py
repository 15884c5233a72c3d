"""Networks: edges are a scale, with two pointers to its nodes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.model.declarations import Edges
from cwsrkit.model.engines import flag
from cwsrkit.model.expression import Expr, as_expr
from cwsrkit.model.scale import Scale, scale_declaration
from cwsrkit.model.spaces import Around, Neighbours
from cwsrkit.tables.reading import is_path, read_table

if TYPE_CHECKING:
    from cwsrkit.model.model import Model

ENDS = ("source", "target")


class End(NamedTuple):
    of: str
    end: str


class Path(NamedTuple):
    of: str
    answer: str


def _edges_in_file(path: Any, nodes: pd.Index | None) -> Any:
    edges = read_table(path, index=False)
    if not isinstance(edges, pd.DataFrame):
        return edges
    # pandas saves its row numbers in a first column with no name.
    edges = edges.drop(columns="", errors="ignore")
    if nodes is not None and edges.columns[:2].isin(nodes).all():
        raise ModelError(
            f"the first row of its file, {', '.join(edges.columns[:2])}, is an edge and not a header. "
            "Put a row with source and target above it."
        )
    return edges


def edge_table(edges: Any) -> pd.DataFrame:
    """`source`, `target` and any other columns, from pairs, a DataFrame or a networkx graph."""
    if hasattr(edges, "is_directed"):
        listed = list(edges.edges(data=True))
        table = pd.DataFrame([data for _, _, data in listed], index=range(len(listed)))
        return table.assign(source=[edge[0] for edge in listed], target=[edge[1] for edge in listed])
    if isinstance(edges, pd.DataFrame):
        named = {str(column).strip().casefold(): column for column in edges.columns}
        ends = [named[end] for end in ENDS] if set(ENDS) <= set(named) else list(edges.columns[:2])
        if len(ends) == 2:
            return (
                edges.dropna(how="all")
                .rename(columns=dict(zip(ends, ENDS, strict=True)))
                .reset_index(drop=True)
            )
    elif isinstance(edges, np.ndarray | list | tuple) and not len(edges):
        return pd.DataFrame(np.zeros((0, 2), int), columns=ENDS)
    elif isinstance(edges, np.ndarray) and edges.shape[1:] == (2,):
        return pd.DataFrame(edges, columns=ENDS)
    elif isinstance(edges, list | tuple) and all(
        isinstance(edge, list | tuple) and len(edge) == 2 for edge in edges
    ):
        return pd.DataFrame(list(edges), columns=ENDS)
    raise ModelError(
        "its edges must be pairs of nodes, a table with source and target columns, or a networkx graph."
    )


class Network(Scale, Neighbours):
    """Both the scale of the edges and each node's neighbours, as `Scale.network` returns it.

    It has the methods of a `Scale`, which declare fields of the edges and spawn or remove them, and those of
    `Neighbours`. In a directed network, a node's neighbours are those that it points to. Inside its
    aggregates, a field of the edges is that of the edge to the neighbour.
    """

    def __init__(self, model: Model, name: str, nodes: str) -> None:
        Scale.__init__(self, model, name)
        Neighbours.__init__(self, Around("", nodes, "out", by=name))

    @property
    def source(self) -> Expr:
        """A pointer from each edge to the node where it starts.

        A rule that uses `source` or `target` on an undirected network sees each edge both ways.
        """
        return Expr("end", attr=End(self.name, "source"))

    @property
    def target(self) -> Expr:
        """A pointer from each edge to the node where it ends."""
        return Expr("end", attr=End(self.name, "target"))

    @property
    def incoming(self) -> Neighbours:
        """The nodes that point to each node."""
        return Neighbours(self._space._replace(space="in"))

    def random(self, where: Any = None, *, of: Any = None, name: str | None = None) -> Expr:  # type: ignore[override]
        """A pointer to a neighbouring node, not to an edge. See `Neighbours.random`."""
        return Neighbours.random(self, where, of=of, name=name)

    def _path(self, answer: str, to: Any, cost: Any) -> Expr:
        return Expr("path", as_expr(to), 1.0 if cost is None else cost, attr=Path(self.name, answer))

    def distance(self, to: Any, cost: Any = None) -> Expr:
        """The length of the shortest way from each node to the nearest goal, or inf if there is none.

        `to` is a label, or a condition on the nodes. `cost` is a value of the edges, 1 by default. An edge
        whose cost is negative, infinite or NaN is closed.
        """
        return self._path("distance", to, cost)

    def next_hop(self, to: Any, cost: Any = None) -> Expr:
        """A pointer to the next node on a shortest way. It is None at a goal, and with no way there."""
        return self._path("next_hop", to, cost)


def declare_network(nodes: Scale, name: str, edges: Any, directed: bool | None) -> Network:
    edges = _edges_in_file(edges, nodes.labels) if is_path(edges) else edges
    model, table = nodes.model, edge_table(edges)
    directed = (
        hasattr(edges, "is_directed") and edges.is_directed()
        if directed is None
        else flag(directed, "directed=")
    )
    if hasattr(edges, "is_directed") and directed and not edges.is_directed():
        table = edge_table(edges.to_directed())
    declared = scale_declaration(name, nodes.level, len(table), None)
    model._declare(replace(declared, network=Edges(nodes.name, bool(directed))))
    network = Network(model, name, nodes.name)
    for end in ENDS:
        network.ref(end, nodes, table[end].to_numpy())
    for column in table.columns.drop(list(ENDS)):
        network.field(str(column), table[column])
    return network
