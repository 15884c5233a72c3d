"""Sorting: members lined up by group and key, and rows found by id."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node, bitcast, const, convert, spread
from cwsrkit.expr.irregular import Output, host_stage
from cwsrkit.expr.types import FLOAT, INDEX, INT, Domain
from cwsrkit.host_kernels.table import view


def _line_up(arrays: Any) -> None:
    keys, groups = view(arrays, 0, np.int64)[0], view(arrays, 1, np.int32)
    ranks, order, starts = (
        view(arrays, keys + 2, np.int32),
        view(arrays, keys + 3, np.int32),
        view(arrays, keys + 4, np.int32),
    )
    count = 0
    starts[:] = 0
    for row in range(len(groups)):
        ranks[row] = -1
        if 0 <= groups[row] < len(starts) - 1:
            order[count] = row
            starts[groups[row] + 1] += 1
            count += 1
    members = order[:count].copy()
    order[count:] = 0
    for key in range(keys + 1, 1, -1):
        members = members[np.argsort(view(arrays, key, np.int64)[members], kind="mergesort")]
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    filled = starts.copy()
    for row in members:
        group = groups[row]
        order[filled[group]], ranks[row] = row, filled[group] - starts[group]
        filled[group] += 1


class Line(NamedTuple):
    """Group g's members are `order[starts[g]]` up to `order[starts[g + 1]]`. A member of none has rank -1."""

    ranks: Node
    order: Node
    starts: Node


def _sortable(key: Node) -> Node:
    if key.dtype != FLOAT:
        return convert(key, INT)
    bits = bitcast(key + 0.0, INT)
    return bits ^ ((bits >> 63) & (2**63 - 1))


def line_up(domain: Domain, group: Node, group_count: int, keys: Sequence[Node] = ()) -> Line:
    """Within a group the order is by the keys, the first foremost, and then by row."""
    args = [
        const(len(keys), INT),
        *(spread(node, domain) for node in (convert(group, INDEX), *map(_sortable, keys))),
    ]
    last = domain.size - 1
    outputs = [
        Output(INDEX, domain, Bounds(-1, last)),
        Output(INDEX, domain, Bounds(0, last)),
        Output(INDEX, Domain("starts", group_count + 1), Bounds(0, domain.size)),
    ]
    return Line(*host_stage(_line_up, args, outputs))


def _find(arrays: Any) -> None:
    ids, wanted, rows = view(arrays, 0, np.int64), view(arrays, 1, np.int64), view(arrays, 2, np.int32)
    order = np.argsort(ids)
    ascending = ids[order]
    for place in range(len(wanted)):
        found = min(np.searchsorted(ascending, wanted[place]), len(ids) - 1)
        rows[place] = order[found] if wanted[place] >= 0 and ascending[found] == wanted[place] else -1


def rows_with(ids: Node, wanted: Node) -> Node:
    """The row that has each wanted id, or -1. Negative ids stand for empty rows."""
    return host_stage(_find, [ids, wanted], [Output(INDEX, wanted.domain, Bounds(-1, ids.domain.size - 1))])[
        0
    ]
