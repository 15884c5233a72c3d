"""The pieces that are one primitive which reads or writes across rows."""

from __future__ import annotations

from cwsrkit.expr.blocks import LANES, identity
from cwsrkit.expr.types import BOOL, INDEX, INT
from cwsrkit.native_kernels.frames import Frame, clamped, element_at, word
from cwsrkit.native_kernels.memory import PADDING, STRIDE
from cwsrkit.native_kernels.operations import Code, Operand, element, stored_element
from cwsrkit.native_kernels.pieces import Instruction


def gather(code: Code, instructions: tuple[Instruction, ...]) -> None:
    """A stride whose index does not change, as most do within a large group, is filled with one value."""
    frame, (source, index, result, _, order) = Frame(code), instructions
    is_ascending, is_safe = order.attr
    values, indices, results = (
        frame.array(item, place) for place, item in enumerate((source, index, result))
    )
    last, final_row = word(code, "%operands", 3), code.let(f"sub i64 {word(code, '%tile', 4)}, 1")

    def row_for(row: str) -> str:
        found = code.load(element_at(code, indices, index.dtype, row), index.dtype)
        return code.apply("convert", INT, [found]).text if is_safe else clamped(code, found, last)

    def is_constant(first: str, end: str) -> str:
        final = clamped(code, Operand(code.let(f"sub i64 {end}, 1"), INT), final_row)
        return code.let(f"icmp eq i64 {row_for(first)}, {row_for(final)}") if is_ascending else "false"

    whole = is_constant(frame.start, frame.stop)
    code.lines += ["br label %stride", "stride:", f"%i = phi i64 [{frame.start}, %entry], [%end, %strided]"]
    code.lines += [f"%end = add i64 %i, {STRIDE}", f"%probe = select i1 {whole}, i64 {frame.start}, i64 %i"]
    code.lines.append(
        f"br i1 {is_constant('%probe', code.let(f'add i64 %probe, {STRIDE}'))}, label %fill, label %each"
    )
    code.lines.append("fill:")
    shared, first = (
        element_at(code, values, source.dtype, row_for("%probe")),
        element_at(code, results, source.dtype, "%i"),
    )
    code.width = STRIDE
    code.store(first, code.read_scalar(shared, source.dtype))
    code.width = 1
    code.lines += ["br label %strided", "each:"]
    for lane in range(STRIDE):
        row, kind = code.let(f"add i64 %i, {lane}"), stored_element(source.dtype)
        value = code.let(f"load {kind}, ptr {element_at(code, values, source.dtype, row_for(row))}")
        code.lines.append(f"store {kind} {value}, ptr {element_at(code, results, source.dtype, row)}")
    code.lines += ["br label %strided", "strided:", f"%more = icmp slt i64 %end, {frame.stop}"]
    code.lines += ["br i1 %more, label %stride, label %done", "done:", "ret i64 0"]


def reduce(code: Code, instructions: tuple[Instruction, ...]) -> None:
    frame, (*arrays, fold) = Frame(code), instructions
    values, edges, results = (frame.array(item, place) for place, item in enumerate(arrays))
    first, end = word(code, "%tile", 2), word(code, "%tile", 3)
    dtype, vector = fold.dtype, code.type(fold.dtype)
    nothing, lanes = code.constant(identity(fold.attr, dtype), dtype), Operand("%lanes", dtype)
    code.lines += ["br label %block", "block:", f"%b = phi i64 [{first}, %entry], [%after, %tail]"]
    code.lines.append("%after = add i64 %b, 1")
    start, stop = word(code, edges, "%b"), word(code, edges, "%after")
    code.lines += ["br label %test", "test:", f"%i = phi i64 [{start}, %block], [%next, %whole]"]
    code.lines.append(f"%lanes = phi {vector} [{nothing.text}, %block], [%folded, %whole]")
    # Two vectors to a turn, so that most short blocks take no branch that depends on their length.
    firsts = "%i", code.let(f"add i64 %i, {LANES}")
    members = [code.load(element_at(code, values, dtype, row), dtype) for row in firsts]
    code.lines += [f"%next = add i64 %i, {2 * LANES}", f"%full = icmp slt i64 %next, {stop}"]
    code.lines += ["br i1 %full, label %whole, label %tail", "whole:"]
    folded = code.apply(fold.attr, dtype, [code.apply(fold.attr, dtype, [lanes, members[0]]), members[1]])
    code.lines += [f"%folded = bitcast {code.typed(folded)} to {vector}", "br label %test", "tail:"]
    total, left = lanes, code.splat(code.let(f"sub i64 {stop}, %i"), INT)
    for first_lane, part in zip((0, LANES), members, strict=True):
        places = Operand(f"<{', '.join(f'i64 {first_lane + lane}' for lane in range(LANES))}>", INT)
        total = code.apply(
            fold.attr,
            dtype,
            [total, code.apply("select", dtype, [code.apply("lt", BOOL, [places, left]), part, nothing])],
        )
    half = LANES // 2
    while half:
        turned = ", ".join(f"i32 {lane ^ half}" for lane in range(LANES))
        other = code.let(
            f"shufflevector {code.typed(total)}, {vector} poison, {code.lanes('i32')} <{turned}>"
        )
        total, half = code.apply(fold.attr, dtype, [total, Operand(other, dtype)]), half // 2
    result = code.let(f"extractelement {code.typed(total)}, i32 0")
    code.lines.append(f"store {element(dtype)} {result}, ptr {element_at(code, results, dtype, '%b')}")
    code.lines += [
        f"%more = icmp slt i64 %after, {end}",
        "br i1 %more, label %block, label %done",
        "done:",
        "ret i64 0",
    ]


