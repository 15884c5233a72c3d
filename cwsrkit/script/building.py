"""Statements to a Model, each by the Python name of the same meaning."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable
from typing import Any

from cwsrkit.errors import ModelError
from cwsrkit.model.declarations import WatchDeclaration
from cwsrkit.model.engines import flag
from cwsrkit.model.expression import Expr
from cwsrkit.model.model import Model
from cwsrkit.model.scale import Scale
from cwsrkit.program.lowering import lower
from cwsrkit.script import planning, vocabulary, words
from cwsrkit.script.calling import blamed, called, options_by_name, rephrased
from cwsrkit.script.evaluating import Evaluator
from cwsrkit.script.files import path_from
from cwsrkit.script.options import NEEDED, OF_CONSTRAINTS, OF_DERIVED, OPTIONS
from cwsrkit.script.parsing import Node, Statement, kind_of, path_of, start_of, statements_of
from cwsrkit.script.source import Mistake, Source
from cwsrkit.tables.reading import is_path


class _Builder:
    """A method for each statement, which is given its name, itself and the values of its options."""

    def __init__(self, model: Model, source: Source) -> None:
        self.model, self.folder, self.evaluator = model, source.folder, Evaluator(model, source.folder)

    def declare(self, name: str, statement: Statement) -> Any:
        keyword = statement.keyword
        is_constraint = keyword == "Link" and planning.is_constraint(statement)
        known = OF_CONSTRAINTS if is_constraint else OPTIONS[keyword]
        nodes = options_by_name(statement.options, known, keyword)
        if keyword in planning.WATCHES and statement.value is None:
            watches = [item.name for item in self.model.snapshot().all(WatchDeclaration)]
            advice = words.nearest(name, watches).rstrip(".")
            raise statement.misshapen(f"names no value, and no line above declares {name!r}. {advice}")
        if keyword in NEEDED and NEEDED[keyword] not in nodes:
            raise statement.misshapen(f"needs {NEEDED[keyword]}=")
        options = {}
        for key, node in nodes.items():
            if key == "unit" and not isinstance(getattr(node.children[1], "value", None), str):
                raise Mistake(start_of(node), 'a unit with spaces goes in quotes, as in unit="m / s".')
            options[key] = self.evaluator.option(key, node)
            if key in words.CHOICES:
                options[key] = _chosen("mode" if is_constraint else key, options[key], node)
        with blamed(statement.at, nodes):
            method = "constraint" if is_constraint else keyword.casefold()
            return getattr(self, f"_{method}")(name, statement, options)

    def _value(self, statement: Statement) -> Any:
        if statement.value is None:
            raise statement.misshapen("needs a value")
        return self.evaluator.value(statement.value)

    def _data(self, given: Any) -> Any:
        return path_from(self.folder, given) if isinstance(given, str) else given

    def _scale_at(self, node: Node) -> Scale:
        is_name = kind_of(node) == "NAME" and node.value not in self.evaluator.lets
        if is_name and node.value not in self.model and node.value not in self.evaluator.waiting:
            scales = [name for name in self.model if isinstance(self.model[name], Scale)]
            advice = words.nearest(node.value, scales) if scales else f"Declare it: Scale {node.value}"
            raise Mistake(start_of(node), f"there is no scale {node.value!r}. {advice}")
        scale = self.evaluator.value(node)
        if not isinstance(scale, Scale):
            raise Mistake(start_of(node), f"`{repr(scale)[:60]}` is not a scale. Name one.")
        return scale

    def _field_at(self, node: Node) -> tuple[Scale, str]:
        return self._scale_at(node.children[0]), node.children[1].value

    def _model(self, name: str, statement: Statement, options: dict[str, Any]) -> Model:
        named = statement.subject if statement.label is None else statement.label
        if named is not None and not isinstance(getattr(named, "value", None), str):
            raise statement.misshapen("needs its name as one word, or in quotes", named)
        options["graded"] = flag(options.get("graded", False), "graded=")
        return Model(**{"name": self.model.name if named is None else named.value, **options})

    def _scale(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        if statement.value is not None and "size" in options:
            raise statement.misshapen("is given its size twice")
        size = options.pop("size", None) if statement.value is None else self._value(statement)
        level = options.pop("level", "macro" if size is None else "micro")
        getattr(self.model, level)(name, self._data(size), **options)

    def _field(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        (scale, name), value = self._field_at(statement.subject), statement.value
        callee = path_of(value.children[0]) if value is not None and kind_of(value) == "call" else ()
        # A fusion is continuous: it follows its parts.
        is_fusion = len(callee) == 1 and words.english(callee[0], words.FUNCTIONS) == "fuse"
        if is_fusion:
            options_by_name(statement.options, OF_DERIVED, "a fused Field")
        first = self._value(statement)
        if "column" in options or (is_path(first) and "values" not in options):
            first = self._data(first)
        (scale.derived if is_fusion else scale.field)(name, first, **options)

    def _derived(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        scale, name = self._field_at(statement.subject)
        scale.derived(name, self._value(statement), **options)

    def _input(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        scale, name = self._field_at(statement.subject)
        scale.input(name, self._data(self._value(statement)), **options)

    def _ref(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        scale, name = self._field_at(statement.subject)
        first = {} if statement.value is None else {"first": self._value(statement)}
        scale.ref(name, **first, **options)

    def _network(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        del options["nodes"]
        nodes = self._scale_at(planning.given(statement, "nodes").children[1])  # type: ignore[union-attr]
        nodes.network(name, () if statement.value is None else self._data(self._value(statement)), **options)

    def _param(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        value = self._value(statement)
        if isinstance(value, Expr):
            raise ModelError(f"a Param starts from plain numbers, not `{value}`. To name a formula, use Let.")
        self.model.param(name, value, **options)

    def _let(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        self.evaluator.lets[name] = self._value(statement)

    def _when(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        condition = True if statement.subject is None else self.evaluator.value(statement.subject)
        nodes = [*(statement.actions or ()), *statement.otherwise]
        actions = list(map(self.evaluator.action, nodes))
        count = len(statement.actions or ())

        def declare(first: int) -> None:
            own = actions[:first]
            self.model.when(name, condition, *own[:count], otherwise=own[count:], **options)

        try:
            declare(len(actions))
        except ModelError as error:
            guilty = _fewest(declare, len(actions), str(error))
            if guilty:
                raise Mistake(start_of(nodes[guilty - 1]), rephrased(error)) from None
            raise

    _always = _when

    def _link(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        (scale, name), method = self._field_at(statement.value), options.pop("method", "mean")
        declared = {key: options.pop(key) for key in OF_DERIVED if key in options}
        source = self.evaluator.value(statement.subject)
        formula = called(vocabulary.FUNCTIONS[method], method, [source], {"by": scale, **options})
        try:
            scale.derived(name, formula, **declared)
        except ModelError as error:
            if "does not lie within" in str(error):
                raise ModelError(f"{error} To steer a finer field, give the Link a mode=.") from None
            raise

    def _constraint(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        if "method" in options and "mode" in options:
            raise statement.misshapen("takes method= or mode=, not both")
        mode = options.pop("method", options.pop("mode", "bias"))
        declarations = self.model._catalogue.declarations
        before = len(declarations)
        self.model.constrain(self._value(statement), self.evaluator.value(statement.subject), mode, **options)
        if len(declarations) == before:
            raise ModelError("an earlier Link has the same name, or the same ends. Give this one a name=.")

    def _track(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        self.model.track(name, self._value(statement), **options)

    def _watch(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        if statement.keyword == "Converge" or "strategy" in options:
            safe = list(map(self.evaluator.action, statement.actions or ()))
            self.model.converge(name, self._value(statement), safe=safe, **options)
        else:
            self.model.watch(name, self._value(statement), **options)

    _converge = _watch

    def _evolve(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        param = self.evaluator.value(statement.subject)
        if "minimize" not in options:
            watches = self.model.snapshot().all(WatchDeclaration)
            if len(watches) != 1:
                raise statement.misshapen("needs minimize=, unless the model has just one Watch")
            options["minimize"] = self.model[watches[0].name]
        self.model.evolve(param, **options)

    def _invariant(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        self.model.invariant(name, self._value(statement))

    def _sleep(self, name: str, statement: Statement, options: dict[str, Any]) -> None:
        self.model.sleep(self._scale_at(statement.subject), **options)


def _chosen(option: str, word: Any, node: Node) -> str:
    spellings = words.CHOICES[option]
    if not isinstance(word, str) or word.casefold() not in spellings:
        advice = words.likely(str(word), dict.fromkeys(spellings.values()), spellings)
        raise Mistake(start_of(node.children[1]), f"there is no {option} {repr(word)[:100]}. {advice}")
    return spellings[word.casefold()]


def _fewest(declare: Callable[[int], None], count: int, refusal: str) -> int:
    """How many of a rule's actions it takes to meet the same refusal. The last of them is at fault."""

    def is_refused(first: int) -> bool:
        try:
            declare(first)
        except ModelError as error:
            return str(error) == refusal
        return False

    return bisect.bisect_left(range(count), True, key=is_refused)


