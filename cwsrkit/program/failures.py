"""The checks that fail a tick, each with what is needed to say why."""

from __future__ import annotations

from typing import NamedTuple

from cwsrkit.expr.graph import Node, not_finite
from cwsrkit.fields.layout import Layout
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value


class Check(NamedTuple):
    """The tick fails where `broken`, over `scale`. `problem` names the message, and `cause` who is to blame.

    If an expression is at fault, it is `expr`, with its `value` and the `strength` that it was read with.
    """

    broken: Node
    scale: Layout
    problem: str
    cause: str | None = None
    field: str | None = None
    expr: Expr | None = None
    value: Value | None = None
    strength: Value | None = None


def unusable(value: Value) -> Node:
    return value.fault | not_finite(value.node)
