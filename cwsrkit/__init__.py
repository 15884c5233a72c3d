"""Multi-scale simulation that explains itself and gives the same bits on every route."""

# These load when one of their names is first used, so a short run starts sooner.
__lazy_modules__ = [
    "cwsrkit.experiment.calibration",
    "cwsrkit.experiment.sensitivities",
    "cwsrkit.experiment.sweeps",
]

from cwsrkit import models
from cwsrkit.errors import Error, ModelError, RouteError, StoreError, TickError
from cwsrkit.experiment.calibration import calibrate
from cwsrkit.experiment.sensitivities import sensitivity
from cwsrkit.experiment.sweeps import sweep
from cwsrkit.fields.grid import Grid
from cwsrkit.model.chance import (
    binomial,
    chance,
    choice,
    exponential,
    gamma,
    integers,
    lognormal,
    normal,
    poisson,
    uniform,
)
from cwsrkit.model.functions import (
    abs,
    argmax,
    argmin,
    ceil,
    clip,
    cos,
    count,
    day_of_year,
    density,
    down,
    dt,
    exp,
    floor,
    fuse,
    hypot,
    interp,
    isnan,
    log,
    max,
    maximum,
    mean,
    median,
    min,
    minimum,
    month,
    quantile,
    rank,
    round,
    sin,
    sqrt,
    std,
    strength,
    sum,
    tanh,
    tick,
    time,
    where,
    year,
)
from cwsrkit.model.model import Model
from cwsrkit.model.spaces import own
from cwsrkit.model.verbs import cancel, emit, experience, happened, transfer
from cwsrkit.route.router import Router
from cwsrkit.runtime.results import to_frame
from cwsrkit.script.magic import load_ipython_extension
from cwsrkit.script.reading import parse, read
from cwsrkit.store.records import open_records
from cwsrkit.tables.reading import read_table
from cwsrkit.tables.writing import write_table
from cwsrkit.world import World, compare, load

__version__ = "0.1.0"

__all__ = [
    "Error",
    "Grid",
    "Model",
    "ModelError",
    "RouteError",
    "Router",
    "StoreError",
    "TickError",
    "World",
    "abs",
    "argmax",
    "argmin",
    "binomial",
    "calibrate",
    "cancel",
    "ceil",
    "chance",
    "choice",
    "clip",
    "compare",
    "cos",
    "count",
    "day_of_year",
    "density",
    "down",
    "dt",
    "emit",
    "exp",
    "experience",
    "exponential",
    "floor",
    "fuse",
    "gamma",
    "happened",
    "hypot",
    "integers",
    "interp",
    "isnan",
    "load",
    "load_ipython_extension",
    "log",
    "lognormal",
    "max",
    "maximum",
    "mean",
    "median",
    "min",
    "minimum",
    "models",
    "month",
    "normal",
    "open_records",
    "own",
    "parse",
    "poisson",
    "quantile",
    "rank",
    "read",
    "read_table",
    "round",
    "sensitivity",
    "sin",
    "sqrt",
    "std",
    "strength",
    "sum",
    "sweep",
    "tanh",
    "tick",
    "time",
    "to_frame",
    "transfer",
    "uniform",
    "where",
    "write_table",
    "year",
]
