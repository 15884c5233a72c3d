"""What is asked of the router, and what it proposes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from cwsrkit.program.program import Program, Records, State


class Work(NamedTuple):
    """Up to `ticks` ticks may be taken before Python is needed, of `horizon` that are known to be due."""

    program: Program
    state: State
    ticks: int
    horizon: int
    records: Records


class Candidate(NamedTuple):
    """`prepare_s` is what is still to pay, compiling included, before the route's first tick."""

    route: str
    prepare_s: float
    tick_s: float
    measured: bool
    memory: int

    def seconds(self, ticks: int) -> float:
        return self.prepare_s + ticks * self.tick_s

    def __str__(self) -> str:
        source = "measured" if self.measured else "predicted"
        return f"{self.route}: {self.tick_s:.3g} s a tick ({source}), {self.prepare_s:.3g} s to prepare"


class Plan(NamedTuple):
    """A decision, which stands for many batches."""

    program: Program
    choice: Candidate
    reason: str
    horizon: int
    candidates: tuple[Candidate, ...]
    rejections: Mapping[str, str]


class Proposal(NamedTuple):
    """One batch under a plan.

    Any change to a world, its parameters or its rules makes a new State or Program, so these two are
    the stamp of the revisions that it was made for.
    """

    plan: Plan
    state: State
    ticks: int


class Authority(Protocol):
    """The only party that writes the world."""

    @property
    def state(self) -> State: ...

    def commit(self, state: State, seconds: float) -> None: ...
