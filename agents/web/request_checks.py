"""What the server refuses before any route sees it."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class RequestChecks:
    """Middleware that refuses requests from other sites, and requests that are too large.

    It checks the Host header against DNS rebinding, and the Origin header against cross-site
    requests.
    """

    def __init__(self, app: ASGIApp, host: str, most_bytes: int = MAX_REQUEST_BYTES) -> None:
        self._app, self._host, self._most_bytes = app, host.lower(), most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope)) if scope["type"] != "lifespan" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host, length = headers.get("host", ""), headers.get("content-length", "0")
        if not self._serves(host):
            return refuse(403, "this server does not answer to that host name")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return refuse(403, "this server does not answer pages from other sites")
        if "transfer-encoding" in headers:
            return refuse(413, f"a request must state its length, up to {self._most_bytes:,} bytes")
        if not length.isdecimal() or len(length) > 9 or int(length) > self._most_bytes:
            return refuse(413, f"a request is limited to {self._most_bytes:,} bytes")
        return None

    def _serves(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in ("localhost", self._host):
                return True
            return ipaddress.ip_address(name).is_loopback or self._host in ("0.0.0.0", "::")
        except ValueError:
            return False


def refuse(status: int, cause: str) -> JSONResponse:
    return JSONResponse({"error": cause}, status)
