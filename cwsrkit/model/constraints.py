"""Constraints, read: what a coarser value does to finer fields, in shares of their ranges."""

from __future__ import annotations

from typing import NamedTuple

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import TRUE, Node, convert
from cwsrkit.fields.kinds import FLOAT
from cwsrkit.fields.layout import Layout
from cwsrkit.model.declarations import ConstraintDeclaration, FieldDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.normalising import extent, normalised
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value


class Constraint(NamedTuple):
    """For each target, `sources` has a share of a range and `extents` its own lower end and width."""

    declaration: ConstraintDeclaration
    scale: Layout
    sources: list[Value]
    extents: list[tuple[float, float]]
    strength: Node


def read_constraint(reader: Reader, declared: ConstraintDeclaration) -> Constraint:
    fields = [reader.catalogue.find(name, FieldDeclaration) for name in declared.targets]
    scale = reader.layout(fields[0].scale)
    for field in fields:
        if field.kind is not FLOAT:
            raise ModelError(
                f"{field.name} holds {field.kind.plural}, and only floats can be constrained. "
                "Start it from a float."
            )
        if field.scale != scale.name:
            raise ModelError(
                f"its targets belong to {scale.name} and {field.scale}. Give fields of one scale."
            )
    reader.claim_draws(declared.name, declared.sources, scale)
    # Shares need no declared range.
    default = (0.0, 1.0) if declared.mode == "redirect" else None
    for source in declared.sources:
        reader.within(source, scale)
    sources = [normalised(reader, source, default).at(scale) for source in declared.sources]
    extents = [extent(reader, Expr("name", attr=field.name), default) for field in fields]
    if declared.mode == "limit":
        strength = reader.setting(
            declared.strength, "strength=", lambda x: (x >= 0) & (x <= 1), "from 0 to 1"
        )
    else:
        strength = reader.setting(declared.strength, "strength=", lambda x: TRUE, "a number")
    return Constraint(declared, scale, sources, extents, convert(strength, FLOAT.dtype))
