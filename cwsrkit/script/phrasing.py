"""Expressions and actions as WorldScript. Unlike the text in messages, it loses nothing."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, NamedTuple

from cwsrkit.expr.graph import postorder
from cwsrkit.model.actions import Action, AnyAction, Place, Spawn, Transfer
from cwsrkit.model.aggregates import roles
from cwsrkit.model.declarations import Catalogue, ScaleDeclaration
from cwsrkit.model.expression import Expr, subexpressions
from cwsrkit.model.neighbours import SETTINGS
from cwsrkit.script.literals import call_text, data_text, literal, name_text
from cwsrkit.script.operators import ARITHMETIC, COMPARISONS, is_number

_OR, _XOR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(10)
_BINARY = {
    "|": ("or", _OR),
    "^": ("xor", _XOR),
    "&": ("and", _AND),
    "**": ("**", _POWER),
    **{symbol: (symbol, _COMPARISON) for symbol in COMPARISONS},
    **{symbol: (symbol, _SUM) for symbol in "+-"},
    **{symbol: (symbol, _PRODUCT) for symbol in ("*", "/", "//", "%")},
}
# Beyond these a part is named with Let: one that is used again, and any other.
_LONGEST_REPEATED, _LONGEST, _DEEPEST = 40, 1000, 20


class Phrase(NamedTuple):
    """Writing one that `is_unique` twice would make two of something: a draw, or a search for neighbours."""

    text: str
    level: int = _ATOM
    depth: int = 0
    is_unique: bool = False


def is_value(expr: Expr | None, value: Any) -> bool:
    return expr is not None and expr.op == "value" and type(expr.attr) is type(value) and expr.attr == value


def _search(expr: Expr) -> tuple[Expr, ...] | None:
    """What tells one search for the entities nearby from another."""
    is_near = expr.op == "around" and expr.attr.space == "near"
    return tuple(roles(expr)[role] for role in SETTINGS) if is_near else None


class Phraser:
    """`lets` collects the lines that must come before the text that was last asked for."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.declared, self.lets = catalogue.declarations, list[str]()
        roots = [expr for item in self.declared.values() for expr in item.expressions()]
        everything = subexpressions(roots)
        self._uses = Counter(map(id, itertools.chain(roots, *(expr.args for expr in everything))))
        self._searches = Counter(tuple(map(id, found)) for found in map(_search, everything) if found)
        self._phrases: dict[Expr, Phrase] = {}
        self._search_names: dict[tuple[int, ...], str] = {}
        self._numbers: Counter[str] = Counter()

    def let(self, stem: str, text: str) -> str:
        self._numbers[stem] += 1
        while (name := f"{stem}{self._numbers[stem]}") in self.declared:
            self._numbers[stem] += 1
        self.lets.append(f"Let {name} = {text}")
        return name

    def text(self, root: Expr, least: int = _OR) -> str:
        for expr in postorder([root], lambda expr: () if expr in self._phrases else expr.args):
            if expr not in self._phrases:
                self._phrases[expr] = self._phrase(expr)
        text, level, *_ = self._phrases[root]
        return text if level >= least else f"({text})"

    def unless(self, expr: Expr | None, usual: Any = None) -> str | None:
        """Nothing for a setting that is absent, or has its usual value."""
        return None if expr is None or is_value(expr, usual) else self.text(expr)

    def strictly(self, expr: Expr, least: int = _OR) -> str:
        """For where a bare number would be taken as data, and not as an expression."""
        return f"constant({self.text(expr)})" if expr.op in ("value", "none") else self.text(expr, least)

    def _phrase(self, expr: Expr) -> Phrase:
        operands = [self._phrases[arg] for arg in expr.args]
        text, level = self._operation(expr) or (self._atom(expr), _ATOM)
        # A chain such as a + b + c is flat.
        depths = [
            part.depth + (place > 0 or part.level != level or level >= _SIGNED)
            for place, part in enumerate(operands)
        ]
        depth = max(depths, default=0)
        is_unique = expr.op == "draw" or bool(_search(expr)) or any(part.is_unique for part in operands)
        is_repeated = self._uses[id(expr)] > 1 and (is_unique or (operands and len(text) > _LONGEST_REPEATED))
        if is_repeated or (operands and len(text) > _LONGEST) or depth > _DEEPEST:
            return Phrase(self.let("draw" if expr.op in ("draw", "random") else "part", text))
        return Phrase(text, level, depth, is_unique)

    def _operation(self, expr: Expr) -> tuple[str, int] | None:
        if expr.op == "value":
            return literal(expr.attr), _SIGNED if literal(expr.attr).startswith("-") else _ATOM
        if expr.op == "negative":
            return f"-{self.strictly(expr.args[0], _POWER)}", _SIGNED
        if expr.op == "~":
            return f"not {self.text(expr.args[0], _SUM)}", _NOT
        if expr.op not in _BINARY:
            return None
        (left, right), (symbol, level) = expr.args, _BINARY[expr.op]
        # Or the reader would work the first out, and turn the second round.
        is_strict = (expr.op in ARITHMETIC and is_number(right.attr)) or expr.op in COMPARISONS
        first = (self.strictly if is_strict else self.text)(left, level + (level in (_COMPARISON, _POWER)))
        return f"{first} {symbol} {self.text(right, level + 1)}", level

    def field(self, name: str) -> str:
        scale, _, short = name.partition(".")
        declared = self.declared.get(scale)
        if not short or not isinstance(declared, ScaleDeclaration):
            return name_text(name)
        if short == "parent" or (declared.network and short in ("source", "target")):
            return f"{name_text(scale)}[{literal(short)}]"
        return f"{name_text(scale)}.{name_text(short)}"

    def _own(self, name: str, scale: str = "") -> str:
        """One of the kit's own values, which a declaration of the same name would hide."""
        is_hidden = (f"{scale}.{name}" if scale else name) in self.declared
        return f"{scale and name_text(scale) + '.'}{name}{'()' * is_hidden}"

    def _method(self, owner: Expr, name: str, /, *arguments: str, **options: Any) -> str:
        return call_text(f"{self.strictly(owner, _ATOM)}.{name}", *arguments, **options)

    def _atom(self, expr: Expr) -> str:
        op, attr, args = expr.op, expr.attr, expr.args
        texts = [self.text(arg) for arg in args]
        half = len(args) // 2
        match op:
            case "none":
                return op
            case "name":
                return self.field(attr)
            case "clock" | "strength":
                return self._own(attr or op)
            case "id":
                return self._own(op, attr)
            case "axis":
                return self._own(attr.statistic, attr.of)
            case "parent" | "end":
                return f"{name_text(attr.of)}.{getattr(attr, 'end', op)}"
            case "numbers":
                return data_text(attr)
            case "index":
                return f"{self.strictly(args[0], _ATOM)}[{texts[1]}]"
            case "between" | "weight" | "astype":
                return self._method(args[0], op, *(texts[1:] or [attr]))
            case "shift":
                y, x = (str(step) if step else None for step in attr)
                return self._method(args[0], op, y=y, x=x, fill=self.unless(args[1], 0))
            case "path":
                return call_text(
                    f"{name_text(attr.of)}.{attr.answer}", texts[0], cost=self.unless(args[1], 1.0)
                )
            case "deviation" if attr.statistic == "experience":
                return call_text("experience", literal(attr.of))
            case "trend" | "deviation":
                return f"{name_text(attr.of)}.{attr.statistic}" + f"({attr.lag})" * (attr.statistic == "lag")
            case "happened":
                return call_text(op, literal(attr.event), per=attr.per and name_text(attr.per))
            case "fuse":
                is_even = all(is_value(weight, 1) for weight in args[half:])
                return call_text(op, *texts[:half], weights=None if is_even else _listed(texts[half:]))
            case "random":
                return call_text(f"{name_text(attr.of)}.random", **_luck(args[0]))
            case "draw" if attr.distribution == "weighted_choice":
                return call_text("choice", _listed(texts[:half]), p=_listed(texts[half:]), **_luck(expr))
            case "draw":
                given = [_listed(texts)] if attr.distribution == "choice" else texts
                return call_text(attr.distribution, *given, **_luck(expr))
            case "aggregate":
                parts = roles(expr)
                by = self.unless(parts.get("group")) or (attr.by and self.field(attr.by))
                share = self.unless(parts.get("q"))
                return call_text(attr.function, texts[0], share, by=by, **self._refinements(parts))
            case "around":
                return self._around(expr)
        return call_text(op, *texts)

    def _refinements(self, parts: dict[str, Expr]) -> dict[str, str | None]:
        options = {role: self.unless(parts.get(role)) for role in ("weights", "empty")}
        return {"where": self.unless(parts["where"], True), **options}

    def _neighbours(self, expr: Expr) -> str:
        attr, scale, search = expr.attr, name_text(expr.attr.of), _search(expr)
        if attr.space == "grid":
            radius = None if attr.radius == 1 else str(attr.radius)
            return call_text(f"{scale}.neighbors", radius=radius, diagonal=None if attr.diagonal else "false")
        if search is None:
            return name_text(attr.by) + (".incoming" if attr.space == "in" else "")
        key, (x, y, radius, width, height) = tuple(map(id, search)), map(self.text, search)
        text = call_text(
            f"{scale}.near", x, y, radius, wrap=None if width == height == "0" else f"({width}, {height})"
        )
        if self._searches[key] > 1 and key not in self._search_names:
            self._search_names[key] = self.let("nearby", text)
        return self._search_names.get(key, text)

    def _around(self, expr: Expr) -> str:
        function, parts = expr.attr.function, roles(expr)
        value = self.unless(parts["value"], True if function in ("count", "random") else None)
        chosen = {"of": self.unless(parts.get("centre")), **(_luck(parts["turn"]) if "turn" in parts else {})}
        return call_text(f"{self._neighbours(expr)}.{function}", value, **self._refinements(parts), **chosen)

    def _place(self, place: Place) -> str:
        if place.via is None:
            return ".".join(map(name_text, place.field.split(".", 1)))
        return f"{self.field(place.field)}[{self.text(place.via)}]"

    def action(self, action: AnyAction) -> str:
        per = getattr(action, "per", None)
        per = per and name_text(per)
        if isinstance(action, Spawn):
            fields = [name_text(field.partition(".")[2]) for field in action.fields]
            values = [
                f"{field}={self.text(value)}" for field, value in zip(fields, action.values, strict=True)
            ]
            return call_text(f"{name_text(action.scale)}.spawn", self.unless(action.count, 1), *values)
        if isinstance(action, Transfer):
            ends = self._place(action.source), self._place(action.target)
            return call_text(
                "transfer",
                self.text(action.amount),
                *ends,
                partial="true" if action.partial else None,
                per=per,
            )
        if not isinstance(action, Action):
            is_removal = action.verb == "remove"
            return (
                f"{name_text(action.name)}.remove()"
                if is_removal
                else call_text(action.verb, literal(action.name))
            )
        place, value = self._place(action.place), action.value
        if action.verb == "set":
            return f"{place} = {self.text(value)}"
        if action.verb != "add":
            return call_text(
                f"{place}.{action.verb}", self.text(value), step=self.unless(action.step), per=per
            )
        if value.op == "value" and is_number(value.attr) and value.attr < 0:
            change = f"-= {literal(-value.attr)}"
        elif value.op == "negative" and self._uses[id(value)] == 1:
            change = f"-= {self.strictly(value.args[0])}"
        else:
            change = f"+= {self.text(value)}"
        return f"{place} {change}" + (f" per={per}" if per else "")


def _listed(texts: list[str]) -> str:
    return f"[{', '.join(texts)}]"


def _luck(draw: Expr) -> dict[str, str | None]:
    _, per, name = draw.attr
    return {"per": per and name_text(per), "name": None if name is None else literal(name)}
