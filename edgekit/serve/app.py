"""The service's routes, and the server that runs them."""

import base64
import hashlib
import logging
import re
import socket
from pathlib import Path

import prometheus_client as prometheus
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from edgekit import __version__
from edgekit.runtime.bundle import release_id
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.predictor import Predictor
from edgekit.serve.access import check_request
from edgekit.serve.answering import Answerer
from edgekit.serve.connections import MAX_CONNECTIONS, MAX_HEADER_BYTES, protocol

_SHUTDOWN_SECONDS = 5


def make_app(predictor: Predictor, plan: str, token: str | None) -> ASGIApp:
    secret = token.encode() if token else None
    answerer, page = Answerer(predictor, secret), Path(__file__).with_name("page.html").read_bytes()
    about = {"status": "ok", "release": release_id(), "bundle": predictor.bundle.folder.name}
    about |= {"plan": plan, "edgekit": __version__}
    policy = {"Content-Security-Policy": _policy(page)}

    async def index(request: Request) -> Response:
        return HTMLResponse(page, headers=policy)  # it holds nothing, and asks for the token

    async def health(request: Request) -> Response:
        check_request(dict(request.scope["headers"]), secret)
        return JSONResponse(about | {"stages": len(predictor.plan.stages)})

    async def metrics(request: Request) -> Response:
        check_request(dict(request.scope["headers"]), secret)
        text = prometheus.generate_latest(answerer.metrics)
        return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)

    async def refuse(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        remedy = ": POST an image to /predict" * (error.status_code in (404, 405))
        return JSONResponse({"error": error.detail + remedy}, error.status_code, error.headers)

    routes = [Route("/", index), Route("/health", health), Route("/metrics", metrics)]
    routes.append(Route("/predict", answerer, methods=["POST"]))
    routed = Starlette(routes=routes, exception_handlers={HTTPException: refuse})

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        direct = scope["path"] == "/predict" and scope["method"] == "POST"
        await (answerer if direct else routed)(scope, receive, send)

    return app


def listen(address: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return socket.create_server((address, port), family=family, backlog=MAX_CONNECTIONS)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise EdgekitError(
            f"can't listen on {address} port {port} ({cause}): choose another --port or --listen"
        ) from None


def run(app: ASGIApp, listening: socket.socket) -> None:
    # asyncio sets this only on sockets that it made, and without it each answer waits 40 ms.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the client is told instead
    config = uvicorn.Config(
        app,
        http=protocol(),
        h11_max_incomplete_event_size=MAX_HEADER_BYTES,
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    uvicorn.Server(config).run([listening])


def _policy(page: bytes) -> str:
    """The page may run its own script, and load nothing."""
    (script,) = re.findall(rb"<script>(.*)</script>", page.replace(b"\r\n", b"\n"), re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; frame-ancestors 'none'"
    )
