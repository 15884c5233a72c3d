"""The Model: a list of declarations that can be edited at any time."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cwsrkit.errors import ModelError
from cwsrkit.fields.clock import Clock
from cwsrkit.fields.kinds import FLOAT, INT, as_array, kind_of
from cwsrkit.model import overview
from cwsrkit.model.checks import check, refuse_cycle
from cwsrkit.model.declarations import (
    Catalogue,
    Declaration,
    ParamDeclaration,
    RuleDeclaration,
    ScaleDeclaration,
    located,
)
from cwsrkit.model.expression import Action, Handle, as_expr
from cwsrkit.model.limits import admitted, as_range
from cwsrkit.model.page import Page, Shown
from cwsrkit.model.reader import Reader
from cwsrkit.model.scale import Scale, checked_name, scale_declaration

DEFAULT_THRESHOLD = 0.6


class Model(Shown):
    """Scales, fields, parameters and rules. A `World` runs one.

    `dt` is the length of a tick: a number, or a duration such as "1D". With `start`, ticks have dates.
    `graded=True` gives every rule a threshold of 0.6 unless it has its own.

    Declaring the same kind of thing under the same name replaces it in place, so a cell can be run twice.
    A declaration that is refused changes nothing.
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
        return self._catalogue.name

    @property
    def clock(self) -> Clock:
        return self._catalogue.clock

    def snapshot(self) -> Catalogue:
        """The declarations as they are now. It is the same object until the model is edited."""
        if self._snapshot is None:
            self._snapshot = replace(self._catalogue, declarations=dict(self._catalogue.declarations))
        return self._snapshot

    def _declare(self, new: Declaration) -> None:
        declarations = self._catalogue.declarations
        old = declarations.get(new.name)
        if old is not None and type(old) is not type(new):
            raise ModelError(
                f"the name is taken by the {old.title}. Choose another, or first `del m[{new.name!r}]`."
            )
        declarations[new.name] = new
        try:
            if new.name in new.uses() or (old is not None and not isinstance(old, RuleDeclaration)):
                refuse_cycle(self._catalogue, new)
            if old is not None:
                self._reader = self._reader.without(old)
            check(self._reader, new)
        except BaseException:
            if old is None:
                del declarations[new.name]
            else:
                declarations[new.name] = old
            self._reader = Reader(self._catalogue)
            raise
        self._snapshot = None

    def _scale(self, level: str, name: str, size: Any, within: Any) -> Scale:
        with located(f"scale {checked_name(name)!r}"):
            self._declare(scale_declaration(name, level, size, within))
        return Scale(self, name)

    def macro(self, name: str, size: Any = None, *, within: Any = None) -> Scale:
        """A scale at the coarsest level. With no `size` it is a single node, which everything can read.

        `size` is a count or a list of labels. `within` is a coarser scale, over which the entities are
        spread evenly and in order, or `(scale, labels)` with each entity's place in it.
        """
        return self._scale("macro", name, size, within)

    def meso(self, name: str, size: Any = None, *, within: Any = None) -> Scale:
        """A scale of groups. See `macro` for the arguments."""
        return self._scale("meso", name, size, within)

    def micro(self, name: str, size: Any = None, *, within: Any = None) -> Scale:
        """A scale of individuals, whose fields a run records only while they are small. See `macro`."""
        return self._scale("micro", name, size, within)

    def param(
        self, name: str, value: Any, *, bounds: tuple[float | None, float | None] | None = None
    ) -> Handle:
        """A number that a World can change without compiling anything, within `bounds`."""
        with located(f"parameter {checked_name(name)!r}"):
            given = as_array(value)
            kind = kind_of(given)
            if given.ndim or kind.values:
                raise ModelError(f"its value must be one number or bool, not {repr(value)[:60]}.")
            if kind is INT and any(end and end % 1 for end in as_range(bounds, None, "bounds")):
                kind = FLOAT
            limits = as_range(bounds, kind, "bounds")
            self._declare(ParamDeclaration(name, kind, admitted(given, kind, limits), limits))
        return Handle(name)

    def when(
        self, name: str, condition: Any, *actions: Action, priority: float = 0, threshold: Any = None
    ) -> None:
        """A rule that acts on every tick, and at every entity, where `condition` holds.

        All rules read the same snapshot. With a `threshold` the rule is graded: it fires where the
        condition's strength reaches it. Of several `set`s, the highest `priority` wins, then the
        highest strength, then the first declared.
        """
        if self.graded and threshold is None:
            threshold = DEFAULT_THRESHOLD
        with located(f"rule {checked_name(name, forbidden='')!r}"):
            if isinstance(condition, Action):
                raise ModelError("it has no condition. Give one, or use m.always(name, ...).")
            for action in actions:
                if not isinstance(action, Action):
                    raise ModelError(f"{action!r} is not an action. Write field.set(...) or field.add(...).")
            if not isinstance(priority, numbers.Real) or not math.isfinite(priority):
                raise ModelError(f"priority= must be a number, not {priority!r}.")
            threshold = None if threshold is None else as_expr(threshold)
            self._declare(RuleDeclaration(name, as_expr(condition), actions, priority, threshold))

    def always(self, name: str, *actions: Action, **options: Any) -> None:
        """A rule with no condition. It takes the options of `when`."""
        self.when(name, True, *actions, **options)

    def __getitem__(self, name: str) -> Any:
        """The handle of a scale, field or parameter, or the declaration of a rule."""
        found = self._catalogue.find(name, Declaration, noun="name")
        if isinstance(found, ScaleDeclaration):
            return Scale(self, found.name)
        return found if isinstance(found, RuleDeclaration) else Handle(found.name)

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
        self._reader, self._snapshot = Reader(self._catalogue), None

    def __contains__(self, name: object) -> bool:
        return name in self._catalogue.declarations

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._catalogue.declarations))

    def page(self) -> Page:
        return overview.of_model(self._catalogue)
