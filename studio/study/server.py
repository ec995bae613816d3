"""The server of `heritage study serve`, which has only the participant routes and imports no model."""

import socket

import uvicorn
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

from models.errors import UserError
from studio.study.participant_api import create_participant_app
from studio.study.store import StudyStore

LISTEN_BACKLOG = 1024


def serve_studies(store: StudyStore, host: str, port: int) -> None:
    """Print each study's URL, then serve until interrupted. `port` 0 selects a free port."""
    studies = store.list_studies()
    if not studies:
        raise UserError("the database has no study yet: create one with `heritage study create`")
    try:
        listener = socket.create_server(
            (host, port), family=socket.getaddrinfo(host, port)[0][0], backlog=LISTEN_BACKLOG
        )
    except OSError as error:
        raise UserError(f"can't listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url_host = f"[{host}]" if ":" in host else host
    origin = f"http://{url_host}:{listener.getsockname()[1]}"
    print("\n".join(f"{study.name}: {origin}/study/{study.address}" for study in studies), flush=True)
    app = FastAPI(openapi_url=None)
    app.mount("/study", create_participant_app(lambda: store))
    app.get("/", response_class=PlainTextResponse)(lambda: "Please use the whole link. 请使用完整的链接。")
    # No access log: it would hold IP addresses.
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([listener])
