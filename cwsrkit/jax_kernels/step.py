"""One tick of a Program as a pure JAX function, which `jit`, `scan`, `vmap` and `grad` accept.

Left alone, XLA fuses a product into a sum, rewrites divisions and folds constants, and each changes bits.
So every float that it could reason about is hidden behind a zero that it learns only at run time, and the
outermost `jit` must be given `COMPILER_OPTIONS`. A GPU also keeps subnormal floats, and adds scattered ones
in any order, so off the CPU the first are flushed by hand and the second are added on the host.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cwsrkit.expr.blocks import fold_padded, identity
from cwsrkit.expr.bounds import SMALLEST
from cwsrkit.expr.graph import Node, Routine, ordered
from cwsrkit.expr.irregular import scattered
from cwsrkit.expr.maths import is_transcendental
from cwsrkit.expr.primitives import PRIMITIVES
from cwsrkit.expr.shifts import shift_array
from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.types import FLOAT, WORD
from cwsrkit.host_kernels.calling import call
from cwsrkit.program.program import Program

COMPILER_OPTIONS = {"xla_disable_hlo_passes": "algsimp"}
# A sum with a term as large as this is zero or a normal number.
_FAR_FROM_ZERO = SMALLEST * 2.0**54


class Dialect(NamedTuple):
    """With `own_maths`, XLA's `exp` and the like are used, which give other bits."""

    off_cpu: bool = False
    own_maths: bool = False


EXACT_ON_CPU = Dialect()


class Carry(NamedTuple):
    """Once `halted`, it stays so, and the columns mean nothing."""

    tick: Any
    moving: Mapping[str, Any]
    halted: Any


class Instruction(NamedTuple):
    """A node without its data, so that programs of one structure are equal and share a compilation."""

    op: str
    dtype: Any
    shape: tuple[int, ...]
    args: tuple[int, ...]
    attr: Any
    flushes: bool


def _on_host(
    function: Callable[[list[Any]], Any], outputs: Sequence[tuple[Any, tuple[int, ...]]], args: Sequence[Any]
) -> list[Any]:
    """The callback runs on a thread without 64-bit types, so wide numbers cross as pairs of words."""
    dtypes = [arg.dtype for arg in args]

    def callback(*given: Any) -> list[Any]:
        arrays = [np.ascontiguousarray(array).view(dtype) for array, dtype in zip(given, dtypes, strict=True)]
        return [out[..., None].view(WORD) if out.itemsize == 8 else out for out in function(arrays)]

    shapes = [
        jax.ShapeDtypeStruct(*(((*shape, 2), WORD) if dtype.itemsize == 8 else (shape, dtype)))
        for dtype, shape in outputs
    ]
    words = [jax.lax.bitcast_convert_type(arg, WORD) if arg.dtype.itemsize == 8 else arg for arg in args]
    results = jax.pure_callback(callback, shapes, *words, vmap_method="sequential")
    return [
        jax.lax.bitcast_convert_type(result, dtype) if dtype.itemsize == 8 else result
        for result, (dtype, _) in zip(results, outputs, strict=True)
    ]


def _added_in_order(shape: tuple[int, ...], arrays: list[Any]) -> list[Any]:
    with FlushToZero(), np.errstate(all="ignore"):
        return [scattered("add", shape, *(array.reshape(-1) for array in arrays))]


def _flushed(op: str, value: Any, a: Any, b: Any) -> Any:
    """As x86 does. It rounds before it judges a result too small, so a product is judged doubled."""
    if op in ("mul", "div"):
        return jnp.where(abs(PRIMITIVES[op].apply(jnp, a + a, b)) < 2 * SMALLEST, value * 0.0, value)
    return jnp.where(abs(value) < SMALLEST, value * 0.0, value)


def _may_be_subnormal(node: Node) -> bool:
    if node.dtype != FLOAT or node.op not in ("add", "sub", "mul", "div", "reduce", "scatter"):
        return False
    if node.op in ("reduce", "scatter"):
        return "add" in (node.attr if node.op == "reduce" else [node.attr])
    terms = node.args if node.op in ("add", "sub") else [node]
    return all(term.bounds.low < _FAR_FROM_ZERO and term.bounds.high > -_FAR_FROM_ZERO for term in terms)


def _apply(item: Instruction, args: Sequence[Any], zero: Any, dialect: Dialect) -> Any:
    match item.op:
        case "const":
            value = jnp.asarray(np.frombuffer(item.attr, item.dtype)[0])
            if item.dtype != FLOAT:
                return value
            # XLA would drop an addition of 0.0, and leave the wrong sign.
            return value + zero if any(item.attr) else -zero
        case "row":
            return jnp.arange(item.shape[0], dtype=item.dtype)
        case "convert":
            return args[0].astype(item.dtype)
        case "bitcast":
            return jax.lax.bitcast_convert_type(args[0], item.dtype)
        case "spread":
            return jnp.broadcast_to(args[0], item.shape)
        case "gather":
            return jnp.take(args[0], args[1], mode="clip")
        case "shift":
            return shift_array(jnp, item.attr, args[0])
        case "slot":
            return jax.lax.dynamic_index_in_dim(args[0], (args[1] - item.attr) % len(args[0]), keepdims=False)
        case "push":
            return jax.lax.dynamic_update_index_in_dim(args[0], args[2], args[1] % len(args[0]), 0)
        case "scatter" if item.flushes:
            return _on_host(functools.partial(_added_in_order, item.shape), [(FLOAT, item.shape)], args)[0]
        case "scatter":
            size = math.prod(item.shape)
            index = jnp.where(args[1] < 0, size, args[1]).reshape(-1)
            totals = jnp.full(size, identity(item.attr, item.dtype), item.dtype).at[index]
            return getattr(totals, item.attr)(args[0].reshape(-1), mode="drop").reshape(item.shape)
        case "host":
            outputs = [(output.dtype, output.domain.shape) for output in item.attr.outputs]
            return _on_host(functools.partial(call, item.attr), outputs, args)
        case "part":
            return args[0][item.attr]
        case "own":
            return getattr(jnp, item.attr.name)(*args)
        case "call":
            return _function(item.attr, dialect)(zero, *jnp.broadcast_arrays(*args))
    value = PRIMITIVES[item.op].apply(jnp, *args)
    value = value + zero if item.op == "mul" and item.dtype == FLOAT else value
    return _flushed(item.op, value, *args) if item.flushes else value


