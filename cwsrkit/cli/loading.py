"""From the words of a command line to a model or a world."""

from __future__ import annotations

import argparse
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

import cwsrkit as ck
from cwsrkit.cli.messages import reworded
from cwsrkit.cli.options import USUAL_TICKS, named, table_options, value
from cwsrkit.errors import ModelError, suggest
from cwsrkit.model.declarations import (
    InputDeclaration,
    ParamDeclaration,
    ProcedureDeclaration,
    ScaleDeclaration,
)
from cwsrkit.tables.dates import looks_like_date
from cwsrkit.tables.reading import is_path, open_table

TABLE_ADVICE = {
    r"\b(dates|decimal|encoding|missing|header)=\[?('[^']*'|\d+)(\]|(?!', ))": r"--\1 \2",
    r"with column=": "as NAME=FILE:COLUMN",
    r"with sheet=": "with --sheet",
}


def gallery_function(source: str) -> Callable[..., ck.Model] | None:
    """None for a file. A name that is neither is refused."""
    name = source.replace("-", "_")
    if os.path.isfile(source) or source.lower().endswith(".ws"):
        return None
    if name in ck.models.__all__:
        return getattr(ck.models, name)
    if os.path.isdir(source):
        raise ModelError(f"{source!r} is a folder. If it is a saved world, try: cwsrkit resume {source}")
    scripts = [item for item in os.listdir() if item.endswith(".ws")]
    raise ModelError(
        f"{source!r} is neither a file nor a gallery model. {suggest(source, [*scripts, *ck.models.__all__])}"
    )


def arguments_of(function: Callable[..., ck.Model] | None) -> dict[str, Any]:
    """With their defaults."""
    known = inspect.signature(function).parameters.values() if function else []
    return {item.name: item.default for item in known}


def checked_argument(name: str, given: Any, default: Any, options: argparse.Namespace) -> Any:
    if is_path(given):
        with reworded(TABLE_ADVICE):
            return ck.read_table(given, **table_options(options))
    kinds = {bool: "true or false", int: "a whole number", float: "a number"}
    is_fit = type(given) is type(default) or (type(default), type(given)) == (float, int)
    if type(default) in kinds and not is_fit:
        raise ModelError(f"{name} must be {kinds[type(default)]}, such as {default!r}, not {given!r}.")
    return given


def made(function: Callable[..., ck.Model], arguments: Mapping[str, Any]) -> ck.Model:
    try:
        return function(**arguments)
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        if not arguments:
            raise
        raise ModelError(
            f"{function.__name__} cannot be made with this {' and '.join(arguments)}: {error!r}.\n"
            f"{inspect.getdoc(function)}"
        ) from error


def _hint(name: str, declared: list[str]) -> str:
    return suggest(name, declared) if declared else "It declares none."


def _not_numbers(source: str, column: str) -> dict[str, str]:
    which = f"column {column!r}" if column else "the column of values"
    advice = f"it takes numbers, and {which} in {source} has none. Name another, as NAME=FILE:COLUMN."
    return {r"(range|unit|reference)= is for numbers.*": advice.replace("\\", r"\\")}


def replace_inputs(model: ck.Model, options: argparse.Namespace) -> None:
    """Each keeps its range, unit and reference."""
    inputs = model.snapshot().all(InputDeclaration)
    for name, source in named(options.input).items():
        found = [item for item in inputs if name in (item.name, item.short_name)]
        if len(found) != 1:
            names, count = [item.name for item in inputs], "more than one" if found else "no"
            raise ModelError(f"model {model.name!r} has {count} input {name!r}. {_hint(name, names)}")
        path, _, column = source.rpartition(":")
        path, column = (path, column) if is_path(path) else (source, "")
        old = found[0]
        with reworded(TABLE_ADVICE):
            table = open_table(path, **table_options(options))
            with reworded(_not_numbers(getattr(table, "source", path), column)):
                model[old.scale].input(
                    old.short_name,
                    table,
                    column=column or None,
                    range=old.range,
                    unit=old.unit,
                    reference=old.reference,
                )


def refuse_unknown(names: Any, model: ck.Model, arguments: Mapping[str, Any]) -> None:
    known = [*(item.name for item in model.snapshot().all(ParamDeclaration)), *arguments]
    for name in names:
        if name not in known:
            raise ModelError(f"model {model.name!r} has no parameter {name!r}. {_hint(name, known)}")


def _params(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value(text) for name, text in named(options.param).items()}


def _declared(
    source: str, params: Mapping[str, Any], options: argparse.Namespace
) -> tuple[ck.Model, dict[str, Any]]:
    """The model, and those settings that a gallery model's function did not take."""
    function = gallery_function(source)
    defaults = arguments_of(function)
    arguments = {
        name: checked_argument(name, given, defaults[name], options)
        for name, given in params.items()
        if name in defaults
    }
    model = made(function, arguments) if function else ck.read(source)
    refuse_unknown(params, model, defaults)
    return model, {name: given for name, given in params.items() if name not in defaults}


def new_world(source: str, options: argparse.Namespace) -> ck.World:
    model, params = _declared(source, _params(options), options)
    replace_inputs(model, options)
    return ck.World(model, options.seed, params=params, route=options.route)


def saved_world(store: str, options: argparse.Namespace) -> tuple[ck.World, dict[str, Any]]:
    """With the parameters to change. A store holds no code, so procedures come from the gallery."""
    with reworded({r"Use ck\.open_records": "A world is written by --save, and records by --output"}):
        world = ck.load(store, route=options.route)
    catalogue, given, now = world.model.snapshot(), _params(options), world.params
    changes = {name: new for name, new in given.items() if name in now and now[name] != new}
    if not catalogue.all(ProcedureDeclaration):
        refuse_unknown(given, world.model, {})
        return world, changes
    name = catalogue.name.replace(" ", "_")
    if name not in ck.models.__all__:
        raise ModelError(
            f"the world in {store!r} has procedures, whose code a store does not hold. "
            "Load it in Python, with ck.load(path, model)."
        )
    first = {item.name: item.value.tolist() for item in catalogue.all(ParamDeclaration)}
    model, _ = _declared(name, given | first, options)
    with reworded({r"Declare it as it was.*": f"Repeat the --param options that {name} was made with."}):
        return ck.load(store, model, route=options.route), changes


def length(model: ck.Model, ticks: Any, start: int = 0) -> Any:
    """Of a run from `start`. None runs to the end of the inputs, and a date to that date."""
    if isinstance(ticks, str) and looks_like_date(ticks):
        if (end := model.clock.tick_at(ticks)) < start:
            raise ModelError(f"the run starts at {model.clock.describe(start)}. Give --ticks a later date.")
        return end - start
    return USUAL_TICKS if ticks is None and not model.snapshot().all(InputDeclaration) else ticks


def selection(model: ck.Model, options: argparse.Namespace) -> dict[str, Any]:
    """A label is text if its scale's labels are, even if it looks like a number."""
    scales = model.snapshot().all(ScaleDeclaration)
    is_text = {item.name: item.labels is not None and item.labels.dtype.kind == "O" for item in scales}
    axes = [dim for item in scales if item.grid for dim in (*item.grid.dims, "y", "x")]
    chosen = named(options.entity)
    for name in chosen.keys() - {*is_text, *axes}:
        raise ModelError(f"model {model.name!r} has no scale {name!r}. {suggest(name, [*is_text, *axes])}")
    return {name: text if is_text.get(name) else value(text) for name, text in chosen.items()}
