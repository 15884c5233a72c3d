"""Declarations as immutable data, and the catalogue that holds a model's."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock
from cwsrkit.fields.grid import Grid
from cwsrkit.fields.kinds import Kind
from cwsrkit.model import actions
from cwsrkit.model.actions import AnyAction, Signal, Spawn
from cwsrkit.model.expression import Expr, subexpressions

Range = tuple[float | None, float | None]
NO_RANGE: Range = (None, None)
STRATEGIES = ("observe", "local", "global", "protect")


def names_in(exprs: list[Expr]) -> set[str]:
    used: set[Any] = set()
    for expr in subexpressions(exprs):
        if expr.op in ("name", "id"):
            used.add(expr.attr)
        used.update(getattr(expr.attr, option, None) for option in ("by", "per", "of"))
        if expr.op in ("end", "path") or (expr.op == "around" and expr.attr.by):
            network = expr.attr.by if expr.op == "around" else expr.attr.of
            used.update([f"{network}.source", f"{network}.target"])
    return used - {None}


@dataclass(frozen=True, eq=False)
class Declaration:
    noun: ClassVar[str]
    name: str

    @property
    def title(self) -> str:
        return f"{self.noun} {self.name!r}"

    def expressions(self) -> list[Expr]:
        own = [value for value in vars(self).values() if isinstance(value, Expr)]
        return own + [expr for action in self.every_action() for expr in actions.operands(action)]

    def every_action(self) -> tuple[AnyAction, ...]:
        return ()

    def uses(self) -> set[str]:
        """The names that must exist for this to have a meaning."""
        return names_in(self.expressions()).union(*map(actions.names, self.every_action()))

    def written(self) -> set[str]:
        """The fields that it may change."""
        return {place.field for action in self.every_action() for place in actions.places(action)}

    def resized(self) -> set[str]:
        """The scales that it may spawn in or remove from."""
        spawned = {action.scale for action in self.every_action() if isinstance(action, Spawn)}
        return spawned | {a.name for a in self.every_action() if isinstance(a, Signal) and a.verb == "remove"}

    def rests_on(self) -> set[str]:
        """The names that its value is made from, within one tick."""
        return self.uses()


class Edges(NamedTuple):
    nodes: str
    directed: bool


@dataclass(frozen=True, eq=False)
class ScaleDeclaration(Declaration):
    """`places` holds each entity's label in the parent; without it they are spread evenly."""

    noun = "scale"
    level: str
    labels: pd.Index | None
    parent: str | None
    places: Array | None
    grid: Grid | None = None
    network: Edges | None = None
    has_changed: bool = False

    def uses(self) -> set[str]:
        return {name for name in (self.parent, self.network and self.network.nodes) if name}


@dataclass(frozen=True, eq=False)
class ParamDeclaration(Declaration):
    """An array may have `labels`, by which a category looks it up."""

    noun = "parameter"
    kind: Kind
    value: Array
    range: Range
    unit: str | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Quantity(Declaration):
    """Anything with a value at each entity of a scale. Its name is "scale.field"."""

    range: Range
    reference: Expr | None
    unit: str | None

    @property
    def scale(self) -> str:
        return self.name.partition(".")[0]

    @property
    def short_name(self) -> str:
        return self.name.partition(".")[2]


@dataclass(frozen=True, eq=False)
class FieldDeclaration(Quantity):
    """Data is kept as it lay along `labels`, to notice a scale that has since changed under it.

    A pointer's data is its targets' labels. `debt` says that transfers may take it below 0.
    """

    noun = "field"
    kind: Kind
    first: Expr | Array
    labels: pd.Index | None
    max_step: Expr | None
    debt: bool = False
    optional: bool = False
    capacity: Expr | None = None

    def uses(self) -> set[str]:
        return super().uses() | ({self.kind.target} if self.kind.target else set())


@dataclass(frozen=True, eq=False)
class DerivedDeclaration(Quantity):
    noun = "derived field"
    formula: Expr


@dataclass(frozen=True, eq=False)
class InputDeclaration(Quantity):
    noun = "input"
    kind: Kind
    rows: Array
    labels: pd.Index | None


@dataclass(frozen=True, eq=False, repr=False)
class RuleDeclaration(Declaration):
    noun = "rule"
    condition: Expr
    actions: tuple[AnyAction, ...]
    priority: float = 0
    threshold: Expr | None = None
    otherwise: tuple[AnyAction, ...] = ()
    after: Expr | None = None
    overlap: bool | None = None
    cancellable: bool = True
    every: Expr | None = None
    rising: bool = False
    cooldown: Expr | None = None
    # Its delays and ramps store even written-out numbers, since those that were pending at an edit may
    # differ.
    was_edited: bool = False

    def every_action(self) -> tuple[AnyAction, ...]:
        return self.actions + self.otherwise

    def __repr__(self) -> str:
        return f"{self.title}: when {self.condition}: {', '.join(map(repr, self.actions))}"


