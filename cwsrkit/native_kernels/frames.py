"""What all pieces share: how they find their tile and their operands."""

from __future__ import annotations

from cwsrkit.expr.types import INT, DType
from cwsrkit.native_kernels.driver import WORDS
from cwsrkit.native_kernels.memory import LOCAL, RINGS, SCRATCH, SOURCE, TARGET
from cwsrkit.native_kernels.operations import Code, Operand, stored_element
from cwsrkit.native_kernels.pieces import Instruction
from cwsrkit.native_kernels.tiles import SWAPPED


def word(code: Code, pointer: str, place: int | str, kind: str = "i64") -> str:
    return code.let(f"load {kind}, ptr {code.let(f'getelementptr i64, ptr {pointer}, i64 {place}')}")


def element_at(code: Code, pointer: str, dtype: DType, row: str) -> str:
    return code.let(f"getelementptr {stored_element(dtype)}, ptr {pointer}, i64 {row}")


class Frame:
    """What every piece reads first. A scratch slot holds the rows of the tile, from its first."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.start, self.stop = word(code, "%tile", 0), word(code, "%tile", 1)
        self._back = code.let(f"sub i64 0, {self.start}")
        swapped = word(code, "%tile", SWAPPED)
        places = [
            code.let(f"xor i64 {base}, {swapped}") if base in (SOURCE, TARGET) else base
            for base in range(SCRATCH)
        ]
        self._bases = [*(word(code, "%bases", place, "ptr") for place in places), "%scratch"]

    def base(self, base: int, dtype: DType) -> str:
        return element_at(self.code, "%scratch", dtype, self._back) if base == SCRATCH else self._bases[base]

    def offset(self, pointer: str, operand: int) -> str:
        return self.code.let(f"getelementptr i8, ptr {pointer}, i64 {word(self.code, '%operands', operand)}")

    def slot(self, operand: int) -> str:
        """A ring's operands are its offset, the bytes in a slot, its slots and an age.

        What is older than the batch is read from the committed state, which spares copying it.
        """
        code = self.code
        length, slots, age = (word(code, "%operands", operand + place) for place in (1, 2, 3))
        then = code.let(f"sub i64 {word(code, self._bases[LOCAL], 0)}, {age}")
        is_old = code.let(f"icmp slt i64 {then}, {word(code, '%bases', WORDS['TICK'])}")
        old = word(code, "%bases", WORDS["OLD_RINGS"], "ptr")
        ring = self.offset(code.let(f"select i1 {is_old}, ptr {old}, ptr {self._bases[RINGS]}"), operand)
        index = code.let(f"urem i64 {code.let(f'add i64 {then}, {slots}')}, {slots}")
        return code.let(f"getelementptr i8, ptr {ring}, i64 {code.let(f'mul i64 {index}, {length}')}")

    def array(self, item: Instruction, operand: int) -> str:
        return self.offset(self.base(item.attr, item.dtype), operand)


def clamped(code: Code, index: Operand, last: str) -> str:
    wide = code.apply("max", INT, [code.apply("convert", INT, [index]), code.constant(0, INT)])
    return code.apply("min", INT, [wide, Operand(last, INT)]).text


def row_numbers(code: Code, first: str) -> Operand:
    lanes = Operand(f"<{', '.join(f'i64 {lane}' for lane in range(code.width))}>", INT)
    return code.apply("add", INT, [code.splat(first, INT), lanes])
