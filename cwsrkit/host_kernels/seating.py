"""Places drawn without replacement."""

from __future__ import annotations

from typing import Any

import numpy as np

from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node, at_least, at_most, spread
from cwsrkit.expr.irregular import Output, host_stage
from cwsrkit.expr.types import INDEX, Domain
from cwsrkit.host_kernels.table import view


def _seat(arrays: Any) -> None:
    """The free places are kept in a Fenwick tree, so that finding the k-th takes a few steps."""
    places, present, luck = view(arrays, 0, np.int64), view(arrays, 1, np.uint8), view(arrays, 2, np.float64)
    seats, size = view(arrays, 3, np.int32), 1
    while size < len(places):
        size *= 2
    tree = np.zeros(size + 1, np.int64)
    for node in range(1, size + 1):
        tree[node] += places[node - 1] if node <= len(places) else 0
        if node < size:
            tree[node + (node & -node)] += tree[node]
    for row in range(len(seats)):
        seats[row] = -1
        if present[row] and tree[size] > 0:
            wanted, target, step = min(int(luck[row] * tree[size]), tree[size] - 1), 0, size // 2
            tree[size] -= 1
            while step:
                before = tree[target + step]
                is_beyond = int(wanted >= before)
                tree[target + step] = before - 1 + is_beyond
                wanted, target, step = wanted - before * is_beyond, target + step * is_beyond, step // 2
            seats[row] = target


def seated(owners: Domain, present: Node, luck: Node, targets: Domain, places: Node) -> Node:
    """A row of `targets` for each owner in turn, or -1 once all places are taken. Each place is as likely."""
    args = [
        spread(at_most(at_least(places, 0), 2**31), targets),
        spread(present, owners),
        spread(luck, owners),
    ]
    return host_stage(_seat, args, [Output(INDEX, owners, Bounds(-1, targets.size - 1))])[0]
