"""What every request must pass, and what every answer carries."""

import asyncio
import hmac
import re
import time
from collections import OrderedDict
from collections.abc import Callable

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from xaigate.viewer.address import Address

UPLOADS = "/api/uploads"
MOST_UPLOAD_BYTES, MOST_JSON_BYTES = 128 * 2**20, 2**20
SECONDS_FOR_BODY = 300
# Each client has an allowance that refills. Work that is asked for, and a wrong token, cost more than a look.
ALLOWANCE, REFILL, COST_OF_WORK, COST_OF_WRONG_TOKEN = 2000, 100, 10, 50
MOST_CLIENTS = 10_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
HOST_FORM = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


class Allowances:
    """A token bucket for each client."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._left: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def spend(self, client: str, cost: int) -> None:
        now = self._clock()
        left, then = self._left.pop(client, (ALLOWANCE, now))
        left = min(ALLOWANCE, left + (now - then) * REFILL)
        # Cheap requests stop at the same level as dear ones, or a refusal would tell a wrong token from the right one.
        enough = left >= COST_OF_WRONG_TOKEN
        self._left[client] = left - cost * enough, now
        if len(self._left) > MOST_CLIENTS:
            self._left.popitem(last=False)
        if not enough:
            raise HTTPException(429, "Too many requests. Wait a moment.", {"Retry-After": "1"})


class Guard:
    def __init__(self, app: ASGIApp, address: Address, token: str | None) -> None:
        self._app, self._address, self._token = app, address, token
        self._allowances = Allowances()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        try:
            self._check_site(request)
            self._check_client(request)
            limited = _limited(request, receive)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await answer(scope, receive, send_with_headers)
        return await self._app(scope, limited, send_with_headers)

    def _check_site(self, request: Request) -> None:
        host = request.headers.get("host", "").lower()
        parts = HOST_FORM.fullmatch(host)
        if not parts or not self._address.answers_to(parts[1] or parts[2]):
            raise HTTPException(400, "The viewer does not answer to this host name. Start it with --allow-host NAME.")
        origin = request.headers.get("origin")
        foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        # A link from elsewhere may open the page, but nothing from elsewhere may ask the API.
        embedded = _is_api(request) and request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or embedded:
            raise HTTPException(403, "Requests from other sites are refused.")

    def _check_client(self, request: Request) -> None:
        client = request.client.host if request.client else ""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        admitted = not self._token or (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        )
        if _is_api(request) and not admitted:
            self._allowances.spend(client, COST_OF_WRONG_TOKEN)
            raise HTTPException(
                401, "This needs the token. Open the whole link that you were given.", {"WWW-Authenticate": "Bearer"}
            )
        self._allowances.spend(client, COST_OF_WORK if request.method == "POST" else 1)


def _is_api(request: Request) -> bool:
    """All but the page's own files, which hold no data."""
    path = request.scope["path"]
    return path != "/" and not path.startswith("/static/")


def _limited(request: Request, receive: Receive) -> Receive:
    """`receive`, but it stops at the size and time that a body may take, whatever the request declared."""
    most = MOST_UPLOAD_BYTES if request.scope["path"] == UPLOADS else MOST_JSON_BYTES
    too_large = HTTPException(413, f"The limit for this request is {most // 2**20} MB.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    received, deadline = 0, time.monotonic() + SECONDS_FOR_BODY

    async def receive_within_limits() -> Message:
        nonlocal received
        try:
            message = await asyncio.wait_for(receive(), deadline - time.monotonic())
        except TimeoutError:
            raise HTTPException(408, f"The request did not arrive within {SECONDS_FOR_BODY} s.") from None
        received += len(message.get("body", b""))
        if received > most:
            raise too_large
        return message

    return receive_within_limits
