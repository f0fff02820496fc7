"""Who may ask, checked before any of a request's body is read."""

import hmac
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...core.errors import UsageError
from .uploads import MAX_UPLOAD_BYTES, TOO_LARGE

STATIC = Path(__file__).with_name("static")

_PAGES = ("/", "/docs")
_PROBES = ("/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. No name is looked up."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def problem(status: int, detail: str) -> Response:
    """The form of every error."""
    return JSONResponse({"detail": detail}, status)


class Guard:
    """Admits whoever has the token or, if there is none, whoever calls this machine by name."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        if token and not (token.isascii() and token.isprintable()):
            raise UsageError("The token must be printable ASCII, to fit in an HTTP header.")
        self._app, self._token = app, token
        # A browser keeps a digest, not the token. It sends a host's cookies to every port, so the
        # name differs between tokens too.
        digest = hmac.new((token or "").encode(), b"lookalike session", "sha256").hexdigest()
        self._cookie_name, self._cookie = f"lookalike-{digest[:4]}", digest[4:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "private, no-cache")
            await send(message)

        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        path = request.scope["path"]
        # A site can point its own name at 127.0.0.1, but its requests then carry that name.
        if not self._token and not is_loopback(_hostname(request)):
            return problem(400, "Without a token, this server answers only as localhost.")
        is_link = path in _PAGES and request.headers.get("sec-fetch-mode") == "navigate"
        if _is_cross_site(request) and not is_link:
            return problem(403, "Requests from other sites are refused.")
        if self._token and path not in _PROBES and not path.startswith("/static/"):
            if not self._is_known(request, self._token):
                return _challenge(path)
            if (request.method, path) == ("POST", "/session"):
                return self._session(request)
        if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return problem(413, TOO_LARGE)
        return None

    def _is_known(self, request: Request, token: str) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return hmac.compare_digest(given.strip().encode(), token.encode())
        cookie = request.cookies.get(self._cookie_name, "")
        return hmac.compare_digest(cookie.encode(), self._cookie.encode())

    def _session(self, request: Request) -> Response:
        response = Response(status_code=204)
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(self._cookie_name, self._cookie, secure=secure, httponly=True)
        return response


def _challenge(path: str) -> Response:
    if path in _PAGES:
        response = FileResponse(STATIC / "sign-in.html", 401)
    else:
        response = problem(401, "Send the server's token as `Authorization: Bearer TOKEN`.")
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _hostname(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _is_cross_site(request: Request) -> bool:
    # Browsers send Sec-Fetch-Site only to HTTPS and loopback. Other programs send neither header.
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
