"""The ten gates. Each gives its refusal, or None. No cost is looked at until all have passed.

A route meets them three times: when it is planned, when a batch is dispatched, and when its result would be
committed. Each gate's function is its test for the first of these at which it has evidence.
"""

from __future__ import annotations

from cwsrkit.program.backend import BOUNDED, CONTRACTS, Backend, Failure, Refused, Traits
from cwsrkit.program.program import Program, State
from cwsrkit.route.memory import size_text
from cwsrkit.route.precision import decided_by_inexact
from cwsrkit.route.proposal import Authority, Proposal

_FAILURES = {
    "stale": Failure.WORLD_STALE,
    "causal": Failure.CAUSAL_UNKNOWN,
    "deadline": Failure.DEADLINE_INFEASIBLE,
    "precision": Failure.PRECISION_VIOLATION,
    "authority": Failure.AUTHORITY_DENIED,
    "memory": Failure.CAPACITY_CHANGED,
    "backend": Failure.KERNEL_UNSUPPORTED,
    "recovery": Failure.INVALID_REPLICA,
    "effects": Failure.COMMIT_REJECTED,
    "scale": Failure.COMMIT_REJECTED,
}
# A tick may take this many times as long as the slowest that is known.
_DEADLINE_MARGIN = 1.25


def refusal(gate: str, why: str, failure: Failure | None = None) -> Refused:
    return Refused(failure or _FAILURES[gate], f"{gate} gate: {why}")


def stale(proposal: Proposal, authority: Authority) -> Refused | None:
    if authority.state is proposal.state:
        return None
    if authority.updates is not proposal.plan.program.updates:
        return refusal("stale", "the rules changed after the batch was planned", Failure.RULE_CHANGED)
    return refusal("stale", "the world changed after the batch was planned")


def causal(traits: Traits, program: Program) -> Refused | None:
    """Writes that meet are folded in one order by every backend, so only unknown reads are left to refuse."""
    if traits.runs_in_sequence or not program.runs_python:
        return None
    return refusal(
        "causal",
        "a procedure with compiled=False has unknown reads, so it must run in sequence, on the numpy route",
    )


def deadline(worst_tick_s: float, budget_s: float | None) -> Refused | None:
    if budget_s is None or _DEADLINE_MARGIN * worst_tick_s <= budget_s:
        return None
    return refusal(
        "deadline",
        f"a tick may take {_DEADLINE_MARGIN * worst_tick_s:.3g} s, and there are {budget_s:.3g} s for it",
    )


def overrun(proposal: Proposal, result: State) -> Refused | None:
    if 0 <= result.tick - proposal.state.tick <= proposal.ticks:
        return None
    due = proposal.state.tick + proposal.ticks
    why = f"the batch ended at tick {result.tick}, and Python was due by tick {due}"
    return refusal("deadline", why, Failure.COMMIT_REJECTED)


def precision(traits: Traits, program: Program, contract: str) -> Refused | None:
    if traits.contract is None or CONTRACTS.index(traits.contract) > CONTRACTS.index(contract):
        return refusal("precision", f"it has no certificate for the {contract} contract")
    if traits.contract == contract == BOUNDED and (column := decided_by_inexact(program)):
        return refusal(
            "precision", f"an inexact float would decide {column}, which needs precision='statistical'"
        )
    return None


def authority(traits: Traits) -> Refused | None:
    return None if traits.is_allowed else refusal("authority", f"devices= does not allow the {traits.place}")


def undeclared_write(proposal: Proposal, result: State) -> Refused | None:
    if result.fixed is proposal.state.fixed and len(result.moving) == len(proposal.plan.program.updates):
        return None
    return refusal("authority", "the batch wrote outside the columns that its rules declare")


def memory(needed: float, free: float, place: str = "") -> Refused | None:
    if needed <= max(free, 0):
        return None
    return refusal(
        "memory", f"it needs up to {size_text(needed)}{place}, and {size_text(max(free, 0))} is free"
    )


def backend(why: str | None) -> Refused | None:
    return refusal("backend", why) if why else None


def recovery(traits: Traits) -> Refused | None:
    if not traits.is_resident or traits.contract == CONTRACTS[0]:
        return None
    return refusal("recovery", f"no other route could rebuild its state if the {traits.place} were lost")


def stale_replica(traits: Traits, generation: int) -> Refused | None:
    if traits.device is None or traits.device.generation == generation:
        return None
    return refusal(
        "recovery", f"what the kernel keeps on the {traits.place} has been lost since it was put there"
    )


def effects(traits: Traits, program: Program) -> Refused | None:
    if not (traits.repeats and program.runs_python):
        return None
    return refusal(
        "effects", "it may take a tick twice, and a procedure with compiled=False can act outside the world"
    )


def scale(result: State, authority: Authority) -> Refused | None:
    name = authority.broken_invariant(result)
    return refusal("scale", f"its result breaks the invariant {name!r}") if name else None


def unfit(candidate: Backend, program: Program, contract: str | None = CONTRACTS[0]) -> Refused | None:
    """By the gates that need no estimate. A replay has no `contract`: it must take the route that it took."""
    traits = candidate.traits
    return (
        authority(traits)
        or causal(traits, program)
        or effects(traits, program)
        or backend(candidate.refusal(program))
        or recovery(traits)
        or (precision(traits, program, contract) if contract else None)
    )
