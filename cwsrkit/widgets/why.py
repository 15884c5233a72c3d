"""Why one entity is as it is at the tick in view."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import panel as pn
import param
from panel.custom import JSComponent

from cwsrkit.errors import ModelError
from cwsrkit.explain.why_field import Cause
from cwsrkit.explain.why_rule import Condition, RuleExplanation
from cwsrkit.expr.substitution import columns_read
from cwsrkit.fields.layout import Layout
from cwsrkit.model.declarations import ProcedureDeclaration, ScaleDeclaration
from cwsrkit.model.dependencies import writers
from cwsrkit.model.wording import number_text
from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets import markup, subjects
from cwsrkit.widgets.markup import Markup
from cwsrkit.widgets.session import Sight
from cwsrkit.widgets.stage import Entity
from cwsrkit.widgets.view import View

if TYPE_CHECKING:
    from cwsrkit.world import World

_MOST_RULES = 6
_ALL = ""
_HINT = "Click a cell, an agent, a bar or a line, or name an entity here."


class Anchor(JSComponent):
    """Scrolls the answer into view, if it is not."""

    asked = param.Integer(default=0)
    _esm = """
    export function render({ model, el }) {
      const reveal = () => el.scrollIntoView({ block: "nearest", behavior: "smooth" })
      model.on("asked", () => setTimeout(reveal, 100))
    }"""


def _condition_rows(condition: Condition, depth: int, is_graded: bool) -> Iterator[Sequence[object]]:
    holds = {True: "yes", False: "no", None: "unknown"}[condition.holds]
    graded = [
        markup.meter(condition.satisfaction),
        markup.meter(condition.weight) or "gate" * (not depth),
        markup.meter(condition.contribution),
    ]
    yield (
        markup.tag("div", "└ " * bool(depth), condition.text, style=f"padding-left:{14 * depth}px"),
        markup.tag("span", holds, css=holds),
        *(graded if is_graded else [""] * 3),
        condition.reading,
    )
    for part in condition.parts:
        yield from _condition_rows(part, depth + 1, is_graded)


def _causes(causes: Sequence[Cause]) -> Markup:
    rows = [
        (
            item.cause,
            item.action,
            number_text(item.before),
            number_text(item.after),
            "" if item.change is None else number_text(item.change),
            item.note,
        )
        for item in causes
    ]
    return markup.table(("cause", "action", "from", "to", "change", "note"), rows)


def _rule(answer: RuleExplanation, with_effects: bool) -> Markup:
    verdict = markup.tag(
        "span", "fired" if answer.fired else "did not fire", css="yes" if answer.fired else "no"
    )
    is_graded = answer.threshold is not None
    rows = [row for condition in answer.conditions for row in _condition_rows(condition, 0, is_graded)]
    return markup.html(
        markup.tag(
            "div", markup.tag("b", answer.rule), " ", verdict, f": {answer.reason}.", style="margin-top:4px"
        ),
        markup.tag(
            "div",
            markup.table(("condition", "holds", "satisfaction", "weight", "contribution", "values"), rows),
            _causes(answer.effects if with_effects else []),
            style="margin-left:14px",
        ),
    )


def _actors(lowered: Lowered, scale: str) -> list[str]:
    """The rules and procedures that act at each entity of a scale."""
    rules = [name for name in lowered.rules if subjects.actor_scale(lowered, name) == scale]
    return rules + [item.name for item in lowered.catalogue.all(ProcedureDeclaration) if item.visits == scale]


def _answer(world: World, entity: Entity, subject: str, tick: int) -> Markup:
    lowered, parts = world._lowered, []
    actors = _actors(lowered, entity.scale)
    is_field = subject in lowered.quantities
    if is_field and tick < world.tick:
        answer = world.why(subject, tick, **entity.selection)
        parts += [markup.tag("b", answer.reason), _causes(answer.changes)]
    if is_field:
        stored = columns_read([lowered.reader.named(subject).node])
        writing = {name for field in stored for name in writers(lowered.catalogue, field)}
        actors = [name for name in actors if name in writing]
    elif subject != _ALL:
        actors = [subject]
    parts += [_rule(world.why(name, tick, **entity.selection), not is_field) for name in actors[:_MOST_RULES]]
    if len(actors) > _MOST_RULES:
        parts.append(markup.note(f"and {len(actors) - _MOST_RULES:,} more rules, which can be chosen above"))
    return markup.html(*parts) or markup.note(
        "No rule acts here." if world.tick else "No step has been taken yet."
    )


def _selection(scale: Layout, text: str, world: World) -> dict[str, Any]:
    """Of the entity that the user typed: a label, or a grid's two coordinates."""
    indexes = scale.grid.axes if scale.grid else [scale.known_labels()] * len(scale.dims)
    words = [word.strip() for word in text.replace("，", ",").split(",")] if scale.grid else [text.strip()]
    if len(words) < len(indexes):
        raise ModelError(
            f"a cell of {scale.name} is named by {' and '.join(scale.dims)}, with a comma between."
        )
    selection = {}
    for dim, index, word in zip(scale.dims, indexes, words, strict=False):
        try:
            selection[dim] = {"i": int, "f": float}.get(index.dtype.kind, str)(word)
        except ValueError:
            raise ModelError(f"{dim} is a number, and {word!r} is not one.") from None
    scale.selected_ids(selection, world._timeline.state)
    return selection


