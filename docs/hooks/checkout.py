"""Makes a page of each file or folder outside docs/ that the manual links to.

Links are written for a git viewer. Here they are turned to those pages, so the site needs no checkout.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
# Code is matched too, so that what looks like a link inside it is passed over.
LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!\w+:)(?P<path>[^)#\s]+)(?P<anchor>[^)]*)\)", re.S)
SHOWN = {".ipynb", ".md", ".py", ".ws"}

_folders: dict[str, Path] = {}


def _address(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"checkout/{path.relative_to(ROOT).as_posix()}{'.md' * (path.suffix != '.md')}"


def _fenced(text: str, language: str) -> str:
    return f"```{language}\n{text.rstrip()}\n```"


def _cells(notebook: Path) -> Iterator[str]:
    for cell in json.loads(notebook.read_bytes())["cells"]:
        source = "".join(cell["source"])
        yield source if cell["cell_type"] == "markdown" else _fenced(source, "python")
        for output in cell.get("outputs", ()):
            if text := "".join(output.get("text") or output.get("data", {}).get("text/plain", "")):
                yield _fenced(text, "text")


def _markdown(path: Path) -> str:
    heading = f"# `{path.relative_to(ROOT).as_posix()}`"
    if path.is_dir():
        shown = [file.name for file in sorted(path.iterdir()) if file.suffix in SHOWN and file.name[0] != "_"]
        return "\n".join([heading, "", *(f"- [`{name}`]({name})" for name in shown)])
    if path.suffix == ".ipynb":
        title, *cells = _cells(path)
        note = f"> Run `{path.relative_to(ROOT).as_posix()}` in JupyterLab to see its plots."
        return "\n\n".join([title, note, *cells])
    text = path.read_text(encoding="utf-8")
    language = "python" if path.suffix == ".py" else "text"
    return text if path.suffix == ".md" else f"{heading}\n\n{_fenced(text, language)}"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    _folders.clear()
    waiting = [(file, DOCS / file.src_uri) for file in files.documentation_pages()]
    while waiting:
        file, source = waiting.pop()
        folder = _folders[file.src_uri] = source if source.is_dir() else source.parent
        for link in LINK.finditer(file.content_string):
            target = (folder / (link["path"] or DOCS)).resolve()
            if not target.exists():
                raise PluginError(f"{source} links to {link['path']}, which does not exist.")
            if not target.is_relative_to(DOCS) and not files.get_file_from_path(_address(target)):
                page = File.generated(
                    config, _address(target), content=_markdown(target), inclusion=InclusionLevel.NOT_IN_NAV
                )
                files.append(page)
                waiting.append((page, target))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    here = page.file.src_uri

    def turned(link: re.Match[str]) -> str:
        if not link["path"]:
            return link[0]
        address = _address((_folders[here] / link["path"]).resolve())
        return f"]({Path(os.path.relpath(address, Path(here).parent)).as_posix()}{link['anchor']})"

    return LINK.sub(turned, markdown)
