"""Text to tokens. All that may differ between two files that read the same is settled here."""

from __future__ import annotations

import json
import re
from typing import Any

from lark import Token

from cwsrkit.script import words
from cwsrkit.script.source import DEEPEST_BRACKETS, MOST_CHARACTERS, MOST_STATEMENTS, MOST_TOKENS, Mistake

# One character for one, so that offsets hold in both texts. Quotes and backslashes are left alone, since
# inside a string they are its content.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "＂＇＼｀"}
_NARROW |= dict(zip(map(ord, "【】、。−×÷\u200b\ufeff"), map(ord, "[],.-*/  "), strict=True))
_WIDE = re.compile(f"[{''.join(map(chr, _NARROW))}]+")
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "「": "」", "＂": "＂", "＇": "＇"}
_QUOTED = "|".join(rf"{a}(?:[^{b}\\\n]|\\.)*+{b}" for a, b in _QUOTES.items())
# 且 and 或 need no spaces around them. The ranges are marks, without which many scripts cannot spell a word.
NAME = r"[^\W\d且或](?:[^\W且或]|[\u0300-\u036f\u0900-\u0eff])*+"
_TOKEN = re.compile(
    rf"""(?:[^\S\n]|\\[^\S\n]*\n|\#.*)*+(?:
        (?P<newline>\n(?:\s++|\#.*)*+|\Z) | (?P<quoted>{_QUOTED}) | (?P<name>{NAME})
        | (?P<number>(?:\d+(?:_\d+)*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?P<suffix>{NAME})?
        | (?P<symbol>\*\*|//|\.\.|->|&&|\|\||[-+*/<>=!]=|.)
    )""",
    re.X,
)
_ASSIGNS = re.compile(r"[^\S\n]*=(?!=)")
# What can follow a statement's keyword, and cannot follow a scale of the same name in an action.
_STATEMENT = re.compile(r"[^\S\n]+[\w\[]")
_ACTION = re.compile(r"[.\[(]|\s*[-+*/]?=")
_ARROW = re.compile(r"[^\S\n]*(?:->|→)")
_THOUSANDS = re.compile(r"(?<=\d),0\d")
_REVERSED = re.compile(r"=([-+])\s")
_JOINS = re.compile(r"(?:and|or|xor)\b|[且或&|]", re.I)
_WEIGHT = re.compile(r"\s*(?:weight|权重)\s*=(?!=)", re.I)
_LABEL = re.compile(rf"[^\S\n]*+({_QUOTED}|[^\]\n]*+)[^\S\n]*+\]")
_BARE = re.compile(rf"[^\S\n]*(?![{''.join(_QUOTES)}])([^\s#;,=]++)(?!=)")
# A flat list of plain data is one token, which makes long ones a hundred times faster to read.
_DATA = re.compile(r'\[(?:[-+\d.eE,\s]++|true|false|null|NaN|Infinity|"(?:[^"\\\n]|\\.)*+")*+\]')

_KINDS = (
    "AND and | OR or | XOR xor | NOT not | COMPARE < <= > >= == != | SIGN + - | TIMES * / // % | POWER ** | "
    "EQUALS = | UPDATE += -= *= /= | ARROW -> | DIRECTION ↑ ↓ | DOT . | DOTS .. | COMMA , | COLON : | "
    "LPAR ( | RPAR ) | LSQB [ | RSQB ] | BRACE { | RBRACE }"
)
_SYMBOLS = {symbol: kind for kind, *symbols in map(str.split, _KINDS.split("|")) for symbol in symbols}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERAND_ENDS = {"NAME", "LITERAL", "RPAR", "RSQB", "RBRACE", "DIRECTION"}
_CONTINUED = {"AND", "OR", "XOR"}
_LABELLED = {"Model", "When", "Always", "Track", "Watch", "Converge", "Invariant"}
_NAMELESS = {"Model", "When", "Always"}


def narrowed(text: str) -> str:
    return text if text.isascii() else _WIDE.sub(lambda found: found[0].translate(_NARROW), text)


def _unquoted(text: str, at: int) -> str:
    def escaped(found: re.Match[str]) -> str:
        if found[1] in _QUOTES.values():
            return found[1]
        try:
            return str(json.loads(f'"{found[0]}"'))
        except ValueError:
            raise Mistake(
                at + 1 + found.start(), f"{found[0]} means nothing in text. Write \\\\, or / in a path."
            ) from None

    return re.sub(r"\\(u[dD][89abAB]..\\u....|u....|.)", escaped, text[1:-1])


def _number(text: str, at: int) -> int | float:
    if set(text) & set(".eE"):
        return float(text)
    if len(text) > 40:
        raise Mistake(at, "this number does not fit in 64 bits. Write it as a float, such as 1e40.")
    return int(text)


