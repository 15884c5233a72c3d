"""The derivatives of a run's records with respect to some of its parameters.

They are carried forward with the state, so memory does not grow with the ticks as it would for `grad`.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Array
from cwsrkit.jax_kernels.devices import first_device
from cwsrkit.jax_kernels.step import COMPILER_OPTIONS, Carry, Step, step_of
from cwsrkit.program.program import Program

_STRUCTURES_KEPT = 8


def _records(
    steps: tuple[Step, Step], made: tuple[str, ...], span: range, free: Any, data: Any, columns: Any
) -> list[Any]:
    (first, step), fixed = steps, {**columns, **free}
    start = Carry(jnp.int64(0), {}, jnp.asarray(False))
    fixed |= zip(made, first(data[0], fixed, start)[1], strict=True)
    start = start._replace(moving={name: fixed.pop(name) for name, _ in step.updates})

    def row(carry: Carry, _: None) -> tuple[Carry, list[Any]]:
        after, probes = step(data[1], fixed, carry)
        if span.step > 1:
            after = jax.lax.fori_loop(1, span.step, lambda _, now: step(data[1], fixed, now)[0], after)
        return after, [probe.astype(float) for probe in probes]

    return jax.lax.scan(row, start, length=len(span))[1]


@functools.lru_cache(_STRUCTURES_KEPT)
def _jitted(steps: tuple[Step, Step], made: tuple[str, ...], span: range) -> Any:
    slopes = jax.jacfwd(functools.partial(_records, steps, made, span))
    return jax.jit(slopes, compiler_options=COMPILER_OPTIONS)


class SlopeKernel:
    """`firsts` are the columns whose first values depend on the parameters, in terms of the others."""

    def __init__(self, program: Program, firsts: Mapping[str, Node], span: range) -> None:
        opening = Program({}, (), tuple(firsts.values()))
        (first, first_data), (step, step_data) = step_of(opening), step_of(program)
        data = first_data, step_data
        self._run, self._device = _jitted((first, step), tuple(firsts), span), first_device("cpu")
        self._names = {*program.updates, *(n.attr for n in (*program.fixed_columns, *opening.fixed_columns))}
        with jax.enable_x64(True):
            self._data = jax.device_put(data, self._device)

    def __call__(self, columns: Mapping[str, Array], free: Sequence[str]) -> list[Array]:
        """For each probe, (number, tick, ...), over all the numbers that the `free` columns hold."""
        given = {name: columns[name] for name in self._names}
        with jax.enable_x64(True):
            found = self._run({name: columns[name] for name in free}, self._data, given)
        slopes = []
        for by_name in found:
            parts = [np.asarray(by_name[name]) for name in free]
            parts = [x if columns[name].ndim else x[..., None] for name, x in zip(free, parts, strict=True)]
            slopes.append(np.moveaxis(np.concatenate(parts, axis=-1), -1, 0))
        return slopes
