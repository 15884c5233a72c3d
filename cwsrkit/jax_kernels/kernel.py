"""Batches of ticks under `jit`, with the state resident on one device."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import Array
from cwsrkit.jax_kernels.devices import Residence
from cwsrkit.jax_kernels.step import COMPILER_OPTIONS, Carry, Dialect, Step, step_of
from cwsrkit.program.backend import Replica
from cwsrkit.program.program import Program, Records, State

# Records leave the device through buffers of a fixed size, so that no length of run compiles again.
_BUFFER_BYTES = 1 << 20
_MOST_ROWS = 1024
_STRUCTURES_KEPT = 32


class DeviceColumns(Replica):
    def __init__(self, arrays: Mapping[str, Any], residence: Residence) -> None:
        super().__init__(arrays, functools.cache(lambda name: residence.download(arrays[name])))
        self.arrays, self.home = arrays, (residence, residence.generation)


def _batch(step: Step, rows: int, data: Any, fixed: Any, moving: Any, counts: Any) -> tuple[Carry, list[Any]]:
    first, ticks, skip, every = counts

    def body(loop: tuple[Carry, list[Any]]) -> tuple[Carry, list[Any]]:
        carry, buffers = loop
        after, probes = step(data, fixed, carry)
        # A tick that is not due writes to the next row, which the tick that is due overwrites.
        row = jnp.maximum(0, -((first + skip - carry.tick) // every))
        return after, [
            jax.lax.dynamic_update_index_in_dim(*pair, row, 0) for pair in zip(buffers, probes, strict=True)
        ]

    shapes = [step.instructions[place] for place in step.probes]
    start = (
        Carry(first, moving, jnp.asarray(False)),
        [jnp.zeros((rows, *item.shape), item.dtype) for item in shapes],
    )
    return jax.lax.while_loop(lambda loop: (loop[0].tick < first + ticks) & ~loop[0].halted, body, start)


@functools.lru_cache(_STRUCTURES_KEPT)
def _jitted(step: Step, rows: int) -> Any:
    return jax.jit(functools.partial(_batch, step, rows), compiler_options=COMPILER_OPTIONS)


class JaxKernel:
    def __init__(self, program: Program, residence: Residence, dialect: Dialect, is_resident: bool) -> None:
        self._residence, self._is_resident = residence, is_resident
        self._rows = min(max(1, _BUFFER_BYTES // max(1, program.probe_bytes)), _MOST_ROWS)
        self._names = [node.attr for node in program.fixed_columns]
        self._host_fixed: Mapping[str, Array] = {}
        self._fixed: dict[str, Any] = {}
        step, data = step_of(program, dialect)

        def like(node: Any) -> Any:
            return jax.ShapeDtypeStruct(shape_of(node), node.dtype, sharding=self._data["zero"].sharding)

        with residence.watched():
            self._data = jax.device_put(data, residence.device)
        with jax.enable_x64(True):
            fixed = {node.attr: like(node) for node in program.fixed_columns}
            moving = {name: like(node) for name, node in program.updates.items()}
            self._run = (
                _jitted(step, self._rows).lower(self._data, fixed, moving, np.zeros(4, np.int64)).compile()
            )

    def _resident(self, state: State) -> Mapping[str, Any]:
        """Only what the device does not have yet is sent."""
        residence, moving = self._residence, state.moving
        if state.fixed is not self._host_fixed:
            changed = [name for name in self._names if state.fixed[name] is not self._host_fixed.get(name)]
            fixed = self._fixed | residence.upload({name: state.fixed[name] for name in changed})
            self._fixed, self._host_fixed = fixed, state.fixed
        if isinstance(moving, DeviceColumns) and moving.home == (residence, residence.generation):
            return moving.arrays
        return residence.upload(moving)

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
        for array, buffer in zip(records.arrays, buffers, strict=True) if count else ():
            array[records.row : records.row + count] = self._residence.download(buffer)[:count]
        return State(state.tick + ticks, DeviceColumns(carry.moving, self._residence), state.fixed)

    def run(self, state: State, ticks: int, records: Records) -> State:
        start, end = state.tick, state.tick + ticks
        with self._residence.watched():
            while state.tick < end:
                room = records.skip + (self._rows - 1) * records.every + 1 if records.arrays else ticks
                goal = min(end, state.tick + room)
                state = self._take(state, goal - state.tick, records)
                if state.tick < goal:
                    break
                records = records._replace(row=records.row + self._rows, skip=records.every - 1)
        return (
            state if self._is_resident or state.tick == start else state._replace(moving=dict(state.moving))
        )
