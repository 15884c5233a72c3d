"""Shortest paths to the nearest goal, by Dijkstra's algorithm."""

from __future__ import annotations

import heapq
import math
from typing import Any

import numpy as np

from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node, select, spread
from cwsrkit.expr.irregular import Output, host_stage
from cwsrkit.expr.types import FLOAT, INDEX, Domain
from cwsrkit.host_kernels.sorting import line_up
from cwsrkit.host_kernels.table import view


def _search(arrays: Any) -> None:
    goals, order, starts = view(arrays, 0, np.uint8), view(arrays, 1, np.int32), view(arrays, 2, np.int32)
    sources, costs = view(arrays, 3, np.int32), view(arrays, 4, np.float64)
    distances, hops = view(arrays, 5, np.float64), view(arrays, 6, np.int32)
    distances[:], hops[:] = np.inf, -1
    heap = [(0.0, node) for node in range(len(goals)) if goals[node]]
    for _, node in heap:
        distances[node] = 0.0
    while len(heap):
        distance, node = heapq.heappop(heap)
        if distance > distances[node]:
            continue
        for arc in order[starts[node] : starts[node + 1]]:
            source, further = sources[arc] + 0, distance + costs[arc]
            if 0 <= source < len(goals) and further < distances[source]:
                distances[source], hops[source] = further, node
                heapq.heappush(heap, (further, source))


def shortest_paths(
    nodes: Domain, goals: Node, arcs: Domain, usable: Node, source: Node, target: Node, cost: Node
) -> list[Node]:
    """Each node's distance (infinite if there is no way), and the row of its next node (-1 if none)."""
    # A negative cost could loop for ever.
    arriving = line_up(arcs, select(usable & (cost >= 0), target, -1), nodes.size)
    args = [spread(goals, nodes), arriving.order, arriving.starts, spread(source, arcs), spread(cost, arcs)]
    outputs = [Output(FLOAT, nodes, Bounds(0.0, math.inf)), Output(INDEX, nodes, Bounds(-1, nodes.size - 1))]
    return host_stage(_search, args, outputs)
