"""Authorize the owner's requests with a shared secret."""

import hmac
import os
import secrets
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from models.errors import UserError
from models.io.files import translate_write_errors
from studio.study.database import ensure_data_directory
from studio.study.store import StudyStore

SECRET_VARIABLE = "HERITAGE_OWNER_SECRET"
MIN_SECRET_LENGTH = 12
GENERATED_SECRET_BYTES = 24


class NotOwnerError(UserError):
    """The request has no secret, or an incorrect one."""


@cache
def get_shared_store() -> StudyStore:
    """Return the process-wide store, and open it on first use."""
    return StudyStore()


def get_owner_secret() -> str:
    """Return `HERITAGE_OWNER_SECRET`, or else a random secret that is persisted in the data directory."""
    if not (secret := os.environ.get(SECRET_VARIABLE, "").strip()):
        path = ensure_data_directory() / "owner-secret"
        with translate_write_errors(path), suppress(FileExistsError):
            _create_secret_file(path)
        secret = path.read_text(encoding="utf-8").strip()
    if len(secret) < MIN_SECRET_LENGTH or not secret.isascii():
        raise UserError(
            f"the owner's secret ({SECRET_VARIABLE}) must have at least {MIN_SECRET_LENGTH} ASCII characters"
        )
    return secret


def authorize_owner(secret: str | None) -> StudyStore:
    """Return the store if `secret` is the owner's. Handlers for results, exports and creation must get it here."""
    if not hmac.compare_digest(str(secret or "").strip().encode(errors="replace"), get_owner_secret().encode()):
        raise NotOwnerError("that is not the owner's secret; `heritage study secret` on the server shows it")
    return get_shared_store()


def _create_secret_file(path: Path) -> None:
    file = open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600))  # noqa: SIM115
    try:
        with file:
            file.write(secrets.token_urlsafe(GENERATED_SECRET_BYTES))
    except OSError:
        path.unlink()  # An empty file would lock the owner out after the disk has space again.
        raise
