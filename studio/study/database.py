"""Open the study database, and migrate it to this release's format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from platformdirs import user_data_path

from models.errors import UserError
from studio.study.urls import MALFORMED_URL_MESSAGE, describe_location, parse_location

MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")
MIGRATION_LOCK_KEY = 7_201_025
"""The key of a PostgreSQL advisory lock. It is arbitrary, but must be equal on every server."""
LOCK_TIMEOUT_SECONDS = 30.0


class DatabaseError(UserError):
    """The database is unreachable, locked, full or corrupt. The failed transaction was rolled back."""


class MissingDatabaseError(UserError):
    """The location holds no study database."""


def get_data_directory() -> Path:
    return Path(os.environ.get("HERITAGE_DATA") or user_data_path("heritage-pattern-studio", appauthor=False))


def ensure_data_directory() -> Path:
    """Create the data directory if necessary, and return it."""
    directory = get_data_directory()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"can't use the data directory {directory}: {error.strerror}; set HERITAGE_DATA") from error
    return directory


def get_configured_location(location: str | None) -> str | None:
    """Return `location`, or else `HERITAGE_DATABASE`. `None` means the default file in the data directory."""
    return location or os.environ.get("HERITAGE_DATABASE") or None


def connect_database(location: str | None = None, *, create: bool = True) -> sa.Engine:
    """Open and migrate the database at `location`, a PostgreSQL URL or an SQLite file.

    Without `create`, a location that holds no study database stays untouched and raises `MissingDatabaseError`.
    """
    if not (location := get_configured_location(location)):
        location = str((ensure_data_directory() if create else get_data_directory()) / "studies.sqlite")
    engine = create_database_engine(location)
    try:
        if not create:
            _require_study_tables(engine)
        if engine.name == "sqlite":
            with connect_autocommit(engine) as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        _migrate_schema(engine)
    except BaseException:
        engine.dispose()
        raise
    return engine


@contextmanager
def connect_autocommit(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Yield a connection for statements that can't run in a transaction, such as VACUUM."""
    options: dict[str, Any] = {"sqlite_begin": None} if engine.name == "sqlite" else {"isolation_level": "AUTOCOMMIT"}
    with engine.connect() as connection:
        yield connection.execution_options(**options)


@contextmanager
def connect_snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Yield a connection whose reads all see one committed state, and block no writer."""
    options: dict[str, Any] = (
        {"sqlite_begin": "BEGIN DEFERRED"} if engine.name == "sqlite" else {"isolation_level": "REPEATABLE READ"}
    )
    with engine.connect() as connection:
        yield connection.execution_options(**options)


def create_database_engine(location: str) -> sa.Engine:
    """Return an engine that raises `DatabaseError` for driver errors. It does not connect or migrate."""
    url = parse_location(location)
    if url.get_backend_name() == "sqlite":
        engine = _create_sqlite_engine(url)
    else:
        try:
            engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        except sa.exc.ArgumentError as error:
            raise UserError(MALFORMED_URL_MESSAGE) from error

    @sa.event.listens_for(engine, "handle_error")
    def translate_error(context: sa.engine.ExceptionContext) -> None:
        """Leave constraint violations to the caller, and failed pings to the pool, which reconnects."""
        error = context.sqlalchemy_exception
        if isinstance(error, sa.exc.DBAPIError) and not (
            isinstance(error, sa.exc.IntegrityError) or context.is_pre_ping
        ):
            reason = str(error.orig).partition("\n")[0]
            raise DatabaseError(f"can't use the study database {describe_location(url)}: {reason}") from error.orig

    return engine


def _create_sqlite_engine(url: sa.URL) -> sa.Engine:
    # One connection: waiting in the pool's queue is fairer and quicker than in SQLite's sleep-and-retry.
    engine = sa.create_engine(
        url, pool_size=1, max_overflow=0, connect_args={"timeout": LOCK_TIMEOUT_SECONDS}, hide_parameters=True
    )

    @sa.event.listens_for(engine, "connect")
    def configure_connection(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON")

    @sa.event.listens_for(engine, "begin")
    def begin_transaction(connection: sa.Connection) -> None:
        """By default take the write lock at once, since a reader that becomes a writer fails instead of waiting."""
        if statement := connection.get_execution_options().get("sqlite_begin", "BEGIN IMMEDIATE"):
            connection.exec_driver_sql(statement)

    return engine


def _require_study_tables(engine: sa.Engine) -> None:
    # Connecting to an SQLite file creates it.
    if engine.name != "sqlite" or Path(str(engine.url.database)).is_file():
        with connect_snapshot(engine) as connection:
            if {"alembic_version", "studies", "stimuli"} <= set(sa.inspect(connection).get_table_names()):
                return
    raise MissingDatabaseError(
        f"there is no study database at {describe_location(engine.url)}: "
        "check --database and HERITAGE_DATABASE, or create one with `heritage study create`"
    )


def _migrate_schema(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        if engine.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK_KEY)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise UserError("the study database was written by a newer release: upgrade this one") from error
