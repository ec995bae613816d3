"""Decode text files whose encoding is not declared."""

import re
from pathlib import Path

import chardet

from models.errors import UserError

AUTO_ENCODING = "auto"
"""The default of `--encoding`. It detects as `None` does, and errors also name the option."""
UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
SPREADSHEET_ENCODINGS = ("gb18030", "cp1252")
RIVAL_ENCODINGS = ("big5", "cp932", "euc_kr", "cp1250", "cp1251", "mac_roman")
"""Never chosen, since a few words don't identify them reliably. A much better fit by one makes a file ambiguous."""
MIN_RELATIVE_CONFIDENCE = 0.25
MIN_CONFIDENCE = 0.001
"""On chardet's scale of 0 to 1, where a few correctly decoded words score about 0.002 to 0.2."""
MAX_FILE_MEGABYTES = 100
ASCII_BYTES = bytes(range(128))


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text without its byte order mark. `encoding` is a codec name, `AUTO_ENCODING` or `None`."""
    try:
        if path.stat().st_size > MAX_FILE_MEGABYTES * 2**20:
            raise UserError(f"{path.name}: the file is larger than the limit of {MAX_FILE_MEGABYTES} MB")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}") from error
    advice = "save it as UTF-8 (in a spreadsheet, as CSV UTF-8)"
    if encoding:
        advice += ", or name its encoding with --encoding, such as gbk or cp1252"
    codec = detect_encoding(content) if encoding in (None, AUTO_ENCODING) else encoding
    if codec is None:
        raise UserError(f"{path.name}: not a text file, or its encoding is ambiguous; {advice}")
    try:
        return content.decode(codec).removeprefix("\ufeff")
    except UnicodeError as error:
        raise UserError(f"{path.name}: not valid {codec} text; {advice}") from error
    except LookupError as error:
        raise UserError(f"--encoding {codec!r} is not a text encoding; use one such as utf-8, gbk or cp1252") from error


def detect_encoding(content: bytes, legacy_encodings: tuple[str, ...] = SPREADSHEET_ENCODINGS) -> str | None:
    """Return chardet's choice among Unicode and `legacy_encodings`, or `None` if `content` is binary or ambiguous."""
    sample = _sample_words(content)
    accepted_encodings = UNICODE_ENCODINGS + legacy_encodings
    results = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample),
        include_encodings=accepted_encodings + RIVAL_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
        prefer_superset=False,
    )
    min_confidence = max(MIN_CONFIDENCE, MIN_RELATIVE_CONFIDENCE * results[0]["confidence"])
    likely_encodings = (result["encoding"] for result in results if result["confidence"] >= min_confidence)
    return next((encoding for encoding in likely_encodings if encoding in accepted_encodings), None)


def _sample_words(content: bytes) -> bytes:
    """Return one word for each distinct sequence of non-ASCII bytes.

    chardet's models are of prose. In a whole table, the ASCII cells and the repeated labels outweigh the few words
    that tell encodings apart: GBK labels among English cells pass for cp1252, at a higher confidence than real cp1252
    tables get. Content with NUL bytes (UTF-16 or binary) can't be split bytewise, and stays whole.
    """
    if b"\0" in content:
        return content
    words = {word.translate(None, ASCII_BYTES): word for word in re.findall(rb"[0-9@-\xff]+", content)}
    # The padding keeps a word from passing for a file signature or a truncated character.
    return b" " + b" ".join(word for word in words.values() if not word.isascii()) + b" "
