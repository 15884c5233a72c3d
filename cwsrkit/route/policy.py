"""Which of the admitted routes is best: a Pareto filter, and then a named policy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cwsrkit.route.proposal import Candidate

# It is logged with each decision, and goes up whenever a policy would choose differently.
VERSION = 1
_LEAST_CROWDING = 0.05


class Cost(NamedTuple):
    """Of the whole route, over the work ahead. Processor time stands for energy, and what is unknown is
    infinite, never zero.
    """

    seconds: float
    processor_s: float
    memory: float
    device_memory: float
    bytes_moved: float
    crowding: float
    switch_s: float
    worst_s: float


def cost_of(candidate: Candidate, horizon: int, tick_s: float | None = None) -> Cost:
    traits, estimate, timing, switch_s = (
        candidate.traits,
        candidate.estimate,
        candidate.timing,
        candidate.switch_s,
    )
    running_s = horizon * (timing.tick_s if tick_s is None else tick_s)
    processor_s = math.inf if traits.cores is None else switch_s + traits.cores * running_s
    return Cost(
        *(switch_s + running_s, processor_s, estimate.memory, estimate.device_memory, estimate.bytes_moved),
        *(traits.crowding, switch_s, 2 * switch_s + horizon * timing.worst_s),
    )


POLICIES: dict[str, Callable[[Cost], float]] = {
    "latency": lambda cost: cost.seconds,
    "render": lambda cost: cost.seconds * max(cost.crowding, _LEAST_CROWDING) ** 2,
    "energy": lambda cost: cost.processor_s,
    "memory": lambda cost: cost.memory + cost.device_memory,
    "risk": lambda cost: cost.worst_s,
    "balanced": lambda cost: (
        (cost.seconds * cost.processor_s * (1 + cost.memory + cost.device_memory)) ** (1 / 3)
    ),
}


def _dominates(a: Cost, b: Cost) -> bool:
    return a != b and all(map(float.__le__, map(float, a), map(float, b)))


def best(candidates: Sequence[Candidate], horizon: int, policy: str) -> Candidate:
    """A tie goes to the faster, and then to the first by name."""
    if len(candidates) == 1:
        return candidates[0]
    costs, score = [cost_of(candidate, horizon) for candidate in candidates], POLICIES[policy]
    front = [
        pair
        for pair in zip(costs, candidates, strict=True)
        if not any(_dominates(other, pair[0]) for other in costs)
    ]
    return min(front, key=lambda pair: (score(pair[0]), pair[0].seconds, pair[1].route))[1]
