"""Groups that sleep as an aggregate. All but the pause itself is made of ordinary declarations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cwsrkit.errors import ModelError
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.model import functions
from cwsrkit.model.declarations import FieldDeclaration, SleepDeclaration
from cwsrkit.model.expression import Expr, Handle, as_expr
from cwsrkit.model.verbs import transfer

if TYPE_CHECKING:
    from cwsrkit.model.model import Model
    from cwsrkit.model.scale import Scale


class Sleep:
    """What `Model.sleep` returns.

    Attributes:
        asleep: A condition that is true of a group whose members are at rest.
    """

    def __init__(self, group: Scale, asleep: Expr, pools: dict[str, Handle]) -> None:
        self._group, self.asleep, self._pools = group, asleep, pools

    def pool(self, field: Any) -> Handle:
        """The group's field through which its rules change a kept total. It is shared out on waking."""
        name = getattr(field, "name", field)
        if name not in self._pools:
            raise ModelError(f"{name} is not kept. List it in keep=.")
        return self._pools[name]

    def total(self, field: Any) -> Expr:
        """A kept total in each group, awake or asleep: what its members hold, and its pool."""
        pool = self.pool(field)
        return functions.sum(Handle(getattr(field, "name", field)), by=self._group) + pool

    def __repr__(self) -> str:
        return f"<sleep of {self._group.name} when {self.asleep}: .asleep .pool(field) .total(field)>"


def declare_sleep(model: Model, members: Scale, when: Any, keep: Sequence[Any]) -> Sleep:
    reader, asleep, pools = model._reader, as_expr(when), {}
    scale = reader.layout(members.name)
    decides = reader.mentioned_scale([asleep])
    parent = decides if decides and decides.labels is not None else scale.parent
    if parent is None or parent is scale or not scale.lies_within(parent):
        raise ModelError(
            f"when= must be a condition on groups that {scale.name} lie within. "
            "Name the scale of the members."
        )
    group = model[parent.name]
    model._declare(SleepDeclaration(f"sleep {scale.name}", scale.name, asleep))
    for kept in keep:
        field = reader.catalogue.find(kept, FieldDeclaration)
        if field.scale != scale.name or field.kind not in (INT, FLOAT):
            raise ModelError(f"keep= lists numbers stored at {scale.name}, and {field.name} is not one.")
        first = 0 if field.kind is INT else 0.0
        pool = group.field(f"{field.short_name}_pool", first, range=(-float("inf"), None), unit=field.unit)
        own, (low, high) = Handle(field.name), field.range
        # A share that falls to a member at its limit would stay in the pool for ever.
        can_take = as_expr(True) if high is None else own < high
        can_give = as_expr(True) if field.debt else own > (low or 0)
        for verb, due, able, ends in (
            ("share out", pool > 0, can_take, (pool, own)),
            ("collect", pool < 0, can_give, (own, pool)),
        ):
            size, count = abs(pool), functions.count(members, by=group, where=able)
            share = (
                size / count
                if field.kind is FLOAT
                else size // count + (functions.rank(members.id, by=group, where=able) < size % count)
            )
            model._rule(f"{verb} {pool.name}", due & able, transfer(share, *ends, partial=True))
        pools[field.name] = pool
    return Sleep(group, asleep, pools)
