"""The `jax` and `gpu` routes, and their variants with XLA's own maths. JAX is imported on first use."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cwsrkit.expr.maths import is_transcendental
from cwsrkit.expr.subnormals import CAN_FLUSH, CANNOT_FLUSH
from cwsrkit.expr.types import FLOAT
from cwsrkit.jax_kernels.devices import Residence
from cwsrkit.numpy_kernels.backend import NumpyBackend
from cwsrkit.program.backend import (
    BITWISE,
    BOUNDED,
    PARALLEL,
    STAGE_ROW_S,
    Estimate,
    Failure,
    Kernel,
    Refused,
    Traits,
)
from cwsrkit.program.program import Program, kept_with_program, nbytes

if TYPE_CHECKING:
    from cwsrkit.jax_kernels.step import Dialect

_IMPORT_S, _OPENING_S, _CALLBACK_S = 0.6, 2.0, 2e-4
_TRANSFER_S = 2e-10


@kept_with_program
def _own_operations(program: Program) -> int:
    """Those inside the functions that XLA has its own versions of."""
    return sum(node.attr.length * node.domain.size for node in program.nodes if is_transcendental(node))


@kept_with_program
def _crossings(program: Program) -> list[int]:
    """The bytes that each call from a GPU to the host takes with it and brings back."""
    calls = [
        node
        for node in program.nodes
        if node.op == "host" or (node.op == "scatter" and node.attr == "add" and node.dtype == FLOAT)
    ]
    parts = [node for node in program.nodes if node.op == "part"]
    return [
        sum(map(nbytes, (call, *call.args, *(part for part in parts if part.args[0] is call))))
        for call in calls
    ]


class JaxBackend:
    def __init__(self, name: str, residence: Residence, is_allowed: bool, is_resident: bool) -> None:
        self.name, self._residence, self._is_allowed = name, residence, is_allowed
        self._off_cpu, self._own_maths = residence.platform != "cpu", name.endswith("-fast")
        # No other route could rebuild what XLA's own maths made, so that is never left on a GPU alone.
        self._is_resident = not self._off_cpu or (is_resident and not self._own_maths)

    @functools.cached_property
    def traits(self) -> Traits:
        traits = Traits(
            PARALLEL,
            self._residence.place,
            BOUNDED if self._own_maths else BITWISE,
            cores=None,
            is_allowed=self._is_allowed,
            needs_audit=self._own_maths or self._off_cpu,
        )
        if self._off_cpu:
            return traits._replace(crowding=0.1, device=self._residence, is_resident=self._is_resident)
        return traits

    def refusal(self, program: Program) -> str | None:
        if self._own_maths and not self._residence.absence and not _own_operations(program):
            return "the model uses none of the functions that XLA has its own versions of"
        return self._residence.absence or (None if CAN_FLUSH else CANNOT_FLUSH)

    def estimate(self, program: Program) -> Estimate:
        size, importing_s = program.size, _IMPORT_S * ("jax" not in sys.modules)
        elements = size.elements - self._own_maths * _own_operations(program) // 2
        working = 4 * size.written_bytes + 2 * program.probe_bytes + 16 * program.widest_bytes
        reference = NumpyBackend().estimate(program)
        audit_s = reference.tick_s * self.traits.needs_audit
        stages_s = (_CALLBACK_S + STAGE_ROW_S * size.stage_rows) * bool(size.stage_rows)
        if self._residence.is_on_cpu:
            tick_s = 3e-6 + 2e-8 * size.operations + 1.2e-10 * elements
        else:
            touched = size.written_bytes + size.other_bytes
            tick_s = 1.5e-5 + 2e-8 * size.operations + 3e-13 * elements + 1e-12 * touched
        if not self._off_cpu:
            return Estimate(0.15 + 1e-3 * size.operations + importing_s + audit_s, tick_s + stages_s, working)
        moved = sum(_crossings(program)) + program.probe_bytes
        return Estimate(
            prepare_s=0.5
            + 3e-3 * size.operations
            + importing_s
            + _OPENING_S * (not self._residence.is_open)
            + audit_s,
            tick_s=tick_s + stages_s + _CALLBACK_S * len(_crossings(program)) + _TRANSFER_S * moved,
            memory=reference.memory + size.written_bytes,
            enter_s=1e-3 + _TRANSFER_S * (size.written_bytes + size.other_bytes),
            device_memory=working + 2 * size.other_bytes,
            bytes_moved=moved,
        )

    def opened(self) -> tuple[Any, Dialect]:
        """The device, once it has shown that it gives the same bits, and how to write a tick for it."""
        device = self._residence.device
        from cwsrkit.jax_kernels.probe import differing
        from cwsrkit.jax_kernels.step import Dialect

        if self._off_cpu and (operations := differing(device, Dialect(off_cpu=True))):
            why = f"precision gate: the {self._residence.place} gives other bits in {', '.join(operations)}"
            raise Refused(Failure.PRECISION_VIOLATION, why)
        return device, Dialect(self._off_cpu, self._own_maths)

    def prepare(self, program: Program) -> Kernel:
        dialect = self.opened()[1]
        from cwsrkit.jax_kernels.kernel import JaxKernel

        return JaxKernel(program, self._residence, dialect, self._is_resident)


def jax_backends(devices: Sequence[Any], is_resident: bool) -> list[JaxBackend]:
    """With no `devices`, any may be used. Without a GPU among them, a second CPU device stands in for one."""
    given = [device for device in devices if not isinstance(device, str)]
    cpus, others = (
        [item for item in given if item.platform == "cpu"],
        [item for item in given if item.platform != "cpu"],
    )
    backends = []
    for name, platform, chosen in (("jax", "cpu", cpus), ("gpu", "gpu", others or cpus[1:])):
        residence, is_allowed = (
            Residence(platform, *chosen[:1]),
            not devices or bool(chosen) or platform in devices,
        )
        backends += [
            JaxBackend(name + variant, residence, is_allowed, is_resident) for variant in ("", "-fast")
        ]
    return backends
