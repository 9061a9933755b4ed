"""Who may ask. Without a token: this machine's programs, and of web pages only the server's own."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
PUBLIC = re.compile(r"/|/health|/static/[\w.]+")
"""What holds nothing of the user's, and so needs no token."""
POLICY = (
    "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        await (self.refusal(scope["path"], Headers(scope=scope)) or self.app)(scope, receive, send_guarded)

    def refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        if self.token:  # no browser sends it unasked, so other pages gain nothing
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self.token.encode())
            if right or PUBLIC.fullmatch(path):
                return None
            detail = "send the token, as `Authorization: Bearer TOKEN`"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        # A page can point a name of its own at this machine, and would then be of the same origin.
        if not OWN_HOST.fullmatch(host := headers.get("host", "")):
            return JSONResponse({"detail": "without a token, ask for 127.0.0.1 or localhost"}, 403)
        elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site") and path != "/"
        if elsewhere or headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"detail": "other web pages may not use this server"}, 403)
        return None
