"""Embed the command name and a SHA-256 digest in an output file, so that any later edit is detectable.

The mark is a comment in each format, which readers ignore. Its digest covers every other byte of the file.
"""

import hashlib
import io
import re

from PIL.PngImagePlugin import putchunk

PNG_SIGNATURE = b"\x89PNG"
PNG_HEADER_SIZE = 33
"""Bytes in the signature and the IHDR chunk, which must come first."""
MARK_PATTERN = re.compile(rb"heritage ([a-z]+) sha256:[0-9a-f]{64}")


def add_mark(content: bytes, command_name: str) -> bytes:
    """Return PNG, TIFF, SVG, PDF or DXF `content` with a mark. Equal arguments give equal bytes."""
    text = f"heritage {command_name} sha256:{hashlib.sha256(content).hexdigest()}".encode()
    offset, comment = _build_comment(content, text)
    return content[:offset] + comment + content[offset:]


def find_mark_command(content: bytes) -> str | None:
    """Return the command name in the mark, whether or not `content` was edited, or None if there is no mark."""
    match = MARK_PATTERN.search(content)
    return match[1].decode() if match else None


def verify_mark(content: bytes) -> bool:
    """Return whether `content` is byte for byte a return value of `add_mark`."""
    if not (match := MARK_PATTERN.search(content)):
        return False
    _, comment = _build_comment(content, match[0])
    return add_mark(content.replace(comment, b"", 1), match[1].decode()) == content


def remove_png_chunk(content: bytes, text_data: bytes) -> bytes:
    """Return `content` without the tEXt chunk whose data is `text_data`."""
    return content.replace(_encode_text_chunk(text_data), b"", 1)


def _build_comment(content: bytes, text: bytes) -> tuple[int, bytes]:
    """Return the byte offset at which the format of `content` allows a comment, and `text` in that syntax."""
    if content.startswith(PNG_SIGNATURE):
        return PNG_HEADER_SIZE, _encode_text_chunk(b"Comment\0" + text)
    if content.startswith(b"%PDF"):  # After the cross-reference table, so that its offsets stay valid.
        return content.rfind(b"startxref"), b"% " + text + b"\n"
    if content.startswith(b"<"):
        return len(content), b"<!-- " + text + b" -->\n"
    if content.startswith((b"999\n", b"  0\nSECTION")):  # 999 is the DXF group code of a comment.
        return 0, b"999\n" + text + b"\n"
    return len(content), text  # TIFF readers follow offsets, and so never reach trailing bytes.


def _encode_text_chunk(data: bytes) -> bytes:
    putchunk(chunk := io.BytesIO(), b"tEXt", data)
    return chunk.getvalue()