def _arrange(model: Model, places: dict[str, int]) -> None:
    """The order of declarations settles ties and names draws, so it must be that of the text."""
    declarations = model._catalogue.declarations
    arranged = sorted(declarations, key=places.__getitem__)
    if arranged != list(declarations):
        for name in arranged:
            declarations[name] = declarations.pop(name)
        model._read_afresh()


def _check_signals(model: Model, mentions: dict[tuple[str, str], int]) -> None:
    """Only the whole model shows these to be wrong, and a World would not know the line."""
    doubtful = {
        f"cancels {name!r}" if function == "cancel" else f"happened({name!r})": at
        for (function, name), at in mentions.items()
        if function == "cancel" or (function == "happened" and ("emit", name) not in mentions)
    }
    if doubtful:
        with blamed(min(doubtful.values())):
            try:
                lower(model.snapshot())
            except ModelError as error:
                for quoted, at in doubtful.items():
                    if quoted in str(error):
                        raise Mistake(at, rephrased(error)) from None


def built(source: Source, name: str) -> Model:
    plan = planning.planned(statements_of(source.text), source)
    model = Model(name)
    for entry in plan:
        if entry[1].keyword == "Model":
            model = _Builder(model, source).declare(*entry)
    plan = [entry for entry in plan if entry[1].keyword != "Model"]
    builder, places = _Builder(model, source), dict[str, int]()
    builder.evaluator.waiting = {name for name, statement in plan if statement.keyword in planning.VALUED}
    for name, statement in planning.in_working_order(plan):
        try:
            builder.declare(name, statement)
        except Mistake as mistake:
            mistake.at = source.quoted_by(mistake) if mistake.at == statement.at else mistake.at
            raise
        builder.evaluator.waiting.discard(name)
        declarations = model._catalogue.declarations
        for declared in itertools.islice(reversed(declarations), max(len(declarations) - len(places), 0)):
            places[declared] = statement.at
    _arrange(model, places)
    _check_signals(model, builder.evaluator.mentions)
    return model
