"""Exponential, gamma, Poisson, binomial and weighted draws, by inversion.

The graph has no loops, so a rejection sampler would pay for all of its attempts at every draw. Instead a
small count sums a fixed number of probabilities, and a large count or a gamma is a polynomial in one normal
(see `quantiles`). The terms left out change the chance of any event by less than 1e-9.

Bounds only drop steps that cannot act, so a typed number and a parameter of that value draw alike.
Each function also returns where its parameters are invalid.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from cwsrkit.expr import maths, quantiles
from cwsrkit.expr.arithmetic import Checked
from cwsrkit.expr.bounds import LARGEST, Bounds
from cwsrkit.expr.graph import (
    FALSE,
    TRUE,
    Node,
    Routine,
    any_of,
    apply,
    at_least,
    at_most,
    const,
    convert,
    gather,
    is_number,
    literal,
    not_finite,
    routine,
    select,
    table,
)
from cwsrkit.expr.random import Luck
from cwsrkit.expr.types import FLOAT, INT, Array, domain_of

LARGEST_MEAN = 1e18
MOST_TRIALS = 2.0**53 - 1

# From this mean or shape on, a series of this order is within 6e-10 of its distribution in total variation.
LARGE_MEAN, COUNT_ORDER = 32.0, 10
LARGE_SHAPE, GAMMA_ORDER = 8, 14
# The chance that a small count runs out of steps.
_TAIL = 1e-12
# No normal made from 52 bits lies further out.
_MOST_DEVIATIONS = 8.5
# A list longer than this is searched in a table, if it holds only typed numbers.
_LONGEST_CHAIN = 16


def _kept(x: Node, low: float, high: float) -> Node:
    """`x` from `low` to `high`, even if it is NaN, so that invalid rows give the same bits on every route."""
    floor = literal(low, x.dtype)
    return at_most(apply("max", x, floor) if x.bounds.nan else at_least(x, floor), literal(high, x.dtype))


def _outside(x: Node, high: float) -> Node:
    return ~((x >= 0.0) & (x <= high))


def _log_unit(luck: Luck, stream: int) -> Node:
    # Half a step keeps the uniform off both 0 and 1.
    return maths.log(luck.unit(stream) + 2.0**-53)


def _polynomial(coefficients: Array, variables: Sequence[Node]) -> Node:
    """Horner's rule along each axis in turn, stepping over the powers that are absent."""
    if not variables:
        return const(float(coefficients), FLOAT)
    x, *others = variables
    powers = [power for power, part in enumerate(coefficients) if part.any()]

    def times(value: Node, power: int) -> Node:
        return times(value * (x * x), power - 2) if power > 1 else value * x if power else value

    result = _polynomial(coefficients[powers[-1]], others)
    for higher, lower in itertools.pairwise(reversed(powers)):
        result = times(result, higher - lower) + _polynomial(coefficients[lower], others)
    return times(result, powers[0])


@functools.cache
def deviation(distribution: str) -> Routine:
    """The distance from the mean, given a standard normal, the standard deviation and a binomial's 1 - 2p."""
    if distribution == "gamma":
        series = quantiles.gamma_series(GAMMA_ORDER)
    else:
        series = quantiles.count_series(COUNT_ORDER, poisson=distribution == "poisson")

    def body(normal: Node, sd: Node, lean: Node | None = None) -> Node:
        # With the normal outermost, the rest is scalar work wherever the parameters are scalars.
        terms = series.swapaxes(0, 1)
        if lean is None:
            return sd * _polynomial(terms[..., 0], [normal, 1.0 / sd])
        return sd * _polynomial(terms, [normal, 1.0 / sd, lean])

    return routine(f"{distribution} deviation", [FLOAT] * (3 if distribution == "binomial" else 2), body)


def _reach(mean: Bounds) -> Bounds:
    """Where a gamma or a count can fall, given that its variance is at most its mean."""
    return Bounds(
        max(0.0, mean.low - _MOST_DEVIATIONS * math.sqrt(mean.low)),
        min(LARGEST, mean.high + _MOST_DEVIATIONS * math.sqrt(mean.high) + _MOST_DEVIATIONS**2 / 3),
    )


def exponential(luck: Luck, mean: Node) -> Checked:
    return _kept(mean, 0.0, LARGEST) * at_least(-_log_unit(luck, 0), 0.0), _outside(mean, LARGEST)


def gamma(luck: Luck, shape: Node, scale: Node) -> Checked:
    """A small shape is raised by Stuart's (1962) identity: gamma(a) is gamma(a + 1) * uniform ** (1 / a)."""
    invalid = _outside(shape, LARGEST) | _outside(scale, LARGEST)
    # The least shape still draws 0, and leaves the logarithm finite.
    raised = shape = _kept(shape, 1e-300, LARGEST)
    logarithm = None
    for step in range(LARGE_SHAPE):
        is_small = shape < float(LARGE_SHAPE - step)
        if is_small is FALSE:
            break
        term = select(is_small, _log_unit(luck, 2 + step) / (shape + step), 0.0)
        logarithm = term if logarithm is None else logarithm + term
        raised = select(is_small, shape + (step + 1), raised)
    raised = at_least(raised, LARGE_SHAPE)
    large = raised + deviation("gamma")(luck.standard_normal(), apply("sqrt", raised))
    result = _kept(large, *_reach(raised.bounds)[:2])
    if logarithm is not None:
        result = result * maths.exp(logarithm)
    return result * _kept(scale, 0.0, LARGEST), invalid


