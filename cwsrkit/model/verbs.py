"""The actions that are not methods of a field, and the expressions that read what they leave."""

from __future__ import annotations

from typing import Any, NamedTuple

from cwsrkit.errors import ModelError
from cwsrkit.model.actions import Signal, Transfer
from cwsrkit.model.expression import Expr, as_expr, place_of, scale_name
from cwsrkit.model.handles import Statistic


def _name(given: Any, of: str) -> str:
    name = getattr(given, "name", given)
    if not isinstance(name, str) or not name.strip():
        raise ModelError(f"{given!r} is not the name of {of}. Give it as text.")
    return name


def transfer(amount: Any, source: Any, target: Any, *, partial: bool = False, per: Any = None) -> Transfer:
    """Move `amount` from one field to another, if the source has it and the target has room.

    A firing's transfers are granted together or not at all, and its other actions happen only if they
    are. With `partial`, a rule's only transfer takes what is left. A source with no lower bound stops at
    0; `range=(-math.inf, None)` allows debt.
    """
    return Transfer(
        as_expr(amount), place_of(source), place_of(target), bool(partial), scale_name(per, "per")
    )


def emit(name: str) -> Signal:
    """An action: raise an event, which rules can read in the next tick with `happened`."""
    return Signal("emit", _name(name, "an event"))


class Event(NamedTuple):
    event: str
    per: str | None


def happened(name: str, *, per: Any = None) -> Expr:
    """True if the event was emitted in the last tick: anywhere, or with `per`, at each entity of a scale."""
    return Expr("happened", attr=Event(_name(name, "an event"), scale_name(per, "per")))


def cancel(rule: str) -> Signal:
    """An action: drop what the delayed rule of this name has pending at this entity.

    A rule with `cancellable=False` keeps its firings.
    """
    return Signal("cancel", _name(rule, "a rule"))


def experience(name: Any) -> Expr:
    """What was learnt when a watch's deviation last converged.

    As an action, it applies that experience's strategy in the next tick. As a value, it is the
    experience's effectiveness, or 0 if there is none.
    """
    return Expr("deviation", attr=Statistic(_name(name, "a watch"), "experience"))
