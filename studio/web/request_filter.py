"""ASGI middleware for Gradio's API: a route allowlist, request size limits, and a check of file paths.

Without it, Gradio fetches any URL that a request names as a file (server-side request forgery).
"""

import json
import re
import shutil
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from models.pictures import MAX_MEGABYTES

API_PREFIX = "/gradio_api/"
ALLOWED_ROUTES = re.compile(
    r"(queue/(join|data|status)|upload|upload_progress|info|openapi\.json|app_id|startup-events|cancel|reset)/?"
    r"|(heartbeat|call)/.+|file=(?!\w{2,}:).+"
)
"""Relative to `API_PREFIX`. The lookahead rejects a URL scheme after `file=`, but not a Windows drive letter."""
MAX_JSON_BYTES = 2**20
MAX_UPLOAD_BYTES = 3 * MAX_MEGABYTES * 2**20
"""For a whole multipart request. Gradio enforces the limit for each file."""
MIN_FREE_DISK_BYTES = 2**30


class RequestFilterMiddleware:
    """Reject API requests that use another route, are too large, or name a file outside `upload_directory`."""

    def __init__(self, app: ASGIApp, upload_directory: Path) -> None:
        self.app = app
        self.upload_directory = upload_directory.resolve()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _, prefix, route = scope.get("path", "").partition(API_PREFIX)
        error_response = None
        if scope["type"] == "http" and prefix:
            request = Request(scope, receive)
            if not ALLOWED_ROUTES.fullmatch(route):
                error_response = _create_error_response(HTTPStatus.FORBIDDEN, "the studio doesn't serve this address")
            elif route.rstrip("/") == "upload":
                error_response = self._check_upload(request)
            elif request.method == "POST":
                body = await _read_body(request)
                error_response = self._check_json_body(body)
                receive = _wrap_receive_with_body(body, receive)
        await (error_response or self.app)(scope, receive, send)

    def _check_upload(self, request: Request) -> JSONResponse | None:
        if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            message = f"the file is larger than the limit of {MAX_MEGABYTES} MB"
            return _create_error_response(HTTPStatus.CONTENT_TOO_LARGE, message)
        if shutil.disk_usage(self.upload_directory).free < MIN_FREE_DISK_BYTES:
            return _create_error_response(HTTPStatus.INSUFFICIENT_STORAGE, "the server's disk is full: try again later")
        return None

    def _check_json_body(self, body: bytes) -> JSONResponse | None:
        if len(body) > MAX_JSON_BYTES:
            message = f"the request is larger than the limit of {MAX_JSON_BYTES // 2**20} MB"
            return _create_error_response(HTTPStatus.CONTENT_TOO_LARGE, message)
        try:
            paths = _iter_file_paths(json.loads(body or b"null"))
            if all(Path(path).resolve().is_relative_to(self.upload_directory) for path in paths):
                return None
        except ValueError, TypeError, RecursionError:
            return _create_error_response(HTTPStatus.BAD_REQUEST, "the request is not valid JSON")
        message = "a file must be uploaded: the studio opens no URL and no path"
        return _create_error_response(HTTPStatus.FORBIDDEN, message)


async def _read_body(request: Request) -> bytes:
    """Read the body, and stop as soon as it exceeds `MAX_JSON_BYTES`."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_JSON_BYTES:
            break
    return body


def _wrap_receive_with_body(body: bytes, receive: Receive) -> Receive:
    """Return a receive channel that replays the consumed `body`, and then delegates to `receive`."""
    pending_messages: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_message() -> Message:
        return pending_messages.pop() if pending_messages else await receive()

    return receive_message


def _iter_file_paths(value: object) -> Iterator[str]:
    """Yield the value of every `path` key in decoded JSON, at any depth."""
    if isinstance(value, dict):
        if "path" in value:
            yield value["path"]
        for child in value.values():
            yield from _iter_file_paths(child)
    elif isinstance(value, list):
        for child in value:
            yield from _iter_file_paths(child)


def _create_error_response(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"detail": message}, status.value)
