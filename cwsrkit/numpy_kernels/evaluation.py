"""Evaluates nodes on a state, one NumPy call at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cwsrkit.expr.blocks import fold_padded
from cwsrkit.expr.graph import Node, Routine, ordered
from cwsrkit.expr.irregular import scattered
from cwsrkit.expr.primitives import PRIMITIVES
from cwsrkit.expr.shifts import shift_array
from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.types import Array
from cwsrkit.host_kernels.calling import call
from cwsrkit.program.program import State

# A routine makes many passes over its operands, which is several times faster while they stay in cache.
_CHUNK = 16_384


@functools.cache
def _body(routine: Routine) -> Evaluation:
    return Evaluation([routine.body])


def _call(node: Node, *args: Any) -> Any:
    body = _body(node.attr)
    if node.domain.size <= _CHUNK:
        return _call_on(body, args)
    result = np.empty(node.domain.size, node.dtype)
    for start in range(0, len(result), _CHUNK):
        chunk = [arg[start : start + _CHUNK] if arg.ndim else arg for arg in args]
        result[start : start + _CHUNK] = _call_on(body, chunk)
    return result


def _call_on(body: Evaluation, args: Sequence[Any]) -> Any:
    return body.compute(lambda leaf: args[leaf.attr])[0]


def _push(ring: Array, tick: Any, value: Any) -> Array:
    ring = ring.copy()
    ring[tick % len(ring)] = value
    return ring


def _operation(node: Node) -> Callable[..., Any]:
    match node.op:
        case "convert":
            return lambda x: x.astype(node.dtype)
        case "bitcast":
            return lambda x: x.view(node.dtype)
        case "spread":
            return lambda x: np.full(node.domain.size, x)
        case "gather":
            return lambda source, index: source.take(index, mode="clip")
        case "reduce":
            fold, blocks = node.attr
            return lambda x: fold_padded(np, fold, x, blocks.padded).reshape(node.domain.shape)
        case "call":
            return functools.partial(_call, node)
        case "shift":
            return functools.partial(shift_array, np, node.attr)
        case "slot":
            return lambda ring, tick: ring[(tick - node.attr) % len(ring)]
        case "push":
            return _push
        case "scatter":
            return functools.partial(scattered, node.attr, node.domain.shape)
        case "host":
            return lambda *args: call(node.attr, args)
        case "part":
            return lambda outputs: outputs[node.attr]
        case "row":
            return lambda: np.arange(node.domain.size, dtype=node.dtype)
    return functools.partial(PRIMITIVES[node.op].apply, np)


class Evaluation:
    """A list of calls that computes `roots`, freeing each array after its last use."""

    def __init__(self, roots: Sequence[Node]) -> None:
        nodes = ordered(roots)
        slot = {node: place for place, node in enumerate(nodes)}
        last_user = {arg: node for node in nodes for arg in node.args}
        for root in roots:
            last_user.pop(root, None)
        self._roots = [slot[root] for root in roots]
        self._known: list[Any] = [None] * len(nodes)
        self._leaves: list[tuple[int, Node]] = []
        self._calls = []
        for place, node in enumerate(nodes):
            if node.op in ("const", "literal", "table"):
                self._known[place] = node.attr.values if node.op == "table" else node.attr
            elif node.op in ("column", "ring", "tick", "parameter"):
                self._leaves.append((place, node))
            else:
                spent = {arg for arg in node.args if last_user.get(arg) is node and arg.args}
                self._calls.append(
                    (place, _operation(node), [slot[a] for a in node.args], [slot[a] for a in spent])
                )

    def compute(self, leaf_value: Callable[[Node], Any]) -> list[Any]:
        values = self._known.copy()
        for place, leaf in self._leaves:
            values[place] = leaf_value(leaf)
        for place, operation, args, spent in self._calls:
            values[place] = operation(*[values[arg] for arg in args])
            for arg in spent:
                values[arg] = None
        return [values[root] for root in self._roots]

    def __call__(self, state: State) -> list[Array]:
        def leaf_value(leaf: Node) -> Any:
            # A NumPy scalar is several times faster to work with than an array of no dimensions.
            if leaf.op == "ring":
                return state.column(leaf.attr.name)
            return np.int64(state.tick) if leaf.op == "tick" else state.column(leaf.attr)[()]

        with FlushToZero(), np.errstate(all="ignore"):
            return [np.asarray(value) for value in self.compute(leaf_value)]


def evaluate(nodes: Sequence[Node], state: State) -> list[Array]:
    return Evaluation(nodes)(state)
