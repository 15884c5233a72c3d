"""The graph of primitives that every model is lowered to.

Nodes are interned, so equal work is one node and `is` compares structure. A node that its operands'
bounds already decide is never built.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cwsrkit.expr import bounds as interval
from cwsrkit.expr.bounds import LARGEST, SMALLEST, Bounds
from cwsrkit.expr.primitives import PRIMITIVES
from cwsrkit.expr.types import BOOL, BYTE, FLOAT, INDEX, INT, ONE, Array, Domain, DType


class Node:
    """One array of a tick. A Python number beside a node becomes a constant of the node's type."""

    __slots__ = ("__weakref__", "args", "attr", "bounds", "depth", "domain", "dtype", "op")
    op: str
    args: tuple[Node, ...]
    attr: Any
    dtype: DType
    domain: Domain
    bounds: Bounds
    depth: int

    def _peer(self, other: Node | float) -> Node:
        return other if isinstance(other, Node) else const(other, self.dtype)

    def __add__(self, other: Node | float) -> Node:
        return apply("add", self, self._peer(other))

    def __sub__(self, other: Node | float) -> Node:
        return apply("sub", self, self._peer(other))

    def __rsub__(self, other: float) -> Node:
        return apply("sub", self._peer(other), self)

    def __mul__(self, other: Node | float) -> Node:
        return apply("mul", self, self._peer(other))

    def __truediv__(self, other: Node | float) -> Node:
        return apply("div", self, self._peer(other))

    def __rtruediv__(self, other: float) -> Node:
        return apply("div", self._peer(other), self)

    def __neg__(self) -> Node:
        return apply("neg", self)

    def __abs__(self) -> Node:
        return apply("abs", self)

    def __lt__(self, other: Node | float) -> Node:
        return apply("lt", self, self._peer(other))

    def __le__(self, other: Node | float) -> Node:
        return apply("le", self, self._peer(other))

    def __gt__(self, other: Node | float) -> Node:
        return apply("lt", self._peer(other), self)

    def __ge__(self, other: Node | float) -> Node:
        return apply("le", self._peer(other), self)

    def eq(self, other: Node | float) -> Node:
        return apply("eq", self, self._peer(other))

    def __and__(self, other: Node | int) -> Node:
        other = self._peer(other)
        if self is FALSE or other is TRUE or self is other:
            return self
        return other if self is TRUE or other is FALSE else apply("and", self, other)

    def __or__(self, other: Node | int) -> Node:
        other = self._peer(other)
        if self is TRUE or other is FALSE or self is other:
            return self
        return other if self is FALSE or other is TRUE else apply("or", self, other)

    def __xor__(self, other: Node | int) -> Node:
        return apply("xor", self, self._peer(other))

    def __invert__(self) -> Node:
        if self is TRUE or self is FALSE:
            return FALSE if self is TRUE else TRUE
        return self.args[0] if self.op == "not" else apply("not", self)

    def __lshift__(self, count: int) -> Node:
        return apply("shl", self, self._peer(count))

    def __rshift__(self, count: int) -> Node:
        return apply("shr", self, self._peer(count))

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype} over {self.domain.name or 'one'}>"


_interned: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()


def make(op: str, args: tuple[Node, ...], attr: Any, dtype: DType, domain: Domain, bounds: Bounds) -> Node:
    # Operands enter the key by id: a key that held them would free a long chain one link per collection.
    identity = attr.tobytes() if isinstance(attr, np.generic) else attr
    key = (op, identity, dtype, domain, bounds, *map(id, args))
    node = _interned.get(key)
    if node is None:
        node = Node()
        node.op, node.args, node.attr = op, args, attr
        node.dtype, node.domain, node.bounds = dtype, domain, bounds
        node.depth = 1 + max([arg.depth for arg in args]) if args else 0
        _interned[key] = node
    return node


def _number(op: str, value: float, dtype: DType) -> Node:
    value = float(value) if dtype == FLOAT else int(value)
    if 0 < abs(value) < SMALLEST:
        value *= 0.0
    bounds = Bounds(value, value) if value == value else interval.ANYTHING
    return make(op, (), dtype.type(value), dtype, ONE, bounds)


def const(value: float, dtype: DType) -> Node:
    """A number that is part of a kernel's code."""
    return _number("const", value, dtype)


def literal(value: float, dtype: DType) -> Node:
    """A number that a kernel reads at run time, so models that differ only in numbers share code."""
    return _number("const" if dtype == BOOL else "literal", value, dtype)


TRUE = const(True, BOOL)
FALSE = const(False, BOOL)
TICK = make("tick", (), None, INT, ONE, Bounds(0, 2**62))


def is_number(node: Node) -> bool:
    return node.op in ("const", "literal")


def column(name: str, dtype: DType, domain: Domain, bounds: Bounds) -> Node:
    """An array of the committed state."""
    return make("column", (), name, dtype, domain, bounds)


@dataclass(frozen=True, eq=False)
class Table:
    """Data that belongs to the model and never changes."""

    values: Array
    ascending: bool = False


def table(values: Array, domain: Domain, ascending: bool = False, bounds: Bounds | None = None) -> Node:
    data = Table(np.ascontiguousarray(values).reshape(domain.shape), ascending)
    return make("table", (), data, values.dtype, domain, bounds or interval.of_array(values))


def row(domain: Domain) -> Node:
    return const(0, INT) if domain is ONE else make("row", (), None, INT, domain, Bounds(0, domain.size - 1))


def _shared_domain(args: Sequence[Node]) -> Domain:
    domain = ONE
    for arg in args:
        if arg.domain is not ONE:
            assert domain is ONE or domain == arg.domain, f"{domain} meets {arg.domain}"
            domain = arg.domain
    return domain


