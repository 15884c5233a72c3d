"""Expressions as users write them. They refer to fields and parameters by name."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable
from typing import Any, NoReturn, cast

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import postorder
from cwsrkit.model.actions import Action, Place

_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
_KIT_NAMES = {"average": "mean", "absolute": "abs", "rint": "round", "count_nonzero": "count"}
_KIT_FUNCTIONS = {
    *(
        "sum",
        "mean",
        "min",
        "max",
        "count",
        "argmin",
        "argmax",
        "where",
        "clip",
        "interp",
        "minimum",
        "maximum",
    ),
    *("abs", "floor", "ceil", "round", "sqrt", "exp", "log", "sin", "cos", "tanh", "isnan"),
}


def _operator(op: str, reflected: bool = False) -> Any:
    def method(self: Expr, other: Any) -> Expr:
        return Expr(op, other, self) if reflected else Expr(op, self, other)

    return method


class Expr:
    """A value at each entity of some scale, at each tick. It has no numbers until a world runs.

    Build larger ones with `+ - * / // % **`, the comparisons, and `& | ^ ~` for conditions. Python's `and`,
    `or`, `not` and `if` raise an error, so write `(a > 1) & (b < 2)`. `wage[work]` reads through a pointer,
    and `rate[state]` looks up an array parameter.

    `set`, `add`, `flow` and `ramp_to` make actions for rules. They apply only to a stored field, or to
    `field[pointer]`.
    """

    __slots__ = ("args", "attr", "op")

    def __new__(cls, *args: Any, **options: Any) -> Expr:
        return super().__new__(Formula if cls is Expr else cls)

    def __init__(self, op: str, *args: Any, attr: Any = None) -> None:
        self.op = op
        self.args = tuple(map(as_expr, args))
        self.attr = attr

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("=="), _operator("!=")
    __hash__ = object.__hash__

    def __array_function__(self, function: Any, *_: Any) -> NoReturn:
        """Left to itself, NumPy would take an expression for one value, and np.mean would give it back."""
        name = _KIT_NAMES.get(function.__name__, function.__name__)
        raise ModelError(
            f"np.{function.__name__} cannot read `{self}`, which has no values until the world runs. "
            f"Use the kit's own function, as in ck.{name if name in _KIT_FUNCTIONS else 'mean'}(...), or "
            "take values from world.state."
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Expr:
        """A NumPy number on the left of an operator comes here."""
        if method != "__call__" or options or ufunc.__name__ not in _OPERATORS:
            self.__array_function__(ufunc)
        return cast(Expr, _OPERATORS[ufunc.__name__](*map(as_expr, inputs)))

    def __neg__(self) -> Expr:
        return Expr("negative", self)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return Expr("abs", self)

    def __invert__(self) -> Expr:
        return Expr("~", self)

    def __bool__(self) -> NoReturn:
        raise ModelError(
            f"`{self}` has a value at each entity and tick, so Python's `and`, `or`, `not`, `if`, `min`, "
            f"`max` and chained comparisons cannot read it.\n"
            f"Write (a > 1) & (b < 2), with the brackets, for `and`; | for `or`; ~ for `not`; "
            f"x.between(a, b) for a <= x <= b; ck.where(condition, a, b) for `if`; "
            f"ck.minimum(a, b) and ck.maximum(a, b)."
        )

    def __float__(self) -> NoReturn:
        raise ModelError(
            f"`{self}` has no single value until the world runs. Use the kit's own maths on it "
            f"(ck.exp, ck.sqrt, x.astype(int)), and read values from world.state."
        )

    __int__ = __float__

    def __round__(self, digits: int = 0) -> Expr:
        return Expr("round", self * 10**digits) / 10**digits if digits else Expr("round", self)

    def __getitem__(self, index: Any) -> Expr:
        """Read through a pointer, as in wage[work], or look up an array parameter, as in rate[state]."""
        return Expr("index", self, index)

    def __iter__(self) -> NoReturn:
        raise ModelError(f"`{self}` cannot be looped over. Use ck.sum, ck.mean or x.isin([...]) on it.")

    def set(self, value: Any) -> Action:
        """Replace a field's value. Where several rules set it, one wins: see `Model.when`."""
        return Action("set", place_of(self), as_expr(value))

    def add(self, value: Any, per: Any = None) -> Action:
        """Add to a field. Adds from many entities to one are summed; `per=` says whose they are."""
        return Action("add", place_of(self), as_expr(value), scale_name(per, "per"))

    def flow(self, rate: Any, per: Any = None) -> Action:
        """Add `rate * ck.dt`, times the rule's `every`: one Euler step. `per` is that of `add`."""
        return Action("flow", place_of(self), as_expr(rate), scale_name(per, "per"))

    def ramp_to(self, target: Any, step: Any = None) -> Action:
        """Move a field by at most `step` each tick, until it gets there or a set or another ramp takes over.

        The step is by default the field's `max_step`, or else a tenth of its range.
        """
        return Action(
            "ramp_to", place_of(self), as_expr(target), step=None if step is None else as_expr(step)
        )

    def shift(self, y: int = 0, x: int = 0, fill: Any = 0) -> Expr:
        """This value on a grid, moved by whole cells.

        The sign is xarray's: after `shift(x=1)` a cell has the value of the one before it. What would come
        from a masked cell, or from beyond an edge that does not wrap, is `fill`.
        """
        if not all(isinstance(step, numbers.Integral) for step in (y, x)):
            raise ModelError(f"shift moves by whole numbers of cells, not y={y!r}, x={x!r}.")
        return Expr("shift", self, fill, attr=(int(y), int(x)))

    def between(self, low: Any, high: Any) -> Expr:
        """True from `low` to `high`, both included."""
        return Expr("between", self, low, high)

    def isin(self, values: Iterable[Any]) -> Expr:
        """True where this equals any of `values`."""
        result = as_expr(False)
        for place, value in enumerate(one_or_several(values)):
            result = result | (self == value) if place else self == value
        return result

    def astype(self, kind: type) -> Expr:
        """Convert to `int` (dropping the fraction), `float` or `bool`."""
        if kind not in (int, float, bool):
            raise ModelError(f"astype takes int, float or bool, not {kind!r}.")
        return Expr("astype", self, attr=kind.__name__)

    def weight(self, weight: Any) -> Expr:
        """This condition's weight in the `&` chain of a graded rule. Others weigh 1."""
        return Expr("weight", self, weight)

    def __repr__(self) -> str:
        from cwsrkit.model.wording import expression_text

        return expression_text(self)


