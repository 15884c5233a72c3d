"""How the simulated observations move with the parameters, by JAX's automatic differentiation."""

from __future__ import annotations

import numpy as np

from cwsrkit.experiment.objective import Objective
from cwsrkit.experiment.smoothness import Path, reached_from
from cwsrkit.expr.graph import Node
from cwsrkit.expr.substitution import substituted
from cwsrkit.expr.types import Array
from cwsrkit.jax_kernels.slopes import SlopeKernel
from cwsrkit.program.program import Program
from cwsrkit.runtime.first_values import first_nodes


class Gradients:
    """Only what leads to the observations is differentiated. The objective's own runs make the checks."""

    def __init__(self, objective: Objective, path: Path) -> None:
        self._objective, self._setup, self._free = objective, objective.task.now, list(objective.space.places)
        lowered, needed, moved = self._setup.lowered, path.columns, reached_from(path, self._free)[0]
        firsts: dict[str, Node] = {}
        for name, node in first_nodes(lowered).items():
            if node in moved:
                (firsts[name],) = substituted([node], firsts)
        updates = {name: node for name, node in lowered.plain.updates.items() if name in needed}
        program = Program(updates, (), tuple(item.node for item in self._setup.measures))
        self._kernel = SlopeKernel(program, firsts, objective.task.span)

    def __call__(self, point: Array) -> Array:
        """Of the mean over the seeds, as (observation, parameter)."""
        objective, total = self._objective, np.zeros(())
        columns = objective.columns(point[None])
        for run in range(len(objective.seeds)):
            state = self._setup.origin(columns, run).state
            total = total + objective.picked(self._kernel({**state.fixed, **state.moving}, self._free))
        return total.T / len(objective.seeds)
