"""Random numbers as a pure function of the seed, the draw's name, the tick and the entity's id.

The generator is Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011). It is applied
twice: to the tick, under the seed and the name, and then to the id, under that result.
"""

from __future__ import annotations

import functools
import hashlib
import math
from dataclasses import dataclass

from cwsrkit.expr import arithmetic, maths
from cwsrkit.expr.bounds import Bounds, widest
from cwsrkit.expr.graph import (
    Node,
    Routine,
    apply,
    at_least,
    at_most,
    bitcast,
    column,
    convert,
    literal,
    routine,
)
from cwsrkit.expr.types import FLOAT, INT, ONE, WORD

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA
_RESOLUTION = 2.0**-52

SEED = column("#seed", INT, ONE, widest(INT))


@functools.lru_cache(64)
def hashed(text: str) -> int:
    """64 signed bits that stand for a seed or a name."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little", signed=True)


def threefry(key: Node, counter: Node) -> Node:
    """Key, counter and result are each two words in an int64, the first word in the low half."""
    keys = [convert(key, WORD), convert(key >> 32, WORD)]
    keys.append(keys[0] ^ keys[1] ^ _PARITY)
    left, right = convert(counter, WORD) + keys[0], convert(counter >> 32, WORD) + keys[1]
    for turn in range(20):
        distance = _ROTATIONS[turn % 8]
        left = left + right
        right = ((right << distance) | (right >> (32 - distance))) ^ left
        if turn % 4 == 3:
            injection = turn // 4 + 1
            left, right = left + keys[injection % 3], right + (keys[(injection + 1) % 3] + injection)
    return convert(left, INT) | (convert(right, INT) << 32)


def _unit(key: Node, counter: Node) -> Node:
    fraction = threefry(key, counter) & (2**52 - 1)
    return bitcast(fraction | (1023 << 52), FLOAT) - 1.0


@functools.cache
def _routines() -> tuple[Routine, Routine]:
    return routine("threefry", [INT, INT], threefry), routine("unit", [INT, INT], _unit)


def mixed(key: Node, counter: Node) -> Node:
    """64 bits that depend on every bit of both."""
    return _routines()[0](key, counter)


def unit_of(key: Node, counter: Node) -> Node:
    """Uniform on [0, 1)."""
    return _routines()[1](key, counter, bounds=Bounds(0.0, 1 - _RESOLUTION))


@dataclass(frozen=True)
class Luck:
    """The random numbers of one draw at one tick."""

    name: str
    tick: Node
    ids: Node

    def unit(self, stream: int = 0) -> Node:
        """Uniform on [0, 1). Streams are independent of each other."""
        return unit_of(mixed(SEED ^ literal(hashed(f"{stream}:{self.name}"), INT), self.tick), self.ids)

    def uniform(self, low: Node, high: Node) -> Node:
        return low + (high - low) * self.unit()

    def standard_normal(self) -> Node:
        """By the Box-Muller transform."""
        radius = apply("sqrt", at_least(maths.log(1.0 - self.unit()) * -2.0, 0.0))
        return radius * maths.cos(self.unit(1) * (2 * math.pi))

    def integers(self, low: Node, high: Node) -> arithmetic.Checked:
        span, overflow = arithmetic.subtract(high, low)
        fault = overflow | (span <= 0) | (span > 2**52)
        span = at_most(at_least(span, 1), 2**52)
        return low + at_most(convert(self.unit() * convert(span, FLOAT), INT), span - 1), fault
