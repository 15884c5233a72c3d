"""The `jax` route. JAX is imported only when the route is prepared."""

from __future__ import annotations

import sys
from typing import Any

from cwsrkit.expr.subnormals import CAN_FLUSH, CANNOT_FLUSH
from cwsrkit.program.program import RUNS_PYTHON, STAGE_ROW_S, Estimate, Kernel, Program

_IMPORT_S = 0.6


class JaxBackend:
    def __init__(self, name: str, device: Any = None) -> None:
        self.name, self._device = name, device

    def refusal(self, program: Program) -> str | None:
        if self.name == "gpu" or getattr(self._device, "platform", "cpu") != "cpu":
            return "only CPU devices are known to give the same bits"
        if self._device is not None and not hasattr(self._device, "platform"):
            return f"{self._device!r} is not a JAX device; take one from jax.devices()"
        if program.runs_python:
            return RUNS_PYTHON
        return None if CAN_FLUSH else CANNOT_FLUSH

    def estimate(self, program: Program) -> Estimate:
        size = program.size
        return Estimate(
            prepare_s=0.15 + 1e-3 * size.operations + _IMPORT_S * ("jax" not in sys.modules),
            tick_s=3e-6
            + 2e-8 * size.operations
            + 1.2e-10 * size.elements
            + (2e-4 + STAGE_ROW_S * size.stage_rows) * bool(size.stage_rows),
            memory=4 * size.written_bytes + 2 * program.probe_bytes + 16 * program.widest_bytes,
        )

    def prepare(self, program: Program) -> Kernel:
        from cwsrkit.jax_kernels.kernel import JaxKernel

        return JaxKernel(program, self._device)
