"""Rewrites statements, and calls of the user's own functions, whose bodies are written in place."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence

from cwsrkit.errors import ModelError
from cwsrkit.fields.kinds import BOOL, INT
from cwsrkit.model.expression import Expr
from cwsrkit.procedures.expressions import Expressions, Refusal
from cwsrkit.procedures.frames import Frame, assigned, merged
from cwsrkit.procedures.source import Parsed
from cwsrkit.procedures.values import Group, Known, Scalar, Series, Value

_Tree = ast.FunctionDef | ast.Lambda
_ADVICE = {
    ast.Global: "Keep what lasts between visits in a field, of a macro scale if it is shared.",
    ast.Nonlocal: "Keep what lasts between visits in a field, of a macro scale if it is shared.",
    ast.Import: "Import outside the procedure.",
    ast.ImportFrom: "Import outside the procedure.",
    ast.Match: "Use if and elif.",
}


def _returns(nodes: Iterable[ast.AST]) -> Iterator[ast.Return]:
    for node in nodes:
        if isinstance(node, ast.Return):
            yield node
        elif not isinstance(node, ast.FunctionDef):
            yield from _returns(ast.iter_child_nodes(node))


def _message(node: ast.expr | None, otherwise: str) -> str:
    texts = [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)] if node else []
    return f"{otherwise}: {texts[0]!s}." if len(texts) == 1 else f"{otherwise}."


class Statements(Expressions):
    """A refusal is noted and passed over, since a later pass may know enough to do without it."""

    refusals: list[Refusal]
    _calling: list[_Tree]

    def visit(self, parsed: Parsed) -> None:
        self.refusals, self._calling = [], []
        self.frame = Frame(self.storage, (), parsed, (), None)
        with self.at(parsed.tree):
            self.inline(parsed, parsed.tree, None, [self.entities.me], {})

    def _arguments(
        self, parsed: Parsed, tree: _Tree, args: list[Value], options: dict[str, Value]
    ) -> dict[str, Value]:
        given, parameter = tree.args, inspect.Parameter
        if given.vararg or given.kwarg:
            raise ModelError("a function with *args or **kwargs cannot be compiled. Name each parameter.")
        signature = inspect.Signature(
            [parameter(arg.arg, parameter.POSITIONAL_OR_KEYWORD) for arg in (*given.posonlyargs, *given.args)]
            + [parameter(arg.arg, parameter.KEYWORD_ONLY) for arg in given.kwonlyargs]
        )
        try:
            values = dict(signature.bind_partial(*args, **options).arguments)
        except TypeError as error:
            raise ModelError(
                f"the call does not fit {getattr(tree, 'name', 'the lambda')}{signature}: {error}."
            ) from None
        own = (
            inspect.signature(parsed.function, follow_wrapped=False).parameters if tree is parsed.tree else {}
        )
        for name in signature.parameters:
            if name not in values:
                if name not in own or own[name].default is parameter.empty:
                    raise ModelError(
                        f"{getattr(tree, 'name', 'the lambda')}{signature} is given no value for `{name}`."
                    )
                fetch = functools.partial(getattr, own[name], "default")
                values[name] = Known(self.source.recall(parsed.function, f"default of {name}", fetch))
        return values

    def inline(
        self, parsed: Parsed, tree: _Tree, outer: Frame | None, args: list[Value], options: dict[str, Value]
    ) -> Value:
        if tree in self._calling:
            raise ModelError(
                "a function that calls itself cannot be compiled. "
                "Use a loop, with a list for what is pending."
            )
        values = self._arguments(parsed, tree, args, options)
        body = (
            tree.body
            if isinstance(tree.body, list)
            else [ast.copy_location(ast.Return(tree.body), tree.body)]
        )
        frame = Frame(self.storage, (self.storage.site, tree), parsed, [*values, *assigned(body)], outer)
        self._calling.append(tree)
        try:
            with self.at(tree, frame):
                for name, value in values.items():
                    self._bind(name, value)
                result = self._body(body)
        finally:
            self._calling.pop()
        for name, binding in (self.frame.bindings or {}).items():
            if name in frame.assignments and self.debugging.is_on:
                self.debugging.show(name, binding.exact or self.frame.read(name))
        return result

    def _body(self, body: Sequence[ast.stmt]) -> Value:
        frame, returns = self.frame, list(_returns(body))
        if returns in ([], [body[-1]]):
            self._block(body[: -1 if returns else None])
            last = returns[0].value if returns and frame.bindings is not None else None
            return self.now(self.value(last)) if last else Known(None)
        self.script.write(f"{frame.returned} = False")
        # Leaving this loop is how the function returns.
        with self.script.block("while True"):
            self._block(body)
            if frame.bindings is not None:
                self._return(Known(None))
        slots = set(frame.results)
        if len(slots) > 1:
            raise ModelError(
                "this function returns values of different kinds. Keep to one: only an entity can be None."
            )
        return frame.from_slot(slots.pop()) if slots and None not in slots else Known(None)

    def _return(self, value: Value) -> None:
        frame = self.frame
        frame.results.append(frame.keep("(result)", value).slot)
        for loop in frame.loops:
            loop.has_return = True
        self.script.write(*[f"{frame.returned} = True"] * bool(frame.loops), "break")
        frame.bindings = None

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if self.frame.bindings is None:
                return
            try:
                with self.at(statement):
                    self._statement(statement)
            except Refusal as refusal:
                self.refusals.append(refusal)

    def _test(self, node: ast.expr) -> Value:
        try:
            return self.condition(node)
        except Refusal as refusal:
            self.refusals.append(refusal)
            return Scalar("False", BOOL)

    def _statement(self, node: ast.stmt) -> None:
        frame, script = self.frame, self.script
        match node:
            case ast.Expr():
                self.value(node.value)
            case ast.Assign(targets, source) | ast.AnnAssign(targets, _, ast.expr() as source):
                value = self.now(self.value(source))
                for target in targets if isinstance(targets, list) else [targets]:
                    self._refuse_alias(target, source, value)
                    self.assign(target, value)
            case ast.AugAssign():
                read, write = self._place(node.target)
                write(self.operators.binary(node.op, read(), self.value(node.value)))
            case ast.If():
                self._if(node)
            case ast.While() | ast.For():
                self._loop(node)
            case ast.Break() | ast.Continue():
                is_break, loop = isinstance(node, ast.Break), frame.loops[-1]
                (loop.breaks if is_break else loop.continues).append(dict(frame.bindings or {}))
                script.write(*[f"{loop.broken} = True"] * is_break, "break" if is_break else "continue")
                frame.bindings = None
            case ast.Return():
                self._return(self.now(self.value(node.value)) if node.value else Known(None))
            case ast.FunctionDef(decorator_list=[]):
                frame.bind(node.name, self.nested(node))
            case ast.Assert():
                script.fail_if(
                    f"not {self.operators.test(self.condition(node.test))}",
                    _message(node.msg, "the assertion fails"),
                )
            case ast.Raise():
                script.fail_if("True", _message(node.exc, "it raises an exception"))
                frame.bindings = None
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise ModelError(
                    f"this statement cannot be compiled. {_ADVICE.get(type(node), 'Do without it.')}"
                )

    def _refuse_alias(self, target: ast.expr, source: ast.expr, value: Value) -> None:
        if (
            isinstance(target, ast.Name)
            and isinstance(source, ast.Name)
            and isinstance(value, Series)
            and value.key is not None
        ):
            raise ModelError(f"two names cannot share one list. Copy it: {target.id} = list({source.id}).")

    def _bind(self, name: str, value: Value) -> None:
        self.frame.bind(name, value)
        self.debugging.show(name, value)

    def _place(self, target: ast.expr) -> tuple[Callable[[], Value], Callable[[Value], None]]:
        """How to read and how to write a target, whose parts are evaluated once."""
        storage, entities = self.storage, self.entities
        if isinstance(target, ast.Name):
            return lambda: self.frame.read(target.id), functools.partial(self._bind, target.id)
        if not isinstance(target, ast.Attribute | ast.Subscript):
            raise ModelError("this target cannot be compiled. Name each part.")
        owner = self.value(target.value)
        index = Known(target.attr) if isinstance(target, ast.Attribute) else self.value(target.slice)
        if isinstance(owner, Series) and owner.key is not None:
            place = storage.checked_place(owner, index)
            return lambda: owner.item(place), lambda value: storage.put(("list", owner.key), value, place)
        if isinstance(target, ast.Subscript) and isinstance(owner, Known) and isinstance(owner.value, Expr):
            field = entities.field_of(owner, "what is written to")
            entity, name = entities.ancestor(storage.scalar(index), field.scale), field.short_name
        elif (
            isinstance(index, Known)
            and isinstance(index.value, str)
            and (isinstance(owner, Scalar) or entities.scale_of(owner))
        ):
            entity, name = storage.scalar(owner), index.value
        else:
            raise ModelError(f"{owner.noun} cannot be changed by a procedure. Keep what changes in a field.")
        return lambda: entities.read(entity, name), lambda value: entities.write(
            entity, name, storage.scalar(value)
        )

    def assign(self, target: ast.expr, value: Value) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            self._place(target)[1](value)
            return
        count = len(target.elts)
        if isinstance(value, Known) and isinstance(value.value, tuple):
            value = Group(tuple(map(Known, value.value)))
        if isinstance(value, Scalar):
            raise ModelError(f"{value.noun} cannot be unpacked into {count} parts.")
        if not isinstance(value, Group):
            items = self.storage.series(value)
            self.script.fail_if(f"{items.count} != {count}", f"this cannot be unpacked into {count} parts.")
            value = Group(tuple(items.item(str(place)) for place in range(count)))
        if len(value.items) != count:
            raise ModelError(f"a tuple of {len(value.items)} cannot be unpacked into {count} parts.")
        for part, item in zip(target.elts, value.items, strict=True):
            self.assign(part, item)

    def _counted(self, node: ast.If, test: Value) -> bool:
        """Writes `if test: count += 1` as a sum. The test for overflow would keep it a branch."""
        match node.body, node.orelse:
            case [ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub() as op, ast.Constant(int(step)))], []:
                with self.at(node.body[0]):
                    count = self.frame.read(name)
                    if isinstance(count, Scalar) and count.kind is INT and abs(step) < 2**63:
                        change = self.script.scalar(f"{self.operators.test(test)} * {int(step)}", INT)
                        self._bind(name, self.operators.binary(op, count, change))
                        return True
        return False

    def _if(self, node: ast.If) -> None:
        frame, test = self.frame, self._test(node.test)
        if isinstance(test, Known):
            self._block(node.body if test.value else node.orelse)
            return
        if not self.debugging.is_on and self._counted(node, test):
            return
        before, ends = frame.bindings or {}, []
        for header, branch in ((f"if {self.operators.test(test)}", node.body), ("else", node.orelse)):
            frame.bindings = dict(before)
            if branch:
                with self.script.block(header):
                    self._block(branch)
            ends.append(frame.bindings)
        frame.bindings = merged(ends)

    def _loop(self, node: ast.While | ast.For) -> None:
        frame, script = self.frame, self.script
        # A break must leave one loop, so a generator is listed first.
        items = self.storage.series(self.value(node.iter)) if isinstance(node, ast.For) else None
        if (
            isinstance(node, ast.For)
            and isinstance(node.iter, ast.Name)
            and node.iter.id in set(assigned([node]))
        ):
            items = self.storage.new_list((self.storage.site, "walked"), items or Value())
        head, loop = frame.enter_loop(node), frame.loops[-1]
        loop.broken, ends = script.let("False"), True
        try:
            if isinstance(node, ast.For) and items:

                def turn(place: str) -> None:
                    self.assign(node.target, items.item(place))
                    self._block(node.body)

                self.storage.loop(items, turn)
            elif isinstance(node, ast.While):
                with script.block("while True"):
                    self.storage.step()
                    test = self._test(node.test)
                    ends = not (isinstance(test, Known) and test.value)
                    with script.block(f"if not {self.operators.test(test)}"):
                        script.write("break")
                    self._block(node.body)
        finally:
            frame.leave_loop(node, head)
        if loop.has_return:
            with script.block(f"if {frame.returned}"):
                script.write("break")
        frame.bindings = head if ends else None
        if node.orelse:
            with script.block(f"if not {loop.broken}"):
                self._block(node.orelse)
        frame.bindings = merged([frame.bindings, *loop.breaks])
