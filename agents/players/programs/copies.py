"""The running copies of one program. Each has been told one set of rules."""

import os
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.util import Finalize
from typing import NamedTuple

from agents.players.programs.pipe import EXIT_SECONDS, Pipe
from osprey_env.core.one_game.json_text import rules_as_json
from osprey_env.core.players.answers import Failure, note_text
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import brief

PROTOCOL = 1
START_SECONDS = 60.0
_LONGEST_NAME = 100


class EndedEarly(UserWarning):
    """A program has ended while nothing was asked of it, so no game is lost."""


class Identity(NamedTuple):
    name: str
    version: str | None

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class Copies:
    """Threads may `take` copies at the same time. They end when this object is closed or dropped.

    A pickle or a fork of this object starts copies of its own.
    """

    def __init__(self, words: Sequence[str], identity: Identity | None = None) -> None:
        self.words, self.identity = words, identity
        self._is_closed = False
        self._forget_copies()

    def __reduce__(self) -> tuple[type["Copies"], tuple[object, ...]]:
        return Copies, (self.words, self.identity)

    def successor(self) -> "Copies":
        """New copies for another caller, which take over those that have never been asked."""
        heir = Copies(self.words, self.identity)
        with self._guard():
            for pipe, rules in self._unasked.items():
                self._idle[rules].remove(pipe)
                self._running.remove(pipe)
                heir._running.add(pipe)
                heir._admit(pipe, rules)
            self._unasked.clear()
        return heir

    def start(self, rules: Rules, count: int) -> None:
        """Have this many copies waiting. They start together, so that none slows another's move."""
        with self._guard():
            missing = count - len(self._idle.get(rules, ()))
        if missing <= 0:
            return
        launched: list[Pipe] = []
        with ThreadPoolExecutor(missing) as threads:
            try:
                launched.extend(self._launch() for _ in range(missing))
                list(threads.map(self._greet, launched, [rules] * missing))
            except BaseException:
                for pipe in launched:
                    pipe.kill()
                raise
        with self._guard():
            for pipe in launched:
                self._admit(pipe, rules)

    def take(self, rules: Rules, preferred: Sequence[Pipe]) -> Pipe:
        """An idle copy, which is one of `preferred` if possible; or else a new one."""
        while True:
            with self._guard():
                if not (idle := self._idle.get(rules)):
                    break
                pipe = next((each for each in preferred if each in idle), idle[-1])
                idle.remove(pipe)
                self._unasked.pop(pipe, None)
            if pipe.is_open:
                return pipe
            news = f"{self.identity} ended between two questions, and is started again"
            cause = pipe.last_words()
            self.give_back(pipe, rules)
            warnings.warn(f"{news}: {cause}", EndedEarly, stacklevel=1)
        try:
            self._greet(pipe := self._launch(), rules)
        except Failure as failure:
            raise Failure(f"it could not start: {failure}", failure.kind) from None
        return pipe

    def give_back(self, pipe: Pipe, rules: Rules) -> None:
        if not (is_open := pipe.is_open):
            pipe.kill()
        with self._guard():
            if is_open:
                self._idle.setdefault(rules, []).append(pipe)
            else:
                self._running.discard(pipe)

    def close(self) -> None:
        with self._guard():
            self._is_closed = True
            self._idle.clear()
            self._unasked.clear()
        _close_all(self._running)

    def _launch(self) -> Pipe:
        with self._guard():
            if self._is_closed:
                raise Failure("it has been closed", "crashed")
            self._running.add(pipe := Pipe(self.words))
        return pipe

    def _greet(self, pipe: Pipe, rules: Rules) -> None:
        hello = f'{{"type":"hello","protocol":{PROTOCOL},"rules":{rules_as_json(rules)}}}'
        reply = pipe.ask(hello, START_SECONDS)
        if reply.get("type") != "ready":
            cause = f'it answered "hello" with {brief(reply)}, which lacks the type "ready"'
            raise pipe.failure("malformed", cause)
        name, version = (
            "" if reply.get(key) is None else note_text(str(reply[key])[:_LONGEST_NAME])
            for key in ("name", "version")
        )
        identity = Identity(name or note_text(os.path.basename(self.words[0])), version or None)
        self.identity = self.identity or identity
        if identity != self.identity:
            cause = f"it is now {brief(str(identity))}, but was {brief(str(self.identity))}"
            raise pipe.failure("malformed", cause)

    def _admit(self, pipe: Pipe, rules: Rules) -> None:
        self._idle.setdefault(rules, []).append(pipe)
        self._unasked[pipe] = rules

    def _guard(self) -> "threading.Lock":
        """The lock on the copies. In a fork they are the parent's, so they are first forgotten."""
        if self._owner != os.getpid():
            self._forget_copies()
        return self._lock

    def _forget_copies(self) -> None:
        self._owner, self._lock = os.getpid(), threading.Lock()
        self._running: set[Pipe] = set()
        self._idle: dict[Rules, list[Pipe]] = {}
        self._unasked: dict[Pipe, Rules] = {}
        Finalize(self, _close_all, [self._running], exitpriority=0)


def _close_all(running: set[Pipe]) -> None:
    """Close the programs' input, give them a moment to exit, and then kill what is left."""
    pipes, deadline = list(running), time.monotonic() + EXIT_SECONDS
    running.clear()
    try:
        for pipe in pipes:
            pipe.close_input()
        for pipe in pipes:
            pipe.wait(max(deadline - time.monotonic(), 0))
    finally:
        for pipe in pipes:
            pipe.kill()