@dataclass(frozen=True, eq=False)
class ConstraintDeclaration(Declaration):
    noun = "constraint"
    mode: str
    targets: tuple[str, ...]
    sources: tuple[Expr, ...]
    strength: Expr

    def expressions(self) -> list[Expr]:
        return [*self.sources, self.strength]

    def uses(self) -> set[str]:
        return super().uses() | set(self.targets)

    def written(self) -> set[str]:
        return set(self.targets)


@dataclass(frozen=True, eq=False)
class SleepDeclaration(Declaration):
    noun = "sleep"
    members: str
    condition: Expr

    def uses(self) -> set[str]:
        return super().uses() | {self.members}


@dataclass(frozen=True, eq=False)
class ProcedureDeclaration(Declaration):
    """All but `source` is plain data. The `fingerprint` covers the code and the values that it names."""

    noun = "procedure"
    visits: str
    order: str
    compiled: bool
    max_steps: int
    fingerprint: str = ""
    mentions: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    resizes: tuple[str, ...] = ()
    source: Any = field(metadata={"code": True}, default=None, repr=False)

    def uses(self) -> set[str]:
        return {self.visits, *self.mentions}

    def written(self) -> set[str]:
        return set(self.writes)

    def resized(self) -> set[str]:
        return set(self.resizes)


@dataclass(frozen=True, eq=False)
class InvariantDeclaration(Declaration):
    noun = "invariant"
    condition: Expr


@dataclass(frozen=True, eq=False)
class TrackDeclaration(Declaration):
    noun = "track"
    formula: Expr
    window: int


@dataclass(frozen=True, eq=False)
class WatchDeclaration(Declaration):
    """`size` is what the error is relative to. With a `strategy` ("by level" or one by name) it also acts."""

    noun = "watch"
    value: Expr
    target: Expr
    size: Expr | None
    tolerance: Expr
    decay: Expr
    tags: tuple[str, ...]
    strategy: str | None = None
    safe: tuple[AnyAction, ...] = ()

    @property
    def measured(self) -> list[Expr]:
        return [self.value, self.target, *([] if self.size is None else [self.size])]

    def every_action(self) -> tuple[AnyAction, ...]:
        return self.safe

    def rests_on(self) -> set[str]:
        return names_in(self.measured)


@dataclass(frozen=True, eq=False)
class EvolveDeclaration(Declaration):
    noun = "evolution"
    param: str
    objective: Expr
    step: float
    every: int
    window: int
    accept: float

    @property
    def title(self) -> str:
        return f"the evolution of {self.param!r}"

    def uses(self) -> set[str]:
        return super().uses() | {self.param}


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A model's declarations, by name, in the order that they were first made."""

    name: str
    clock: Clock
    declarations: dict[str, Declaration] = field(default_factory=dict)

    def all[D: Declaration](self, kind: type[D]) -> list[D]:
        return [item for item in self.declarations.values() if isinstance(item, kind)]

    @property
    def written(self) -> set[str]:
        return set().union(*(item.written() for item in self.declarations.values()))

    @property
    def populations(self) -> set[str]:
        """The scales whose entities come and go. One that starts empty counts, and so do the edges between
        such.
        """
        scales = self.all(ScaleDeclaration)
        names = {
            scale.name
            for scale in scales
            if scale.has_changed or (scale.labels is not None and not len(scale.labels))
        }
        names = names.union(*(item.resized() for item in self.declarations.values()))
        return names | {scale.name for scale in scales if scale.network and scale.network.nodes in names}

    def find[D: Declaration](self, name: Any, *kinds: type[D], noun: str | None = None) -> D:
        """Look up a name or a handle."""
        name = getattr(name, "name", name)
        found = self.declarations.get(name) if isinstance(name, str) else None
        if isinstance(found, kinds):
            return found
        noun = noun or " or ".join(kind.noun for kind in kinds)
        if found is not None:
            raise ModelError(f"{name!r} names the {found.noun}, and here a {noun} is needed.")
        known = [item.name for item in self.declarations.values() if isinstance(item, kinds)]
        raise ModelError(f"model {self.name!r} has no {noun} {name!r}. {suggest(name, known)}")


@contextlib.contextmanager
def located(title: str) -> Iterator[None]:
    """Put the place in front of a mistake's message."""
    try:
        yield
    except ModelError as error:
        if not str(error).startswith(title):
            error.args = (f"{title}: {error}",)
        raise
