"""Render tables of strings as escaped Markdown, LaTeX and HTML."""

import html
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import pandas as pd

# pandas' `Styler` escapes only `\ ~ ^ & % $ # _ { }`, and not in captions.
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": "$<$",
        ">": "$>$",
        "|": "$|$",
        "±": r"$\pm$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        # At the start of a row, these two would be read as arguments of the preceding `\\`.
        "[": "{[}",
        "*": "{*}",
    }
)


class Table(NamedTuple):
    caption: str
    cells: pd.DataFrame
    """Strings, with the row labels in the first column."""


def to_markdown(tables: list[Table]) -> str:
    blocks = []
    for caption, cells in tables:
        body = _escape_cells(cells, _escape_markdown).to_markdown(index=False, disable_numparse=True)
        blocks.append(f"**{_escape_markdown(caption)}**\n\n{body}\n")
    return "\n".join(blocks)


def to_latex(tables: list[Table]) -> str:
    """Render `table` environments, which need the booktabs package."""
    return "\n".join(
        _escape_cells(cells, _escape_latex).to_latex(
            index=False, caption=_escape_latex(caption), column_format="l" + "c" * (cells.shape[1] - 1)
        )
        for caption, cells in tables
    )


def to_html(tables: list[Table], verbatim: Collection[str] = ()) -> str:
    """Render `figure` elements. Cells in `verbatim` hold user-written text, and are marked `translate="no"`."""

    def escape_cell(value: object) -> str:
        text = html.escape(str(value))
        return f'<span translate="no">{text}</span>' if value in verbatim else text

    blocks = []
    for caption, cells in tables:
        body = _escape_cells(cells, escape_cell).to_html(index=False, border=0, escape=False)
        blocks.append(f"<figure><figcaption>{html.escape(caption)}</figcaption>{body}</figure>")
    return "".join(blocks)


def _escape_cells(cells: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    return cells.map(escape).rename(columns=escape)


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", html.escape(text, quote=False))


def _escape_latex(text: str) -> str:
    return text.translate(LATEX_ESCAPES)
