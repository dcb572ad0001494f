"""A child process, with reads and writes that take a deadline."""

import errno
import os
import signal
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO

from agents.processes import groups
from agents.processes.deadline import Deadline, Timeout
from agents.processes.loop import wait_for
from agents.processes.pipes import CHUNK, unblocked
from osprey_env.core.players.answers import Failure
from osprey_env.support.errors import printable

_EXIT_SECONDS = 1.0  # A child has this long to exit, once it has closed its output or lost input.
_ERRORS_KEPT = 400  # A fault quotes this many of the last bytes of standard error.
_ERRORS_ON_DISK = 2**20  # The file of standard error is emptied when it passes this size.
_EXIT_PAUSE = 0.002

started: "weakref.WeakSet[Process]" = weakref.WeakSet()


class ProcessDied(Failure):
    """The fault of a child that has ended, or could not start."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "crashed")


class Process:
    """A child process that ends with its parent, even on kill -9. It needs no thread.

    One caller may read while another writes, and any thread may kill it. With `keeps_errors`, its
    standard error goes to a temporary file, and the end of it is quoted in each fault. With a
    `log`, it is added to that file instead. Other children may share it, so it is not quoted.
    """

    def __init__(
        self,
        words: Sequence[str],
        *,
        keeps_errors: bool = False,
        log: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        try:
            self._errors: IO[bytes] | None = None
            if log or keeps_errors:
                self._errors = log.open("ab", 0) if log else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            stderr = self._errors.fileno() if self._errors else None
            leader = groups.start(words, stderr, environment)
        except OSError as error:
            advice = "; lower --concurrency, or raise ulimit -n" * (error.errno == errno.EMFILE)
            raise ProcessDied(f"{error.strerror or error}{advice}") from None
        self.leader, self._lock = leader, threading.RLock()  # No stream is closed while in use.
        self._input, self._output = unblocked(leader.stdin), unblocked(leader.stdout)
        self._input_number, self._output_number = self._input.fileno(), self._output.fileno()
        self._unread, self._last_errors, self._log = bytearray(), b"", log
        started.add(self)

    @property
    def is_alive(self) -> bool:
        return groups.is_watched(self.leader) and self.leader.poll() is None

    def write(self, data: bytes, deadline: Deadline) -> None:
        if not (rest := self._write(data)):
            return

        def poll(pause: float) -> bool:
            nonlocal rest
            if not wait_for(pause, writing=[self._input_number]) and not self.is_alive:
                raise self.death()
            return not (rest := rest and self._write(rest))

        if not deadline.wait(poll):
            raise Timeout(deadline.seconds)

    def read(self, count: int, deadline: Deadline) -> bytes:
        """Exactly this many bytes."""
        self._read_until(lambda: len(self._unread) >= count, deadline)
        data = bytes(self._unread[:count])
        del self._unread[:count]
        return data

    def read_line(self, limit: int, deadline: Deadline) -> bytes:
        """The next line that is not blank. One that is too long comes cut, above the limit."""

        def has_line() -> bool:
            self._unread = self._unread.lstrip()
            return b"\n" in self._unread or len(self._unread) > limit

        self._read_until(has_line, deadline)
        line, _, self._unread = self._unread.partition(b"\n")
        return bytes(line)

    def kill(self) -> None:
        groups.kill([self.leader])
        with self._lock:
            self._collect_errors(0)
            for stream in filter(None, [self._input, self._output, self._errors]):
                stream.close()

    def close_input(self) -> None:
        with self._lock:
            self._input.close()

    def wait_for_exit(self, deadline: Deadline) -> None:
        def poll(pause: float) -> bool:
            if self.is_alive:
                wait_for(min(pause, _EXIT_PAUSE))
            return not self.is_alive

        deadline.wait(poll)

    def kill_for(self, cause: str) -> str:
        """Kill the child, and return the cause with the end of its standard error."""
        self.kill()
        if self._log:
            return f"{cause}; its standard error is in {self._log.name}"
        errors = printable(" ".join(self._last_errors.decode(errors="replace").split()))
        return cause + f"; its standard error ended: {errors}" * bool(errors)

    def death(self) -> ProcessDied:
        """The error for a child that has exited or closed a pipe. What is left of it is killed."""
        self.wait_for_exit(Deadline(_EXIT_SECONDS))
        if (code := self.leader.returncode) is None:
            cause = "it closed its input or its output"
        elif code < 0:
            cause = f"it was ended by signal {-code} ({signal.strsignal(-code)})"
        else:
            cause = f"it exited with code {code}"
        return ProcessDied(self.kill_for(cause))

    def _write(self, data: bytes | memoryview) -> memoryview | None:
        """Write what fits, and return the rest, if there is any."""
        try:
            with self._lock:
                count = self._input.write(data) or 0
        except (OSError, ValueError):  # The pipe is broken, or closed.
            raise self.death() from None
        return memoryview(data)[count:] if count < len(data) else None

    def _read_until(self, has_enough: Callable[[], bool], deadline: Deadline) -> None:
        def poll(pause: float) -> bool:
            self._unread += self._receive(pause)
            return has_enough()

        if not (self._unread and has_enough()) and not deadline.wait(poll):
            raise Timeout(deadline.seconds)

    def _receive(self, pause: float) -> bytes:
        """A child that has exited may have left its pipes open in a process that it started."""
        has_exited = not wait_for(pause, [self._output_number]) and not self.is_alive
        try:
            with self._lock:
                self._collect_errors(_ERRORS_ON_DISK)
                chunk = self._output.read(CHUNK)
        except (OSError, ValueError):  # The pipe is broken, or closed.
            chunk = b""
        if chunk == b"" or (chunk is None and has_exited):
            raise self.death()
        return chunk or b""

    def _collect_errors(self, most: int) -> None:
        """If the file of standard error has more bytes than this, keep its end and empty it."""
        file = self._errors
        if file and not (file.closed or self._log) and (size := file.seek(0, os.SEEK_END)) > most:
            file.seek(max(size - _ERRORS_KEPT, 0))
            self._last_errors = (self._last_errors + file.read(_ERRORS_KEPT))[-_ERRORS_KEPT:]
            file.truncate(file.seek(0))


def kill_all(processes: Iterable[Process]) -> None:
    """This is much quicker than killing them one by one."""
    listed = list(processes)
    groups.kill(each.leader for each in listed)
    for each in listed:
        each.kill()


def close_all(processes: Iterable[Process]) -> None:
    """Close their input, give them a moment to exit, and then kill what is left."""
    listed, deadline = list(processes), Deadline(_EXIT_SECONDS)
    # Once a process has exited, nothing shows which processes it had started.
    descendants = groups.descendants_of([each.leader.pid for each in listed if each.is_alive])
    try:
        for each in listed:
            each.close_input()
        for each in listed:
            each.wait_for_exit(deadline)
    finally:
        kill_all(listed)
        groups.kill_each(descendants)
