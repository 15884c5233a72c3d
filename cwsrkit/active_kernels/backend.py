"""The `active` route. Its engine is loaded on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cwsrkit.expr.subnormals import CAN_FLUSH, CANNOT_FLUSH
from cwsrkit.host_kernels.calling import loading_s
from cwsrkit.native_kernels.backend import compiling_s, cores
from cwsrkit.program.backend import EVENTS, STAGE_ROW_S, Estimate, Kernel, Traits
from cwsrkit.program.program import Program, kept_with_program

if TYPE_CHECKING:
    from cwsrkit.active_kernels.linking import ActiveLinker

# For each entity: its marks, timers, journals and the lists of its readers.
_ROW_BYTES = 40


@kept_with_program
def _linked(program: Program) -> ActiveLinker:
    from cwsrkit.active_kernels.linking import ActiveLinker

    return ActiveLinker(program)


class ActiveBackend:
    name = "active"
    traits = Traits(EVENTS, crowding=1 / cores())

    def refusal(self, program: Program) -> str | None:
        return None if CAN_FLUSH else CANNOT_FLUSH

    def estimate(self, program: Program) -> Estimate:
        size = program.size
        every_row_s = 1e-10 * size.elements + 1e-9 * size.written_bytes + STAGE_ROW_S * size.stage_rows
        memory = 5 * size.written_bytes + 2 * size.other_bytes + program.probe_bytes
        memory += _ROW_BYTES * program.widest_bytes // 8
        return Estimate(
            prepare_s=loading_s() + 2 * compiling_s(program) * (_linked not in program.kept),
            tick_s=2e-7 + 2e-9 * size.operations + 1e-10 * program.probe_bytes,
            memory=memory,
            # A row that changes wakes its readers too, and scattered rows miss the cache.
            activity_s=2.5 * every_row_s,
            enter_s=1e-4 + every_row_s + 3e-10 * memory,
        )

    def prepare(self, program: Program) -> Kernel:
        from cwsrkit.active_kernels.kernel import ActiveKernel

        return ActiveKernel(program, _linked(program))
