"""Units as users spell them, and how two spellings compare.

The text is read here, and pint is asked only about single names: its own parser evaluates arithmetic, and
fails on a name that it does not know.
"""

from __future__ import annotations

import functools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

# Names with their exponents, in order of name. None stands for a unit that is not known for certain.
Unit = tuple[tuple[str, Fraction], ...]

LONGEST_TEXT = 100
LARGEST_EXPONENT = 12

_PURE = {"1", "dimensionless", "unitless", "fraction", "proportion", "ratio", "share", "probability"}
# A rate per tick is added as it stands, so these may or may not count.
_TICKS = {"tick", "ticks", "step", "steps"}
_SYNONYMS = {
    **dict.fromkeys(["people", "capita"], "person"),
    **dict.fromkeys(["€", "eur"], "euro"),
    **dict.fromkeys(["$", "usd"], "dollar"),
    "£": "gbp",
}
_NAME = r"[^\s\d*/^().,+-]+"
_POWER = r"(?:\^\(-?\d+(?:\.\d+)?\)|\^-?\d+(?:\.\d+)?|-?\d+)"
_WORD = re.compile(rf"({_NAME}|1$)({_POWER})?")
_TOKEN = re.compile(rf"\){_POWER}?|[*/(]|[^*/()]+(?:(?<=\^)\([^()]*\))?")


def product(factors: Iterable[tuple[Unit | None, Fraction | int]]) -> Unit | None:
    """Of units, each raised to a power."""
    exponents: dict[str, Fraction] = defaultdict(Fraction)
    for unit, power in factors:
        if unit is None:
            return None
        for name, exponent in unit:
            exponents[name] += exponent * power
    powers = exponents.values()
    if any(abs(power) > LARGEST_EXPONENT or power.denominator > LARGEST_EXPONENT for power in powers):
        return None
    return tuple(sorted((name, exponent) for name, exponent in exponents.items() if exponent))


def _named(name: str) -> Unit | None:
    return None if name.lower() in _TICKS else () if name.lower() in _PURE else ((name, Fraction(1)),)


def _exponent(text: str | None) -> Fraction:
    return Fraction(text.strip("^()")) if text else Fraction(1)


def _words(text: str, is_divisor: bool) -> Unit | None:
    """Words side by side are a product in "m s-1", but one name in "degrees Celsius"."""
    words = [found for word in text.split() if (found := _WORD.fullmatch(word))]
    if not words or len(words) < len(text.split()):
        return None
    if not any(word[2] for word in words):
        return _named(" ".join(text.split()))
    if len(words) > 1 and (is_divisor or not any("-" in word[0] or "^" in word[0] for word in words)):
        return None
    return product((_named(word[1]), _exponent(word[2])) for word in words)


def _quotient(tokens: list[str]) -> Unit | None:
    """Takes tokens from the front, up to a closing bracket."""
    factors: list[tuple[Unit | None, Fraction]] = []
    sign = 1
    while tokens:
        token = tokens.pop(0)
        if token == "(":
            inner = _quotient(tokens)
            if not tokens or not tokens[0].startswith(")"):
                return None
            factors.append((inner, sign * _exponent(tokens.pop(0)[1:])))
        else:
            factors.append((_words(token, sign < 0), Fraction(sign)))
        if not tokens or tokens[0].startswith(")"):
            return product(factors)
        operator = tokens.pop(0)
        # People disagree on what "J/kg*K" means.
        if operator != "/" and (operator != "*" or sign < 0):
            return None
        sign = -1 if operator == "/" else 1
    return None


@functools.lru_cache(1024)
def parsed(text: str) -> Unit | None:
    """None for text that has no one clear reading."""
    if len(text) > LONGEST_TEXT:
        return None
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"\s*(\*\*|\^)\s*", "^", re.sub("[·⋅×]", "*", text))
    text = re.sub(r"\bper\b(?! cent\b)", "/", text).strip()
    if len(text) > LONGEST_TEXT:
        return None
    tokens = [token for token in _TOKEN.findall(f"1{text}" if text[:1] == "/" else text) if token.strip()]
    unit = _quotient(tokens)
    return None if tokens else unit


def unit_text(unit: Unit) -> str:
    def side(sign: int) -> list[str]:
        powers = [(name, exponent * sign) for name, exponent in unit if exponent * sign > 0]
        return [name if power == 1 else f"{name}^{float(power):g}" for name, power in powers]

    return "/".join(["*".join(side(1)) or "1", *side(-1)]) if unit else "pure numbers"


class _Meaning(NamedTuple):
    """`size` and `zero` are in pint's base units. Only a temperature has a `zero` of its own."""

    dimensions: Unit
    size: float = 1.0
    zero: float = 0.0


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _pint_name(name: str) -> str | None:
    import pint

    # Case tells symbols apart, but not words.
    for spelling in (name, name.lower()) if len(name) > 3 else (name,):
        try:
            return str(_registry().get_name(spelling))
        except pint.PintError:
            continue
    return None


@functools.lru_cache(1024)
def _meaning(name: str) -> _Meaning | None:
    known = None if " " in name else _pint_name(name)
    if known is None:
        # "kg N" and "square metres" are some kind of known unit, but it is not clear which.
        if " " in name and any(map(_pint_name, name.split())):
            return None
        # Without its ending, a word is the same in the singular and the plural.
        own = name.casefold()
        own = _SYNONYMS.get(own) or re.sub("(?<=..)(ies|ie|y|es|e|s)$", "", own)
        return _Meaning(((own, Fraction(1)),))
    zero, one = (_registry().Quantity(x, _registry().UnitsContainer({known: 1})) for x in (0.0, 1.0))
    dimensions = tuple((base, Fraction(power)) for base, power in one.dimensionality.items())
    start, end = (float(x.to_root_units().magnitude) for x in (zero, one))
    is_logarithmic = start != 0 and dimensions != (("[temperature]", 1),)
    return None if is_logarithmic or not end > start else _Meaning(dimensions, end - start, start)


class Clash(NamedTuple):
    """x in the given unit is `x * factor + offset` in the wanted one. Unlike things have no factor."""

    factor: float | None = None
    offset: float = 0.0


def clash(wanted: Unit | None, given: Unit | None) -> Clash | None:
    """None unless they certainly differ. °C and K do not, since either may label a difference."""
    ratio = product([(given, 1), (wanted, -1)])
    if not ratio:
        return None
    meanings = [(meaning, power) for name, power in ratio if (meaning := _meaning(name))]
    dimensions = product((meaning.dimensions, power) for meaning, power in meanings)
    if len(meanings) < len(ratio) or dimensions is None:
        return None
    if dimensions:
        # A pure number can be a count of anything.
        is_count = not (wanted and given) and not any(base.startswith("[") for base, _ in dimensions)
        return None if is_count else Clash()
    decades = math.fsum(math.log10(meaning.size) * power for meaning, power in meanings)
    if abs(decades) < 1e-9:
        return None
    if abs(decades) > 300:
        return Clash()
    if all(unit and [power for _, power in unit] == [1] for unit in (wanted, given)):
        (target, _), (source, _) = sorted(meanings, key=lambda pair: pair[1])
        return Clash(10**decades, (source.zero - target.zero) / target.size)
    return Clash(10**decades)
