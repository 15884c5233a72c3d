"""Prepares kernels, in the background if need be, and keeps them. It never writes the world."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from typing import NamedTuple

from cwsrkit.errors import Error
from cwsrkit.process import at_fork
from cwsrkit.program.backend import Backend, Failure, Kernel
from cwsrkit.program.program import Program
from cwsrkit.route import gates
from cwsrkit.route.memory import LEASES

_PROGRAMS_KEPT = 8
_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def _finish_preparing() -> None:
    """A forked child would inherit a compiler's locks, with nobody to release them."""
    for thread in list(_threads):
        if thread is not threading.current_thread():
            thread.join()


at_fork(before=_finish_preparing)


class Prepared(NamedTuple):
    """`generation` is that of the device when the kernel's data was put there."""

    kernel: Kernel
    generation: int


class Preparing(NamedTuple):
    route: str
    program: Program
    result: Future[Prepared]


def _prepare(backend: Backend, program: Program) -> Prepared:
    try:
        kernel = backend.prepare(program)
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise gates.refusal(
            "backend", f"preparing it failed with {error!r}", Failure.KERNEL_UNSUPPORTED
        ) from error
    device = backend.traits.device
    return Prepared(kernel, device.generation if device else 0)


def _prepare_apart(backend: Backend, preparing: Preparing) -> None:
    try:
        preparing.result.set_result(_prepare(backend, preparing.program))
    except BaseException as error:
        preparing.result.set_exception(error)
    finally:
        del LEASES[preparing.result]


class Executor:
    """At most one kernel is `preparing` in the background. Dropping it revokes it."""

    def __init__(self, backends: Mapping[str, Backend]) -> None:
        self._backends = backends
        self._kernels: dict[Program, dict[str, Prepared]] = {}
        self.preparing: Preparing | None = None

    def is_ready(self, route: str, program: Program) -> bool:
        return route in self._kernels.get(program, ())

    def under_way(self, route: str, program: Program) -> Preparing | None:
        return self.preparing if self.preparing and self.preparing[:2] == (route, program) else None

    def has_finished(self, route: str, program: Program) -> bool:
        return (preparing := self.under_way(route, program)) is not None and preparing.result.done()

    def start(self, route: str, program: Program, lease: int) -> None:
        self.preparing = preparing = Preparing(route, program, Future())
        LEASES[preparing.result] = lease
        # It is no daemon, since a compiler that is cut off at exit can crash the interpreter.
        thread = threading.Thread(
            target=_prepare_apart, args=(self._backends[route], preparing), name="cwsrkit compiler"
        )
        thread.start()
        _threads.add(thread)

    def prepared(self, route: str, program: Program) -> Prepared:
        kernels = self._kernels.get(program)
        if kernels is None:
            if len(self._kernels) == _PROGRAMS_KEPT:
                del self._kernels[next(iter(self._kernels))]
            kernels = self._kernels[program] = {}
        if route not in kernels:
            if preparing := self.under_way(route, program):
                self.preparing = None
                kernels[route] = preparing.result.result()
            else:
                kernels[route] = _prepare(self._backends[route], program)
        return kernels[route]

    def drop(self, route: str | None = None) -> None:
        """One route's kernels, or all."""
        if self.preparing and route in (None, self.preparing.route):
            self.preparing = None
        for kernels in self._kernels.values():
            for name in [route] if route else list(kernels):
                kernels.pop(name, None)