def _instructions(
    nodes: Sequence[Node], attr: Callable[[Node], Any], dialect: Dialect
) -> tuple[Instruction, ...]:
    places = {node: place for place, node in enumerate(nodes)}
    return tuple(
        Instruction(
            "own" if dialect.own_maths and is_transcendental(node) else node.op,
            *(node.dtype, node.domain.shape, tuple(places[arg] for arg in node.args)),
            node.attr.tobytes() if node.op == "const" else attr(node),
            dialect.off_cpu and _may_be_subnormal(node),
        )
        for node in nodes
    )


@functools.cache
def _function(routine: Routine, dialect: Dialect) -> Callable[..., Any]:
    def evaluate(root: Node, zero: Any, *args: Any) -> Any:
        values: list[Any] = []
        for item in _instructions(ordered([root]), lambda node: node.attr, dialect):
            operands = [values[arg] for arg in item.args]
            values.append(
                args[item.attr] if item.op == "parameter" else _apply(item, operands, zero, dialect)
            )
        return values[-1]

    body, slope = functools.partial(evaluate, routine.body), routine.slope
    if slope is None:
        return jax.jit(body)
    function = jax.custom_jvp(lambda zero, x: body(zero, x))
    function.defjvp(lambda at, by: (body(*at), evaluate(slope, *at) * by[1]))
    # Under its own `jit` a routine is traced once, however often it is called.
    return jax.jit(function)


class Step(NamedTuple):
    instructions: tuple[Instruction, ...]
    updates: tuple[tuple[str, int], ...]
    probes: tuple[int, ...]
    halts: tuple[int, ...]
    dialect: Dialect

    @property
    def has_stages(self) -> bool:
        return any(item.op == "host" for item in self.instructions)

    def __call__(
        self, data: Mapping[str, Any], fixed: Mapping[str, Any], carry: Carry
    ) -> tuple[Carry, list[Any]]:
        """The next state, and the probes of this one. `data` comes from `step_of`."""
        values: list[Any] = []
        for item in self.instructions:
            args = [values[arg] for arg in item.args]
            match item.op:
                case "tick":
                    value = carry.tick
                case "column":
                    value = (carry.moving if item.attr in carry.moving else fixed)[item.attr]
                case "ring":
                    value = carry.moving[item.attr.name]
                case "literal":
                    value = data["literals"][item.dtype.name][item.attr]
                case "table":
                    value = data["tables"][item.attr]
                case "reduce":
                    fold, blocks = item.attr
                    add = (lambda a, b: _flushed("add", a + b, a, b)) if item.flushes else None
                    value = fold_padded(jnp, fold, args[0], data["tables"][blocks], add).reshape(item.shape)
                case _:
                    value = _apply(item, args, data["zero"], self.dialect)
            values.append(value)
        halted = functools.reduce(jnp.logical_or, [values[place].any() for place in self.halts], carry.halted)
        moving = {name: values[place] for name, place in self.updates}
        return Carry(carry.tick + 1, moving, halted), [values[place] for place in self.probes]


def step_of(program: Program, dialect: Dialect = EXACT_ON_CPU) -> tuple[Step, dict[str, Any]]:
    """The structure of a program, and the data to call it with."""
    literals: dict[str, list[Any]] = defaultdict(list)
    tables: list[Any] = []
    blocks: dict[Any, int] = {}

    def attr(node: Node) -> Any:
        if node.op == "literal":
            literals[node.dtype.name].append(node.attr)
            return len(literals[node.dtype.name]) - 1
        if node.op == "table":
            tables.append(node.attr.values)
            return len(tables) - 1
        if node.op == "reduce":
            if node.attr[1] not in blocks:
                blocks[node.attr[1]] = len(tables)
                tables.append(node.attr[1].padded)
            return node.attr[0], blocks[node.attr[1]]
        return node.attr

    places = {node: place for place, node in enumerate(program.nodes)}
    step = Step(
        _instructions(program.nodes, attr, dialect),
        tuple((name, places[node]) for name, node in program.updates.items()),
        tuple(places[node] for node in program.probes),
        tuple(places[node] for node in (*program.checks, program.stop)),
        dialect,
    )
    numbers = {name: np.array(values) for name, values in literals.items()}
    return step, {"zero": np.float64(-0.0), "literals": numbers, "tables": tables}
