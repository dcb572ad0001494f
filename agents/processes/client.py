"""The parent's end of a process that runs `server.py`."""

import itertools
import math
import pickle
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

from agents.processes.deadline import Deadline, Timeout, seconds_loading
from agents.processes.process import ProcessDied
from agents.processes.python_process import PythonProcess
from agents.processes.server import Call, serve
from osprey_env.core.players.answers import Failure, Fault

_PING_SECONDS = 1.0
_FROZEN_SECONDS = 0.05  # A ping takes longer only if some thread is holding up all the others.
PING: Call = id  # This call does nothing but show that the process answers.


class _Reply(threading.Event):
    """An event that is set when a call's reply has come, or the process has died."""

    content: tuple[Any, list[str]] | None = None


class Client:
    """A process that any thread may call. Time in which it compiles does not count.

    A late call goes on for `grace_seconds`, and its answer is dropped. If it has not ended by
    then, the process is retired: it takes no new calls, and is killed when the others end.
    """

    def __init__(self, build: Callable[[], object]) -> None:
        self.grace_seconds, self.is_retired = 0.0, False
        self.calls_seen: dict[int, int] = {}  # It has had this many calls of each open session.
        self._process, self._lock = PythonProcess(serve, build), threading.Lock()
        self._numbers, self._callers = itertools.count(), 0
        self._pending: dict[int, _Reply] = {}
        self._cause_of_death: str | None = None
        self._compiled = 0.0, math.inf  # It has compiled for so long, and again since then.
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def call(self, call: Call, seconds: float | None = None, in_thread: bool = False) -> Any:
        """Return the call's result. Whatever goes wrong is raised as a `Failure`."""
        with self._lock:
            self._callers += 1
        compiled = self._seconds_compiling()
        try:
            reply = self._send(call, seconds, in_thread)
            if not self._arrives(reply, seconds):
                raise self._given_up(reply, seconds or 0, in_thread)
        finally:
            seconds_loading.set(seconds_loading.get() + self._seconds_compiling() - compiled)
            with self._lock:
                self._callers -= 1
            if self.is_retired and not self._callers:
                self.kill()
        if reply.content is None:
            raise ProcessDied(f"its process died: {self._cause_of_death}")
        result, warned = reply.content
        for message in warned:
            warnings.warn(message, stacklevel=1)
        if isinstance(result, Fault):
            raise Failure(result.message, result.kind)
        return result

    def kill(self) -> None:
        self.is_retired = True
        self._process.kill()
        if threading.current_thread() is not self._reader:  # A finalizer may run in any thread.
            self._reader.join(_PING_SECONDS)

    def _given_up(self, reply: _Reply, seconds: float, in_thread: bool) -> Failure:
        """If the whole process has frozen or died, another thread's call may be to blame."""
        ping = self._send(PING, _PING_SECONDS, in_thread=False) if in_thread else None
        is_frozen = ping is not None and not self._arrives(ping, _FROZEN_SECONDS)
        if not self._arrives(reply, self.grace_seconds):
            self.is_retired = True
            if ping and not self._arrives(ping, _PING_SECONDS):
                self.kill()
        if is_frozen or (in_thread and not self._process.is_alive):
            return ProcessDied("its process froze")
        return Timeout(seconds)

    def _send(self, call: Call, seconds: float | None, in_thread: bool) -> _Reply:
        reply, number = _Reply(), next(self._numbers)
        with self._lock:
            if self._cause_of_death:
                reply.set()
                return reply
            self._pending[number] = reply
        deadline = Deadline(seconds and seconds + _PING_SECONDS, self._seconds_compiling)
        try:
            self._process.send((number, call, in_thread), deadline, pickle.dumps)
        except Failure:  # The reader finds the process dead, and ends the wait.
            self.kill()
        return reply

    def _arrives(self, reply: _Reply, seconds: float | None) -> bool:
        return Deadline(seconds, self._seconds_compiling).wait(reply.wait)

    def _seconds_compiling(self) -> float:
        total, since = self._compiled
        return total + max(time.monotonic() - since, 0)

    def _read(self) -> None:
        try:
            while True:
                number, result, warned = self._process.receive(Deadline(None))
                if number is None:
                    since = time.monotonic() if result else math.inf
                    self._compiled = self._seconds_compiling(), since
                else:
                    reply = self._pending.pop(number)
                    reply.content = result, warned
                    reply.set()
        except Exception as error:
            self._process.kill()
            with self._lock:
                self.is_retired, self._cause_of_death = True, str(error) or repr(error)
        for reply in self._pending.values():
            reply.set()
