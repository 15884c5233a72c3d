"""The World that users hold."""

from __future__ import annotations

import copy
import secrets
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.explain import history, tallies, why
from cwsrkit.explain.moments import past_tick
from cwsrkit.expr.random import SEED
from cwsrkit.model import overview
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.model import Model
from cwsrkit.model.page import Page, Shown
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import lower
from cwsrkit.route.router import Router
from cwsrkit.runtime import results, running
from cwsrkit.runtime.backends import router_for
from cwsrkit.runtime.changes import Change, parameter_change, requested_change, seed_change
from cwsrkit.runtime.checkpoints import Checkpoints
from cwsrkit.runtime.digest import digest
from cwsrkit.runtime.first_state import first_state
from cwsrkit.runtime.timeline import Timeline


def _by_hash(seed: int | None) -> dict[int, int]:
    """The state holds only a hash of its seed, and a branch may go back to before a change of seed."""
    return {} if seed is None else {seed_change(seed).values.item(): seed}


class World(Shown):
    """A model, running. It keeps the model as it was when the World was made.

    Without a `seed` it picks one, and shows it. `route` is "auto", "numpy", "simd", "threads", "jax" or
    a `Router`; all give the same bits. `history_mb` bounds the checkpoints from which the past is replayed.

    Entities are selected as in xarray's `sel`, by scale: `people=17`, `towns="Ayr"`. With a calendar,
    a date can stand for a tick and a duration for a count of ticks.
    """

    def __init__(
        self,
        model: Model,
        seed: int | None = None,
        *,
        params: Mapping[Any, Any] | None = None,
        route: str | Router = "auto",
        history_mb: float = 256,
    ) -> None:
        if not isinstance(model, Model):
            raise ModelError(
                f"a World needs a ck.Model, not {repr(model)[:60]}. Call a gallery model: drought()."
            )
        if not (isinstance(history_mb, int | float) and 0 <= history_mb < 1e12):
            raise ModelError(f"history_mb= must be a number of megabytes, 0 or more, not {history_mb!r}.")
        router = router_for(route)
        self.model = model
        seed = secrets.randbelow(10**9) if seed is None else seed
        self._seeds = _by_hash(seed)
        self._lowered = lowered = lower(model.snapshot())
        settings = {item.name: item.value for item in lowered.catalogue.all(ParamDeclaration)}
        settings |= {change.name: change.values for change in self._overrides(params, seed)}
        origin = first_state(lowered, settings)
        checkpoints = Checkpoints([origin], int(history_mb * 1e6), lowered.plain.size.written_bytes)
        self._adopt(Timeline(lowered, router, checkpoints, []))

    def _adopt(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._running = threading.RLock()
        self._model_seen: object = self._lowered.catalogue

    def _overrides(self, params: Mapping[Any, Any] | None, seed: int | None) -> list[Change]:
        if not isinstance(params, Mapping | pd.Series | None):
            raise ModelError(f"params= takes a dict from names to values, not {repr(params)[:60]}.")
        changes = [
            parameter_change(self._lowered, *item) for item in ({} if params is None else params).items()
        ]
        return changes if seed is None else [*changes, seed_change(seed)]

    @property
    def tick(self) -> int:
        return self._timeline.state.tick

    @property
    def seed(self) -> int:
        return self._seeds[self._timeline.state.fixed[SEED.attr].item()]

    @property
    def router(self) -> Router:
        return self._timeline.router

    @property
    def params(self) -> dict[str, Any]:
        """Each parameter's present value. Change one with `set`."""
        fixed = self._timeline.state.fixed
        return {item.name: fixed[item.name].item() for item in self._lowered.catalogue.all(ParamDeclaration)}

    @property
    def state(self) -> xr.DataTree:
        """Every field now, with a Dataset for each scale. It is a read-only snapshot."""
        state, probes = (
            self._timeline.state,
            results.field_probes(self._lowered, self._lowered.quantities.values()),
        )
        nodes = results.flat(probes)
        values = dict(zip(nodes, evaluate(nodes, state), strict=True))
        return results.tree(self._lowered, probes, values, state.tick, self._attrs)

    @property
    def _attrs(self) -> dict[str, Any]:
        return {"model": self._lowered.catalogue.name, "seed": self.seed}

    def _warn_if_edited(self) -> None:
        if self._model_seen is not None and self.model._snapshot is not self._model_seen:
            self._model_seen = None
            warnings.warn(
                f"model {self.model.name!r} has been edited since this World was made, and the World "
                f"still runs it as it was. Make a new ck.World to run the edits.",
                stacklevel=3,
            )

    def step(self) -> None:
        """Take one tick, and record nothing."""
        self._warn_if_edited()
        timeline = self._timeline
        with self._running:
            running.refuse_past_inputs(self._lowered, timeline.state.tick, 1)
            if not timeline.advance(timeline.state.tick + 1):
                raise running.halt_error(timeline)

    def run(
        self,
        ticks: Any = None,
        *,
        record: Any = None,
        every: Any = 1,
        until: Expr | Callable[[World], Any] | None = None,
        progress: bool | None = None,
    ) -> xr.DataTree:
        """Take `ticks` ticks (by default, to the end of the inputs), and return what was recorded.

        The starting tick is recorded, and each `every`-th after it. `record` lists fields or scales. By
        default it is all macro and meso fields, and the micro fields too if they fit in 16 MB.
        `until` ends the run at the first tick where it holds: a condition with one value for the whole
        world, or (much slower) a function of the World. A progress bar appears on long runs in a
        terminal or a notebook; `progress` forces it on or off.
        """
        self._warn_if_edited()
        if not (until is None or isinstance(until, Expr) or callable(until)):
            raise ModelError(f"until= takes a condition, such as level < 0.1, or a function, not {until!r}.")
        test = until if until is None or isinstance(until, Expr) else lambda: until(self)
        with self._running:
            return running.run(self._timeline, ticks, record, every, test, progress, self._attrs)

    def set(self, name: Any, value: Any, /, **selection: Any) -> None:
        """Change a parameter, or a field at all or some entities. The change belongs to the present tick."""
        self._timeline.change([requested_change(self._lowered, name, value, selection)])

    def digest(self) -> str:
        """A hash of the model, the tick, the seed, the parameters and every stored field."""
        return digest(self._lowered.catalogue, self._timeline.state)

    def branch(
        self,
        tick: Any = None,
        *,
        params: Mapping[Any, Any] | None = None,
        seed: int | None = None,
        replay: bool = True,
    ) -> World:
        """An independent world at `tick` (by default, now), which shares this one's past and its luck.

        It meets the later outside changes again, except those to what it overrides, or none if not `replay`.
        """
        tick = self.tick if tick is None else past_tick(self._lowered.clock, tick, self.tick)
        overrides = self._overrides(params, seed)
        timeline = self._timeline.fork(tick, self.router.fresh({}))
        dropped = {change.name for change in overrides}
        timeline.changes = [
            (when, change)
            for when, change in timeline.changes
            if when <= tick or (replay and change.name not in dropped)
        ]
        timeline.change(overrides)
        other = copy.copy(self)
        other._seeds = self._seeds | _by_hash(seed)
        other._adopt(timeline)
        return other

    def history(self, name: Any, /, tick: Any = None, **selection: Any) -> xr.DataArray:
        """A field or parameter at one past tick, a slice of them (with both ends) or all, recorded or not."""
        return history.history(self._timeline, name, tick, selection)

    def why(self, name: Any, /, tick: Any = None, **selection: Any) -> Any:
        """Why a rule did or did not fire, or what changed a field, at one entity.

        It explains the step from `tick` to the next: by default the latest step.
        """
        return why.why(self._timeline, name, tick, selection)

    def contributions(self, name: Any, /, tick: Any = None, **selection: Any) -> xr.DataArray:
        """What each cause added to a field's total, by the tick that each step started from.

        The causes are rules, "(clamp)" and "(outside)", and add up to the total's change. A bool field's
        total is its count of True; a category has a count for each `value`.
        """
        return tallies.contributions(self._timeline, name, tick, selection)

    def firings(self, tick: Any = None, **selection: Any) -> xr.DataArray:
        """At how many entities each rule fired, with its `last_firing` and `effectiveness` as coordinates."""
        return tallies.firings(self._timeline, tick, selection)

    def dashboard(self, **options: Any) -> Any:
        """A Panel view of the run so far: a tick slider, rule contributions, routes and switching cost."""
        from cwsrkit.widgets.dashboard import dashboard

        return dashboard(self, **options)

    def page(self) -> Page:
        catalogue, state = self._lowered.catalogue, self.state
        heading = (
            f"World of {catalogue.name!r} at {catalogue.clock.describe(self.tick)}, "
            f"seed {self.seed}, route {self.router.route!r}"
        )
        return Page(heading, overview.of_state(catalogue, self.params, state))
