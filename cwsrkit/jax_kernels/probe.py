"""A device's certificate: its arithmetic must give NumPy's bits, on awkward numbers and on random ones."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np

from cwsrkit.expr.bounds import LARGEST, SMALLEST, widest
from cwsrkit.expr.graph import Node, apply, column, const, convert, literal
from cwsrkit.expr.subnormals import flushed
from cwsrkit.expr.types import FLOAT, INT, Array, domain_of
from cwsrkit.jax_kernels.step import COMPILER_OPTIONS, Carry, Dialect, step_of
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.program import Program, State

_RANDOM_ROWS = 4096
_AWKWARD = [0.0, 0.5, 1 - 2.0**-53, 1.0, 1 + 2.0**-52, 2.5, 3.0, 1e-160, 2.0**53, LARGEST, np.inf, np.nan]
_AWKWARD += [SMALLEST * factor for factor in (1, 1 + 2.0**-52, 1.5, 2 - 2.0**-52, 2)]


def _operands() -> dict[str, Array]:
    rng, awkward = np.random.default_rng(0), np.array([*_AWKWARD, *np.negative(_AWKWARD)])
    pairs = [grid.ravel() for grid in np.meshgrid(awkward, awkward)]
    random = rng.normal(size=(2, _RANDOM_ROWS)) * 10.0 ** rng.choice([-307, -154, 0, 0, 8], (2, _RANDOM_ROWS))
    a, b = flushed(np.concatenate([pairs, random], axis=1))
    return {"a": a, "b": b, "whole": rng.integers(-(2**63), 2**63, len(a))}


def _formulas(rows: int) -> dict[str, Node]:
    domain = domain_of("probe", rows)
    a, b = (column(name, FLOAT, domain, widest(FLOAT)) for name in "ab")
    return {
        **{op: apply(op, a, b) for op in ("add", "sub", "mul", "div", "min", "max", "lt", "le", "eq")},
        **{op: apply(op, a) for op in ("floor", "round", "sqrt")},
        "rem": apply("rem", a, b) * literal(1, FLOAT),
        "convert": convert(column("whole", INT, domain, widest(INT)), FLOAT),
        "a product in a sum": a * b + a,
        "a division by a constant": a / const(3, FLOAT) / b,
    }


@functools.cache
def differing(device: Any, dialect: Dialect) -> list[str]:
    """The operations in which a device does not give the same bits."""
    columns = _operands()
    formulas = _formulas(len(columns["a"]))
    step, data = step_of(Program({}, (), tuple(formulas.values())), dialect)
    with jax.enable_x64(True):
        given = jax.device_put((data, columns, Carry(np.int64(0), {}, np.False_)), device)
        found = jax.jit(step.__call__, compiler_options=COMPILER_OPTIONS)(*given)[1]
    expected = evaluate(list(formulas.values()), State(0, {}, columns))

    def bits(values: Array) -> bytes:
        return np.where(np.isnan(values), np.nan, values).tobytes()

    return [
        name for name, x, y in zip(formulas, found, expected, strict=True) if bits(np.asarray(x)) != bits(y)
    ]