def _narrowed(*args: Node) -> tuple[Node, ...]:
    """A small integer is compared with a number in its own type, of which a vector holds more."""
    for place in (0, 1):
        wide, other = args[place], args[1 - place]
        if (
            wide.op == "convert"
            and wide.dtype == INT
            and wide.args[0].dtype in (BYTE, INDEX)
            and is_number(other)
        ):
            narrow = wide.args[0]
            if interval.fits(other.bounds, narrow.dtype):
                return (narrow, convert(other, narrow.dtype))[:: -1 if place else 1]
    return args


def apply(op: str, *args: Node) -> Node:
    primitive = PRIMITIVES[op]
    assert len(args) == 1 or args[-1].dtype == args[-2].dtype, f"{op} of {args}"
    dtype = BOOL if primitive.is_test else args[-1].dtype
    args = _narrowed(*args) if primitive.is_test else args
    if primitive.bounds is None:
        bounds = interval.widest(dtype)
    else:
        bounds = interval.settle(primitive.bounds(*[arg.bounds for arg in args]), dtype)
    if primitive.is_test and bounds.low == bounds.high:
        return TRUE if bounds.low else FALSE
    return make(op, args, None, dtype, _shared_domain(args), bounds)


def select(condition: Node, a: Node | float, b: Node | float) -> Node:
    like = a if isinstance(a, Node) else b
    assert isinstance(like, Node)
    a, b = like._peer(a), like._peer(b)
    if condition is TRUE or a is b:
        return a
    if condition is FALSE:
        return b
    if like.dtype == BOOL:
        return (condition & a) | (~condition & b)
    return apply("select", condition, a, b)


def at_most(x: Node, limit: Node | float) -> Node:
    """`x`, lowered to `limit`. A NaN in `x` is kept."""
    limit = x._peer(limit)
    return x if x.bounds.high <= limit.bounds.low else apply("min", limit, x)


def at_least(x: Node, limit: Node | float) -> Node:
    limit = x._peer(limit)
    return x if x.bounds.low >= limit.bounds.high else apply("max", limit, x)


def is_nan(x: Node) -> Node:
    return ~x.eq(x) if x.bounds.nan else FALSE


def not_finite(x: Node) -> Node:
    return FALSE if x.bounds.finite else ~(abs(x) <= LARGEST)


def any_of(tests: Iterable[Node]) -> Node:
    result = FALSE
    for test in tests:
        result = result | test
    return result


def convert(x: Node, dtype: DType) -> Node:
    """Change type by value. A float is truncated, and the caller makes sure that it fits."""
    if x.dtype == dtype:
        return x
    if dtype == BOOL:
        return ~x.eq(0)
    if is_number(x) and (dtype == FLOAT or interval.fits(x.bounds, dtype)):
        return _number(x.op, x.attr.item(), dtype)
    return make("convert", (x,), None, dtype, x.domain, interval.converted(x.bounds, dtype))


def bitcast(x: Node, dtype: DType) -> Node:
    return make("bitcast", (x,), None, dtype, x.domain, interval.widest(dtype))


def spread(x: Node, domain: Domain) -> Node:
    """`x` with a value in each row of `domain`."""
    return x if x.domain == domain else make("spread", (x,), None, x.dtype, domain, x.bounds)


def gather(source: Node, index: Node) -> Node:
    """`source[index]`. An index outside the source reads its nearest end."""
    if source.domain is ONE:
        return source
    return make("gather", (source, index), None, source.dtype, index.domain, source.bounds)


@dataclass(frozen=True, eq=False)
class Routine:
    """A named elementwise function, written once in primitives.

    A body that works on bits has no useful derivative, so `slope` gives the derivative with respect
    to the first parameter.
    """

    name: str
    parameters: tuple[Node, ...]
    body: Node
    slope: Node | None

    @functools.cached_property
    def nodes(self) -> list[Node]:
        return ordered([self.body])

    @functools.cached_property
    def length(self) -> int:
        return sum(1 for node in self.nodes if node.args)

    def __call__(self, *args: Node, bounds: Bounds | None = None) -> Node:
        dtype = self.body.dtype
        return make("call", args, self, dtype, _shared_domain(args), bounds or interval.widest(dtype))


def routine(
    name: str,
    dtypes: Sequence[DType],
    body: Callable[..., Node],
    slope: Callable[[Node, Node], Node] | None = None,
) -> Routine:
    """`slope` is given the first parameter and the result."""
    parameters = tuple(
        make("parameter", (), place, dtype, ONE, interval.widest(dtype)) for place, dtype in enumerate(dtypes)
    )
    result = body(*parameters)
    return Routine(name, parameters, result, slope(parameters[0], result) if slope else None)


def postorder[T](roots: Iterable[T], operands: Callable[[T], Iterable[T]]) -> list[T]:
    """Everything under `roots`, operands first. It does not recurse, since chains can be long."""
    order: list[T] = []
    seen: set[int] = set()
    for root in roots:
        if id(root) in seen:
            continue
        seen.add(id(root))
        stack = [(root, iter(operands(root)))]
        while stack:
            item, remaining = stack[-1]
            for operand in remaining:
                if id(operand) not in seen:
                    seen.add(id(operand))
                    stack.append((operand, iter(operands(operand))))
                    break
            else:
                order.append(item)
                stack.pop()
    return order


def deepest_first(node: Node) -> Sequence[Node]:
    """Visiting the longest chain first keeps few values alive at a time."""
    return sorted(node.args, key=lambda arg: -arg.depth) if node.depth > 1 else node.args


def ordered(roots: Iterable[Node]) -> list[Node]:
    return postorder(roots, deepest_first)
