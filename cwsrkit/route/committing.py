"""The commit gate: a result is verified, and only then handed to the authority."""

from __future__ import annotations

from cwsrkit.program.backend import BITWISE, Failure, Refused
from cwsrkit.program.program import Program, Records, State, kept_with_program
from cwsrkit.route import gates
from cwsrkit.route.admission import Admission
from cwsrkit.route.precision import disagreement
from cwsrkit.route.proposal import Authority, Proposal


@kept_with_program
def _audited(program: Program) -> set[tuple[str, str, str]]:
    return set()


def _audit(proposal: Proposal, result: State, authority: Authority, admission: Admission) -> Refused | None:
    """A route's first tick, beside the reference's. The reference is the first backend."""
    program, traits, reference = (
        proposal.plan.program,
        proposal.plan.choice.traits,
        next(iter(admission.backends)),
    )
    contract = BITWISE if traits.contract == BITWISE else admission.settings.precision
    claim = proposal.plan.choice.route, traits.place, contract
    if claim in _audited(program):
        return None
    if why := admission.barred.get((reference, None)) or admission.barred.get((reference, program)):
        return Refused(Failure.FALLBACK_UNAVAILABLE, f"{reference} cannot verify the result: {why}")
    bare = Program(program.updates, program.checks)
    expected = admission.backends[reference].prepare(bare).run(proposal.state, 1, Records())
    column: str | None = "a check"
    if expected.tick == result.tick:
        column = disagreement(program, contract, authority.meaningful(result), authority.meaningful(expected))
    if column is None:
        _audited(program).add(claim)
    return (
        gates.refusal("precision", f"its first tick differs from {reference}'s in {column}")
        if column
        else None
    )


def verify(
    proposal: Proposal, result: State, generation: int, authority: Authority, admission: Admission
) -> None:
    """Kernels test invariants at every tick. The host tests them too where a route is new or inexact."""
    traits = proposal.plan.choice.traits
    refusal = (
        gates.stale(proposal, authority)
        or gates.overrun(proposal, result)
        or gates.undeclared_write(proposal, result)
    )
    if traits.device is not None:
        refusal = refusal or gates.stale_replica(traits, generation)
    if refusal is None and result is not proposal.state and (proposal.is_entry or traits.contract != BITWISE):
        is_audited = proposal.is_entry and traits.needs_audit and not proposal.plan.forced
        refusal = (_audit(proposal, result, authority, admission) if is_audited else None) or gates.scale(
            result, authority
        )
    if refusal is not None:
        raise refusal
