"""The leaves of expressions: the clock, parameters, stored fields and inputs."""

from __future__ import annotations

import math

from cwsrkit.errors import ModelError
from cwsrkit.expr import bounds, graph
from cwsrkit.expr.graph import TICK, Node
from cwsrkit.expr.types import domain_of
from cwsrkit.fields.clock import Clock
from cwsrkit.fields.kinds import FLOAT, INT, Kind
from cwsrkit.fields.layout import Layout
from cwsrkit.model.declarations import FieldDeclaration, InputDeclaration, ParamDeclaration, Range
from cwsrkit.model.values import Value, missing_where


def range_bounds(kind: Kind, limits: Range) -> bounds.Bounds:
    if kind.values:
        return bounds.Bounds(0, len(kind.values) - 1)
    low, high, _ = bounds.storable(kind.dtype)
    number = type(low)
    return bounds.Bounds(
        low if limits[0] is None else number(limits[0]), high if limits[1] is None else number(limits[1])
    )


def clamped(node: Node, limits: Range) -> Node:
    low, high = limits
    node = node if low is None else graph.at_least(node, graph.literal(low, node.dtype))
    return node if high is None else graph.at_most(node, graph.literal(high, node.dtype))


def read_clock(clock: Clock, name: str) -> Value:
    if name == "tick":
        return Value(TICK, INT)
    if name in ("dt", "time"):
        dt = graph.literal(clock.dt, FLOAT.dtype)
        return Value(dt if name == "dt" else graph.convert(TICK, FLOAT.dtype) * dt, FLOAT)
    if clock.start is None:
        raise ModelError(f"ck.{name} needs a calendar: ck.Model(..., dt='1D', start='2012-01-01').")
    return Value(clock.civil(TICK)[name], INT)


def parameter_column(source: ParamDeclaration) -> Node:
    domain = domain_of(source.name, source.value.size)
    return graph.column(source.name, source.kind.dtype, domain, range_bounds(source.kind, source.range))


def read_data(source: FieldDeclaration | InputDeclaration, scale: Layout, target: Layout | None) -> Value:
    if source.labels is not None and not source.labels.equals(scale.labels):
        raise ModelError(
            f"{source.title} was given data for other entities than {scale.name} has now. Declare it again."
        )
    limits = range_bounds(source.kind, source.range)
    if isinstance(source, FieldDeclaration):
        limits = bounds.Bounds(-source.optional, target.size - 1) if target else limits
        return Value(graph.column(source.name, source.kind.dtype, scale.domain, limits), source.kind, scale)
    rows = source.rows
    if rows.ndim > 1 and scale.is_dynamic:
        raise ModelError(
            f"{source.title} has a column for each of {scale.name}, which come and go. "
            "Give it to a fixed scale."
        )
    if source.kind is FLOAT:
        found = bounds.of_array(rows)
        limits = bounds.Bounds(-math.inf, math.inf) if found.unbounded else limits
        limits = limits._replace(nan=found.nan)
    table = graph.table(rows.ravel(), domain_of(source.name, rows.size), bounds=limits)
    now = graph.at_most(TICK, graph.literal(len(rows) - 1, INT.dtype))
    index = now if rows.ndim == 1 else now * graph.literal(scale.size, INT.dtype) + graph.row(scale.domain)
    ended = graph.literal(len(rows), INT.dtype) <= TICK
    return missing_where(ended, Value(graph.gather(table, index), source.kind, scale))
