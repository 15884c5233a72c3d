"""The `numpy` route. It needs no compiling, so it is always a candidate."""

from __future__ import annotations

from cwsrkit.numpy_kernels.evaluation import Evaluation
from cwsrkit.program.backend import STAGE_ROW_S, Estimate, Traits
from cwsrkit.program.program import Program, Records, State


class NumpyKernel:
    def __init__(self, program: Program) -> None:
        self._names = list(program.updates)
        self._probes = len(program.probes)
        self._tick = Evaluation([*program.updates.values(), *program.probes, *program.checks, program.stop])

    def run(self, state: State, ticks: int, records: Records) -> State:
        updates, outputs = len(self._names), len(self._names) + self._probes
        for step in range(ticks):
            values = self._tick(state)
            if any(halt.any() for halt in values[outputs:]):
                break
            row, between = divmod(step - records.skip, records.every)
            if row >= 0 and not between:
                for array, value in zip(records.arrays, values[updates:outputs], strict=True):
                    array[records.row + row] = value
            state = State(state.tick + 1, dict(zip(self._names, values, strict=False)), state.fixed)
        return state


class NumpyBackend:
    name = "numpy"
    # It holds the GIL, so it crowds out a notebook however many cores there are.
    traits = Traits(runs_in_sequence=True, repeats=False)

    def refusal(self, program: Program) -> str | None:
        return None

    def estimate(self, program: Program) -> Estimate:
        size = program.size
        # The state that a tick reads and the one that it writes, the other outputs, and some temporaries.
        outputs = program.probe_bytes + len(program.checks) * program.widest_bytes // 8
        return Estimate(
            prepare_s=4e-6 * len(program.nodes),
            tick_s=5e-6 + 6e-7 * size.operations + 4e-10 * size.elements + STAGE_ROW_S * size.stage_rows,
            memory=2 * size.written_bytes + outputs + 8 * program.widest_bytes,
        )

    def prepare(self, program: Program) -> NumpyKernel:
        return NumpyKernel(program)
