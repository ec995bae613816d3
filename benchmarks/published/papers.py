"""Read the papers' TOML files, whose format docs/published.md describes."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NotRequired, TypedDict, cast

PAPER_NUMBERS = (1, 2, 3)


class TableEntry(TypedDict):
    key: str
    source: str
    title: str
    task: str
    note: NotRequired[str]
    columns: list[str]
    rows: list[list[str]]


class CheckRule(TypedDict):
    source: str
    what: str
    printed: str
    relation: str | list[str]
    """A key of `RELATIONS`, or several for an ambiguous statement."""
    of: list[str]
    """The operands, as cell references or literal numbers."""


class PaperData(TypedDict):
    table: list[TableEntry]
    check: list[CheckRule]


@cache
def read_paper(paper: int) -> PaperData:
    path = Path(__file__).with_name(f"paper{paper}.toml")
    return cast("PaperData", tomllib.loads(path.read_text(encoding="utf-8")))
