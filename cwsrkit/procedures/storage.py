"""Where values are kept: variables that several statements assign, lists, and the user's constant arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr import graph, types
from cwsrkit.expr.graph import Node
from cwsrkit.expr.subnormals import flushed
from cwsrkit.expr.types import Array, domain_of
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, Kind, as_array, kind_of, pointer, stored
from cwsrkit.model.declarations import ParamDeclaration, ScaleDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.sources import parameter_column
from cwsrkit.procedures.columns import loaded
from cwsrkit.procedures.entities import Entities
from cwsrkit.procedures.script import DETAIL
from cwsrkit.procedures.values import (
    NUMBERS,
    Group,
    Known,
    Scalar,
    Series,
    Shape,
    Stream,
    Value,
    code_as,
    constant,
    joined,
)

# A list has room for this many items more than the model's largest scale has entities.
SPARE_ITEMS = 4096
STEPS = "_steps"


def shape_of(value: Value) -> Shape:
    if isinstance(value, Group):
        return tuple(map(shape_of, value.items))
    assert isinstance(value, Scalar)
    return value.kind


class Storage:
    def __init__(self, entities: Entities) -> None:
        self.entities, self.columns, self.script = entities, entities.columns, entities.columns.script
        self._lessons, self._reader = self.script.lessons, entities.columns.reader
        # Names the expression that is being rewritten, the same way in every pass.
        self.site: Hashable = None

    def array_parameter(self, value: Value) -> ParamDeclaration | None:
        expr = value.value if isinstance(value, Known) else None
        if isinstance(expr, Expr) and expr.op == "name" and self._reader.is_array(expr):
            self.columns.used.add(expr.attr)
            return self._reader.catalogue.find(expr.attr, ParamDeclaration)
        return None

    def scalar(self, value: Value) -> Scalar:
        if isinstance(value, Known):
            if isinstance(value.value, Expr):
                return self.entities.expression(value.value, self.entities.me)
            if scale := self.entities.scale_of(value):
                return self.entities.single(scale)
            value = constant(value.value) or value
        if not isinstance(value, Scalar):
            raise ModelError(f"a number, a string or an entity is needed here, and this is {value.noun}.")
        return value

    def number(self, value: Value) -> Scalar:
        number = self.scalar(value)
        if number.kind not in NUMBERS:
            raise ModelError(f"a number is needed here, and this is {number.noun}.")
        return number

    def real(self, value: Value) -> str:
        return code_as(self.number(value), FLOAT)

    def whole(self, value: Value) -> str:
        number = self.number(value)
        if number.kind is FLOAT:
            raise ModelError("an integer is needed here, and this is a float. Use int(...), or // to divide.")
        return code_as(number, INT)

    def plain(self, value: Value) -> Value:
        """As scalars, or tuples of them."""
        if isinstance(value, Known) and isinstance(value.value, tuple):
            value = Group(tuple(map(Known, value.value)))
        elif isinstance(value, Series) and value.length is not None:
            value = Group(tuple(value.item(str(place)) for place in range(value.length)))
        return Group(tuple(map(self.plain, value.items))) if isinstance(value, Group) else self.scalar(value)

    def _home(self, key: Hashable, kind: Kind, place: str | None) -> str:
        if place is None:
            return self.script.once(("variable", key), lambda: self.script.name("v"))
        dtype = types.FLOAT if kind is FLOAT else types.INT
        return f"{self.script.once(('items', key), lambda: self.script.scratch(self._room, dtype))}[{place}]"

    def _put(self, key: Hashable, shape: Shape, value: Value, place: str | None) -> None:
        if isinstance(shape, tuple):
            assert isinstance(value, Group)
            for number, (part, item) in enumerate(zip(shape, value.items, strict=True)):
                self._put((key, number), part, item, place)
        else:
            assert isinstance(value, Scalar)
            self.script.write(
                f"{self._home(key, shape, place)} = "
                f"{code_as(value, INT if place and shape is BOOL else shape)}"
            )

    def _get(self, key: Hashable, shape: Shape, place: str | None) -> Value:
        if isinstance(shape, tuple):
            return Group(tuple(self._get((key, number), part, place) for number, part in enumerate(shape)))
        home = self._home(key, shape, place)
        return self.script.scalar(f"{home} != 0" if place and shape is BOOL else home, shape)

    def put(self, key: Hashable, value: Value, place: str | None = None) -> None:
        """Into a variable, or a list's item, whose shape can hold all that is ever put there."""
        value = self.plain(value)
        shape = shape_of(value)
        shape = joined(self._lessons.facts.get(("shape", key), shape), shape)
        self._lessons.learn(("shape", key), shape)
        self._put(key, shape, value, place)

    def get(self, key: Hashable, place: str | None = None) -> Value:
        if ("shape", key) not in self._lessons.facts:
            raise ModelError("nothing is ever put in this, so it has nothing to give.")
        return self._get(key, self._lessons.facts["shape", key], place)

    @functools.cached_property
    def _room(self) -> int:
        scales = self._reader.catalogue.all(ScaleDeclaration)
        return SPARE_ITEMS + max(self._reader.layout(scale.name).size for scale in scales)

    def list_at(self, key: Hashable) -> Series:
        count = self.script.once(("count", key), lambda: self.script.name("count"))
        return Series(count, lambda place: self.get(("list", key), place), key=key)

    def append(self, items: Series, value: Value) -> None:
        room = self.columns.whole(("room", ""), self._room)
        self.script.fail_if(
            f"{items.count} >= {room}", f"a list can hold at most {DETAIL} items in this model.", room
        )
        self.put(("list", items.key), value, items.count)
        self.script.write(f"{items.count} += 1")

    def new_list(self, key: Hashable, source: Value) -> Series:
        items = self.list_at(key)
        self.script.write(f"{items.count} = 0")
        if isinstance(source, Group):
            for item in source.items:
                self.append(items, item)
        else:
            self.each(source, lambda item: self.append(items, item))
        return items

    def of_rows(self, rows: str, count: str, kind: Kind) -> Series:
        self.script.write(f"{STEPS} -= {count}")
        return Series(
            count, lambda place: self.script.scalar(f"{rows}[{place}] + 0", kind, may_be_none=False)
        )

    def _of_node(self, node: Node, kind: Kind, shape: tuple[int, ...], start: str = "0") -> Series:
        def item(place: str) -> Value:
            index = self.script.let(f"{start} + {place} * {int(np.prod(shape[1:]))}")
            if len(shape) > 1:
                return self._of_node(node, kind, shape[1:], index)
            return self.script.scalar(loaded(self.columns.given(node), index, node.dtype), kind)

        return Series(str(shape[0]), item, shape[0])

    def _of_array(self, values: Array) -> Series:
        kind = kind_of(values)
        data = flushed(np.append(stored(values, kind).ravel(), np.zeros(1, kind.dtype)))
        return self._of_node(graph.table(data, domain_of("constants", data.size)), kind, values.shape)

    def series(self, value: Value, part: int = 0) -> Series:
        """`part` tells apart the sequences of one expression."""
        key = self.site, "series", part
        if isinstance(value, Series):
            return value
        if param := self.array_parameter(value):
            return self._of_node(parameter_column(param), param.kind, (param.value.size,))
        if scale := self.entities.scale_of(value):
            living = self.columns.living if self.columns.is_dynamic(scale) else self.columns.first_living
            return self.of_rows(*living(scale), pointer(scale))
        if isinstance(value, Known) and isinstance(value.value, tuple | np.ndarray | range):
            data = value.value
            if isinstance(data, tuple) and not _is_uniform(data):
                return self.new_list(key, Group(tuple(map(Known, data))))
            return self.script.once(("array", id(data)), lambda: (data, self._of_array(as_array(data))))[1]
        if isinstance(value, Group | Stream):
            return self.new_list(key, value)
        raise ModelError(f"a sequence is needed here, and this is {value.noun}.")

    def step(self) -> None:
        self.script.write(f"{STEPS} -= 1")
        self.script.fail_if(
            f"{STEPS} < 0",
            "one visit has taken more than max_steps= steps, so this loop may never end. "
            "If it does, raise max_steps=.",
        )

    def loop(self, items: Series, body: Callable[[str], None]) -> None:
        place = self.script.name("i")
        if items.key is None:
            with self.script.block(f"for {place} in _range({items.count})"):
                body(place)
            return
        # A list may grow while it is being walked.
        self.script.write(f"{place} = -1")
        with self.script.block(f"while {place} + 1 < {items.count}"):
            self.script.write(f"{place} += 1")
            self.step()
            body(place)

    def each(self, source: Value, body: Callable[[Value], None], stop: str | None = None) -> None:
        if isinstance(source, Stream):
            source.each(body, stop)
            return
        items = self.series(source)
        if items.key is not None and ("shape", ("list", items.key)) not in self._lessons.facts:
            # As far as is known, the list is always empty.
            return

        def turn(place: str) -> None:
            body(items.item(place))
            if stop:
                with self.script.block(f"if {stop}"):
                    self.script.write("break")

        self.loop(items, turn)

    def checked_place(self, items: Series, index: Value) -> str:
        given = self.whole(index)
        problem = f"the index {DETAIL} is out of range" + (
            f" for {items.length} items." if items.length is not None else "."
        )
        self.script.fail_if(f"not -{items.count} <= {given} < {items.count}", problem, given)
        return self.script.let(f"{given} + {items.count} if {given} < 0 else {given}")


def _is_uniform(data: tuple[object, ...]) -> bool:
    """Whether NumPy would keep each item's kind."""
    leaves = (
        np.array(data, dtype=object).ravel()
        if all(isinstance(item, int | float | str | tuple) for item in data)
        else [None]
    )
    return {type(leaf) for leaf in leaves} in ({int}, {float}, {bool}, {str}, set())
