"""A machine whose clock moves only as its backends are scripted to take time."""

from dataclasses import dataclass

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
class ScriptedBackend:
    """It computes as NumPy does. `claimed_s` is the time for a tick that it predicts, if not the true one."""

    machine: Machine
    name: str
    tick_s: float
    prepare_s: float = 0.0
    claimed_s: float | None = None
    memory: int = 1000
    refuses: str | None = None
    traits: Traits = Traits()
    prepared: int = 0
    ticks: int = 0

    def refusal(self, program):
        return self.refuses

    def estimate(self, program):
        return Estimate(self.prepare_s, self.claimed_s or self.tick_s, self.memory)

    def prepare(self, program):
        self.prepared += 1
        self.machine.now += self.prepare_s
        return ScriptedKernel(self, NumpyBackend().prepare(program))


@dataclass
class ScriptedKernel:
    backend: ScriptedBackend
    kernel: object

    def run(self, state, ticks, records):
        self.backend.ticks += ticks
        self.backend.machine.now += ticks * self.backend.tick_s
        return self.kernel.run(state, ticks, records)
