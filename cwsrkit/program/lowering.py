"""A model, lowered once: its rules, each field's merge, and the programs that are made from them."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.graph import FALSE, Node, ordered, spread
from cwsrkit.expr.substitution import columns_read, substituted
from cwsrkit.expr.types import ONE, Domain
from cwsrkit.fields.layout import WHOLE
from cwsrkit.fields.population import SMALLEST_CAPACITY, next_id_name
from cwsrkit.model.checks import check
from cwsrkit.model.constraints import Constraint
from cwsrkit.model.declarations import (
    Catalogue,
    EvolveDeclaration,
    FieldDeclaration,
    InputDeclaration,
    InvariantDeclaration,
    ParamDeclaration,
    Quantity,
    ScaleDeclaration,
    TrackDeclaration,
    WatchDeclaration,
    names_in,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.memory import Memory, owner_of
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import Rule
from cwsrkit.model.stored_fields import first_value
from cwsrkit.model.values import Value
from cwsrkit.program import deviation_engine, scale_engine, signals
from cwsrkit.program.causality import Deed, Firing
from cwsrkit.program.failures import Check
from cwsrkit.program.population_engine import Commit
from cwsrkit.program.procedure_engine import run_procedures
from cwsrkit.program.program import Program
from cwsrkit.program.state_engine import Draft, Merge
from cwsrkit.program.trade_engine import Market

_PROGRAMS_KEPT = 16
_MODELS_KEPT = 2
_MODEST_ROWS, _MODEST_GROWTH = 1 << 16, 16


class Lowered:
    """`capacities` gives the room in each store that has grown: a population, a queue or a list of pairs."""

    def __init__(self, catalogue: Catalogue, capacities: Mapping[str, int]) -> None:
        self.catalogue, self.capacities = catalogue, dict(capacities)
        self.kept: dict[tuple[Hashable, ...], Any] = {}
        self.reader = reader = Reader(catalogue, capacities)
        readings = [check(reader, declaration) for declaration in catalogue.declarations.values()]
        self.rules = {item.name: item for item in readings if isinstance(item, Rule)}
        self._constraints = [item for item in readings if isinstance(item, Constraint)]
        self.clock = catalogue.clock
        self.quantities = {quantity.name: quantity for quantity in catalogue.all(Quantity)}
        self.shortest_input = min(
            catalogue.all(InputDeclaration), key=lambda item: len(item.rows), default=None
        )
        self.evolutions = catalogue.all(EvolveDeclaration)
        self.deviations = {item.name: reader.deviation(item.name) for item in catalogue.all(WatchDeclaration)}
        self.firings = {name: Firing(reader, rule) for name, rule in self.rules.items()}

        self._signals = signals.Signals(self.firings.values())
        self._cancelled = signals.cancelled_rules(self.firings)
        self._land_delays()
        drafts = self._drafts()
        checks = [item for firing in self.firings.values() for item in firing.checks()]
        checks += scale_engine.constrain(self._constraints, drafts)
        self.merges = {name: draft.finish() for name, draft in drafts.items()}
        checks += [item for draft in drafts.values() for item in draft.checks]

        # Written-out numbers that pending delays and ramps stand for, by the columns that would hold them.
        keepers: list[Firing | Draft] = [*self.firings.values(), *drafts.values()]
        self.unstored = {name: number for item in keepers for name, number in item.unstored.items()}
        self.commit = commit = self._commit()
        scales = [reader.arcs(item.name) for item in catalogue.all(ScaleDeclaration)] + commit.populations
        self.turning = turning = {scale.domain: scale for scale in scales if scale.has_turnover}
        memories = [*(item for draft in drafts.values() for item in draft.memories), *self._memories()]
        self.memories = {memory.name: commit.forgetting(memory, turning) for memory in memories}
        updates = {name: spread(node, self._domain_of(name)) for name, node in commit.columns.items()}
        updates |= {name: spread(memory.next, memory.now.domain) for name, memory in self.memories.items()}
        self.queues = [f.landing.queue for f in self.firings.values() if f.landing and f.landing.queue]
        checks = [
            item._replace(broken=item.broken & item.scale.alive)
            for item in (*checks, *self._track_checks())
            if item.broken is not FALSE
        ]
        # An invariant is about the state that the tick would leave.
        later = substituted([item.broken for item in self.invariants], updates, next_tick=True)
        checks += [
            *commit.checks,
            *(item._replace(broken=node) for item, node in zip(self.invariants, later, strict=True)),
        ]
        self.checks = [item for item in checks if item.broken is not FALSE]
        self.needs = [*reader.needs.values(), *(queue.need for queue in self.queues), *commit.needs]
        if self.invariants and reader.needs:
            # An invariant's pairs are those of the state that the tick would leave, and must fit as well.
            read = set(ordered([item.broken for item in self.invariants]))
            pairs = [need for need in reader.needs.values() if need.rows.args[0] in read]
            counts = substituted([need.rows for need in pairs], updates, next_tick=True)
            self.needs += [need._replace(rows=rows) for need, rows in zip(pairs, counts, strict=True)]
        overflows = [need.rows > need.capacity for need in self.needs]
        broken = tuple(dict.fromkeys([*(item.broken for item in self.checks), *overflows]))
        self.plain = Program(updates, broken)
        self._observing = functools.lru_cache(_PROGRAMS_KEPT)(functools.partial(Program, updates, broken))

    def _domain_of(self, column: str) -> Domain:
        if column in self.quantities:
            return self.reader.layout(self.quantities[column].scale).domain
        scale = owner_of(column)
        return ONE if column == next_id_name(scale) else self.reader.layout(scale).domain

    def _commit(self) -> Commit:
        commit, broods = Commit(self.reader, self.merges), defaultdict(list)
        for name, brood in (item for firing in self.firings.values() for item in firing.broods()):
            broods[name].append(brood)
        for scale in commit.populations:
            commit.remove(scale, self._signals.given("remove", scale.name, scale))
            if broods[scale.name]:
                commit.give_birth(scale, broods[scale.name])
        self.procedures = run_procedures(self.reader, commit)
        commit.settle_pointers()
        return commit

    def _cancels(self, name: str, early: bool) -> Node:
        if name not in self._cancelled:
            return FALSE
        return self._signals.given("cancel", name, self.rules[name].scale, early)

    def _land_delays(self) -> None:
        for name, firing in self.firings.items():
            if firing.rule.after is not None:
                firing.land(
                    self._cancels(name, early=True) if name in self._cancelled else None, self.capacities
                )

    def _drafts(self) -> dict[str, Draft]:
        """Each written field, up to and including its ramps."""
        reader, deviations = self.reader, list(self.deviations.values())
        halved = deviation_engine.halved_rules(reader, deviations)
        deeds: dict[str, list[Deed]] = defaultdict(list)

        def enter(firings: list[Firing]) -> None:
            for deed in (deed for firing in firings for deed in firing.deeds()):
                deeds[deed.write.to.field].append(
                    deviation_engine.restrained(reader, deviations, halved, deed)
                )

        def draft(name: str) -> Draft:
            return Draft(reader, self.catalogue.find(name, FieldDeclaration), deeds[name])

        claiming = [firing for firing in self.firings.values() if firing.rule.body.has_claims]
        enter([firing for firing in self.firings.values() if not firing.rule.body.has_claims])
        self.market = market = Market(reader, claiming, draft, halved) if claiming else None
        if claiming:
            enter(claiming)
            places = {name: place for place, name in enumerate(self.rules)}
            for listed in deeds.values():
                listed.sort(key=lambda deed: places[deed.rule.name])
        written = {*deeds, *(name for item in self._constraints for name in item.declaration.targets)}
        drafts = {name: draft(name) for name in self.quantities if name in written}
        for name, item in drafts.items():
            if market and name in market.places and not item.field.kind.target:
                market.enter(item)
            item.run_ramps()
        return drafts

    def _memories(self) -> list[Memory]:
        memories = signals.event_memories(self.reader, self.firings, self._signals)
        for name, firing in self.firings.items():
            memories += firing.memories(self._cancels(name, early=False))
        for track in self.catalogue.all(TrackDeclaration):
            memories += self.reader.trend(track.name).memories
        for name, deviation in self.deviations.items():
            wanted = self._signals.given("experience", name, WHOLE)
            memories += [*deviation.memories, *deviation.after_use(wanted)]
        return memories

    def _track_checks(self) -> list[Check]:
        values = {
            track: self.reader.trend(track.name).value for track in self.catalogue.all(TrackDeclaration)
        }
        return [
            Check(value.fault, value.scale or WHOLE, "track", track.name, expr=track.formula)
            for track, value in values.items()
        ]

    @functools.cached_property
    def invariants(self) -> list[Check]:
        """Of the present state. A missing value breaks none."""
        values = {
            item: self.reader.value(item.condition) for item in self.catalogue.all(InvariantDeclaration)
        }
        return [
            Check(
                ~value.node & ~value.fault & (value.scale or WHOLE).alive,
                value.scale or WHOLE,
                "invariant",
                item.name,
                expr=item.condition,
            )
            for item, value in values.items()
        ]

    def asked(self, expr: Expr) -> Value:
        """An expression that is not part of the model, read without leaving anything behind."""
        reader = self.reader.fork()
        value = reader.free_value("(asked)", expr)
        if reader.needs.keys() - self.reader.needs.keys():
            raise ModelError(
                f"`{expr}` looks for neighbours in a way that the model does not. Make it a derived field."
            )
        for event in reader.events.keys() - self.reader.events.keys():
            emitted = signals.names_given(self.firings.values(), "emit")
            advice = (
                "Read it with per= in a derived field first."
                if event.event in emitted
                else suggest(event.event, emitted)
            )
            raise ModelError(f"the model does not keep the event {event.event!r}. {advice}")
        return value

    def merge_of(self, name: str) -> Merge:
        """Of any stored field. One that nothing writes stays as it is."""
        old = self.reader.named(name).node
        return self.merges.get(name) or Merge(old, [], old, old)

    def program(self, probes: tuple[Node, ...] = (), stop: Node = FALSE) -> Program:
        """The same tick, with more outputs. Asking twice gives the same object, and so the same kernels."""
        return self._observing(probes, stop) if probes or stop is not FALSE else self.plain

    @functools.cached_property
    def read_at_first(self) -> set[str]:
        """The columns that first values read."""
        fields = [field for field in self.catalogue.all(FieldDeclaration) if isinstance(field.first, Expr)]
        values = [first_value(self.reader, field) for field in fields]
        return columns_read(node for value in values for node in (value.node, value.fault))

    @functools.cached_property
    def read_only_at_first(self) -> set[str]:
        """The parameters that first values read, and nothing else mentions."""
        used: set[str] = set()
        for declaration in self.catalogue.declarations.values():
            if isinstance(declaration, FieldDeclaration):
                settings = (declaration.max_step, declaration.reference, declaration.capacity)
                used.update(names_in([setting for setting in settings if setting is not None]))
            else:
                used.update(declaration.uses())
        return {item.name for item in self.catalogue.all(ParamDeclaration)} & self.read_at_first - used


def kept_with_lowering[T](function: Callable[..., T]) -> Callable[..., T]:
    """Caches a function whose first argument is a lowering, without keeping an edited model's data alive."""

    @functools.wraps(function)
    def cached(lowered: Lowered, *args: Hashable) -> T:
        key = function, *args
        if key not in lowered.kept:
            lowered.kept[key] = function(lowered, *args)
        return lowered.kept[key]

    return cached


@functools.lru_cache(_MODELS_KEPT)
def _lowerings(catalogue: Catalogue) -> dict[frozenset[tuple[str, int]], Lowered]:
    return {}


def _is_modest(lowered: Lowered) -> bool:
    populations = lowered.commit.populations
    is_near_start = all(
        scale.size <= _MODEST_GROWTH * max(len(scale.known_labels()), SMALLEST_CAPACITY)
        for scale in populations
    )
    return is_near_start and max(lowered.capacities.values(), default=0) <= _MODEST_ROWS


def lower(catalogue: Catalogue, capacities: Mapping[str, int] | None = None) -> Lowered:
    """Worlds of one model share its lowering, and so its kernels.

    Room changes no result, so a new world starts with what earlier ones came to need, while that is modest.
    """
    known = _lowerings(catalogue)
    if capacities is None:
        modest = [item for item in known.values() if _is_modest(item)]
        capacities = max(
            (item.capacities for item in modest), key=lambda rooms: sum(rooms.values()), default={}
        )
    key = frozenset(capacities.items())
    if key not in known:
        known[key] = Lowered(catalogue, capacities)
    return known[key]