class Why(View):
    """It explains the step that led to the tick in view."""

    gap_s = 1.0

    def build(self, lowered: Lowered) -> Sequence[Any]:
        scales = [scale.name for scale in subjects.scales_of(lowered)]
        if self.stage.entity and self.stage.entity.scale not in scales:
            self.stage.entity = None
        nodes = [name for name in scales if not lowered.catalogue.find(name, ScaleDeclaration).network]
        self.scale = markup.chooser(scales, nodes[-1] if nodes else None, 130)
        self.label = pn.widgets.TextInput(
            placeholder="which one", width=110, margin=(0, 0), stylesheets=[markup.COMPACT]
        )
        self.subject = markup.chooser({"every rule": _ALL}, _ALL, 190)
        self.step, self.answer, self.anchor = (
            markup.text_pane(),
            markup.text_pane(css_classes=["why"]),
            Anchor(margin=0, height=1, width=1),
        )
        self._is_syncing, self._mistake = False, ""
        self._synced: tuple[Entity, str | None] | None = None
        for widget, action in (
            (self.scale, self._choose_scale),
            (self.label, self._type),
            (self.subject, self._choose),
        ):
            widget.param.watch(
                lambda _, action=action: self._is_syncing or self.stage.acting(action)(), "value"
            )
        controls = markup.heading("Why", self.scale, self.label, self.subject, self.step)
        return [controls, self.answer, self.anchor] if scales else []

    def _choose_scale(self) -> None:
        self.stage.explain_first(self.scale.value, None)

    def _type(self) -> None:
        world = self.session.active
        try:
            selection = _selection(world._lowered.reader.layout(self.scale.value), self.label.value, world)
            self.stage.entity, self._mistake = Entity(self.scale.value, selection), ""
        except ModelError as error:
            self._mistake = str(error)

    def _choose(self) -> None:
        self.stage.subject = self.subject.value

    def choices(self) -> Any:
        return repr(self.stage.entity), self.stage.subject, self.stage.asked, self._mistake

    def read(self, sight: Sight) -> Any:
        entity, subject, asked = self.stage.entity, self.stage.subject or _ALL, self.stage.asked
        if entity is None or self._mistake:
            return "", markup.error(self._mistake) if self._mistake else markup.note(_HINT), asked
        tick = max(sight.tick - 1, 0)
        try:
            answer = _answer(sight.world, entity, subject, tick)
        except ModelError:
            # A newborn took no part in the step that led here.
            tick = sight.tick
            try:
                answer = _answer(sight.world, entity, subject, tick)
            except ModelError as error:
                answer = markup.error(str(error))
        return f"the step from {sight.now.lowered.clock.describe(tick)} to the next", answer, asked

    def present(self, reading: Any) -> None:
        step, self.answer.object, self.anchor.asked = reading
        self.step.object = markup.note(step)

    def plot(self, sight: Sight) -> None:
        entity, lowered = self.stage.entity, sight.now.lowered
        if entity is None or self._synced == (entity, self.stage.subject):
            return
        fields = [name for name, item in lowered.quantities.items() if item.scale == entity.scale]
        options = {"every rule": _ALL} | {f"field {name.partition('.')[2]}": name for name in fields}
        options |= {f"rule {name}": name for name in _actors(lowered, entity.scale)}
        self._is_syncing, self._mistake, self._synced = True, "", (entity, self.stage.subject)
        try:
            self.scale.value = entity.scale
            self.label.param.update(
                value=", ".join(map(str, entity.selection.values())), disabled=not entity.selection
            )
            self.subject.param.update(
                options=options, value=self.stage.subject if self.stage.subject in options.values() else _ALL
            )
        finally:
            self._is_syncing = False
