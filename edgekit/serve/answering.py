"""`POST /predict`, as a bare ASGI call: beside a small model, a framework's layers are slow."""

import asyncio
import json
import re
import struct
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import prometheus_client as prometheus
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from edgekit.runtime.errors import ImageError
from edgekit.runtime.predictor import Predictor
from edgekit.serve.access import check_request
from edgekit.serve.uploads import Upload, form_files

_Result = TypeVar("_Result")

_QUICK_BYTES = 2**16
_QUICK_PIXELS = 2**19
_SECONDS = tuple(float(f"{step}e{power}") for power in range(-4, 1) for step in (1, 2.5, 5))
_HEADERS = (b"content-type", b"application/json"), (b"x-content-type-options", b"nosniff")


class Answerer:
    """A `Predictor` lets one thread at a time into its engines."""

    def __init__(self, predictor: Predictor, token: bytes | None) -> None:
        self._predictor, self._token = predictor, token
        self._waiting: set[Upload] = set()
        self._slow_lane = ThreadPoolExecutor(1)  # one large image in memory at a time
        self._engine_lane = ThreadPoolExecutor(1)
        self.metrics = metrics = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=metrics)
        waiting = prometheus.Gauge("edgekit_waiting", "Requests in hand", registry=metrics)
        waiting.set_function(lambda: len(self._waiting))
        self._requests = prometheus.Counter(
            "edgekit_requests", "Requests to /predict", ["status"], registry=metrics
        )
        self._answered = self._requests.labels(200)
        seconds = prometheus.Histogram(
            "edgekit_image_seconds",
            "From file to answer",
            ["stage"],
            registry=metrics,
            buckets=_SECONDS,
        )
        self._seconds = [seconds.labels(n + 1) for n in range(len(predictor.plan.stages))]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            headers = dict(scope["headers"])
            check_request(headers, self._token)
            top = _top(scope["query_string"])
            with Upload(self._waiting, headers) as upload:
                reply = await self._reply(headers, await upload.read(receive), top)
        except HTTPException as error:
            self._requests.labels(error.status_code).inc()
            await respond(send, error.status_code, {"error": error.detail}, error.headers)
        else:
            self._answered.inc()
            await respond(send, 200, reply)

    async def _reply(self, headers: dict[bytes, bytes], body: bytes, top: int) -> object:
        kind = headers.get(b"content-type", b"")
        files = (
            await form_files(body, kind) if kind.lower().startswith(b"multipart/") else [("", body)]
        )
        records = []
        for name, content in files:
            try:
                record = await self._answer(content, top)
            except ImageError as error:
                record = {"error": str(error)}
            records.append({"name": name} | record if name else record)
        if len(records) > 1:
            return {"results": records}
        if "error" in records[0]:
            raise HTTPException(422, str(records[0]["error"]))
        return records[0]

    async def _answer(self, content: bytes, top: int) -> dict[str, object]:
        predictor, aside = self._predictor, asyncio.get_running_loop().run_in_executor
        if _is_quick(content):
            await asyncio.sleep(0)  # requests that came with this one get counted, or refused
            inputs, preparing = _timed(predictor.prepare, content)
        else:
            inputs, preparing = await aside(self._slow_lane, _timed, predictor.prepare, content)
        # Engines let go of the GIL, so the next image can be prepared meanwhile.
        if len(self._waiting) > 1:
            answer, running = await aside(self._engine_lane, _timed, predictor.predict, inputs, top)
        else:
            answer, running = _timed(predictor.predict, inputs, top)
        self._seconds[answer.stage - 1].observe(seconds := preparing + running)
        return answer.record() | {"ms": round(1e3 * seconds, 3)}


def _timed(call: Callable[..., _Result], *arguments: object) -> tuple[_Result, float]:
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


async def respond(
    send: Send, status: int, document: object, more: Mapping[str, str] | None = None
) -> None:
    body = json.dumps(document).encode()
    headers = [*_HEADERS, (b"content-length", b"%d" % len(body))]
    if more:
        headers += [(name.lower().encode(), value.encode()) for name, value in more.items()]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _is_quick(content: bytes) -> bool:
    """Whether to answer it at once. Handing a small image to a thread takes as long again."""
    if content.startswith(b"\x89PNG") and len(content) >= 24:
        width, height = struct.unpack_from(">II", content, 16)
        return bool(width * height <= _QUICK_PIXELS) and len(content) <= _QUICK_BYTES
    return content.startswith(b"\xff\xd8") and len(content) <= _QUICK_BYTES


def _top(query: bytes) -> int:
    if not query:
        return 0
    if not (asked := re.fullmatch(rb"top=(\d{1,5})", query)):
        raise HTTPException(400, "the only option is a number of labels, such as ?top=3")
    return int(asked[1])
