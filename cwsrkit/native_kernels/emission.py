"""A piece as an LLVM function: `i64 piece(operands, bases, tile, scratch)`, nonzero if the tick must halt."""

from __future__ import annotations

from cwsrkit.expr.blocks import LANES
from cwsrkit.native_kernels import movements
from cwsrkit.native_kernels.elementwise import elementwise
from cwsrkit.native_kernels.memory import SCRATCH, STRIDE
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
    _WRITERS.get(shape.kind, elementwise)(code, shape.instructions)
    body = "\n".join(code.lines)
    signature = f"i64 @{name}(ptr %operands, ptr %bases, ptr %tile, ptr %scratch)"
    return f"define {signature} nounwind {{\nentry:\n{body}\n}}"
