"""Many running copies of one program, which answer a line with a line."""

import collections
import contextlib
import os
import threading
import warnings
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from agents.processes.deadline import Deadline, Timeout, loading
from agents.processes.loop import wait_for
from agents.processes.process import Process, ProcessDied, close_all, kill_all
from osprey_env.core.players.answers import Failure

MAX_LINE = 1_000_000  # A program's line may have this many bytes.
_NOTICE_SECONDS = 60.0  # A program has this long to read a line that needs no answer.
_LOCK_PAUSE = 0.001


class EndedEarly(UserWarning):
    """The warning that a program has ended while nothing was asked of it, so no game is lost."""


class LineProcess(Process):
    """One copy of a program. After a `Failure` it has been killed, so no late answer is read."""

    def __init__(self, words: Sequence[str], log: Path | None = None) -> None:
        super().__init__(words, keeps_errors=True, log=log)
        self._in_use, self._notices = threading.Lock(), collections.deque[str]()

    def ask(self, line: str | None, seconds: float | None) -> bytes:
        """Send the line, if there is one, and return the program's next."""
        while not self._in_use.acquire(False):  # Blocking would hold up a whole `Loop`.
            wait_for(_LOCK_PAUSE)
        try:
            deadline = Deadline(seconds)
            if line is not None:
                self.write(f"{line}\n".encode(), deadline)
            answer = self.read_line(MAX_LINE, deadline)
        except Timeout as late:
            raise Failure(self.kill_for(str(late)), late.kind) from None
        finally:
            self._in_use.release()
        if len(answer) > MAX_LINE:
            raise Failure(self.kill_for(f"it sent a line of over {MAX_LINE:,} bytes"), "malformed")
        if self._notices:
            self._send_notices()
        return answer

    def tell(self, line: str) -> None:
        """Send a line, after any answer that is due. If that fails, the program is killed."""
        self._notices.append(line)
        self._send_notices()

    def _send_notices(self) -> None:
        while self._notices and self._in_use.acquire(blocking=False):
            try:
                with contextlib.suppress(IndexError):  # Another thread has just sent it.
                    self.write(f"{self._notices.popleft()}\n".encode(), Deadline(_NOTICE_SECONDS))
            except Failure:
                self.kill()
            finally:
                self._in_use.release()


class Command(Protocol):
    """How to start a program. Its `str` names the program in messages."""

    words: Sequence[str]
    log: Path | None  # Every copy adds its standard error to this file.

    def await_ready(self, process: LineProcess) -> None:
        """Read the answer to the greeting, and raise a `Failure` unless the copy is fit for use."""


class ProcessPool:
    """The running copies of one program. Each is kept for callers with the same first line.

    Any thread may `take` one. They end when the pool is closed or dropped. A pickle or a fork of
    the pool starts copies of its own.
    """

    def __init__(self, command: Command) -> None:
        self.command, self._is_closed = command, False
        self.is_unused = True  # No copy has been taken, and the pool has not been closed.
        self._forget_copies()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ProcessPool, (self.command,)

    def start(self, greeting: str, count: int) -> None:
        """Have this many copies waiting. They start together, so that none slows another's move."""
        with self._guard():
            missing = count - len(self._idle[greeting])
        for process in self._launch(greeting, missing):
            self.give_back(process, greeting)

    def take(self, greeting: str, preferred: Sequence[LineProcess]) -> LineProcess:
        """An idle copy, which is one of `preferred` if possible; or else a new one."""
        self.is_unused = False
        while True:
            with self._guard():
                if not (idle := self._idle[greeting]):
                    break
                process = next(filter(idle.__contains__, preferred), None) or next(reversed(idle))
                del idle[process]
            if process.is_alive:
                return process
            news = f"{self.command} ended between two questions, and is started again"
            self._running.discard(process)
            warnings.warn(f"{news}: {process.death()}", EndedEarly, stacklevel=1)
        try:
            return self._launch(greeting, 1)[0]
        except Failure as failure:
            raise Failure(f"it could not start: {failure}", failure.kind) from None

    def give_back(self, process: LineProcess, greeting: str) -> None:
        """Let others take a copy that has answered."""
        with self._lock:
            self._idle[greeting][process] = None

    def discard(self, process: LineProcess) -> None:
        process.kill()
        self._running.discard(process)

    def close(self) -> None:
        """Idle copies are asked to exit. Those in the middle of an answer are killed."""
        with self._guard():
            self._is_closed, self.is_unused = True, False
            idle = {process for processes in self._idle.values() for process in processes}
            busy = self._running - idle
            self._running.clear()
            self._idle.clear()
        kill_all(busy)
        close_all(idle)

    @loading()
    def _launch(self, greeting: str, count: int) -> list[LineProcess]:
        launched: list[LineProcess] = []
        try:
            for _ in range(count):
                with self._guard():
                    if self._is_closed:
                        raise ProcessDied("it has been closed")
                    launched.append(process := LineProcess(self.command.words, self.command.log))
                    self._running.add(process)
                process.tell(greeting)
            for process in launched:
                self.command.await_ready(process)
        except BaseException:
            kill_all(launched)
            self._running.difference_update(launched)
            raise
        return launched

    def _guard(self) -> "threading.RLock":
        """The lock on the copies. In a fork they are the parent's, so they are first forgotten."""
        if self._owner != os.getpid():
            self._forget_copies()
        return self._lock

    def _forget_copies(self) -> None:
        self._owner, self._lock = os.getpid(), threading.RLock()
        self._running: set[LineProcess] = set()
        self._idle = collections.defaultdict[str, dict[LineProcess, None]](dict)
        weakref.finalize(self, close_all, self._running)
