"""The pieces that work on each row by itself."""

from __future__ import annotations

import itertools

import numpy as np

from cwsrkit.expr.types import BOOL, INT
from cwsrkit.native_kernels.frames import Frame, clamped, element_at, row_numbers, word
from cwsrkit.native_kernels.operations import Code, Operand
from cwsrkit.native_kernels.pieces import Instruction

_RING_ACCESS, _RING_OPERANDS = ("slot", "push"), 4
_TAKES_OPERAND = ("load", "scalar", "literal", "store", "pick", "prefetch", "side", *_RING_ACCESS)
# With more scalars than this, reading each where it is used beats spilling it from a register.
_MOST_HOISTED = 8


def _real_lanes(code: Code, mask: Operand, left: str) -> str:
    """A bit for each true lane among the first `left`. The others are padding."""
    if code.width == 1:
        return code.let(f"zext i1 {mask.text} to i64")
    bits = code.let(f"zext i{code.width} {code.let(f'bitcast {code.typed(mask)} to i{code.width}')} to i64")
    width, code.width = code.width, 1
    count = clamped(code, Operand(left, INT), str(width))
    code.width = width
    padding = code.let(f"shl i64 -1, {count}")
    return code.let(f"and i64 {bits}, {code.let(f'xor i64 {padding}, -1')}")


def _along(code: Code, columns: str, step: int) -> str:
    """The column that is `step` on from the first lane's."""
    x = code.let(f"add i64 %x, {step}")
    return code.let(
        f"select i1 {code.let(f'icmp slt i64 {x}, {columns}')}, i64 {x}, i64 "
        f"{code.let(f'sub i64 {x}, {columns}')}"
    )


def _beyond_side(code: Code, columns: str, right: int) -> str:
    """The lanes whose source, `right` cells to their left, is past the side of the grid."""
    x, ones = _along(code, columns, max(-right, 0)), (1 << abs(right)) - 1
    halves = []
    for move, distance in (("lshr", x), ("shl", code.let(f"sub i64 {columns}, {x}"))):
        near, bits = code.let(f"icmp ult i64 {distance}, 64"), code.let(f"{move} i64 {ones}, {distance}")
        halves.append(code.let(f"select i1 {near}, i64 {bits}, i64 0"))
    bits = code.let(f"or i64 {', '.join(halves)}")
    bits = code.let(f"trunc i64 {bits} to i{code.width}") if code.width < 64 else bits
    return code.let(f"bitcast i{code.width} {bits} to {code.type(BOOL)}")


