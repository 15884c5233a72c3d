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
from cwsrkit.model.declarations import ScaleDeclaration
from cwsrkit.model.values import Value
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import State
from cwsrkit.runtime.culprits import at_row
from cwsrkit.runtime.moment import Moment


def one_row(moment: Moment, scale: Layout, selection: Mapping[str, Any], subject: str) -> int:
    """The entity of `scale` that is selected, or that holds the finer one that is."""
    lowered, state = moment
    if scale.doubled and scale.parent:
        backwards = selection.get("backwards", False)
        return 2 * one_row(
            moment, scale.parent, {k: v for k, v in selection.items() if k != "backwards"}, subject
        ) + bool(backwards)
    named = [
        lowered.reader.layout(name)
        for name in selection
        if isinstance(lowered.catalogue.declarations.get(name), ScaleDeclaration)
    ]
    chooser = max(
        (other for other in named if other.lies_within(scale)),
        key=lambda other: len(other.lineage),
        default=scale,
    )
    rows = np.unique(chooser.rows_in(scale, state)[chooser.select(selection, state)])
    if len(rows) != 1:
        living = rows if len(rows) else np.flatnonzero(scale.present(state))
        advice = (
            f"Name one:{describe_entity(scale.entity(int(living[0]), state)).removeprefix(' at')}"
            if len(living)
            else "There are none at this tick"
        )
        raise ModelError(
            f"{subject} concerns each of {scale.name}, and {len(rows):,} are selected. {advice}."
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
        return self.scale.entity(self.row, self.state)

    @property
    def place(self) -> str:
        when = self.lowered.clock.describe(self.state.tick)
        return f"{describe_entity(self.entity)}, {when}" if self.entity else f" at {when}"

    def at(self, coarser: Layout) -> Viewpoint:
        return Viewpoint(
            self.lowered, self.state, coarser, int(self.scale.rows_in(coarser, self.state)[self.row])
        )

    def moved(self, scale: Layout, row: int) -> Viewpoint:
        return Viewpoint(self.lowered, self.state, scale, row)

    def read(self, *nodes: Node) -> list[Any]:
        return at_row(list(nodes), self.state, self.row)

    def value(self, value: Value) -> Any:
        """As users know it. It is NaN if it is missing."""
        found, fault = self.at(value.scale or self.scale).read(value.node, value.fault)
        return float("nan") if fault else self.spelled(value.kind, found)

    def field(self, name: str) -> Any:
        """NaN if this tick's model does not have it, or the entity is not there."""
        if name not in self.lowered.quantities:
            return float("nan")
        value = self.lowered.reader.named(name)
        scale = value.scale or self.scale
        is_there = self.row < scale.size and scale.present(self.state)[self.row]
        return self.moved(scale, self.row).value(value) if is_there else float("nan")

    def spelled(self, kind: Kind, stored: Any) -> Any:
        if kind.target and stored < 0:
            return None
        return self.lowered.reader.shown(kind, np.array(stored), self.state).item()
