"""The scale engine: constraints that coarser values put on finer fields, recomputed each tick."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence

from cwsrkit.expr.graph import Node, at_least, at_most, literal, select
from cwsrkit.expr.types import FLOAT
from cwsrkit.model.constraints import Constraint
from cwsrkit.program.failures import Check, unusable
from cwsrkit.program.state_engine import Draft

_BIAS_RATE = 0.1


def _real(share: Node, low: float, width: float) -> Node:
    return share if (low, width) == (0, 1) else share * literal(width, FLOAT) + literal(low, FLOAT)


def _bias(constraint: Constraint, draft: Draft) -> None:
    drift = (constraint.sources[0].node - 0.5) * constraint.strength * _BIAS_RATE
    after = draft.value + _real(drift, 0, constraint.extents[0][1])
    draft.move(constraint.declaration.name, "bias", "bias", after)


def _limit(constraint: Constraint, draft: Draft) -> None:
    share, strength = at_most(at_least(constraint.sources[0].node, 0), 1), constraint.strength
    reach = ((1.0 - strength) + strength * share) * 0.5
    draft.limits.append(
        (_real(0.5 - reach, *constraint.extents[0]), _real(reach + 0.5, *constraint.extents[0]))
    )


def _redirect(constraint: Constraint, *drafts: Draft) -> None:
    pulled = [
        at_least(
            (draft.value - literal(low, FLOAT)) / literal(width, FLOAT) + source.node * constraint.strength, 0
        )
        for draft, source, (low, width) in zip(drafts, constraint.sources, constraint.extents, strict=True)
    ]
    total = functools.reduce(operator.add, pulled)
    for draft, share, extent in zip(drafts, pulled, constraint.extents, strict=True):
        after = _real(select(total.eq(0), 1 / len(drafts), share / total), *extent)
        draft.move(constraint.declaration.name, "redirect", "redirect", after)


def constrain(constraints: Sequence[Constraint], drafts: Mapping[str, Draft]) -> list[Check]:
    # Shares are made to sum to 1 after all drift.
    for constraint in sorted(constraints, key=lambda item: item.declaration.mode == "redirect"):
        apply = {"bias": _bias, "limit": _limit, "redirect": _redirect}[constraint.declaration.mode]
        apply(constraint, *[drafts[name] for name in constraint.declaration.targets])  # type: ignore[operator]
    return [
        Check(unusable(value), item.scale, "source", item.declaration.name, field, expr, value)
        for item in constraints
        for field, expr, value in zip(
            item.declaration.targets, item.declaration.sources, item.sources, strict=True
        )
    ]
