"""Delays: what a firing computed is kept until it is due.

A rule that waits needs one entry for each entity. One that overlaps uses a ring while that is small, and
otherwise a queue, whose size follows what is pending.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from cwsrkit.expr import bounds, graph, rings
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import FALSE, TICK, Node, convert, gather, is_number, literal, select
from cwsrkit.expr.types import BOOL, INDEX, INT, ONE, Domain
from cwsrkit.fields.layout import Layout
from cwsrkit.fields.reach import Reach
from cwsrkit.host_kernels.packing import pack
from cwsrkit.model.memory import Memory, Need, memory_name, remembered
from cwsrkit.model.rules import Rule

_LONGEST_RING, _SMALL_RING_ROWS = 8, 1 << 16
# A queue starts with room for a few firings of each entity, within these limits.
_SMALLEST_QUEUE, _LARGEST_FIRST_QUEUE = 256, 1 << 14
_TICKS = Bounds(-1, 2**62)


class Queue(NamedTuple):
    """`counter` and `columns` name its hidden columns."""

    need: Need
    counter: str
    columns: tuple[str, ...]


class Landing(NamedTuple):
    """The firings that take effect in this tick, as members of `origin`, whose groups are the rule's
    entities.

    `values` has what was computed at firing, by name, as it is now. `remember` is given where cancels came
    too late to stop this tick's landings.
    """

    origin: Reach
    due: Node
    values: Mapping[str, Node]
    remember: Callable[[Node], list[Memory]]
    queue: Queue | None = None


def delay_owner(rule: Rule) -> str:
    return f"delay of {rule.name!r}"


def _due(rule: Rule) -> Node:
    """The tick from which a firing's step starts. A delay too long to count never ends."""
    assert rule.after is not None
    return graph.at_most(TICK + graph.at_most(rule.after.value.node, 2**61) - 1, 2**62)


def _waiting_until(rule: Rule) -> Node:
    return remembered(delay_owner(rule), "due", INT, rule.scale.domain, _TICKS)


def is_pending(rule: Rule) -> Node:
    """Where a rule that waits may not fire."""
    return FALSE if rule.after is None or rule.declaration.overlap else _waiting_until(rule) >= TICK


def _stored(rule: Rule, what: str, node: Node, domain: Domain) -> Node:
    # Only usable values are kept, but an edited model may have kept them, so their bounds are not known.
    return remembered(delay_owner(rule), what, node.dtype, domain, bounds.storable(node.dtype))


def _hold(rule: Rule, fires: Node, kept: Mapping[str, Node], cancelled: Node) -> Landing:
    until, due = _waiting_until(rule), _due(rule)
    assert rule.after is not None
    at_once = fires & rule.after.value.node.eq(1)
    held = {what: _stored(rule, what, node, rule.scale.domain) for what, node in kept.items()}

    def remember(late: Node) -> list[Memory]:
        memories = [Memory(store, select(fires, kept[what], store)) for what, store in held.items()]
        return [Memory(until, select(fires, due, select(cancelled | late, -1, until)), -1), *memories]

    values = {what: select(at_once, kept[what], store) for what, store in held.items()}
    return Landing(Reach(rule.scale, rule.scale), at_once | (until.eq(TICK) & ~cancelled), values, remember)


class _Cancels:
    """Entries that overlap are not sought out. Each entity remembers the tick before which they are void."""

    def __init__(self, rule: Rule, cancelled: Node, is_cancelled_anywhere: bool) -> None:
        self._before = remembered(f"cancel of {rule.name!r}", "before", INT, rule.scale.domain, _TICKS)
        self.void_before = select(cancelled, TICK, self._before) if is_cancelled_anywhere else None

    def remember(self, late: Node) -> list[Memory]:
        return (
            []
            if self.void_before is None
            else [Memory(self._before, select(late, TICK, self.void_before), fresh=TICK + 1)]
        )


def _ring(rule: Rule, fires: Node, kept: Mapping[str, Node], cancels: _Cancels, ticks: int) -> Landing:
    domain, owner = rule.scale.domain, delay_owner(rule)
    fired = rings.ring(memory_name(owner, "fired"), ticks, BOOL, domain, bounds.widest(BOOL))
    memories, values = [Memory(fired, rings.pushed(fired, fires))], {}
    for what, node in kept.items():
        store = rings.ring(memory_name(owner, what), ticks, node.dtype, domain, bounds.storable(node.dtype))
        memories.append(Memory(store, rings.pushed(store, select(fires, node, 0))))
        values[what] = rings.past(store, ticks - 1)
    due = rings.past(fired, ticks - 1)
    if cancels.void_before is not None:
        due = due & (TICK - literal(ticks - 1, INT) >= cancels.void_before)
    return Landing(Reach(rule.scale, rule.scale), due, values, lambda late: memories + cancels.remember(late))


def _queue(
    rule: Rule, fires: Node, kept: Mapping[str, Node], cancels: _Cancels, capacities: Mapping[str, int]
) -> Landing:
    owner = delay_owner(rule)
    capacity = capacities.get(owner, min(max(4 * rule.scale.size, _SMALLEST_QUEUE), _LARGEST_FIRST_QUEUE))
    entries = Layout(owner, "micro", pd.RangeIndex(capacity))
    fresh = {"due": _due(rule), "row": convert(graph.row(rule.scale.domain), INDEX), "fired": TICK, **kept}
    old = {what: _stored(rule, what, node, entries.domain) for what, node in fresh.items()}
    count = remembered(owner, "count", INT, ONE, Bounds(0, capacity))
    stays = (entries.ids < count) & (old["due"] >= TICK)
    if cancels.void_before is not None:
        stays = stays & (old["fired"] >= gather(cancels.void_before, old["row"]))
    sets = [(entries.domain, stays, list(old.values())), (rule.scale.domain, fires, list(fresh.values()))]
    needed, columns = pack(sets, entries.domain)
    new = dict(zip(fresh, columns, strict=True))
    memories = [Memory(count, needed), *(Memory(old[what], new[what]) for what in fresh)]
    return Landing(
        Reach(entries, rule.scale, new["row"]),
        (entries.ids < needed) & new["due"].eq(TICK),
        {what: new[what] for what in kept},
        lambda late: memories + cancels.remember(late),
        Queue(Need(owner, capacity, needed), count.attr, tuple(column.attr for column in old.values())),
    )


def unstored(rule: Rule, computed: Sequence[tuple[str, Node]]) -> dict[str, Node]:
    """The written-out numbers that pending firings stand for, by the columns that would hold them."""
    return {memory_name(delay_owner(rule), what): node for what, node in computed if is_number(node)}


def land(
    rule: Rule,
    fires: Node,
    computed: Sequence[tuple[str, Node]],
    cancelled: Node | None,
    capacities: Mapping[str, int],
) -> Landing:
    """`computed` names what a firing needs later. `cancelled` is None if no rule ever cancels this one."""
    assert rule.after is not None
    kept = {what: node for what, node in computed if rule.declaration.was_edited or not is_number(node)}
    if not rule.declaration.overlap:
        return _hold(rule, fires, kept, cancelled or FALSE)
    cancels, after = (
        _Cancels(rule, cancelled or FALSE, cancelled is not None or rule.scale.has_turnover),
        rule.after.value.node,
    )
    ticks = int(after.attr) if is_number(after) else None
    if ticks and ticks > 1 and (ticks <= _LONGEST_RING or ticks * rule.scale.size <= _SMALL_RING_ROWS):
        return _ring(rule, fires, kept, cancels, ticks)
    return _queue(rule, fires, kept, cancels, capacities)
