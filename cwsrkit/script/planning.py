"""What each statement declares, and an order in which each finds the names that it uses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from lark import Tree

from cwsrkit.expr.graph import postorder
from cwsrkit.script import words
from cwsrkit.script.parsing import Node, Statement, kind_of, path_of, start_of
from cwsrkit.script.source import Mistake, Source

RULES = ("When", "Always")
WATCHES = ("Watch", "Converge")
_FIELDS = ("Field", "Derived", "Input", "Ref")
_MEASURES = ("Track", *WATCHES, "Invariant")
# What a name in an expression can stand for.
VALUED = (*_FIELDS, "Scale", "Network", "Param", "Let", "Link", "Track", *WATCHES)

# The name that a statement declares, and the statement.
Plan = list[tuple[str, Statement]]


def option_name(option: Node) -> str:
    return words.english(option.children[0].value, words.OPTIONS)


def given(statement: Statement, name: str) -> Node | None:
    return next((option for option in statement.options if option_name(option) == name), None)


def is_constraint(link: Statement) -> bool:
    method = given(link, "method")
    chosen = method and getattr(method.children[1], "value", None)
    is_mode = isinstance(chosen, str) and chosen.casefold() in words.CHOICES["mode"]
    arrow = link.joint and link.joint.value
    return arrow == "constrain" or (arrow == "->" and (is_mode or given(link, "mode") is not None))


def _check_shape(statement: Statement) -> None:
    keyword, joint = statement.keyword, statement.joint
    if keyword == "Link" and (not joint or joint.type != "ARROW" or statement.subject is None):
        raise statement.misshapen("needs a source, an arrow and a target", joint)
    if keyword == "When" and statement.subject is None:
        raise statement.misshapen("needs a condition, in which == compares")
    if keyword == "When" and joint and joint.type == "EQUALS":
        raise Mistake(start_of(joint), "a condition cannot set a value. Did you mean ==?")
    takes_value = keyword not in (*RULES, "Model", "Evolve", "Sleep") and statement.label is None
    if joint and keyword != "Link" and (joint.type == "ARROW" or not takes_value):
        raise statement.misshapen(f"takes no {joint.strip()} here", joint)
    if keyword == "Always" and statement.subject is not None:
        raise statement.misshapen("takes no condition, and its name goes in [ ]", statement.subject)
    if keyword not in (*RULES, "Converge") and statement.actions is not None:
        raise statement.misshapen("takes no colon and no actions")


def _named(statement: Statement, number: int) -> tuple[str, Statement]:
    """A track, a watch or an invariant is left with what it measures as its `value`."""
    keyword, label = statement.keyword, statement.label
    path = path_of(statement.value if keyword == "Link" else statement.subject)
    if keyword == "Model" or (keyword == "Link" and is_constraint(statement)):
        return f"({keyword} {number if keyword == 'Link' else 'line'})", statement
    if keyword in RULES:
        return f"rule {number}" if label is None else label.value, statement
    if keyword in _MEASURES and statement.joint is None:
        is_setting = (
            keyword in WATCHES and label is None and len(path) == 1 and not given(statement, "target")
        )
        if label is None and not path and keyword != "Invariant":
            raise statement.misshapen("needs a name")
        # The field itself holds its own name.
        own = path[0] if is_setting else f"{keyword.casefold()} {'.'.join(path) or number}"
        measured = None if is_setting else statement.subject
        return own if label is None else label.value, replace(statement, subject=None, value=measured)
    if len(path) != (2 if keyword in (*_FIELDS, "Link") else 1):
        needs = "a name of the form scale.field" if keyword in (*_FIELDS, "Link") else "a name of one word"
        raise statement.misshapen(
            f"needs {needs}", statement.value if keyword == "Link" else statement.subject
        )
    prefix = f"{keyword.casefold()} " if keyword in ("Evolve", "Sleep") else ""
    return prefix + ".".join(path), statement


def _merged(first: Statement, second: Statement) -> Statement | None:
    """Two statements as one, if the second only adds to the first."""
    keywords = first.keyword, second.keyword
    changed = set(map(option_name, second.options))
    options = (*(option for option in first.options if option_name(option) not in changed), *second.options)
    if keywords == ("Field", "Link"):
        return replace(second, options=options)
    if keywords == ("Evolve", "Evolve") and not given(second, "minimize"):
        return replace(first, options=options)
    if set(keywords) <= set(WATCHES) and second.value is None:
        keyword = "Converge" if "Converge" in keywords else "Watch"
        return replace(first, keyword=keyword, options=options, actions=second.actions or first.actions)
    return None


def planned(statements: list[Statement], source: Source) -> Plan:
    """In the order of the text, with each name once."""
    plan: dict[tuple[bool, str], Statement] = {}
    counts: dict[str, int] = {}
    for written in statements:
        _check_shape(written)
        family = "When" if written.keyword in RULES else written.keyword
        counts[family] = counts.get(family, 0) + 1
        name, statement = _named(written, counts[family])
        # A Let is no declaration, so it may share a rule's name.
        key = statement.keyword in VALUED, name
        earlier = plan.get(key)
        merged = statement if earlier is None else _merged(earlier, statement)
        if merged is None:
            assert earlier is not None
            what = "the Model line" if statement.keyword == "Model" else repr(name)
            raise Mistake(
                statement.at,
                f"{what} is already declared on line {source.line_of(earlier.at)}. Rename or remove one.",
            )
        plan[key] = merged
    return [(name, statement) for (_, name), statement in plan.items()]


def _mentions(statement: Statement) -> Iterator[str]:
    is_declared = statement.keyword not in (*RULES, "Link", "Evolve", "Sleep")
    subject, value = statement.subject, statement.value
    if statement.keyword == "Link" and not is_constraint(statement):
        value = value and value.children[0]
    elif is_declared:
        subject = subject.children[0] if len(path_of(subject)) == 2 else None  # type: ignore[union-attr]
    pending = [subject, value, *statement.options, *(statement.actions or ()), *statement.otherwise]
    while pending:
        node = pending.pop()
        if path := path_of(node):
            yield from {path[0], ".".join(path)}
        elif isinstance(node, Tree):
            children: list[Node] = node.children or [None]
            first, *rest = children
            if node.data == "call" and len(path := path_of(first)) == 2:
                # spawn takes the names of fields as options.
                named = [item for item in rest[0].children if kind_of(item) == "option"]
                yield from (f"{path[0]}.{item.children[0].value}" for item in named)
                first = first.children[0]
            elif node.data == "index" and len(path := path_of(first)) == 1:
                yield f"{path[0]}.{getattr(rest[0], 'value', '')}"
            elif node.data == "call" and path_of(first):
                is_recalled = words.english(first.value, words.FUNCTIONS) == "experience"
                yield from (str(getattr(item, "value", "")) for item in rest[0].children if is_recalled)
                first = None
            pending += [first, *rest]


def in_working_order(plan: Plan) -> Plan:
    """As written, except that a statement comes after those whose names it uses."""
    # Safe actions may read their own watch, so it is declared without them, and at the end with them.
    with_safe = [(name, item) for name, item in plan if item.keyword == "Converge" and item.actions]
    plan = [
        (name, replace(item, actions=None) if item.keyword == "Converge" else item) for name, item in plan
    ]
    declaring = {entry[0]: entry for entry in plan if entry[1].keyword in VALUED}
    sleeps = [entry for entry in plan if entry[1].keyword == "Sleep"]
    watches = [entry for entry in plan if entry[1].keyword in WATCHES]

    def needs(entry: tuple[str, Statement]) -> Plan:
        names = set(_mentions(entry[1]))
        found = [declaring[name] for name in names if name in declaring]
        if any(name.endswith("_pool") and name not in declaring for name in names):
            found += sleeps
        if entry[1].keyword == "Evolve" and not given(entry[1], "minimize"):
            found += watches
        return sorted(found, key=lambda other: other[1].at)

    return [*postorder(plan, needs), *with_safe]
