"""Batches of ticks under `jit`, with the state resident on one device."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import Array
from cwsrkit.jax_kernels.step import COMPILER_OPTIONS, Carry, Step, step_of
from cwsrkit.program.program import Program, Records, State, nbytes

# Records leave the device through buffers of a fixed size, so that no length of run compiles again.
_BUFFER_BYTES = 1 << 20
_MOST_ROWS = 1024
_STRUCTURES_KEPT = 32


class DeviceColumns(Mapping[str, Array]):
    """The handle of a committed state. A column comes to the host when it is asked for."""

    def __init__(self, arrays: Mapping[str, Any], device: Any) -> None:
        self.arrays, self.device = arrays, device

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self.arrays[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


def _batch(step: Step, rows: int, data: Any, fixed: Any, moving: Any, counts: Any) -> tuple[Carry, list[Any]]:
    first, ticks, skip, every = counts

    def body(loop: tuple[Carry, list[Any]]) -> tuple[Carry, list[Any]]:
        carry, buffers = loop
        after, probes = step(data, fixed, carry)
        # A tick that is not due writes to the spare last row.
        since = carry.tick - first - skip
        row = jnp.where((since >= 0) & (since % every == 0), since // every, rows)
        return after, [
            jax.lax.dynamic_update_index_in_dim(*pair, row, 0) for pair in zip(buffers, probes, strict=True)
        ]

    shapes = [step.instructions[place] for place in step.probes]
    start = (
        Carry(first, moving, jnp.asarray(False)),
        [jnp.zeros((rows + 1, *item.shape), item.dtype) for item in shapes],
    )
    return jax.lax.while_loop(lambda loop: (loop[0].tick < first + ticks) & ~loop[0].halted, body, start)


@functools.lru_cache(_STRUCTURES_KEPT)
def _jitted(step: Step, rows: int) -> Any:
    return jax.jit(functools.partial(_batch, step, rows), compiler_options=COMPILER_OPTIONS)


class JaxKernel:
    def __init__(self, program: Program, device: Any) -> None:
        self._device = device or jax.devices("cpu")[0]
        self._rows = min(max(1, _BUFFER_BYTES // max(1, sum(map(nbytes, program.probes)))), _MOST_ROWS)
        self._names = [node.attr for node in program.fixed_columns]
        self._host_fixed: Mapping[str, Array] | None = None
        step, data = step_of(program)
        sharding = jax.device_put(False, self._device).sharding

        def like(node: Any) -> Any:
            return jax.ShapeDtypeStruct(shape_of(node), node.dtype, sharding=sharding)

        with jax.enable_x64(True):
            self._data = jax.device_put(data, self._device)
            fixed = {node.attr: like(node) for node in program.fixed_columns}
            moving = {name: like(node) for name, node in program.updates.items()}
            self._run = (
                _jitted(step, self._rows).lower(self._data, fixed, moving, np.zeros(4, np.int64)).compile()
            )

    def _resident(self, state: State) -> Mapping[str, Any]:
        if state.fixed is not self._host_fixed:
            fixed = jax.device_put({name: state.fixed[name] for name in self._names}, self._device)
            self._fixed, self._host_fixed = fixed, state.fixed
        if isinstance(state.moving, DeviceColumns) and state.moving.device is self._device:
            return state.moving.arrays
        return jax.device_put(dict(state.moving), self._device)

    def _take(self, state: State, ticks: int, records: Records) -> State:
        """No more ticks than the buffers have rows for."""
        moving = self._resident(state)
        counts = np.array([state.tick, ticks, records.skip, records.every], np.int64)
        carry, buffers = self._run(self._data, self._fixed, moving, counts)
        if carry.halted:
            # Keeping the last good state at every tick would cost a copy of it. Halts are rare: run again.
            good = int(carry.tick) - 1 - state.tick
            return self._take(state, good, records) if good else state
        count = len(range(records.skip, ticks, records.every))
        for array, buffer in zip(records.arrays, buffers, strict=True):
            array[records.row : records.row + count] = np.asarray(buffer)[:count]
        return State(state.tick + ticks, DeviceColumns(carry.moving, self._device), state.fixed)

    def run(self, state: State, ticks: int, records: Records) -> State:
        end = state.tick + ticks
        with jax.enable_x64(True):
            while state.tick < end:
                room = records.skip + self._rows * records.every if records.arrays else ticks
                goal = min(end, state.tick + room)
                state = self._take(state, goal - state.tick, records)
                if state.tick < goal:
                    break
                records = records._replace(row=records.row + self._rows, skip=0)
        return state
