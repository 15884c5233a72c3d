"""What only an uncompiled procedure has: `print`, `breakpoint`, and variables under their own names."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from cwsrkit.errors import ModelError, suggest
from cwsrkit.fields.kinds import BOOL, INT, Kind
from cwsrkit.model.declarations import FieldDeclaration, ScaleDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.procedures.storage import Storage
from cwsrkit.procedures.values import NOTHING, Group, Known, Scalar, Series, Value

_Fields = dict[str, dict[str, tuple[Kind, Any]]]


class Entity:
    """An entity's stored fields as they are now, to look at."""

    def __init__(self, fields: _Fields, scale: str, row: int) -> None:
        self._fields, self._scale, self._row = fields, scale, row

    def __getattr__(self, name: str) -> Any:
        own = self._fields[self._scale]
        if name not in own:
            raise AttributeError(f"{self._scale} has no stored field {name!r}. {suggest(name, own)}")
        kind, column = own[name]
        return _shown(self._fields, kind, column[self._row])

    def __repr__(self) -> str:
        own = self._fields[self._scale]
        values = [f"{name}={getattr(self, name)!r}" for name, (kind, _) in own.items() if not kind.target]
        return f"<{self._scale} {' '.join(values)}>"


def _shown(fields: _Fields, kind: Kind, stored: Any) -> Any:
    if kind.target or kind is NOTHING:
        return None if stored < 0 else Entity(fields, kind.target, stored)
    return kind.values[stored] if kind.values else bool(stored) if kind is BOOL else stored


class Text(Value):
    noun = "formatted text"

    def __init__(self, code: str) -> None:
        self.code = code


class Debugging:
    def __init__(self, storage: Storage, is_on: bool) -> None:
        self._storage, self._script, self.is_on = storage, storage.script, is_on
        self._objects: list[Any] = []
        self.names: dict[str, Any] = {"_objects": self._objects, "_shown": _shown, "_builtins": builtins}

    def _object(self, value: Any) -> str:
        self._objects.append(value)
        return f"_objects[{len(self._objects) - 1}]"

    def _fields(self) -> str:
        columns, scales = self._storage.columns, dict[str, list[str]]()
        for field in columns.reader.catalogue.all(FieldDeclaration):
            column = columns.column(field.name, field.scale, field.kind.dtype)
            entry = f"{self._object(field.short_name)}: ({self._object(field.kind)}, {column})"
            scales.setdefault(field.scale, []).append(entry)
        for scale in columns.reader.catalogue.all(ScaleDeclaration):
            scales.setdefault(scale.name, []).insert(
                0, f"'id': ({self._object(INT)}, {columns.ids(scale.name)})"
            )
        tables = [f"{self._object(scale)}: {{{', '.join(entries)}}}" for scale, entries in scales.items()]
        return self._script.let(f"{{{', '.join(tables)}}}")

    def _code(self, value: Value, lists_too: bool = False) -> str:
        if isinstance(value, Known) and not (lists_too and isinstance(value.value, Expr)):
            return self._object(value.value)
        if isinstance(value, Group):
            return f"({''.join(f'{self._code(item, lists_too)}, ' for item in value.items)})"
        if isinstance(value, Text):
            return value.code
        if isinstance(value, Series) and lists_too:
            items = self._script.let("[]")
            self._storage.each(
                value, lambda item: self._script.write(f"{items}.append({self._code(item, True)})")
            )
            return items
        if isinstance(value, Scalar | Known):
            scalar, fields = self._storage.scalar(value), self._script.once("fields shown", self._fields)
            return f"_shown({fields}, {self._object(scalar.kind)}, {scalar.code})"
        return self._object(f"<{value.noun}>")

    def show(self, name: str, value: Value) -> None:
        """`name` came from Python's parser. Nothing reads this variable, and all others start with "_"."""
        if self.is_on and name.isidentifier() and not name.startswith("_"):
            self._script.write(f"{name} = {self._code(value)}")

    def _require(self, what: str) -> None:
        if not self.is_on:
            raise ModelError(
                f"{what} cannot be compiled. To debug, declare the procedure with compiled=False."
            )

    def text(self, parts: Sequence[tuple[Value, str]]) -> Value:
        self._require("an f-string")
        pieces = [
            f"_builtins.format({self._code(value, True)}, {self._object(spec)})" for value, spec in parts
        ]
        return Text(self._script.let(" + ".join(["''", *pieces])))

    def _print(self, *values: Value, sep: Value | None = None, end: Value | None = None) -> Value:
        self._require("print")
        args = [self._code(value, True) for value in values]
        args += [f"{name}={self._code(value)}" for name, value in (("sep", sep), ("end", end)) if value]
        self._script.write(f"_builtins.print({', '.join(args)})")
        return Known(None)

    def _breakpoint(self) -> Value:
        self._require("breakpoint")
        self._script.write("_builtins.breakpoint()")
        return Known(None)

    def find(self, function: object) -> Callable[..., Value] | None:
        return self._print if function is print else self._breakpoint if function is breakpoint else None
