"""Declarations of rules and of the other engines, made from users' arguments."""

from __future__ import annotations

import math
import numbers
from typing import Any

from cwsrkit.errors import ModelError, suggest
from cwsrkit.fields.clock import Clock
from cwsrkit.model.actions import AnyAction, Signal
from cwsrkit.model.declarations import STRATEGIES, ConstraintDeclaration, EvolveDeclaration
from cwsrkit.model.expression import Expr, as_expr, place_of
from cwsrkit.model.handles import Watch

MODES = ("bias", "limit", "redirect")
_USUAL_WINDOW = 20


def optional(setting: Any) -> Expr | None:
    return None if setting is None else as_expr(setting)


def as_actions(given: Any) -> tuple[AnyAction, ...]:
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    found = []
    for item in listed:
        if isinstance(item, Expr) and getattr(item.attr, "statistic", None) == "experience":
            item = Signal("experience", item.attr.of)
        if not isinstance(item, AnyAction):
            raise ModelError(f"{item!r} is not an action. Write field.set(...) or field.add(...).")
        found.append(item)
    return tuple(found)


def tick_count(clock: Clock, given: Any, what: str, least: int) -> Expr | None:
    """A number, a duration or an expression. None if it is `least`, which changes nothing."""
    if given is None or isinstance(given, Expr):
        return given
    count = clock.ticks(given, what, least)
    return None if count == least else as_expr(count)


def number(given: Any, what: str, above: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(given, bool) or not isinstance(given, numbers.Real) or not math.isfinite(given):
        raise ModelError(f"{what} must be a number, not {given!r}.")
    if not above < float(given) <= most:
        raise ModelError(
            f"{what} must be more than {above:g}{f' and at most {most:g}' * (most < math.inf)}, not "
            f"{given!r}."
        )
    return given if isinstance(given, int) else float(given)


def flag(given: Any, what: str) -> bool:
    if given not in (True, False):
        raise ModelError(f"{what} must be True or False, not {given!r}.")
    return bool(given)


def one_of(given: Any, known: tuple[str, ...], what: str) -> str:
    if not isinstance(given, str) or given not in known:
        raise ModelError(f"there is no {what} {given!r}. {suggest(given, known)}")
    return given


def strategy_named(given: Any) -> str:
    return "by level" if given is None else one_of(given, STRATEGIES, "strategy")


def constraint(target: Any, source: Any, mode: Any, strength: Any, name: str | None) -> ConstraintDeclaration:
    mode = one_of(mode, MODES, "mode")
    targets, sources = (list(item) if isinstance(item, list | tuple) else [item] for item in (target, source))
    places = [place_of(item) for item in targets]
    fields = tuple(place.field for place in places)
    if any(place.via is not None for place in places) or len(set(fields)) < len(fields):
        raise ModelError("a constraint's targets are different fields, named directly.")
    if len(fields) != len(sources) or (len(fields) > 1) != (mode == "redirect") or not fields:
        needs = (
            "two lists of the same length, two or more" if mode == "redirect" else "one target and one source"
        )
        raise ModelError(f"mode={mode!r} takes {needs}.")
    exprs = tuple(map(as_expr, sources))
    name = name or f"{mode} {', '.join(fields)} by {', '.join(map(str, exprs))}"
    return ConstraintDeclaration(name, mode, fields, exprs, as_expr(strength))


def evolution(
    clock: Clock, param: str, minimize: Any, step: Any, every: Any, window: Any, accept: Any
) -> EvolveDeclaration:
    usual = _USUAL_WINDOW if every is None else every
    window = clock.ticks(usual if window is None else window, "window=", 1)
    every = window if every is None else clock.ticks(every, "every=", 1)
    objective = minimize.error if isinstance(minimize, Watch) else as_expr(minimize)
    return EvolveDeclaration(
        f"evolve {param}",
        param,
        objective,
        number(step, "step=", 0, 1),
        every,
        window,
        number(accept, "accept=", 0),
    )
