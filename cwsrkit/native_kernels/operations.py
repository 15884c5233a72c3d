"""The elementwise primitives in LLVM IR, at any vector width."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cwsrkit.expr.graph import Routine
from cwsrkit.expr.types import BOOL, BYTE, FLOAT, INT, WORD, DType
from cwsrkit.native_kernels.memory import LINE

_FLOAT_BINARY = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "rem": "frem"}
_FLOAT_INTRINSICS = {"abs": "fabs", "floor": "floor", "round": "rint", "sqrt": "sqrt"}
_LOGIC, _COMPARISONS = ("and", "or", "xor", "not"), ("lt", "le", "eq")


class Operand(NamedTuple):
    text: str
    dtype: DType


def element(dtype: DType) -> str:
    return "double" if dtype == FLOAT else "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


def stored_element(dtype: DType) -> str:
    return "i8" if dtype == BOOL else element(dtype)


def _is_unsigned(dtype: DType) -> bool:
    return dtype in (BOOL, WORD)


class Code:
    """The lines of one function, whose values have `width` lanes. A width of 1 means scalars."""

    def __init__(self, width: int, declarations: set[str], has_masks: bool = True) -> None:
        self.width, self._declarations, self._has_masks = width, declarations, has_masks
        self.lines: list[str] = []
        self._count = 0
        # The bytes that each bool was loaded from, which are 0 or 1 already.
        self._bytes: dict[str, str] = {}
        # Without mask registers: the bools that come from 64-bit lanes, and those lanes, if they are made.
        self._wide: dict[str, str | None] = {}

    def let(self, text: str) -> str:
        self._count += 1
        self.lines.append(f"%v{self._count} = {text}")
        return f"%v{self._count}"

    def lanes(self, scalar_type: str) -> str:
        return scalar_type if self.width == 1 else f"<{self.width} x {scalar_type}>"

    def type(self, dtype: DType) -> str:
        return self.lanes(element(dtype))

    def typed(self, value: Operand) -> str:
        return f"{self.type(value.dtype)} {value.text}"

    def constant(self, value: float, dtype: DType) -> Operand:
        text = f"0x{np.float64(value).view(np.uint64):016X}" if dtype == FLOAT else str(int(value))
        return Operand(text if self.width == 1 else f"splat ({element(dtype)} {text})", dtype)

    def splat(self, scalar: str, dtype: DType) -> Operand:
        if self.width == 1:
            return Operand(scalar, dtype)
        vector = self.type(dtype)
        first = self.let(f"insertelement {vector} poison, {element(dtype)} {scalar}, i32 0")
        return Operand(
            self.let(f"shufflevector {vector} {first}, {vector} poison, {self.lanes('i32')} zeroinitializer"),
            dtype,
        )

    def read_scalar(self, pointer: str, dtype: DType) -> Operand:
        scalar = self.let(f"load {stored_element(dtype)}, ptr {pointer}")
        return self.splat(self.let(f"icmp ne i8 {scalar}, 0") if dtype == BOOL else scalar, dtype)

    def _from_bytes(self, stored: str, dtype: DType) -> Operand:
        if dtype != BOOL:
            return Operand(stored, dtype)
        value = self.let(f"icmp ne {self.lanes('i8')} {stored}, zeroinitializer")
        self._bytes[value] = stored
        return Operand(value, dtype)

    def load(self, pointer: str, dtype: DType) -> Operand:
        return self._from_bytes(
            self.let(f"load {self.lanes(stored_element(dtype))}, ptr {pointer}, align {dtype.itemsize}"),
            dtype,
        )

    def blend(self, mask: str, a: Operand | None, b: Operand) -> Operand:
        """Of two values that were loaded, or of zero and one."""
        kind = self.lanes(stored_element(b.dtype))
        first, second = (self._bytes.get(x.text, x.text) if x else "zeroinitializer" for x in (a, b))
        return self._from_bytes(
            self.let(f"select {self.type(BOOL)} {mask}, {kind} {first}, {kind} {second}"), b.dtype
        )

    def store(self, pointer: str, value: Operand) -> None:
        kind = self.lanes(stored_element(value.dtype))
        text = self.let(f"zext {self.typed(value)} to {kind}") if value.dtype == BOOL else value.text
        self.lines.append(f"store {kind} {text}, ptr {pointer}, align {value.dtype.itemsize}")

    def memory_call(self, name: str, target: str, what: str, size: str) -> str:
        kind = what.split()[0]
        function = f"@llvm.{name}.p0{'.p0' * (kind == 'ptr')}.i64"
        self._declarations.add(f"declare void {function}(ptr, {kind}, i64, i1)")
        return f"call void {function}(ptr {target}, {what}, i64 {size}, i1 false)"

    def prefetch(self, pointer: str, dtype: DType) -> None:
        self._declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        for offset in range(0, self.width * dtype.itemsize, LINE):
            line = self.let(f"getelementptr i8, ptr {pointer}, i64 {offset}")
            self.lines.append(f"call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 2, i32 1)")

    def _intrinsic(self, name: str, x: Operand, *flags: str) -> str:
        kind, suffix = self.type(x.dtype), "f64" if x.dtype == FLOAT else element(x.dtype)
        function = f"@llvm.{name}.{suffix if self.width == 1 else f'v{self.width}{suffix}'}"
        self._declarations.add(f"declare {kind} {function}({', '.join([kind, *['i1'] * len(flags)])})")
        return self.let(f"call {kind} {function}({', '.join([self.typed(x), *flags])})")

    def _convert(self, x: Operand, dtype: DType) -> str:
        sign = "u" if _is_unsigned(x.dtype) else "s"
        if x.dtype == FLOAT:
            # Rows that lowering has ruled out, or that are padding, may not fit.
            return self.let(
                f"freeze {self.type(dtype)} {self.let(f'fptosi {self.typed(x)} to {self.type(dtype)}')}"
            )
        if dtype == BYTE and x.text in self._bytes:
            return self._bytes[x.text]
        if element(x.dtype) == element(dtype):
            return x.text
        widen = "zext" if sign == "u" else "sext"
        cast = f"{sign}itofp" if dtype == FLOAT else "trunc" if dtype.itemsize < x.dtype.itemsize else widen
        return self.let(f"{cast} {self.typed(x)} to {self.type(dtype)}")

    def _text(self, op: str, dtype: DType, args: Sequence[Operand]) -> str:
        a, b = args[0], args[-1]
        is_float, sign = a.dtype == FLOAT, "u" if _is_unsigned(a.dtype) else "s"
        match op:
            case "spread":
                return a.text
            case "convert":
                return self._convert(a, dtype)
            case "bitcast":
                return self.let(f"bitcast {self.typed(a)} to {self.type(dtype)}")
            case "select":
                return self.let(f"select {', '.join(map(self.typed, args))}")
            case "min" | "max":
                if is_float and not self._has_masks:
                    # Seeing a zero, LLVM would compare and mask, where one instruction will do.
                    a = Operand(self._intrinsic("arithmetic.fence", a), FLOAT)
                first = self.apply("lt", BOOL, [a, b] if op == "min" else [b, a])
                return self._text("select", dtype, [first, a, b])
            case "lt" | "le" | "eq":
                name = f"fcmp o{op}" if is_float else "icmp eq" if op == "eq" else f"icmp {sign}{op}"
            case "not":
                name, b = "xor", self.constant(-1, dtype)
            case "neg":
                return self.let(
                    f"fneg {self.typed(a)}"
                    if is_float
                    else f"sub {self.type(dtype)} zeroinitializer, {a.text}"
                )
            case "abs" if not is_float:
                return self._intrinsic("abs", a, "i1 false")
            case _ if op in _FLOAT_INTRINSICS:
                return self._intrinsic(_FLOAT_INTRINSICS[op], a)
            case _ if is_float:
                name = _FLOAT_BINARY[op]
            case "quot" | "rem":
                name, b = (
                    f"{sign}{'div' if op == 'quot' else op}",
                    self.apply("max", dtype, [b, self.constant(1, dtype)]),
                )
            case "shr":
                name = "lshr" if sign == "u" else "ashr"
            case _:
                name = op
        return self.let(f"{name} {self.typed(a)}, {b.text}")

    def _in_wide_lanes(self, x: Operand) -> Operand:
        """The fence keeps LLVM from packing them to combine them, and unpacking them again to select."""
        if not (lanes := self._wide.get(x.text)):
            extended = Operand(self.let(f"sext {self.typed(x)} to {self.type(INT)}"), INT)
            fenced = self._intrinsic("arithmetic.fence", self.apply("bitcast", FLOAT, [extended]))
            lanes = self._text("bitcast", INT, [Operand(fenced, FLOAT)])
        return Operand(lanes, INT)

    def apply(self, op: str, dtype: DType, args: Sequence[Operand]) -> Operand:
        if self._has_masks or self.width == 1 or dtype != BOOL:
            return Operand(self._text(op, dtype, args), dtype)
        if op in _LOGIC and any(arg.text in self._wide for arg in args):
            lanes = self.apply(op, INT, [self._in_wide_lanes(arg) for arg in args])
            text = self._text("lt", BOOL, [lanes, self.constant(0, INT)])
            self._wide[text] = lanes.text
            return Operand(text, BOOL)
        text = self._text(op, dtype, args)
        if op in _COMPARISONS and args[0].dtype.itemsize == 8:
            self._wide[text] = None
        return Operand(text, BOOL)

    def inline(self, routine: Routine, args: Sequence[Operand]) -> Operand:
        values = dict(zip(routine.parameters, args, strict=True))
        for node in routine.nodes:
            operands = [values[arg] for arg in node.args]
            if node.op == "call":
                values[node] = self.inline(node.attr, operands)
            elif node.op != "parameter":
                values[node] = (
                    self.apply(node.op, node.dtype, operands)
                    if operands
                    else self.constant(node.attr, node.dtype)
                )
        return values[routine.body]
