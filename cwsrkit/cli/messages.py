"""What a command says besides its results."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator, Mapping

from cwsrkit.errors import Error

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


class UsageError(Exception):
    """Options that are each well formed, and make no sense together."""


def tell(message: str) -> None:
    print(f"cwsrkit: {message}", file=sys.stderr)


@contextlib.contextmanager
def reworded(patterns: Mapping[str, str]) -> Iterator[None]:
    """Turn an error's advice for Python into advice for the command line."""
    try:
        yield
    except Error as error:
        message = str(error)
        for pattern, replacement in patterns.items():
            message = re.sub(pattern, replacement, message)
        error.args = (message,)
        raise
