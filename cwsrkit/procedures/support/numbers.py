"""Python's arithmetic, where compiled and uncompiled code would otherwise differ."""

from __future__ import annotations

from cwsrkit.procedures.support.primitives import nearest, product_overflows, truncated_remainder


def modulo(a: float, b: float) -> float:
    size = abs(b)
    # Wrapping a position almost never needs the C library.
    if b > 0.0 and 0.0 <= a < size:
        return a
    # The C library can return a subnormal, which the comparison takes for zero.
    rest = truncated_remainder(a, b)
    if rest == 0.0:
        return 0.0 * b
    return rest + b if (rest < 0.0) != (b < 0.0) else rest


def floor_divide(a: float, b: float) -> float:
    rest = truncated_remainder(a, b)
    whole = nearest((a - rest) / b)
    return whole - 1.0 if rest != 0.0 and (rest < 0.0) != (b < 0.0) else whole


def whole_power(base: int, exponent: int) -> tuple[int, bool]:
    """The power, and whether it overflows."""
    result = 1
    while exponent > 0:
        if exponent & 1:
            if product_overflows(result, base):
                return 0, True
            result *= base
        exponent >>= 1
        if exponent > 0:
            if product_overflows(base, base):
                return 0, True
            base *= base
    return result, False


def range_length(start: int, stop: int, step: int) -> int:
    """The caller has made sure that the ends' difference, either way round, does not overflow."""
    if step > 0:
        return (stop - start - 1) // step + 1 if start < stop else 0
    return (stop - start + 1) // step + 1 if start > stop else 0
