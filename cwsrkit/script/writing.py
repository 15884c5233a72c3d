"""A Model as WorldScript, which reads back with the same digest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.fields.clock import Clock, show_date
from cwsrkit.fields.grid import Grid
from cwsrkit.model import declarations as declared
from cwsrkit.model import engines
from cwsrkit.model.actions import AnyAction
from cwsrkit.model.deviations import USUAL_DECAY
from cwsrkit.model.expression import Expr, Handle
from cwsrkit.model.model import Model
from cwsrkit.model.networks import ENDS
from cwsrkit.script.literals import (
    call_text,
    data_text,
    label_text,
    literal,
    name_text,
    span_text,
    unit_text,
    with_options,
)
from cwsrkit.script.phrasing import Phraser, is_value
from cwsrkit.script.scanning import tokens_of
from cwsrkit.script.source import Mistake

_SPANS = {"D": "1D", "h": "1h", "min": "1min", "s": "1s", "ms": "1ms", "us": "1us"}


def _unless(value: Any, usual: Any) -> str | None:
    return None if type(value) is type(usual) and value == usual else literal(value)


def _dt(clock: Clock) -> str | None:
    if clock.length is None or Clock.declared(clock.length, clock.start) != clock:
        return _unless(clock.dt, 1.0)
    unit = next(unit for unit, span in _SPANS.items() if not clock.length % pd.Timedelta(span))
    return f"{clock.length // pd.Timedelta(_SPANS[unit])}{unit}"


def _grid(grid: Grid) -> str:
    axes = grid.coordinates and ", ".join(data_text(axis, keep_dtype=True) for axis in grid.coordinates)
    return call_text(
        "grid",
        *map(str, (grid.rows, grid.columns)),
        wrap=_unless(grid.wrap, False),
        mask=None if grid.mask is None else data_text(grid.mask),
        dims=None if grid.dims == ("y", "x") else data_text(grid.dims),
        coordinates=axes and f"({axes})",
    )


def _parameter(param: declared.ParamDeclaration) -> str:
    entries = zip(param.labels, param.value.reshape(-1).tolist(), strict=False)
    labelled = ", ".join(f"{literal(label)}: {literal(value)}" for label, value in entries)
    value = f"{{{labelled}}}" if param.labels else data_text(param.value)
    return with_options(
        f"Param {name_text(param.name)} = {value}", bounds=span_text(param.range), unit=unit_text(param.unit)
    )


class _Writer:
    def __init__(self, catalogue: declared.Catalogue) -> None:
        self.declarations, self.phraser = catalogue.declarations, Phraser(catalogue)
        self.text, self.unless = self.phraser.text, self.phraser.unless

    def statement(self, item: declared.Declaration) -> str | None:
        """None for what another statement declares."""
        label = label_text(item.name)
        match item:
            case declared.ScaleDeclaration():
                return self._network(item) if item.network else self._scale(item)
            case declared.ParamDeclaration():
                return _parameter(item)
            case declared.FieldDeclaration() if item.kind.target:
                return self._pointer(item)
            case declared.Quantity():
                return self._quantity(item)
            case declared.RuleDeclaration():
                return self._rule(item)
            case declared.ConstraintDeclaration():
                return self._constraint(item)
            case declared.WatchDeclaration():
                return self._watch(item)
            case declared.TrackDeclaration():
                return f"Track {label} {self.text(item.formula)} window={item.window}"
            case declared.InvariantDeclaration():
                return f"Invariant {label} {self.text(item.condition)}"
            case declared.SleepDeclaration():
                return f"Sleep {name_text(item.members)} when={self.text(item.condition)}"
            case declared.EvolveDeclaration():
                return with_options(
                    f"Evolve {name_text(item.param)} minimize={self.text(item.objective)}",
                    step=literal(item.step),
                    every=_unless(item.every, item.window),
                    window=literal(item.window),
                    accept=_unless(item.accept, 1.0),
                )
        raise ModelError(
            f"{item.title} is Python, which WorldScript cannot hold. Keep this model in a Python file, "
            f"or say it with rules and `del m[{item.name!r}]`."
        )

    def _scale(self, scale: declared.ScaleDeclaration) -> str:
        labels, within = scale.labels, scale.parent and name_text(scale.parent)
        if scale.grid or labels is None:
            size = _grid(scale.grid) if scale.grid else None
        else:
            size = str(len(labels)) if isinstance(labels, pd.RangeIndex) else data_text(labels)
        if scale.places is not None:
            within = f"({within}, {data_text(scale.places, keep_dtype=True)})"
        return with_options(f"Scale {name_text(scale.name)}", level=scale.level, size=size, within=within)

    def _network(self, edges: declared.ScaleDeclaration) -> str:
        assert edges.network is not None and edges.labels is not None
        ends = {end: getattr(self.declarations.get(f"{edges.name}.{end}"), "first", None) for end in ENDS}
        if any(getattr(first, "ndim", 0) != 1 for first in ends.values()):
            raise ModelError(f"the ends of network {edges.name!r} are not a list. Declare it with its edges.")
        table = call_text("table", **{end: data_text(first) for end, first in ends.items()})
        return with_options(
            f"Network {name_text(edges.name)}",
            f"= {table}" if len(edges.labels) else None,
            nodes=name_text(edges.network.nodes),
            directed=_unless(edges.network.directed, False),
        )

    def _pointer(self, field: declared.FieldDeclaration) -> str | None:
        first, scale = field.first, self.declarations[field.scale]
        is_end = field.short_name in ENDS and getattr(scale, "network", None)
        if field.short_name == "parent" or (is_end and not field.optional and field.capacity is None):
            return None
        if isinstance(first, Expr):
            value = self.text(first) if first.op == "none" else self.phraser.strictly(first)
        else:
            value = data_text(first)
        target = name_text(field.kind.target)
        return with_options(
            f"Ref {name_text(field.scale)}.{name_text(field.short_name)}",
            None if value == f"{target}.random()" else f"= {value}",
            to=target,
            capacity=self.unless(field.capacity),
            optional=_unless(field.optional, False),
        )

    def _quantity(self, item: declared.Quantity) -> str:
        own: dict[str, Any] = {}
        if isinstance(item, declared.DerivedDeclaration):
            keyword, value = "Derived", self.text(item.formula)
        elif isinstance(item, declared.InputDeclaration):
            keyword, value = "Input", data_text(item.kind.shown(item.rows))
        else:
            assert isinstance(item, declared.FieldDeclaration)
            keyword, value = "Field", self._first(item)
            own["values"] = data_text(item.kind.values) if item.kind.values else None
            own["max_step"] = self.unless(item.max_step)
        return with_options(
            f"{keyword} {name_text(item.scale)}.{name_text(item.short_name)} = {value}",
            range=span_text(item.range, getattr(item, "debt", False)),
            reference=self.unless(item.reference),
            unit=unit_text(item.unit),
            **own,
        )

    def _first(self, field: declared.FieldDeclaration) -> str:
        if isinstance(field.first, Expr):
            text = self.phraser.strictly(field.first)
            # Written in place, a fusion would go on following its parts.
            return self.phraser.let("part", text) if field.first.op == "fuse" else text
        values, grid = field.kind.shown(field.first), getattr(self.declarations[field.scale], "grid", None)
        return data_text(values.reshape(grid.rows, grid.columns) if grid and values.ndim else values)

    def _block(self, head: str, actions: Sequence[AnyAction]) -> str:
        return "\n    ".join([f"{head}:", *map(self.phraser.action, actions)])

    def _ticks(self, count: Expr | None, usual: int) -> str | None:
        # A bare number with the usual value would be dropped.
        return (
            self.phraser.strictly(count)
            if count is not None and is_value(count, usual)
            else self.unless(count)
        )

    def _rule(self, rule: declared.RuleDeclaration) -> str:
        condition = self.unless(rule.condition, True)
        head = with_options(
            f"{'When' if condition else 'Always'} {label_text(rule.name)}",
            condition,
            threshold=self.unless(rule.threshold),
            priority=_unless(rule.priority, 0),
            after=self._ticks(rule.after, 1),
            overlap=_unless(rule.overlap, None),
            cancellable=_unless(rule.cancellable, True),
            every=self._ticks(rule.every, 1),
            rising=_unless(rule.rising, False),
            cooldown=self._ticks(rule.cooldown, 0),
        )
        otherwise = [self._block("Otherwise", rule.otherwise)] if rule.otherwise else []
        return "\n".join([self._block(head, rule.actions), *otherwise])

    def _constraint(self, item: declared.ConstraintDeclaration) -> str:
        ends = map(self.text, item.sources), map(self.phraser.field, item.targets)
        source, target = (("[{}]" if len(item.targets) > 1 else "{}").format(", ".join(end)) for end in ends)
        usual = engines.constraint(list(map(Handle, item.targets)), item.sources, item.mode, 1.0, None)
        return with_options(
            f"Link {source} -> {target}",
            mode=item.mode,
            strength=self.unless(item.strength, 1.0),
            name=_unless(item.name, usual.name),
        )

    def _watch(self, watch: declared.WatchDeclaration) -> str:
        head = with_options(
            f"{'Converge' if watch.strategy else 'Watch'} {label_text(watch.name)} {self.text(watch.value)}",
            target=self.text(watch.target),
            tolerance=self.text(watch.tolerance),
            scale=self.unless(watch.size),
            decay=self.unless(watch.decay, USUAL_DECAY),
            tags=data_text(watch.tags) if watch.tags else None,
            strategy=watch.strategy if watch.strategy in declared.STRATEGIES else None,
        )
        return self._block(head, watch.safe) if watch.safe else head


def _heading(model: Model) -> str:
    clock, rules = model.clock, model.snapshot().all(declared.RuleDeclaration)
    return with_options(
        f"Model {literal(model.name)}",
        dt=_dt(clock),
        start=None if clock.start is None else show_date(clock.start).replace(" ", "T"),
        # The rules that share out a sleeping group's pool are crisp even in a graded model.
        graded="true" if model.graded and all(rule.threshold is not None for rule in rules) else None,
    )


def to_ws(model: Model) -> str:
    writer, lines, was_block = _Writer(model.snapshot()), [_heading(model)], True
    for item in writer.declarations.values():
        statement = writer.statement(item)
        if statement is not None:
            is_block = isinstance(item, declared.RuleDeclaration) or "\n" in statement
            lines += [""] * (is_block or was_block) + [*writer.phraser.lets, statement]
            writer.phraser.lets.clear()
            was_block = is_block
    text = "\n".join(lines) + "\n"
    try:
        tokens_of(text)
    except Mistake as mistake:
        raise ModelError(f"model {model.name!r} is too large to be read back as text: {mistake}") from None
    return text
