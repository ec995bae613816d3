"""Helpers for Gradio event handlers: queue options, error translation and served files."""

import html
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
from gradio.components import Component

from models.errors import UserError

MODEL_EVENT_OPTIONS: dict[str, Any] = {"concurrency_id": "models", "concurrency_limit": 1}
"""Inference jobs share one queue and run one at a time, because each already uses every core."""
PRIVATE_EVENT_OPTIONS: dict[str, Any] = {"api_visibility": "private"}
"""Omits an event from the documented HTTP API."""


@contextmanager
def translate_user_errors() -> Iterator[None]:
    """Re-raise a `UserError` as a `gr.Error`, which the page shows as a toast.

    The message is escaped, because Gradio renders it as HTML and it may quote an uploaded file's name.
    """
    try:
        yield
    except UserError as error:
        raise gr.Error(html.escape(str(error), quote=False), title="Can't do that", print_exception=False) from error


def cache_download_file(component: Component, name: str, content: bytes) -> str:
    """Write the file `name` to the cache of `component`, and return its path. Gradio deletes it when it expires."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, name)
        path.write_bytes(content)
        return str(component.move_resource_to_block_cache(path))


def get_file_url(path: str) -> str:
    """Return the URL of a cached file. It is relative, so it also works under a reverse proxy's path prefix."""
    return f"gradio_api/file={quote(path)}"
