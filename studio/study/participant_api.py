"""The participant page and its HTTP API. No response contains a method name.

The fields of the request models and the keys of `_build_view` are a format: open pages depend on them.
"""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, HTTPException, Request
from fastapi import Path as PathParameter
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel, BeforeValidator, Field, StrictInt
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from studio.study.database import DatabaseError
from studio.study.design import Study, build_questions, is_complete_answer
from studio.study.store import Participant, StudyStore

PAGE_DIRECTORY = Path(__file__).with_name("page")
ASSET_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
MAX_COMMENT_LENGTH = 4000
MAX_REQUEST_BYTES = 64 * 1024
STIMULUS_CACHE_SIZE = 256
logger = logging.getLogger(__name__)


def _sanitize_text(value: Any) -> Any:
    """Remove NUL, which PostgreSQL rejects, and replace lone surrogates, which UTF-8 cannot encode."""
    return value.replace("\0", "").encode(errors="replace").decode().strip() if isinstance(value, str) else value


HexIdentifier = Annotated[str, PathParameter(pattern="^[0-9a-f]{1,64}$")]
SanitizedText = Annotated[str, BeforeValidator(_sanitize_text)]


class VisitRequest(BaseModel):
    token: str = Field(pattern="^[0-9a-f]{32}$")
    """A random value that the browser generates and keeps in localStorage."""
    prolific_id: SanitizedText = Field("", max_length=200)
    language: Literal["en", "zh"] = "en"
    consents: bool = False

    @property
    def effective_prolific_id(self) -> str:
        """Empty for a link's unsubstituted placeholder, which would give all participants one identity."""
        return "" if "PROLIFIC_PID" in self.prolific_id.upper() else self.prolific_id

    @property
    def identity(self) -> str:
        """A hash of the Prolific ID, so that a second device resumes the same session, or else of `token`."""
        key = f"prolific {self.effective_prolific_id}" if self.effective_prolific_id else f"token {self.token}"
        return hashlib.sha256(key.encode()).hexdigest()


class AnswerRequest(BaseModel):
    step: int = Field(ge=0)
    given: list[StrictInt]
    """The rank or score at each position."""


class FinishRequest(BaseModel):
    comment: SanitizedText = Field("", max_length=MAX_COMMENT_LENGTH)


