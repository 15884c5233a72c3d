"""Procedures: each is one host stage, on the state that the rules and the earlier ones have left."""

from __future__ import annotations

from typing import NamedTuple

from cwsrkit.expr.graph import TRUE, Node, select, spread
from cwsrkit.expr.irregular import host_stage
from cwsrkit.fields.layout import WHOLE
from cwsrkit.fields.population import alive_name, id_name, next_id_name
from cwsrkit.fields.reach import Reach
from cwsrkit.model.declarations import ProcedureDeclaration, located
from cwsrkit.model.reader import Reader
from cwsrkit.procedures.entities import free_name
from cwsrkit.procedures.script import Fault
from cwsrkit.procedures.translation import translate
from cwsrkit.program.failures import Check
from cwsrkit.program.population_engine import Commit

PROCEDURE = "procedure"


class Report(NamedTuple):
    """How a procedure ended. `fault` counts `faults` from 1, and `row` is -1 before the first visit."""

    faults: list[Fault]
    fault: Node
    row: Node
    detail: Node
    ids: Node | None


def _run(reader: Reader, commit: Commit, procedure: ProcedureDeclaration) -> Report:
    code, given = translate(reader, procedure), dict[str, Node]()
    for scale in map(reader.layout, code.births):
        given[free_name(scale.name)] = commit.free(scale)
        omitted = sorted(name for name in code.omitted if name.partition(".")[0] == scale.name)
        if omitted:
            given |= {
                name: node for name, node in commit.prefilled(scale, omitted).items() if name in omitted
            }

    def operand(source: Node | str) -> Node:
        if isinstance(source, Node):
            return source
        node = given.get(source) or commit[source]
        return spread(node, reader.layout(code.scales[source]).domain) if source in code.scales else node

    outputs = host_stage(code.function, [operand(source) for source in code.operands], code.outputs)
    columns = {name: outputs[place] for name, place in code.written.items()}
    for name, place in code.births.items():
        scale, count = reader.layout(name), outputs[place]
        commit.need(scale, count + Reach(scale, WHOLE).count(~commit.free(scale)))
        columns[next_id_name(name)] = commit[next_id_name(name)] + count
        for field in sorted(code.omitted - columns.keys()):
            if field.partition(".")[0] == name:
                columns[field] = select(columns[alive_name(name)], given[field], commit[field])
    ids = commit[id_name(procedure.visits)] if reader.layout(procedure.visits).is_dynamic else None
    fault, row, detail = outputs[:3]
    commit.checks.append(Check(fault > 0, WHOLE, PROCEDURE, procedure.name))
    commit.enter(procedure.name, columns)
    return Report(code.faults, fault, row, detail, ids)


def _stand_in(commit: Commit, procedure: ProcedureDeclaration) -> None:
    """A stored world has no code. It keeps the same columns, so it can be viewed, and fails every tick."""
    commit.enter(procedure.name, {name: commit[name] for name in procedure.writes})
    commit.checks.append(Check(TRUE, WHOLE, PROCEDURE, procedure.name))


def run_procedures(reader: Reader, commit: Commit) -> dict[str, Report]:
    reports = {}
    for procedure in reader.catalogue.all(ProcedureDeclaration):
        with located(procedure.title):
            if procedure.source is None:
                _stand_in(commit, procedure)
            else:
                reports[procedure.name] = _run(reader, commit, procedure)
    return reports
