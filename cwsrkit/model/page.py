"""A heading and some tables, which show as text in a terminal and as HTML in a notebook."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from html import escape

_MOST_ROWS = 40
_CELL = "text-align:left;padding:2px 12px 2px 0;white-space:pre-wrap;vertical-align:top"


def display_width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(letter) else 2 if unicodedata.east_asian_width(letter) in "WF" else 1
        for letter in text
    )


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]

    def lines(self) -> list[list[str]]:
        """Without the columns that are empty, or the rows past a screenful."""
        used = [place for place in range(len(self.header)) if any(row[place] for row in self.rows)]
        lines = [[row[place] for place in used] for row in [self.header, *self.rows[:_MOST_ROWS]]]
        if len(self.rows) > _MOST_ROWS:
            lines.append([f"... and {len(self.rows) - _MOST_ROWS:,} more", *[""] * (len(used) - 1)])
        return lines

    def text(self) -> str:
        lines = self.lines()
        widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]
        padded = (
            [cell + " " * (w - display_width(cell)) for cell, w in zip(line, widths, strict=True)]
            for line in lines
        )
        return "\n".join(f"  {'  '.join(line)}".rstrip() for line in padded)

    def html(self) -> str:
        rows = (
            "".join(
                f'<t{"d" if place else "h"} style="{_CELL}">{escape(cell)}</t{"d" if place else "h"}>'
                for cell in line
            )
            for place, line in enumerate(self.lines())
        )
        return f'<table style="margin:6px 0">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'


@dataclass(frozen=True)
class Page:
    heading: str
    tables: list[Table]

    def text(self) -> str:
        body = "\n\n".join(table.text() for table in self.tables if table.rows)
        return f"{self.heading}\n{body}".rstrip()

    def html(self) -> str:
        body = "".join(table.html() for table in self.tables if table.rows)
        # Jupyter would typeset anything between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(self.heading)}</b>{body}</div>'


class Shown:
    """For results that print well."""

    def page(self) -> Page:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.page().text()

    def _repr_html_(self) -> str:
        return self.page().html()
