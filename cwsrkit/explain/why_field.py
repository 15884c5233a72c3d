"""Why a field has its value at one entity."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.explain.tallies import OUTSIDE
from cwsrkit.explain.viewpoint import Viewpoint
from cwsrkit.expr.graph import FALSE, postorder
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.fields.layout import describe_entity
from cwsrkit.fields.population import id_name
from cwsrkit.model.declarations import DerivedDeclaration, FieldDeclaration, Quantity
from cwsrkit.model.expression import Expr
from cwsrkit.model.limits import range_text
from cwsrkit.model.page import Page, Shown, Table
from cwsrkit.model.stored_fields import max_step_of
from cwsrkit.model.wording import number_text
from cwsrkit.program.population_engine import CLAMP
from cwsrkit.program.state_engine import Effect
from cwsrkit.runtime.moment import Moment

_READ = (
    "name",
    "aggregate",
    "draw",
    "clock",
    "id",
    "index",
    "trend",
    "deviation",
    "happened",
    "parent",
    "random",
    "around",
    "path",
    "shift",
    "axis",
    "end",
)


class Cause(NamedTuple):
    """One step in making a value.

    Attributes:
        cause: A rule, procedure or constraint, or a word in brackets such as "(clamp)".
        action: What it did, as it was written.
        before: The value that it met.
        after: The value that it left, or that it asked for if it was not applied.
        change: How far it moved the value.
        applied: False for a `set` that lost to another.
        note: A remark, such as the rule that it lost to.
    """

    cause: str
    action: str
    before: Any
    after: Any
    change: Any
    applied: bool = True
    note: str = ""


@dataclass(frozen=True, repr=False)
class FieldExplanation(Shown):
    """What `World.why` says of a field. Print it for a table.

    Attributes:
        field: The field's full name.
        tick: The tick that the step started from.
        entity: The entity's label, by dimension.
        before: The value at `tick`.
        after: The value one tick later.
        changes: A `Cause` for each write, in the order that they were merged. For a derived field, how its
            ingredients moved.
        reason: What happened, in a sentence.
    """

    field: str
    tick: int
    entity: dict[str, Any]
    before: Any
    after: Any
    changes: list[Cause]
    reason: str

    def page(self) -> Page:
        return Page(self.reason, [causes_table(self.changes)])


def causes_table(causes: list[Cause]) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            *(item.cause, item.action, number_text(item.before), number_text(item.after)),
            *("" if item.change is None else number_text(item.change), item.note),
        )
        for item in causes
    ]
    return Table(("cause", "action", "from", "to", "change", "note"), rows)


def _cause(
    view: Viewpoint, name: str, cause: str, action: str, before: Any, after: Any, **more: Any
) -> Cause:
    is_number = view.lowered.reader.named(name).kind in (INT, FLOAT)
    change = (after - before if more.get("applied", True) else 0) if is_number else None
    return Cause(cause, action, before, after, change, **more)


def _notes(view: Viewpoint, effect: Effect, applied: bool, winner: str | None) -> str:
    deed = effect.deed
    writers, halved = view.read(effect.reach.count(effect.fired), deed.halved if deed else FALSE)
    notes = [] if applied else [f"lost to {winner!r}"]
    if deed and deed.is_otherwise:
        notes.append("otherwise")
    elif (
        effect.verb != "ramp"
        and effect.cause in view.lowered.rules
        and (after := view.lowered.rules[effect.cause].after)
    ):
        notes.append(f"fired earlier, with after={after.expr}")
    if effect.verb == "ramp" and not writers:
        notes.append("under way")
    elif effect.writer is not None and deed and not effect.reach.is_self:
        scale, (writer,) = deed.rule.scale, view.read(effect.writer)
        entity = describe_entity(
            scale.entity(int(scale.rows_with(np.array([writer]), view.state)[0]), view.state)
        )
        notes.append(f"put forward{entity}, over {writers - 1:,} others")
    elif not effect.reach.is_self:
        notes.append(f"summed over {writers:,} firings")
    return "; ".join(notes + ["halved by a deviation"] * halved)


def _pointed(view: Viewpoint, field: FieldDeclaration, stored: Any) -> Any:
    """A value at the end of the tick, when a pointer may lead to a newborn."""
    target = view.lowered.reader.layout(field.kind.target) if field.kind.target else None
    if target is None or not target.is_dynamic or stored < 0:
        return view.spelled(field.kind, stored)
    return target.labels_of(
        np.array(view.moved(target, stored).read(view.lowered.commit[id_name(target.name)]))
    ).tolist()[0]


def _clamp(field: FieldDeclaration, old: Any, new: Any, step: Any) -> str:
    if new in field.range:
        return f"range {range_text(field.range)}"
    return f"max_step {field.max_step}" if new in (old - step, old + step) else "a limit constraint"


def causes_of(view: Viewpoint, field: FieldDeclaration) -> list[Cause]:
    """What the rules, the constraints and the clamps did to a field, in the order that its new value was
    made.
    """
    merge, reader = view.lowered.merge_of(field.name), view.lowered.reader
    step = merge.old if field.max_step is None else max_step_of(reader, field)
    nodes = [node for e in merge.effects for node in (e.attempted, e.applied, e.before, e.after)]
    old, unclamped, new, most, *found = view.read(merge.old, merge.unclamped, merge.new, step, *nodes)
    rows: list[Any] = [
        (effect, *found[4 * place : 4 * place + 4]) for place, effect in enumerate(merge.effects)
    ]
    winner = next((row[0].cause for row in rows if row[2] and row[0].verb in ("set", "ramp")), None)
    causes = []
    for effect, attempted, applied, before, after in rows:
        if attempted:
            ends = view.spelled(field.kind, before), view.spelled(field.kind, after)
            note = _notes(view, effect, applied, winner)
            causes.append(
                _cause(view, field.name, effect.cause, str(effect.action), *ends, applied=applied, note=note)
            )
    if new != unclamped and math.isfinite(unclamped):
        limit = _clamp(field, old, new, math.nan if field.max_step is None else most)
        causes.append(_cause(view, field.name, CLAMP, limit, unclamped, new))
    for later in view.lowered.commit.steps[field.name]:
        before, after, was, is_alive = view.read(*later[1:])
        if was and (not is_alive or before != after):
            after = _pointed(view, field, after) if is_alive else math.nan
            causes.append(
                _cause(
                    view,
                    field.name,
                    later.cause,
                    "" if is_alive else "removed",
                    view.spelled(field.kind, before),
                    after,
                )
            )
    return causes


def _ingredients(view: Viewpoint, next_moment: Moment, formula: Expr) -> list[Cause]:
    """How the parts of a formula changed. An aggregate is one part, since its members are many."""
    lowered, state = next_moment
    is_comparable = (
        lowered.catalogue is view.lowered.catalogue
        and (lowered.reader.layout(view.scale.name).present(state)[view.row])
    )
    later, causes = (
        Viewpoint(
            lowered, state, lowered.reader.layout(view.scale.name) if is_comparable else view.scale, view.row
        ),
        [],
    )
    for text, expr in leaves(view, formula).items():
        value = view.lowered.reader.value(expr)
        before = view.value(value)
        after = later.value(later.lowered.reader.value(expr)) if is_comparable else math.nan
        causes.append(Cause(text, "", before, after, after - before if value.kind in (INT, FLOAT) else None))
    return causes


def leaves(view: Viewpoint, formula: Expr) -> dict[str, Expr]:
    """The parts of a formula that are read, and not worked out from others at the same entity."""
    found = postorder([formula], lambda expr: () if expr.op in _READ else view.lowered.reader.operands(expr))
    return {str(expr): expr for expr in found if expr.op in _READ}


def why_field(view: Viewpoint, quantity: Quantity, next_moment: Moment) -> FieldExplanation:
    kind, name = view.lowered.reader.named(quantity.name).kind, quantity.name
    later = Viewpoint(*next_moment, view.scale, view.row)
    before, after = view.field(name), later.field(name)
    if isinstance(quantity, FieldDeclaration):
        causes = causes_of(view, quantity)
        left = later.spelled(kind, view.read(view.lowered.commit[name])[0])
        if left != after and view.read(view.lowered.commit.alive(view.scale))[0]:
            causes.append(_cause(view, name, OUTSIDE, "world.set", left, after))
        source = "" if causes else " No rule wrote to it."
    elif isinstance(quantity, DerivedDeclaration):
        causes, source = (
            _ingredients(view, next_moment, quantity.formula),
            f" It is derived: {quantity.formula}.",
        )
    else:
        causes, source = [], " It is an input."
    moved = (
        f"stayed at {number_text(before)}"
        if before == after
        else f"went from {number_text(before)} to {number_text(after)}"
    )
    return FieldExplanation(
        name, view.state.tick, view.entity, before, after, causes, f"{name}{view.place}: {moved}.{source}"
    )
