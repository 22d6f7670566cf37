"""A real `edgekit serve` on a free port of loopback."""

import http.client
import json
import re
import subprocess
from contextlib import closing, contextmanager

from support import EDGEKIT

FORM = {"Content_Type": "multipart/form-data; boundary=cut"}


def form(**files):
    head = '--cut\r\nContent-Disposition: form-data; name="file"; filename="{}"\r\n\r\n'
    parts = (head.format(name).encode() + content + b"\r\n" for name, content in files.items())
    return b"".join(parts) + b"--cut--\r\n"


class Served:
    def __init__(self, port, process=None):
        self.port, self.process, self.url = port, process, f"http://127.0.0.1:{port}/"

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30))

    def ask(self, path, body=None, **headers):
        with self.connect() as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("GET" if body is None else "POST", path, body, named)
            response = connection.getresponse()
            content = response.read().decode()
        is_json = "json" in response.getheader("content-type")
        return response.status, json.loads(content) if is_json else content


@contextmanager
def serving(*arguments, **options):
    command = [*EDGEKIT, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            said = process.stderr.readline()
            port = re.search(r":(\d+)/$", said.strip())
            assert port, said
            yield Served(int(port[1]), process)
        finally:
            process.terminate()
        rest = process.stderr.read().strip().splitlines()
    assert all("ssh -N -L" in line for line in rest), rest
