"""The board's end of the link: requests in frames on stdin, replies in marked lines on stdout."""

import json
import os
import queue
import select
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any

HEADER = struct.Struct(">II")
"""The sizes of a frame's JSON and of its bytes. Both are 0 in a heartbeat."""
SILENCE_S = 20


class RefusalError(Exception):
    """Something that the user can put right. The host prints the message."""


class Wire:
    def __init__(self, mark: str, on_loss: Callable[[], None]) -> None:
        self._mark, self._on_loss = mark, on_loss
        self._frames: queue.Queue[tuple[bytes, bytes]] = queue.Queue(4)
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self) -> tuple[dict[str, Any], bytes]:
        request, content = self._frames.get()
        return json.loads(request), content

    def send(self, **reply: object) -> None:
        # A shell's start-up files may print too. The mark sets these lines apart.
        sys.stdout.buffer.write(f"\n{self._mark}{json.dumps(reply)}\n".encode())
        sys.stdout.buffer.flush()

    def _listen(self) -> None:
        while True:
            request_size, content_size = HEADER.unpack(self._read(HEADER.size))
            if request_size:
                self._frames.put((self._read(request_size), self._read(content_size)))

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            # A pulled cable closes nothing, and sshd can take hours to notice.
            heard = select.select([0], [], [], SILENCE_S)[0]
            if not heard or not (more := os.read(0, min(size - len(data), 2**20))):
                self._on_loss()
                os._exit(1)
            data += more
        return bytes(data)
