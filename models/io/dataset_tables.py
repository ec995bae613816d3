"""A data set's CSV files, `manifest.csv` and `classes.csv`, which are found by name and not passed as arguments."""

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

import pandas as pd

from models.io.csv_tables import read_table

DATASET_ENCODING: ContextVar[str | None] = ContextVar("dataset_encoding", default=None)
"""The `encoding` argument of `read_table`. A command sets it from `--encoding`."""


def read_dataset_table(path: Path, required_columns: Sequence[str]) -> pd.DataFrame:
    return read_table(path, required_columns, DATASET_ENCODING.get())
