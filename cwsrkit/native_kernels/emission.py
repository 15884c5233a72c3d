"""A piece as an LLVM function: `i64 piece(operands, bases, tile, scratch)`, nonzero if the tick must halt."""

from __future__ import annotations

from cwsrkit.expr.blocks import LANES
from cwsrkit.native_kernels import movements
from cwsrkit.native_kernels.elementwise import elementwise
from cwsrkit.native_kernels.memory import LINE, SCRATCH, STRIDE
from cwsrkit.native_kernels.operations import Code
from cwsrkit.native_kernels.pieces import Instruction, Shape

_WRITERS = {
    "gather": movements.gather,
    "shift": movements.shift,
    "reduce": movements.reduce,
    "scatter": movements.scatter,
    "host": movements.host,
}


def _is_in_scratch(item: Instruction) -> bool:
    return item.op in ("load", "store") and item.attr == SCRATCH


def _width(shape: Shape, has_masks: bool) -> int:
    """Several vectors at a time share the cost of finding operands, as far as there are registers."""
    if shape.kind != "vector":
        return LANES if shape.kind == "reduce" else 1
    # A routine is one long chain, so it takes more rows at once to hide latency.
    if any(item.op == "call" for item in shape.instructions):
        return STRIDE
    widest = max(item.dtype.itemsize for item in shape.instructions)
    if widest == 1 and not any(item.op == "halt" or _is_in_scratch(item) for item in shape.instructions):
        # It may run a stride past its tile, where it writes what the next tile does.
        return 2 * STRIDE
    return STRIDE if has_masks else min(STRIDE, LINE // widest)


def function_text(name: str, shape: Shape, has_masks: bool, declarations: set[str]) -> str:
    """`has_masks` says that the processor has AVX-512, with its mask registers and its many wide vectors."""
    code = Code(_width(shape, has_masks), declarations, has_masks)
    _WRITERS.get(shape.kind, elementwise)(code, shape.instructions)
    body = "\n".join(code.lines)
    signature = f"i64 @{name}(ptr %operands, ptr %bases, ptr %tile, ptr %scratch)"
    return f"define {signature} nounwind {{\nentry:\n{body}\n}}"
