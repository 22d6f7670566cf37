"""Limits on what a connection may hold before it has asked anything. uvicorn sets none of these."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from starlette.types import Receive, Scope, Send

from edgekit.serve.answering import respond
from edgekit.serve.uploads import busy

MAX_CONNECTIONS = 512
MAX_HEADER_BYTES = 2**16
_SILENT_SECONDS = 10
_IN_HAND = object()

if TYPE_CHECKING:
    from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol as _Base
else:
    _Base = object


def protocol() -> type[asyncio.Protocol]:
    """On httptools, or where that has no wheel on h11, which bounds headers itself."""
    with suppress(ImportError):
        from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

        return type("Connection", (_ShortHeaders, _Counted, HttpToolsProtocol), {})
    from uvicorn.protocols.http.h11_impl import H11Protocol

    return type("Connection", (_Counted, H11Protocol), {})


class _Counted(_Base):
    """It is refused if there are too many, and dropped once no request has come for a while."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > MAX_CONNECTIONS:
            self.app = _turn_away
        self._timer = self.loop.call_later(_SILENT_SECONDS, self._look, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _look(self, last_answered: object) -> None:
        if self.cycle is last_answered:
            self.transport.abort()
        else:
            answered = self.cycle if self.cycle.response_complete else _IN_HAND
            self._timer = self.loop.call_later(_SILENT_SECONDS, self._look, answered)


class _ShortHeaders(_Base):
    _unparsed = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are too long.")

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)


async def _turn_away(scope: Scope, receive: Receive, send: Send) -> None:
    error = busy()
    headers = {**(error.headers or {}), "Connection": "close"}
    await respond(send, error.status_code, {"error": error.detail}, headers)