def _opening_advice(word: str, is_action: bool) -> str:
    if word in ("//", "/", "-", "%"):
        return "A comment begins with #."
    if word.casefold() in ("if", "rule", "elif", "如果", "规则"):
        return f"Did you mean {'When' if word.isascii() else '当'!r}?"
    for keyword in words.STATEMENTS:
        if not keyword.isascii() and word.startswith(keyword):
            return f"Did you mean '{keyword} {word[len(keyword) : 40]}', with a space?"
    if is_action:
        return "If this is an action, indent it under a When line that ends with a colon."
    return words.likely(word, dict.fromkeys(words.STATEMENTS.values()), words.STATEMENTS)


class _Scanner:
    def __init__(self, text: str) -> None:
        self.original, self.text = text, narrowed(text)
        self.tokens: list[Token] = []
        self.brackets: list[tuple[str, int]] = []
        self.at = self.statements = self.indent = 0
        self.last, self.keyword, self.in_block = "_END", "", False

    def emit(self, kind: str, start: int, value: Any = None) -> None:
        token = Token(kind, self.original[start : self.at], start)
        token.value, self.last = value, kind
        self.tokens.append(token)
        if len(self.tokens) > MOST_TOKENS:
            raise Mistake(
                start, f"a script holds at most {MOST_TOKENS:,} words and signs. Move data to a table."
            )

    def scan(self) -> list[Token]:
        while found := _TOKEN.match(self.text, self.at):
            kind = "number" if found["number"] else str(found.lastgroup)
            start, self.at = found.start(kind), found.end()
            if kind == "newline":
                is_over = not found[kind]
                goes_on = self.last in _CONTINUED or _JOINS.match(self.text, self.at)
                if self.last != "_END" and not self.brackets and (is_over or not goes_on):
                    self.end_line(found.start())
                if is_over:
                    break
            elif self.last != "_END" or not self.begin_line(start):
                if self.last == "COLON" and not self.brackets:
                    self.emit("_ACTION", start)
                getattr(self, kind)(found, start)
        if self.brackets:
            bracket, start = self.brackets[-1]
            raise Mistake(start, f"this {bracket} is never closed. Add a {_CLOSERS[bracket]}.")
        return self.tokens

    def begin_line(self, start: int) -> bool:
        """True if the line's first word opens a statement. A line under a colon is an action."""
        word = self.text[start : self.at]
        margin = self.text[self.text.rfind("\n", 0, start) + 1 : start]
        keyword, indent = words.STATEMENTS.get(word.casefold()), len(margin.expandtabs(4))
        is_otherwise = keyword == "Otherwise" and self.text[self.at : self.at + 9].lstrip().startswith(":")
        if self.in_block and indent > self.indent and not is_otherwise:
            if keyword and _STATEMENT.match(self.text, self.at):
                raise Mistake(
                    start, f"statements do not nest. Unindent this {word}, and join conditions with and."
                )
            self.emit("_ACTION", start)
            return False
        if keyword is None:
            advice = _opening_advice(word, is_action=bool(_ACTION.match(self.text, self.at)))
            raise Mistake(start, f"no statement begins with {word[:40]!r}. {advice}")
        self.statements += 1
        if self.statements > MOST_STATEMENTS:
            raise Mistake(start, f"a script holds at most {MOST_STATEMENTS:,} statements. Use fewer.")
        self.keyword, self.in_block = keyword, False
        self.indent = min(indent, self.indent) if is_otherwise else indent
        self.emit("KEYWORD", start, keyword)
        return True

    def end_line(self, at: int) -> None:
        if self.keyword in ("When", "Always", "Otherwise") and not self.in_block:
            raise Mistake(
                at, f"a colon is missing. End the {self.keyword} line with one, before its actions."
            )
        self.emit("_END", at)

    def quoted(self, found: re.Match[str], start: int) -> None:
        text = _unquoted(self.original[start : self.at], start)
        if self.text[start] == "`":
            self.word(text, start)
        else:
            self.emit("LITERAL", start, text)

    def number(self, found: re.Match[str], start: int) -> None:
        number, suffix = _number(found["number"], start), found["suffix"]
        if _THOUSANDS.match(self.text, start - 1):
            raise Mistake(start - 1, "a comma cannot be part of a number. Write 1000 or 1_000, and 1.05.")
        if suffix and suffix.casefold() not in words.DURATIONS:
            raise Mistake(
                found.start("suffix"),
                f"a number runs into {suffix[:40]!r}. Put * between them to multiply, or give a unit "
                "with unit=. A duration is written 3D, 6h or 30min.",
            )
        self.emit("LITERAL", start, f"{number}{words.english(suffix, words.DURATIONS)}" if suffix else number)

    def name(self, found: re.Match[str], start: int) -> None:
        word = found["name"].casefold()
        if self.last == "DOT" or (self.brackets and _ASSIGNS.match(self.text, self.at)):
            self.word(found["name"], start)
        elif word in words.OPERATORS:
            self.emit(_SYMBOLS[words.OPERATORS[word]], start, words.OPERATORS[word])
        elif word in words.CONSTANTS:
            self.emit("LITERAL", start, words.CONSTANTS[word])
        elif word in words.ARROWS and self.last in _OPERAND_ENDS and (arrow := self.take(_ARROW)):
            self.emit("ARROW", arrow.start(), words.ARROWS[word])
        else:
            self.word(found["name"], start)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found

    def word(self, name: str, start: int) -> None:
        is_subject = self.last == "KEYWORD" and self.keyword not in _NAMELESS
        if is_subject or self.last in ("DOT", "_ACTION") or not self.take(_ASSIGNS):
            self.emit("NAME", start, name)
            return
        if self.last == "COMMA" and not self.brackets:
            self.tokens.pop()
        self.emit("OPTION", start, name)
        # m/s and 2012-01-31 are not arithmetic.
        is_text = not self.brackets and words.english(name, words.OPTIONS) in ("unit", "start")
        if is_text and (bare := self.take(_BARE)):
            self.emit("LITERAL", bare.start(1), bare[1])

    def symbol(self, found: re.Match[str], start: int) -> None:
        symbol = words.OPERATORS.get(found["symbol"], found["symbol"])
        if symbol == ";" and self.in_block and not self.brackets:
            if _TOKEN.match(self.text, self.at).lastgroup != "newline":  # type: ignore[union-attr]
                self.emit("_ACTION", start)
        elif symbol == ".." and self.text.startswith(".", self.at):
            raise Mistake(start, "0...5 could end at 5 or at .5. Write two dots: 0..5, or 0..0.5.")
        elif self.in_block and (turned := _REVERSED.match(self.text, start)):
            raise Mistake(start, f"this would set the field. Did you mean {turned[1]}=?")
        elif symbol in _QUOTES:
            raise Mistake(
                start, f"this text is never closed. End it with {_QUOTES[symbol]} on the same line."
            )
        elif symbol not in _SYMBOLS:
            if symbol in "°℃" and self.last == "LITERAL":
                raise Mistake(start, "a number stands alone. Give its unit as an option: unit=°C.")
            raise Mistake(start, f"{symbol!r} has no meaning here. Take it out, or put text in quotes.")
        elif symbol in _CLOSERS:
            self.open(symbol, start)
        else:
            if symbol in _CLOSERS.values():
                self.close(symbol, start)
            self.in_block |= symbol == ":" and not self.brackets
            self.emit(_SYMBOLS[symbol], start, symbol)

    def label(self, start: int) -> None:
        found = self.take(_LABEL)
        if found is None:
            raise Mistake(start, "this name is never closed. End it with ].")
        text = self.original[found.start(1) : found.end(1)].strip()
        self.emit("LABEL", start, _unquoted(text, found.start(1)) if re.fullmatch(_QUOTED, text) else text)

    def data(self, start: int) -> bool:
        found = _DATA.match(self.text, start)
        try:
            values = found and json.loads(
                self.original[start : found.end() - 1].rstrip().removesuffix(",") + "]"
            )
        except ValueError:
            return False
        if found:
            self.at = found.end()
            self.emit("LITERAL", start, values)
        return bool(found)

    def open(self, bracket: str, start: int) -> None:
        kind, follows_operand = _SYMBOLS[bracket], self.last in _OPERAND_ENDS
        if bracket == "[" and self.last == "KEYWORD" and self.keyword in _LABELLED:
            self.label(start)
            return
        if bracket == "[" and not follows_operand:
            kind = "LIST"
            if self.data(start):
                return
        if bracket == "(" and follows_operand:
            # These two take the names of fields as options, and a field may be called weight.
            takes_fields = words.english(self.tokens[-1], words.FUNCTIONS) in ("spawn", "table")
            kind = "_WEIGHT" if not takes_fields and self.take(_WEIGHT) else kind
        self.brackets.append((bracket, start))
        if len(self.brackets) > DEEPEST_BRACKETS:
            raise Mistake(start, f"brackets nest at most {DEEPEST_BRACKETS} deep. Name a part with Let.")
        self.emit(kind, start, bracket)

    def close(self, closer: str, start: int) -> None:
        if not self.brackets:
            raise Mistake(start, f"this {closer} closes nothing. Take it out.")
        bracket, opened = self.brackets.pop()
        if _CLOSERS[bracket] != closer:
            raise Mistake(opened, f"this {bracket} is closed by a {closer}. It needs a {_CLOSERS[bracket]}.")


def tokens_of(text: str) -> list[Token]:
    """A token's own text is as it was typed, and its `value` is what that means."""
    if len(text) > MOST_CHARACTERS:
        raise Mistake(0, f"a script holds at most {MOST_CHARACTERS:,} characters. Move data to a table.")
    return _Scanner(text).scan()
