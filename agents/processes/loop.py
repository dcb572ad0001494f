"""Waiting for pipes, either in the caller's thread or in one loop that serves many calls."""

import collections
import contextlib
import functools
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from typing import NamedTuple, TypeVar, TypeVarTuple

from greenlet import getcurrent, greenlet

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")
_IDLE_SECONDS = 60.0


class _Task(greenlet):
    """A call that a `Loop` runs."""


class _Wait(NamedTuple):
    """The file descriptors that a task waits for, and the time at which it stops waiting."""

    reading: Sequence[int]
    writing: Sequence[int]
    until: float


def wait_for(
    seconds: float, reading: Sequence[int] = (), writing: Sequence[int] = ()
) -> Collection[int]:
    """Wait until one of the file descriptors is ready, and return those that are."""
    task = getcurrent()
    if isinstance(task, _Task) and task.parent:
        return task.parent.switch(_Wait(reading, writing, time.monotonic() + seconds))
    if sys.platform != "win32":
        poller = select.poll()
        for each in reading:
            poller.register(each, select.POLLIN)
        for each in writing:
            poller.register(each, select.POLLOUT)
        return dict(poller.poll(1000 * seconds))
    if reading or writing:
        with contextlib.suppress(OSError):  # Another thread has closed one of them.
            return set().union(*select.select(reading, writing, [], seconds))
    time.sleep(seconds)
    return ()


def run_for_future(
    future: Future[_Result], function: Callable[[*_Arguments], _Result], *arguments: *_Arguments
) -> None:
    """Give the future the function's result, or its exception."""
    try:
        future.set_result(function(*arguments))
    except BaseException as error:
        future.set_exception(error)


class Loop:
    """An executor that runs up to `most` calls at once, all on one thread.

    A call gives way to the others in `wait_for`, so it must not block anywhere else. Each
    is a greenlet, because the code that leads there is also called directly and cannot be `async`.
    """

    def __init__(self, most: int) -> None:
        self._most, self._is_closed = most, False
        self._calls = collections.deque[Callable[[], None]]()
        self._waiting: dict[_Task, _Wait] = {}
        self._waker, self._woken = socket.socketpair()
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="osprey-loop", daemon=True)
        self._thread.start()

    def submit(
        self, function: Callable[[*_Arguments], _Result], *arguments: *_Arguments
    ) -> Future[_Result]:
        future = Future[_Result]()
        self._calls.append(functools.partial(run_for_future, future, function, *arguments))
        self._wake()
        return future

    def close(self) -> None:
        """Drop the calls that have not begun, and raise `GreenletExit` in those that wait."""
        self._is_closed = True
        self._wake()
        self._thread.join()
        self._waker.close()
        self._woken.close()

    def _wake(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._waker.send(b".")

    def _run(self) -> None:
        while not self._is_closed:
            while self._calls and len(self._waiting) < self._most:
                self._resume(_Task(self._calls.popleft()))
            waits, woken = self._waiting.values(), self._woken.fileno()
            now = time.monotonic()
            reading = [woken, *(each for wait in waits for each in wait.reading)]
            writing = [each for wait in waits for each in wait.writing]
            pause = min((wait.until - now for wait in waits), default=_IDLE_SECONDS)
            ready = set(wait_for(max(pause, 0), reading, writing))
            now = time.monotonic()
            if woken in ready:
                self._woken.recv(2**16)
            for task, wait in list(self._waiting.items()):
                own = ready.intersection([*wait.reading, *wait.writing])
                if own or wait.until <= now:
                    del self._waiting[task]
                    self._resume(task, own)
        for task in self._waiting:
            task.throw()

    def _resume(self, task: _Task, *ready: set[int]) -> None:
        wait = task.switch(*ready)
        if not task.dead:
            self._waiting[task] = wait
