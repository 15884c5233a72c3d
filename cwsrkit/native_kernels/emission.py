"""A piece as an LLVM function: `i64 piece(operands, bases, tile, scratch)`, nonzero if the tick must halt."""

from __future__ import annotations

import itertools

import numpy as np

from cwsrkit.expr.blocks import LANES, identity
from cwsrkit.expr.types import BOOL, INDEX, INT, DType
from cwsrkit.native_kernels.driver import WORDS
from cwsrkit.native_kernels.memory import LOCAL, PADDING, RINGS, SCRATCH, SOURCE, STRIDE, TARGET
from cwsrkit.native_kernels.operations import Code, Operand, element, stored_element
from cwsrkit.native_kernels.pieces import Instruction, Shape
from cwsrkit.native_kernels.tiles import SWAPPED

_RING_ACCESS, _RING_OPERANDS = ("slot", "push"), 4
_TAKES_OPERAND = ("load", "scalar", "literal", "store", "pick", "prefetch", "side", *_RING_ACCESS)
# With more scalars than this, reading each where it is used beats spilling it from a register.
_MOST_HOISTED = 8


def _word(code: Code, pointer: str, place: int | str, kind: str = "i64") -> str:
    return code.let(f"load {kind}, ptr {code.let(f'getelementptr i64, ptr {pointer}, i64 {place}')}")


def _at(code: Code, pointer: str, dtype: DType, row: str) -> str:
    return code.let(f"getelementptr {stored_element(dtype)}, ptr {pointer}, i64 {row}")


