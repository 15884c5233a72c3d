"""The terms on which a backend runs a Program, and the ways in which routing one can fail."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from cwsrkit.errors import RouteError
from cwsrkit.expr.types import Array
from cwsrkit.program.program import Program, Records, State

# A guess at what a host stage takes for each row, on any route.
STAGE_ROW_S = 5e-9

BITWISE, BOUNDED, STATISTICAL = CONTRACTS = ("bitwise", "bounded", "statistical")
# How a backend goes through a tick. Forms propose these, and never a device.
SERIAL, PARALLEL, EVENTS = "serial", "parallel", "events"


class Failure(enum.Enum):
    WORLD_STALE = "world stale"
    RULE_CHANGED = "rule changed"
    CAUSAL_UNKNOWN = "causal unknown"
    DEADLINE_INFEASIBLE = "deadline infeasible"
    PRECISION_VIOLATION = "precision violation"
    AUTHORITY_DENIED = "authority denied"
    CAPACITY_CHANGED = "capacity changed"
    KERNEL_UNSUPPORTED = "kernel unsupported"
    INVALID_REPLICA = "invalid replica generation"
    DEVICE_LOST = "device lost"
    SWITCH_UNPROVEN = "switch benefit unproven"
    NO_ADMISSIBLE_ROUTE = "no admissible route"
    COMMIT_REJECTED = "commit rejected"
    FALLBACK_UNAVAILABLE = "fallback unavailable"


class Refused(RouteError):
    """A batch that cannot go on. The router recovers, in a way that depends on the `failure`."""

    def __init__(self, failure: Failure, why: str) -> None:
        super().__init__(why)
        self.failure = failure

    def __reduce__(self) -> tuple[type, tuple[Failure, str]]:
        return type(self), (self.failure, str(self))


class Kernel(Protocol):
    def run(self, state: State, ticks: int, records: Records) -> State:
        """The state after one to `ticks` ticks. It stops at a tick that cannot be taken, even the first."""


class Estimate(NamedTuple):
    """Predicted from a program's size. Memory is in bytes, and bounds what a batch needs.

    A tick takes `tick_s`, and `activity_s` more times the share of entities that change. `enter_s` is paid
    whenever the route takes a state over. Of `memory`, it has `held` already, and needs `spared` less if it
    takes one tick at a time.
    """

    prepare_s: float
    tick_s: float
    memory: int
    held: int = 0
    spared: int = 0
    activity_s: float = 0.0
    enter_s: float = 0.0
    device_memory: int = 0
    bytes_moved: int = 0


class Device(Protocol):
    """Memory apart from the host's. Its `generation` goes up whenever what it held is lost.

    `bytes_moved` counts what has crossed since the router last took that into its log.
    """

    generation: int
    bytes_moved: int

    def free_bytes(self) -> float:
        """Infinite until the device has been opened, so the dispatch gate asks again."""


class Traits(NamedTuple):
    """What the gates and the policies ask of a backend.

    `contract` is the strictest that it has a certificate for, if any. `cores` is how many it keeps busy, if
    that says anything of its energy, and `crowding` is the share of the host that a notebook then lacks.
    One that `runs_in_sequence` takes every stage of every tick in order, and one that `repeats` may take a
    tick that is never committed. A route that `needs_audit` has its first tick compared with the reference.
    """

    family: str = SERIAL
    place: str = "cpu"
    contract: str | None = BITWISE
    cores: int | None = 1
    crowding: float = 1.0
    runs_in_sequence: bool = False
    repeats: bool = True
    is_allowed: bool = True
    needs_audit: bool = False
    device: Device | None = None
    is_resident: bool = False


class Backend(Protocol):
    name: str

    @property
    def traits(self) -> Traits: ...

    def refusal(self, program: Program) -> str | None:
        """Why this backend cannot run the program, if it cannot."""

    def estimate(self, program: Program) -> Estimate: ...

    def prepare(self, program: Program) -> Kernel: ...


class Replica(Mapping[str, Array]):
    """The handle of a state that lies on a device. A column comes to the host when it is asked for.

    If the device has been lost, `rescue`, which the commit provides, rebuilds the state on the host.
    """

    def __init__(self, names: Iterable[str], fetch: Callable[[str], Array]) -> None:
        self._names, self._fetch = list(names), fetch
        self.rescue: Callable[[], Mapping[str, Array]] | None = None

    def __getitem__(self, name: str) -> Array:
        try:
            return self._fetch(name)
        except Refused:
            if self.rescue is None:
                raise
        self._fetch = self.rescue().__getitem__
        return self._fetch(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
