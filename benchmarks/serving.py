"""`edgekit serve` on loopback: beside Flask and an empty endpoint, and under a long load.

Each server is one process, and 16 clients in this one keep a request each in flight.
"""

import asyncio
import io
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import uvloop
from harness import EDGEKIT, announce, interleaved, verdict
from PIL import Image

from edgekit import Predictor
from edgekit.cli.output import engines_hushed
from edgekit.data.catalog import open_source
from edgekit.data.samples import in_order

CLIENTS = 16
ROUND = 1_000
LONG = 100_000


@contextmanager
def started(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [word.replace("PORT", str(port)) for word in command]
    with subprocess.Popen(words, cwd=Path(__file__).parent, stderr=subprocess.DEVNULL) as process:
        try:
            while not any(
                each.status == "LISTEN" for each in psutil.Process(process.pid).net_connections()
            ):
                assert process.poll() is None, f"{command} ended"
                time.sleep(0.1)
            yield port, process
        finally:
            process.terminate()


def load(port, images, count):
    """Each reply, with the index of its image."""
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    requests = enumerate(head % len(image) + image for image in images)
    todo, replies = itertools.islice(itertools.cycle(requests), count), []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for index, request in todo:
            writer.write(request)
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            size = int(re.search(rb"(?i)content-length: (\d+)", headers)[1])
            replies.append((index, await reader.readexactly(size)))
        writer.close()

    async def everyone():
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    uvloop.run(everyone())
    return replies


def beside_others(bundle, images):
    gunicorn = (sys.executable, "-m", "gunicorn", "--threads", "4", "--bind", "127.0.0.1:PORT")
    commands = {
        "edgekit": (EDGEKIT, "serve", "--bundle", bundle, "--port", "PORT"),
        "Flask": (*gunicorn, f"servers:flask('{bundle}')"),
        "Flask with our preprocessing": (*gunicorn, f"servers:flask('{bundle}', True)"),
        "empty": (sys.executable, "servers.py", "PORT"),
    }
    with ExitStack() as stack:
        ports = {name: stack.enter_context(started(*each))[0] for name, each in commands.items()}
        passes = {name: lambda p=port: load(p, images, ROUND) for name, port in ports.items()}
        rates = {name: ROUND / seconds for name, seconds in interleaved(passes, 5).items()}
    print(f"{bundle}, requests a second: " + ", ".join(f"{n} {r:,.0f}" for n, r in rates.items()))
    for name in (name for name in rates if name.startswith("Flask")):
        verdict(f"beside {name}", rates["edgekit"] / rates[name], "x", at_least=2)
    verdict("of an empty endpoint's", 100 * rates["edgekit"] / rates["empty"], "%", at_least=70)


def long_load(images):
    with engines_hushed():
        expected = [each.record() for each in map(Predictor.load().predict, images)]
    with started(EDGEKIT, "serve", "--port", "PORT") as (port, process):
        wrong, sizes = 0, []
        for _ in range(10):
            replies = load(port, images, LONG // 10)
            wrong += sum(not expected[i].items() <= json.loads(r).items() for i, r in replies)
            sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
    verdict(f"answers of {LONG:,} that differ from Predictor's", wrong, at_most=0)
    verdict(
        f"growth from {sizes[0]:.1f} MB, after the first tenth",
        sizes[-1] - sizes[0],
        " MB",
        at_most=1,
    )


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


announce()
scans = open_source(str(Path(os.environ["EDGEKIT_DATA"], "hmbd-sample.zip")))
jpegs = [each.image for each in in_order(scans.train)[:ROUND]]
pngs = [png(each.image) for each in in_order(open_source("ahcd").test)[:ROUND]]
beside_others("letters", jpegs)
beside_others("ahcd", pngs)
if "quick" not in sys.argv:
    long_load(pngs)
