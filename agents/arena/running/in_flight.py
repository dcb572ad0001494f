"""Keeping many questions in flight, for entrants that spend their time waiting."""

import collections
import contextlib
import functools
import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar, TypeVarTuple

import numpy as np

from agents.players.programs.program import Program
from agents.players.wrappers.wrapper import Wrapper
from agents.processes.loop import Loop, run_for_future
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.game_loop import Questions
from osprey_env.core.one_game.game import Game, View
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import Player

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")
_Turn = tuple[View, int, int]  # A view comes with its seed and its game.
_LONGEST_WAIT = 0.1  # After this many seconds without an answer, the caller gets on with its work.


class Threads:
    """A thread pool that Python does not wait for at exit, in case a call is stuck."""

    def __init__(self, most: int) -> None:
        self._most, self._count, self._is_closed = most, 0, False
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(
        self, function: Callable[[*_Arguments], _Result], *arguments: *_Arguments
    ) -> Future[_Result]:
        future = Future[_Result]()
        self._calls.put(functools.partial(run_for_future, future, function, *arguments))
        if self._count < self._most and not self._idle.acquire(blocking=False):
            self._count += 1
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def close(self) -> None:
        """Drop the calls that have not begun."""
        self._is_closed = True
        for _ in range(self._count):
            self._calls.put(None)

    def _work(self) -> None:
        while (call := self._calls.get()) and not self._is_closed:
            call()
            self._idle.release()


def _executor_for(player: Player, concurrency: int) -> Loop | Threads:
    """A program waits only on its pipes, so one loop can serve all its copies."""
    inner = player
    while isinstance(inner, Wrapper):
        inner = inner.inner
    others = [member for member in inner.members if not isinstance(member, Program)]
    if all(each.traits.cost == "quick" and not each.traits.runs_user_code for each in others):
        return Loop(concurrency)
    return Threads(1 if player.traits.takes_batches else concurrency)


class InFlight:
    """The questions that entrants are answering in the background. Built-in ones answer at once.

    An entrant that takes batches is asked once it has `concurrency` questions, or once no more can
    come. Any other is asked that many single questions at a time.
    """

    def __init__(self, dispatcher: Dispatcher, concurrency: int) -> None:
        self._dispatcher, self._concurrency = dispatcher, concurrency
        traits = [player.traits for player in dispatcher.players]
        self._waits = np.array([each.runs_user_code for each in traits])
        self._executors = [_executor_for(player, concurrency) for player in dispatcher.players]
        self._end_threads, self._endings = Threads(concurrency), collections.deque[Future[None]]()
        # Each entrant that takes batches gathers its next one here.
        self._batches = {at: list[_Turn]() for at, each in enumerate(traits) if each.takes_batches}
        # Each call that is in flight has its games here.
        self._asked: dict[Future[Answers], np.ndarray] = {}
        self._answered: queue.SimpleQueue[Future[Answers]] = queue.SimpleQueue()

    def exchange(self, questions: Questions) -> tuple[np.ndarray, Answers]:
        """Take more questions. Return the games that have an answer by now, and those answers."""
        views, movers, seeds, games = questions
        waits, parts = self._waits[movers], []
        for row in np.flatnonzero(waits).tolist():
            mover, turn = movers.item(row), (views[row], seeds.item(row), games.item(row))
            if mover in self._batches:
                self._batches[mover].append(turn)
            else:
                self._ask(mover, [turn])
        if len(rows := np.flatnonzero(~waits)):
            answers = self._dispatcher.ask(views.take(rows), movers[rows], seeds[rows], games[rows])
            parts.append((games[rows], answers))
        else:
            self._send_batches()
        with contextlib.suppress(queue.Empty):
            while True:
                call = self._answered.get(block=not parts, timeout=_LONGEST_WAIT)
                parts.append((self._asked.pop(call), call.result()))
        answered = np.concatenate([games[:0], *(part for part, _ in parts)])
        rows_of = np.split(np.arange(len(answered)), np.cumsum([len(part) for part, _ in parts]))
        by_rows = zip(rows_of, (answers for _, answers in parts), strict=False)
        return answered, Answers.gathered(len(answered), by_rows)

    def finish(self, games: Iterable[int], game_of: Callable[[int], Game]) -> None:
        """Like `Dispatcher.finish`, but it does not wait. `drain` does."""
        for number in games:
            ended = {number: game_of(number)}
            self._endings.append(
                self._end_threads.submit(self._dispatcher.finish, [number], ended.pop)
            )
        while self._endings and self._endings[0].done():
            self._endings.popleft().result()

    def drain(self) -> None:
        while self._endings:
            self._endings.popleft().result()

    def close(self) -> None:
        for executor in (*self._executors, self._end_threads):
            executor.close()

    def _send_batches(self) -> None:
        for mover in sorted(self._batches, key=lambda each: -len(self._batches[each])):
            turns = self._batches[mover]
            if len(turns) >= self._concurrency or (turns and not self._asked):
                self._ask(mover, turns)
                turns.clear()

    def _ask(self, mover: int, turns: list[_Turn]) -> None:
        views, seeds, games = zip(*turns, strict=True)
        numbers, movers = np.array(games), np.full(len(turns), mover)
        question = Views.of(views), movers, np.array(seeds), numbers
        call = self._executors[mover].submit(self._dispatcher.ask, *question)
        self._asked[call] = numbers
        call.add_done_callback(self._answered.put)
