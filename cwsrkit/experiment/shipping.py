"""A job as bytes, for the workers of a cluster."""

from __future__ import annotations

import io
import pickle
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cwsrkit.errors import ModelError
from cwsrkit.experiment.job import Job
from cwsrkit.fields.kinds import Kind
from cwsrkit.model.declarations import Catalogue
from cwsrkit.model.expression import subexpressions
from cwsrkit.model.model import Model
from cwsrkit.store.registry import SINGLETONS


def _singleton(place: int) -> Kind:
    return SINGLETONS[place]


def _restore(model: Model, state: tuple[Any, bool, Catalogue]) -> None:
    _, model.graded, model._catalogue = state
    model._read_afresh()


class _Pickler(cloudpickle.Pickler):
    """Kinds are compared with `is`, and what a model has read is interned: neither survives as a copy."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, Kind) and item in SINGLETONS:
            return _singleton, (SINGLETONS.index(item),)
        if isinstance(item, Model):
            # With operands first, a long chain of expressions needs no deep recursion.
            roots = [
                expr for declared in item._catalogue.declarations.values() for expr in declared.expressions()
            ]
            state = list(subexpressions(roots)), item.graded, item._catalogue
            return object.__new__, (type(item),), state, None, None, _restore
        return super().reducer_override(item)


def packed(job: Job) -> bytes:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(job)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise ModelError(
            f"the sweep cannot be sent to the cluster: {error}. Keep open files, locks, devices and Worlds "
            f"out of what its functions name, and out of route=."
        ) from error
    return file.getvalue()
