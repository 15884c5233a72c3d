"""Packing: the chosen rows of several sets of columns, one set after another, in one set."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cwsrkit.expr.bounds import Bounds, either
from cwsrkit.expr.graph import Node, convert, spread, table
from cwsrkit.expr.irregular import Output, host_stage
from cwsrkit.expr.types import INDEX, INT, Domain, domain_of
from cwsrkit.host_kernels.table import view


def _copy(source: Any, target: Any, rows: Any, first: int, end: int) -> None:
    for place in range(first, end):
        target[place] = source[rows[place]]


def _pack(arrays: Any) -> None:
    plan = view(arrays, 0, np.int64)
    sets, columns = plan[0], len(plan) - 1
    outputs = 1 + sets * (columns + 1)
    rows = view(arrays, outputs + 1, np.int32)
    room, count = len(rows) - 1, 0
    for number in range(sets):
        first, start = 1 + number * (columns + 1), min(count, room)
        times = view(arrays, first, np.int32)
        for row in range(len(times)):
            # Writing every row and advancing past the chosen ones needs no branch.
            rows[min(count, room)] = row
            if times[row] > 1:
                rows[min(count, room) : min(count + int(times[row]), room)] = row
            count += max(int(times[row]), 0)
        for column in range(columns):
            source, target, end = first + 1 + column, outputs + 2 + column, min(count, room)
            if plan[1 + column] == 8:
                _copy(view(arrays, source, np.int64), view(arrays, target, np.int64), rows, start, end)
            elif plan[1 + column] == 4:
                _copy(view(arrays, source, np.int32), view(arrays, target, np.int32), rows, start, end)
            else:
                _copy(view(arrays, source, np.int8), view(arrays, target, np.int8), rows, start, end)
    view(arrays, outputs, np.int64)[0] = count
    for column in range(columns):
        if plan[1 + column] == 8:
            view(arrays, outputs + 2 + column, np.int64)[count:] = 0
        elif plan[1 + column] == 4:
            view(arrays, outputs + 2 + column, np.int32)[count:] = 0
        else:
            view(arrays, outputs + 2 + column, np.int8)[count:] = 0


def pack(sets: Sequence[tuple[Domain, Node, Sequence[Node]]], target: Domain) -> tuple[Node, list[Node]]:
    """Each set is a domain, which rows to take (or how often), and its columns. Gives how many were chosen,
    and the columns.

    The rows after them are zero. If the count is more than `target` holds, the rest are lost.
    """
    dtypes = [column.dtype for column in sets[0][2]]
    plan = np.array([len(sets), *(dtype.itemsize for dtype in dtypes)], INT)
    args = [table(plan, domain_of("plan", len(plan)))]
    args += [
        spread(node, domain)
        for domain, chosen, columns in sets
        for node in (convert(chosen, INDEX), *columns)
    ]
    outputs = [
        Output(INT, domain_of("", 1), Bounds(0, 2**62)),
        Output(INDEX, Domain("rows", target.size + 1)),
    ]
    for place, dtype in enumerate(dtypes):
        bounds = Bounds(dtype.type(0).item(), dtype.type(0).item())
        for _, _, columns in sets:
            bounds = either(bounds, columns[place].bounds)
        outputs.append(Output(dtype, target, bounds))
    count, _, *columns = host_stage(_pack, args, outputs)
    return count, columns
