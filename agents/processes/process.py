"""A child process, with reads and writes that take a deadline."""

import errno
import io
import signal
import subprocess
import threading
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence

from agents.processes import groups
from agents.processes.deadline import Deadline, Timeout
from agents.processes.loop import Descriptors
from agents.processes.pipes import CHUNK, unblocked
from osprey_env.core.players.answers import Failure
from osprey_env.support.errors import printable

_EXIT_SECONDS = 1.0  # A child has this long to exit, once it has closed its output or lost input.
_ERRORS_KEPT = 400  # A fault quotes this many of the last bytes of standard error.
_EXIT_PAUSE = 0.002

started: "weakref.WeakSet[Process]" = weakref.WeakSet()


class ProcessDied(Failure):
    """A child has ended, or could not start."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "crashed")


class Process:
    """A child process that ends with its parent, even on kill -9. It needs no thread.

    One caller may read while another writes, and any thread may kill it. With `keeps_errors`, its
    standard error is not shown, and the end of it is quoted in each fault.
    """

    def __init__(
        self,
        words: Sequence[str],
        *,
        keeps_errors: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        try:
            leader = groups.start(words, subprocess.PIPE if keeps_errors else None, environment)
        except OSError as error:
            advice = "; lower --concurrency, or raise ulimit -n" * (error.errno == errno.EMFILE)
            raise ProcessDied(f"{error.strerror or error}{advice}") from None
        self.leader, self._lock = leader, threading.RLock()  # No stream is closed while in use.
        self._input, self._output = unblocked(leader.stdin), unblocked(leader.stdout)
        self._errors = unblocked(leader.stderr) if keeps_errors else None
        self._input_number, self._output_number = self._input.fileno(), self._output.fileno()
        self._error_numbers: list[int]
        self._watch_errors([self._errors.fileno()] if self._errors else [])
        self._unread = self._last_errors = b""
        started.add(self)

    @property
    def is_alive(self) -> bool:
        return groups.is_watched(self.leader) and self.leader.poll() is None

    def write(self, data: bytes, deadline: Deadline) -> None:
        if not (rest := self._write(data)):
            return

        def poll(pause: float) -> bool:
            nonlocal rest
            room = Descriptors(self._error_numbers, [self._input_number])
            if self._input_number not in self._wait(room, pause) and not self.is_alive:
                raise self.death()
            return not (rest := rest and self._write(rest))

        if not deadline.wait(poll):
            raise Timeout(deadline.seconds)

    def read(self, count: int, deadline: Deadline) -> bytes:
        """Exactly this many bytes."""
        chunks, missing = [self._unread], count - len(self._unread)

        def poll(pause: float) -> bool:
            nonlocal missing
            chunks.append(self._receive(pause))
            missing -= len(chunks[-1])
            return missing <= 0

        is_whole = missing <= 0 or deadline.wait(poll)
        self._unread = b"".join(chunks)
        if not is_whole:
            raise Timeout(deadline.seconds)
        data, self._unread = self._unread[:count], self._unread[count:]
        return data

    def read_line(self, limit: int, deadline: Deadline) -> bytes:
        """The next line that is not blank. One that is too long comes cut, above the limit."""

        def poll(pause: float) -> bool:
            self._unread = (self._unread + self._receive(pause)).lstrip()
            return b"\n" in self._unread or len(self._unread) > limit

        if b"\n" not in self._unread and not deadline.wait(poll):
            raise Timeout(deadline.seconds)
        line, _, rest = self._unread.partition(b"\n")
        self._unread = rest.lstrip()
        return line

    def kill(self) -> None:
        groups.kill([self.leader])
        with self._lock:
            self._error_numbers = []
            for stream in filter(None, [self._input, self._output, self._errors]):
                stream.close()

    def close_input(self) -> None:
        with self._lock:
            self._input.close()

    def wait_for_exit(self, deadline: Deadline) -> None:
        def poll(pause: float) -> bool:
            if self.is_alive:
                self._wait(Descriptors(self._error_numbers), min(pause, _EXIT_PAUSE))
            return not self.is_alive

        deadline.wait(poll)

    def kill_for(self, cause: str) -> str:
        """Kill the child, and return the cause with the end of its standard error."""
        groups.kill([self.leader])
        Deadline(_EXIT_SECONDS).wait(self._has_no_more_errors)
        self.kill()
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

    def _read(self, stream: io.RawIOBase) -> bytes | None:
        try:
            with self._lock:
                return stream.read(CHUNK)
        except (OSError, ValueError):
            return b""

    def _receive(self, pause: float) -> bytes:
        """A child that has exited may have left its pipes open in a process that it started."""
        is_ready = self._output_number in self._wait(self._readable, pause)
        if not is_ready and self.is_alive:
            return b""
        if not (chunk := self._read(self._output)) and (chunk is not None or not is_ready):
            raise self.death()
        return chunk or b""

    def _watch_errors(self, numbers: list[int]) -> None:
        self._error_numbers, self._readable = numbers, Descriptors([self._output_number, *numbers])

    def _wait(self, descriptors: Descriptors, pause: float) -> Collection[int]:
        """Standard error is read during every wait, so that it cannot hold the child up."""
        ready = descriptors.wait(pause)
        for number in self._error_numbers:
            if self._errors and number in ready:
                if chunk := self._read(self._errors):
                    self._last_errors = (self._last_errors + chunk)[-_ERRORS_KEPT:]
                elif chunk is not None:
                    self._watch_errors([])
        return ready

    def _has_no_more_errors(self, pause: float) -> bool:
        if self._error_numbers:
            self._wait(Descriptors(self._error_numbers), pause)
        return not self._error_numbers


def kill_all(processes: Iterable[Process]) -> None:
    """This is much quicker than killing them one by one."""
    listed = list(processes)
    groups.kill(each.leader for each in listed)
    for each in listed:
        each.kill()


def close_all(processes: Iterable[Process]) -> None:
    """Close their input, give them a moment to exit, and then kill what is left."""
    listed, deadline = list(processes), Deadline(_EXIT_SECONDS)
    try:
        for each in listed:
            each.close_input()
        for each in listed:
            each.wait_for_exit(deadline)
    finally:
        kill_all(listed)
