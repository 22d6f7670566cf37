"""Take in a request's images, within limits, and in memory alone."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Self

from python_multipart.exceptions import FormParserError
from starlette.datastructures import Headers, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Receive

MAX_BODY_BYTES = 25_000_000
MAX_IMAGES = 256
MAX_WAITING = 64
_MAX_HELD_BYTES = 100_000_000
_UPLOAD_SECONDS = 60


class Upload:
    """One request's place among those that are being read or answered."""

    def __init__(self, waiting: set["Upload"], headers: dict[bytes, bytes]) -> None:
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise _too_large()
        if len(waiting) >= MAX_WAITING:
            raise busy()
        self._waiting, self._size = waiting, 0

    def __enter__(self) -> Self:
        self._waiting.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.remove(self)

    async def read(self, receive: Receive) -> bytes:
        pieces = []
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                while (message := await receive())["type"] == "http.request":
                    pieces.append(message["body"])
                    self._size += len(message["body"])
                    if self._size > MAX_BODY_BYTES:
                        raise _too_large()
                    if not message["more_body"]:
                        return b"".join(pieces)
                    if sum(each._size for each in self._waiting) > _MAX_HELD_BYTES:
                        raise busy()
        except TimeoutError:
            cause = "the upload took over a minute: send less"
            raise HTTPException(408, cause, {"Connection": "close"}) from None
        raise HTTPException(400, "the upload was cut off: send it again")


class _InMemory(MultiPartParser):
    spool_max_size = MAX_BODY_BYTES


async def form_files(body: bytes, kind: bytes) -> list[tuple[str, bytes]]:
    async def whole() -> AsyncGenerator[bytes]:
        yield body

    parser = _InMemory(Headers(raw=[(b"content-type", kind)]), whole(), max_files=MAX_IMAGES)
    try:
        parts = (await parser.parse()).multi_items()
    except (MultiPartException, FormParserError) as error:
        raise HTTPException(400, f"the form can't be read ({error}): send it again") from None
    files = [(p.filename or "", p.file.read()) for _, p in parts if isinstance(p, UploadFile)]
    if not files:
        raise HTTPException(400, "the form has no file: attach an image")
    return files


def _too_large() -> HTTPException:
    megabytes = MAX_BODY_BYTES // 10**6
    return HTTPException(413, f"the request is over {megabytes} MB: send a smaller image")


def busy() -> HTTPException:
    return HTTPException(503, "the service is busy: try again", {"Retry-After": "1"})
