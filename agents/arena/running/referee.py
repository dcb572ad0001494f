"""Asking an entrant for moves, so that its faults cost it a game and nothing more."""

import multiprocessing
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numba.core import event

from agents.arena.running.child import Child
from agents.players.loading import load
from agents.players.partners import Team, team_of
from osprey_env.core.agent import Agent, checked_codes, choose_codes, warning_of
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import code_of
from osprey_env.core.players import Players, remembers
from osprey_env.support.errors import IllegalMove, OspreyError, one_line


class Fault(NamedTuple):
    kind: str  # "raised", "illegal" or "timeout".
    message: str


class Answers(NamedTuple):
    codes: np.ndarray  # For each view, a legal move or FORFEIT.
    faults: dict[int, Fault]  # By view.


class Referee:
    """Asks one entrant, in this process. `games` tells apart the games that views are of."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._players = agent, Players()
        self.remembers = remembers(agent)

    def ask(self, views: Views, seeds: np.ndarray, games: np.ndarray) -> Answers:
        if hasattr(self._agent, "act_batch") and not self.remembers:
            codes = _attempt(checked_codes, self._agent, views, seeds)
            if not isinstance(codes, Fault):
                return Answers(codes, {})
        return _judged(views, self.one_by_one(views, seeds, games))

    def one_by_one(
        self, views: Views, seeds: np.ndarray, games: np.ndarray
    ) -> Iterator[int | Fault]:
        def ask(view: View, seed: int, game: int) -> int:
            if hasattr(self._agent, "act_batch") and not self.remembers:
                return choose_codes(self._agent, Views.of([view]), np.array([seed])).item()
            player = self._players.of(self._agent, game, view)
            return code_of(player.act(view, np.random.default_rng(seed)))

        turns = zip(views, seeds.tolist(), games.tolist(), strict=True)
        return (_attempt(ask, *turn) for turn in turns)

    def end_game(self, game: int, views: list[View]) -> None:
        """`views` has one for each seat, and each player gets its own."""
        with warning_of("an entrant's end_game failed"):
            self._players.end(game, views.__getitem__)

    def close(self) -> None:
        pass


class TimedReferee(Referee):
    """Asks for one move at a time, in a process that is killed and replaced when time is up.

    That process is a fork where the system has them, so the agent need not be pickled. A fork
    has none of its parent's threads, so `py:` code, given as `source`, is loaded again in it.
    """

    def __init__(self, agent: Agent, source: str | None, seconds: float) -> None:
        super().__init__(agent)
        self._sent, self._seconds = to_send(agent, source), seconds
        self._child: Child | None = None

    def ask(self, views: Views, seeds: np.ndarray, games: np.ndarray) -> Answers:
        answers: list[int | Fault] = []
        while len(answers) < len(views):
            try:
                pipe = self._pipe()
                pipe.send(("ask", [each[len(answers) :] for each in (views, seeds, games)]))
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
        return _judged(views, answers)

    def end_game(self, game: int, views: list[View]) -> None:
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
        message = _READY
        while message in (_READY, _COMPILING):
            if not pipe.poll(None if message == _COMPILING else self._seconds):
                raise TimeoutError
            message = pipe.recv()
        return message


def to_send(agent: Any, source: str | None) -> Any:
    """Another process loads `py:` code for itself, since it may hold what cannot be sent."""
    if isinstance(agent, Team):
        return _SentTeam([*map(to_send, agent.members, agent.sources)], agent.sources)
    return source if source and source.startswith("py:") else agent


def received(sent: Any) -> Agent:
    if isinstance(sent, _SentTeam):
        return team_of([*map(received, sent.members)], sent.sources)
    return load(sent) if isinstance(sent, str) else sent


class _SentTeam(NamedTuple):
    members: list[Any]
    sources: tuple[str | None, ...]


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


def _answer_in_child(pipe: Connection, given: Agent | str | bytes) -> None:
    referee = Referee(received(cloudpickle.loads(given) if isinstance(given, bytes) else given))
    event.register("numba:compiler_lock", _CompilerWatch(pipe))
    pipe.send(_READY)
    while True:
        task, arguments = pipe.recv()
        answers: Iterable[Any] = [None]
        if task == "ask":
            answers = referee.one_by_one(*arguments)
        else:
            referee.end_game(*arguments)
        for answer in answers:
            sys.stdout.flush()
            pipe.send(answer)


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
