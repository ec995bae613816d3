"""Tolerant reading of CSV files from spreadsheets, and CSV export that is safe from formula injection."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from models.errors import UserError
from models.io.text_files import read_text

DELIMITERS = ",;\t|"
MAX_ROWS_BEFORE_HEADER = 50
FORMULA_PREFIX = re.compile(r"\s*[-=+@]|[\t\r]")
ZERO_WIDTH_CHARACTERS = re.compile("[\u200b\ufeff]")


def read_table(path: Path, required_columns: Sequence[str], encoding: str | None = None) -> pd.DataFrame:
    """Return the cells as strings, indexed by their 1-based row number in the file.

    The header is the first row that has all `required_columns`, in any letter case. `encoding` is as for `read_text`.
    """
    text = read_text(path, encoding)
    try:
        for delimiter in DELIMITERS:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            rows = enumerate(([_normalize_cell(cell) for cell in row] for row in reader), start=1)
            for row_number, cells in rows:
                header = [cell.casefold() for cell in cells]
                if set(required_columns) <= set(header):
                    return _build_table(path, header, dict(rows))
                if row_number > MAX_ROWS_BEFORE_HEADER:
                    break
    except csv.Error as error:
        raise UserError(f"{path.name}, line {reader.line_num}: not valid CSV ({error})") from error
    raise UserError(f"{path.name}: no row names all the columns {', '.join(required_columns)}")


def encode_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` as UTF-8 with the byte order mark that Excel needs. Text that starts a formula is escaped."""
    escaped = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and FORMULA_PREFIX.match(cell) else cell)
    # All text is quoted, since in a locale whose list separator is a semicolon, one in a cell would split it.
    return escaped.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n").encode("utf-8-sig")


def _normalize_cell(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", ZERO_WIDTH_CHARACTERS.sub("", cell)).split())


def _build_table(path: Path, header: list[str], rows: dict[int, list[str]]) -> pd.DataFrame:
    if duplicate_names := {name for name in header if name and header.count(name) > 1}:
        raise UserError(f"{path.name}: more than one column is called {', '.join(sorted(duplicate_names))}")
    data_rows = {}
    for row_number, cells in rows.items():
        if any(cells[len(header) :]):
            raise UserError(f"{path.name}, row {row_number}: more cells than the header has; is a separator unquoted?")
        # Concatenated files repeat the header.
        if any(cells) and [cell.casefold() for cell in cells] != header:
            data_rows[row_number] = (cells + [""] * len(header))[: len(header)]
    return pd.DataFrame(list(data_rows.values()), index=list(data_rows), columns=header, dtype=str)
