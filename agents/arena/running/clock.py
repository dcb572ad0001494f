"""A time limit on code that may never return."""

import ctypes
import queue
import threading
from collections.abc import Callable
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock


class Overtime(BaseException):
    """Not an `Exception`, so that an agent's own handlers let it through."""


class Clock:
    """Runs work on a thread of its own, which it interrupts and abandons when time is up."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._start()

    def run(self, work: Callable[[], Any]) -> Any:
        """What `work` returns, or an `Overtime`. The time starts again after Numba compiles."""
        with event.install_recorder("numba:compiler_lock") as compiles:
            self._jobs.put(work)
            while True:
                try:
                    return self._answers.get(timeout=self._seconds)
                except queue.Empty:
                    if not compiles.buffer:
                        break
                with global_compiler_lock:
                    pass
                compiles.buffer.clear()
        thread = ctypes.c_ulong(self._thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Overtime))
        self.stop()
        self._start()
        return Overtime(f"no move within {self._seconds:g} s")

    def stop(self) -> None:
        self._jobs.put(None)

    def _start(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        queues = (self._jobs, self._answers)
        self._thread = threading.Thread(target=_serve, args=queues, daemon=True)
        self._thread.start()


def _serve(jobs: queue.SimpleQueue, answers: queue.SimpleQueue) -> None:
    try:
        while work := jobs.get():
            answers.put(work())
    except Overtime:
        pass
