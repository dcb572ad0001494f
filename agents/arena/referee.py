"""Asking an entrant for moves, so that its faults cost it a game and nothing more."""

import ctypes
import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from osprey_env.agent import Agent, BatchAgent, choose_codes
from osprey_env.engine import batch
from osprey_env.engine.batch import ALL_FINE, FORFEIT
from osprey_env.errors import IllegalMove, one_line
from osprey_env.game import Game
from osprey_env.moves import refuse_move
from osprey_env.view import Views, copy_states

FAULTS = ("raised", "illegal", "timeout")


class _Overtime(BaseException):
    """Not an `Exception`, so that an agent's own handlers let it through."""


class Referee:
    """One entrant's referee. `faults` maps each kind to its count, and `examples` to a message."""

    def __init__(self, agent: Agent, timeout: float | None) -> None:
        self._agent = agent
        self._clock = None if timeout is None else _Clock(timeout)
        self.faults = dict.fromkeys(FAULTS, 0)
        self.examples: dict[str, str] = {}
        if timeout is not None and isinstance(agent, BatchAgent):
            # Compiling is not thinking.
            self._try(lambda: agent.act(Game(seed=0).view(), np.random.default_rng(0)))

    def ask(self, views: Views, seeds: np.ndarray) -> np.ndarray:
        """A legal move for each view as the engine's code, or FORFEIT."""
        if self._clock is None and hasattr(self._agent, "act_batch"):
            codes = self._try(lambda: self._legal_codes(views, seeds))
            if isinstance(codes, np.ndarray):
                return codes
        return np.array(
            [self._ask_one(views[i : i + 1], seeds[i : i + 1]) for i in range(len(views))]
        )

    def close(self) -> None:
        if self._clock:
            self._clock.stop()

    def _ask_one(self, view: Views, seed: np.ndarray) -> int:
        def ask() -> Any:
            return self._try(lambda: self._legal_codes(view, seed))

        answer = self._clock.run(ask) if self._clock else ask()
        if isinstance(answer, np.ndarray):
            return answer.item()
        kinds = {_Overtime: "timeout", IllegalMove: "illegal"}
        kind = kinds.get(type(answer), "raised")
        self.faults[kind] += 1
        self.examples.setdefault(kind, one_line(answer, with_type=kind == "raised"))
        return FORFEIT

    def _legal_codes(self, views: Views, seeds: np.ndarray) -> np.ndarray:
        is_trusted = isinstance(self._agent, BatchAgent)
        codes = choose_codes(
            self._agent, views if is_trusted else Views(copy_states(views._states)), seeds
        )
        index = batch.first_illegal_move(views._states, np.arange(len(views)), codes)
        if index != ALL_FINE:
            raise refuse_move(views._states[index : index + 1], int(codes[index]))
        return codes

    @staticmethod
    def _try(work: Callable[[], Any]) -> Any:
        try:
            return work()
        except (Exception, SystemExit) as error:
            return error


class _Clock:
    """Runs work on a thread of its own, which it interrupts and abandons when time is up."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._start()

    def run(self, work: Callable[[], Any]) -> Any:
        self._jobs.put(work)
        try:
            return self._answers.get(timeout=self._seconds)
        except queue.Empty:
            thread = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Overtime))
            self.stop()
            self._start()
            return _Overtime(f"no move within {self._seconds:g} s")

    def stop(self) -> None:
        self._jobs.put(None)

    def _start(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=_serve, args=(self._jobs, self._answers), daemon=True
        )
        self._thread.start()


def _serve(jobs: queue.SimpleQueue, answers: queue.SimpleQueue) -> None:
    try:
        while work := jobs.get():
            answers.put(work())
    except _Overtime:
        pass
