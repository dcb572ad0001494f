"""Making a child's pipes into streams that never block, and that can be waited on."""

import contextlib
import io
import os
import socket
import sys
import threading
from typing import IO, cast

CHUNK = 2**16


def unblocked(pipe: IO[bytes] | None) -> io.RawIOBase:
    """The stream's `read` and `write` return None where they would have to wait."""
    assert pipe is not None
    if sys.platform == "win32":
        return through_socket(pipe)
    os.set_blocking(pipe.fileno(), False)
    return cast(io.RawIOBase, pipe)


def through_socket(pipe: IO[bytes]) -> io.RawIOBase:
    """Windows can wait only on sockets, so there a thread copies between the pipe and a socket."""
    near, far = socket.socketpair()
    with near, far:  # Each stays open until its file is closed.
        near.setblocking(False)
        stream, other = (cast(IO[bytes], each.makefile("rwb", 0)) for each in (near, far))
    ends = (pipe, other) if pipe.readable() else (other, pipe)
    threading.Thread(target=_copy, args=ends, daemon=True).start()
    return cast(io.RawIOBase, stream)


def _copy(source: IO[bytes], target: IO[bytes]) -> None:
    with contextlib.suppress(OSError), source, target:
        while chunk := source.read(CHUNK):
            while chunk:
                chunk = chunk[target.write(chunk) :]
