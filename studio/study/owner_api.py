"""The owner's HTTP API. Every request carries `Authorization: Bearer SECRET`."""

import io
import json
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, FastAPI, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from models.errors import UserError
from models.io.files import create_zip_archive
from models.pictures import MAX_MEGABYTES
from studio.study.auth import NotOwnerError, authorize_owner
from studio.study.database import DatabaseError
from studio.study.design import Study
from studio.study.store import StudyStore
from studio.study.zip_import import create_study_from_zip

if TYPE_CHECKING:
    from studio.study.results import StudyResults

app = FastAPI(openapi_url=None)
app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_MEGABYTES * 2**20)


def _authorize_request(authorization: Annotated[str, Header()] = "") -> StudyStore:
    return authorize_owner(authorization.removeprefix("Bearer "))


AuthorizedStore = Annotated[StudyStore, Depends(_authorize_request)]


@app.exception_handler(UserError)
def handle_user_error(_: Request, error: UserError) -> JSONResponse:
    status_code = {NotOwnerError: 401, DatabaseError: 503}.get(type(error), 400)
    return JSONResponse({"detail": str(error)}, status_code)


@app.get("/studies")
def list_studies(store: AuthorizedStore) -> list[dict[str, Any]]:
    return [_summarize_study(study) for study in store.list_studies()]


@app.post("/studies", status_code=201)
async def upload_study(
    store: AuthorizedStore,
    request: Request,
    name: str,
    mode: str = "ranking",
    method: Annotated[list[str] | None, Query()] = None,
) -> dict[str, Any]:
    """The body is a ZIP archive of the study's directory. It is read only after authorization."""
    archive = io.BytesIO(await request.body())
    return _summarize_study(await run_in_threadpool(create_study_from_zip, store, archive, name, mode, method or ()))


@app.get("/studies/{name}/results")
def get_results(store: AuthorizedStore, name: str) -> dict[str, Any]:
    results = _load_results(store, name)
    scores = json.loads(results.analysis.scores.to_json(orient="records")) if results.analysis else []
    return {"validity": results.validity, "scores": scores, "error": results.analysis_error}


@app.get("/studies/{name}/export")
def export_results(store: AuthorizedStore, name: str) -> Response:
    archive = create_zip_archive(_load_results(store, name).export_files())
    return Response(archive, media_type="application/zip", headers={"Cache-Control": "no-store"})


def _load_results(store: StudyStore, name: str) -> StudyResults:
    from studio.study.results import load_results  # The statistics libraries would slow the server's start.

    return load_results(store, store.get_study(name))


def _summarize_study(study: Study) -> dict[str, Any]:
    return {"name": study.name, "mode": study.mode, "methods": sorted(study.methods), "link": f"/study/{study.address}"}
