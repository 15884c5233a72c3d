"""Quantiles as polynomials in a standard normal: the expansion of Cornish and Fisher (1938).

A series is an array of coefficients, indexed by the powers of 1 / sd, of the normal, and of the lean
1 - 2p of a binomial. They are worked out with elementwise arithmetic in a fixed order, and so have the
same bits on every machine.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from cwsrkit.expr.types import Array


def _product(sparse: Array, other: Array) -> Array:
    result = np.zeros_like(other)
    orders, powers, leans = other.shape
    for i, j, k in np.argwhere(sparse).tolist():
        result[i:, j:, k:] += sparse[i, j, k] * other[: orders - i, : powers - j, : leans - k]
    return result


def _standard_quantile(cumulants: Array) -> Array:
    """Of a variable with mean 0, given as a series in t its cumulant generating function less t**2 / 2.

    The mean of the Hermite polynomial He(m) of the variable, over m!, is the coefficient of t**m in the
    exponential of that series. Adding c He(m - 1) of the normal to the quantile raises that mean by c,
    and changes the others only at higher orders, so each order can be solved from those below it.
    """
    orders, powers, leans = cumulants.shape
    wanted, term = cumulants.copy(), cumulants
    for count in range(2, orders):
        term = _product(cumulants, term) / count
        wanted += term
    hermite = np.eye(powers)
    for m in range(2, powers):
        hermite[m] = np.roll(hermite[m - 1], 1) - (m - 1) * hermite[m - 2]
    quantile = np.zeros((orders, 2 * orders + 1, leans))
    quantile[0, 1, 0] = 1
    for order in range(1, orders):
        known = quantile[: order + 1, : 2 * order + 3, : order + 1].copy()
        previous, present = np.zeros_like(known), known
        previous[0, 0, 0] = 1
        for m in range(2, order + 3):
            previous, present = present, (_product(known, present) - previous) / m
            missing = wanted[order, m, : order + 1].copy()
            for power in range(0, known.shape[1], 2):
                missing -= present[order, power] * float(math.prod(range(1, power, 2)))
            quantile[order, :powers, : order + 1] += hermite[m - 1, :, None] * missing
    return quantile


def gamma_series(order: int) -> Array:
    """(x - mean) / sd of a gamma variable with scale 1."""
    cumulants = np.zeros((order + 1, order + 3, 1))
    for j in range(3, order + 3):
        cumulants[j - 2, j] = 1 / j
    return _standard_quantile(cumulants)


def count_series(order: int, *, poisson: bool) -> Array:
    """(x - mean) / sd of the smooth variable that rounds to a binomial count, or to a Poisson one."""
    cumulants = np.zeros((order + 1, order + 3, 1 if poisson else order + 1))
    # A cumulant over the variance, by powers of the lean. The next cumulant is p (1 - p) d/dp of this one.
    ratio = [Fraction(1)]
    for j in range(3, order + 3):
        padded = [Fraction(0), *ratio, Fraction(0), Fraction(0)]
        ratio = [(padded[k] - padded[k + 2]) * (k + 1) / 2 for k in range(j - 1)]
        for k, coefficient in enumerate([Fraction(1)] if poisson else ratio):
            cumulants[j - 2, j, k] = coefficient / math.factorial(j)
    # Sheppard's corrections take away what rounding will add.
    bernoulli = [Fraction(1)]
    for j in range(1, order + 1):
        bernoulli.append(-sum(math.comb(j + 1, k) * bernoulli[k] for k in range(j)) / Fraction(j + 1))
        if j > 1:
            cumulants[j, j, 0] = -bernoulli[j] / (j * math.factorial(j))
    return _standard_quantile(cumulants)
