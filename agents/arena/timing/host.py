"""A process that holds one player, whose calls can be given up when they are late."""

import contextlib
import itertools
import math
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent import futures
from typing import IO, cast

from agents.arena.running.child import ONE_THREAD
from agents.arena.running.sending import Sent
from agents.arena.timing.guest import Guest
from agents.players.programs.process_group import ProcessGroup, start_process
from osprey_env.core.players.answers import Failure, Fault
from osprey_env.support.checks import Unchecked

_GUEST = "from agents.arena.timing.guest import main; main()"
_MOST_COMPILING = 600  # The clock stops for at most this many seconds of compiling in one call.
_PING_SECONDS = 1.0


class Disturbed(Failure):
    """The process died or froze while it took several calls, so this one may not be to blame."""


class Host:
    """Any thread may call. A late call goes on for `patience` seconds, and its answer is dropped.

    If it has not ended by then, the host takes no new calls, and is killed when the others end.
    """

    def __init__(
        self, pid: int, calls: IO[bytes], replies: IO[bytes], reap: Callable[[], object]
    ) -> None:
        self.patience, self.is_retired, self.was_cut_off = 0.0, False, False
        self.turns_shown: dict[int, int] = {}  # It has been asked this often in each open game.
        self._group, self._calls, self._reap = ProcessGroup(pid), calls, reap
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self._numbers, self._callers, self._is_dead = itertools.count(), 0, False
        self._pending: dict[int, futures.Future[Unchecked]] = {}
        self._pauses = 0.0, math.inf  # The clock has stopped for so long, and again since then.
        self._reader = threading.Thread(target=self._read, args=[replies], daemon=True)
        self._reader.start()

    @classmethod
    def spawned(cls) -> "Host":
        """A new Python process. It does not run the main script, so that needs no guard."""
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
        process = start_process([sys.executable, "-P", "-c", _GUEST], environment=environment)
        calls, replies = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        return cls(process.pid, calls, replies, process.wait)

    @classmethod
    def forked(cls, player: Sent) -> "Host":
        (calls_in, calls_out), (replies_in, replies_out) = os.pipe(), os.pipe()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        if pid := os.fork():
            os.close(calls_in)
            os.close(replies_out)
            calls, replies = os.fdopen(calls_out, "wb"), os.fdopen(replies_in, "rb")
            return cls(pid, calls, replies, lambda: os.waitpid(pid, 0))
        try:
            os.setsid()
            os.close(calls_out)
            os.close(replies_in)
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # A progress bar had them.
            if "torch" in sys.modules:
                sys.modules["torch"].set_num_threads(1)
            Guest(os.fdopen(replies_out, "wb"), player).serve(os.fdopen(calls_in, "rb"))
        finally:
            os._exit(1)

    def call(
        self, method: str, *arguments: object, seconds: float | None = None, in_thread: bool = False
    ) -> Unchecked:
        """Call a method of the guest's player. Whatever goes wrong is raised as a `Failure`."""
        with self._lock:
            self._callers += 1
        try:
            reply = self._send(method, arguments, in_thread)
            if not self._arrives(reply, seconds):
                raise self._given_up(reply, f"no answer within {seconds:g} s", in_thread)
        finally:
            with self._lock:
                self._callers -= 1
            if self.is_retired:
                self.retire()
        if reply.exception():
            raise (Disturbed if in_thread else Failure)("its process died")
        result, warned = reply.result()
        for message in warned:
            warnings.warn(message, stacklevel=1)
        if isinstance(result, Fault):
            raise Failure(result.message, result.kind)
        return result

    def retire(self) -> None:
        """Take no more calls, and end once those that are open have ended."""
        self.is_retired = True
        if not self._callers:
            self.kill()

    def kill(self) -> None:
        self.is_retired = True
        self._group.kill()
        self._reader.join(_PING_SECONDS)

    def _given_up(self, reply: futures.Future[Unchecked], cause: str, in_thread: bool) -> Failure:
        if not self._arrives(reply, self.patience):
            self.is_retired = self.was_cut_off = True
            if in_thread and not self._arrives(self._send("describe", (), False), _PING_SECONDS):
                self.kill()
        return (Disturbed if in_thread and self._is_dead else Failure)(cause, "timeout")

    def _send(
        self, method: str, arguments: tuple[object, ...], in_thread: bool
    ) -> futures.Future[Unchecked]:
        reply, number = futures.Future[Unchecked](), next(self._numbers)
        with self._lock:
            if self._is_dead:
                reply.set_exception(EOFError())
                return reply
            self._pending[number] = reply
        call = pickle.dumps((number, method, arguments, in_thread))
        # If the process has died, the reader finds that out too, and ends the wait.
        with self._sending, contextlib.suppress(OSError, ValueError):
            self._calls.write(call)
            self._calls.flush()
        return reply

    def _arrives(self, reply: futures.Future[Unchecked], seconds: float | None) -> bool:
        """Wait for a reply. Time in which the guest compiles does not count."""
        start, paused_before = time.monotonic(), self._paused()
        left = seconds
        while not futures.wait([reply], left).done:
            assert seconds is not None
            paused = min(self._paused() - paused_before, _MOST_COMPILING)
            if (left := start + seconds + paused - time.monotonic()) <= 0:
                return False
            left = max(left, 0.001)
        return True

    def _paused(self) -> float:
        total, since = self._pauses
        return total + max(time.monotonic() - since, 0)

    def _read(self, replies: IO[bytes]) -> None:
        with replies, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                number, result, warned = pickle.load(replies)
                if number is None:
                    self._pauses = self._paused(), time.monotonic() if result else math.inf
                else:
                    self._pending.pop(number).set_result((result, warned))
        self._group.kill()
        self._reap()
        with self._sending, contextlib.suppress(OSError):
            self._calls.close()
        with self._lock:
            self.is_retired = self._is_dead = True
        for reply in self._pending.values():
            reply.set_exception(EOFError())
