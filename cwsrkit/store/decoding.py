"""The inverse of `encoding`. Nothing in the data can name code, except the classes of the registry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.expr.types import Array
from cwsrkit.model.declarations import ProcedureDeclaration
from cwsrkit.model.expression import Expr, Handle
from cwsrkit.store.encoding import field_names
from cwsrkit.store.registry import CLASSES, SINGLETONS


class Unknown(ValueError):
    """The data names something that a later release may have added."""


def _native(values: Array) -> Array:
    if values.dtype.kind not in "biufUMm":
        raise ValueError(f"it has an array of type {values.dtype}")
    values = np.asarray(values, values.dtype.newbyteorder("="), order="C")
    values.flags.writeable = False
    return values


def _member(value: str | int, shown: str) -> Any:
    """Stands in for a member of a user's enum, whose class is code."""
    base = str if isinstance(value, str) else int
    methods = {"__repr__": lambda _: shown, "__str__": lambda _: str(value)}
    return type("Member", (base,), methods)(value)


class Decoder:
    def __init__(
        self, objects: Sequence[Any], arrays: Sequence[Array], procedures: Sequence[ProcedureDeclaration] = ()
    ) -> None:
        """A stored procedure is replaced by one of `procedures` that is the same, and has its code."""
        self._procedures = {repr(item): item for item in procedures}
        self._classes = {cls.__name__: cls for cls in CLASSES}
        self._arrays = dict(enumerate(map(_native, arrays)))
        self._objects: dict[int, Any] = {}
        for place, item in enumerate(objects):
            self._objects[place] = self.decoded(item)

    def decoded(self, item: Any) -> Any:
        match item:
            case None | bool() | int() | float() | str():
                return item
            case list():
                return tuple(map(self.decoded, item))
            case {"object": int(place)}:
                return self._objects[place]
            case {"expr": [str(op), list(args), attr]}:
                attr = self.decoded(attr)
                return Handle(attr) if op == "name" else Expr(op, *self.decoded(args), attr=attr)
            case {"instance": [str(name), dict(fields)]}:
                return self._instance(name, fields)
            case {"array": int(place)}:
                return self._arrays[place]
            case {"gapped": [int(gaps), int(known)]}:
                values = np.full(self._arrays[gaps].shape, None, object)
                values[~self._arrays[gaps]] = self._arrays[known].tolist()
                return values
            case {"scalar": int(place)}:
                return self._arrays[place].reshape(())[()]
            case {"member": [value, str(shown)]}:
                return _member(self.decoded(value), shown)
            case {"dict": list(pairs)}:
                return dict(self.decoded(pairs))
            case {"int": str(digits)}:
                return int(digits, 16)
            case {"float": str(word)}:
                return float(word)
            case {"dtype": str(name)}:
                return np.dtype(name)
            case {"range": [int(start), int(stop), int(step)]}:
                return pd.RangeIndex(start, stop, step)
            case {"labels": int(place)}:
                return pd.Index(self._arrays[place])
            case {"time": int(place)}:
                time = self._arrays[place][()]
                return pd.Timestamp(time) if time.dtype.kind == "M" else pd.Timedelta(time)
        raise Unknown(f"the value {repr(item)[:60]}")

    def _instance(self, name: str, fields: dict[str, Any]) -> Any:
        if name not in self._classes:
            raise Unknown(f"the class {name!r}")
        cls = self._classes[name]
        for field in fields.keys() - set(field_names(cls)):
            raise Unknown(f"the field {field!r} of {name}")
        made = cls(**{field: self.decoded(value) for field, value in fields.items()})
        if isinstance(made, ProcedureDeclaration):
            return self._procedures.get(repr(made), made)
        return next((one for one in SINGLETONS if type(one) is cls and one == made), made)
