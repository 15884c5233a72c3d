"""A machine whose clock moves only as its backends are scripted to take time."""

from dataclasses import dataclass, field

import cwsrkit as ck
from cwsrkit.numpy_kernels.backend import NumpyBackend
from cwsrkit.program.backend import Estimate, Traits
from tests.worlds import counter, world_of


class Machine:
    def __init__(self, free=10**9):
        self.now, self.free, self.backends = 0.0, free, {}

    def add(self, name, tick_s, **script):
        self.backends[name] = ScriptedBackend(self, name, tick_s, **script)
        return self.backends[name]

    def world(self, route="auto", model=None, **settings):
        settings = {"background": False, "clock": lambda: self.now, "memory": lambda: self.free} | settings
        return world_of(model or counter(), ck.Router(route, backends=self.backends, **settings))


@dataclass
class ScriptedDevice:
    free: float = 10**9
    generation: int = 0
    bytes_moved: int = 0

    def free_bytes(self):
        return self.free


@dataclass
class ScriptedBackend:
    """It computes as NumPy does, and then lets `tamper` change the result.

    `tick_s` is a number or a function of the state, and `claimed_s` is what it predicts, if not the truth.
    """

    machine: Machine
    name: str
    tick_s: object
    prepare_s: float = 0.0
    claimed_s: float | None = None
    memory: int = 1000
    more: dict = field(default_factory=dict)
    refuses: str | None = None
    traits: Traits = Traits()
    tamper: object = None
    on_prepare: object = None
    prepared: int = 0
    batches: list = field(default_factory=list)

    @property
    def ticks(self):
        return sum(self.batches)

    def refusal(self, program):
        return self.refuses

    def estimate(self, program):
        return Estimate(self.prepare_s, self.claimed_s or self.tick_s, self.memory, **self.more)

    def prepare(self, program):
        self.prepared += 1
        if self.on_prepare:
            self.on_prepare()
        else:
            self.machine.now += self.prepare_s
        return ScriptedKernel(self, NumpyBackend().prepare(program))


@dataclass
class ScriptedKernel:
    backend: ScriptedBackend
    kernel: object

    def run(self, state, ticks, records):
        backend = self.backend
        backend.batches.append(ticks)
        backend.machine.now += ticks * (backend.tick_s(state) if callable(backend.tick_s) else backend.tick_s)
        result = self.kernel.run(state, ticks, records)
        return backend.tamper(result) if backend.tamper else result


def shifted(name, by):
    """A `tamper` that makes a column wrong."""
    return lambda state: state._replace(moving={**state.moving, name: state.moving[name] + by})


def routes_taken(world):
    log = world.router.log
    return log["route"][log["ticks"] > 0].tolist()
