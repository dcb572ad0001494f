"""A process that can be killed at any moment, because it shares no queue or lock with another."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from typing import Any

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_PR_SET_PDEATHSIG = 1
_STARTING = threading.Lock()


class Child:
    """Runs `serve(pipe, *arguments)` on one thread. It ends with its parent, even on kill -9.

    Once the child is dead, `pipe` raises `EOFError` or `OSError`, and never blocks.
    """

    def __init__(self, start_method: str, serve: Callable[..., None], *arguments: Any) -> None:
        context: Any = multiprocessing.get_context(start_method)
        with _STARTING, _settings_to_inherit():
            self.pipe, far_end = context.Pipe()
            process = context.Process(target=_run, args=(serve, far_end, *arguments))
            process.start()
            far_end.close()
        # This also runs when the object is dropped, and at exit before Python waits for children.
        self.kill = Finalize(self, _kill, [process], exitpriority=0)


@contextlib.contextmanager
def _settings_to_inherit() -> Iterator[None]:
    """BLAS reads its thread count on import. A Dask worker is a daemon, which may have no child."""
    parent = multiprocessing.current_process()
    was_daemon, parent.daemon = parent.daemon, False
    try:
        with environment(**dict.fromkeys(_THREAD_COUNTS, "1")):
            yield
    finally:
        parent.daemon = was_daemon


@contextlib.contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _run(serve: Callable[..., None], pipe: Connection, *arguments: Any) -> None:
    global _STARTING
    _STARTING = threading.Lock()  # A fork inherits it locked, as it may a progress bar's streams.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    if sys.platform == "linux":  # The kernel can also end a child that never lets go of the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        serve(pipe, *arguments)


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)


def _kill(process: multiprocessing.Process) -> None:
    process.kill()
    process.join()
