"""What a user can say about routing."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from cwsrkit.errors import RouteError, suggest
from cwsrkit.program.backend import BITWISE, CONTRACTS, Backend
from cwsrkit.route.memory import free_memory
from cwsrkit.route.policy import POLICIES


def _require(name: str, value: Any, low: float, high: float, kind: Any = int | float) -> None:
    if isinstance(value, bool) or not (isinstance(value, kind) and low <= value <= high):
        number = "a whole number" if kind is int else "a number"
        raise RouteError(f"{name}= must be {number} from {low:,g} to {high:,g}, not {value!r}.")


@dataclass(eq=False, repr=False)
class Settings:
    route: str = "auto"
    _: KW_ONLY
    policy: str = "latency"
    precision: str = BITWISE
    workers: int | None = None
    devices: Sequence[Any] = ()
    resident: bool = True
    batch_s: float = 0.1
    deadline_s: float | None = None
    reserve_s: float = 0.0
    reserve_mb: float = 0.0
    forms: bool = True
    switching: bool = True
    background: bool = True
    clock: Callable[[], float] = time.perf_counter
    memory: Callable[[], int] = free_memory
    backends: Mapping[str, Backend] | None = None
    witness: Callable[[Any], None] | None = None

    def __post_init__(self) -> None:
        for name, value, known in (
            ("policy", self.policy, POLICIES),
            ("precision", self.precision, CONTRACTS),
        ):
            if not isinstance(value, str) or value not in known:
                raise RouteError(f"there is no {name} {value!r}. {suggest(value, known)}")
        if self.workers is not None:
            _require("workers", self.workers, 1, 1024, int)
        if self.deadline_s is not None:
            _require("deadline_s", self.deadline_s, 1e-9, 1e6)
        _require("batch_s", self.batch_s, 1e-9, 3600)
        _require("reserve_s", self.reserve_s, 0, 3600)
        _require("reserve_mb", self.reserve_mb, 0, 1e9)
        if self.time_for_batch <= 0:
            raise RouteError(
                f"reserve_s={self.reserve_s} leaves no time to run in. "
                "Lower it, or raise batch_s= and deadline_s=."
            )
        self.devices = tuple(self.devices) if isinstance(self.devices, list | tuple) else (self.devices,)
        for device in self.devices:
            if not (device in ("cpu", "gpu") if isinstance(device, str) else hasattr(device, "platform")):
                raise RouteError(
                    f"devices= takes 'cpu', 'gpu' or devices from jax.devices(), not {device!r}."
                )

    @property
    def time_for_batch(self) -> float:
        return min(self.batch_s, self.deadline_s or self.batch_s) - self.reserve_s
