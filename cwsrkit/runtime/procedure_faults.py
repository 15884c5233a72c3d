"""The error of a procedure that could not finish: whose visit it was, and at which of the user's lines."""

from __future__ import annotations

from cwsrkit.errors import TickError
from cwsrkit.fields.layout import describe_entity
from cwsrkit.model.declarations import ProcedureDeclaration
from cwsrkit.model.wording import number_text
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.procedures.script import DETAIL
from cwsrkit.runtime.moment import Moment


def procedure_error(moment: Moment, name: str) -> TickError:
    (lowered, state), report = moment, moment.lowered.procedures.get(name)
    procedure = lowered.catalogue.find(name, ProcedureDeclaration)
    if report is None:
        message = f"{procedure.title} cannot run, since a store holds no code. Use ck.load(path, model=m)."
        return TickError(message, state.tick, name)
    number, row, detail, ids = evaluate(
        [report.fault, report.row, report.detail, report.ids or report.row], state
    )
    fault, scale, entity = report.faults[int(number) - 1], lowered.reader.layout(procedure.visits), {}
    if row >= 0:
        # One that was born earlier in this tick is not in the state.
        entity = (
            {scale.name: scale.labels_of(ids[[row]]).tolist()[0]} if report.ids else scale.entity(int(row))
        )
    value = float(detail)
    problem = fault.problem.replace(
        DETAIL, str(int(value)) if value.is_integer() and abs(value) < 1e15 else number_text(value)
    )
    message = (
        f"at {lowered.clock.describe(state.tick)}, {procedure.title} "
        f"failed{describe_entity(entity)}, in {fault.line}"
        f"{problem} The world is still at tick {state.tick}."
    )
    return TickError(message, state.tick, name, fault.field, entity)
