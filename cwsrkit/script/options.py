"""The options of each statement, which are those of the Python name that it calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cwsrkit.model.model import Model
from cwsrkit.model.scale import Scale
from cwsrkit.script import planning
from cwsrkit.script.calling import option_names


def _options_of(function: Callable[..., Any], but: str = "") -> list[str]:
    return [name for name in option_names(function) or () if name not in but.split()]


OF_RULES = _options_of(Model.when, but="name condition otherwise")
_OF_WATCHES = _options_of(Model.converge, but="name value safe")
OF_DERIVED = _options_of(Scale.derived, but="name formula")
OF_CONSTRAINTS = ["method", *_options_of(Model.constrain, but="target source")]
OPTIONS = {
    "Model": _options_of(Model.__init__),
    "Scale": ["level", *_options_of(Model.macro, but="name")],
    "Field": _options_of(Scale.field, but="name first"),
    "Derived": OF_DERIVED,
    "Input": _options_of(Scale.input, but="name data"),
    "Ref": _options_of(Scale.ref, but="name first"),
    "Network": ["nodes", *_options_of(Scale.network, but="name edges")],
    "Param": _options_of(Model.param, but="name value"),
    "Let": [],
    "When": OF_RULES,
    "Always": OF_RULES,
    "Link": ["method", "by", "where", "weights", "empty", *OF_DERIVED],
    "Track": ["window"],
    "Watch": _OF_WATCHES,
    "Converge": _OF_WATCHES,
    "Evolve": _options_of(Model.evolve, but="param"),
    "Invariant": [],
    "Sleep": _options_of(Model.sleep, but="scale"),
}
NEEDED = {"Ref": "to", "Network": "nodes", "Track": "window", "Sleep": "when"}
NEEDED |= dict.fromkeys(planning.WATCHES, "target")
