"""The ways to make a batch of runs. All give the same bits.

Only `OneAtATime` can grow a population, evolve, or say why a tick failed. The others leave it such runs.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

from cwsrkit.errors import ModelError, TickError
from cwsrkit.experiment.block import Block
from cwsrkit.experiment.task import Columns, Setup
from cwsrkit.expr.graph import FALSE
from cwsrkit.expr.substitution import columns_read
from cwsrkit.native_kernels.backend import cores
from cwsrkit.program.backend import STAGE_ROW_S, Backend, Kernel
from cwsrkit.program.program import Program, Records, State
from cwsrkit.route import gates
from cwsrkit.runtime import running
from cwsrkit.runtime.backends import router_for
from cwsrkit.runtime.checkpoints import Checkpoints
from cwsrkit.runtime.evolution import Evolution
from cwsrkit.runtime.moment import first_nodes
from cwsrkit.runtime.repeated import Repeated
from cwsrkit.runtime.results import memory_refusal
from cwsrkit.runtime.timeline import Timeline

ONE_AT_A_TIME = "one at a time"
# How long a kernel may keep an interrupt waiting.
_SLICE_S = 0.1
# What Python adds to a run: through a timeline, straight to a kernel, and for first values of its own.
_TIMELINE_S, _KERNEL_S, _FIRST_VALUES_S = 2e-4, 3e-5, 5e-5
_HISTORY_BYTES = 256_000_000
_WIDEST, _MAPPED_BYTES = 1024, 1 << 24


class Cost(NamedTuple):
    prepare_s: float
    run_s: float


class Way(Protocol):
    name: str
    # The fewest runs that it makes at its full speed.
    width: int

    def refusal(self) -> str | None: ...

    def predicted(self, runs: int) -> Cost: ...

    def prepare(self) -> None: ...

    def run(self, block: Block, columns: Columns, runs: Sequence[int]) -> list[int]:
        """Fill in these runs of the block, and give back those that it could not."""


class OneAtATime:
    """As a World runs. One router serves every run, and keeps its kernels."""

    name, width = ONE_AT_A_TIME, 1

    def __init__(self, setup: Setup, router: Any) -> None:
        self._setup, self._router = setup, router

    def refusal(self) -> str | None:
        return None

    def predicted(self, runs: int) -> Cost:
        program, ticks, router = self._setup.program, self._setup.task.end, self._router
        estimates = [
            backend.estimate(program)
            for name, backend in router.backends.items()
            if router.route in ("auto", name) and not gates.unfit(backend, program)
        ]
        costs = [Cost(item.prepare_s, _TIMELINE_S + ticks * item.tick_s) for item in estimates]
        return min(costs, key=lambda cost: cost.prepare_s + runs * cost.run_s, default=Cost(0, _TIMELINE_S))

    def prepare(self) -> None:
        pass

    def run(self, block: Block, columns: Columns, runs: Sequence[int]) -> list[int]:
        task, until = self._setup.task, self._setup.task.until
        for run in runs:
            try:
                origin = self._setup.origin(columns, run)
                timeline = Timeline(self._router, Checkpoints([origin], _HISTORY_BYTES), [], Evolution())
                recorder = timeline.recorder(task.probes, task.span, timeline.lowered)
                has_ended = timeline.advance(task.end, recorder, until.stop if until else None)
                if not has_ended and not (until and until.holds(timeline)):
                    raise running.halt_error(timeline)
                block.keep(run, recorder.finish(timeline.now), timeline.now.tick)
            except (ModelError, TickError) as error:
                block.fail(run, error)
        return []


def _first_state(setup: Setup, columns: Columns, run: int) -> State | None:
    try:
        lowered, state = setup.origin(columns, run)
    except (ModelError, TickError):
        return None
    return state if lowered is setup.lowered else None


def _refusal(setup: Setup, backend: Backend, copies: int) -> str | None:
    if setup.lowered.evolutions:
        return "evolution pauses each run to replay its past"
    if refusal := gates.unfit(backend, setup.program):
        return str(refusal)
    return memory_refusal(copies * backend.estimate(setup.program).memory)


class Native:
    """A native kernel for each thread, which takes whole runs without the GIL."""

    def __init__(self, name: str, setup: Setup, route: Any, workers: int) -> None:
        self.name, self.width, self._setup, self._route = name, workers, setup, route
        self._backend = _backends(route)["simd"]
        self._kernels: list[Kernel] = []
        # Lowering and linking are not made for several threads.
        self._python = threading.Lock()

    def refusal(self) -> str | None:
        if self.width > 1 and _backends(self._route)["simd"] is self._backend:
            return "threads cannot share the backend that was given to the router"
        return _refusal(self._setup, self._backend, self.width)

    def predicted(self, runs: int) -> Cost:
        estimate = self._backend.estimate(self._setup.program)
        kernel_s = self._setup.task.end * estimate.tick_s
        # Threads that take turns at the GIL spend about as long again in handing it over.
        python_s = _KERNEL_S * (1 + (self.width > 1))
        return Cost(estimate.prepare_s, python_s + kernel_s / self.width)

    def prepare(self) -> None:
        setup, until = self._setup, self._setup.task.until
        self._kernels = [_backends(self._route)["simd"].prepare(setup.program) for _ in range(self.width)]
        self._slice = max(1, int(_SLICE_S / self._backend.estimate(setup.program).tick_s))
        has_stopped = (
            FALSE if until is None else until._value(setup.lowered).node & ~until._value(setup.lowered).fault
        )
        closing = [*setup.nodes, setup.is_cramped, has_stopped]
        self._closing = Repeated(closing)
        has_rings = any(node.op == "ring" for node in Program({}, (), tuple(closing)).nodes)
        self._read_at_end = [
            name for name in setup.program.updates if has_rings or name in columns_read(closing)
        ]

    def _one(self, kernel: Kernel, block: Block, columns: Columns, run: int, stop: threading.Event) -> bool:
        end, every = self._setup.task.end, self._setup.task.span.step
        with self._python:
            state = _first_state(self._setup, columns, run)
        if state is None:
            return False
        arrays = [array[run] for array in block.arrays]
        while (tick := state.tick) < end and not stop.is_set():
            records = Records(arrays, -(-tick // every), -tick % every, every)
            state = kernel.run(state, min(end - tick, self._slice), records)
            if state.tick == tick:
                break
        read = {name: state.moving[name] for name in self._read_at_end}
        with self._python:
            *values, is_cramped, has_stopped = self._closing(State(state.tick, {}, {**state.fixed, **read}))
        if is_cramped or not (state.tick == end or has_stopped):
            return False
        row, between = divmod(state.tick, every)
        for array, value in zip(arrays, values, strict=True) if not between else ():
            array[row] = value
        block.finish(run, state.tick)
        return True

    def run(self, block: Block, columns: Columns, runs: Sequence[int]) -> list[int]:
        waiting, stop = iter(runs), threading.Event()

        def work(kernel: Kernel, own: Iterator[int] = waiting) -> list[int]:
            return [run for run in own if stop.is_set() or not self._one(kernel, block, columns, run, stop)]

        if self.width == 1:
            return work(self._kernels[0])
        with ThreadPoolExecutor(self.width - 1, "cwsrkit sweep") as pool:
            try:
                others = [pool.submit(work, kernel) for kernel in self._kernels[1:]]
                return sorted([*work(self._kernels[0]), *(run for other in others for run in other.result())])
            finally:
                stop.set()


class Mapped:
    """Many runs side by side, under JAX's `vmap`."""

    def __init__(self, name: str, setup: Setup, router: Any, runs: int) -> None:
        self.name, self._setup, self._router = name, setup, router
        self._backend = router.backends[name]
        run_bytes = setup.record_bytes + 4 * setup.program.size.written_bytes + setup.program.widest_bytes
        widest = max(1, min(_WIDEST, runs, _MAPPED_BYTES // max(1, run_bytes)))
        self.width = 1 << (widest - 1).bit_length()

    def refusal(self) -> str | None:
        if self._setup.task.until:
            return "with until=, runs do not keep in step"
        return _refusal(self._setup, self._backend, self.width)

    def predicted(self, runs: int) -> Cost:
        setup, size = self._setup, self._setup.program.size
        estimate = self._backend.estimate(setup.program)
        # Runs share the cost of starting each operation, and host stages are called for one run at a time.
        own_s = estimate.tick_s if size.stage_rows else 5e-10 * size.elements + STAGE_ROW_S
        first_s = _FIRST_VALUES_S * bool(setup.lowered.read_at_first)
        return Cost(2 * estimate.prepare_s, first_s + setup.task.end * (own_s + estimate.tick_s / self.width))

    def prepare(self) -> None:
        from cwsrkit.jax_kernels.batch import MappedKernel

        setup = self._setup
        tick_s = self.predicted(1).run_s * self.width / max(1, setup.task.end)
        self._kernel = MappedKernel(setup.program, setup.is_cramped, self._backend, self.width, setup.task.span)
        self._slice = max(1, int(_SLICE_S / max(tick_s, 1e-9)))

    def _first_columns(self, columns: Columns, runs: list[int]) -> tuple[list[int], Columns, Columns]:
        """The runs that can start, the columns that they share, and those with a row for each."""
        setup = self._setup
        if not setup.varies_at_first(columns):
            state = _first_state(setup, columns, runs[0])
            own = {name: values[runs] for name, values in columns.items()}
            return (runs, {**state.fixed, **state.moving}, own) if state else ([], {}, {})
        states = {run: state for run in runs if (state := _first_state(setup, columns, run))}
        if not states:
            return [], {}, {}
        first, drawn = next(iter(states.values())), first_nodes(setup.lowered)
        shared = {**first.fixed, **first.moving}
        varied = [name for name in shared if name in columns or name in drawn]
        return list(states), shared, {n: np.array([s.column(n) for s in states.values()]) for n in varied}

    def run(self, block: Block, columns: Columns, runs: Sequence[int]) -> list[int]:
        left = set(runs)
        for start in range(0, len(runs), self.width):
            started, shared, own = self._first_columns(columns, list(runs[start : start + self.width]))
            if started:
                found, is_whole = self._kernel.run(shared, own, len(started), self._slice)
                for array, values in zip(block.arrays, found, strict=True):
                    array[started] = values
                block.finish(started, self._setup.task.end)
                left -= set(np.array(started)[is_whole].tolist())
        return sorted(left)


def _backends(route: Any) -> Any:
    return router_for(route).backends


def ways_for(setup: Setup, route: Any, router: Any, runs: int, workers: int | None) -> list[Way]:
    """Those that `route` permits. A named route's own way comes first, and `OneAtATime` always last."""
    known, workers = router.backends, router.workers or workers or cores()
    ways: list[Way] = []
    if "simd" in known and router.route in ("auto", "simd"):
        ways.append(Native("simd", setup, route, 1))
    if "simd" in known and router.route in ("auto", "threads") and min(workers, runs) > 1:
        ways.append(Native("threads", setup, route, min(workers, runs)))
    ways += [
        Mapped(name, setup, router, runs)
        for name in ("jax", "gpu")
        if name in known and router.route in ("auto", name)
    ]
    return [*ways, OneAtATime(setup, router)]
