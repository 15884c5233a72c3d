"""A rule, read: the scale that it runs at, where it fires, and what it would write."""

from __future__ import annotations

from dataclasses import dataclass

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import Node, const, convert
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.model import functions
from cwsrkit.model.declarations import FieldDeclaration, RuleDeclaration
from cwsrkit.model.expression import Action, Expr
from cwsrkit.model.grading import grade, refuse_if_unreachable
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value, truth

CRISP_STRENGTH = const(1, FLOAT.dtype)


@dataclass(frozen=True)
class Write:
    """`value` has the field's kind. It is written once for each entity of `writer`."""

    action: Action
    amount: Expr
    value: Value
    writer: Layout


@dataclass(frozen=True)
class Rule:
    """The guard (`fires`, `strength`) is kept apart from the writes. It cannot decide where `fires.fault`."""

    declaration: RuleDeclaration
    scale: Layout
    fires: Value
    strength: Value
    writes: tuple[Write, ...]

    @property
    def name(self) -> str:
        return self.declaration.name


def fit(value: Value, field: FieldDeclaration, doing: str) -> Value:
    """A value in the kind of the field that it is written to."""
    given, kind = value.kind, field.kind
    if given is FLOAT and kind is INT:
        raise ModelError(
            f"it {doing} {field.name}, which holds integers.\n"
            f"Start the field from a float, as in {field.scale}.field({field.short_name!r}, 1.0), "
            f"or convert the value with .astype(int)."
        )
    if bool(given.values) != bool(kind.values) or (kind is BOOL and given is not BOOL):
        raise ModelError(f"it {doing} {field.name}, which holds {kind.plural}. Give it one of those.")
    return value.to(kind)


def _target(reader: Reader, action: Action) -> FieldDeclaration:
    target = reader.source(action.field)
    if not isinstance(target, FieldDeclaration):
        raise ModelError(
            f"it writes to the {target.title}, and rules can change only stored fields. "
            f"Declare it with scale.field(...), or change what it is made from."
        )
    if action.verb != "set" and target.kind not in (INT, FLOAT):
        raise ModelError(f"it adds to {target.name}, which holds {target.kind.plural}. Use .set(...).")
    return target


def _mentions(action: Action) -> list[Expr]:
    return [
        Expr("name", attr=action.field),
        action.value,
        *([Expr("id", attr=action.per)] if action.per else []),
    ]


def _writer(reader: Reader, rule: RuleDeclaration, action: Action, scale: Layout) -> Layout:
    if action.verb == "set" or scale.labels is None:
        return scale
    if action.per is not None:
        return reader.layout(action.per)
    own = reader.mentioned_scale([rule.condition, *_mentions(action)])
    if own is not scale:
        assert own is not None
        raise ModelError(
            f"another action makes it run for each of {scale.name}, so it is unclear whether `{action}` "
            f"happens once for each of them or once for each of {own.name}. "
            f"Say which: {action.field}.{action.verb}({action.value}, per={scale.name}) or per={own.name}."
        )
    return scale


def _write(reader: Reader, rule: RuleDeclaration, action: Action, scale: Layout, strength: Value) -> Write:
    target, writer = _target(reader, action), _writer(reader, rule, action, scale)
    amount = action.value * functions.dt if action.verb == "flow" else action.value
    value = reader.value(amount, strength)
    for needed in (reader.layout(target.scale), value.scale):
        if needed is not None and not writer.lies_within(needed):
            raise ModelError(
                f"`{action}` happens once for each of {writer.name}, but varies across {needed.name}. "
                f"Use per={needed.name}, or a value of {writer.name} (a draw takes per= too)."
            )
    doing = f"writes {amount} to" if action.verb == "set" else f"adds {amount} to"
    return Write(action, amount, fit(value, target, doing).at(writer), writer)


def rule_scale(reader: Reader, rule: RuleDeclaration) -> Layout:
    mentions = [expr for action in rule.actions for expr in _mentions(action)]
    return reader.mentioned_scale([rule.condition, *mentions]) or WHOLE


def read_rule(reader: Reader, rule: RuleDeclaration) -> Rule:
    scale = rule_scale(reader, rule)
    reader.claim_draws(rule.name, rule.expressions(), scale)
    fires = truth(rule.condition, reader.value(rule.condition))
    strength = Value(CRISP_STRENGTH, FLOAT)
    if rule.threshold is not None:
        setting = reader.setting(rule.threshold, "threshold=", lambda x: (x >= 0) & (x <= 1), "from 0 to 1")
        threshold: Node = convert(setting, FLOAT.dtype)
        whole = grade(reader, rule.condition, fires.scale or WHOLE)
        refuse_if_unreachable(reader, whole, threshold)
        strength = Value(whole.satisfaction, FLOAT, fires.scale)
        fires = Value(whole.reaches(threshold), BOOL, fires.scale, whole.fault)
    writes = tuple(_write(reader, rule, action, scale, strength) for action in rule.actions)
    return Rule(rule, scale, fires, strength, writes)
