"""A time limit on each of a player's moves."""

import copy
import dataclasses
import multiprocessing
import sys
import threading
import warnings
from collections.abc import Iterable, Sequence
from multiprocessing.connection import Connection

import cloudpickle
import numpy as np
from numba.core import event

from agents.arena.running.child import Child
from agents.arena.running.sending import Sent, packed, received, to_send
from agents.players.wrappers.guards import Refereed
from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Fault
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.support.checks import Unchecked

_READY, _COMPILING = "ready", "compiling"


class Timed(Wrapper):
    """Asks for one move at a time, in a process that is killed and replaced when time is up.

    That process is a fork where the system has them, so the agent need not be pickled. A fork
    has none of its parent's threads, so `py:` code, given as `source`, is loaded again in it.
    """

    def __init__(self, inner: Player, source: str | None, seconds: float) -> None:
        super().__init__(inner)
        self.traits = dataclasses.replace(
            self.traits, is_quick=False, takes_batches=False, has_policy=False, unit=None
        )
        self._sent, self._seconds = to_send(inner, source), seconds
        self._child: Child | None = None

    def fresh(self) -> "Timed":
        twin = copy.copy(self)
        twin._child = None  # noqa: SLF001 (it is of this class)
        return twin

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        answers: list[int | Fault] = []
        while len(answers) < len(views):
            try:
                pipe = self._pipe()
                rest = slice(len(answers), None)
                pipe.send(
                    ("ask", (views[rest], seeds[rest], None if games is None else games[rest]))
                )
                while len(answers) < len(views):
                    answers.append(self._answer(pipe))
            except TimeoutError:
                answers.append(
                    Fault("timeout", f"no move within {self._seconds:g} s{self._advice()}")
                )
                self.close()
            except (EOFError, ConnectionError):
                answers.append(Fault("raised", "its process died"))
                self.close()
        return Answers.judged(views, answers)

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        try:
            if self._child:
                self._child.pipe.send(("end", (game, views)))
                self._answer(self._child.pipe)
        except (TimeoutError, EOFError, ConnectionError):
            warnings.warn("an entrant's end_game did not return in time", stacklevel=1)
            self.close()

    def close(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None

    def _advice(self) -> str:
        others = [each for each in threading.enumerate() if not each.daemon][1:]
        has_lost_threads = others and not isinstance(self._sent, str)
        return "; if it needs threads of its own, enter it as py: code" if has_lost_threads else ""

    def _pipe(self) -> Connection:
        if self._child is None:
            if "fork" in multiprocessing.get_all_start_methods():
                self._child = Child("fork", _answer_in_child, self._sent)
            else:
                self._child = Child("spawn", _answer_in_child, packed(self._sent))
            self._child.pipe.recv()
        return self._child.pipe

    def _answer(self, pipe: Connection) -> int | Fault:
        """The clock stops while Numba compiles, and then starts again."""
        message: Unchecked = _READY
        while message in (_READY, _COMPILING):
            if not pipe.poll(None if message == _COMPILING else self._seconds):
                raise TimeoutError
            message = pipe.recv()
        return message


class _CompilerWatch(event.Listener):
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._depth = pipe, 0

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._pipe.send(_COMPILING)

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._pipe.send(_READY)


def _answer_in_child(pipe: Connection, given: Sent | bytes) -> None:
    player = received(cloudpickle.loads(given) if isinstance(given, bytes) else given).fresh()
    event.register("numba:compiler_lock", _CompilerWatch(pipe))
    pipe.send(_READY)
    while True:
        task, arguments = pipe.recv()
        answers: Iterable[int | Fault | None] = [None]
        if task == "ask":
            answers = player.one_by_one(*arguments)
        else:
            Refereed(player).finish_game(*arguments)
        for answer in answers:
            sys.stdout.flush()
            # An exception may hold what cannot be pickled, so only its message is sent.
            pipe.send(answer._replace(error=None) if isinstance(answer, Fault) else answer)
