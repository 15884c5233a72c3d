"""The Model: a list of declarations that can be edited at any time."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.fields.clock import Clock
from cwsrkit.fields.kinds import FLOAT, INT, kind_of
from cwsrkit.model import dependencies, engines, overview, tables
from cwsrkit.model.actions import AnyAction
from cwsrkit.model.checks import check, refuse_cycle
from cwsrkit.model.declarations import (
    Catalogue,
    Declaration,
    InvariantDeclaration,
    ParamDeclaration,
    Quantity,
    RuleDeclaration,
    ScaleDeclaration,
    TrackDeclaration,
    WatchDeclaration,
    located,
)
from cwsrkit.model.deviations import USUAL_DECAY
from cwsrkit.model.expression import Expr, Handle, as_expr, one_or_several, scale_name, subexpressions
from cwsrkit.model.handles import Track, Watch
from cwsrkit.model.layouts import store_parents
from cwsrkit.model.limits import admitted, as_range, parameter_values
from cwsrkit.model.networks import Network
from cwsrkit.model.page import Page, Shown
from cwsrkit.model.reader import Reader
from cwsrkit.model.scale import Scale, checked_name, scale_declaration
from cwsrkit.model.sleep import Sleep, declare_sleep
from cwsrkit.procedures import translation

DEFAULT_THRESHOLD = 0.6
# Writing to one of these changes how scales are laid out.
_STRUCTURE = (".parent", ".source", ".target")


def _draws_of(declaration: Declaration) -> set[Expr]:
    return {expr for expr in subexpressions(declaration.expressions()) if expr.op == "draw"}


def _shapes_scales(item: Declaration) -> bool:
    moves = any(name.endswith(_STRUCTURE) for name in item.written())
    return isinstance(item, ScaleDeclaration) or bool(item.resized()) or moves


class Model(Shown):
    """Scales, fields, parameters and rules. A `World` runs one.

    `dt` is the length of a tick: a number, or a duration such as "1D". With `start`, ticks have dates.
    `graded=True` gives every rule a threshold of 0.6 unless it has its own.

    Declaring the same kind of thing under the same name replaces it in place, so a cell can be run twice. A
    declaration that is refused changes nothing.

    `m[name]` gives the handle of a scale, field, parameter, track or watch, where a field's name is
    "scale.field". `del m[name]` removes a declaration that nothing else uses. `name in m` tests for one, and
    a loop over `m` gives all the names.
    """

    def __init__(
        self, name: str = "model", dt: Any = 1.0, start: Any = None, *, graded: bool = False
    ) -> None:
        self.graded = graded
        self._catalogue = Catalogue(str(name), Clock.declared(dt, start))
        self._reader = Reader(self._catalogue)
        self._snapshot: Catalogue | None = None

    @property
    def name(self) -> str:
        """The name that labels its worlds and their results."""
        return self._catalogue.name

    @property
    def clock(self) -> Clock:
        return self._catalogue.clock

    def snapshot(self) -> Catalogue:
        """The declarations as they are now. It is the same object until the model is edited."""
        if self._snapshot is None:
            self._snapshot = replace(self._catalogue, declarations=dict(self._catalogue.declarations))
        return self._snapshot

    def _read_afresh(self, snapshot: Catalogue | None = None) -> None:
        """After the declarations were changed other than by adding one."""
        self._reader, self._snapshot = Reader(self._catalogue), snapshot

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        declarations, snapshot = self._catalogue.declarations, self._snapshot
        before = dict(declarations)
        try:
            yield
        except BaseException:
            declarations.clear()
            declarations.update(before)
            self._read_afresh(snapshot)
            raise

    def _declare(self, new: Declaration) -> None:
        declarations = self._catalogue.declarations
        old = declarations.get(new.name)
        if old is not None and type(old) is not type(new):
            raise ModelError(
                f"the name is taken by the {old.title}. Choose another, or first `del m[{new.name!r}]`."
            )
        with self._all_or_nothing():
            declarations[new.name] = new
            if new.name in new.rests_on() or (old is not None and not isinstance(old, RuleDeclaration)):
                refuse_cycle(self._catalogue, new)
            if old is not None:
                self._reader = self._reader.without(old)
            if _shapes_scales(new) or (old is not None and _shapes_scales(old)):
                store_parents(self._catalogue)
                self._reader = Reader(self._catalogue)
            self._recall_draws(new)
            check(self._reader, new)
        self._snapshot = None

    @functools.cached_property
    def _draw_users(self) -> dict[Expr, list[str]]:
        """By name. Some may since have been replaced, deleted or refused."""
        return {}

    def _recall_draws(self, new: Declaration) -> None:
        """A reader that was started afresh has forgotten at which scale an earlier declaration drew."""
        declarations = self._catalogue.declarations
        for draw in _draws_of(new):
            users = self._draw_users.setdefault(draw, [])
            others = (declarations[name] for name in users if name != new.name and name in declarations)
            if earlier := next((other for other in others if draw in _draws_of(other)), None):
                # What has since gone wrong with it is not this declaration's fault.
                with contextlib.suppress(ModelError):
                    check(self._reader, earlier)
            users.append(new.name)

    def _scale(self, level: str, name: str, size: Any, within: Any, label: Any, columns: Any) -> Scale:
        scale, fields = Scale(self, name), dict[str, Any]()
        with located(f"scale {checked_name(name)!r}"), self._all_or_nothing():
            if tables.is_table(size):
                size, within, fields = tables.unpacked(size, name, within, label, columns)
            elif label is not None or columns is not None:
                raise ModelError("label= and columns= pick from a table. Give one in place of the size.")
            self._declare(scale_declaration(name, level, size, within))
            for column, values in fields.items():
                scale.field(
                    column,
                    values,
                    unit=values.attrs.get("units") if isinstance(values, xr.DataArray) else None,
                )
        return scale

    def macro(
        self, name: str, size: Any = None, *, within: Any = None, label: Any = None, columns: Any = None
    ) -> Scale:
        """A scale at the coarsest level. With no `size` it is a single node, which everything can read.

        `size` is a count, a list of labels, a `Grid`, or a table: a file's path, a DataFrame or a Dataset.
        `within` is a coarser scale, over which the entities are spread evenly and in order, or `(scale,
        labels)` with each entity's place in it, or `(scale, "column")`.

        Of a table, `label` is the column that names the entities, and `columns` (by default, all the others)
        become fields. With `columns=[]`, rows that share a label are one entity.
        """
        return self._scale("macro", name, size, within, label, columns)

    def meso(
        self, name: str, size: Any = None, *, within: Any = None, label: Any = None, columns: Any = None
    ) -> Scale:
        """A scale of groups. See `macro` for the arguments."""
        return self._scale("meso", name, size, within, label, columns)

    def micro(
        self, name: str, size: Any = None, *, within: Any = None, label: Any = None, columns: Any = None
    ) -> Scale:
        """A scale of individuals, whose fields a run records only while they are small. See `macro`."""
        return self._scale("micro", name, size, within, label, columns)

    def param(
        self,
        name: str,
        value: Any,
        *,
        bounds: tuple[float | None, float | None] | None = None,
        unit: str | None = None,
    ) -> Handle:
        """A number or bool that a World can change without compiling anything.

        `bounds` is `(low, high)`, where either may be None. A value outside them is refused, and `evolve`,
        `ck.calibrate` and `ck.sensitivity` search within them. `unit` is checked against what it is used
        with.

        A list, or a dict from strings, makes an array: `table[category]` and `ck.interp` read it. A World can
        change its values, but not its length.
        """
        with located(f"parameter {checked_name(name)!r}"):
            given, labels = parameter_values(value)
            kind = kind_of(given)
            if kind is INT and any(end and end % 1 for end in as_range(bounds, None, "bounds")):
                kind = FLOAT
            limits = as_range(bounds, kind, "bounds")
            self._declare(ParamDeclaration(name, kind, admitted(given, kind, limits), limits, unit, labels))
        return Handle(name)

    def when(
        self,
        name: str,
        condition: Any,
        *actions: Any,
        otherwise: Any = None,
        priority: float = 0,
        threshold: Any = None,
        after: Any = None,
        overlap: bool | None = None,
        cancellable: bool = True,
        every: Any = None,
        rising: bool = False,
        cooldown: Any = None,
    ) -> None:
        """A rule that acts on every tick, and at every entity, where `condition` holds.

        All rules read the same snapshot. With a `threshold` the rule is graded: it fires where the
        condition's strength reaches it. Of several `set`s, the highest `priority` wins, then the
        highest strength, then the first declared. `otherwise` acts where the condition fails or a
        transfer is refused.

        A firing shows `after` ticks later (1 by default). Meanwhile the rule waits at that entity, unless
        `overlap`. It fires only when `tick % every == 0`, when `rising` only if the condition did not hold
        the tick before, and never in the `cooldown` ticks that follow a firing.
        """
        if self.graded and threshold is None:
            threshold = DEFAULT_THRESHOLD
        with located(f"rule {checked_name(name, forbidden='')!r}"):
            if isinstance(condition, AnyAction):
                raise ModelError("it has no condition. Give one, or use m.always(name, ...).")
            rule = RuleDeclaration(
                *(
                    name,
                    as_expr(condition),
                    engines.as_actions(actions),
                    engines.number(priority, "priority="),
                ),
                threshold=engines.optional(threshold),
                otherwise=engines.as_actions(otherwise),
                after=engines.tick_count(self.clock, after, "after=", 1),
                overlap=None if overlap is None else engines.flag(overlap, "overlap="),
                cancellable=engines.flag(cancellable, "cancellable="),
                every=engines.tick_count(self.clock, every, "every=", 1),
                rising=engines.flag(rising, "rising="),
                cooldown=engines.tick_count(self.clock, cooldown, "cooldown=", 0),
            )
            self._declare(rule)

    def always(self, name: str, *actions: Any, **options: Any) -> None:
        """A rule that acts on every tick, at every entity. It takes the options of `when`."""
        self.when(name, True, *actions, **options)

    def procedure(
        self,
        scale: Any,
        order: str = "random",
        *,
        name: str | None = None,
        compiled: bool = True,
        max_steps: int = translation.USUAL_MAX_STEPS,
    ) -> Callable[[Any], Any]:
        """A decorator for a function of one entity, which each tick calls for all of `scale` in turn.

        The `order` is "random", afresh each tick, or "id". A visit sees what the rules and earlier visits
        wrote. Values from outside the function are read now, once: use a parameter for what should change.
        A visit that takes more than `max_steps` turns of its loops fails the tick. With `compiled=False` it
        runs as Python, with the same bits, and can use `print` and `breakpoint`.
        """
        visited = self._catalogue.find(scale_name(scale, "scale"), ScaleDeclaration).name

        def declare(function: Any) -> Any:
            title = checked_name(getattr(function, "__name__", "procedure") if name is None else name, "")
            with located(f"procedure {title!r}"):
                settings = order, engines.flag(compiled, "compiled="), max_steps
                self._declare(translation.declared(self._reader, title, function, visited, *settings))
            return function

        return declare

    def constrain(
        self, target: Any, source: Any, mode: str = "bias", strength: Any = 1.0, *, name: str | None = None
    ) -> None:
        """Let a coarser value steer a field, with both as shares of their ranges. s is the source's.

        "bias" adds `(s - 0.5) * strength * 0.1` each tick. "limit" allows `0.5 ± s / 2` at strength 1 and the
        whole range at 0. "redirect" takes two lists, adds `s * strength` to each target and scales them to
        sum to 1.
        """
        with located("constraint"):
            declaration = engines.constraint(target, source, mode, strength, name and checked_name(name, ""))
        with located(declaration.title):
            self._declare(declaration)

    def _rule(self, name: str, condition: Any, *actions: AnyAction) -> None:
        self._declare(RuleDeclaration(name, condition, actions))

    def sleep(self, scale: Scale, when: Any, keep: Sequence[Any] = ()) -> Sleep:
        """While `when` holds of a group, no rule fires at its members of `scale`, which keep their ids and
        values.

        The group goes on as an aggregate. Its rules can change the total of a field in `keep` through the
        result's `pool(field)`, which is shared out evenly among the members when they wake.
        """
        with located("sleep"), self._all_or_nothing():
            return declare_sleep(
                self,
                self[scale_name(scale, "scale") or ""],
                when,
                keep if isinstance(keep, list | tuple) else [keep],
            )

    def invariant(self, name: str, condition: Any) -> None:
        """A condition that must always hold, at every entity of its scale.

        A tick that would break it raises `TickError`, and leaves the world whole. `World.set` is not checked
        against it.
        """
        with located(f"invariant {checked_name(name, '')!r}"):
            self._declare(InvariantDeclaration(name, as_expr(condition)))

    def track(self, name: str, value: Any, window: Any) -> Track:
        """Remember the last `window` ticks of a value, the present one included, for rules to read.

        `window` is a count of at least 2, or a duration. That many values are stored for each entity.
        """
        with located(f"track {checked_name(name, '')!r}"):
            self._declare(TrackDeclaration(name, as_expr(value), self.clock.ticks(window, "window=", 2)))
        return Track(name, self.clock)

    def _watch(
        self, name: str, value: Any, target: Any, settings: tuple[Any, ...], tags: Any, **acting: Any
    ) -> Watch:
        scale, tolerance, decay = settings
        measured = as_expr(value), as_expr(target), engines.optional(scale)
        tags = tuple(map(str, () if tags is None else one_or_several(tags)))
        self._declare(WatchDeclaration(name, *measured, as_expr(tolerance), as_expr(decay), tags, **acting))
        return Watch(name)

    def watch(
        self,
        name: str,
        value: Any,
        target: Any,
        tolerance: Any = 0.15,
        *,
        scale: Any = None,
        decay: Any = USUAL_DECAY,
        tags: Any = (),
    ) -> Watch:
        """Measure `abs(value - target) / abs(target)`, or over `scale`. It never changes a run.

        The intensity jumps to an error that is over `tolerance`, and loses the share `decay` each tick.
        After 15 ticks in a row over tolerance there is an alarm. `tags` help to find its experience.
        """
        with located(f"watch {checked_name(name, '')!r}"):
            return self._watch(name, value, target, (scale, tolerance, decay), tags)

    def converge(
        self,
        name: str,
        value: Any,
        target: Any,
        tolerance: Any = 0.15,
        *,
        scale: Any = None,
        decay: Any = USUAL_DECAY,
        tags: Any = (),
        strategy: str | None = None,
        safe: Any = None,
    ) -> Watch:
        """A `watch` that also acts while its deviation lasts, by `strategy` or else by its level.

        "observe" (low) does nothing. "local" (medium) drops the adds that worsen it. "global" (high) halves
        the rules that write what it reads. "protect" (critical) also freezes evolution, and applies the
        `safe` actions at top priority.
        """
        with located(f"watch {checked_name(name, '')!r}"):
            acting = {"strategy": engines.strategy_named(strategy), "safe": engines.as_actions(safe)}
            return self._watch(name, value, target, (scale, tolerance, decay), tags, **acting)

    def evolve(
        self,
        param: Any,
        minimize: Any,
        step: float = 0.05,
        *,
        every: Any = None,
        window: Any = None,
        accept: float = 1.0,
    ) -> None:
        """Let a world tune a parameter, to lower the mean of an expression or of a watch's error.

        Each `every` ticks it replays the last `window` (20 by default) with the parameter a `step` of its
        bounds up and down, and takes the better if that gives under `accept` times the present objective.
        """
        name = self._catalogue.find(param, ParamDeclaration).name
        with located(f"the evolution of {name!r}"):
            self._declare(engines.evolution(self.clock, name, minimize, step, every, window, accept))

    def readers(self, field: Any) -> list[str]:
        """The rules, constraints and procedures that read a field or parameter, even through formulas."""
        return dependencies.readers(self._catalogue, self._reader.source(field).name)

    def writers(self, field: Any) -> list[str]:
        """The rules, constraints, procedures and safe actions that write to a field."""
        return dependencies.writers(self._catalogue, self._reader.source(field).name)

    def __getitem__(self, name: str) -> Any:
        """The handle of a scale, field, parameter, track or watch, or else the declaration."""
        found = self._catalogue.find(name, Declaration, noun="name")
        if isinstance(found, ScaleDeclaration):
            return (
                Network(self, found.name, found.network.nodes) if found.network else Scale(self, found.name)
            )
        if isinstance(found, TrackDeclaration):
            return Track(found.name, self.clock)
        if isinstance(found, WatchDeclaration):
            return Watch(found.name)
        return Handle(found.name) if isinstance(found, Quantity | ParamDeclaration) else found

    def __delitem__(self, name: str) -> None:
        """Remove a declaration that nothing else uses. A scale takes its fields with it."""
        found = self._catalogue.find(name, Declaration, noun="name")
        declarations = self._catalogue.declarations
        doomed = {found.name} | {
            item.name for item in declarations.values() if getattr(item, "scale", None) == found.name
        }
        users = [
            item.title for item in declarations.values() if item.name not in doomed and item.uses() & doomed
        ]
        if users:
            raise ModelError(
                f"{found.title} is used by {', '.join(users[:8])}. "
                f"Delete those first, or declare them without it."
            )
        for doomed_name in doomed:
            del declarations[doomed_name]
        store_parents(self._catalogue)
        self._read_afresh()

    def __contains__(self, name: object) -> bool:
        return name in self._catalogue.declarations

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._catalogue.declarations))

    def to_ws(self) -> str:
        """The model as WorldScript, which `ck.parse` and `ck.read` turn back into the same model.

        The text holds the model's data in full. A model that has a procedure is refused.
        """
        from cwsrkit.script.writing import to_ws

        return to_ws(self)

    def page(self) -> Page:
        return overview.of_model(self._catalogue)
