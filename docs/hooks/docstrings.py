"""Corrects what mkdocstrings finds by reading the source without running it."""

import inspect
import pkgutil
from typing import Any

import griffe


def _literal(default: Any) -> str | None:
    if not isinstance(default, griffe.ExprName | griffe.ExprAttribute):
        return None
    if not (default.canonical_path.startswith("cwsrkit.") and default.canonical_name.isupper()):
        return None
    value = pkgutil.resolve_name(default.canonical_path)
    return repr(value) if isinstance(value, str | int | float) else None


class AsUsersSeeIt(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        """Neither `Any` nor the name of a constant tells a reader anything."""
        for parameter in func.parameters:
            if str(parameter.annotation) == "Any":
                parameter.annotation = None
            parameter.default = _literal(parameter.default) or parameter.default
        if str(func.returns) == "Any":
            func.returns = None

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        """`ck.sqrt` and `track.slope` are made by a call, so their docstrings exist only at run time."""
        owner = attr.parent
        if owner is None or owner.module.path not in ("cwsrkit.model.functions", "cwsrkit.model.handles"):
            return
        made = getattr(pkgutil.resolve_name(owner.path), attr.name, None)
        if isinstance(made, property):
            attr.docstring, attr.value = griffe.Docstring(made.__doc__ or "", parent=attr), None
            attr.labels = {"property"}
        elif inspect.isfunction(made):
            kind = griffe.ParameterKind.positional_or_keyword
            parameters = (griffe.Parameter(name, kind=kind) for name in inspect.signature(made).parameters)
            function = griffe.Function(
                attr.name,
                parameters=griffe.Parameters(*parameters),
                returns=griffe.ExprName("Expr", owner),
                docstring=griffe.Docstring(made.__doc__ or ""),
            )
            owner.set_member(attr.name, function)
