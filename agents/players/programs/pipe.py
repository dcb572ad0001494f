"""Lines of JSON to and from one running copy of a program, each within a time limit."""

import contextlib
import errno
import json
import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from typing import IO, cast

from agents.players.programs.process_group import ProcessGroup, start_process
from osprey_env.core.players.answers import Failure, FaultKind
from osprey_env.support.checks import Unchecked
from osprey_env.support.errors import brief, printable

MAX_LINE = 1_000_000  # A program's line may have this many bytes.
_ERRORS_KEPT = 400  # A fault quotes this many of the last bytes of standard error.
EXIT_SECONDS = 1.0  # A program has this long to exit, once it has closed its output or lost input.
_TICK = 0.1  # The watchdog looks at the program at least this often, in seconds.


class Pipe:
    """After a `Failure` the program has been killed, so nothing more is ever read from it.

    Reads and writes block. A watchdog thread ends the wait by killing the program.
    """

    def __init__(self, words: Sequence[str]) -> None:
        try:
            self._process = start_process(words, stderr=subprocess.PIPE)
        except OSError as error:
            advice = "; lower --concurrency, or raise ulimit -n" * (error.errno == errno.EMFILE)
            raise Failure(f"{error.strerror or error}{advice}", "crashed") from None
        self._group = ProcessGroup(self._process.pid)
        self._input = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)
        self._in_use, self._clock = threading.Lock(), threading.Lock()
        self._deadline, self._tick, self._is_late = math.inf, _TICK, False
        self._errors, self._has_ended = b"", threading.Event()
        self._error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self._error_reader.start()
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not (self._is_late or self._has_ended.is_set())

    def ask(self, message: str, seconds: float | None) -> dict[str, Unchecked]:
        """Send a message, and return the object on the next line that is not blank."""
        line = self._exchange(message, seconds, has_reply=True)
        if len(line) > MAX_LINE:
            raise self.failure("malformed", f"it sent a line of over {MAX_LINE:,} bytes")
        if not line.endswith(b"\n"):
            if self._is_late:
                raise self.failure("timeout", f"no answer within {seconds:g} s")
            raise self.failure("crashed", self._how_it_ended())
        try:
            reply = json.loads(line.decode(errors="replace").removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            text = brief(line.strip().decode(errors="replace"))
            raise self.failure("malformed", f"it sent {text}, which is not a JSON object")
        return reply

    def tell(self, message: str, seconds: float | None) -> None:
        """Send a message that has no reply. If that fails, the pipe is no longer open."""
        self._exchange(message, seconds, has_reply=False)

    def failure(self, kind: FaultKind, cause: str) -> Failure:
        """Kill the program, and return an error with the end of its standard error."""
        self.kill()
        self._error_reader.join(EXIT_SECONDS)
        errors = printable(" ".join(self._errors.decode(errors="replace").split()))
        return Failure(cause + f"; its standard error ended: {errors}" * bool(errors), kind)

    def last_words(self) -> Failure:
        """The error for a program that has ended while nothing was asked of it."""
        cause = "it stopped reading its input" if self._is_late else self._how_it_ended()
        return self.failure("crashed", cause)

    def close_input(self) -> None:
        """Ask the program to exit. One that is in the middle of an answer is killed instead."""
        if self._in_use.locked():
            self.kill()
        with contextlib.suppress(OSError):
            self._input.close()

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def kill(self) -> None:
        self._group.kill()
        self._process.wait()
        self._has_ended.set()
        if self._in_use.acquire(timeout=EXIT_SECONDS):
            for stream in (self._input, self._output):
                with contextlib.suppress(OSError):
                    stream.close()
            self._in_use.release()

    def _exchange(self, message: str, seconds: float | None, *, has_reply: bool) -> bytes:
        """Return the line of the reply, which lacks its end if the program has died."""
        question, line = f"{message}\n".encode(), b""
        with self._in_use:
            if seconds is not None:
                self._deadline, self._tick = time.monotonic() + seconds, min(seconds, _TICK)
            try:
                self._input.write(question)
                self._input.flush()
                while has_reply and (line := self._output.readline(MAX_LINE + 1)).isspace():
                    pass
            except (OSError, ValueError):  # The pipe is broken, or closed.
                line = b""
            with self._clock:
                self._deadline = math.inf
        return line

    def _how_it_ended(self) -> str:
        try:
            code = self._process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "it closed its input or its output"
        if code < 0:
            return f"it was ended by signal {-code} ({signal.strsignal(-code)})"
        return f"it exited with code {code}"

    def _watch(self) -> None:
        """Kill the group when time is up, or when its leader has exited and left it the pipes."""
        while self._process.poll() is None and not self._is_late:
            pause = max(min(self._deadline - time.monotonic(), self._tick), 0.001)
            wakes_at = time.monotonic() + pause
            time.sleep(pause)
            with self._clock:
                now = time.monotonic()
                # If the whole machine has stalled, the program has had no time to answer.
                self._deadline += now - wakes_at if now - wakes_at > _TICK / 2 else 0
                self._is_late = now >= self._deadline
        self._has_ended.set()
        self._group.kill()

    def _read_errors(self) -> None:
        with cast(IO[bytes], self._process.stderr) as stream:
            while chunk := os.read(stream.fileno(), 2**16):
                self._errors = (self._errors + chunk)[-_ERRORS_KEPT:]
