"""A model, or a world's present state, as a page to read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock, show_date
from cwsrkit.model.declarations import (
    Catalogue,
    ConstraintDeclaration,
    Declaration,
    DerivedDeclaration,
    EvolveDeclaration,
    FieldDeclaration,
    InputDeclaration,
    InvariantDeclaration,
    ParamDeclaration,
    ProcedureDeclaration,
    Quantity,
    RuleDeclaration,
    ScaleDeclaration,
    SleepDeclaration,
    TrackDeclaration,
    WatchDeclaration,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.limits import range_text
from cwsrkit.model.page import Page, Table
from cwsrkit.model.wording import number_text


def summary(values: Array) -> str:
    if not values.size:
        return "none"
    if values.size == 1:
        return number_text(values.item())
    series = pd.Series(values.ravel())
    if values.dtype.kind not in "if":
        return ", ".join(f"{count:,} {value}" for value, count in series.value_counts().head(8).items())
    return f"mean {series.mean():.4g}, from {series.min():.4g} to {series.max():.4g}"


def _size(scale: ScaleDeclaration) -> str:
    count = "1" if scale.labels is None else f"{len(scale.labels):,}"
    if scale.network:
        return f"{count} {'directed ' * scale.network.directed}edges between {scale.network.nodes}"
    return str(scale.grid or count)


def _parameter(param: ParamDeclaration) -> str:
    if not param.value.ndim or param.value.size > 8:
        return summary(param.value)
    return str(
        dict(zip(param.labels, param.value.tolist(), strict=True)) if param.labels else param.value.tolist()
    )


def _definition(quantity: Quantity) -> str:
    if isinstance(quantity, DerivedDeclaration):
        return f"= {quantity.formula}"
    if isinstance(quantity, InputDeclaration):
        return f"{len(quantity.rows):,} rows"
    assert isinstance(quantity, FieldDeclaration)
    first = quantity.first
    return f"starts at {first if isinstance(first, Expr) else summary(quantity.kind.shown(first))}"


def _holds(quantity: Quantity) -> str:
    if isinstance(quantity, FieldDeclaration):
        return " | ".join(quantity.kind.values) or (
            f"to {quantity.kind.target}" if quantity.kind.target else quantity.kind.name
        )
    return quantity.noun.split()[0]


def _rule(rule: RuleDeclaration) -> tuple[str, ...]:
    options = [f"threshold={rule.threshold}"] * (rule.threshold is not None)
    options += [f"priority={rule.priority}"] * bool(rule.priority)
    timing = {"after": rule.after, "overlap": rule.overlap, "every": rule.every, "cooldown": rule.cooldown}
    options += [f"{name}={value}" for name, value in timing.items() if value is not None]
    options += ["rising"] * rule.rising + [f"otherwise {action}" for action in rule.otherwise]
    condition = "always" if rule.condition.attr is True else str(rule.condition)
    return rule.name, condition, ", ".join(map(repr, rule.actions)), ", ".join(options)


def _engine(item: Declaration) -> str | None:
    match item:
        case ConstraintDeclaration():
            return (
                f"{item.mode} {', '.join(item.targets)} by {', '.join(map(str, item.sources))}, strength "
                f"{item.strength}"
            )
        case ProcedureDeclaration():
            changes = [*item.writes, *(f"who is in {scale}" for scale in item.resizes)]
            return (
                f"visits {item.visits} in {item.order} order, and changes {', '.join(changes) or 'nothing'}"
            )
        case InvariantDeclaration() | SleepDeclaration():
            return str(item.condition)
        case TrackDeclaration():
            return f"{item.formula} over {item.window:,} ticks"
        case WatchDeclaration():
            acting = "" if item.strategy is None else f", converging: {item.strategy}"
            return f"{item.value} against {item.target}, tolerance {item.tolerance}{acting}"
        case EvolveDeclaration():
            return f"minimise {item.objective}, every {item.every:,} ticks over the last {item.window:,}"
    return None


def _timing(clock: Clock) -> str:
    if clock.length is None:
        return f"dt = {clock.dt:g}"
    start = "" if clock.start is None else f" from {show_date(clock.start)}"
    return f"ticks of {clock.dt:g} day{'s' * (clock.dt != 1)}{start}"


def of_model(catalogue: Catalogue) -> Page:
    scales: list[tuple[str, ...]] = [
        (
            scale.name,
            scale.level,
            _size(scale),
            scale.parent or "",
        )
        for scale in catalogue.all(ScaleDeclaration)
    ]
    params: list[tuple[str, ...]] = [
        (param.name, _parameter(param), range_text(param.range)) for param in catalogue.all(ParamDeclaration)
    ]
    fields: list[tuple[str, ...]] = [
        (item.name, _holds(item), range_text(item.range), item.unit or "", _definition(item))
        for item in catalogue.all(Quantity)
    ]
    texts = {item: _engine(item) for item in catalogue.declarations.values()}
    engines: list[tuple[str, ...]] = [(item.name, item.noun, text) for item, text in texts.items() if text]
    return Page(
        f"Model {catalogue.name!r}, {_timing(catalogue.clock)}",
        [
            Table(("scale", "level", "size", "within"), scales),
            Table(("parameter", "value", "bounds"), params),
            Table(("field", "kind", "range", "unit", "value"), fields),
            Table(
                ("rule", "when", "does", "options"), [_rule(rule) for rule in catalogue.all(RuleDeclaration)]
            ),
            Table(("also", "kind", "what"), engines),
        ],
    )


def of_state(catalogue: Catalogue, params: Mapping[str, Any], state: xr.DataTree) -> list[Table]:
    fields: list[tuple[str, ...]] = []
    for item in catalogue.all(Quantity):
        values = state.children[item.scale].variables[item.short_name].values
        fields.append((item.name, f"{values.size:,}", summary(values), item.unit or ""))
    return [
        Table(("parameter", "value"), [(name, number_text(value)) for name, value in params.items()]),
        Table(("field", "entities", "now", "unit"), fields),
    ]