class _Body:
    """What is done to one vector of rows. Making it writes what can be done once, before the loop."""

    def __init__(self, code: Code, instructions: tuple[Instruction, ...]) -> None:
        self._code, self._instructions = code, instructions
        self.frame = frame = Frame(code)
        takers = [place for place, item in enumerate(instructions) if item.op in _TAKES_OPERAND]
        counts = [_RING_OPERANDS if instructions[place].op in _RING_ACCESS else 1 for place in takers]
        self._operand = dict(zip(takers, itertools.accumulate(counts, initial=0), strict=False))
        self._slots = {
            place: frame.slot(self._operand[place])
            for place in takers
            if instructions[place].op in _RING_ACCESS
        }
        scalars = [place for place in takers if instructions[place].op in ("scalar", "literal")]
        self._hoisted = (
            {place: self._scalar(place) for place in scalars} if len(scalars) <= _MOST_HOISTED else {}
        )
        self._size, self._length = word(code, "%tile", 4), code.let(f"sub i64 {frame.stop}, {frame.start}")
        self._row = "%i" if code.width > 1 else "0"
        self._rows: dict[tuple[int, int], str] = {}
        sides = [place for place in takers if instructions[place].op == "side"]
        self.steps_aside = list(dict.fromkeys(instructions[place].attr for place in sides))
        self.columns = word(code, "%operands", self._operand[sides[0]]) if sides else ""

    def _scalar(self, place: int) -> Operand:
        code, item, operand = self._code, self._instructions[place], self._operand[place]
        pointer = (
            element_at(code, "%operands", INT, str(operand))
            if item.op == "literal"
            else self.frame.array(item, operand)
        )
        return code.read_scalar(pointer, item.dtype)

    def _pointer(self, place: int) -> str:
        code, item = self._code, self._instructions[place]
        if place in self._slots:
            return element_at(code, self._slots[place], item.dtype, self._row)
        key = item.attr, item.dtype.itemsize
        if key not in self._rows:
            self._rows[key] = element_at(code, self.frame.base(item.attr, item.dtype), item.dtype, self._row)
        return self.frame.offset(self._rows[key], self._operand[place])

    def _value(self, place: int, args: list[Operand], beyond: dict[int, str]) -> Operand:
        code, item = self._code, self._instructions[place]
        match item.op:
            case "scalar" | "literal":
                return self._hoisted.get(place) or self._scalar(place)
            case "const":
                return code.constant(np.frombuffer(item.attr, item.dtype)[0], item.dtype)
            case "row":
                return row_numbers(code, "%i")
            case "load" | "slot":
                return code.load(self._pointer(place), item.dtype)
            case "side":
                return (
                    code.blend(beyond[item.attr], args[1] if args[1:] else None, args[0])
                    if beyond
                    else args[0]
                )
            case "pick":
                array, row = (
                    self.frame.array(item, self._operand[place]),
                    clamped(code, args[0], args[1].text),
                )
                return code.load(element_at(code, array, item.dtype, row), item.dtype)
            case "call":
                return code.inline(item.attr, args)
        return code.apply(item.op, item.dtype, args)

    def write(self, beyond: dict[int, str]) -> str:
        """Gives a bit for each row that halts. `beyond` has the lanes in which a shift leaves the grid."""
        code, values, halt = self._code, dict[int, Operand](), None
        self._rows = {}
        for place, item in enumerate(self._instructions):
            args = [values[arg] for arg in item.args]
            if item.op in ("store", "push"):
                code.store(self._pointer(place), args[0])
            elif item.op in ("prefetch", "prefetch slot"):
                here = self._pointer(place if item.op == "prefetch" else item.attr)
                code.prefetch(element_at(code, here, item.dtype, self._length), item.dtype)
            elif item.op == "halt":
                halt = args[0] if halt is None else code.apply("or", BOOL, [halt, args[0]])
            else:
                values[place] = self._value(place, args, beyond)
        return _real_lanes(code, halt, code.let(f"sub i64 {self._size}, {self._row}")) if halt else "0"


def _on_grid(code: Code, body: _Body) -> str:
    """Most vectors are far from both sides of the grid, and take a way with no masks."""
    margin = max(map(abs, body.steps_aside))
    room = code.let(f"sub i64 {body.columns}, {2 * margin + code.width}")
    is_clear = code.let(f"icmp ule i64 {code.let(f'sub i64 %x, {margin}')}, {room}")
    code.lines += [f"br i1 {is_clear}, label %clear, label %side", "clear:"]
    clear = body.write({})
    code.lines += ["br label %latch", "side:"]
    side = body.write({right: _beyond_side(code, body.columns, right) for right in body.steps_aside})
    code.lines += ["br label %latch", "latch:", f"%bits = phi i64 [{clear}, %clear], [{side}, %side]"]
    code.lines.append(f"%next_x = add i64 {_along(code, body.columns, code.width)}, 0")
    return "%bits"


def elementwise(code: Code, instructions: tuple[Instruction, ...]) -> None:
    body = _Body(code, instructions)
    if code.width == 1:
        code.lines.append(f"ret i64 {body.write({})}")
        return
    start, stop = body.frame.start, body.frame.stop
    first_x = code.let(f"urem i64 {start}, {body.columns}") if body.columns else None
    code.lines += ["br label %loop", "loop:", f"%i = phi i64 [{start}, %entry], [%next, %latch]"]
    code.lines.append("%halted = phi i64 [0, %entry], [%halt, %latch]")
    if first_x:
        code.lines.append(f"%x = phi i64 [{first_x}, %entry], [%next_x, %latch]")
        bits = _on_grid(code, body)
    else:
        bits = body.write({})
        code.lines += ["br label %latch", "latch:"]
    code.lines += [f"%halt = or i64 %halted, {bits}", f"%next = add i64 %i, {code.width}"]
    code.lines += [f"%more = icmp slt i64 %next, {stop}", "br i1 %more, label %loop, label %done"]
    code.lines += ["done:", "ret i64 %halt"]
