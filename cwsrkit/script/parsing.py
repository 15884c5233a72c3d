"""Tokens to statements, by the grammar."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer

from cwsrkit.script import words
from cwsrkit.script.scanning import tokens_of
from cwsrkit.script.source import DEEPEST_OPERATIONS, Mistake

# A token or a tree of them.
Node = Any

EXAMPLES = {
    "Model": "Model valley dt=1D start=2012-01-01",
    "Scale": "Scale towns level=meso size=20",
    "Field": "Field room.temperature = 12.0 range=0..40",
    "Derived": "Derived town.demand = mean(people.hunger, by=town)",
    "Input": 'Input basin.rain = "weather.csv" column=precipitation',
    "Ref": "Ref people.work to=firms",
    "Network": "Network contacts = [(0, 1), (1, 2)] nodes=people",
    "Param": "Param rate = 0.1 bounds=0..1",
    "Let": "Let lucky = chance(0.5)",
    "When": "When [heat] room.temperature < 20: room.temperature += 0.5",
    "Always": "Always [cool]: room.temperature -= 0.1",
    "Otherwise": "Otherwise: room.temperature -= 0.1",
    "Link": "Link people.hunger -> town.demand method=max",
    "Track": "Track [recent] room.temperature window=10",
    "Watch": "Watch [comfort] room.temperature target=20",
    "Converge": "Converge [comfort] room.temperature target=20",
    "Evolve": "Evolve rate minimize=comfort",
    "Invariant": "Invariant [solvent] people.money >= 0",
    "Sleep": "Sleep people when=towns.quiet",
}
# The rules of the grammar that hold operations, and are none.
_FRAMES = {"statement", "subject", "value", "options", "option", "actions", "action", "arguments"}
_MISSPELT = {"=<": "<=", "=>": ">=", "<>": "!=", "===": "==", "+=": "+=", "-=": "-="}
_STRAYS = {
    **dict.fromkeys(["EQUALS", "OPTION"], "To compare, write ==."),
    "DOTS": "A span such as 0..40 goes after range= or bounds=. To test one, write 0 <= x <= 40.",
    "UPDATE": "An action goes after a rule's colon.",
    "COMMA": "Actions are separated by ; or a new line, and a decimal has a point, as in 0.5.",
    "NOT": "A span is written 0..40, and a negation goes before its condition.",
}


@dataclass(frozen=True, eq=False)
class Statement:
    """`keyword [label] subject = value options: actions`, where the `joint` may also be an arrow."""

    keyword: str
    at: int
    label: Token | None
    subject: Node | None
    joint: Token | None
    value: Node | None
    options: tuple[Node, ...]
    actions: tuple[Node, ...] | None
    otherwise: tuple[Node, ...] = ()

    def misshapen(self, problem: str, node: Node | None = None) -> Mistake:
        at = self.at if node is None else start_of(node)
        return Mistake(at, f"{self.keyword} {problem}. Write it as: {EXAMPLES[self.keyword]}")


def kind_of(node: Node) -> str:
    return str(node.type if isinstance(node, Token) else node.data)


def start_of(node: Node) -> int:
    while isinstance(node, Tree):
        node = next(child for child in node.children if isinstance(child, Token) or child.children)
    return int(node.start_pos)


def path_of(node: Node | None) -> tuple[str, ...]:
    """The names of `a` or `a.b`, and none for anything else."""
    if node is not None and kind_of(node) == "attribute" and kind_of(node.children[0]) == "NAME":
        return tuple(token.value for token in node.children)
    return (node.value,) if node is not None and kind_of(node) == "NAME" else ()


class _Scanned(Lexer):
    def __init__(self, configuration: Any) -> None:
        pass

    def lex(self, tokens: Any) -> Any:  # type: ignore[override]
        return iter(tokens)


@functools.cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer=_Scanned)


def _advice(tokens: list[Token], place: int, opening: Token) -> str | None:
    """For the slips that people often make."""
    (earlier, before, token), after = (
        (tokens[place - back] for back in (2, 1, 0)),
        tokens[place + 1 : place + 2],
    )
    word = token[:40]
    if before + token in _MISSPELT:
        return f"Did you mean {_MISSPELT[before + token]}?"
    if token.type != "NAME":
        is_unjoined = token.type == "LITERAL" and earlier.type in ("DOT", "KEYWORD")
        return f"Did you mean = {word}?" if is_unjoined else _STRAYS.get(token.type)
    if word.casefold() in ("if", "else"):
        return "To choose a value, write where(condition, a, b)."
    if word.casefold() in ("in", "is"):
        return "To compare, write x == a, or x.isin([a, b])."
    if word.casefold() in words.OPTIONS and after[0].type in ("NAME", "LITERAL"):
        return f"Did you mean {word}={after[0][:40]}?"
    if opening.value == "When" and earlier is opening:
        return f"A rule's name goes in brackets. Did you mean [{before[:40]}]?"
    if (
        before.type == "LITERAL"
        and opening.value in ("Field", "Param")
        and after[0].type in ("_END", "OPTION")
    ):
        return f"Did you mean unit={word}?"
    return None


def _unexpected(tokens: list[Token], place: int, expected: set[str]) -> Mistake:
    token, before = tokens[place], tokens[place - 1][:40].strip()
    opening = next(item for item in tokens[place::-1] if item.type in ("KEYWORD", "_ACTION"))
    example = f"Write it as: {EXAMPLES.get(opening.value, 'room.temperature += 0.5')}"
    if "LITERAL" in expected and token.type in ("_END", "COLON", "OPTION", "RPAR", "COMMA", "_ACTION"):
        advice = "For a share, write 0.5 and not 50%." if before == "%" else example
        return Mistake(start_of(token), f"a value is missing after {before!r}. {advice}")
    shown = "the end of the line" if token.type == "_END" else repr(token[:40].strip())
    return Mistake(
        start_of(token), f"{shown} is not expected here. {_advice(tokens, place, opening) or example}"
    )


def _check_depth(statement: Node) -> None:
    pending = [(statement, 0)]
    while pending:
        node, depth = pending.pop()
        depth += node.data not in _FRAMES
        if depth > DEEPEST_OPERATIONS:
            raise Mistake(
                start_of(node), f"operations nest at most {DEEPEST_OPERATIONS} deep. Name a part with Let."
            )
        pending += [(child, depth) for child in node.children if isinstance(child, Tree)]


def _statement(tree: Node) -> Statement:
    _check_depth(tree)
    keyword, label, subject, value, options, *block = tree.children
    joint, given = value.children or (None, None)
    return Statement(
        keyword.value,
        keyword.start_pos,
        label=next(iter(label.children), None),
        subject=next(iter(subject.children), None),
        joint=joint,
        value=given,
        options=tuple(options.children),
        actions=tuple(block[0].children) if block else None,
    )


def statements_of(text: str) -> list[Statement]:
    """An Otherwise is joined to its rule."""
    tokens = tokens_of(text)
    try:
        tree = _parser().parse(tokens)  # type: ignore[arg-type]
    except UnexpectedToken as error:
        place = next((i for i, token in enumerate(tokens) if token is error.token), len(tokens) - 1)
        raise _unexpected(tokens, place, error.expected) from None
    statements: list[Statement] = []
    for statement in map(_statement, tree.children):
        if statement.keyword != "Otherwise":
            statements.append(statement)
            continue
        if not statements or statements[-1].keyword not in ("When", "Always") or statements[-1].otherwise:
            raise Mistake(statement.at, "an Otherwise goes straight after the actions of a rule, once.")
        if statement.subject is not None or statement.joint or statement.options or not statement.actions:
            raise statement.misshapen("takes only a colon and actions")
        statements[-1] = replace(statements[-1], otherwise=statement.actions)
    return statements
