"""Asking an entrant for moves, so that its faults cost it a game and nothing more."""

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numba.core import event

from agents.arena.running.child import Child
from osprey_env.core.agent import Agent, checked_codes, choose_codes
from osprey_env.core.game import View
from osprey_env.core.move import code_of
from osprey_env.core.tables import FORFEIT
from osprey_env.core.views import Views
from osprey_env.support.errors import IllegalMove, OspreyError, one_line


class Fault(NamedTuple):
    kind: str  # "raised", "illegal" or "timeout".
    message: str


class Answers(NamedTuple):
    codes: np.ndarray  # For each view, a legal move or FORFEIT.
    faults: dict[int, Fault]  # By view.


class Referee:
    """Asks one entrant, in this process."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def ask(self, views: Views, seeds: np.ndarray) -> Answers:
        if hasattr(self._agent, "act_batch"):
            codes = _attempt(checked_codes, self._agent, views, seeds)
            if not isinstance(codes, Fault):
                return Answers(codes, {})
        return _judged(views, _one_by_one(self._agent, views, seeds))

    def close(self) -> None:
        pass


class TimedReferee(Referee):
    """Asks for one move at a time, in a process that is killed and replaced when time is up.

    That process is a fork where the system has them, so the agent need not be pickled.
    """

    def __init__(self, agent: Agent, seconds: float) -> None:
        super().__init__(agent)
        self._seconds = seconds
        self._child: Child | None = None

    def ask(self, views: Views, seeds: np.ndarray) -> Answers:
        answers: list[int | Fault] = []
        while len(answers) < len(views):
            try:
                pipe = self._pipe()
                pipe.send((views[len(answers) :], seeds[len(answers) :]))
                while len(answers) < len(views):
                    answers.append(self._answer(pipe))
            except TimeoutError:
                answers.append(Fault("timeout", f"no move within {self._seconds:g} s"))
                self.close()
            except (EOFError, ConnectionError):
                answers.append(Fault("raised", "its process died"))
                self.close()
        return _judged(views, answers)

    def close(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None

    def _pipe(self) -> Connection:
        if self._child is None:
            if "fork" in multiprocessing.get_all_start_methods():
                self._child = Child("fork", _answer_in_child, self._agent)
            else:
                self._child = Child("spawn", _answer_in_child, packed(self._agent))
            self._child.pipe.recv()
        return self._child.pipe

    def _answer(self, pipe: Connection) -> int | Fault:
        """The clock stops while Numba compiles, and then starts again."""
        message = _READY
        while message in (_READY, _COMPILING):
            if not pipe.poll(None if message == _COMPILING else self._seconds):
                raise TimeoutError
            message = pipe.recv()
        return message


def packed(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise OspreyError(f"an entrant cannot be sent to a worker: {one_line(error)}") from None


_READY: Any = "ready"
_COMPILING = "compiling"


class _CompilerWatch(event.Listener):
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._depth = pipe, 0

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self._pipe.send(_COMPILING)

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._pipe.send(_READY)


def _answer_in_child(pipe: Connection, given: Agent | bytes) -> None:
    agent = cloudpickle.loads(given) if isinstance(given, bytes) else given
    event.register("numba:compiler_lock", _CompilerWatch(pipe))
    pipe.send(_READY)
    while True:
        for answer in _one_by_one(agent, *pipe.recv()):
            sys.stdout.flush()
            pipe.send(answer)


def _one_by_one(agent: Agent, views: Views, seeds: np.ndarray) -> Iterator[int | Fault]:
    def ask(view: View, seed: int) -> int:
        if hasattr(agent, "act_batch"):
            return choose_codes(agent, Views.of([view]), np.array([seed])).item()
        return code_of(agent.act(view, np.random.default_rng(seed)))

    return (_attempt(ask, *pair) for pair in zip(views, seeds.tolist(), strict=True))


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """What the function returns, or the `Fault` that it raises."""
    try:
        return function(*arguments)
    except KeyboardInterrupt:
        raise
    except IllegalMove as refusal:
        return Fault("illegal", one_line(refusal))
    except BaseException as error:
        return Fault("raised", one_line(error, with_type=True))


def _judged(views: Views, answers: Iterable[int | Fault]) -> Answers:
    listed = list(answers)
    faults = {row: each for row, each in enumerate(listed) if isinstance(each, Fault)}
    codes = np.array([FORFEIT if row in faults else each for row, each in enumerate(listed)])
    for row, refusal in views.refusals(codes):
        codes[row], faults[row] = FORFEIT, Fault("illegal", one_line(refusal))
    return Answers(codes, faults)
