"""In Zarr a name is a folder. These stay apart, and stay legal, on every common file system."""

from __future__ import annotations

import itertools
import re
import unicodedata

# The attribute that gives the true name, where a folder could not have it. Plots use it as the label.
TRUE_NAME = "long_name"

_ILLEGAL = re.compile(r'[\x00-\x1f\x7f\ud800-\udfff/\\:*?"<>|.]|\A\s|\s\Z')
_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_LONGEST_BYTES = 200


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


class FolderNames:
    """Those within one folder."""

    def __init__(self) -> None:
        self._given: dict[str, str] = {}
        self._taken: set[str] = set()

    def of(self, name: str, spaces: bool = True) -> str:
        if name not in self._given:
            stem = _ILLEGAL.sub("_", name).encode()[:_LONGEST_BYTES].decode(errors="ignore").rstrip()
            stem = stem if spaces else re.sub(r"\s", "_", stem)
            stem += "_" * bool(_DEVICE.fullmatch(stem))
            options = itertools.chain([stem], (f"{stem}~{count}" for count in itertools.count(2)))
            self._given[name] = next(option for option in options if _folded(option) not in self._taken)
            self._taken.add(_folded(self._given[name]))
        return self._given[name]

    def attributes(self, name: str) -> dict[str, str]:
        return {} if self.of(name) == name else {TRUE_NAME: name}
