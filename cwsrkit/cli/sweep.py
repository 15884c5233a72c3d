"""Run a model for every combination of parameters, scenarios and seeds.

The results go to stdout as CSV, or to --output. A .zarr output is written as the runs come, and the same
command resumes it. The exit code is 1 if any run fails; the others are kept.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

import cwsrkit as ck
from cwsrkit.cli import loading, output
from cwsrkit.cli.messages import FAILED, UsageError, reworded, tell
from cwsrkit.cli.options import add_model, add_records, named, table_options, value
from cwsrkit.experiment.design import MOST_RUNS
from cwsrkit.experiment.extras import imported
from cwsrkit.experiment.labelling import FAILED as FAILED_RUNS
from cwsrkit.experiment.summaries import REDUCERS
from cwsrkit.model.tables import labelled_frame
from cwsrkit.tables.reading import is_path, open_table

EXAMPLES = """\
cwsrkit sweep economy --param households=200,400 --seeds 10 --ticks 50 --output runs.nc
cwsrkit sweep drought --param rota=7..14 --param warming=0..3/7 --summary low=basin.level:min
cwsrkit sweep drought --scenarios plans.csv --seeds 100 --record basin --output plans.zarr"""
_FAILURES_SHOWN = 10
_ADVICE = {
    ", or delete it": "",
    r"[Gg]ive store= a new path": "give --output a new path, or --force",
    r"store=": "--output NAME.zarr",
}


def values(text: str) -> Any:
    """As `value`, and also A..B for the whole numbers from A to B, or A..B/N for N evenly spaced ones."""
    span = re.fullmatch(r"([-+\d.e]+?)\.\.([-+\d.e]+)(?:/(\d+))?", text)
    if span is None:
        return value(text)
    first, last = value(span[1]), value(span[2])
    if span[3] and isinstance(first, int | float) and isinstance(last, int | float):
        if int(span[3]) > MOST_RUNS:
            raise UsageError(f"{text} has more values than the {MOST_RUNS:,} runs that a sweep can make")
        # 0..1/11 means 0.3, and not the float next to it.
        return [float(f"{item:.15g}") for item in np.linspace(first, last, int(span[3]))]
    if not (isinstance(first, int) and isinstance(last, int) and first <= last):
        raise UsageError(f"{text} is no range of whole numbers. Say how many values, as in 0..0.5/6")
    return range(first, last + 1)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .ws file, or a gallery model")
    parser.add_argument("-s", "--seeds", default="1", help="a count, from seed 0; or a list: 1,5,9 or 1..10")
    parser.add_argument("--scenarios", metavar="FILE", help="a table of settings, with a row for each")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster that is there")
    add_model(parser, "one value, a list (1,2,4), whole numbers (1..10) or N values (0..1/11)", "NAME=VALUES")
    add_records(parser).add_argument(
        "--summary",
        action="append",
        default=[],
        metavar="[NAME=]FIELD[:HOW]",
        help=f"keep only this of each run; HOW is one of {', '.join(REDUCERS)}",
    )


def _summaries(texts: list[str]) -> dict[str, tuple[str, str]] | None:
    found = []
    for text in texts:
        name, _, rest = text.rpartition("=")
        what, _, how = rest.partition(":")
        found.append((name or rest.replace(":", " "), (what, how or "last")))
    return named(found) or None


def _scenarios(options: argparse.Namespace) -> pd.DataFrame | None:
    if options.scenarios is None:
        return None
    with reworded(loading.TABLE_ADVICE):
        return labelled_frame(open_table(options.scenarios, **table_options(options)), "scenario")


def _argument(name: str, given: Any, default: Any, options: argparse.Namespace) -> Any:
    """Tables are known by their files' names."""
    if isinstance(given, range):
        return given
    listed = given if isinstance(given, list) else [given]
    checked = [loading.checked_argument(name, item, default, options) for item in listed]
    if any(map(is_path, listed)):
        return dict(zip(listed, checked, strict=True))
    return given


def _with_inputs(function: Any, options: argparse.Namespace) -> Any:
    settings = argparse.Namespace(**{**vars(options), "parser": None, "execute": None})

    @functools.wraps(function)
    def make(**arguments: Any) -> ck.Model:
        model = function(**arguments)
        loading.replace_inputs(model, settings)
        return model

    return make


def _arguments(options: argparse.Namespace) -> dict[str, Any]:
    params = {name: values(text) for name, text in named(options.param).items()}
    scenarios, function = _scenarios(options), loading.gallery_function(options.model)
    defaults, names = loading.arguments_of(function), [*params, *([] if scenarios is None else scenarios)]
    params |= {
        name: _argument(name, params[name], defaults[name], options) for name in params & defaults.keys()
    }
    model = function() if function else ck.read(options.model)
    loading.refuse_unknown(names, model, defaults)
    is_structural = bool(defaults.keys() & names)
    if not is_structural:
        loading.replace_inputs(model, options)
    return {
        "model": (_with_inputs(function, options) if options.input else function) if is_structural else model,
        "ticks": loading.length(model, options.ticks),
        "params": params,
        "scenarios": scenarios,
        "seeds": values(options.seeds),
        "summary": _summaries(options.summary),
        **{name: getattr(options, name) for name in ("record", "every", "route", "progress")},
    }


def _write(results: Any, target: str, force: bool) -> None:
    # A table's columns must not depend on whether a run failed.
    is_whole = output.is_netcdf(target) or FAILED_RUNS not in results.children
    output.write_records(results if is_whole else results.drop_nodes(FAILED_RUNS), target, force)


def execute(options: argparse.Namespace) -> int:
    target = options.output or output.STDOUT
    # ck.sweep takes up a store that holds this same sweep, and refuses any other.
    is_resumed = output.is_store(target) and not options.force
    if not is_resumed:
        output.check_output(target, options.force)
    arguments = _arguments(options)
    with contextlib.ExitStack() as stack:
        if options.scheduler:
            distributed = imported("distributed", "dask", "--scheduler")
            arguments["client"] = stack.enter_context(distributed.Client(options.scheduler))
        store = target if is_resumed else stack.enter_context(output.record_store(target))
        stack.enter_context(reworded(_ADVICE))
        warnings.filterwarnings("ignore", r"[\d,]+ of [\d,]+ runs failed")
        try:
            results = ck.sweep(**arguments, store=store)
        except KeyboardInterrupt as interrupt:
            if (partial := getattr(interrupt, "partial", None)) is not None:
                _write(partial, target, options.force)
            raise
    _write(results, target, options.force)
    failures = results.failures
    for row in failures.head(_FAILURES_SHOWN).to_dict("records"):
        error = row.pop("error")
        tell(f"error: with {', '.join(f'{name}={given}' for name, given in row.items())}: {error}")
    if len(failures):
        tell(f"{len(failures):,} of the runs failed, and the others are kept")
    return FAILED if len(failures) else 0
