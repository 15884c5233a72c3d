"""Expressions and actions, built by calling the Python names."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.model import functions
from cwsrkit.model.actions import AnyAction
from cwsrkit.model.declarations import Declaration
from cwsrkit.model.engines import as_actions
from cwsrkit.model.expression import Expr, as_expr
from cwsrkit.model.model import Model
from cwsrkit.model.scale import Scale
from cwsrkit.script import operators, vocabulary, words
from cwsrkit.script.calling import blamed, called, option_names, options_by_name
from cwsrkit.script.files import column_of, table_reader
from cwsrkit.script.options import OF_RULES
from cwsrkit.script.parsing import Node, kind_of, start_of
from cwsrkit.script.planning import option_name
from cwsrkit.script.source import MOST_CONDITIONS, Mistake

# A bare word after one of these is text.
TEXT_OPTIONS = (
    *(*words.CHOICES, "name", "values", "tags", "dims", "dtype"),
    *("column", "columns", "label", "index", "sheet", "text", "missing", "encoding"),
)


class Evaluator:
    """`lets` holds the values that Let has named, and `waiting` the names that are still to be declared.

    `mentions` has where each function that takes a name was first given it.
    """

    def __init__(self, model: Model, folder: Path) -> None:
        self.model = model
        self.lets: dict[str, Any] = {}
        self.waiting: set[str] = set()
        self.mentions: dict[tuple[str, str], int] = {}
        self.functions = vocabulary.FUNCTIONS | {"read_table": table_reader(folder)}
        self._conditions: dict[Expr, int] = {}

    def value(self, node: Node) -> Any:
        kind = kind_of(node)
        if kind == "LITERAL":
            return node.value
        if kind == "NAME":
            return self._name(node)
        with blamed(start_of(node)):
            return getattr(self, f"_{kind}")(*node.children)

    def text(self, node: Node) -> Any:
        """As `value`, but a bare word stands for itself."""
        if kind_of(node) == "list":
            return [
                item.value if kind_of(item) == "NAME" else self.value(item)
                for item in self._items(node.children[1])
            ]
        return self.lets.get(node.value, node.value) if kind_of(node) == "NAME" else self.value(node)

    def option(self, name: str, option: Node, owner: str = "") -> Any:
        node = option.children[1]
        # A grid's columns are counted, and a table's are named.
        is_text = name in TEXT_OPTIONS and (owner, name) != ("grid", "columns")
        return self.text(node) if is_text else self.value(node)

    def action(self, node: Node) -> AnyAction:
        subject, *rest = node.children
        with blamed(start_of(node)):
            if not rest:
                return as_actions([self.value(subject)])[0]
            sign, given, options = rest
            field, value = as_expr(self.value(subject)), self.value(given)
            symbol = sign.value.rstrip("=")
            for option in options.children:
                if option_name(option) in OF_RULES:
                    raise Mistake(start_of(option), "this is an option of the rule. Put it before the colon.")
            named = options_by_name(options.children, ["per"] if symbol in ("+", "-") else [], sign.value)
            if symbol not in ("+", "-"):
                return field.set(operators.binary(symbol, field, value) if symbol else value)
            per = self.option("per", named["per"]) if named else None
            return field.add(value if symbol == "+" else operators.negated(value), per)

    def _name(self, token: Node) -> Any:
        name = token.value
        if name in self.lets:
            return self.lets[name]
        if name in self.model and not isinstance(found := self.model[name], Declaration):
            return found
        builtin = words.english(name, words.FUNCTIONS)
        if builtin in vocabulary.VALUES and name not in self.waiting:
            return vocabulary.VALUES[builtin]
        raise Mistake(start_of(token), self._unknown(name))

    def _unknown(self, name: str) -> str:
        if name in self.waiting:
            return (
                f"{name} depends on itself, in a cycle. Feedback needs time: make one of them a Field "
                "with a plain first value, and change it with a rule."
            )
        declarations = self.model.snapshot().declarations
        known = [item for item in declarations if not isinstance(self.model[item], Declaration)]
        known += [*self.lets, *sorted(self.waiting), *vocabulary.VALUES]
        kinds = [getattr(item, "kind", None) for item in declarations.values()]
        if any(kind and name in kind.values for kind in kinds):
            advice = f'Did you mean "{name}", in quotes?'
        elif name.startswith("非"):
            advice = f"Did you mean '非 {name[1:]}', with a space?"
        elif name in ("ck", "np", "math"):
            advice = f"Leave out '{name}.': functions go by their bare names."
        elif name.casefold() in self.functions and not any(item.endswith(f".{name}") for item in known):
            advice = f"Did you mean {name}(...)?"
        else:
            advice = words.nearest(name, known)
            advice = advice.replace("Choose from", "Put text in quotes, or choose from", 1)
        return f"there is no field, parameter or scale {name[:100]!r}. {advice}"

    def _attribute(self, node: Node, token: Node) -> Any:
        owner, name = self.value(node), token.value
        with blamed(start_of(token)):
            if isinstance(owner, pd.DataFrame | xr.Dataset):
                return column_of(owner, name)
            if isinstance(owner, Scale) and not vocabulary.is_pointer_of(owner, name):
                if f"{owner.name}.{name}" in self.model:
                    return owner[name]
                if f"{owner.name}.{name}" in self.waiting and name != "id":
                    raise ModelError(self._unknown(f"{owner.name}.{name}"))
            member = self._member(owner, name)
            if not isinstance(member, property):
                raise ModelError(f"{name} needs brackets. Did you mean {name}(...)?")
            return member.__get__(owner)

    def _member(self, owner: Any, name: str) -> Any:
        members = vocabulary.members_of(owner)
        if (usual := words.english(name, words.FUNCTIONS)) in members:
            return members[usual]
        if isinstance(owner, Scale):
            prefix = f"{owner.name}."
            names = [item for item in (*self.model, *sorted(self.waiting)) if item.startswith(prefix)]
            advice = words.nearest(name, [*(item.removeprefix(prefix) for item in names), *members])
            raise ModelError(f"{owner.name} has no field {name[:100]!r}. {advice}")
        if isinstance(owner, Expr) and usual in self.functions:
            advice = f"Did you mean {name}({owner})?"
        else:
            advice = words.likely(name, members, words.FUNCTIONS) if members else "Take it out."
        raise ModelError(f"`{repr(owner)[:60]}` has no .{name[:100]}. {advice}")

    def _call(self, callee: Node, arguments: Node) -> Any:
        if kind_of(callee) not in ("NAME", "attribute"):
            raise ModelError("only a function takes brackets. To multiply, write *.")
        token = callee if kind_of(callee) == "NAME" else callee.children[1]
        name = words.english(token.value, words.FUNCTIONS)
        given = [] if token is callee else [self.value(callee.children[0])]
        with blamed(start_of(token)):
            function = self._member(given[0], token.value) if given else self.functions.get(name)
            # Where a user's name hides one of the kit's own, empty brackets still reach that.
            if isinstance(function, property) or (function is None and name in vocabulary.VALUES):
                if arguments.children:
                    raise ModelError(f"{token.value} takes no arguments. Leave the brackets out.")
                return function.__get__(given[0]) if function else vocabulary.VALUES[name]
            if function is None:
                advice = words.likely(token.value, self.functions, words.FUNCTIONS)
                raise ModelError(f"there is no function {token.value[:100]!r}. {advice}")
        named = [item for item in arguments.children if kind_of(item) == "option"]
        plain = self._items(arguments, skipped="option")
        given += map(self.text if name in vocabulary.NAMING else self.value, plain)
        if name in vocabulary.NAMING and plain and isinstance(given[0], str):
            self.mentions.setdefault((name, given[0]), start_of(plain[0]))
        if token is callee and name in ("min", "max") and len(given) > 1 and not isinstance(given[1], Scale):
            raise ModelError(f"{name} is over the entities of a scale. Did you mean {name}imum(a, b)?")
        known = option_names(function)
        if known is None:
            options = {item.children[0].value: item for item in named}
            if len(options) < len(named):
                raise ModelError(f"{name} is given a name twice. Keep one.")
            values = {key: self.value(item.children[1]) for key, item in options.items()}
        else:
            options = options_by_name(named, known, name)
            values = {key: self.option(key, item, name) for key, item in options.items()}
        with blamed(start_of(token), options):
            return self._counted(called(function, name, given, values))

    def _items(self, arguments: Node, skipped: str = "") -> list[Node]:
        items = [item for item in arguments.children if kind_of(item) != skipped]
        for item in items:
            if kind_of(item) in ("option", "entry"):
                raise Mistake(start_of(item), "only a plain value can stand here. To compare, write ==.")
        return items

    def _index(self, node: Node, index: Node) -> Any:
        owner = self.value(node)
        if isinstance(owner, pd.DataFrame | xr.Dataset):
            return column_of(owner, self.text(index))
        return owner[self.text(index)] if isinstance(owner, Scale) else as_expr(owner)[self.value(index)]

    def _list(self, bracket: Node, arguments: Node) -> list[Any]:
        return [self.value(item) for item in self._items(arguments)]

    def _pair(self, first: Node, arguments: Node) -> tuple[Any, ...]:
        return tuple(map(self.value, [first, *self._items(arguments)]))

    def _mapping(self, brace: Node, arguments: Node) -> dict[str, Any]:
        found = {}
        for entry in arguments.children:
            key = entry.children[0].value if kind_of(entry) == "entry" else None
            if not isinstance(key, str) or key in found:
                raise Mistake(start_of(entry), 'give each entry a name of its own: {"well": 1, "ill": 2}.')
            found[key] = self.value(entry.children[1])
        return found

    def _span(self, low: Node, dots: Node, high: Node) -> tuple[Any, ...]:
        return tuple(self.value(end.children[0]) if end.children else None for end in (low, high))

    def _counted(self, result: Any) -> Any:
        if isinstance(result, Expr) and result.op in ("&", "|", "~", "weight"):
            count = self._conditions[result] = sum(self._conditions.get(arg, 1) for arg in result.args)
            if count > MOST_CONDITIONS:
                raise ModelError(
                    f"a condition has at most {MOST_CONDITIONS:,} parts. Make a part a Derived field."
                )
        return result

    def _chain(self, first: Node, *rest: Node) -> Any:
        result = self.value(first)
        for sign, operand in zip(rest[::2], rest[1::2], strict=True):
            right = self.value(operand)
            with blamed(start_of(sign)):
                result = self._counted(operators.binary(sign.value, result, right))
        return result

    _expression = _exclusive = _conjunction = _sum = _product = _power = _chain

    def _comparison(self, *parts: Node) -> Any:
        if len(parts) == 3:
            return self._chain(*parts)
        if [sign.value for sign in parts[1::2]] != ["<=", "<="]:
            raise Mistake(
                start_of(parts[3]), "only a <= x <= b can be chained. Join other comparisons with and."
            )
        low, x, high = map(self.value, parts[::2])
        return as_expr(x).between(low, high)

    def _weighted(self, test: Node, weight: Node) -> Expr:
        return self._counted(as_expr(self.value(test)).weight(self.value(weight)))

    def _negation(self, sign: Node, operand: Node) -> Expr:
        return self._counted(~as_expr(self.value(operand)))

    def _signed(self, sign: Node, operand: Node) -> Any:
        return operators.negated(self.value(operand)) if sign.value == "-" else self.value(operand)

    def _directed(self, operand: Node, arrow: Node) -> Any:
        return functions.down(self.value(operand)) if arrow.value == "↓" else self.value(operand)
