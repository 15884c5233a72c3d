"""The functions that a procedure can call, from Python's builtins, `math`, NumPy and the kit."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.model import chance, functions
from cwsrkit.procedures.draws import DISTRIBUTIONS, Draws
from cwsrkit.procedures.operators import OVERFLOW, Operators, is_literal
from cwsrkit.procedures.script import DETAIL
from cwsrkit.procedures.storage import Storage
from cwsrkit.procedures.values import Group, Known, Scalar, Series, Value, code_as

_ABSENT, _ZERO, _ONE, _EMPTY = Known(None), Known(0), Known(1), Group(())
Caller = Callable[[Value, list[Value]], Value]


class Library:
    """`call` calls a function that is given as an argument."""

    def __init__(self, storage: Storage, operators: Operators, draws: Draws, call: Caller) -> None:
        self._storage, self._script, self._operators, self._call = storage, storage.script, operators, call
        part = functools.partial
        table: list[tuple[list[Any], Callable[..., Value]]] = [
            ([abs, np.abs, functions.abs], self._abs),
            ([min, np.min, np.minimum, functions.minimum], part(self._extreme, ast.Lt())),
            ([max, np.max, np.maximum, functions.maximum], part(self._extreme, ast.Gt())),
            ([np.clip, functions.clip], self._clip),
            ([np.where, functions.where], self._where),
            ([int, math.trunc], part(self._integer, "{}")),
            ([round], part(self._integer, "_primitives.nearest({})")),
            ([math.floor], part(self._integer, "_primitives.floor({})")),
            ([math.ceil], part(self._integer, "-_primitives.floor(-{})")),
            ([np.round, np.rint, functions.round], part(self._rounded, "_primitives.nearest({})")),
            ([np.floor, functions.floor], part(self._rounded, "_primitives.floor({})")),
            ([np.ceil, functions.ceil], part(self._rounded, "-_primitives.floor(-{})")),
            ([float], self._float),
            ([bool], operators.truth),
            ([pow, np.power], operators.power),
            ([math.pow], lambda x, y: operators.power(self._float(x), y)),
            ([math.fabs], lambda x: self._abs(self._float(x))),
            ([math.sqrt, np.sqrt, functions.sqrt], operators.root),
            ([math.hypot, np.hypot, functions.hypot], self._hypot),
            ([math.isnan, np.isnan, functions.isnan], part(self._test, "{0} != {0}")),
            ([math.isfinite, np.isfinite], part(self._test, "_abs({0}) < _inf")),
            ([len], self._len),
            ([sum, np.sum], self._sum),
            ([np.mean], self._mean),
            ([any], part(self._quantified, False)),
            ([all], part(self._quantified, True)),
            ([list], lambda items=_EMPTY: storage.new_list((storage.site, "list"), items)),
            ([range], self._range),
            ([enumerate], self._enumerate),
            ([zip], self._zip),
        ]
        for name in ("exp", "log", "sin", "cos", "tanh"):
            table.append(
                ([getattr(module, name) for module in (math, np, functions)], part(self._formula, name))
            )
        table += [([getattr(chance, name)], getattr(draws, name)) for name in DISTRIBUTIONS]
        self._functions = {id(function): body for group, body in table for function in group}

    def find(self, function: object) -> Callable[..., Value] | None:
        return self._functions.get(id(function))

    def _formula(self, name: str, x: Value) -> Value:
        real = self._storage.real(x)
        if name == "log":
            self._script.fail_if(f"{real} <= 0.0", f"it takes the logarithm of {DETAIL}.", real)
        return self._script.scalar(self._script.formula(name, real), FLOAT)

    def _abs(self, x: Value) -> Value:
        number = self._storage.number(x)
        if number.kind is FLOAT:
            return self._script.scalar(f"_abs({number.code})", FLOAT)
        whole = code_as(number, INT)
        self._script.fail_if(f"_primitives.difference_overflows(0, {whole})", OVERFLOW)
        return self._script.scalar(f"_abs({whole})", INT)

    def _integer(self, rounding: str, x: Value) -> Value:
        number = self._storage.number(x)
        if number.kind is not FLOAT:
            return self._script.scalar(code_as(number, INT), INT)
        real = self._script.let(rounding.format(number.code))
        self._script.fail_if(
            f"not {-(2.0**63)!r} <= {real} < {2.0**63!r}", f"{DETAIL} does not fit in an integer.", real
        )
        return self._script.scalar(f"_int({real})", INT)

    def _rounded(self, rounding: str, x: Value) -> Value:
        number = self._storage.number(x)
        return self._script.scalar(rounding.format(number.code), FLOAT) if number.kind is FLOAT else number

    def _float(self, x: Value) -> Value:
        if isinstance(x, Known) and is_literal(x, str) and x.value.lstrip("+-") in ("inf", "nan"):
            return Known(float(x.value))
        return self._script.scalar(self._storage.real(x), FLOAT)

    def _test(self, test: str, x: Value) -> Value:
        return self._script.scalar(test.format(self._storage.real(x)), BOOL)

    def _hypot(self, x: Value, y: Value) -> Value:
        a, b = self._storage.real(x), self._storage.real(y)
        return self._script.scalar(f"_primitives.root({a} * {a} + {b} * {b})", FLOAT)

    def _where(self, condition: Value, a: Value, b: Value) -> Value:
        key = self._storage.site, "where"
        with self._script.block(f"if {self._operators.test(condition)}"):
            self._storage.put(key, a)
        with self._script.block("else"):
            self._storage.put(key, b)
        return self._storage.get(key)

    def _clip(self, x: Value, low: Value, high: Value) -> Value:
        return self._extreme(ast.Lt(), self._extreme(ast.Gt(), x, low), high)

    def _extreme(
        self, better: ast.cmpop, /, *items: Value, key: Value = _ABSENT, default: Value = _ABSENT
    ) -> Value:
        script, storage, is_found = self._script, self._storage, self._script.let("False")
        best, record = (storage.site, "best"), (storage.site, "record")

        def consider(item: Value) -> None:
            item = storage.plain(item)
            score, wins = (
                item if key is _ABSENT else storage.plain(self._call(key, [item])),
                script.let("True"),
            )
            with script.block(f"if not {is_found}"):
                storage.put(record, score)
            with script.block("else"):
                script.write(
                    f"{wins} = "
                    f"{self._operators.test(self._operators.compare(better, score, storage.get(record)))}"
                )
            with script.block(f"if {wins}"):
                storage.put(record, score)
                storage.put(best, item)
            script.write(f"{is_found} = True")

        if len(items) == 1:
            storage.each(items[0], consider)
        for item in items if len(items) > 1 else ():
            consider(item)
        if default is _ABSENT:
            script.fail_if(
                f"not {is_found}", "there is nothing to take the least or greatest of. Give default=."
            )
        else:
            with script.block(f"if not {is_found}"):
                storage.put(best, default)
        return storage.get(best)

    def _len(self, items: Value) -> Value:
        if isinstance(items, Group):
            return Known(len(items.items))
        if isinstance(items, Known) and isinstance(items.value, dict):
            return Known(len(items.value))
        return self._script.scalar(self._storage.series(items).count, INT)

    def _sum(self, items: Value, start: Value = _ZERO) -> Value:
        storage, total = self._storage, (self._storage.site, "total")

        def add(item: Value) -> None:
            so_far = storage.number(storage.get(total))
            is_count = (
                start is _ZERO and isinstance(item, Known) and is_literal(item, int) and item.value == 1
            )
            # A count cannot overflow, and without that test it needs no branch.
            if is_count and so_far.kind is INT:
                storage.put(total, self._script.scalar(f"{so_far.code} + 1", INT))
            else:
                storage.put(total, self._operators.binary(ast.Add(), so_far, item))

        storage.put(total, start)
        storage.each(items, add)
        return storage.get(total)

    def _mean(self, items: Value) -> Value:
        listed = self._storage.series(items)
        return self._operators.binary(ast.Div(), self._sum(listed), self._len(listed))

    def _quantified(self, is_all: bool, items: Value) -> Value:
        script, settled = self._script, self._script.let("False")

        def note(item: Value) -> None:
            script.write(f"{settled} = {self._operators.test(item)} != {is_all}")

        self._storage.each(items, note, settled)
        return script.scalar(f"{settled} != {is_all}", BOOL)

    def _range(self, start: Value, stop: Value = _ABSENT, step: Value = _ONE, /) -> Value:
        script = self._script
        first, end, stride = map(
            self._storage.whole, (_ZERO, start, step) if stop is _ABSENT else (start, stop, step)
        )
        script.fail_if(f"{stride} == 0", "the step of a range cannot be 0.")
        overflows = [f"_primitives.difference_overflows({a}, {b})" for a, b in ((first, end), (end, first))]
        script.fail_if(" or ".join(overflows), OVERFLOW)

        def item(place: str) -> Value:
            self._storage.step()
            return script.scalar(f"{first} + {place} * {stride}", INT)

        return Series(script.let(f"_numbers.range_length({first}, {end}, {stride})"), item)

    def _enumerate(self, items: Value, start: Value = _ZERO) -> Value:
        listed, first = self._storage.series(items), self._storage.scalar(start)

        def item(place: str) -> Value:
            return Group((self._operators.binary(ast.Add(), first, Scalar(place, INT)), listed.item(place)))

        return Series(self._script.let(listed.count), item)

    def _zip(self, first: Value, *others: Value, strict: Value = _ZERO) -> Value:
        parts = [self._storage.series(items, number) for number, items in enumerate((first, *others))]
        counts = ", ".join(part.count for part in (parts[0], *parts))
        if strict is not _ZERO:
            uneven = f"{self._operators.test(strict)} and _min({counts}) != _max({counts})"
            self._script.fail_if(uneven, "the sequences differ in length.")
        return Series(
            self._script.let(f"_min({counts})"),
            lambda place: Group(tuple(part.item(place) for part in parts)),
        )
