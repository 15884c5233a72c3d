"""What rules do, as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit.model.expression import Expr


@dataclass(frozen=True, eq=False)
class Place:
    """A field: the entity's own or a coarser one's, or that of the entity which `via` points to."""

    field: str
    via: Expr | None = None

    def __repr__(self) -> str:
        return self.field if self.via is None else f"{self.field}[{self.via}]"


@dataclass(frozen=True, eq=False)
class Action:
    """What a rule does to one field: "set", "add", "flow" or "ramp_to"."""

    verb: str
    place: Place
    value: Expr
    per: str | None = None
    step: Expr | None = None

    @property
    def field(self) -> str:
        return self.place.field

    @property
    def adds(self) -> bool:
        return self.verb in ("add", "flow")

    def __repr__(self) -> str:
        options = "".join(
            f", {name}={value}"
            for name, value in (("per", self.per), ("step", self.step))
            if value is not None
        )
        return f"{self.place}.{self.verb}({self.value}{options})"


@dataclass(frozen=True, eq=False)
class Transfer:
    amount: Expr
    source: Place
    target: Place
    partial: bool = False
    per: str | None = None

    def __repr__(self) -> str:
        return f"transfer({self.amount}, {self.source}, {self.target}{', partial=True' * self.partial})"


@dataclass(frozen=True, eq=False)
class Signal:
    """An action that changes no field: "emit" an event, "cancel" delays, use an "experience", or "remove"."""

    verb: str
    name: str

    def __repr__(self) -> str:
        return f"{self.name}.remove()" if self.verb == "remove" else f"{self.verb}({self.name!r})"


@dataclass(frozen=True, eq=False)
class Spawn:
    """`count` new entities of a scale, with `values` for some `fields`."""

    scale: str
    count: Expr
    fields: tuple[str, ...]
    values: tuple[Expr, ...]

    def __repr__(self) -> str:
        given = [
            f"{field.partition('.')[2]}={value}"
            for field, value in zip(self.fields, self.values, strict=True)
        ]
        return f"{self.scale}.spawn({', '.join([str(self.count)] * (self.count.attr != 1) + given)})"


AnyAction = Action | Transfer | Signal | Spawn


def places(action: AnyAction) -> list[Place]:
    if isinstance(action, Signal | Spawn):
        return []
    return [action.place] if isinstance(action, Action) else [action.source, action.target]


def operands(action: AnyAction) -> list[Expr]:
    """Every expression in an action."""
    if isinstance(action, Signal):
        return []
    if isinstance(action, Spawn):
        return [action.count, *action.values]
    own = [action.value, action.step] if isinstance(action, Action) else [action.amount]
    return [expr for expr in (*own, *(place.via for place in places(action))) if expr is not None]


def names(action: AnyAction) -> set[str]:
    """What must exist when it is declared. The rule that is cancelled may come later."""
    if isinstance(action, Signal):
        return {action.name} if action.verb in ("experience", "remove") else set()
    if isinstance(action, Spawn):
        return {action.scale, *action.fields}
    return {place.field for place in places(action)} | ({action.per} if action.per else set())
