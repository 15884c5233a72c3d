"""What is asked of the router, what it proposes, and a proposal's life cycle."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Array
from cwsrkit.program.backend import Estimate, Traits
from cwsrkit.program.program import Program, Records, State
from cwsrkit.route.costs import Timing


class Work(NamedTuple):
    """Up to `ticks` ticks may be taken before Python is needed, of `horizon` that are known to be due.

    A replay names the `route` of ticks that were first taken with a backend's own maths.
    """

    program: Program
    state: State
    ticks: int
    horizon: int
    records: Records
    route: str | None = None


class Candidate(NamedTuple):
    """A route that has passed the gates. `switch_s` is what is still to pay before it runs at its pace.

    `lateness` is how many times its prediction a tick has turned out to take.
    """

    route: str
    traits: Traits
    estimate: Estimate
    timing: Timing
    switch_s: float
    is_ready: bool
    is_cramped: bool = False
    lateness: float = 1.0

    def seconds(self, ticks: int) -> float:
        return self.switch_s + ticks * self.timing.tick_s

    def __str__(self) -> str:
        timing = self.timing
        return (
            f"{self.route}: {timing.tick_s:.3g} s a tick ({timing.source}), "
            f"{self.switch_s:.3g} s to switch to"
        )


class Survey(NamedTuple):
    """`basis` is what proposed the candidates. `rejections` has the routes that were not weighed, and why."""

    candidates: tuple[Candidate, ...]
    rejections: Mapping[str, str]
    basis: str
    free_bytes: float


class Plan(NamedTuple):
    """A decision, which stands for many batches."""

    program: Program
    choice: Candidate
    reason: str
    horizon: int
    survey: Survey
    policy: str
    activity: float | None
    forced: str | None


class Phase(enum.StrEnum):
    PROPOSED = "proposed"
    CHECKED = "checked"
    RESERVED = "reserved"
    DISPATCHING = "dispatching"
    IN_FLIGHT = "in flight"
    COMPLETED = "completed"
    VERIFIED = "verified"
    COMMITTED = "committed"
    # The other ways to leave.
    REJECTED = "rejected"
    STALE = "stale"
    CANCELLED = "cancelled"
    RECOVERING = "recovering"
    REFUSED_AT_COMMIT = "refused at commit"


class Proposal:
    """One batch under a plan. Only its `phase` ever changes.

    Any change to a world, its parameters or its rules makes a new State or Program, so these two stamp
    the revisions that it was made for. It `replaces` the proposal of that number, which failed.
    """

    __slots__ = ("is_entry", "is_gauged", "number", "phase", "plan", "replaces", "state", "ticks")

    def __init__(
        self,
        number: int,
        replaces: int | None,
        plan: Plan,
        state: State,
        ticks: int,
        is_entry: bool,
        is_gauged: bool,
    ) -> None:
        self.number, self.replaces, self.plan, self.state, self.ticks = number, replaces, plan, state, ticks
        self.is_entry, self.is_gauged = is_entry, is_gauged
        self.phase = Phase.PROPOSED


class Authority(Protocol):
    """The only party that writes the world."""

    @property
    def state(self) -> State: ...

    @property
    def updates(self) -> Mapping[str, Node]:
        """What a tick of the present rules writes."""

    def meaningful(self, state: State) -> Mapping[str, Array]:
        """A state's columns, without the spare rows in which routes may differ."""

    def broken_invariant(self, state: State) -> str | None: ...

    def commit(self, state: State, seconds: float, inexact_route: str | None) -> None: ...
