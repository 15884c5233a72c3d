"""A git viewer needs `\\|` for a bar inside code in a table, and MkDocs would show the backslash."""

import re
from typing import Any


def on_page_markdown(markdown: str, **_: Any) -> str:
    def unescaped(row: re.Match[str]) -> str:
        return re.sub(r"(`+).+?\1", lambda code: code[0].replace("\\|", "|"), row[0])

    return re.sub(r"^\|.*", unescaped, markdown, flags=re.M)
