"""The World that users hold."""

from __future__ import annotations

import copy
import functools
import math
import os
import secrets
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, StoreError
from cwsrkit.explain import alarms, chains, comparison, deviations, history, tallies, why
from cwsrkit.explain.chains import CausalChain
from cwsrkit.explain.comparison import Comparison
from cwsrkit.explain.deviations import DeviationTrace
from cwsrkit.explain.evolution_log import evolution_log
from cwsrkit.explain.moments import past_tick
from cwsrkit.expr.random import SEED
from cwsrkit.model import overview
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.model import Model
from cwsrkit.model.page import Page, Shown
from cwsrkit.program.lowering import Lowered, lower
from cwsrkit.route.router import Router
from cwsrkit.runtime import experience, results, running
from cwsrkit.runtime.backends import router_for
from cwsrkit.runtime.changes import Change, Update, parameter_change, requested_change, seed_change
from cwsrkit.runtime.checkpoints import Checkpoints
from cwsrkit.runtime.diagnosis import refuse_broken_start
from cwsrkit.runtime.digest import digest, is_same_model
from cwsrkit.runtime.evolution import Evolution
from cwsrkit.runtime.first_values import completed
from cwsrkit.runtime.player import Player
from cwsrkit.runtime.timeline import Timeline
from cwsrkit.store.document import SavedWorld
from cwsrkit.store.saving import load_world, save_world
from cwsrkit.store.spilling import spare_folder
from cwsrkit.store.streaming import RecordStream


def _by_hash(seed: int | None) -> dict[int, int]:
    """The state holds only a hash of its seed, and a branch may go back to before a change of seed."""
    return {} if seed is None else {seed_change(seed).values.item(): seed}


def _overrides(lowered: Lowered, params: Mapping[Any, Any] | None, seed: int | None) -> list[Change]:
    if not isinstance(params, Mapping | pd.Series | None):
        raise ModelError(f"params= takes a dict from names to values, not {repr(params)[:60]}.")
    changes = [parameter_change(lowered, *item) for item in ({} if params is None else params).items()]
    return changes if seed is None else [*changes, seed_change(seed)]


def _spill(needed: int) -> running.OpenStream | None:
    folder = spare_folder(needed)
    return None if folder is None else functools.partial(RecordStream, folder)


def _checked_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise ModelError(
            f"a World needs a ck.Model, not {repr(model)[:60]}. Call a gallery model: drought()."
        )
    return model


def compare(a: World, b: World) -> Comparison:
    """Where two worlds first part, and through which rule. It looks at the stored fields that they share.

    Its usual use is on a world and a branch of it, which share their luck. Neither world is changed.
    """
    if not (isinstance(a, World) and isinstance(b, World)):
        raise ModelError("ck.compare takes two Worlds, such as a world and a branch of it.")
    return comparison.compare(a._timeline, b._timeline)


def load(
    path: str | os.PathLike[str],
    model: Model | Sequence[Model] | None = None,
    *,
    route: str | Router = "auto",
) -> World:
    """The world that `World.save` wrote, with its model and its past. No code in the store is run.

    A store holds no procedures, so a world that has any needs its `model`, or can only be viewed. If an
    update changed one, give a list with the earlier models too, to replay the ticks that ran them.
    """
    models = [
        _checked_model(item)
        for item in (model if isinstance(model, list | tuple) else [model] * (model is not None))
    ]
    router, saved = router_for(route), load_world(path, models)
    if models and not any(is_same_model(item.snapshot(), saved.now.lowered.catalogue) for item in models):
        raise StoreError(
            f"the world in {os.fspath(path)!r} was saved with another model than this. Declare it as it was, "
            f"procedures included, and make edits after loading, with world.update."
        )
    timeline = Timeline(router, saved.checkpoints, saved.changes, Evolution())
    timeline.now = saved.now
    world = World.__new__(World)
    world.model, world._seeds = saved.model(), saved.seeds
    world._adopt(timeline)
    return world


