"""The ways to make a batch of runs. All give the same bits.

Only `OneAtATime` can grow a population, evolve, or say why a tick failed. The others leave it such runs.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from cwsrkit.errors import ModelError, TickError
from cwsrkit.experiment.block import Block
from cwsrkit.experiment.task import Columns, Setup
from cwsrkit.expr.graph import FALSE
from cwsrkit.expr.types import Array
from cwsrkit.jax_kernels.backend import JaxBackend
from cwsrkit.native_kernels.backend import NativeBackend, cores
from cwsrkit.program.backend import STAGE_ROW_S, Backend
from cwsrkit.program.program import State
from cwsrkit.route import gates
from cwsrkit.runtime import running
from cwsrkit.runtime.checkpoints import Checkpoints
from cwsrkit.runtime.evolution import Evolution
from cwsrkit.runtime.first_values import first_nodes
from cwsrkit.runtime.results import memory_refusal
from cwsrkit.runtime.timeline import Timeline

if TYPE_CHECKING:
    from cwsrkit.native_kernels.batch import NativeBatch

ONE_AT_A_TIME = "one at a time"
# How long a kernel may keep an interrupt waiting, in seconds and in ticks.
_SLICE_S, _LONGEST = 0.1, 1 << 20
# What Python adds to a run: through a timeline, and for first values of its own.
_TIMELINE_S, _FIRST_VALUES_S = 2e-4, 5e-5
_HISTORY_BYTES = 256_000_000
# A thread takes a few shares, so that none waits long for another, and holds the first values of only one.
_SHARES_EACH, _SHARE_BYTES = 2, 1 << 22
_WIDEST = 1024
# For runs side by side on a CPU, and on a GPU: their memory, and a guess at the time for each element.
_MAPPED_BYTES, _ELEMENT_S = (1 << 24, 1 << 28), (5e-10, 1e-11)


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


def _first_columns(setup: Setup, columns: Columns, runs: list[int]) -> tuple[list[int], Columns, Columns]:
    """The runs that can start, the columns that they share, and those with a row for each."""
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


def _state_bytes(setup: Setup) -> int:
    return setup.program.size.written_bytes + setup.program.size.other_bytes


def _refusal(setup: Setup, backend: Backend, copies: int) -> str | None:
    if setup.lowered.evolutions:
        return "evolution pauses each run to replay its past"
    if refusal := gates.unfit(backend, setup.program):
        return str(refusal)
    return memory_refusal(copies * backend.estimate(setup.program).memory)


class Native:
    """A native kernel for each thread, which takes a share of the runs at a time without the GIL."""

    def __init__(self, name: str, setup: Setup, backend: Backend, workers: int) -> None:
        self.name, self.width, self._setup, self._backend = name, workers, setup, backend
        # Lowering and linking are not made for several threads.
        self._python = threading.Lock()

    def refusal(self) -> str | None:
        return _refusal(self._setup, self._backend, 2 * self.width)

    def predicted(self, runs: int) -> Cost:
        estimate = self._backend.estimate(self._setup.program)
        kernel_s = (1 + self._setup.task.end) * estimate.tick_s / self.width
        return Cost(estimate.prepare_s, kernel_s + _FIRST_VALUES_S * bool(self._setup.lowered.read_at_first))

    def prepare(self) -> None:
        from cwsrkit.native_kernels.batch import NativeBatch

        setup, has_stopped = self._setup, FALSE
        if setup.task.until:
            condition = setup.task.until._value(setup.lowered)
            has_stopped = condition.node & ~condition.fault
        asked = *setup.nodes, setup.is_cramped, has_stopped
        longest = min(_LONGEST, max(1, int(_SLICE_S / self._backend.estimate(setup.program).tick_s)))
        self._batches = [
            NativeBatch(setup.program, asked, setup.task.span, longest) for _ in range(self.width)
        ]

    def _share(
        self, batch: NativeBatch, block: Block, columns: Columns, runs: list[int], stop: Array
    ) -> Array:
        """Gives the runs that are whole."""
        with self._python:
            started, shared, own = _first_columns(self._setup, columns, runs)
        if not started:
            return np.zeros(0, int)
        task, places = self._setup.task, np.array(started)
        ends, (*last, is_cramped, has_stopped) = batch.run(shared, own, block.arrays, places, stop)
        is_whole = ~is_cramped & (has_stopped | (ends == task.end))
        rows, between = np.divmod(ends, task.span.step)
        is_due = is_whole & (between == 0)
        for array, values in zip(block.arrays, last, strict=True):
            array[places[is_due], rows[is_due]] = values[is_due]
        block.finish(places[is_whole], ends[is_whole])
        return places[is_whole]

    def run(self, block: Block, columns: Columns, runs: Sequence[int]) -> list[int]:
        most = _SHARE_BYTES // max(1, _state_bytes(self._setup))
        size = max(1, min(most, -(-len(runs) // (1 if self.width == 1 else _SHARES_EACH * self.width))))
        waiting, stop = iter(range(0, len(runs), size)), np.zeros(1, bool)

        def work(batch: NativeBatch) -> list[int]:
            shares = (list(runs[start : start + size]) for start in waiting if not stop[0])
            return [run for own in shares for run in self._share(batch, block, columns, own, stop).tolist()]

        # This thread only waits, a little at a time, so that it can hear an interrupt.
        with ThreadPoolExecutor(self.width, "cwsrkit sweep") as pool:
            try:
                threads = [pool.submit(work, batch) for batch in self._batches]
                while wait(threads, _SLICE_S).not_done:
                    pass
                return sorted(set(runs).difference(*(thread.result() for thread in threads)))
            finally:
                stop[0] = True


class Mapped:
    """Many runs side by side, under JAX's `vmap`."""

    def __init__(self, name: str, setup: Setup, router: Any, runs: int) -> None:
        self.name, self._setup, self._router = name, setup, router
        self._backend = router.backends[name]
        self._device = self._backend.traits.device
        run_bytes = setup.record_bytes + 4 * setup.program.size.written_bytes + setup.program.widest_bytes
        widest = max(1, min(_WIDEST, runs, _MAPPED_BYTES[bool(self._device)] // max(1, run_bytes)))
        self.width = 1 << (widest - 1).bit_length()

    def refusal(self) -> str | None:
        if self._setup.task.until:
            return "with until=, runs do not keep in step"
        return _refusal(self._setup, self._backend, self.width)

    def predicted(self, runs: int) -> Cost:
        setup, size = self._setup, self._setup.program.size
        estimate = self._backend.estimate(setup.program)
        # Runs share the cost of starting each operation, and host stages are called for one run at a time.
        own_s = (
            estimate.tick_s
            if size.stage_rows
            else _ELEMENT_S[bool(self._device)] * size.elements + STAGE_ROW_S
        )
        first_s = _FIRST_VALUES_S * bool(setup.lowered.read_at_first)
        return Cost(2 * estimate.prepare_s, first_s + setup.task.end * (own_s + estimate.tick_s / self.width))

    def prepare(self) -> None:
        from cwsrkit.jax_kernels.batch import MappedKernel

        setup = self._setup
        tick_s = self.predicted(1).run_s * self.width / max(1, setup.task.end)
        self._kernel = MappedKernel(
            setup.program, setup.is_cramped, self._backend, self.width, setup.task.span
        )
        self._slice = max(1, int(_SLICE_S / max(tick_s, 1e-9)))

    def run(self, block: Block, columns: Columns, runs: Sequence[int]) -> list[int]:
        left = set(runs)
        for start in range(0, len(runs), self.width):
            started, shared, own = _first_columns(
                self._setup, columns, list(runs[start : start + self.width])
            )
            if started:
                with self._device.watched() if self._device else contextlib.nullcontext():
                    found, is_whole = self._kernel.run(shared, own, len(started), self._slice)
                for array, values in zip(block.arrays, found, strict=True):
                    array[started] = values
                block.finish(started, self._setup.task.end)
                left -= set(np.array(started)[is_whole].tolist())
        return sorted(left)


def ways_for(setup: Setup, router: Any, runs: int, workers: int | None) -> list[Way]:
    """Those that `route` permits. A named route's own way comes first, and `OneAtATime` always last."""
    known, workers = router.backends, router.workers or workers or cores()
    ways: list[Way] = []
    if isinstance(native := known.get("simd"), NativeBackend):
        if router.route in ("auto", "simd"):
            ways.append(Native("simd", setup, native, 1))
        if router.route in ("auto", "threads") and min(workers, runs) > 1:
            ways.append(Native("threads", setup, native, min(workers, runs)))
    ways += [
        Mapped(name, setup, router, runs)
        for name in ("jax", "gpu")
        if isinstance(known.get(name), JaxBackend) and router.route in ("auto", name)
    ]
    return [*ways, OneAtATime(setup, router)]
