"""The kit's own maths and draws, as functions of scalars, so that a procedure's bits are a rule's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cwsrkit.expr import distributions, maths, random
from cwsrkit.expr.graph import Node, Routine, routine
from cwsrkit.expr.primitives import PRIMITIVES
from cwsrkit.expr.types import FLOAT, INT, DType

# A draw's key is the procedure's, changed by the draw's number times this, plus its stream.
STREAMS = 16


@dataclass(frozen=True)
class _KeyedLuck(random.Luck):
    """One draw of one visit. Its `tick` is a key that already holds the seed, the name and the tick."""

    def unit(self, stream: int = 0) -> Node:
        assert stream < STREAMS
        return random.unit_of(self.tick ^ stream, self.ids)


def _drawn(body: Callable[..., Node], *dtypes: DType) -> tuple[list[DType], Callable[..., Node]]:
    return [INT, INT, *dtypes], lambda key, ids, *rest: body(_KeyedLuck("", key, ids), *rest)


_DEFINITIONS: dict[str, tuple[list[DType], Callable[..., Node]]] = {
    **{name: ([FLOAT], getattr(maths, name)) for name in ("exp", "log", "sin", "cos", "tanh")},
    "power": ([FLOAT, FLOAT], maths.power),
    "mixed": ([INT, INT], random.mixed),
    "unit": _drawn(_KeyedLuck.unit),
    "normal": _drawn(_KeyedLuck.standard_normal),
    "exponential": _drawn(lambda *args: distributions.exponential(*args)[0], FLOAT),
    "gamma": _drawn(lambda *args: distributions.gamma(*args)[0], FLOAT, FLOAT),
    "poisson": _drawn(lambda *args: distributions.poisson(*args)[0], FLOAT),
    "binomial": _drawn(lambda *args: distributions.binomial(*args)[0], INT, FLOAT),
}


@functools.cache
def routine_of(name: str) -> Routine:
    return routine(name, *_DEFINITIONS[name])


def _evaluate(definition: Routine, args: list[Any]) -> Any:
    values = dict(zip(definition.parameters, args, strict=True))
    for node in definition.nodes:
        operands = [values[arg] for arg in node.args]
        if node.op == "call":
            values[node] = _evaluate(node.attr, operands)
        elif node.op == "convert":
            values[node] = operands[0].astype(node.dtype)
        elif node.op == "bitcast":
            values[node] = operands[0].view(node.dtype)
        elif node.op != "parameter":
            values[node] = PRIMITIVES[node.op].apply(np, *operands) if operands else node.attr
    return values[definition.body]


@functools.cache
def function_of(name: str) -> Callable[..., Any]:
    definition = routine_of(name)

    def function(*args: Any) -> Any:
        pairs = zip(definition.parameters, args, strict=True)
        return _evaluate(definition, [parameter.dtype.type(arg) for parameter, arg in pairs]).item()

    return function
