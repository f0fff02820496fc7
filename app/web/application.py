"""The web app, put together: pages, the API, probes and errors, behind the guard."""

import logging
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ...core import errors
from ...search.display.pages import TEMPLATES
from ...store import DEFAULT_NAME, StoreAddress
from . import api, audit_api
from .guard import STATIC, Guard, problem
from .reference import reference_page
from .schemas import Status
from .service import Service
from .uploads import MAX_UPLOAD_BYTES, TOO_LARGE, TooLargeError

_STATUSES = {
    TooLargeError: 413,
    errors.NoIndexError: 503,
    errors.MissingFileError: 404,
    errors.UsageError: 400,
    errors.ImageError: 400,
    errors.LookalikeError: 502,
}
_DESCRIPTION = (
    "Search and browse one index. If the server has a token, send it as "
    "`Authorization: Bearer TOKEN`. An error has the status 400 for a wrong request, 401 for a "
    "wrong token, 404 for an unknown image, 413 for too large an upload, 502 for a store or file "
    "that cannot be read, or 503 while there is no index."
)

router = APIRouter()


def create_app(
    store: StoreAddress = None, name: str = DEFAULT_NAME, token: str | None = None
) -> ASGIApp:
    """Build the ASGI app. Without a token it is fit only for a loopback address."""
    service = Service(store, name)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPI(
        title="Lookalike",
        version=version("lookalike"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        max_body_size=MAX_UPLOAD_BYTES,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            errors.LookalikeError: _refused,
            RequestValidationError: _malformed,
            413: _too_large,
        },
    )
    app.state.service = service
    app.state.audits = audit_api.Results()
    app.include_router(api.router)
    app.include_router(audit_api.router)
    app.include_router(router)
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text.
    app.mount("/static", StaticFiles(directory=STATIC))
    guarded = Guard(app, token)
    try:
        service.searcher()
    except errors.StoreError as error:
        logging.getLogger("lookalike").warning("%s The server will pick it up.", error)
    return guarded


@router.get("/", include_in_schema=False)
async def home() -> Response:
    """The page, whose scripts read the rest of its address."""
    return FileResponse(STATIC / "index.html")


@router.get("/static/theme.css", include_in_schema=False)
async def theme() -> Response:
    """The colours, which reports have too."""
    return FileResponse(TEMPLATES / "theme.css")


@router.get("/docs", include_in_schema=False)
def docs(request: Request) -> Response:
    """The API's reference."""
    return HTMLResponse(reference_page(request.app.openapi()))


@router.get("/healthz")
async def health() -> Status:
    """Tell that the server is running. It needs no token."""
    return Status(ok=True)


@router.get("/readyz", responses={503: {"model": Status}})
def readiness(service: api.Served, response: Response) -> Status:
    """Tell whether the store answers and has the index, with 503 if not. It needs no token."""
    try:
        service.index()
    except errors.LookalikeError:
        response.status_code = 503
        return Status(ok=False)
    return Status(ok=True)


async def _refused(_: Request, error: errors.LookalikeError) -> Response:
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return problem(status, str(error))


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    causes = (f"{'.'.join(map(str, each['loc'][1:2]))}: {each['msg']}." for each in error.errors())
    return problem(400, " ".join(causes))


async def _too_large(_: Request, error: Exception) -> Response:
    # The framework stops a body of undeclared length at the limit, but does not name the limit.
    return problem(413, TOO_LARGE)
