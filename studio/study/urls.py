"""Parse and describe database locations without revealing their credentials."""

import re

import sqlalchemy as sa

from models.errors import UserError

SECRET_ASSIGNMENT = re.compile(r"(password|pwd|secret|scram_\w+_key)\s*=", re.IGNORECASE)
URL_WITHOUT_SCHEME = re.compile(r"postgres(ql)?[:+]|[^:/\\]{2,}:(?![\\]).*@", re.IGNORECASE)
"""Matches `postgresql:/...` and `USER:PASSWORD@HOST`, but not a Windows path."""
UNESCAPED_AT_SIGN = re.compile(r"://[^:/]*:[^@]*@[^=]*@")
MALFORMED_URL_MESSAGE = (
    "the database URL should read postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @ in the password written as %40"
)


def parse_location(location: str) -> sa.URL:
    """Parse a PostgreSQL URL, an SQLite URL or the path of an SQLite file.

    A typo can move a password into the host, the database name or a file name, which error messages quote.
    Such a `location` is rejected here, and is never quoted.
    """
    if "://" not in location:
        if URL_WITHOUT_SCHEME.match(location) or SECRET_ASSIGNMENT.search(location):
            raise UserError(MALFORMED_URL_MESSAGE)
        url = sa.URL.create("sqlite", database=location)
    else:
        try:
            url = sa.make_url(location)
        except sa.exc.ArgumentError, ValueError:
            raise UserError(MALFORMED_URL_MESSAGE) from None  # The cause can quote the password.
    if url.get_backend_name() in ("postgres", "postgresql"):
        components = (url.username, url.password, url.host, url.database, *url.query.values())
        if UNESCAPED_AT_SIGN.search(location) or any(SECRET_ASSIGNMENT.search(str(part)) for part in components):
            raise UserError(MALFORMED_URL_MESSAGE)
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.host or url.database in (None, "", ":memory:"):
        raise UserError("the study database must be an SQLite file or a postgresql:// URL")
    return url


def describe_location(url: sa.URL) -> str:
    """Return the file's path, or the URL without its password and query parameters."""
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    return str(sa.URL.create("postgresql", url.username, host=url.host, port=url.port, database=url.database))
