"""The eight workloads. A host loop drives each in frames, as a game or a notebook would."""

import contextlib
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil

import cwsrkit as ck
from benchmarks import scales

_LITTLE_MEMORY_MB = 100


@contextlib.contextmanager
def rendering():
    """Another thread paints without pause, which takes a core and the memory bus."""
    image, stop = np.random.default_rng(0).random((1080, 1920)), threading.Event()

    def paint():
        while not stop.is_set():
            np.sqrt(image, out=image)

    thread = threading.Thread(target=paint)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def little_memory():
    return {"policy": "render", "reserve_mb": psutil.virtual_memory().available / 1e6 - _LITTLE_MEMORY_MB}


class Workload(NamedTuple):
    """A frame is `ticks` ticks. Halfway, the world is updated to `later`, if there is one."""

    name: str
    model: Callable[[], ck.Model]
    ticks: int
    frames: int = 120
    later: Callable[[], ck.Model] | None = None
    surroundings: Callable = contextlib.nullcontext
    settings: Callable[[], dict] = dict


WORKLOADS = [
    Workload("sparse needs", lambda: ck.models.needs(100_000), 6),
    Workload("dense population", lambda: scales.model(300_000, 100), 2),
    Workload("prices and logistics", lambda: ck.models.bridge(24, 100_000), 3),
    Workload("weather and events", lambda: ck.models.weather(256), 2),
    Workload("contended trades", lambda: ck.models.market(300_000), 1),
    Workload("a mod", lambda: ck.models.mod(False, 200_000), 2, later=lambda: ck.models.mod(True, 200_000)),
    Workload("a time skip", lambda: ck.models.time_skip(10_000), 120),
    Workload(
        "render pressure", lambda: ck.models.weather(256), 2, surroundings=rendering, settings=little_memory
    ),
]
