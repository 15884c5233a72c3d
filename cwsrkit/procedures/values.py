"""What an expression of a procedure stands for while it is being rewritten."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.types import INDEX
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, Kind, category

NOTHING = Kind("none", INDEX)
NUMBERS = (BOOL, INT, FLOAT)


class Value:
    noun = "function"


@dataclass(frozen=True, eq=False)
class Known(Value):
    """A Python object that is fixed when the procedure is declared."""

    value: Any

    @property
    def noun(self) -> str:  # type: ignore[override]
        return f"`{repr(self.value)[:60]}`"


@dataclass(frozen=True)
class Scalar(Value):
    """`code` is a constant, or a name that is assigned in one place. An entity is its row, and None is -1."""

    code: str
    kind: Kind
    may_be_none: bool = True

    @property
    def noun(self) -> str:  # type: ignore[override]
        if self.kind.target:
            return f"one of {self.kind.target}"
        nouns = {"float": "a float", "int": "an integer", "bool": "True or False", "none": "None"}
        return nouns.get(self.kind.name, "a string")


@dataclass(frozen=True)
class Group(Value):
    noun = "a tuple"
    items: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Series(Value):
    """A sequence. `item` writes the code that fetches from a valid place. Only a list has a `key`."""

    noun = "a sequence"
    count: str
    item: Callable[[str], Value]
    length: int | None = None
    key: Hashable | None = None


@dataclass(frozen=True, eq=False)
class Stream(Value):
    """A generator. `each` writes a loop around a body, which it leaves early once the code `stop` is true."""

    noun = "a generator"
    each: Callable[[Callable[[Value], None], str | None], None]


@dataclass(frozen=True, eq=False)
class Function(Value):
    """A lambda or a nested `def`. `call` writes its body in place."""

    call: Callable[[list[Value], dict[str, Value]], Value]


Shape = Kind | tuple["Shape", ...]


def constant(value: Any) -> Scalar | None:
    if value is None:
        return Scalar("-1", NOTHING)
    if isinstance(value, str):
        return Scalar("0", category((str(value),)))
    if isinstance(value, bool):
        return Scalar(repr(value), BOOL)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise ModelError(f"{value} does not fit in 64 bits. Write it as a float.")
        return Scalar(f"({int(value)})", INT)
    if isinstance(value, float):
        text = repr(float(value))
        return Scalar(
            f"({text if math.isfinite(value) else text.replace('inf', '_inf').replace('nan', '_nan')})", FLOAT
        )
    return None


def joined(a: Shape, b: Shape) -> Shape:
    """The shape that can hold both."""
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(joined, a, b))
    if isinstance(a, Kind) and isinstance(b, Kind):
        if a == b or (a.target and b is NOTHING):
            return a
        if b.target and a is NOTHING:
            return b
        if a in NUMBERS and b in NUMBERS:
            return max(a, b, key=NUMBERS.index)
        if a.values and b.values:
            return category(tuple(dict.fromkeys([*a.values, *b.values])))
    nouns = [
        Scalar("", shape).noun if isinstance(shape, Kind) else f"a tuple of {len(shape)}" for shape in (a, b)
    ]
    raise ModelError(
        f"this is {nouns[0]} in one case and {nouns[1]} in another. "
        "Keep to one kind: only an entity can be None."
    )


def code_as(value: Scalar, kind: Kind) -> str:
    """The caller has made sure that a number widens, or that an entity is of the right scale."""
    if kind.values:
        for text in value.kind.values:
            if text not in kind.values:
                raise ModelError(f"{text!r} is not one of the field's values. {suggest(text, kind.values)}")
        codes = tuple(map(kind.values.index, value.kind.values))
        if len(codes) == 1:
            return str(codes[0])
        return value.code if codes == tuple(range(len(codes))) else f"{codes}[{value.code}]"
    if kind is FLOAT and value.kind is not FLOAT:
        return f"_float({code_as(value, INT)})"
    return f"({value.code} + 0)" if kind is INT and value.kind is BOOL else value.code
