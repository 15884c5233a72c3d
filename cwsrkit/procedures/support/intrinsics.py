"""The compiled forms of `primitives` and `formulas`, in LLVM IR."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable
from numba.np.numpy_support import from_dtype

from cwsrkit.expr.graph import Node, Routine
from cwsrkit.expr.types import BOOL, FLOAT, WORD, DType
from cwsrkit.procedures.support import formulas, primitives

_BIT, _ROW, _WORD, _DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()
_BYTE = ir.IntType(8)
_ROWS, _POSITIONS = types.CPointer(types.int32), types.CPointer(types.float64)
_WHOLE, _REAL = types.int64, types.float64
_FLOAT_INTRINSICS = {"abs": "fabs", "floor": "floor", "round": "rint", "sqrt": "sqrt"}
_METHODS = {"and": "and_", "or": "or_", "not": "not_"}


def _define(function: Any, result: Any, parameters: Sequence[Any], build: Callable[..., Any]) -> None:
    def typed(*_: Any) -> Any:
        return result

    # Numba would pack the arguments of a variadic typer into one tuple.
    names = [
        inspect.Parameter(f"x{place}", inspect.Parameter.POSITIONAL_ONLY) for place in range(len(parameters))
    ]
    vars(typed)["__signature__"] = inspect.Signature(names)
    type_callable(function)(lambda _: typed)

    @lower_builtin(function, types.VarArg(types.Any))
    def lowered(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        triples = zip(args, signature.args, parameters, strict=True)
        return build(builder, *[context.cast(builder, *triple) for triple in triples])


def _suffix(kind: Any) -> str:
    return f"v{kind.count}{_suffix(kind.element)}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name


def _llvm(builder: Any, name: str, *args: Any) -> Any:
    """Call an intrinsic whose result is like its first operand."""
    kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{_suffix(args[0].type)}")
    return builder.call(function, args)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, _ROW(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_ROW, lanes), None))


def _rows(builder: Any, row: Any, lanes: int) -> Any:
    return _splat(builder, builder.trunc(row, _ROW), lanes)


def _lane_numbers(lanes: int) -> Any:
    return ir.Constant(ir.VectorType(_ROW, lanes), list(range(lanes)))


def _vector_at(builder: Any, pointer: Any, start: Any, element: Any, lanes: int) -> Any:
    return builder.bitcast(builder.gep(pointer, [start]), ir.VectorType(element, lanes).as_pointer())


@functools.cache
def _can_compress() -> bool:
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]


def _lanes_for(builder: Any, mask: Any) -> Any:
    """The numbers of the bits that are set in a byte, from a table."""
    name, kind = "cwsrkit.set_bits", ir.ArrayType(_BYTE, 256 * _BYTE.width)
    if name not in builder.module.globals:
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
        lanes = np.argsort(1 - bits, axis=1, kind="stable").astype(np.uint8)
        cgutils.global_constant(builder, name, ir.Constant(kind, bytearray(lanes)))
    table = builder.bitcast(builder.module.globals[name], ir.VectorType(_BYTE, _BYTE.width).as_pointer())
    lanes = builder.load(builder.gep(table, [builder.zext(mask, _WORD)]), align=1)
    return builder.zext(lanes, ir.VectorType(_ROW, _BYTE.width))


def _append(builder: Any, found: Any, count: Any, rows: Any, kept: Any) -> Any:
    lanes = rows.type.count
    if not _can_compress() and lanes > _BYTE.width:
        for first in range(0, lanes, _BYTE.width):
            part = ir.Constant(ir.VectorType(_ROW, _BYTE.width), list(range(first, first + _BYTE.width)))
            count = _append(
                builder, found, count, *(builder.shuffle_vector(x, x, part) for x in (rows, kept))
            )
        return count
    mask = builder.bitcast(kept, ir.IntType(lanes))
    if _can_compress():
        packed = _llvm(builder, "experimental.vector.compress", rows, kept, rows)
    else:
        # LLVM would compress lane by lane, through memory. This it turns into one permutation.
        packed, order = rows, _lanes_for(builder, mask)
        for lane in map(_ROW, range(lanes)):
            row = builder.extract_element(rows, builder.extract_element(order, lane))
            packed = builder.insert_element(packed, row, lane)
    builder.store(packed, _vector_at(builder, found, count, _ROW, lanes), align=4)
    return builder.add(count, builder.ctpop(builder.zext(mask, _WORD)))


def _keep_present(
    builder: Any, found: Any, count: Any, heads: Any, start: Any, width: Any, skipped: Any
) -> Any:
    lanes = primitives.CELL_LANES
    rows = builder.load(_vector_at(builder, heads, start, _ROW, lanes), align=4)
    tests = [
        builder.icmp_signed("<", _lane_numbers(lanes), _rows(builder, width, lanes)),
        builder.icmp_signed(">=", rows, ir.Constant(rows.type, None)),
        builder.icmp_signed("!=", rows, _rows(builder, skipped, lanes)),
    ]
    return _append(builder, found, count, rows, functools.reduce(builder.and_, tests))


def _keep_close(
    builder: Any, found: Any, count: Any, xs: Any, ys: Any, start: Any, first: Any, skipped: Any, disc: Any
) -> Any:
    lanes = primitives.POINT_LANES
    x, y, squared_radius, width, height, per_width, per_height = (
        _splat(builder, part, lanes) for part in cgutils.unpack_tuple(builder, disc)
    )

    def squared_offset(positions: Any, centre: Any, length: Any, per_length: Any) -> Any:
        loaded = builder.load(_vector_at(builder, positions, start, _DOUBLE, lanes), align=8)
        distance = builder.fsub(loaded, centre)
        turns = _llvm(builder, "rint", builder.fmul(distance, per_length))
        offset = builder.fsub(distance, builder.fmul(length, turns))
        return builder.fmul(offset, offset)

    squared = builder.fadd(squared_offset(xs, x, width, per_width), squared_offset(ys, y, height, per_height))
    rows = builder.add(_rows(builder, start, lanes), _lane_numbers(lanes))
    tests = [
        builder.fcmp_ordered("<=", squared, squared_radius),
        builder.icmp_signed(">=", rows, _rows(builder, first, lanes)),
        builder.icmp_signed("!=", rows, _rows(builder, skipped, lanes)),
    ]
    return _append(builder, found, count, rows, functools.reduce(builder.and_, tests))


def _overflows(operation: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.extract_value(getattr(builder, f"{operation}_with_overflow")(a, b), 1)


def _quotient(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.udiv(builder.trunc(a, _ROW), builder.trunc(b, _ROW)), _WORD)


def _on_float(name: str, builder: Any, x: Any) -> Any:
    return _llvm(builder, name, x)


@type_callable(primitives.array)
def _array_type(_: Any) -> Any:
    return lambda table, place, dtype: types.CPointer(dtype.instance_type)


@lower_builtin(primitives.array, types.CPointer, types.Integer, types.Any)
def _array(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = builder.load(builder.gep(args[0], [builder.add(args[1], args[1])]))
    return builder.inttoptr(address, context.get_value_type(signature.return_type))


for _function, _operation in (
    (primitives.sum_overflows, "sadd"),
    (primitives.difference_overflows, "ssub"),
    (primitives.product_overflows, "smul"),
):
    _define(_function, types.boolean, [_WHOLE] * 2, functools.partial(_overflows, _operation))
for _rounding, _name in (
    (primitives.floor, "floor"),
    (primitives.nearest, "rint"),
    (primitives.root, "sqrt"),
):
    _define(_rounding, _REAL, [_REAL], functools.partial(_on_float, _name))
_define(primitives.quotient, _WHOLE, [_WHOLE] * 2, _quotient)
_define(primitives.truncated_remainder, _REAL, [_REAL] * 2, lambda builder, a, b: builder.frem(a, b))
_define(primitives.keep_present, _WHOLE, [_ROWS, _WHOLE, _ROWS, *[_WHOLE] * 3], _keep_present)
_define(
    primitives.keep_close,
    _WHOLE,
    [_ROWS, _WHOLE, _POSITIONS, _POSITIONS, *[_WHOLE] * 3, types.UniTuple(_REAL, 7)],
    _keep_close,
)


def _element(dtype: DType) -> Any:
    return _DOUBLE if dtype == FLOAT else _BIT if dtype == BOOL else ir.IntType(8 * dtype.itemsize)


def _convert(builder: Any, x: Any, source: DType, target: DType) -> Any:
    kind, is_unsigned = _element(target), source in (BOOL, WORD)
    if source == FLOAT:
        return builder.fptosi(x, kind)
    if target == FLOAT:
        return builder.uitofp(x, kind) if is_unsigned else builder.sitofp(x, kind)
    if kind.width < x.type.width:
        return builder.trunc(x, kind)
    return builder.zext(x, kind) if is_unsigned else builder.sext(x, kind)


def _primitive(builder: Any, node: Node, args: list[Any]) -> Any:
    op, dtype = node.op, node.args[0].dtype
    is_unsigned = dtype in (BOOL, WORD)
    compare = (
        builder.fcmp_ordered
        if dtype == FLOAT
        else builder.icmp_unsigned
        if is_unsigned
        else builder.icmp_signed
    )
    match op:
        case "call":
            return _inlined(node.attr, builder, *args)
        case "convert":
            return _convert(builder, args[0], dtype, node.dtype)
        case "bitcast":
            return builder.bitcast(args[0], _element(node.dtype))
        case "select":
            return builder.select(*args)
        case "min" | "max":
            return builder.select(compare("<" if op == "min" else ">", *args), *args)
        case "lt" | "le" | "eq":
            return compare({"lt": "<", "le": "<=", "eq": "=="}[op], *args)
        case "shr":
            return builder.lshr(*args) if is_unsigned else builder.ashr(*args)
        case _ if op in _FLOAT_INTRINSICS:
            return _llvm(builder, _FLOAT_INTRINSICS[op], *args)
    return getattr(builder, f"f{op}" if dtype == FLOAT else _METHODS.get(op, op))(*args)


def _inlined(routine: Routine, builder: Any, *args: Any) -> Any:
    values = dict(zip(routine.parameters, args, strict=True))
    for node in routine.nodes:
        if node.args:
            values[node] = _primitive(builder, node, [values[arg] for arg in node.args])
        elif node.op != "parameter":
            values[node] = ir.Constant(_element(node.dtype), node.attr.item())
    return values[routine.body]


@functools.cache
def define_formula(name: str) -> None:
    routine = formulas.routine_of(name)
    parameters = [from_dtype(parameter.dtype) for parameter in routine.parameters]
    result = from_dtype(routine.body.dtype)
    _define(formulas.function_of(name), result, parameters, functools.partial(_inlined, routine))
