"""More room for a population, a queue or a list of pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from cwsrkit.errors import TickError
from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import MOST_ENTITIES, Array
from cwsrkit.model.declarations import (
    FieldDeclaration,
)
from cwsrkit.model.memory import Need
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import lower
from cwsrkit.program.program import State
from cwsrkit.route.memory import free_memory
from cwsrkit.runtime.moment import Moment

# What a row costs while a tick runs: copies of its columns, and the values worked out beside them.
_COPIES, _WORKING_BYTES, SMALL_ROWS = 8, 96, 1 << 16


def widened(values: Array, shape: tuple[int, ...], is_field: bool) -> Array:
    if values.shape == shape:
        return values
    return np.pad(
        values,
        [(0, new - old) for old, new in zip(values.shape, shape, strict=True)],
        "edge" if is_field else "constant",
    )


def grown(
    moment: Moment, needs: Sequence[Need], free_bytes: Callable[[], int] = free_memory
) -> Moment | None:
    """The same moment with more room, if one of these needs is not met."""
    lowered, state = moment
    if not needs:
        return None
    wanted = [
        (need, int(rows))
        for need, rows in zip(needs, evaluate([need.rows for need in needs], state), strict=True)
        if rows > need.capacity
    ]
    if not wanted:
        return None
    capacities = dict(lowered.capacities)
    for need, rows in wanted:
        # Powers of two, so that worlds which grow differently still share their kernels.
        capacities[need.owner] = room = max(
            min(1 << (rows * 5 // 4).bit_length(), MOST_ENTITIES), capacities.get(need.owner, 0)
        )
        row_bytes = sum(
            node.dtype.itemsize for node in lowered.plain.updates.values() if node.domain.name == need.owner
        )
        if rows > MOST_ENTITIES or (
            room > SMALL_ROWS and room * (row_bytes * _COPIES + _WORKING_BYTES) > free_bytes()
        ):
            raise TickError(
                f"at {lowered.clock.describe(state.tick)}, {need.owner} would grow to {rows:,} rows, and "
                "there is no "
                f"memory for that. Limit what makes it grow. The world is still at tick {state.tick}.",
                state.tick,
            )
    larger, columns = lower(lowered.catalogue, capacities), {**state.fixed, **state.moving}
    shapes = {name: shape_of(node) for name, node in larger.plain.updates.items()}
    shapes |= {
        item.name: larger.reader.layout(item.scale).domain.shape
        for item in larger.catalogue.all(FieldDeclaration)
    }
    columns |= {
        name: widened(columns[name], shape, name in larger.quantities) for name, shape in shapes.items()
    }
    return Moment(
        larger, State(state.tick, {name: columns.pop(name) for name in larger.plain.updates}, columns)
    )
