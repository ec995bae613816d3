"""Resolve the `key | rows | columns` references of consistency checks to table cells."""

from typing import NamedTuple

from benchmarks.published.tables import get_published_table


class Cell(NamedTuple):
    row: str
    column: str
    text: str


def resolve_cells(reference: str) -> list[Cell]:
    """Return the non-empty cells at `key | rows | columns`, or `reference` itself if it is a literal number."""
    if " | " not in reference:
        return [Cell(row="", column="", text=reference)]
    key, row_selector, column_selector = reference.split(" | ")
    table = get_published_table(key).cells
    table = table.set_index(table.columns[0])
    cells = [
        Cell(row, column, table.at[row, column])
        for row in _select_labels(row_selector, list(table.index))
        for column in _select_labels(column_selector, list(table.columns))
        if table.at[row, column]
    ]
    if not cells:
        raise ValueError(f"reference {reference!r} selects only empty cells")
    return cells


def _select_labels(selector: str, labels: list[str]) -> list[str]:
    """Apply `selector`: one label, the inclusive range `first .. last`, or `*` for all."""
    if selector == "*":
        return labels
    first, _, last = selector.partition(" .. ")
    return labels[labels.index(first) : labels.index(last or first) + 1]
