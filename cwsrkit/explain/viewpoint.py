"""One entity at one tick, from which `why` looks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import Node
from cwsrkit.fields.kinds import Kind
from cwsrkit.fields.layout import Layout, describe_entity
from cwsrkit.model.values import Value
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import State
from cwsrkit.runtime.culprits import at_row


def one_row(lowered: Lowered, scale: Layout, selection: Mapping[str, Any], subject: str) -> int:
    """The entity of `scale` that is selected, or that holds the finer one that is."""
    finer = [lowered.reader.layout(name) for name in selection]
    chooser = max(
        (other for other in finer if other.lies_within(scale)), key=lambda s: len(s.lineage), default=scale
    )
    rows = np.unique(chooser.rows_in(scale)[chooser.select(selection)])
    if len(rows) != 1:
        example = describe_entity(scale.entity(int(rows[0]) if len(rows) else 0)).removeprefix(" at ")
        raise ModelError(
            f"{subject} concerns each of {scale.name}, and {len(rows):,} are selected. Name one: {example}."
        )
    return int(rows[0])


@dataclass(frozen=True)
class Viewpoint:
    lowered: Lowered
    state: State
    scale: Layout
    row: int

    @property
    def entity(self) -> dict[str, Any]:
        return self.scale.entity(self.row)

    @property
    def place(self) -> str:
        when = self.lowered.clock.describe(self.state.tick)
        return f"{describe_entity(self.entity)}, {when}" if self.entity else f" at {when}"

    def at(self, coarser: Layout) -> Viewpoint:
        return Viewpoint(self.lowered, self.state, coarser, int(self.scale.rows_in(coarser)[self.row]))

    def moved(self, scale: Layout, row: int) -> Viewpoint:
        return Viewpoint(self.lowered, self.state, scale, row)

    def read(self, *nodes: Node) -> list[Any]:
        return at_row(list(nodes), self.state, self.row)

    def value(self, value: Value) -> Any:
        """As users know it. It is NaN if it is missing."""
        found, fault = self.at(value.scale or self.scale).read(value.node, value.fault)
        return float("nan") if fault else self.spelled(value.kind, found)

    def field(self, name: str) -> Any:
        """NaN if this tick's model does not have it."""
        if name not in self.lowered.quantities:
            return float("nan")
        value = self.lowered.reader.named(name)
        return self.moved(value.scale or self.scale, self.row).value(value)

    def spelled(self, kind: Kind, stored: Any) -> Any:
        return self.lowered.reader.shown(kind, np.array(stored)).item()
