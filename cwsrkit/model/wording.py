"""Expressions as text, in the form that users type them."""

from __future__ import annotations

from typing import Any

from cwsrkit.model.expression import Expr, subexpressions

_COMPARISON, _UNARY, _ATOM = 1, 7, 9
_PRECEDENCE = {
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], _COMPARISON),
    "|": 2,
    "^": 3,
    "&": 4,
    "+": 5,
    "-": 5,
    "**": 8,
    **dict.fromkeys(["*", "/", "//", "%"], 6),
}
# Shared subexpressions can make the full text exponentially long.
_LONGEST = 400

Text = tuple[str, int]


def _bracketed(text: Text, least: int) -> str:
    return text[0] if text[1] >= least else f"({text[0]})"


def _call(name: str, /, *parts: str, **options: object) -> Text:
    named = [f"{option}={value}" for option, value in options.items() if value is not None]
    return f"{name}({', '.join([*parts, *named])})", _ATOM


def _space_text(around: Any, parts: dict[str, str]) -> str:
    if around.space == "near":
        return _call(f"{around.of}.near", parts["x"], parts["y"], parts["radius"])[0]
    if around.space == "grid":
        options = {
            "radius": None if around.radius == 1 else around.radius,
            "diagonal": None if around.diagonal else False,
        }
        return _call(f"{around.of}.neighbors", **options)[0]
    return around.by + ".incoming" * (around.space == "in")


def _text(expr: Expr, args: list[Text]) -> Text:
    op, attr = expr.op, expr.attr
    plain = [text for text, _ in args]
    if op in _PRECEDENCE:
        level = _PRECEDENCE[op]
        left = _bracketed(args[0], level + (level == _COMPARISON or op == "**"))
        return f"{left} {op} {_bracketed(args[1], level + 1)}", level
    match op:
        case "value":
            return repr(attr), _UNARY if repr(attr).startswith("-") else _ATOM
        case "name" | "clock":
            return attr, _ATOM
        case "strength":
            return op, _ATOM
        case "id":
            return f"{attr}.id", _ATOM
        case "negative" | "~":
            return ("~" if op == "~" else "-") + _bracketed(args[0], _UNARY), _UNARY
        case "between" | "weight" | "astype":
            return _call(f"{_bracketed(args[0], _ATOM)}.{op}", *(plain[1:] or [attr]))
        case "index":
            return f"{_bracketed(args[0], _ATOM)}[{plain[1]}]", _ATOM
        case "none":
            return "None", _ATOM
        case "end":
            return f"{attr.of}.{attr.end}", _ATOM
        case "axis":
            return f"{attr.of}.{attr.statistic}", _ATOM
        case "placed":
            return f"its place in {attr.parent}", _ATOM
        case "path":
            return _call(f"{attr.of}.{attr.answer}", to=plain[0], cost=plain[1])
        case "shift":
            return _call(
                f"{_bracketed(args[0], _ATOM)}.shift",
                y=attr[0] or None,
                x=attr[1] or None,
                fill=None if plain[1] == "0" else plain[1],
            )
        case "around":
            parts = dict(zip(("value", "where", *attr.options), plain, strict=True))
            space = _space_text(attr, parts)
            shown = {
                role: parts.get(role) for role in ("where", "weights", "empty") if parts.get(role) != "True"
            }
            return _call(
                f"{space}.{attr.function}",
                *[plain[0]] * (plain[0] != "True"),
                **shown,
                of=parts.get("centre"),
            )
        case "numbers":
            return str(list(attr)), _ATOM
        case "parent":
            return f"{attr.of}.parent", _ATOM
        case "random":
            return f"{attr.of}.random()", _ATOM
        case "trend" | "deviation":
            return f"{attr.of}.{attr.statistic}{f'({attr.lag})' * (attr.statistic == 'lag')}", _ATOM
        case "happened":
            return _call(op, repr(attr.event), per=attr.per)
        case "fuse":
            half = len(plain) // 2
            weights = None if set(plain[half:]) == {"1"} else f"[{', '.join(plain[half:])}]"
            return _call(op, *plain[:half], weights=weights)
        case "draw":
            return _call(attr.distribution, *plain, per=attr.per, name=attr.name and repr(attr.name))
        case "aggregate":
            where = None if expr.args[1].attr is True else plain[1]
            options = dict(zip(attr.options, plain[2:], strict=True))
            options.pop("luck", None)
            return _call(attr.function, plain[0], by=options.pop("group", attr.by), where=where, **options)
    return _call(op, *plain)


def expression_text(root: Expr) -> str:
    texts: dict[Expr, Text] = {}
    for expr in subexpressions([root]):
        text, level = _text(expr, [texts[arg] for arg in expr.args])
        texts[expr] = (text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} ... {text[-80:]}"), level
    return texts[root][0]


def number_text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
