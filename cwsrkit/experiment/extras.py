"""Libraries that only some experiments need."""

from __future__ import annotations

import importlib
from typing import Any

from cwsrkit.errors import ModelError


def imported(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ModelError(
            f"{purpose} needs {module.partition('.')[0]}, which is not installed. "
            f"Install the {extra!r} extra: pip install 'cwsrkit[{extra}]'."
        ) from error