def create_participant_app(get_store: Callable[[], StudyStore]) -> FastAPI:
    """Return the app to mount at /study. Handlers call `get_store`, so the database can open on first use."""
    handlers = ParticipantHandlers(get_store)
    app = FastAPI(openapi_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    app.add_exception_handler(DatabaseError, _handle_database_error)
    app.get("/page/{name}")(handlers.get_asset)
    app.get("/{address}")(handlers.get_page)
    app.post("/{address}/visit")(handlers.handle_visit)
    app.post("/{address}/{ticket}/answer")(handlers.submit_answer)
    app.post("/{address}/{ticket}/finish")(handlers.finish_participation)
    app.get("/{address}/{ticket}/{step}/{image_key}.png")(handlers.get_stimulus)
    return app


def _handle_database_error(_: Request, error: Exception) -> Response:
    """Log the cause for the owner only. The page keeps the answer, and retries until it is committed."""
    logger.error("%s", error)
    return Response(status_code=503)


class ParticipantHandlers:
    """The route handlers. Each POST handler returns the page's next view."""

    def __init__(self, get_store: Callable[[], StudyStore]) -> None:
        self._get_store = get_store
        self._load_stimulus = lru_cache(STIMULUS_CACHE_SIZE)(lambda *key: get_store().get_stimulus(*key))

    def get_asset(self, name: str) -> FileResponse:
        if name not in {path.name for path in PAGE_DIRECTORY.iterdir()}:
            raise HTTPException(404)
        return FileResponse(PAGE_DIRECTORY / name, headers=ASSET_HEADERS, media_type=MEDIA_TYPES[Path(name).suffix])

    def get_page(self, address: str) -> FileResponse:
        return self.get_asset("index.html")

    def handle_visit(self, address: HexIdentifier, body: VisitRequest) -> dict[str, Any]:
        """Resume a participant's session, or register a new one. Nothing is stored unless `body.consents`."""
        store = self._get_store()
        study = self._require_study(address)
        participant = store.find_participant(study, identity=body.identity)
        if not participant and body.consents:
            participant = store.register_participant(study, body.identity, body.effective_prolific_id, body.language)
        return _build_view(study, participant)

    def submit_answer(self, address: HexIdentifier, ticket: HexIdentifier, body: AnswerRequest) -> dict[str, Any]:
        study, participant = self._require_participant(address, ticket)
        questions = build_questions(study, participant.seat)
        max_step = min(participant.answer_count, len(questions) - 1)
        if body.step > max_step:
            raise HTTPException(409, f"step must be at most {max_step}, not {body.step}")
        if not is_complete_answer(study, body.given):
            raise HTTPException(422, "given must hold a distinct rank, or a score from 1 to 5, for each image")
        self._get_store().record_answer(participant, body.step, questions[body.step], body.given)
        return _build_view(study, replace(participant, answer_count=max(participant.answer_count, body.step + 1)))

    def finish_participation(
        self, address: HexIdentifier, ticket: HexIdentifier, body: FinishRequest
    ) -> dict[str, Any]:
        study, participant = self._require_participant(address, ticket)
        question_count = len(build_questions(study, participant.seat))
        if participant.answer_count < question_count:
            raise HTTPException(409, f"only {participant.answer_count} of {question_count} questions are answered")
        self._get_store().finish_participation(participant, body.comment)
        return _build_view(study, replace(participant, is_finished=True))

    def get_stimulus(self, address: HexIdentifier, ticket: HexIdentifier, step: int, image_key: str) -> Response:
        """`image_key` is `content`, `style` or a position on this participant's page, so no URL identifies a method."""
        study, participant = self._require_participant(address, ticket)
        questions = build_questions(study, participant.seat)
        if not 0 <= step < len(questions):
            raise HTTPException(404)
        question = questions[step]
        roles = {str(position): str(method_index) for position, method_index in enumerate(question.method_indices)}
        roles |= {"content": "content", "style": "style"}
        if image_key in roles and (png := self._load_stimulus(address, question.case_index, roles[image_key])):
            return Response(png, media_type="image/png", headers={"Cache-Control": "private, max-age=86400"})
        raise HTTPException(404)

    def _require_study(self, address: str) -> Study:
        if not (study := self._get_store().find_study_by_address(address)):
            raise HTTPException(404, "no such study")
        return study

    def _require_participant(self, address: str, ticket: str) -> tuple[Study, Participant]:
        study = self._require_study(address)
        if not (participant := self._get_store().find_participant(study, ticket=ticket)):
            raise HTTPException(404, "no such participant")
        return study, participant


def _build_view(study: Study, participant: Participant | None) -> dict[str, Any]:
    """Return the JSON state that the page renders. `participant` is None before consent."""
    settings = study.settings
    questions = build_questions(study, participant.seat if participant else 0)
    view = {"title": settings.title, "mode": study.mode, "pictures": len(study.methods), "steps": len(questions)}
    if participant is None:
        return view | {"stage": "consent", "consent": settings.consent}
    view |= {"ticket": participant.ticket, "step": participant.answer_count}
    if participant.is_finished:
        return view | {"stage": "done", "code": settings.completion_code}
    if participant.answer_count == len(questions):
        return view | {"stage": "comment"}
    case_indices = [question.case_index for question in questions]
    question = questions[participant.answer_count]
    criterion_by_name = {criterion.name.en: criterion for criterion in settings.criteria}
    return view | {
        "stage": "question",
        "criterion": criterion_by_name.get(question.criterion),
        "asked_for": question.expected_values,
        "case": list(dict.fromkeys(case_indices)).index(question.case_index) + 1,
        "cases": len(study.cases),
        "first_step_of_case": case_indices.index(question.case_index),
        "has_style": study.cases[question.case_index].has_style,
    }
