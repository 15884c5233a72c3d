"""A model as plain data. The generator writes it; the builder and the reference each read it."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field
from typing import Any

CATEGORIES = ("S", "I", "R")
# The scale of one node, which holds all the others.
TOP = "country"


@dataclass(frozen=True, eq=False)
class Term:
    """`kind` is "float", "int", "bool", "category" or "pointer". `options` holds what is not an operand."""

    op: str
    kind: str
    args: tuple[Term, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def walk(self):
        yield self
        for part in [*self.args, *self.options.values()]:
            if isinstance(part, Term):
                yield from part.walk()


@dataclass(frozen=True)
class Scale:
    """Without `places`, the entities are spread evenly over the parent."""

    name: str
    size: int
    parent: str | None = None
    places: list[int] | None = None


@dataclass(frozen=True)
class Param:
    name: str
    kind: str
    value: Any


@dataclass(frozen=True)
class Quantity:
    """`role` is "field" (`source` is a Term or a list), "derived" (a Term) or "input" (a row per tick)."""

    role: str
    name: str
    kind: str
    source: Any
    range: tuple[Any, Any] = (None, None)
    reference: float | None = None
    max_step: Any = None
    target: str | None = None

    @property
    def scale(self):
        return self.name.partition(".")[0]


@dataclass(frozen=True, eq=False)
class Action:
    verb: str
    field: str
    value: Term
    per: str | None = None
    via: str | None = None
    step: Term | None = None


@dataclass(frozen=True)
class Transfer:
    """`source` and `target` are each a field, and the pointer that leads to it or None."""

    amount: Term
    source: tuple[str, str | None]
    target: tuple[str, str | None]
    partial: bool = False


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    scale: str
    condition: Term
    actions: tuple[Action, ...]
    priority: int = 0
    threshold: float | None = None
    otherwise: tuple[Action, ...] = ()
    transfers: tuple[Transfer, ...] = ()
    emits: tuple[str, ...] = ()
    cancels: tuple[str, ...] = ()
    after: Term | None = None
    overlap: bool | None = None
    cancellable: bool = True
    every: int = 1
    rising: bool = False
    cooldown: int = 0


@dataclass(frozen=True)
class Constraint:
    mode: str
    targets: tuple[str, ...]
    sources: tuple[str, ...]
    strength: float


@dataclass(frozen=True)
class Track:
    name: str
    scale: str
    value: Term
    window: int


@dataclass(frozen=True)
class Watch:
    """With a `strategy` it converges, and its value reads only the stored field `upstream`."""

    name: str
    scale: str
    value: Term
    target: Term
    size: float | None
    tolerance: float
    decay: float
    strategy: str | None = None
    upstream: str | None = None
    safe: tuple[Action, ...] = ()


@dataclass
class Recipe:
    seed: int
    ticks: int
    dt: float
    start: datetime.datetime | None
    scales: dict[str, Scale] = field(default_factory=dict)
    params: dict[str, Param] = field(default_factory=dict)
    quantities: dict[str, Quantity] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    arrays: dict[str, list[float]] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=dict)
    watches: dict[str, Watch] = field(default_factory=dict)
    invariants: list[tuple[str, Term]] = field(default_factory=list)

    def lineage(self, scale):
        """A scale and those that it lies within, finest first."""
        return [TOP] if scale == TOP else [scale, *self.lineage(self.scales[scale].parent or TOP)]

    def fields(self):
        return [item for item in self.quantities.values() if item.role == "field"]

    def terms(self):
        roots = [item.source for item in self.quantities.values() if isinstance(item.source, Term)]
        for rule in self.rules:
            roots += [rule.condition, *(action.value for action in rule.actions)]
        return [term for root in roots for term in root.walk()]
