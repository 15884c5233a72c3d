"""The `simd` and `threads` routes: one kernel, on one worker or on all. LLVM is loaded on first use."""

from __future__ import annotations

import os
import sys
import weakref
from typing import TYPE_CHECKING, NamedTuple

from cwsrkit.expr.subnormals import CAN_FLUSH, CANNOT_FLUSH
from cwsrkit.host_kernels.calling import loading_s
from cwsrkit.native_kernels.memory import StateLayout
from cwsrkit.program.program import RUNS_PYTHON, STAGE_ROW_S, Estimate, Program, Records, State

if TYPE_CHECKING:
    from cwsrkit.native_kernels.kernel import Linked, Workspace

_LOADING_S = 0.08
_LINKING_S, _COMPILING_S = 2e-5, 1.5e-4
# What waking the helpers and meeting them after each pass adds to a tick.
_SHARING_S = 3e-6

_linked: weakref.WeakKeyDictionary[Program, Linked] = weakref.WeakKeyDictionary()


def is_loaded() -> bool:
    return "cwsrkit.native_kernels.kernel" in sys.modules


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class NativeKernel(NamedTuple):
    workspace: Workspace
    workers: int

    def run(self, state: State, ticks: int, records: Records) -> State:
        return self.workspace.run(state, ticks, records, self.workers)


class _Memory:
    """What both routes of one world share, so that a switch between them costs nothing."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.layout: StateLayout | None = None
        self.workspaces: weakref.WeakValueDictionary[Program, Workspace] = weakref.WeakValueDictionary()


class NativeBackend:
    def __init__(self, name: str, workers: int, memory: _Memory) -> None:
        self.name, self._workers, self._memory = name, workers, memory

    def refusal(self, program: Program) -> str | None:
        if program.runs_python:
            return RUNS_PYTHON
        return None if CAN_FLUSH else CANNOT_FLUSH

    def estimate(self, program: Program) -> Estimate:
        size = program.size
        tick_s = (
            5e-8
            + 1e-9 * size.operations
            + (2.5e-11 * size.elements + 1e-10 * size.written_bytes) / self._workers
        )
        tick_s += STAGE_ROW_S * size.stage_rows + _SHARING_S * (self._workers > 1)
        if program in self._memory.workspaces:
            return Estimate(0.0, tick_s, 0)
        prepare_s = 1e-4 + 3e-10 * (size.written_bytes + size.other_bytes)
        if program not in _linked:
            prepare_s += 0.003 + (_LINKING_S + _COMPILING_S) * size.distinct_operations
            prepare_s += _LOADING_S * (not is_loaded())
            prepare_s += loading_s() * bool(size.stage_rows)
        # The committed state, and the two that a batch writes in turn.
        return Estimate(prepare_s, tick_s, 3 * size.written_bytes + size.other_bytes + program.probe_bytes)

    def prepare(self, program: Program) -> NativeKernel:
        from cwsrkit.native_kernels.kernel import Linked, Workspace

        memory = self._memory
        workspace = memory.workspaces.get(program)
        if workspace is None:
            if program not in _linked:
                _linked[program] = Linked(program)
            if memory.layout is None or memory.layout.updates is not program.updates:
                memory.layout = StateLayout(program.updates)
            workspace = memory.workspaces[program] = Workspace(
                _linked[program], memory.layout, memory.workers
            )
        return NativeKernel(workspace, self._workers)


def native_backends(workers: int | None) -> list[NativeBackend]:
    memory = _Memory(workers or cores())
    return [NativeBackend("simd", 1, memory), NativeBackend("threads", memory.workers, memory)]
