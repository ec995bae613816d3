"""Decide whether a command may replace an existing file. Only its own unedited outputs are disposable."""

import hashlib
import itertools
import os
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import click
from platformdirs import user_state_path

from models.errors import UserError
from models.io.files import translate_write_errors, write_file_atomically, write_files_atomically
from models.io.output_marks import PNG_SIGNATURE, add_mark, find_mark_command, remove_png_chunk, verify_mark
from models.pictures import IMAGE_SUFFIXES
from models.results import SOFTWARE_NAME
from studio.commands.options import is_overwrite_enabled

TIFF_SIGNATURES = (b"II", b"MM")
TIFF_COMMANDS = ("restore", "pipeline")


class FileState(Enum):
    MISSING = auto()
    UNEDITED = auto()
    EDITED = auto()
    UNVERIFIED = auto()
    """Written by this product without a digest: a download from the studio, or the output of an older version."""
    FOREIGN = auto()


class Backup(NamedTuple):
    path: Path
    content: bytes


def mark_output(content: bytes) -> bytes:
    """Return `content` with the mark of the running command."""
    return add_mark(content, _get_command_name())


def is_previous_output(path: Path) -> bool:
    """Return whether the running command wrote `path`, even if it was edited since."""
    with suppress(UserError):
        return get_file_state(path) not in (FileState.MISSING, FileState.FOREIGN)
    return False


def is_unedited_result(path: Path) -> bool:
    """Return whether `path` is byte for byte an output of the running command."""
    with suppress(UserError):
        return get_file_state(path) is FileState.UNEDITED
    return False


def get_file_state(path: Path, *, is_named: bool = False) -> FileState:
    """Classify the file at `path`. Another command's output is foreign, unless the user named the path in `-o`."""
    if (content := _read_existing(path)) is None:
        return FileState.MISSING
    if command_name := find_mark_command(content):
        if not is_named and command_name != _get_command_name():
            return FileState.FOREIGN
        return FileState.UNEDITED if verify_mark(content) else FileState.EDITED
    if is_named and content and (recorded_digest := _read_recorded_digest(path)):
        return FileState.UNEDITED if recorded_digest == _compute_digest(content) else FileState.EDITED
    if SOFTWARE_NAME.encode() in content and (is_named or _is_from_running_command(path, content)):
        return FileState.UNVERIFIED
    return FileState.FOREIGN


def require_unedited(path: Path, state: FileState, new_content: bytes | None = None) -> None:
    """Raise `UserError` if replacing the earlier output at `path` could lose an edit.

    An unverified file passes if it equals the unmarked `new_content`, or if that is not computed yet (None).
    """
    if is_overwrite_enabled():
        return
    remedy = "move it, choose another -o, or pass --overwrite"
    if state is FileState.EDITED:
        raise UserError(f"{path} was edited after it was written, so it is not replaced; {remedy}")
    if state is not FileState.UNVERIFIED or new_content is None:
        return
    if remove_png_chunk(_read_existing(path) or b"", _get_digestless_comment()) != new_content:
        raise UserError(f"{path} has no checksum and may have been edited, so it is not replaced; {remedy}")


def plan_backup(path: Path, new_content: bytes) -> Backup | None:
    """Return a copy to save before an unrecognized file is replaced, or None if nothing would be lost."""
    content = _read_existing(path)
    if is_overwrite_enabled() or not content or content == new_content:
        return None
    candidates = (path.with_name(f"{path.name}.{index}.bak") for index in itertools.count(1))
    return Backup(next(candidate for candidate in candidates if not os.path.lexists(candidate)), content)


def report_backup(backup: Backup) -> None:
    click.echo(f"Kept the replaced file as {click.format_filename(backup.path)}")


def record_output(path: Path, content: bytes) -> None:
    """Store the digest in the user's state directory, for formats without comments and editors that drop them."""
    with suppress(UserError):  # Without the record, the file is backed up when it is replaced.
        write_file_atomically(_get_record_path(path), _compute_digest(content))


def write_reports(files: dict[Path, bytes]) -> None:
    """Write tables and charts, which hold no mark: all of them, or none if an earlier one was edited."""
    backups = []
    for path, content in files.items():
        state = get_file_state(path, is_named=True)
        if state is FileState.EDITED and _read_existing(path) != content:
            require_unedited(path, state)
        elif state is not FileState.UNEDITED and (backup := plan_backup(path, content)):
            backups.append(backup)
    write_files_atomically([*backups, *files.items()])
    for backup in backups:
        report_backup(backup)
    for path, content in files.items():
        record_output(path, content)


def _read_existing(path: Path) -> bytes | None:
    """Return the content of the regular file at `path`, or None if nothing is there."""
    if not path.exists():
        return None
    if not path.is_file():
        raise UserError(f"can't write {path}: it exists and is not a regular file")
    with translate_write_errors(path):
        return path.read_bytes()


def _is_from_running_command(path: Path, content: bytes) -> bool:
    """Return whether the running command could have written `content`, which has `SOFTWARE_NAME` and no digest."""
    if content.startswith(PNG_SIGNATURE):
        return _get_digestless_comment() in content
    if content.startswith(TIFF_SIGNATURES):
        return _get_command_name() in TIFF_COMMANDS
    return path.suffix.lower() not in IMAGE_SUFFIXES


def _get_digestless_comment() -> bytes:
    return f"Comment\0Made by heritage {_get_command_name()}.".encode()


def _get_command_name() -> str:
    return str(click.get_current_context().command.name)


def _compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _get_record_path(path: Path) -> Path:
    key = _compute_digest(os.fsencode(path.resolve())).decode()
    return user_state_path("heritage-pattern-studio") / "outputs" / key


def _read_recorded_digest(path: Path) -> bytes | None:
    with suppress(OSError):
        return _get_record_path(path).read_bytes()
    return None
