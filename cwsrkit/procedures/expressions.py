"""Rewrites expressions. Each writes the lines that compute it, in Python's order, and gives a `Value`."""

from __future__ import annotations

import abc
import ast
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

from cwsrkit.errors import ModelError, suggest
from cwsrkit.model.expression import Expr
from cwsrkit.procedures.debugging import Debugging
from cwsrkit.procedures.draws import Draws
from cwsrkit.procedures.frames import Frame, assigned
from cwsrkit.procedures.library import Library
from cwsrkit.procedures.methods import Methods
from cwsrkit.procedures.operators import Operators, is_literal
from cwsrkit.procedures.source import Line, Parsed, Source
from cwsrkit.procedures.storage import Storage
from cwsrkit.procedures.values import Function, Group, Known, Scalar, Series, Stream, Value

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "pandas", "xarray"} - {"__main__"}
# The attributes of a scale's handle that are expressions.
_OF_SCALES = ("id", "parent", "source", "target", "x", "y")


class Refusal(ModelError):
    """A mistake that already has its line."""

    def __init__(self, line: Line, problem: str) -> None:
        super().__init__(f"{line}{problem}")


class Expressions(abc.ABC):
    frame: Frame

    def __init__(self, source: Source, storage: Storage, draws: Draws, debugging: Debugging) -> None:
        self.source, self.storage, self.debugging = source, storage, debugging
        self.script, self.entities, self.operators = storage.script, storage.entities, Operators(storage)
        self._methods = Methods(storage, draws)
        self._library = Library(
            storage, self.operators, draws, lambda function, args: self.call(function, args, {})
        )

    @abc.abstractmethod
    def inline(
        self,
        parsed: Parsed,
        tree: ast.FunctionDef | ast.Lambda,
        outer: Frame | None,
        args: list[Value],
        options: dict[str, Value],
    ) -> Value: ...

    @abc.abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    @contextlib.contextmanager
    def at(self, node: ast.AST, frame: Frame | None = None) -> Iterator[None]:
        script, outer_frame = self.script, self.frame
        outer = script.line, script.shown_line, self.storage.site
        self.frame = frame or outer_frame
        script.line = line = self.frame.parsed.line(node)
        self.storage.site = self.frame.key, node
        if line.filename == self.source.function.__code__.co_filename:
            script.shown_line = line.number
        try:
            yield
        except Refusal:
            raise
        except ModelError as error:
            raise Refusal(line, str(error)) from None
        finally:
            (script.line, script.shown_line, self.storage.site), self.frame = outer, outer_frame

    def value(self, node: ast.expr) -> Value:
        with self.at(node):
            return self._value(node)

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant():
                return Known(node.value)
            case ast.Name():
                owner = self.frame.owner(node.id)
                return (
                    owner.read(node.id)
                    if owner
                    else Known(self.source.outer(self.frame.parsed.function, node.id))
                )
            case ast.Attribute():
                return self.attribute(self.value(node.value), node.attr)
            case ast.Subscript():
                return self.subscript(self.value(node.value), self.value(node.slice))
            case ast.BinOp():
                return self.operators.binary(node.op, self.now(self.value(node.left)), self.value(node.right))
            case ast.UnaryOp(op=ast.Not()):
                return self.operators.negation(self.condition(node.operand))
            case ast.UnaryOp():
                return self.operators.unary(node.op, self.value(node.operand))
            case ast.BoolOp():
                return self._chain(
                    isinstance(node.op, ast.And),
                    [functools.partial(self.value, part) for part in node.values],
                )
            case ast.Compare():
                return self._comparison(node)
            case ast.IfExp():
                return self._conditional(node)
            case ast.Tuple():
                items = tuple(map(self.value, node.elts))
                return self._known_tuple(node, items) or Group(items)
            case ast.List():
                return self.storage.new_list(
                    (self.storage.site, "list"), Group(tuple(map(self.value, node.elts)))
                )
            case ast.ListComp():
                return self.storage.new_list((self.storage.site, "list"), self._stream(node))
            case ast.GeneratorExp():
                return self._stream(node)
            case ast.Lambda():
                return self.nested(node)
            case ast.Call():
                return self._call(node)
            case ast.JoinedStr():
                return self.debugging.text([self._text_part(part) for part in node.values])
        raise ModelError(
            f"`{ast.unparse(node)}` cannot be compiled: a procedure has no "
            f"{type(node).__name__.lower()} expressions."
        )

    def _known_tuple(self, node: ast.Tuple, items: Sequence[Value]) -> Value | None:
        values = [
            item.value
            for item in items
            if isinstance(item, Known) and is_literal(item, int | float | str | tuple)
        ]
        return Known(tuple(values)) if len(values) == len(node.elts) else None

    def _text_part(self, part: ast.expr) -> tuple[Value, str]:
        if not isinstance(part, ast.FormattedValue):
            return self.value(part), ""
        spec = "".join(str(getattr(item, "value", "")) for item in getattr(part.format_spec, "values", ()))
        return self.value(part.value), spec

    def nested(self, tree: ast.FunctionDef | ast.Lambda) -> Value:
        return Function(functools.partial(self.inline, self.frame.parsed, tree, self.frame))

    def now(self, value: Value) -> Value:
        """A field's handle, as the value that it has at this point."""
        if isinstance(value, Group):
            return Group(tuple(map(self.now, value.items)))
        if not (isinstance(value, Known) and isinstance(value.value, Expr)):
            return value
        has_scale = self.storage.columns.reader.mentioned_scale([value.value]) is not None
        return self.storage.scalar(value) if has_scale else value

    def condition(self, node: ast.expr) -> Value:
        """Only the truth of each part of `and` and `or` matters here, so the parts may be of any kinds."""
        with self.at(node):
            if isinstance(node, ast.BoolOp):
                return self._chain(
                    isinstance(node.op, ast.And),
                    [functools.partial(self.condition, part) for part in node.values],
                )
            return self.operators.truth(self._value(node))

    def _chain(self, is_and: bool, parts: Sequence[Callable[[], Value]]) -> Value:
        key, is_kept = (self.storage.site, "chain"), False
        with contextlib.ExitStack() as blocks:
            for part in parts:
                value = part()
                truth = Known(not is_and) if part is parts[-1] else self.operators.truth(value)
                if not isinstance(truth, Known):
                    self.storage.put(key, value)
                    blocks.enter_context(
                        self.script.block(f"if {'' if is_and else 'not '}{self.operators.test(truth)}")
                    )
                    is_kept = True
                elif truth.value != is_and:
                    if not is_kept:
                        return value
                    self.storage.put(key, value)
                    break
        return self.storage.get(key)

    def _comparison(self, node: ast.Compare) -> Value:
        operands = [self.now(self.value(node.left))]

        def link(op: ast.cmpop, right: ast.expr) -> Value:
            if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Set):
                operands.append(Group(tuple(map(self.value, right.elts))))
            else:
                operands.append(self.value(right))
            return self.operators.compare(op, *operands[-2:])

        return self._chain(
            True, [functools.partial(link, *pair) for pair in zip(node.ops, node.comparators, strict=True)]
        )

    def _conditional(self, node: ast.IfExp) -> Value:
        test, key = self.condition(node.test), (self.storage.site, "either")
        if isinstance(test, Known):
            return self.value(node.body if test.value else node.orelse)
        are_lists = []
        for header, branch in ((f"if {self.operators.test(test)}", node.body), ("else", node.orelse)):
            with self.script.block(header):
                value = self.value(branch)
                are_lists.append(isinstance(value, Series))
                (self.storage.new_list if are_lists[-1] else self.storage.put)(key, value)
        if any(are_lists) != all(are_lists):
            raise ModelError("this is a sequence in only one case. Keep to one kind.")
        return self.storage.list_at(key) if all(are_lists) else self.storage.get(key)

    def _stream(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        outer, first = self.frame, self.value(node.generators[0].iter)

        def each(body: Callable[[Value], None], stop: str | None) -> None:
            names = assigned(clause.target for clause in node.generators)
            user, frame = (
                (self.frame, self.storage.site),
                Frame(self.storage, (outer.key, node), outer.parsed, names, outer),
            )

            def turn(depth: int, item: Value) -> None:
                self.assign(node.generators[depth].target, item)
                with contextlib.ExitStack() as blocks:
                    for test in node.generators[depth].ifs:
                        blocks.enter_context(
                            self.script.block(f"if {self.operators.test(self.condition(test))}")
                        )
                    if depth + 1 < len(node.generators):
                        inner = node.generators[depth + 1].iter
                        with self.at(inner):
                            self.storage.each(self.value(inner), functools.partial(turn, depth + 1), stop)
                        return
                    result, own = self.value(node.elt), (self.frame, self.storage.site)
                    self.frame, self.storage.site = user
                    body(result)
                    self.frame, self.storage.site = own

            with self.at(node.generators[0].iter, frame):
                self.storage.each(first, functools.partial(turn, 0), stop)

        return Stream(each)

    def attribute(self, owner: Value, name: str) -> Value:
        scale = self.entities.scale_of(owner)
        is_node = scale is not None and (
            name not in _OF_SCALES or self.storage.columns.reader.layout(scale).labels is None
        )
        if not isinstance(owner, Known) or owner.value is None or isinstance(owner.value, Expr) or is_node:
            return self.entities.read(self.storage.scalar(owner), name)
        try:
            return Known(self.source.recall(owner.value, name, lambda: getattr(owner.value, name)))
        except AttributeError:
            if isinstance(owner.value, tuple) and hasattr(list, name):
                raise ModelError(
                    f"a list from outside a procedure is read-only in it, so .{name} cannot be used. "
                    f"Write to a field, and read it with world.history."
                ) from None
            raise ModelError(
                f"{owner.noun} has no attribute {name!r}. {suggest(name, dir(owner.value))}"
            ) from None

    def _entry(self, entries: dict[Any, Value], key: Value) -> Value:
        if isinstance(key, Known) and is_literal(key):
            if key.value not in entries:
                raise ModelError(f"there is no entry {key.value!r}. {suggest(key.value, entries)}")
            return entries[key.value]
        wanted, slot, is_found = (
            self.storage.scalar(key),
            (self.storage.site, "entry"),
            self.script.let("False"),
        )
        for label, value in entries.items():
            if not wanted.kind.values or label in wanted.kind.values:
                with self.script.block(
                    f"if {self.operators.test(self.operators.compare(ast.Eq(), wanted, Known(label)))}"
                ):
                    self.storage.put(slot, value)
                    self.script.write(f"{is_found} = True")
        self.script.fail_if(f"not {is_found}", "there is no entry for that key.")
        return self.storage.get(slot)

    def subscript(self, owner: Value, index: Value) -> Value:
        fixed, param = owner.value if isinstance(owner, Known) else None, self.storage.array_parameter(owner)
        name = index.value if isinstance(index, Known) and isinstance(index.value, str) else None
        if isinstance(fixed, dict):
            return self._entry({label: Known(value) for label, value in fixed.items()}, index)
        if name is not None and (scale := self.entities.scale_of(owner)):
            return Known(Expr("name", attr=self.storage.columns.reader.source(f"{scale}.{name}").name))
        if name is not None and isinstance(owner, Scalar):
            return self.entities.read(owner, name)
        if isinstance(fixed, Expr) and not param:
            return self.entities.expression(fixed, self.storage.scalar(index))
        if isinstance(index, Known) and isinstance(index.value, tuple):
            index = Group(tuple(map(Known, index.value)))
        if isinstance(index, Group):
            return functools.reduce(self.subscript, index.items, owner)
        parts = (
            owner.items
            if isinstance(owner, Group)
            else tuple(map(Known, fixed))
            if isinstance(fixed, tuple)
            else ()
        )
        if (
            isinstance(index, Known)
            and isinstance(index.value, int)
            and -len(parts) <= index.value < len(parts)
        ):
            return parts[index.value]
        items, place = self.storage.series(owner), self.storage.scalar(index)
        if param and place.kind.values:
            labels = param.labels or place.kind.values[: items.length]
            return self._entry({label: items.item(str(number)) for number, label in enumerate(labels)}, index)
        return items.item(self.storage.checked_place(items, place))

    def _call(self, node: ast.Call) -> Value:
        method = None
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value)
            is_handle = isinstance(owner, Known) and isinstance(owner.value, Expr)
            method = self._methods.find(self.storage.scalar(owner) if is_handle else owner, node.func.attr)
            function = Value() if method else self.attribute(owner, node.func.attr)
        else:
            function = self.value(node.func)
        if any(keyword.arg is None for keyword in node.keywords):
            raise ModelError("`**` cannot be compiled. Name each argument.")
        args = list(map(self.value, node.args))
        options = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        return _applied(method, args, options) if method else self.call(function, args, options)

    def call(self, function: Value, args: list[Value], options: dict[str, Value]) -> Value:
        if isinstance(function, Function):
            return function.call(args, options)
        fixed = function.value if isinstance(function, Known) else None
        if body := self._library.find(fixed) or self.debugging.find(fixed):
            return _applied(body, args, options)
        # A function that numba has already wrapped keeps its original.
        fixed = getattr(fixed, "py_func", fixed)
        module = str(getattr(fixed, "__module__", ""))
        is_foreign = module.partition(".")[0] in _LIBRARIES or module.startswith("cwsrkit.model.")
        if not isinstance(fixed, FunctionType) or is_foreign:
            name = getattr(fixed, "__name__", function.noun)
            is_draw = "random" in module + type(getattr(fixed, "__self__", None)).__module__
            advice = (
                "Draw with me.random(), me.choice(...) and the like, which follow the world's seed."
                if is_draw
                else "Call your own functions, or those of math. Put an aggregate in a derived field."
            )
            raise ModelError(f"{name} cannot be called from a procedure. {advice}")
        parsed = self.source.parsed(fixed)
        return self.inline(parsed, parsed.tree, None, args, options)


def _applied(body: Callable[..., Value], args: list[Value], options: dict[str, Value]) -> Value:
    try:
        inspect.signature(body).bind(*args, **options)
    except TypeError as error:
        names = ", ".join(inspect.signature(body).parameters)
        raise ModelError(f"the call does not fit: {error}. In a procedure it takes ({names}).") from None
    return body(*args, **options)
