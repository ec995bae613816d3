"""Copy the study database, also while it is served."""

import tempfile
from pathlib import Path

import sqlalchemy as sa

from models.errors import UserError
from models.io.files import translate_write_errors
from studio.study.database import DatabaseError, connect_autocommit, connect_database, connect_snapshot
from studio.study.schema import metadata

BATCH_ROW_COUNT = 200
PRIVATE_FILE_MODE = 0o600


def write_backup(engine: sa.Engine, output_path: Path) -> dict[str, int]:
    """Copy one snapshot of every table into a new SQLite file, and return each table's row count.

    Only the file's owner can read it. It appears once it is complete, and never replaces an existing file.
    """
    with translate_write_errors(output_path):
        # SQLite would apply a leftover journal of the same name to the new file.
        for suffix in ("", "-wal", "-journal"):
            if (path := Path(f"{output_path}{suffix}")).exists(follow_symlinks=False):
                raise UserError(f"{path} exists already, and a backup overwrites nothing: choose another name")
        output_path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=output_path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, output_path.name)
            temporary_path.touch(PRIVATE_FILE_MODE)
            try:
                row_counts = _copy_tables(engine, temporary_path)
            except DatabaseError as error:
                raise DatabaseError(f"no backup was written to {output_path}: {error}") from error
            output_path.touch(PRIVATE_FILE_MODE, exist_ok=False)
            temporary_path.replace(output_path)
    return row_counts


def _copy_tables(source_engine: sa.Engine, target_path: Path) -> dict[str, int]:
    row_counts = dict.fromkeys(metadata.tables, 0)
    target_engine = connect_database(str(target_path))
    try:
        # A rollback journal leaves all committed data in the one file.
        with connect_autocommit(target_engine) as target:
            target.exec_driver_sql("PRAGMA journal_mode=DELETE")
        with connect_snapshot(source_engine) as source, target_engine.begin() as target:
            for table in metadata.sorted_tables:
                with source.execute(table.select().execution_options(yield_per=BATCH_ROW_COUNT)) as result:
                    for rows in result.mappings().partitions():
                        target.execute(table.insert(), [dict(row) for row in rows])
                        row_counts[table.name] += len(rows)
    finally:
        target_engine.dispose()
    return row_counts
