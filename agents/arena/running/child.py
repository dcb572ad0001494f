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
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize
from typing import TypeVarTuple

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_PR_SET_PDEATHSIG = 1
_STARTING = threading.Lock()
_Arguments = TypeVarTuple("_Arguments")


class Child:
    """Runs `serve(pipe, *arguments)` on one thread. It ends with its parent, even on kill -9.

    Once the child is dead, `pipe` raises `EOFError` or `OSError`, and never blocks.
    """

    def __init__(
        self,
        serve: Callable[[Connection, *_Arguments], None],
        *arguments: *_Arguments,
    ) -> None:
        context = multiprocessing.get_context("spawn")
        with _STARTING, _settings_to_inherit():
            self.pipe, far_end = context.Pipe()
            process = context.Process(target=_run, args=(serve, far_end, *arguments))
            process.start()
            far_end.close()
        # The child is also killed when this object is dropped, and at exit before Python joins it.
        self.kill = Finalize(self, _kill, [process], exitpriority=0)


@contextlib.contextmanager
def _settings_to_inherit() -> Iterator[None]:
    """Limit a new child to one thread, and let it start even from a daemon process.

    BLAS reads its thread count from the environment on import. A Dask worker is a daemon, and
    `multiprocessing` lets no daemon have children.
    """
    parent = multiprocessing.current_process()
    was_daemon, parent.daemon = parent.daemon, False
    try:
        with environment(**ONE_THREAD):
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


def _run(
    serve: Callable[[Connection, *_Arguments], None], pipe: Connection, *arguments: *_Arguments
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    if sys.platform == "linux":  # Linux can kill an orphan even if it never releases the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        serve(pipe, *arguments)


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)


def _kill(process: BaseProcess) -> None:
    process.kill()
    process.join()
