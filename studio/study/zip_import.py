"""Create a study from an uploaded ZIP archive of its directory."""

import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from models.errors import UserError
from models.io.text_files import detect_encoding
from studio.study.creation import create_study
from studio.study.design import Study
from studio.study.store import StudyStore
from studio.web.model_cache import load_predictor

MAX_EXTRACTED_MEGABYTES = 1000
MAX_FILE_COUNT = 10_000
UTF8_NAME_FLAG = 0x800
ZIP_NAME_ENCODINGS = ("gb18030", "cp850")
"""The OEM code pages of Chinese and Western European Windows."""


def create_study_from_zip(
    store: StudyStore, archive: IO[bytes] | str, name: str, mode: str, method_specs: Sequence[str]
) -> Study:
    """Extract `archive`, and call `create_study` on the parent of its one `content` directory."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        _extract_archive(archive, temporary_directory)
        content_paths = [path for path in Path(temporary_directory).rglob("content") if "__MACOSX" not in path.parts]
        if len(content_paths) != 1:
            raise UserError(f"the ZIP file must have 1 directory named content, but has {len(content_paths)}")
        return create_study(store, content_paths[0].parent, name, mode, method_specs, load_predictor=load_predictor)


def _extract_archive(archive: IO[bytes] | str, output_directory: str) -> None:
    try:
        with zipfile.ZipFile(archive, metadata_encoding=_detect_name_encoding(archive)) as zip_file:
            entries = zip_file.infolist()
            extracted_bytes = sum(entry.file_size for entry in entries)
            if len(entries) > MAX_FILE_COUNT or extracted_bytes > MAX_EXTRACTED_MEGABYTES * 2**20:
                raise UserError(f"the ZIP file holds over {MAX_FILE_COUNT} files or {MAX_EXTRACTED_MEGABYTES} MB")
            zip_file.extractall(output_directory)
    except (zipfile.BadZipFile, RuntimeError, OSError, UnicodeError) as error:
        raise UserError(f"the upload can't be unpacked as a ZIP file: {error}") from error


def _detect_name_encoding(archive: IO[bytes] | str) -> str:
    """Return the encoding of the entry names without `UTF8_NAME_FLAG`. Windows and macOS do not declare theirs."""
    with zipfile.ZipFile(archive) as zip_file:
        names = [entry.orig_filename for entry in zip_file.infolist() if not entry.flag_bits & UTF8_NAME_FLAG]
    if encoding := detect_encoding("\n".join(names).encode("cp437"), ZIP_NAME_ENCODINGS):
        return encoding
    raise UserError("the encoding of the ZIP file's names is ambiguous: pack it with UTF-8 names, or use ASCII names")
