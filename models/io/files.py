"""Atomic file writes, file identity, and ZIP archives."""

import errno
import io
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from models.errors import UserError

STORAGE_ERRNOS = frozenset({errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS})


class StorageError(UserError):
    """The output location is full or read-only, so further writes would fail too."""


def create_zip_archive(files: dict[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, content in files.items():
            zip_file.writestr(name, content)
    return archive.getvalue()


def get_file_id(path: Path) -> tuple[int, int] | None:
    """Return (device, inode), which every link to a file shares, or None if `path` is inaccessible."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def write_file_atomically(path: Path, content: bytes) -> None:
    write_files_atomically([(path, content)])


def write_files_atomically(files: Iterable[tuple[Path, bytes]]) -> None:
    """Write each (path, content) to a temporary file, then rename them all.

    If a write fails or `files` raises, no path changes and no temporary file remains.
    """
    temporary_paths: list[tuple[Path, Path]] = []
    try:
        for path, content in files:
            temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
            temporary_paths.append((temporary_path, path))
            with translate_write_errors(path, fatal_errnos=STORAGE_ERRNOS | {errno.EACCES}):
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary_path.write_bytes(content)
        for temporary_path, path in temporary_paths:
            with translate_write_errors(path):
                temporary_path.replace(path)
    finally:
        for temporary_path, _ in temporary_paths:
            with suppress(OSError):
                temporary_path.unlink()


@contextmanager
def translate_write_errors(path: Path, fatal_errnos: frozenset[int] = STORAGE_ERRNOS) -> Iterator[None]:
    """Turn an `OSError` into a `StorageError` if its errno is in `fatal_errnos`, and else into a `UserError`."""
    try:
        yield
    except OSError as error:
        error_type = StorageError if error.errno in fatal_errnos else UserError
        raise error_type(f"can't write {path}: {error.strerror}") from error
