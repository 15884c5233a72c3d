"""A Program, and the state that it steps."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cwsrkit.expr.graph import FALSE, Node, ordered
from cwsrkit.expr.irregular import Generated
from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import Array


@dataclass(frozen=True, eq=False)
class Program:
    """One tick. Every node reads the committed state.

    The tick is not taken if `stop`, or any of `checks`, is true in any row. Otherwise `updates` are
    the new columns, and `probes` are recorded if they are due.
    """

    updates: Mapping[str, Node]
    checks: tuple[Node, ...]
    probes: tuple[Node, ...] = ()
    stop: Node = FALSE

    @functools.cached_property
    def kept(self) -> dict[object, Any]:
        return {}

    @functools.cached_property
    def nodes(self) -> list[Node]:
        return ordered([*self.checks, *self.updates.values(), *self.probes, self.stop])

    @functools.cached_property
    def fixed_columns(self) -> list[Node]:
        """The columns that are read and never written."""
        return [node for node in self.nodes if node.op == "column" and node.attr not in self.updates]

    @functools.cached_property
    def runs_python(self) -> bool:
        """Whether a stage has no compiled form."""
        stages = [node.attr.function for node in self.nodes if node.op == "host"]
        return any(isinstance(function, Generated) and not function.is_compiled for function in stages)

    @functools.cached_property
    def widest_bytes(self) -> int:
        """Of the largest array that is worked out."""
        return max((nbytes(node) for node in self.nodes if node.args), default=0)

    @functools.cached_property
    def probe_bytes(self) -> int:
        return sum(map(nbytes, self.probes))

    @functools.cached_property
    def size(self) -> Size:
        operations = elements = other_bytes = stage_rows = 0
        distinct: dict[object, int] = {}
        for node in self.nodes:
            if node.op == "host":
                stage_rows += max(arg.domain.size for arg in node.args)
                other_bytes += sum(map(nbytes, node.args)) + sum(
                    o.dtype.itemsize * o.domain.size for o in node.attr.outputs
                )
            elif node.args:
                count = node.attr.length if node.op == "call" else 1
                rows = node.args[0].domain.size if node.op in ("reduce", "scatter") else node.domain.size
                operations += count
                elements += count * rows
                distinct[node.attr if node.op == "call" else node] = count
            elif node.op == "table" or (node.op == "column" and node.attr not in self.updates):
                other_bytes += nbytes(node)
        written_bytes = sum(map(nbytes, self.updates.values()))
        return Size(operations, sum(distinct.values()), elements, written_bytes, other_bytes, stage_rows)


class Size(NamedTuple):
    """What one tick asks for, from which a cost is predicted until one is measured."""

    operations: int
    # A routine counts once, however often it is called.
    distinct_operations: int
    elements: int
    written_bytes: int
    other_bytes: int
    stage_rows: int


def nbytes(node: Node) -> int:
    return math.prod(shape_of(node)) * node.dtype.itemsize


class State(NamedTuple):
    """A committed tick. Nothing in it is ever changed, so a checkpoint is a reference.

    `moving` holds the columns that rules write. It is a handle owned by the route that made it, and
    gives host arrays on demand. `fixed` holds the other fields, the parameters and the seed.
    """

    tick: int
    moving: Mapping[str, Array]
    fixed: Mapping[str, Array]

    def column(self, name: str) -> Array:
        return self.fixed[name] if name in self.fixed else self.moving[name]


class Records(NamedTuple):
    """Where probes go: after `skip` ticks, and on each `every`-th from then, into rows from `row` on."""

    arrays: Sequence[Array] = ()
    row: int = 0
    skip: int = 0
    every: int = 1


def kept_with_program[T](function: Callable[[Program], T]) -> Callable[[Program], T]:
    """Caches a function of a program for as long as that lives."""

    @functools.wraps(function)
    def cached(program: Program) -> T:
        if cached not in program.kept:
            program.kept[cached] = function(program)
        return program.kept[cached]

    return cached
