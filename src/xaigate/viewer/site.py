"""What both modes share: the page's files, the guard, errors as JSON, and the server."""

import socket
import ssl
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict

from xaigate import __version__
from xaigate.errors import BadInput, XaigateError
from xaigate.progress import say
from xaigate.viewer.address import Address
from xaigate.viewer.guard import Guard

STATIC = Path(__file__).with_name("static")


class Asked(BaseModel):
    """A request's body. A field that is not known is refused rather than ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Fault(BaseModel):
    detail: str


def build_site(title: str, page: str, api: APIRouter, address: Address, token: str | None, **options: Any) -> FastAPI:
    app = FastAPI(
        title=title,
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # the stock pages load their scripts from other sites
        redoc_url=None,
        responses={"4XX": {"model": Fault, "description": "Refused; `detail` says why."}},
        **options,
    )
    # The guard checks the token; this only puts it into the description.
    described = [Depends(HTTPBearer(auto_error=False))] if token else []
    app.include_router(api, prefix="/api", dependencies=described)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_api_route("/", lambda: FileResponse(STATIC / page), include_in_schema=False)
    app.add_middleware(Guard, address=address, token=token)

    @app.exception_handler(XaigateError)
    def explain_fault(_: Request, fault: XaigateError) -> JSONResponse:
        return JSONResponse({"detail": str(fault)}, 400 if isinstance(fault, BadInput) else 503)

    @app.exception_handler(RequestValidationError)
    def name_field(_: Request, fault: RequestValidationError) -> JSONResponse:
        first = fault.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(ascii_text, first['loc']))}: {ascii_text(first['msg'])}"}, 422)

    return app


def ascii_text(part: object) -> str:
    """JSON can name a field with half a character, which no answer could encode."""
    return str(part).encode("ascii", "backslashreplace").decode()


def listen(address: Address) -> socket.socket:
    """Called before the model is loaded, so that a port in use or a bad certificate is refused at once."""
    if address.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(address.certificate, address.key)
        except OSError as error:
            raise BadInput(f"--certificate and --key must be a matching pair of PEM files: {error}") from error
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise BadInput(
            f"Cannot listen on {address.host}, port {address.port}: {error.strerror}. Choose another --port or --host."
        ) from error


def serve(app: FastAPI, listener: socket.socket, address: Address, token: str | None, browser: bool) -> None:
    """Until interrupted."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
        proxy_headers=bool(address.names),
        ssl_certfile=address.certificate,
        ssl_keyfile=address.key,
    )
    if not address.private and not address.certificate:
        say("Images and the token travel unencrypted unless a proxy adds HTTPS. See --certificate.")
    link = address.link(listener.getsockname()[1], token)
    print(link, flush=True)
    if browser and not token:  # a browser's command line would show the token to every user of the machine
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