class Formula(Expr):
    """Any expression but a handle.

    Python turns a comparison round if its right side is of a subclass of its left. That would change which
    field comes first, and so how the comparison is graded. As siblings, the two classes keep their order.
    """

    __slots__ = ()


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if value is None:
        return Expr("none")
    if not isinstance(value, numbers.Real | str):
        raise ModelError(
            f"an expression cannot contain {type(value).__name__} {repr(value)[:60]}. Use numbers, fields "
            f"and parameters; data for each entity goes in scale.field(...), a series in scale.input(...)."
        )
    return Expr("value", attr=value if isinstance(value, int | str) else float(value))


def subexpressions(exprs: Iterable[Expr]) -> list[Expr]:
    return postorder(exprs, lambda expr: expr.args)


def one_or_several(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | Expr) else [given]


def place_of(field: Any) -> Place:
    if isinstance(field, Expr) and field.op == "name":
        return Place(field.attr)
    if isinstance(field, Expr) and field.op in ("parent", "end"):
        return Place(f"{field.attr.of}.{getattr(field.attr, 'end', 'parent')}")
    if isinstance(field, Expr) and field.op == "index" and field.args[0].op == "name":
        return Place(field.args[0].attr, field.args[1])
    raise ModelError(f"`{field!r}` is not a field. Only a field, or field[pointer], can be changed.")


def scale_name(scale: Any, argument: str) -> str | None:
    if scale is None or isinstance(scale, str):
        return scale
    if not hasattr(scale, "level"):
        raise ModelError(f"{argument}= takes a scale, such as the result of m.meso(...), not {scale!r}.")
    return str(scale.name)


class Handle(Expr):
    """A field or a parameter, as an expression.

    It follows its name, so it stays good when that is declared again.
    """

    __slots__ = ()

    def __init__(self, name: str) -> None:
        super().__init__("name", attr=name)

    @property
    def name(self) -> str:
        """Its full name: "scale.field" for a field."""
        return str(self.attr)
