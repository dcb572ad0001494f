"""An object in a process of its own, so that a call to it can be given up when it is late."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from agents.processes.client import PING, Client
from agents.processes.deadline import loading
from agents.processes.process import ProcessDied
from agents.processes.server import Call


class RemoteObject:
    """The object that `build` makes in a child, which is replaced if it dies or is stuck.

    A new child is first given the calls of `setup`. Calls that depend on one another form a
    session, and a child that has missed some of a session's recorded calls is given those again.
    A copy or a pickle of this object starts children of its own.
    """

    def __init__(self, build: Callable[[], object], setup: Sequence[Call] = ()) -> None:
        self._build, self.setup = build, setup
        self._starting, self._alone = threading.Lock(), threading.Lock()
        self._clients: dict[bool, Client] = {}  # The key says whether it takes one call at a time.
        self._running: weakref.WeakSet[Client] = weakref.WeakSet()  # Retired ones are here too.
        self._sessions: dict[int, list[Call]] = {}
        self.is_closed = False
        weakref.finalize(self, _kill_all, self._running, os.getpid())

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return RemoteObject, (self._build, self.setup)

    def call(
        self,
        call: Call,
        seconds: float | None = None,
        session: int | None = None,
        *,
        in_thread: bool = False,
    ) -> Any:
        """Return the call's result, or raise a `Failure`.

        Calls `in_thread` share the child. If it dies, each is made again in one that has no other.
        """
        try:
            return self._call(self._client(is_alone=False), call, seconds, session, in_thread)
        except ProcessDied:
            if not in_thread:
                raise
        with self._alone:
            return self._call(self._client(is_alone=True), call, seconds, session, False)

    def record(self, session: int, call: Call) -> None:
        self._sessions.setdefault(session, []).append(call)

    def forget(self, session: int) -> None:
        self._sessions.pop(session, None)
        for client in list(self._clients.values()):
            client.calls_seen.pop(session, None)

    def close(self) -> None:
        with self._starting:
            self.is_closed = True
        _kill_all(self._running, os.getpid())

    def _call(
        self,
        client: Client,
        call: Call,
        seconds: float | None,
        session: int | None,
        in_thread: bool,
    ) -> Any:
        if session is not None:
            earlier = self._sessions.get(session, [])
            for missed in earlier[client.calls_seen.get(session, 0) :]:
                client.call(missed, seconds, in_thread)
            client.calls_seen[session] = len(earlier) + 1
        return client.call(call, seconds, in_thread)

    def _client(self, *, is_alone: bool) -> Client:
        with self._starting:
            if self.is_closed:
                raise ProcessDied("it has been closed")
            if is_alone not in self._clients or self._clients[is_alone].is_retired:
                self._clients[is_alone] = self._launch()
            return self._clients[is_alone]

    @loading()
    def _launch(self) -> Client:
        start = time.monotonic()
        self._running.add(client := Client(self._build))
        try:
            for call in [PING, *self.setup]:
                client.call(call)
        except BaseException:
            client.kill()
            raise
        # Waiting for a late call is worth as long as it would take to start again.
        client.grace_seconds = time.monotonic() - start
        return client


def _kill_all(clients: weakref.WeakSet[Client], owner: int) -> None:
    """A fork leaves its parent's children alone."""
    for client in list(clients) if owner == os.getpid() else ():
        client.kill()
