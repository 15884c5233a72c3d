"""The `simd` and `threads` routes: one kernel, on one worker or on all. LLVM is loaded on first use."""

from __future__ import annotations

import os
import sys
import weakref
from typing import TYPE_CHECKING, NamedTuple

from cwsrkit.expr.subnormals import CAN_FLUSH, CANNOT_FLUSH
from cwsrkit.host_kernels.calling import loading_s
from cwsrkit.native_kernels.memory import StateLayout
from cwsrkit.program.backend import PARALLEL, SERIAL, STAGE_ROW_S, Estimate, Traits
from cwsrkit.program.program import Program, Records, State, kept_with_program

if TYPE_CHECKING:
    from cwsrkit.native_kernels.kernel import Linked, Workspace

_LOADING_S, _OPERATION_S = 0.08, 1.7e-4
# What waking the helpers and meeting them after each pass adds to a tick.
_SHARING_S = 3e-6


@kept_with_program
def linked_for(program: Program) -> Linked:
    from cwsrkit.native_kernels.kernel import Linked

    return Linked(program)


def is_loaded() -> bool:
    return "cwsrkit.native_kernels.linker" in sys.modules


def compiling_s(program: Program) -> float:
    return 0.003 + _OPERATION_S * program.size.distinct_operations + _LOADING_S * (not is_loaded())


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
    def __init__(self, name: str, family: str, workers: int, memory: _Memory) -> None:
        self.name, self._workers, self._memory = name, workers, memory
        self.traits = Traits(family, cores=workers, crowding=min(1.0, workers / cores()))

    def refusal(self, program: Program) -> str | None:
        return None if CAN_FLUSH else CANNOT_FLUSH

    def estimate(self, program: Program) -> Estimate:
        size = program.size
        tick_s = (
            5e-8
            + 1e-9 * size.operations
            + (2.5e-11 * size.elements + 1e-10 * size.written_bytes) / self._workers
        )
        tick_s += STAGE_ROW_S * size.stage_rows + _SHARING_S * (self._workers > 1)
        # The committed state, and the two that a batch writes in turn.
        memory = 3 * size.written_bytes + size.other_bytes + program.probe_bytes
        if program in self._memory.workspaces:
            return Estimate(0.0, tick_s, memory, held=memory)
        prepare_s = 1e-4 + 3e-10 * (size.written_bytes + size.other_bytes)
        if linked_for not in program.kept:
            prepare_s += compiling_s(program) + loading_s() * bool(size.stage_rows)
        return Estimate(prepare_s, tick_s, memory, spared=size.written_bytes)

    def prepare(self, program: Program) -> NativeKernel:
        from cwsrkit.native_kernels.kernel import Workspace

        memory = self._memory
        workspace = memory.workspaces.get(program)
        if workspace is None:
            if memory.layout is None or memory.layout.updates is not program.updates:
                memory.layout = StateLayout(program.updates)
            workspace = memory.workspaces[program] = Workspace(
                linked_for(program), memory.layout, memory.workers
            )
        return NativeKernel(workspace, self._workers)


def native_backends(workers: int | None) -> list[NativeBackend]:
    memory = _Memory(workers or cores())
    return [
        NativeBackend("simd", SERIAL, 1, memory),
        NativeBackend("threads", PARALLEL, memory.workers, memory),
    ]
