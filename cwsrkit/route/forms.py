"""The form of each stage: basis, update and observation (24 forms), and law (72).

A form proposes ways to go through a tick, and says how a result is verified. It never names a device.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

from cwsrkit.expr.graph import TICK
from cwsrkit.expr.irregular import Generated
from cwsrkit.expr.random import SEED
from cwsrkit.expr.types import FLOAT
from cwsrkit.program.backend import EVENTS, PARALLEL, SERIAL
from cwsrkit.program.program import Program, kept_with_program
from cwsrkit.program.stages import Stage, stages_of
from cwsrkit.program.waking import NEVER, SOON, Wakes

_WORDS = (
    {"C": "continuous", "D": "discrete"},
    {"S": "sequential", "J": "jump", "P": "parallel", "R": "recognition"},
    {"C": "observed as continuous", "D": "observed as discrete", "X": "observed as both"},
    {"F": "a function", "K": "stochastic"},
)
_CONTEXT = "one tick, with every stored column observed"
# Under this share of entities changing, a parallel stage has been seen to act as a jump.
SPARSE = 0.02
# A stage with less of the work than this does not decide what is proposed.
_MINOR = 0.1


class Form(NamedTuple):
    basis: str
    update: str
    observation: str
    law: str

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def words(self) -> str:
        return ", ".join(axis[letter] for axis, letter in zip(_WORDS, self, strict=True))


class Reading(NamedTuple):
    """The forms that describe one stage: none if it is unclassified, and the likeliest first."""

    stage: Stage
    forms: tuple[Form, ...]
    may_rest: bool

    def __str__(self) -> str:
        described = (
            " or ".join(map(str, self.forms)) + f" ({self.forms[0].words})" if self.forms else "unclassified"
        )
        return f"{self.stage.name}: {described}"


class Profile(NamedTuple):
    """`weights` are the shares of a distribution. `origin` says what it rests on."""

    kind: str
    readings: tuple[Reading, ...]
    weights: Mapping[Form, float]
    origin: str = "the graph"

    def with_activity(self, sparse_share: float) -> Profile:
        """Once activity has been measured, the largest parallel stage may have acted as a jump at times."""
        main = max(self.readings, key=lambda reading: reading.stage.work, default=None)
        if main is None or not main.forms or main.forms[0].update != "P" or not sparse_share:
            return self
        weights = {main.forms[0]: 1 - sparse_share, main.forms[0]._replace(update="J"): sparse_share}
        return self._replace(kind="distribution", weights=weights, origin="the graph and measured activity")

    def __str__(self) -> str:
        shares = ", ".join(f"{form} {share:.0%}" for form, share in self.weights.items() if share)
        heading = (
            f"Profile: {self.kind}{f' ({shares})' if shares else ''}, from {self.origin}, for {_CONTEXT}."
        )
        return "\n  ".join([heading, *map(str, self.readings)])


def _reading(stage: Stage, program: Program, wakes: Wakes) -> Reading:
    function = stage.host.attr.function if stage.host else None
    if isinstance(function, Generated) and not function.is_compiled:
        return Reading(stage, (), False)
    visible = [program.updates[name] for name in stage.writes if not name.startswith("#")] or stage.results
    kinds = {node.dtype == FLOAT for node in visible}
    observation = "X" if len(kinds) == 2 else "C" if True in kinds else "D"
    form = functools.partial(
        Form, "C" if True in kinds else "D", observation=observation, law="K" if SEED in stage.nodes else "F"
    )
    own = [wakes[node] for node in (stage.host.args if stage.host else stage.results)]
    may_rest = SOON not in own
    if (
        stage.reads.isdisjoint(program.updates)
        and not any(node.op == "part" for node in stage.nodes)
        and SEED not in stage.nodes
    ):
        updates = "R"
    elif stage.host or stage.rows == 1:
        updates = "S"
    elif may_rest and any(node in wakes.timers for node in stage.nodes):
        updates = "J"
    else:
        is_guarded = may_rest and TICK in stage.nodes and any(wake is not NEVER for wake in own)
        updates = "PJ" if is_guarded and not any(node.op == "shift" for node in stage.nodes) else "P"
    return Reading(stage, tuple(form(update=update) for update in updates), may_rest)


@kept_with_program
def profile_of(program: Program) -> Profile:
    wakes = Wakes(program.nodes, watch_scalars=True)
    readings = tuple(_reading(stage, program, wakes) for stage in stages_of(program))
    if not all(reading.forms for reading in readings):
        kind = "unclassified"
    elif len(readings) > 1:
        kind = "path" if any(reading.stage.host for reading in readings) else "stack"
    else:
        kind = "set" if readings and len(readings[0].forms) > 1 else "single cell"
    return Profile(kind, readings, {})


@kept_with_program
def families_of(program: Program) -> set[str]:
    """What is worth a candidate. A serial route always is, so an unclassified stage still runs."""
    readings = profile_of(program).readings
    total = sum(reading.stage.work for reading in readings)
    major = [reading for reading in readings if reading.stage.work >= _MINOR * total]
    is_parallel = any(node.domain.size > 1 for reading in readings for node in reading.stage.nodes)
    is_restful = all(reading.may_rest for reading in major)
    return {SERIAL} | ({PARALLEL} if is_parallel else set()) | ({EVENTS} if is_restful else set())