class _Frame:
    """What every piece reads first. A scratch slot holds the rows of the tile, from its first."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.start, self.stop = _word(code, "%tile", 0), _word(code, "%tile", 1)
        self._back = code.let(f"sub i64 0, {self.start}")
        swapped = _word(code, "%tile", SWAPPED)
        places = [
            code.let(f"xor i64 {base}, {swapped}") if base in (SOURCE, TARGET) else base
            for base in range(SCRATCH)
        ]
        self._bases = [*(_word(code, "%bases", place, "ptr") for place in places), "%scratch"]

    def base(self, base: int, dtype: DType) -> str:
        return _at(self.code, "%scratch", dtype, self._back) if base == SCRATCH else self._bases[base]

    def offset(self, pointer: str, operand: int) -> str:
        return self.code.let(f"getelementptr i8, ptr {pointer}, i64 {_word(self.code, '%operands', operand)}")

    def slot(self, operand: int) -> str:
        """A ring's operands are its offset, the bytes in a slot, its slots and an age.

        What is older than the batch is read from the committed state, which spares copying it.
        """
        code = self.code
        length, slots, age = (_word(code, "%operands", operand + place) for place in (1, 2, 3))
        then = code.let(f"sub i64 {_word(code, self._bases[LOCAL], 0)}, {age}")
        is_old = code.let(f"icmp slt i64 {then}, {_word(code, '%bases', WORDS['TICK'])}")
        old = _word(code, "%bases", WORDS["OLD_RINGS"], "ptr")
        ring = self.offset(code.let(f"select i1 {is_old}, ptr {old}, ptr {self._bases[RINGS]}"), operand)
        index = code.let(f"urem i64 {code.let(f'add i64 {then}, {slots}')}, {slots}")
        return code.let(f"getelementptr i8, ptr {ring}, i64 {code.let(f'mul i64 {index}, {length}')}")

    def array(self, item: Instruction, operand: int) -> str:
        return self.offset(self.base(item.attr, item.dtype), operand)


def _clamped(code: Code, index: Operand, last: str) -> str:
    wide = code.apply("max", INT, [code.apply("convert", INT, [index]), code.constant(0, INT)])
    return code.apply("min", INT, [wide, Operand(last, INT)]).text


def _real_lanes(code: Code, mask: Operand, left: str) -> str:
    """A bit for each true lane among the first `left`. The others are padding."""
    if code.width == 1:
        return code.let(f"zext i1 {mask.text} to i64")
    bits = code.let(f"zext i{code.width} {code.let(f'bitcast {code.typed(mask)} to i{code.width}')} to i64")
    width, code.width = code.width, 1
    count = _clamped(code, Operand(left, INT), str(width))
    code.width = width
    padding = code.let(f"shl i64 -1, {count}")
    return code.let(f"and i64 {bits}, {code.let(f'xor i64 {padding}, -1')}")


def _row_numbers(code: Code, first: str) -> Operand:
    lanes = Operand(f"<{', '.join(f'i64 {lane}' for lane in range(code.width))}>", INT)
    return code.apply("add", INT, [code.splat(first, INT), lanes])


def _along(code: Code, columns: str, step: int) -> str:
    """The column that is `step` on from the first lane's."""
    x = code.let(f"add i64 %x, {step}")
    return code.let(
        f"select i1 {code.let(f'icmp slt i64 {x}, {columns}')}, i64 {x}, i64 {code.let(f'sub i64 {x}, {columns}')}"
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


def _elementwise(code: Code, instructions: tuple[Instruction, ...]) -> None:
    frame = _Frame(code)
    takers = [place for place, item in enumerate(instructions) if item.op in _TAKES_OPERAND]
    counts = [_RING_OPERANDS if instructions[place].op in _RING_ACCESS else 1 for place in takers]
    operand = dict(zip(takers, itertools.accumulate(counts, initial=0), strict=False))
    slots = {place: frame.slot(operand[place]) for place in takers if instructions[place].op in _RING_ACCESS}

    def scalar(place: int) -> Operand:
        item = instructions[place]
        if item.op == "literal":
            return code.read_scalar(_at(code, "%operands", INT, str(operand[place])), item.dtype)
        return code.read_scalar(frame.array(item, operand[place]), item.dtype)

    scalars = [place for place in takers if instructions[place].op in ("scalar", "literal")]
    values = {place: scalar(place) for place in scalars} if len(scalars) <= _MOST_HOISTED else {}
    size, is_loop = _word(code, "%tile", 4), code.width > 1
    length = code.let(f"sub i64 {frame.stop}, {frame.start}")
    sides = [place for place in takers if instructions[place].op == "side"]
    columns = _word(code, "%operands", operand[sides[0]]) if sides else ""
    first_x = code.let(f"urem i64 {frame.start}, {columns}") if sides else "0"
    if is_loop:
        code.lines += ["br label %loop", "loop:", f"%i = phi i64 [{frame.start}, %entry], [%next, %loop]"]
        code.lines.append("%halted = phi i64 [0, %entry], [%halt, %loop]")
        code.lines += [f"%x = phi i64 [{first_x}, %entry], [%next_x, %loop]"] * bool(sides)
    beyond = {
        right: _beyond_side(code, columns, right)
        for right in dict.fromkeys(instructions[place].attr for place in sides)
    }
    rows: dict[tuple[int, int], str] = {}

    def row_of(place: int) -> str:
        item = instructions[place]
        if place in slots:
            return _at(code, slots[place], item.dtype, "%i" if is_loop else "0")
        key = item.attr, item.dtype.itemsize
        if key not in rows:
            rows[key] = _at(code, frame.base(item.attr, item.dtype), item.dtype, "%i" if is_loop else "0")
        return frame.offset(rows[key], operand[place])

    halt = None
    for place, item in enumerate(instructions):
        args = [values[arg] for arg in item.args]
        match item.op:
            case "scalar" | "literal":
                values[place] = values.get(place) or scalar(place)
            case "const":
                values[place] = code.constant(np.frombuffer(item.attr, item.dtype)[0], item.dtype)
            case "row":
                values[place] = _row_numbers(code, "%i")
            case "load" | "slot":
                values[place] = code.load(row_of(place), item.dtype)
            case "store" | "push":
                code.store(row_of(place), args[0])
            case "side":
                values[place] = code.blend(beyond[item.attr], args[1] if args[1:] else None, args[0])
            case "prefetch":
                code.prefetch(_at(code, row_of(place), item.dtype, length), item.dtype)
            case "prefetch slot":
                code.prefetch(_at(code, row_of(item.attr), item.dtype, length), item.dtype)
            case "pick":
                row = _clamped(code, args[0], args[1].text)
                values[place] = code.load(
                    _at(code, frame.array(item, operand[place]), item.dtype, row), item.dtype
                )
            case "halt":
                halt = args[0] if halt is None else code.apply("or", BOOL, [halt, args[0]])
            case "call":
                values[place] = code.inline(item.attr, args)
            case _:
                values[place] = code.apply(item.op, item.dtype, args)
    if not is_loop:
        code.lines.append(f"ret i64 {_real_lanes(code, halt, size) if halt else 0}")
        return
    bits = _real_lanes(code, halt, code.let(f"sub i64 {size}, %i")) if halt else "0"
    code.lines += [f"%halt = or i64 %halted, {bits}", f"%next = add i64 %i, {code.width}"]
    if sides:
        code.lines.append(f"%next_x = add i64 {_along(code, columns, code.width)}, 0")
    code.lines += [f"%more = icmp slt i64 %next, {frame.stop}", "br i1 %more, label %loop, label %done"]
    code.lines += ["done:", "ret i64 %halt"]


def _gather(code: Code, instructions: tuple[Instruction, ...]) -> None:
    """A stride whose index does not change, as most do within a large group, is filled with one value."""
    frame, (source, index, result, _, ascending) = _Frame(code), instructions
    values, indices, results = (
        frame.array(item, place) for place, item in enumerate((source, index, result))
    )
    last, final_row = _word(code, "%operands", 3), code.let(f"sub i64 {_word(code, '%tile', 4)}, 1")

    def row_for(row: str) -> str:
        return _clamped(code, code.load(_at(code, indices, index.dtype, row), index.dtype), last)

    def is_constant(first: str, end: str) -> str:
        final = _clamped(code, Operand(code.let(f"sub i64 {end}, 1"), INT), final_row)
        return code.let(f"icmp eq i64 {row_for(first)}, {row_for(final)}") if ascending.attr else "false"

    whole = is_constant(frame.start, frame.stop)
    code.lines += ["br label %stride", "stride:", f"%i = phi i64 [{frame.start}, %entry], [%end, %strided]"]
    code.lines += [f"%end = add i64 %i, {STRIDE}", f"%probe = select i1 {whole}, i64 {frame.start}, i64 %i"]
    code.lines.append(
        f"br i1 {is_constant('%probe', code.let(f'add i64 %probe, {STRIDE}'))}, label %fill, label %each"
    )
    code.lines.append("fill:")
    shared, first = _at(code, values, source.dtype, row_for("%probe")), _at(code, results, source.dtype, "%i")
    code.width = STRIDE
    code.store(first, code.read_scalar(shared, source.dtype))
    code.width = 1
    code.lines += ["br label %strided", "each:", "%j = phi i64 [%i, %stride], [%next, %each]"]
    value = code.load(_at(code, values, source.dtype, row_for("%j")), source.dtype)
    code.store(_at(code, results, source.dtype, "%j"), value)
    code.lines += ["%next = add i64 %j, 1", "%within = icmp slt i64 %next, %end"]
    code.lines += [
        "br i1 %within, label %each, label %strided",
        "strided:",
        f"%more = icmp slt i64 %end, {frame.stop}",
    ]
    code.lines += ["br i1 %more, label %stride, label %done", "done:", "ret i64 0"]


def _reduce(code: Code, instructions: tuple[Instruction, ...]) -> None:
    frame, (*arrays, fold) = _Frame(code), instructions
    values, edges, results = (frame.array(item, place) for place, item in enumerate(arrays))
    first, end = _word(code, "%tile", 2), _word(code, "%tile", 3)
    dtype, vector = fold.dtype, code.type(fold.dtype)
    nothing, lanes = code.constant(identity(fold.attr, dtype), dtype), Operand("%lanes", dtype)
    code.lines += ["br label %block", "block:", f"%b = phi i64 [{first}, %entry], [%after, %tail]"]
    code.lines.append("%after = add i64 %b, 1")
    start, stop = _word(code, edges, "%b"), _word(code, edges, "%after")
    code.lines += ["br label %test", "test:", f"%i = phi i64 [{start}, %block], [%next, %whole]"]
    code.lines.append(f"%lanes = phi {vector} [{nothing.text}, %block], [%folded, %whole]")
    members = code.load(_at(code, values, dtype, "%i"), dtype)
    code.lines += [f"%next = add i64 %i, {LANES}", f"%full = icmp slt i64 %next, {stop}"]
    code.lines += ["br i1 %full, label %whole, label %tail", "whole:"]
    code.lines.append(
        f"%folded = bitcast {code.typed(code.apply(fold.attr, dtype, [lanes, members]))} to {vector}"
    )
    code.lines += ["br label %test", "tail:"]
    inside = code.apply("lt", BOOL, [_row_numbers(code, "%i"), code.splat(stop, INT)])
    total = code.apply(fold.attr, dtype, [lanes, code.apply("select", dtype, [inside, members, nothing])])
    half = LANES // 2
    while half:
        turned = ", ".join(f"i32 {lane ^ half}" for lane in range(LANES))
        other = code.let(
            f"shufflevector {code.typed(total)}, {vector} poison, {code.lanes('i32')} <{turned}>"
        )
        total, half = code.apply(fold.attr, dtype, [total, Operand(other, dtype)]), half // 2
    result = code.let(f"extractelement {code.typed(total)}, i32 0")
    code.lines.append(f"store {element(dtype)} {result}, ptr {_at(code, results, dtype, '%b')}")
    code.lines += [
        f"%more = icmp slt i64 %after, {end}",
        "br i1 %more, label %block, label %done",
        "done:",
        "ret i64 0",
    ]


def _shift(code: Code, instructions: tuple[Instruction, ...]) -> None:
    """Copies the longest runs of cells that lie together in the source, or are all beyond its edge."""
    frame, (source, result) = _Frame(code), instructions
    values, results, dtype = frame.array(source, 0), frame.array(result, 1), source.dtype
    rows, columns, down, right, wrap = (
        Operand(_word(code, "%operands", place), INT) for place in range(2, 7)
    )
    zero, one = code.constant(0, INT), code.constant(1, INT)

    def of(op: str, *args: Operand) -> Operand:
        return code.apply(op, BOOL if op in ("lt", "le", "eq") else args[-1].dtype, args)

    def behind(place: Operand, step: Operand, length: Operand) -> Operand:
        moved = of("sub", place, step)
        return of(
            "select", of("and", of("lt", zero, wrap), of("lt", moved, zero)), of("add", moved, length), moved
        )

    end = of("min", Operand(frame.stop, INT), of("mul", rows, columns))
    top = of("quot", Operand(frame.start, INT), columns)
    left = of("sub", Operand(frame.start, INT), of("mul", top, columns))
    code.lines += ["br label %run", "run:", f"%i = phi i64 [{frame.start}, %entry], [%next, %ran]"]
    code.lines += [
        f"%y = phi i64 [{top.text}, %entry], [%y1, %ran]",
        f"%x = phi i64 [{left.text}, %entry], [%x1, %ran]",
    ]
    i, y, x = (Operand(name, INT) for name in ("%i", "%y", "%x"))
    from_y, from_x = behind(y, down, rows), behind(x, right, columns)
    to_edge = of(
        "select",
        of("lt", from_x, zero),
        of("neg", from_x),
        of("select", of("lt", from_x, columns), of("sub", columns, from_x), columns),
    )
    length = of("max", of("min", of("min", to_edge, of("sub", columns, x)), of("sub", end, i)), one)
    inside = of(
        "and",
        of("and", of("le", zero, from_y), of("lt", from_y, rows)),
        of("and", of("le", zero, from_x), of("lt", from_x, columns)),
    )
    size, target = of("mul", length, code.constant(dtype.itemsize, INT)), _at(code, results, dtype, "%i")
    start = _at(code, values, dtype, of("add", of("mul", from_y, columns), from_x).text)
    code.lines += [f"br i1 {inside.text}, label %copy, label %clear", "copy:"]
    code.lines += [code.memory_call("memcpy", target, f"ptr {start}", size.text), "br label %ran", "clear:"]
    code.lines += [code.memory_call("memset", target, "i8 0", size.text), "br label %ran", "ran:"]
    past = of("add", x, length)
    is_done = of("le", columns, past)
    code.lines += [
        f"%next = add i64 %i, {length.text}",
        f"%x1 = select i1 {is_done.text}, i64 0, i64 {past.text}",
    ]
    code.lines.append(f"%y1 = add i64 %y, {code.apply('convert', INT, [is_done]).text}")
    code.lines += [
        f"%more = icmp slt i64 %next, {end.text}",
        "br i1 %more, label %run, label %done",
        "done:",
        "ret i64 0",
    ]


def _scatter(code: Code, instructions: tuple[Instruction, ...]) -> None:
    frame, (*arrays, fold) = _Frame(code), instructions[:4]
    values, indices, results = (frame.array(item, place) for place, item in enumerate(arrays))
    rows, groups, dtype = _word(code, "%operands", 3), _word(code, "%operands", 4), fold.dtype
    code.lines += ["br label %clear", "clear:", "%g = phi i64 [0, %entry], [%g1, %clear]"]
    code.store(_at(code, results, dtype, "%g"), code.constant(identity(fold.attr, dtype), dtype))
    code.lines += [
        "%g1 = add i64 %g, 1",
        f"%dirty = icmp slt i64 %g1, {groups}",
        "br i1 %dirty, label %clear, label %row",
    ]
    code.lines += ["row:", "%i = phi i64 [0, %clear], [%i1, %row]"]
    index = code.apply("convert", INT, [code.load(_at(code, indices, INDEX, "%i"), INDEX)]).text
    # A dropped row lands in the padding, at a place that varies so that drops do not wait for each other.
    padding = code.let(f"add i64 {groups}, {code.let(f'and i64 %i, {PADDING - 1}')}")
    group = code.let(f"select i1 {code.let(f'icmp ult i64 {index}, {groups}')}, i64 {index}, i64 {padding}")
    total, member = _at(code, results, dtype, group), code.load(_at(code, values, dtype, "%i"), dtype)
    code.store(total, code.apply(fold.attr, dtype, [code.load(total, dtype), member]))
    code.lines += [
        "%i1 = add i64 %i, 1",
        f"%more = icmp slt i64 %i1, {rows}",
        "br i1 %more, label %row, label %done",
    ]
    code.lines += ["done:", "ret i64 0"]


def _host(code: Code, instructions: tuple[Instruction, ...]) -> None:
    """Its operands are each array's place and length, and then the stage's address."""
    frame, count = _Frame(code), len(instructions) - 1
    table = code.let(f"alloca i64, i64 {count}")
    for place, item in enumerate(instructions[:count]):
        word = _word(code, "%operands", place, "ptr") if item.op == "literal" else frame.array(item, place)
        code.lines.append(f"store ptr {word}, ptr {_at(code, table, INT, str(place))}")
    code.lines += [f"call void {_word(code, '%operands', count, 'ptr')}(ptr {table})", "ret i64 0"]


_WRITERS = {"gather": _gather, "shift": _shift, "reduce": _reduce, "scatter": _scatter, "host": _host}


def _is_in_scratch(item: Instruction) -> bool:
    return item.op in ("load", "store") and item.attr == SCRATCH


def function_text(name: str, shape: Shape, width: int, declarations: set[str]) -> str:
    """`width` suits the host. A routine is one long chain, so it takes more rows at once to hide latency."""
    if shape.kind == "vector" and any(item.op == "call" for item in shape.instructions):
        width = min(2 * width, STRIDE)
    elif all(
        item.dtype.itemsize == 1 and item.op != "halt" and not _is_in_scratch(item)
        for item in shape.instructions
    ):
        # It may run a stride past its tile, where it writes what the next tile does.
        width *= 2
    code = Code({"vector": width, "reduce": LANES}.get(shape.kind, 1), declarations)
    _WRITERS.get(shape.kind, _elementwise)(code, shape.instructions)
    body = "\n".join(code.lines)
    signature = f"i64 @{name}(ptr %operands, ptr %bases, ptr %tile, ptr %scratch)"
    return f"define {signature} nounwind {{\nentry:\n{body}\n}}"
