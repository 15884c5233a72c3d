"""The methods of entities, scales and lists."""

from __future__ import annotations

import functools
from collections.abc import Callable

from cwsrkit.errors import ModelError, suggest
from cwsrkit.fields.kinds import pointer
from cwsrkit.procedures.draws import DISTRIBUTIONS, Draws
from cwsrkit.procedures.script import DETAIL
from cwsrkit.procedures.searches import SEARCHES, Searches
from cwsrkit.procedures.storage import STEPS, Storage
from cwsrkit.procedures.values import Known, Scalar, Series, Value

Method = Callable[..., Value]
_NONE, _LAST = Known(None), Known(-1)


class Methods:
    def __init__(self, storage: Storage, draws: Draws) -> None:
        self._storage, self._draws, self._searches = storage, draws, Searches(storage, draws)
        self._script, self._entities, self._columns = storage.script, storage.entities, storage.columns

    def find(self, owner: Value, name: str) -> Method | None:
        """None if the owner is an ordinary Python object, such as a module."""
        methods: dict[str, Method]
        if isinstance(owner, Scalar) and owner.kind.target:
            methods = {item: getattr(self._draws, item) for item in ("random", *DISTRIBUTIONS)}
            methods |= {item: functools.partial(getattr(self._searches, item), owner) for item in SEARCHES}
            methods["remove"] = functools.partial(self._remove, owner)
        elif isinstance(owner, Series) and owner.key is not None:
            methods = {
                "append": functools.partial(self._append, owner),
                "pop": functools.partial(self._pop, owner),
            }
        elif scale := self._entities.scale_of(owner):
            own: dict[str, Method] = {"spawn": self._spawn, "random": self._random, "at": self._at}
            methods = {item: functools.partial(method, scale) for item, method in own.items()}
        elif isinstance(owner, Known) and owner.value is not None:
            return None
        else:
            raise ModelError(f"{owner.noun} has no methods in a procedure.")
        if name not in methods:
            raise ModelError(f"{owner.noun} has no method {name!r} in a procedure. {suggest(name, methods)}")
        return methods[name]

    def _remove(self, entity: Scalar) -> Value:
        self._entities.remove(entity)
        return _NONE

    def _append(self, items: Series, item: Value) -> Value:
        self._storage.append(items, item)
        return _NONE

    def _pop(self, items: Series, index: Value = _LAST) -> Value:
        place, later = self._storage.checked_place(items, index), self._script.name("i")
        item = items.item(place)
        self._script.write(f"{items.count} -= 1", f"{STEPS} -= {items.count} - {place}")
        with self._script.block(f"for {later} in _range({place}, {items.count})"):
            self._storage.put(("list", items.key), items.item(f"{later} + 1"), later)
        return item

    def _spawn(self, scale: str, /, **fields: Value) -> Value:
        return self._entities.spawn(
            scale, {name: self._storage.scalar(value) for name, value in fields.items()}
        )

    def _random(self, scale: str) -> Value:
        facts, columns, script = self._script.lessons.facts, self._columns, self._script
        changes = ("spawns", scale) in facts or ("removes", scale) in facts
        rows, count = columns.living(scale) if changes else columns.first_living(scale)
        if changes:
            script.write(f"{STEPS} -= {count}")
        row = script.let("-1")
        with script.block(f"if {count} > 0"):
            script.write(f"{row} = {rows}[{self._draws.below(count)}] + 0")
        return script.scalar(row, pointer(scale))

    def _cell_at(self, scale: str, y: Value, x: Value) -> Value:
        rows, columns, wrap = self._searches.grid(scale)
        line, column = self._storage.whole(y), self._storage.whole(x)
        if wrap:
            code = f"{line} % {rows} * {columns} + {column} % {columns}"
        else:
            code = (
                f"{line} * {columns} + {column} if 0 <= {line} < {rows} and 0 <= {column} < {columns} else -1"
            )
        return self._entities.if_living(self._script.scalar(code, pointer(scale)))

    def _at(self, scale: str, id: Value = _NONE, *, y: Value = _NONE, x: Value = _NONE) -> Value:
        if id is _NONE:
            return self._cell_at(scale, y, x)
        script, columns, layout = self._script, self._columns, self._columns.reader.layout(scale)
        if isinstance(id, Known) and isinstance(id.value, str):
            id = Known(int(layout.ids_of(id.value)[0]))
        wanted = self._storage.whole(id)
        if not columns.is_dynamic(scale):
            script.fail_if(
                f"not 0 <= {wanted} < {columns.size(scale)}", f"{scale} has no entity {DETAIL}.", wanted
            )
            return self._entities.if_living(Scalar(wanted, pointer(scale), may_be_none=False))
        code = (
            f"_rosters.row_of({wanted}, {columns.ids(scale)}, {columns.alive(scale)}, {columns.size(scale)})"
        )
        row = script.scalar(code, pointer(scale))
        script.write(f"{STEPS} -= 0 if {row.code} == {wanted} else {columns.size(scale)}")
        return row
