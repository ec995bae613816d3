"""The papers' published tables."""

from dataclasses import dataclass
from functools import cache

import pandas as pd

from benchmarks.published.papers import PAPER_NUMBERS, read_paper


@dataclass(frozen=True)
class PublishedTable:
    paper: int
    key: str
    source: str
    title: str
    task: str
    """One of cut, segment, restore, stylize, study and settings."""
    note: str
    cells: pd.DataFrame
    """Strings as printed, empty if unknown, with row labels in the first column. Cached: copy before modifying."""


@cache
def published_tables() -> list[PublishedTable]:
    """Return the tables of all papers, in file order."""
    return [
        PublishedTable(
            paper=paper,
            key=entry["key"],
            source=entry["source"],
            title=entry["title"],
            task=entry["task"],
            note=entry.get("note", ""),
            cells=pd.DataFrame(entry["rows"], columns=entry["columns"]),
        )
        for paper in PAPER_NUMBERS
        for entry in read_paper(paper)["table"]
    ]


def get_published_table(key: str) -> PublishedTable:
    return {table.key: table for table in published_tables()}[key]