def shift(code: Code, instructions: tuple[Instruction, ...]) -> None:
    """Copies the longest runs of cells that lie together in the source, or are all beyond its edge."""
    frame, (source, result) = Frame(code), instructions
    values, results, dtype = frame.array(source, 0), frame.array(result, 1), source.dtype
    rows, columns, down, right, wrap = (Operand(word(code, "%operands", place), INT) for place in range(2, 7))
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
    size, target = (
        of("mul", length, code.constant(dtype.itemsize, INT)),
        element_at(code, results, dtype, "%i"),
    )
    start = element_at(code, values, dtype, of("add", of("mul", from_y, columns), from_x).text)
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


def scatter(code: Code, instructions: tuple[Instruction, ...]) -> None:
    frame, (*arrays, fold) = Frame(code), instructions[:4]
    values, indices, results = (frame.array(item, place) for place, item in enumerate(arrays))
    rows, groups, dtype = word(code, "%operands", 3), word(code, "%operands", 4), fold.dtype
    code.lines += ["br label %clear", "clear:", "%g = phi i64 [0, %entry], [%g1, %clear]"]
    code.store(element_at(code, results, dtype, "%g"), code.constant(identity(fold.attr, dtype), dtype))
    code.lines += [
        "%g1 = add i64 %g, 1",
        f"%dirty = icmp slt i64 %g1, {groups}",
        "br i1 %dirty, label %clear, label %row",
    ]
    code.lines += ["row:", "%i = phi i64 [0, %clear], [%i1, %row]"]
    index = code.apply("convert", INT, [code.load(element_at(code, indices, INDEX, "%i"), INDEX)]).text
    # A dropped row lands in the padding, at a place that varies so that drops do not wait for each other.
    padding = code.let(f"add i64 {groups}, {code.let(f'and i64 %i, {PADDING - 1}')}")
    group = code.let(f"select i1 {code.let(f'icmp ult i64 {index}, {groups}')}, i64 {index}, i64 {padding}")
    total, member = (
        element_at(code, results, dtype, group),
        code.load(element_at(code, values, dtype, "%i"), dtype),
    )
    code.store(total, code.apply(fold.attr, dtype, [code.load(total, dtype), member]))
    code.lines += [
        "%i1 = add i64 %i, 1",
        f"%more = icmp slt i64 %i1, {rows}",
        "br i1 %more, label %row, label %done",
    ]
    code.lines += ["done:", "ret i64 0"]


def host(code: Code, instructions: tuple[Instruction, ...]) -> None:
    """Its operands are each array's place and length, and then the stage's address."""
    frame, count = Frame(code), len(instructions) - 1
    table = code.let(f"alloca i64, i64 {count}")
    for place, item in enumerate(instructions[:count]):
        entry = word(code, "%operands", place, "ptr") if item.op == "literal" else frame.array(item, place)
        code.lines.append(f"store ptr {entry}, ptr {element_at(code, table, INT, str(place))}")
    code.lines += [f"call void {word(code, '%operands', count, 'ptr')}(ptr {table})", "ret i64 0"]
