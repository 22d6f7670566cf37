"""The service's limits, under the same caps as the commands. After each, it still answers."""

import http.client
import json
import os
import socket
from contextlib import ExitStack
from itertools import product

import pytest
from capped import cap
from manager import eventually
from serving import FORM, form, serving
from support import encoded, large_page, letter

BEH = encoded(255 - letter("ب", 96))
MOST = 25_000_000


@pytest.fixture(params=["httptools", "h11"])
def served(request, tmp_path):
    """A 32-bit Pi has neither httptools nor uvloop."""
    for name in ("httptools", "uvloop") if request.param == "h11" else ():
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    with serving(env=env) as running:
        cap(running.process.pid)
        yield running
        assert running.ask("/predict", BEH)[1]["label"] == "ب"


def opened(served, text=""):
    link = socket.create_connection(("127.0.0.1", served.port), 90)
    link.sendall(text.encode())
    return link


def begun(served, size):
    """A request whose body is yet to come."""
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n"
    return opened(served, f"{head}Expect: 100-continue\r\n\r\n")


def reply(link):
    (response := http.client.HTTPResponse(link)).begin()
    return response.status, json.loads(response.read()).get("error", "")


def test_the_size_of_a_body_an_image_and_a_form(served):
    with begun(served, MOST + 1) as link:
        assert reply(link) == (413, "the request is over 25 MB: send a smaller image")
    over = bytes(MOST + 1)
    assert [served.ask("/predict", body)[0] for body in (over, iter([over]))] == [413, 413]
    assert served.ask("/predict", BEH.ljust(MOST, b"\0"))[1]["label"] == "ب"

    status, refused = served.ask("/predict", encoded(large_page(9000, 8900)))
    assert (status, "80 million pixels" in refused["error"]) == (422, True)
    assert served.ask("/predict", encoded(large_page(8900, 8900)))[1]["label"] == "ب"

    files = {f"f{n}": BEH for n in range(256)}
    assert len(served.ask("/predict", form(**files), **FORM)[1]["results"]) == 256
    status, refused = served.ask("/predict", form(**files, more=BEH), **FORM)
    assert (status, "256" in refused["error"]) == (400, True)


def test_headers_that_never_end(served):
    assert served.ask("/health", Cookie="a" * 60_000)[0] == 200
    start = "POST /predict HTTP/1.1\r\nHost: localhost\r\n"
    for text in ("GET /", f"{start}Cookie: ", f"{start}Transfer-Encoding: chunked\r\n\r\n0\r\nA: "):
        with opened(served, text) as link, pytest.raises(ConnectionError):  # noqa: PT012
            for _ in range(2000):
                link.sendall(b"a" * 10**6)


def test_64_requests_at_once(served):
    with ExitStack() as stack:
        links = [stack.enter_context(begun(served, len(BEH))) for _ in range(64)]
        assert all(link.recv(999).startswith(b"HTTP/1.1 100") for link in links)
        with begun(served, len(BEH)) as link:
            assert reply(link) == (503, "the service is busy: try again")
        assert served.ask("/health")[0] == 200
        for link in links[:32]:  # the rest hang up, and must give their places back
            link.sendall(BEH)
        assert {reply(link) for link in links[:32]} == {(200, "")}
    eventually(lambda: "edgekit_waiting 0.0" in served.ask("/metrics")[1])


def test_100_mb_of_uploads_at_once(served):
    body = BEH.ljust(MOST, b"\0")
    with ExitStack() as stack:
        links = [stack.enter_context(begun(served, MOST)) for _ in range(10)]
        for part, link in product((body[:-1], body[-1:]), links):
            link.sendall(part)
        statuses = [reply(link)[0] for link in links]
    assert set(statuses) == {200, 503}


def test_512_connections(served):
    health = "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        links = [stack.enter_context(opened(served)) for _ in range(512)]
        links[-1].sendall(health.encode())
        assert reply(links[-1]) == (200, "")
        with opened(served, health) as link:
            assert reply(link) == (503, "the service is busy: try again")
    eventually(lambda: served.ask("/health")[0] == 200)


@pytest.mark.slow
def test_a_client_that_falls_silent_loses_its_place(served):
    with opened(served) as mute, opened(served, "GET /") as halting, begun(served, 9) as stalled:
        assert [link.recv(999) for link in (mute, halting)] == [b"", b""]
        assert reply(stalled) == (408, "the upload took over a minute: send less")
