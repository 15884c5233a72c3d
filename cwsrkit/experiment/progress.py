"""A progress bar that appears once work has proved long. By default it shows only to a person."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator

from cwsrkit.errors import ModelError

_PATIENCE_S = 2.0


@contextlib.contextmanager
def progress_bar(
    wanted: bool | None, total: int | None, unit: str, done: int = 0
) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each count of work done."""
    if not isinstance(wanted, bool | None):
        raise ModelError(f"progress= takes True, False or None, not {wanted!r}.")
    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not (is_watched if wanted is None else wanted):
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, initial=done, unit=unit, delay=0 if wanted else _PATIENCE_S) as bar:
        yield bar.update
