"""What a request must pass before its body is parsed."""

import secrets
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recbole_cdr_plugin.server.bodies import MOST_BYTES

OPEN_PATHS = ("/docs", "/openapi.json")  # they say nothing of the model, and a browser sends no token
TOO_LARGE = f"A body has at most {MOST_BYTES:,} bytes."


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            status, cause = refusal
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            return await JSONResponse({"detail": cause}, status, headers)(scope, receive, send)
        n_bytes = 0

        async def counted() -> Message:
            nonlocal n_bytes
            message = await receive()
            if (n_bytes := n_bytes + len(message.get("body", b""))) > MOST_BYTES:
                raise HTTPException(413, TOO_LARGE)
            return message

        await self.app(scope, counted, send)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        if self.token is None:
            if not is_loopback(_host_of(headers)):  # a web page may point its own name at 127.0.0.1
                return 403, "Without a token, only a Host of localhost or a loopback address is answered."
        elif path not in OPEN_PATHS:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode(), self.token.encode()):
                return 401, "Send the header Authorization: Bearer TOKEN."
        return (413, TOO_LARGE) if int(headers.get("content-length", 0)) > MOST_BYTES else None


def _host_of(headers: Headers) -> str | None:
    try:
        return urlsplit("//" + headers.get("host", "")).hostname
    except ValueError:
        return None
