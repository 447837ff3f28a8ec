"""The HTTP calls."""

import logging
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from knowtrace.core.errors import KnowtraceError
from knowtrace.core.parameters import NO_EVIDENCE
from knowtrace.core.version import __version__
from knowtrace.server import messages
from knowtrace.server.answers import class_texts
from knowtrace.server.database import UnavailableError, schema
from knowtrace.server.gate import OPEN_PATH, Gate
from knowtrace.server.store import ConflictError, Store
from knowtrace.server.writer import Writer

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    code: {"model": messages.Problem, "description": description}
    for code, description in {
        400: "The body is not JSON.",
        401: "The token is missing or wrong.",
        409: "An id was sent before with other content.",
        413: "The body is too large.",
        422: "A value is missing, malformed or too large.",
        503: "The database is away. Send the same request again.",
    }.items()
}
Student = Annotated[messages.Id, Query()]


def create_app(store: Store, token: str) -> FastAPI:
    # The usual /docs page loads scripts from another host, so only the OpenAPI document is served.
    app, writer = FastAPI(title="knowtrace", version=__version__, docs_url=None, redoc_url=None), Writer(store)
    guarded: dict[str, Any] = {"responses": _PROBLEMS, "openapi_extra": {"security": [{"token": []}]}}

    async def record(sent: Sequence[messages.Sent]) -> list[Any]:
        for one in sent if store.stepper.columns else ():
            store.stepper.check_context(one.context or {})
        return await writer.record([one.answer() for one in sent])

    @app.post("/v1/answers", response_model=messages.Recorded, **guarded)
    async def record_answer(sent: messages.Sent) -> Response:
        """Store one answer. A 200 means that it is on disk."""
        return _json((await record([sent]))[0])

    @app.post("/v1/answers/batch", response_model=messages.RecordedBatch, **guarded)
    async def record_batch(batch: messages.Batch) -> Response:
        """Store several answers, all or none."""
        return _json({"answers": await record(batch.answers)})

    @app.get("/v1/mastery", response_model=messages.Mastery, **guarded)
    def mastery(student: Student) -> Response:
        """Each skill that the student has met. An unknown student has none."""
        return _json({"skills": store.mastery(student)})

    @app.post("/v1/predict", response_model=messages.Chance, **guarded)
    def predict(question: messages.Question) -> Response:
        """The chance of a right answer on a candidate question. Nothing is stored."""
        store.stepper.check_context(context := question.context or {})
        state, texts = store.state_of(question.student), class_texts(context | {"item": question.item})
        p_correct, _ = store.stepper.step(state, question.student, question.distinct_skills(), NO_EVIDENCE, texts)
        return _json({"p_correct": p_correct})

    @app.delete("/v1/students", response_model=messages.Erased, **guarded)
    def erase_student(student: Student) -> Response:
        """Remove a student's answers and states for good."""
        return _json({"answers": store.erase(student)})

    @app.get(OPEN_PATH, responses={503: _PROBLEMS[503]})
    def health() -> dict[str, str]:
        """Whether the service can reach its database. It needs no token."""
        with store.database.reading() as connection:
            connection.execute(schema.select()).all()
        return {"status": "ok"}

    app.add_exception_handler(KnowtraceError, _refusal)
    app.add_exception_handler(RequestValidationError, _refusal)
    app.add_middleware(Gate, token=token)
    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _json(content: Any) -> Response:
    return Response(to_json(content), media_type="application/json")


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, UnavailableError):
        logging.getLogger("knowtrace").warning("%s", error)
        return JSONResponse({"detail": _PROBLEMS[503]["description"]}, 503, {"Retry-After": "1"})
    detail = str(error)
    if isinstance(error, RequestValidationError):  # FastAPI's own reply would echo the input, whatever its size.
        problems = [f"{'.'.join(map(str, found['loc']))[:200]}: {found['msg']}" for found in error.errors()[:5]]
        detail = "; ".join(problems).encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, 409 if isinstance(error, ConflictError) else 422)
