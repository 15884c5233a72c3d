"""Where the `jax` and `gpu` routes run. Nothing here imports JAX until a device is opened."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cwsrkit.expr.types import Array
from cwsrkit.program.backend import Failure, Refused

_NO_PLUGIN = "JAX has no GPU plugin here; on an NVIDIA machine, install cwsrkit[cuda]"
# Why a platform could not be opened, and None for one that has been.
_tried: dict[str, str | None] = {}


@functools.cache
def _has_plugin() -> bool:
    return importlib.util.find_spec("jax_plugins") is not None


def first_device(platform: str) -> Any:
    # Otherwise JAX takes three quarters of a GPU's memory, even for a small model or for the CPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    try:
        device, _tried[platform] = jax.devices(platform)[0], None
    except RuntimeError as error:
        why = _tried[platform] = f"JAX finds no {platform}: {error}"
        raise Refused(Failure.KERNEL_UNSUPPORTED, f"backend gate: {why}") from error
    return device


class Residence:
    """One world's use of a device: the `given` one, or the first of a platform."""

    def __init__(self, platform: str, given: Any = None) -> None:
        self.platform, self._given = platform, given
        self.generation = self.bytes_moved = 0

    @property
    def place(self) -> str:
        if self._given is None:
            return self.platform
        stand_in = "" if self._given.platform == self.platform else f", standing in for a {self.platform}"
        return f"{self._given.platform}:{self._given.id}{stand_in}"

    @property
    def is_on_cpu(self) -> bool:
        return getattr(self._given, "platform", self.platform) == "cpu"

    @property
    def is_open(self) -> bool:
        return self._given is not None or _tried.get(self.platform, "") is None

    @property
    def absence(self) -> str | None:
        if self._given is not None:
            return None
        return _tried.get(self.platform) if self.platform == "cpu" or _has_plugin() else _NO_PLUGIN

    @functools.cached_property
    def device(self) -> Any:
        return self._given or first_device(self.platform)

    def free_bytes(self) -> float:
        stats = self.device.memory_stats() if self.is_open else None
        return stats["bytes_limit"] - stats["bytes_in_use"] if stats and "bytes_limit" in stats else math.inf

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """JAX's failures become the router's."""
        import jax

        try:
            with jax.enable_x64(True):
                yield
        except RuntimeError as error:
            # XLA wraps whatever a host stage raises.
            if "KeyboardInterrupt" in str(error):
                raise KeyboardInterrupt from None
            if "RESOURCE_EXHAUSTED" in str(error):
                why = f"memory gate: the {self.place} ran out of memory"
                raise Refused(Failure.CAPACITY_CHANGED, why) from error
            self.generation += 1
            why = f"recovery gate: the {self.place} failed ({str(error).splitlines()[0]})"
            raise Refused(Failure.DEVICE_LOST, why) from error

    def upload(self, columns: Mapping[str, Array]) -> dict[str, Any]:
        import jax

        columns = dict(columns)
        self.bytes_moved += sum(column.nbytes for column in columns.values())
        return jax.device_put(columns, self.device)

    def download(self, array: Any) -> Array:
        with self.watched():
            self.bytes_moved += array.nbytes
            return np.asarray(array)
