"""Models, states and changes as JSON and a list of arrays. `decoding` is the inverse."""

from __future__ import annotations

import dataclasses
import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import StoreError
from cwsrkit.expr.graph import postorder
from cwsrkit.expr.types import Array
from cwsrkit.model.expression import Expr
from cwsrkit.store.registry import CLASSES

# Most readers of JSON round larger integers.
_EXACT_INTEGERS = 2**53


def field_names(cls: Any) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [
            field.name for field in dataclasses.fields(cls) if field.init and not field.metadata.get("code")
        ]
    return list(cls._fields)


class Encoder:
    """Expressions and dataclasses go once each into `objects`, after all that they refer to.

    So what was shared is shared again, and the depth of an expression is not the depth of the JSON.
    """

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.arrays: list[Array] = []
        # Each entry holds its object, or the id could pass to another.
        self._known: dict[int, tuple[Any, Any]] = {}
        self._array_places: dict[tuple[str, tuple[int, ...], bytes], int] = {}

    def encoded(self, item: Any) -> Any:
        if id(item) in self._known:
            return self._known[id(item)][1]
        match item:
            # Hidden columns and the digest go by `repr`, which tells these two from plain values.
            case np.generic():
                return {"scalar": self._array(np.asarray(item))}
            case str() | int() if type(item) not in (str, int, bool):
                plain = str.__str__(item) if isinstance(item, str) else int(item)
                return {"member": [self.encoded(plain), repr(item)]}
            case None | bool() | str():
                return item
            case int():
                return item if abs(item) <= _EXACT_INTEGERS else {"int": hex(item)}
            case float():
                return item if math.isfinite(item) else {"float": str(item)}
            case Expr():
                return self._expression(item)
            case np.ndarray() if item.dtype == object:
                # The labels that an optional pointer starts from, of which some are missing.
                gaps = np.asarray(pd.isna(item))
                parts = [self._array(gaps), self._array(np.array(item[~gaps].tolist()))]
                return self._remembered(item, {"gapped": parts})
            case np.ndarray():
                return self._remembered(item, {"array": self._array(item)})
            case np.dtype():
                return {"dtype": item.name}
            case Mapping():
                return {"dict": [[self.encoded(key), self.encoded(value)] for key, value in item.items()]}
        if type(item) in CLASSES:
            fields = {name: self.encoded(getattr(item, name)) for name in field_names(type(item))}
            instance = {"instance": [type(item).__name__, fields]}
            return instance if isinstance(item, tuple) else self._listed(item, instance)
        if type(item) is tuple:
            return [self.encoded(part) for part in item]
        if isinstance(item, pd.RangeIndex):
            return {"range": [item.start, item.stop, item.step]}
        if type(item) in (pd.Index, pd.DatetimeIndex, pd.TimedeltaIndex):
            values = item.to_numpy()
            return self._listed(
                item, {"labels": self._array(values.astype(str) if values.dtype == object else values)}
            )
        if isinstance(item, pd.Timestamp | pd.Timedelta):
            return {"time": self._array(np.asarray(item.to_numpy()))}
        raise StoreError(
            f"a store cannot hold {type(item).__name__} {repr(item)[:60]}. "
            f"Declare the model with plain numbers, text and arrays."
        )

    def _remembered(self, item: Any, encoded: Any) -> Any:
        self._known[id(item)] = item, encoded
        return encoded

    def _listed(self, item: Any, encoded: Any) -> Any:
        self.objects.append(encoded)
        return self._remembered(item, {"object": len(self.objects) - 1})

    def _expression(self, root: Expr) -> Any:
        for expr in postorder([root], lambda expr: [arg for arg in expr.args if id(arg) not in self._known]):
            if id(expr) not in self._known:
                self._listed(expr, {"expr": [expr.op, self.encoded(expr.args), self.encoded(expr.attr)]})
        return self.encoded(root)

    def _array(self, values: Array) -> int:
        """Routes hand out a new view at each request, so arrays are told apart by what they hold."""
        content = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        key = values.dtype.str, values.shape, hashlib.sha256(content.data).digest()
        if key not in self._array_places:
            self._array_places[key] = len(self.arrays)
            self.arrays.append(values)
        return self._array_places[key]