class World(Shown):
    """A model, running. It keeps the model as it was when the World was made.

    Without a `seed` it picks one, and shows it. `params` overrides parameters by name. `route` is "auto",
    "numpy", "simd", "threads", "active", "jax", "gpu" or a `Router`; all give the same bits. `history_mb`
    bounds the checkpoints from which the past is replayed.

    Entities are selected as in xarray's `sel`, by scale: `people=17`, `towns="Ayr"`. With a calendar, a date
    can stand for a tick and a duration for a count of ticks.

    Attributes:
        model: The `Model` that it was made from. Edits to that reach the world only through `update`.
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
        if not (isinstance(history_mb, int | float) and 0 <= history_mb < 1e12):
            raise ModelError(f"history_mb= must be a number of megabytes, 0 or more, not {history_mb!r}.")
        router = router_for(route)
        self.model = _checked_model(model)
        seed = secrets.randbelow(10**9) if seed is None else seed
        self._seeds = _by_hash(seed)
        lowered = lower(model.snapshot())
        origin = completed(
            lowered, {change.name: change.values for change in _overrides(lowered, params, seed)}
        )
        refuse_broken_start(origin)
        self._adopt(Timeline(router, Checkpoints([origin], int(history_mb * 1e6)), [], Evolution()))

    def _adopt(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._running = threading.RLock()
        self._player: Player | None = None
        self._model_seen: object = self.model._snapshot

    @property
    def _lowered(self) -> Lowered:
        return self._timeline.lowered

    @property
    def tick(self) -> int:
        """The present tick. Tick 0 holds the first values."""
        return self._timeline.state.tick

    @property
    def seed(self) -> int:
        """The seed that decides every draw from here on."""
        return self._seeds[self._timeline.state.fixed[SEED.attr].item()]

    @property
    def router(self) -> Router:
        """This world's own `Router`, which has its log and can change its route."""
        return self._timeline.router

    @property
    def params(self) -> dict[str, Any]:
        """Each parameter's present value. Change one with `set`."""
        lowered, state = self._timeline.now
        values = {
            item: state.fixed[item.name].reshape(item.value.shape).tolist()
            for item in lowered.catalogue.all(ParamDeclaration)
        }
        return {
            item.name: dict(zip(item.labels, value, strict=True)) if item.labels else value
            for item, value in values.items()
        }

    @property
    def state(self) -> xr.DataTree:
        """Every field now, with a Dataset for each scale. It is a read-only snapshot."""
        return results.state_tree(self._timeline.now, self._attrs)

    @property
    def _attrs(self) -> dict[str, Any]:
        return {"model": self._lowered.catalogue.name, "seed": self.seed}

    def _warn_if_edited(self) -> None:
        if self._model_seen is not None and self.model._snapshot is not self._model_seen:
            self._model_seen = None
            warnings.warn(
                f"model {self.model.name!r} has been edited since this World was made, and the World "
                f"still runs it as it was. Take the edits with world.update(m), or make a new World.",
                stacklevel=3,
            )

    def step(self) -> None:
        """Take one tick, and record nothing. A tick that fails raises `TickError`, and changes nothing."""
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
        store: str | os.PathLike[str] | None = None,
    ) -> xr.DataTree:
        """Take `ticks` ticks (by default, to the end of the inputs), and return what was recorded.

        The starting tick is recorded, and each `every`-th after it. `record` lists fields or scales. By
        default it is all macro and meso fields, and the micro fields too if they fit in 16 MB.
        `until` ends the run at the first tick where it holds: a condition with one value for the whole
        world, or (much slower) a function of the World. A progress bar appears on long runs in a
        terminal or a notebook; `progress` forces it on or off. With `store`, a new folder, the records
        are written there in pieces, and the result reads them on demand.
        """
        self._warn_if_edited()
        if not (until is None or isinstance(until, Expr) or callable(until)):
            raise ModelError(f"until= takes a condition, such as level < 0.1, or a function, not {until!r}.")
        test = until if until is None or isinstance(until, Expr) else lambda: until(self)
        stream = None if store is None else functools.partial(RecordStream, store)
        with self._running:
            return running.run(
                self._timeline, ticks, record, every, test, progress, self._attrs, stream, _spill
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the world, with its model and its past, as a Zarr store for `ck.load` and for xarray.

        A world saved there earlier is replaced in one step. Anything else at `path` is refused.
        """
        self._warn_if_edited()
        save_world(path, SavedWorld(*self._timeline.snapshot(), self._seeds, self.model.graded), self._attrs)

    def set(self, name: Any, value: Any, /, **selection: Any) -> None:
        """Change a parameter, or a stored field at all or some entities.

        `name` is a handle or a full name, as in `world.set("farms.soil", 200.0, districts=2)`. The change is
        logged as part of the present tick, so replays and branches meet it again.
        """
        self._timeline.change([requested_change(self._timeline.now, name, value, selection)])

    def digest(self) -> str:
        """A hash of the model, the tick, the seed, the parameters and all that is stored or pending.

        Equal digests mean equal futures, on any route, but for outside changes that a branch has yet to meet
        and for evolution, which looks at the past.
        """
        return digest(self._timeline.now)

    def branch(
        self,
        tick: Any = None,
        *,
        params: Mapping[Any, Any] | None = None,
        seed: int | None = None,
        replay: bool = True,
    ) -> World:
        """An independent world at `tick` (by default, now), which shares this one's past and its luck.

        `params` overrides parameters from there on, and a new `seed` gives it other draws. It meets the later
        outside changes again, except those to what it overrides, or none if not `replay`.
        """
        tick = self.tick if tick is None else past_tick(self._lowered.clock, tick, self.tick)
        dropped = (
            {getattr(name, "name", name) for name in (() if params is None else dict(params))}
            if isinstance(params, Mapping | pd.Series)
            else set()
        )
        dropped |= set() if seed is None else {SEED.attr}
        timeline = self._timeline.fork(
            tick, lambda change: replay and change.name not in dropped, Evolution()
        )
        timeline.change(_overrides(timeline.lowered, params, seed))
        other = copy.copy(self)
        other._seeds = self._seeds | _by_hash(seed)
        other._adopt(timeline)
        other._model_seen = self._model_seen
        return other

    def reset(self) -> None:
        """Go back to tick 0, and forget all that came later, updates included."""
        self.pause()
        with self._running:
            self._timeline = self._timeline.fork(0, lambda change: False, Evolution())

    def update(self, model: Model | None = None) -> None:
        """Run an edited model (by default, this world's own as it now is) from here on, and keep the state.

        New fields take their first values. It is logged like any outside change, so the past keeps its rules.
        """
        model = self.model if model is None else _checked_model(model)
        self._timeline.update(Update(model.snapshot()))
        self.model, self._model_seen = model, model.snapshot()

    @property
    def _clock(self) -> Player:
        def take(most: int) -> int:
            with self._running:
                return running.take_batch(self._timeline, most)

        self._player = self._player or Player(take, self._lowered.clock.dt)
        return self._player

    def play(self, speed: float | None = None, *, ticks: Any = None) -> None:
        """Run in the background, in real time, until paused, out of input or `ticks` further on.

        `speed` is model time for each second (1 at first), and `math.inf` is as fast as possible.
        A tick that fails stops the clock, and the next `pause`, `wait` or `play` raises its error.
        """
        self._warn_if_edited()
        self.speed = self.speed if speed is None else speed
        self._clock.play(math.inf if ticks is None else self._lowered.clock.ticks(ticks, "ticks="))

    def pause(self) -> None:
        """Stop the real-time clock, at a whole tick."""
        self._clock.pause()

    def resume(self) -> None:
        """Go on playing after a `pause`, at the same `speed`, for any `ticks` that were left."""
        self._warn_if_edited()
        self._clock.play(None)

    def wait(self, timeout: float | None = None) -> None:
        """Wait until the real-time clock stops, or for `timeout` seconds."""
        self._clock.wait(timeout)

    @property
    def playing(self) -> bool:
        """Whether the real-time clock is running."""
        return self._clock.is_playing

    @property
    def speed(self) -> float:
        """The model time that `play` covers in each second. It can be changed while the world plays."""
        return self._clock.speed

    @speed.setter
    def speed(self, speed: float) -> None:
        self._clock.speed = speed

    def history(self, name: Any, /, tick: Any = None, **selection: Any) -> xr.DataArray:
        """The past values of a field, parameter, watch or expression, recorded or not.

        `tick` is one tick, a slice (which includes both ends) or, by default, all. The values are replayed
        from checkpoints, so asking takes time and changes nothing.
        """
        return history.history(self._timeline, name, tick, selection)

    def why(self, name: Any, /, tick: Any = None, **selection: Any) -> Any:
        """Why a rule did or did not fire, or what changed a field, at one entity.

        It explains the step from `tick` to the next: by default the latest step. For a rule,
        `tick=world.tick` is the step not yet taken,
        which is the one to ask about after a `TickError`. A rule gives a
        `RuleExplanation`, and a field a `FieldExplanation`.
        """
        return why.why(self._timeline, name, tick, selection)

    def contributions(self, name: Any, /, tick: Any = None, **selection: Any) -> xr.DataArray:
        """What each cause added to a field's total, by the tick that each step started from.

        The causes are rules and "(clamp)", "(outside)", "(births)", "(removals)" and "(moves)" into or out of
        a selection. They add up to the total's change. A bool field's total is
        its count of True; a category has a count for each `value`.
        """
        return tallies.contributions(self._timeline, name, tick, selection)

    def firings(self, tick: Any = None, **selection: Any) -> xr.DataArray:
        """At how many entities each rule fired, over the dimensions `tick` and `rule`.

        Two coordinates sum up the ticks asked for: `last_firing`, and `effectiveness`, the share of firings
        that changed a value.
        """
        return tallies.firings(self._timeline, tick, selection)

    def causal_chain(self, name: Any, /, tick: Any = None, depth: int = 8, **selection: Any) -> CausalChain:
        """The strongest contributor to a field's value at one entity, then to what that read, back in time.

        It has at most `depth` links. It is one path among many, and no proof that the outcome depended on it:
        to test a cause, change it in a `branch`.
        """
        return chains.causal_chain(self._timeline, name, tick, depth, selection)

    def deviation_trace(
        self, name: Any, /, tick: Any = None, depth: int = 8, **selection: Any
    ) -> DeviationTrace:
        """A watch's history, spread and root cause, at one entity: by default its most intense.

        `depth` is the most links in the root cause.
        """
        return deviations.deviation_trace(self._timeline, name, tick, depth, selection)

    @property
    def deviations(self) -> pd.DataFrame:
        """The deviations now, the most urgent first. Each watch's most intense one has its `root_cause`."""
        return deviations.deviations(self._timeline)

    @property
    def alarms(self) -> pd.DataFrame:
        """Every alarm so far, with its `tick`, the watch's `name` and the `source` rule.

        `count` entities raised it, of which `entity` was the worst.
        """
        return alarms.alarms(self._timeline)

    @property
    def events(self) -> pd.DataFrame:
        """Every `event` so far, with the `rule` that emitted it and the `count` of entities that did.

        Its `tick` is the one that the emitting step started from.
        """
        return tallies.events(self._timeline)

    @property
    def evolution_log(self) -> pd.DataFrame:
        """Every proposal of evolution, with its `shadow` result and whether it was applied or rolled back."""
        return evolution_log(self._timeline)

    @property
    def experience(self) -> pd.DataFrame:
        """What each watch learnt when its deviation last converged."""
        return experience.library(self._timeline.now)

    def search_experience(self, keywords: str) -> pd.DataFrame:
        """The experiences that mention every word, the most effective first."""
        return experience.search(self.experience, str(keywords))

    def export_experience(self) -> str:
        """The experience library, as JSON."""
        return experience.to_json(self.experience)

    def import_experience(self, text: str) -> list[str]:
        """Enter the experiences in some JSON that name this model's watches, and say which those were."""
        entries = experience.from_json(text, self._timeline.now)
        self._timeline.change([change for changes in entries.values() for change in changes])
        return list(entries)

    def dashboard(self, **options: Any) -> Any:
        """A live view of this world, with controls. What you play or set there acts on the world itself.

        It opens on `field`, at `tick` or a date (by default, now), and plays at `ticks_per_second` (20).
        `positions` names the two fields that place a scale on a map, as in `{"birds": ("east", "north")}`.
        `colours` gives a CSS colour to a category's value, or to a scale of agents.

        A notebook displays the `Dashboard`. Elsewhere call its `.show()`, or `.servable()` under
        `panel serve`.
        """
        from cwsrkit.widgets.dashboard import dashboard

        return dashboard(self, **options)

    def page(self) -> Page:
        catalogue, state = self._lowered.catalogue, self.state
        heading = (
            f"World of {catalogue.name!r} at {catalogue.clock.describe(self.tick)}, "
            f"seed {self.seed}, route {self.router.route!r}"
        )
        return Page(heading, overview.of_state(catalogue, self.params, state))
