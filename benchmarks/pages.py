"""Puts results into the docs."""

import re
from pathlib import Path

_DOCS = Path(__file__).parents[1] / "docs"


def write(page, name, text):
    """Replaces the paragraph or table that follows the comment `<!-- name -->`."""
    path = _DOCS / page
    block = re.compile(rf"(<!-- {re.escape(name)} -->\n\n)(?:.+\n)+")
    written, found = block.subn(lambda match: f"{match[1]}{text}\n", path.read_text(encoding="utf-8"))
    if found != 1:
        raise LookupError(f"{page} needs one comment <!-- {name} -->, with a paragraph after it")
    path.write_text(written, encoding="utf-8")
