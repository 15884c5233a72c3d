"""Why a field has its value at one entity."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from cwsrkit.explain.tallies import CLAMP, OUTSIDE
from cwsrkit.explain.viewpoint import Viewpoint, spelled
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.fields.layout import describe_entity
from cwsrkit.model.aggregates import count_up
from cwsrkit.model.declarations import DerivedDeclaration, FieldDeclaration, Quantity
from cwsrkit.model.expression import Expr, subexpressions
from cwsrkit.model.limits import range_text
from cwsrkit.model.page import Page, Shown, Table
from cwsrkit.model.wording import number_text
from cwsrkit.program.program import State


class Cause(NamedTuple):
    """One step in making a value. A `set` that lost is not `applied`, and `after` is what it asked for."""

    cause: str
    action: str
    before: Any
    after: Any
    change: Any
    applied: bool = True
    note: str = ""


@dataclass(frozen=True, repr=False)
class FieldExplanation(Shown):
    """The step from `tick` to the next, which took the field from `before` to `after`."""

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


def causes_of(view: Viewpoint, field: FieldDeclaration) -> list[Cause]:
    """What the rules and the clamps did to a field, in the order that its new value was made."""
    merge, kind = view.lowered.merge_of(field.name), field.kind
    nodes = [
        node
        for e in merge.effects
        for node in (
            e.attempted,
            e.applied,
            e.before,
            e.after,
            e.writer,
            count_up(e.fired, e.write.writer, view.scale),
        )
    ]
    unclamped, new, *found = view.read(merge.unclamped, merge.new, *nodes)
    rows: list[tuple[Any, ...]] = [
        (effect, *found[6 * place : 6 * place + 6]) for place, effect in enumerate(merge.effects)
    ]
    winner = next((row[0].rule.name for row in rows if row[2] and row[0].write.action.verb == "set"), None)
    causes = []
    for effect, attempted, applied, before, after, writer_id, writers in rows:
        if not attempted:
            continue
        action, writer = effect.write.action, effect.write.writer
        notes = [] if applied else [f"lost to {winner!r}"]
        if writer is not view.scale and action.verb == "set":
            notes.append(
                f"put forward{describe_entity(writer.entity(writer_id))}, over {writers - 1:,} others"
            )
        elif writer is not view.scale:
            notes.append(f"summed over {writers:,} of {writer.name}")
        ends = spelled(kind, before), spelled(kind, after)
        causes.append(
            _cause(
                view,
                field.name,
                effect.rule.name,
                repr(action),
                *ends,
                applied=applied,
                note="; ".join(notes),
            )
        )
    if new != unclamped:
        limit = f"range {range_text(field.range)}" if new in field.range else f"max_step {field.max_step}"
        causes.append(_cause(view, field.name, CLAMP, limit, unclamped, new))
    return causes


def _ingredients(view: Viewpoint, later: Viewpoint, formula: Expr) -> list[Cause]:
    """How the parts of a formula changed. An aggregate is one part, since its members are many."""
    reader, causes = view.lowered.reader, {}
    for expr in subexpressions([formula]):
        value = reader.value(expr)
        if expr.op in ("name", "aggregate", "draw", "clock") and view.scale.lies_within(
            value.scale or view.scale
        ):
            before, after = view.value(value), later.value(value)
            change = after - before if value.kind in (INT, FLOAT) else None
            causes[str(expr)] = Cause(str(expr), "", before, after, change)
    return list(causes.values())


def why_field(view: Viewpoint, quantity: Quantity, next_state: State) -> FieldExplanation:
    value, name = view.lowered.reader.named(quantity.name), quantity.name
    later = Viewpoint(view.lowered, next_state, view.scale, view.row)
    before, after = view.value(value), later.value(value)
    if isinstance(quantity, FieldDeclaration):
        causes = causes_of(view, quantity)
        left = spelled(value.kind, view.read(view.lowered.merge_of(name).new)[0])
        if left != after:
            causes.append(_cause(view, name, OUTSIDE, "world.set", left, after))
        source = "" if causes else " No rule wrote to it."
    elif isinstance(quantity, DerivedDeclaration):
        causes, source = _ingredients(view, later, quantity.formula), f" It is derived: {quantity.formula}."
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
