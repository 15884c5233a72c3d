"""A procedure, rewritten as one function that visits every entity."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import FALSE, Node, spread
from cwsrkit.expr.irregular import Generated, Output
from cwsrkit.model.declarations import ProcedureDeclaration
from cwsrkit.model.reader import Reader
from cwsrkit.procedures import stage
from cwsrkit.procedures.columns import Columns
from cwsrkit.procedures.debugging import Debugging
from cwsrkit.procedures.draws import DRAWN, MY_ID, TURN, Draws
from cwsrkit.procedures.entities import ME, Entities
from cwsrkit.procedures.expressions import Refusal
from cwsrkit.procedures.script import Fault, Lessons, Script
from cwsrkit.procedures.source import Source
from cwsrkit.procedures.statements import Statements
from cwsrkit.procedures.storage import STEPS, Storage

ORDERS = ("random", "id")
USUAL_MAX_STEPS = 100_000_000


@dataclass(frozen=True, eq=False)
class Translation:
    """A string among the operands names a column. `written` and `births` give places among the outputs.

    The first outputs are the fault's number, from 1, the row that was being visited and the fault's detail.
    """

    function: Generated
    operands: list[Node | str]
    scales: Mapping[str, str]
    outputs: list[Output]
    written: Mapping[str, int]
    births: Mapping[str, int]
    omitted: set[str]
    used: set[str]
    changed: set[str]
    resized: set[str]
    faults: list[Fault]


class _Pass:
    def __init__(self, reader: Reader, procedure: ProcedureDeclaration, lessons: Lessons) -> None:
        self.procedure, parsed = procedure, procedure.source.parsed(procedure.source.function)
        self.script = script = Script(lessons, parsed.line(parsed.tree))
        self.columns = columns = Columns(script, reader)
        self.entities = Entities(columns, procedure.name, procedure.visits)
        storage = Storage(self.entities)
        draws, self.debugging = Draws(storage, procedure.name), Debugging(storage, not procedure.compiled)
        rows, count = self._roster(reader)
        if procedure.order == "random":
            draws.shuffle(rows, count)
        draws.draw_ahead(rows, count)
        statements = Statements(procedure.source, storage, draws, self.debugging)
        with script.block(f"for {TURN} in _range({count})"):
            script.write(f"{ME} = {rows}[{TURN}] + 0")
            if ("removes", procedure.visits) in lessons.facts:
                with script.block(f"if not {columns.alive(procedure.visits)}[{ME}]"):
                    script.write("continue")
            script.write(f"_visited[0], {MY_ID} = {ME}, {columns.id_of(procedure.visits, ME)}")
            script.write(f"{DRAWN}, {STEPS} = 0, {columns.whole(('max_steps', ''), procedure.max_steps)}")
            try:
                statements.visit(parsed)
            except Refusal as refusal:
                statements.refusals.append(refusal)
        self.refusals = statements.refusals

    def _roster(self, reader: Reader) -> tuple[str, str]:
        layout = reader.layout(self.procedure.visits)
        rows, count = self.columns.living(layout.name, by_id=self.procedure.order == "id")
        if (asleep := reader.asleep(layout)) is not FALSE:
            awake = self.columns.given(spread(~asleep, layout.domain))
            count = self.script.let(f"_rosters.keep_marked({rows}, {rows}, {count}, {awake})")
        return rows, count

    def result(self) -> Translation:
        script, procedure, formulas = self.script, self.procedure, tuple(sorted(self.script.formulas))
        text, line_numbers = script.finish(self.columns.copies)
        if procedure.compiled:
            function: Generated = stage.compiled_stage(text, formulas)
        else:
            code, names = procedure.source.function.__code__, stage.namespace(formulas) | self.debugging.names
            function = stage.Uncompiled(text, names, code.co_name, code.co_filename, line_numbers)
        places = {name: place for place, name in enumerate(script.outputs)}
        return Translation(
            function,
            operands=[source for source, _ in script.operands.values()],
            scales=self.columns.scales,
            outputs=list(script.outputs.values()),
            written={name: places[array] for name, array in self.columns.written.items()},
            births={scale: places[array] for scale, array in self.entities.births.items()},
            omitted=self.entities.omitted,
            used=self.columns.used,
            changed=self.entities.changed,
            resized={*script.lessons.all("spawns"), *script.lessons.all("removes")},
            faults=script.faults,
        )


def translate(reader: Reader, procedure: ProcedureDeclaration) -> Translation:
    """Each pass starts with what the last one learnt. Kinds only widen, so the passes come to an end."""
    lessons = Lessons()
    while True:
        attempt = _Pass(reader, procedure, lessons)
        if lessons.settle():
            break
    if attempt.refusals:
        raise ModelError(str(attempt.refusals[0]))
    return attempt.result()


def declared(
    reader: Reader, name: str, function: Any, scale: str, order: Any, compiled: bool, max_steps: Any
) -> ProcedureDeclaration:
    if not isinstance(function, FunctionType):
        raise ModelError(f"it must be a plain function of one entity, not {repr(function)[:60]}.")
    if order not in ORDERS:
        raise ModelError(f"order= must be 'random' or 'id', not {order!r}.")
    if not isinstance(max_steps, int | float) or not 1 <= max_steps <= 2**60:
        raise ModelError(f"max_steps= must be a count from 1 to 2**60, not {max_steps!r}.")
    draft = ProcedureDeclaration(name, scale, order, compiled, int(max_steps), source=Source(function))
    translation = translate(reader.fork(), draft)
    return replace(
        draft,
        fingerprint=draft.source.fingerprint(),
        mentions=tuple(sorted(translation.used)),
        writes=tuple(sorted(translation.changed)),
        resizes=tuple(sorted(translation.resized)),
    )