def _steps(mean: float) -> int:
    """A count that a Poisson variable almost never exceeds. A binomial's tail is lighter still."""
    # The terms are compared with their own sum, since each library rounds exp its own way.
    terms = list(itertools.accumulate(range(1, 128), lambda term, k: term * mean / k, initial=1.0))
    allowed = _TAIL * math.fsum(terms)
    # Multiples of 4 let nearby means share their code.
    return next(count for count in range(4, 128, 4) if math.fsum(terms[count + 1 :]) < allowed)


@functools.cache
def _search(steps: int, has_odds: bool) -> Routine:
    """Inverts a distribution in which P(k) / P(k - 1) is `growth / k - odds`."""

    def body(unit: Node, first: Node, growth: Node, odds: Node | None = None) -> Node:
        # One value carries the search, because XLA takes several times longer to compile separate chains.
        # It is what is left of the uniform, in units of P(k). Once spent, it counts down the unused steps.
        left = unit / first
        for k in range(1, steps + 1):
            left = left - 1.0
            if odds is None:
                rescaled = left * ((1.0 / growth) * k)
            else:
                rescaled = left / at_least(growth * (1 / k) - odds, 1e-300)
            left = select(left < 0.0, apply("floor", left), rescaled)
        return convert(select(left < 0.0, left, 0.0), INT) + steps

    return routine(f"search of {steps}", [FLOAT] * (3 + has_odds), body)


def _small_count(luck: Luck, steps: int, log_of_none: Node, *ratio: Node) -> Node:
    search = _search(steps, len(ratio) > 1)
    return search(luck.unit(), maths.exp(log_of_none), *ratio, bounds=Bounds(0, steps))


def _large_count(luck: Luck, distribution: str, mean: Node, variance: Node, *lean: Node) -> Node:
    distance = deviation(distribution)(luck.standard_normal(), apply("sqrt", variance), *lean)
    # The whole part is added as an integer, since a huge float has no room for the distance's last digits.
    whole = apply("floor", mean)
    rest = apply("round", _kept((mean - whole) + distance, -LARGEST_MEAN, LARGEST_MEAN))
    low, high, _ = _reach(at_least(mean, LARGE_MEAN).bounds)
    return _kept(convert(whole, INT) + convert(rest, INT), math.floor(low), math.ceil(high))


def poisson(luck: Luck, mean: Node) -> Checked:
    invalid, mean = _outside(mean, LARGEST_MEAN), _kept(mean, 0.0, LARGEST_MEAN)
    is_small = mean < LARGE_MEAN
    count = _small_count(luck, _steps(min(mean.bounds.high, LARGE_MEAN)), -mean, mean)
    if is_small is not TRUE:
        count = select(is_small, count, _large_count(luck, "poisson", mean, mean))
    return count, invalid


def _log_of_rest(p: Node) -> Node:
    """log(1 - p), with Kahan's correction for what the subtraction rounds away."""
    rest = 1.0 - p
    return select(rest.eq(1.0), -p, maths.log(rest) * (p / (1.0 - rest)))


def binomial(luck: Luck, trials: Node, p: Node) -> Checked:
    """`trials` may be a float that is whole."""
    n = convert(trials, FLOAT)
    invalid = _outside(n, MOST_TRIALS) | _outside(p, 1.0)
    if trials.dtype == FLOAT:
        whole = literal(np.floor(n.attr), FLOAT) if is_number(n) else apply("floor", n)
        invalid = invalid | (whole < n)
    n, p = _kept(n, 0.0, MOST_TRIALS), _kept(p, 0.0, 1.0)
    # The rarer outcome is the one counted.
    is_common = p > 0.5
    rare = at_most(select(is_common, 1.0 - p, p), 0.5)
    mean, odds, most = n * rare, rare / (1.0 - rare), convert(n, INT)
    is_small = mean < LARGE_MEAN
    steps = min(_steps(min(mean.bounds.high, LARGE_MEAN)), max(1, int(most.bounds.high)))
    count = _small_count(luck, steps, n * _log_of_rest(rare), (n + 1.0) * odds, odds)
    if is_small is not TRUE:
        large = _large_count(luck, "binomial", mean, mean * (1.0 - rare), 1.0 - rare * 2.0)
        count = select(is_small, count, large)
    count = at_most(count, most)
    return select(is_common, at_least(most - count, 0), count), invalid


def _is_long_and_typed(nodes: Sequence[Node]) -> bool:
    return len(nodes) > _LONGEST_CHAIN and all(map(is_number, nodes))


def _table(values: Array) -> Node:
    return table(values, domain_of("#choice", len(values)))


def even_place(luck: Luck, count: int) -> Node:
    return convert(luck.unit() * literal(count, FLOAT), INT)


def weighted_place(luck: Luck, weights: Sequence[Node]) -> Checked:
    """A place in `weights`. The target is below the total, so a place of no weight is never drawn."""
    invalid, last = any_of(weight < 0.0 for weight in weights), len(weights) - 1
    place = const(0, INT)
    if _is_long_and_typed(weights):
        sums = list(itertools.accumulate(float(weight.attr) for weight in weights))
        total, ends = literal(sums[-1], FLOAT), _table(np.array(sums))
        target = luck.unit() * total
        for bit in reversed(range(last.bit_length())):
            place = select(gather(ends, place + (2**bit - 1)) <= target, place + 2**bit, place)
    else:
        *partial, total = itertools.accumulate(weights)
        target = luck.unit() * total
        for end in partial:
            place = place + convert(end <= target, INT)
    return at_most(place, last), invalid | (total <= 0.0) | not_finite(total)


def picked(place: Node, options: Sequence[Node]) -> Node:
    """`options[place]`."""
    if len(set(options)) == 1:
        return options[0]
    if _is_long_and_typed(options):
        return gather(_table(np.array([option.attr for option in options])), place)
    result = options[0]
    for number, option in enumerate(options[1:], 1):
        result = select(place.eq(number), option, result)
    return result
