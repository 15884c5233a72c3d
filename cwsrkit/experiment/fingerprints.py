"""What tells one sweep from another, so that a store is resumed only by the sweep that began it."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import numbers
from collections.abc import Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.experiment.job import Job
from cwsrkit.model.declarations import Catalogue
from cwsrkit.model.expression import Expr
from cwsrkit.store.encoding import Encoder


def _names(code: CodeType) -> list[str]:
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part)]
    return [*code.co_names, *inner]


def _function_parts(function: FunctionType, module: str, seen: set[int]) -> Any:
    """Its code and the values that it names. Functions of other modules count by their names alone."""
    if function.__module__ != module or id(function) in seen:
        return function.__module__, function.__qualname__
    seen.add(id(function))
    outer = {
        name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__
    }
    named = [outer, inspect.getclosurevars(function).nonlocals]
    return _parts([function.__code__, function.__defaults__, function.__kwdefaults__, named], module, seen)


def _parts(item: Any, module: str | None, seen: set[int]) -> Any:
    """As plain data. Of any other object, only its type is known."""
    match item:
        case None | str() | bytes() | numbers.Number() | np.generic() | range():
            return repr(item)
        case np.ndarray() if item.dtype != object:
            return item.dtype.str, item.shape, hashlib.sha256(item.tobytes()).hexdigest()
        case Catalogue() | Expr():
            encoder = Encoder()
            return [encoder.encoded(item), encoder.objects, _parts(encoder.arrays, module, seen)]
        case FunctionType():
            return _function_parts(item, module or item.__module__, seen)
        case CodeType():
            item = [item.co_code, item.co_consts, item.co_names]
        case MethodType():
            item = [item.__func__, getattr(item.__self__, "__dict__", None)]
        case functools.partial():
            item = [item.func, item.args, item.keywords]
        case pd.Series() | pd.DataFrame():
            item = [item.to_numpy(), *item.axes]
        case pd.Index() | xr.DataArray():
            item = [item.to_numpy()]
        case Mapping() | set() | frozenset() | list() if id(item) in seen:
            return "again"
        case Mapping():
            return _parts(list(item.items()), module, seen | {id(item)})
        case set() | frozenset():
            item = sorted(item, key=repr)
        case list() | tuple() | np.ndarray():
            seen = seen | {id(item)}
            item = item.ravel() if isinstance(item, np.ndarray) else item
        case _:
            return type(item).__name__, str(getattr(item, "name", getattr(item, "__name__", "")))
    return [_parts(part, module, seen) for part in item]


def _digest(item: Any) -> str:
    return hashlib.sha256(json.dumps(_parts(item, None, set())).encode()).hexdigest()


def fingerprints(job: Job) -> dict[str, str]:
    """By the words that a message uses for each. A model's function is called for every model."""
    design, models, records = job.design, [], []
    for run in range(0, design.size, design.runs_of_a_model):
        try:
            task = job.task(design.model(run))
            models.append(_digest(task.catalogue))
            records.append((task.kept, task.fields))
        except Exception as error:
            models.append(type(error).__name__)
    settings = [
        (axis.dim, axis.labels, {k: v for k, v in axis.values.items() if k not in design.structural})
        for axis in design.axes
    ]
    return {
        "params, scenarios or seeds": _digest(settings),
        "model": _digest(models),
        "ticks, record, every or until": _digest([list(dict.fromkeys(map(repr, records))), job.until]),
        "summary": _digest([job.statistics, job.function]),
    }
