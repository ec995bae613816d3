"""Read and validate rankings or expert scores from another survey tool's CSV file."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.ranking.labels import ALL, ATTENTION, MAX_EXPERT_SCORE, OVERALL
from models.errors import UserError
from models.io.csv_tables import read_table

type RowError = tuple[int, str]
"""A row number in the file, and a message."""

QUESTION_COLUMNS = ["participant", "case", "criterion"]
KEY_COLUMNS = [*QUESTION_COLUMNS, "method"]
MAX_REPORTED_ERRORS = 10


def read_answers(path: Path, value_column: str = "rank", encoding: str | None = None) -> pd.DataFrame:
    """Return the answers in long format, without attention checks. `value_column` is `rank` or `score`.

    Raise a `UserError` that lists the first invalid rows by number.
    """
    table = read_table(path, [*KEY_COLUMNS, value_column], encoding)
    table = table[table["criterion"] != ATTENTION]
    if table.empty:
        raise UserError(f"{path.name}: there are no rows under the header")
    table = table.reindex(columns=[*KEY_COLUMNS, "category", value_column], fill_value="")
    for column in ("case", "criterion", "method", "category"):
        # Labels that differ only in letter case or Unicode form take the first spelling.
        normalized_labels = table[column].str.normalize("NFKC").str.casefold()
        table[column] = table.groupby(normalized_labels)[column].transform("first")
    raw_values = table[value_column]
    normalized_values = raw_values.str.normalize("NFKC").str.replace(r",(0{1,2})$", r".\1", regex=True)
    table[value_column] = pd.to_numeric(normalized_values, "coerce")
    errors = list(_find_cell_errors(table, raw_values, value_column))
    if not errors:
        errors = [*_find_duplicates(table, value_column), *_find_inconsistencies(table, value_column)]
    if errors:
        lines = [f"{path.name}, row {row}: {message}" for row, message in sorted(errors)[:MAX_REPORTED_ERRORS]]
        if len(errors) > MAX_REPORTED_ERRORS:
            lines.append(f"and {len(errors) - MAX_REPORTED_ERRORS} more")
        raise UserError("\n".join(lines))
    return table.astype({value_column: int}).reset_index(drop=True)


def _find_cell_errors(table: pd.DataFrame, raw_values: pd.Series, value_column: str) -> Iterator[RowError]:
    """Yield empty keys, reserved labels and out-of-range values."""
    for column in KEY_COLUMNS:
        yield from ((row, f"the {column} is missing") for row in table.index[table[column] == ""])
    for column, label in (("category", ALL), ("criterion", OVERALL)):
        for row in table.index[table[column] == label]:
            yield row, f"the {column} {label} is reserved for the pooled scores; rename it"
    max_value = table["method"].nunique() if value_column == "rank" else MAX_EXPERT_SCORE
    for row in table.index[~table[value_column].isin(range(1, max_value + 1))]:
        if raw_values[row]:
            yield row, f"the {value_column} {raw_values[row]!r} is not an integer from 1 to {max_value}"
        else:
            yield row, f"the {value_column} of {table['method'][row]} is missing"


def _find_duplicates(table: pd.DataFrame, value_column: str) -> Iterator[RowError]:
    """Yield the rows that repeat a method or a rank within one question."""
    original_rows = _find_first_rows(table, KEY_COLUMNS)
    is_duplicate = original_rows != table.index
    for row in table.index[is_duplicate]:
        question = _describe_question(table, row)
        yield row, f"a duplicate of row {original_rows[row]}: {table['method'][row]} again for {question}"
    if value_column == "rank":
        tied_rows = _find_first_rows(table, [*QUESTION_COLUMNS, "rank"])
        for row in table.index[(tied_rows != table.index) & ~is_duplicate]:
            question = _describe_question(table, row)
            yield row, f"a tie with row {tied_rows[row]}: rank {table['rank'][row]:.0f} twice for {question}"


def _find_inconsistencies(table: pd.DataFrame, value_column: str) -> Iterator[RowError]:
    """Yield rare methods, questions that lack a method, and cases with two categories."""
    # A rare method is probably misspelled, so report its rows instead of every question that lacks it.
    method_counts = table["method"].value_counts()
    common_methods = set(method_counts.index[method_counts >= method_counts.max() / 2])
    is_common = table["method"].isin(common_methods)
    question_count = table.groupby(QUESTION_COLUMNS).ngroups
    for row, method in table["method"][~is_common].items():
        frequency = f"{method_counts[method]} of {question_count} questions"
        yield row, f"the method {method!r} is in only {frequency}, and must be in all"

    table = table[is_common]
    is_incomplete = table.groupby(QUESTION_COLUMNS)["method"].transform("nunique") < len(common_methods)
    for _, question_rows in table[is_incomplete].groupby(QUESTION_COLUMNS):
        row = question_rows.index[0]
        missing_methods = ", ".join(sorted(common_methods - set(question_rows["method"])))
        yield row, f"the {value_column} of {missing_methods} is missing for {_describe_question(table, row)}"

    categorized_rows = table[table["category"] != ""]
    first_categories = categorized_rows.groupby("case")["category"].transform("first")
    for row in categorized_rows.index[categorized_rows["category"] != first_categories]:
        yield row, f"case {table['case'][row]} has the category {first_categories[row]} in an earlier row"


def _find_first_rows(table: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Return, for each row, the number of the first row with the same values in `columns`."""
    return table.index.to_series().groupby([table[column] for column in columns]).transform("first")


def _describe_question(table: pd.DataFrame, row: int) -> str:
    return ", ".join(f"{column} {table[column][row]}" for column in QUESTION_COLUMNS)
