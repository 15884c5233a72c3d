"""Many runs of one Program in step, under `vmap`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Array
from cwsrkit.jax_kernels.backend import JaxBackend
from cwsrkit.jax_kernels.step import COMPILER_OPTIONS, Carry, Step, step_of
from cwsrkit.program.program import Program

_STRUCTURES_KEPT = 32
# Runs share their tick.
_EACH = Carry(None, 0, 0)  # type: ignore[arg-type]


def _across(step: Step, data: Any, shared: Any, own: Any, carry: Carry) -> tuple[Carry, list[Any]]:
    def one(fixed: Any, before: Carry) -> tuple[Carry, list[Any]]:
        after, probes = step(data, {**shared, **fixed}, before)
        # A run that has halted keeps its last whole state: a host stage trusts the pointers that it is given.
        kept = {name: jnp.where(after.halted, before.moving[name], new) for name, new in after.moving.items()}
        return after._replace(moving=kept if step.has_stages else after.moving), probes

    return jax.vmap(one, (0, _EACH), (_EACH, 0))(own, carry)


def _advance(step: Step, data: Any, shared: Any, own: Any, loop: Any, end: Any, every: Any) -> Any:
    def body(loop: tuple[Carry, list[Any]]) -> tuple[Carry, list[Any]]:
        carry, records = loop
        after, probes = _across(step, data, shared, own, carry)
        # A tick that is not due writes to the next row, which a later tick or the last state overwrites.
        row = -(-carry.tick // every)
        return after, [array.at[row].set(x, mode="drop") for array, x in zip(records, probes, strict=True)]

    return jax.lax.while_loop(lambda loop: loop[0].tick < end, body, loop)


@functools.lru_cache(_STRUCTURES_KEPT)
def _jitted(step: Step, closing: Step) -> tuple[Any, Any]:
    return (
        jax.jit(functools.partial(_advance, step), donate_argnums=3, compiler_options=COMPILER_OPTIONS),
        jax.jit(functools.partial(_across, closing), compiler_options=COMPILER_OPTIONS),
    )


class MappedKernel:
    """Takes `width` runs from tick 0 to the end of `span`. One is not whole if `last_check` holds there."""

    def __init__(
        self, program: Program, last_check: Node, backend: JaxBackend, width: int, span: range
    ) -> None:
        device, dialect = backend.opened()
        closing = Program({}, (last_check,), program.probes)
        (step, data), (last_step, last_data) = step_of(program, dialect), step_of(closing, dialect)
        self._advance, self._close = _jitted(step, last_step)
        self._program, self._device, self._width, self._span = program, device, width, span
        self._fixed = {node.attr for node in program.fixed_columns}
        self._fixed |= {node.attr for node in closing.fixed_columns} - program.updates.keys()
        with jax.enable_x64(True):
            self._data, self._last_data = jax.device_put((data, last_data), device)

    def run(
        self, shared: Mapping[str, Array], own: Mapping[str, Array], runs: int, longest: int
    ) -> tuple[list[Array], Array]:
        """The probes as (run, tick, ...), and which runs are whole. `own` columns have a row for each run.

        Python has a turn after each `longest` ticks.
        """
        program, span, places = self._program, self._span, np.minimum(np.arange(self._width), runs - 1)
        end = span.stop - 1

        def of_each(name: str) -> Array:
            return own[name][places] if name in own else np.repeat(shared[name][None], self._width, axis=0)

        with jax.enable_x64(True):
            common, each, loop = jax.device_put(
                (
                    {name: shared[name] for name in self._fixed - own.keys()},
                    {name: of_each(name) for name in self._fixed & own.keys()},
                    (
                        Carry(
                            np.int64(0), {n: of_each(n) for n in program.updates}, np.zeros(self._width, bool)
                        ),
                        [
                            np.zeros((len(span), self._width, *n.domain.shape), n.dtype)
                            for n in program.probes
                        ],
                    ),
                ),
                self._device,
            )
            for tick in range(0, end, longest):
                goal = np.int64(min(end, tick + longest))
                loop = jax.block_until_ready(
                    self._advance(self._data, common, each, loop, goal, np.int64(span.step))
                )
            last, probes = self._close(self._last_data, common, each, loop[0])
            records = [np.array(np.asarray(array).swapaxes(0, 1)[:runs]) for array in loop[1]]
            for array, values in zip(records, probes, strict=True) if end in span else ():
                array[:, -1] = np.asarray(values)[:runs]
            return records, ~np.asarray(last.halted)[:runs]
