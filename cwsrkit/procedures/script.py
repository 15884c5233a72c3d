"""The source that is being generated, with its operands, its outputs and the ways in which it can fail."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from cwsrkit.expr.graph import Node
from cwsrkit.expr.irregular import Output
from cwsrkit.expr.types import BOOL, FLOAT, INDEX, INT, ONE, Domain, DType
from cwsrkit.fields.kinds import Kind
from cwsrkit.procedures.source import Line
from cwsrkit.procedures.stage import ENTRY
from cwsrkit.procedures.support.primitives import PADDING
from cwsrkit.procedures.values import Scalar

# Stands in a fault's message for a number that is known only when it happens.
DETAIL = "{detail}"


class Fault(NamedTuple):
    line: Line
    problem: str
    field: str | None


class Lessons:
    """What one pass learns too late to use, such as that a total turns out to be a float."""

    def __init__(self) -> None:
        self.facts: dict[Hashable, Any] = {}
        self.have_changed = False
        self._guesses: set[Hashable] = set()

    def learn(self, key: Hashable, fact: Any = True, provisional: bool = False) -> None:
        if provisional:
            self._guesses.add(key)
        elif key not in self.facts or self.facts[key] != fact:
            self.facts[key], self.have_changed = fact, True

    def settle(self) -> bool:
        """Ends a pass, and says if it was the last. A provisional fact counts once all else is known."""
        for key in () if self.have_changed else self._guesses:
            self.learn(key)
        is_last, self.have_changed, self._guesses = not self.have_changed, False, set()
        return is_last

    def all(self, topic: str) -> list[Any]:
        """The subjects of the keys `(topic, subject)`."""
        return [key[1] for key in self.facts if isinstance(key, tuple) and key[0] == topic]


def _view(name: str, place: int, dtype: DType) -> str:
    return f"{name} = _primitives.array(_table, {place}, _np.{'int8' if dtype == BOOL else dtype.name})"


class Script:
    """No name of the user's enters compiled source: each array, variable and message has a number."""

    def __init__(self, lessons: Lessons, line: Line) -> None:
        self.lessons, self.line = lessons, line
        # The line that a debugger shows, which is never in another file than the procedure.
        self.shown_line = self._first_line = line.number
        self.operands: dict[str, tuple[Node | str, DType]] = {}
        self.outputs: dict[str, Output] = {
            "_fault": Output(INT, ONE),
            "_visited": Output(INT, ONE),
            "_detail": Output(FLOAT, ONE),
        }
        self.faults: list[Fault] = []
        self.formulas: set[str] = set()
        self._setup: list[tuple[str, int]] = []
        self._body: list[tuple[str, int]] = []
        self._lines, self._depth = self._body, 1
        self._numbers = itertools.count()
        self._made: dict[Hashable, Any] = {}

    def name(self, hint: str = "t") -> str:
        return f"_{hint}{next(self._numbers)}"

    def write(self, *lines: str) -> None:
        self._lines += [("    " * self._depth + line, self.shown_line) for line in lines]

    def let(self, code: str) -> str:
        name = self.name()
        self.write(f"{name} = {code}")
        return name

    def scalar(self, code: str, kind: Kind, may_be_none: bool = True) -> Scalar:
        return Scalar(self.let(code), kind, may_be_none)

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.write(f"{header}:")
        length = len(self._lines)
        self._depth += 1
        try:
            yield
        finally:
            if len(self._lines) == length:
                self.write("pass")
            self._depth -= 1

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` writes runs before the first visit."""
        if key not in self._made:
            outer = self._lines, self._depth, self.shown_line
            self._lines, self._depth, self.shown_line = self._setup, 1, self._first_line
            try:
                self._made[key] = make()
            finally:
                self._lines, self._depth, self.shown_line = outer
        return self._made[key]

    def operand(self, source: Node | str, dtype: DType) -> str:
        """A node, or the name of a column as the tick has left it so far."""
        name = self.name("given")
        self.operands[name] = source, dtype
        return name

    def output(self, dtype: DType, domain: Domain) -> str:
        name = self.name("made")
        self.outputs[name] = Output(dtype, domain)
        return name

    def scratch(self, size: int, dtype: DType = INDEX) -> str:
        return self.output(dtype, Domain("scratch", size + PADDING))

    def formula(self, name: str, *args: str) -> str:
        self.formulas.add(name)
        return f"_{name}({', '.join(args)})"

    def fail_if(
        self, condition: str, problem: str, detail: str | None = None, field: str | None = None
    ) -> None:
        self.faults.append(Fault(self.line, problem, field))
        with self.block(f"if {condition}"):
            if detail:
                self.write(f"_detail[0] = _float({detail})")
            self.write(f"_fault[0] = {len(self.faults)}", "return")

    def finish(self, first: list[str]) -> tuple[str, list[int]]:
        """The source, and the user's line for each of its lines. `first` runs before anything can fail."""
        dtypes = {name: dtype for name, (_, dtype) in self.operands.items()}
        dtypes |= {name: output.dtype for name, output in self.outputs.items()}
        views = [_view(name, place, dtype) for place, (name, dtype) in enumerate(dtypes.items())]
        opening = [*views, "_fault[0], _visited[0], _detail[0] = 0, -1, 0.0", *first]
        head = [f"def {ENTRY}(_table):", *(f"    {line}" for line in opening)]
        lines = [*((line, self._first_line) for line in head), *self._setup, *self._body]
        return "\n".join(text for text, _ in lines) + "\n", [number for _, number in lines]
