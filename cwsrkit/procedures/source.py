"""The user's functions as syntax trees, and the values from outside that they name."""

from __future__ import annotations

import ast
import builtins
import hashlib
import inspect
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.model.expression import Expr


class Line(NamedTuple):
    filename: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"line {self.number} of {os.path.basename(self.filename)}:\n    {self.text}\n"


@dataclass(frozen=True, eq=False)
class Parsed:
    function: FunctionType
    tree: ast.FunctionDef | ast.Lambda
    first_line: int
    lines: list[str]

    def line(self, node: ast.AST) -> Line:
        number = getattr(node, "lineno", self.first_line)
        text = self.lines[number - self.first_line].strip()
        return Line(self.function.__code__.co_filename, number, text)


def _parse(function: FunctionType) -> Parsed:
    code = function.__code__
    try:
        lines, first = inspect.getsourcelines(code)
        # A block that is indented can be parsed as the body of something.
        opening = ["if 1:\n"] if lines[0][0].isspace() else []
        module = ast.increment_lineno(ast.parse("".join(opening + lines)), first - 1 - len(opening))
    except (OSError, SyntaxError):
        module, lines, first = ast.Module([], []), [], 0
    found = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
    ]
    if not found or (len(found) > 1 and code.co_name == "<lambda>"):
        raise ModelError(
            f"the source of {code.co_name} cannot be read. "
            "Define it with `def`, in a file or a notebook cell."
        )
    return Parsed(function, found[0], first, lines)


def _look_up(function: FunctionType, name: str) -> Any:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    try:
        if name in cells:
            return cells[name].cell_contents
        return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]
    except (KeyError, ValueError):
        raise ModelError(f"`{name}` is not defined. Define it before the procedure is declared.") from None


def _frozen(value: Any) -> Any:
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim):
        return value.item()
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) in (list, tuple, set, frozenset):
        return tuple(map(_frozen, sorted(value, key=repr) if isinstance(value, set | frozenset) else value))
    return {key: _frozen(item) for key, item in value.items()} if isinstance(value, Mapping) else value


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes() if value.dtype.kind in "biuf" else _plain(tuple(value.ravel()))
    if isinstance(value, tuple | dict):
        return [_plain(item) for item in (value.items() if isinstance(value, dict) else value)]
    if value is None or isinstance(value, int | float | str | range | Expr):
        return repr(value)
    return str(getattr(value, "name", None) or getattr(value, "__name__", None) or type(value).__name__)


class Source:
    """A procedure's code. What it names outside itself is read once, so later changes do not count."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self._parsed: dict[FunctionType, Parsed] = {}
        self._recalled: dict[tuple[int, Hashable], tuple[Any, Any]] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In a copy the owners have other ids."""
        recalled = {(id(entry[0]), part): entry for (_, part), entry in state["_recalled"].items()}
        vars(self).update(state, _recalled=recalled)

    def parsed(self, function: FunctionType) -> Parsed:
        if function not in self._parsed:
            self._parsed[function] = _parse(function)
        return self._parsed[function]

    def recall(self, owner: Any, part: Hashable, fetch: Callable[[], Any]) -> Any:
        """`fetch` gives that part of `owner`. The owner is kept, so that its id stays its own."""
        if (id(owner), part) not in self._recalled:
            self._recalled[id(owner), part] = owner, _frozen(fetch())
        return self._recalled[id(owner), part][1]

    def outer(self, function: FunctionType, name: str) -> Any:
        return self.recall(function, name, lambda: _look_up(function, name))

    def fingerprint(self) -> str:
        """Of the code and all that it has read. Comments, layout and file names do not count."""
        code = [
            [
                ast.unparse(part)
                for part in (*tree.args.args, *(tree.body if isinstance(tree.body, list) else [tree.body]))
            ]
            for tree in (parsed.tree for parsed in self._parsed.values())
        ]
        values = [(part, _plain(value)) for (_, part), (_, value) in self._recalled.items()]
        return hashlib.sha256(repr((code, values)).encode()).hexdigest()
