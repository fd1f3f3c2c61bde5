"""`/api/talon`: checks what arrives, and gives each failure its status and cause."""

import logging
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from kestrel_sdk.operator import (
    OperatorAuthorizationError,
    OperatorContext,
    RunConflictError,
    RunNotFoundError,
)
from pydantic import BaseModel, ValidationError

from talon_reference.errors import Refusal, first_problem
from talon_reference.operator.launches import AlreadyActive
from talon_reference.operator.log import LOG_LINES
from talon_reference.operator.rows import Outcome
from talon_reference.operator.search import Search
from talon_reference.operator.selection import ID_PATTERN, Launch
from talon_reference.operator.service import API, Answer, OperatorService
from talon_reference.operator.services import Unavailable
from talon_reference.operator.shown import masked
from talon_reference.text import redact

Body = TypeVar("Body", bound=BaseModel)
PathId = Annotated[str, Path(pattern=ID_PATTERN)]
Key = Annotated[str, Header(alias="Idempotency-Key", pattern=ID_PATTERN)]
Cursor = Annotated[str | None, Query(pattern=r"^[A-Za-z0-9_-]+$", max_length=2048)]
_MAX_BODY_BYTES = 4096
_STATUSES = {
    OperatorAuthorizationError: 403,
    RunNotFoundError: 404,
    RunConflictError: 409,
    Refusal: 409,
    Unavailable: 503,
}

logger = logging.getLogger(__name__)


class _Empty(BaseModel, extra="forbid"):
    pass


def _failure(error: Exception) -> tuple[int, str]:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return 400, f"{problem['loc'][-1]}: {problem['msg']}"
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if status := next((n for kind, n in _STATUSES.items() if isinstance(error, kind)), None):
        return status, masked(str(error))
    logger.error("an operator request failed", exc_info=error)
    return 503, "a service or the state directory failed; the host's log has the cause"


class _Masked(JSONResponse):
    def render(self, content: Any) -> bytes:
        return super().render(redact(content))


class _Route(APIRoute):
    """A router cannot have exception handlers, and the application is the host's."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                response = await handle(request)
            except Exception as error:
                status, cause = _failure(error)
                retry = {"Retry-After": "1"} if status == 503 else {}
                body = {"detail": cause}
                if isinstance(error, AlreadyActive):
                    body["active_run_id"] = error.run_id
                response = _Masked(body, status, retry)
            response.headers.update(
                {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
            )
            return response

        return answer


async def _body(request: Request, shape: type[Body]) -> Body:
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HTTPException(415, "the body must be application/json")
    content = b""
    async for chunk in request.stream():
        if len(content := content + chunk) > _MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is over the limit of {_MAX_BODY_BYTES} bytes")
    return _parsed(content, shape)


def _parsed(content: str | bytes, shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json(content)
    except ValidationError as invalid:
        raise HTTPException(400, first_problem(invalid)) from None


def build_router(service: OperatorService) -> APIRouter:
    router = APIRouter(prefix=API, route_class=_Route, default_response_class=_Masked)

    async def authorise(request: Request) -> OperatorContext:
        context = await service.services.context_of(request)
        service.services.authority.note(request, context)
        return context

    caller = Depends(authorise)

    @router.get("/catalog")
    async def catalog(context: OperatorContext = caller) -> Answer:
        return service.catalog(context)

    @router.post("/runs", status_code=202)
    async def launch(
        request: Request, key: Key, unless_active: bool = False, context: OperatorContext = caller
    ) -> Answer:
        wanted = await _body(request, Launch)
        return await service.launch(wanted, key, context, unless_active=unless_active)

    @router.get("/runs")
    async def page(
        limit: Annotated[int, Query(ge=1, le=100)] = 25,
        cursor: Cursor = None,
        q: Annotated[str, Query(max_length=200)] = "",
        outcome: Outcome | None = None,
        context: OperatorContext = caller,
    ) -> Answer:
        return await service.page(limit, cursor, context, Search(q, outcome))

    @router.get("/launches/{key}")
    async def launched(
        key: PathId,
        body: Annotated[str, Query(max_length=_MAX_BODY_BYTES)],
        context: OperatorContext = caller,
    ) -> Answer:
        return await service.launched(_parsed(body, Launch), key, context)

    @router.get("/runs/{run_id}")
    async def detail(run_id: PathId, context: OperatorContext = caller) -> Answer:
        return await service.detail(run_id, context)

    @router.get("/runs/{run_id}/logs")
    async def logs(
        run_id: PathId,
        lines: Annotated[int, Query(ge=1, le=LOG_LINES)] = 100,
        context: OperatorContext = caller,
    ) -> Answer:
        return await service.logs(run_id, lines, context)

    @router.get("/runs/{run_id}/log")
    async def log_page(
        run_id: PathId,
        page: Annotated[int | None, Query(ge=0)] = None,
        context: OperatorContext = caller,
    ) -> Answer:
        return await service.log_page(run_id, page, context)

    @router.post("/runs/{run_id}/controls/{action}")
    async def control(
        request: Request,
        run_id: PathId,
        action: Literal["pause", "resume", "cancel"],
        key: Key,
        context: OperatorContext = caller,
    ) -> Answer:
        await _body(request, _Empty)
        return await service.control(run_id, action, key, context)

    @router.get("/runs/{run_id}/artifacts/{artifact_id}")
    async def artifact(
        run_id: PathId, artifact_id: PathId, context: OperatorContext = caller
    ) -> Response:
        content, name, media_type = await service.artifact(run_id, artifact_id, context)
        attachment = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(content, media_type=media_type, headers=attachment)

    return router
