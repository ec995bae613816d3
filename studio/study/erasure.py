"""Remove the bytes of deleted rows from the database's files."""

import time
from collections.abc import Callable

import sqlalchemy as sa

from studio.study import database
from studio.study.database import DatabaseError, connect_autocommit
from studio.study.schema import metadata

POLL_INTERVAL_SECONDS = 0.05
COUNT_OLDER_SNAPSHOTS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() "
    "AND age(backend_xmin) > age(CAST(:transaction_id AS xid))"
)


def purge_deleted_rows(engine: sa.Engine) -> None:
    """Rewrite the tables without deleted rows. Raise `DatabaseError` if a copy of one may remain."""
    with connect_autocommit(engine) as connection:
        if engine.name == "sqlite":
            _purge_sqlite(connection)
        else:
            _purge_postgresql(connection)


def _purge_sqlite(connection: sa.Connection) -> None:
    # secure_delete zeroes only the row itself, not stale copies that earlier updates left in free space.
    connection.exec_driver_sql("VACUUM")
    # Old page images stay in the file until a checkpoint, and in the WAL until it is truncated. The checkpoint
    # reports "busy" without waiting while another connection runs one.
    _wait_for_readers(lambda: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy)


def _purge_postgresql(connection: sa.Connection) -> None:
    """The server's own WAL, replicas and backups are out of a client's reach."""
    # VACUUM keeps every deleted row that an open snapshot can still see.
    parameters = {"transaction_id": connection.scalar(sa.text("SELECT pg_current_xact_id()::xid::text"))}
    _wait_for_readers(lambda: connection.scalar(COUNT_OLDER_SNAPSHOTS, parameters))
    connection.exec_driver_sql(f"SET lock_timeout = {round(database.LOCK_TIMEOUT_SECONDS * 1000)}")
    for table_name in metadata.tables:
        select_file_node = sa.select(sa.func.pg_relation_filenode(table_name))
        old_file_node = connection.scalar(select_file_node)
        # ANALYZE replaces the planner's statistics, which hold sampled values.
        connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table_name}")
        # Without the privilege, VACUUM skips the table and succeeds.
        if connection.scalar(select_file_node) == old_file_node:
            raise DatabaseError(f"the database user may not run VACUUM on the table {table_name}; connect as its owner")
    connection.exec_driver_sql("RESET lock_timeout")


def _wait_for_readers(is_blocked: Callable[[], int]) -> None:
    deadline = time.monotonic() + database.LOCK_TIMEOUT_SECONDS
    while is_blocked():
        if time.monotonic() >= deadline:
            raise DatabaseError("another program has a transaction open on the study database; close that program")
        time.sleep(POLL_INTERVAL_SECONDS)
