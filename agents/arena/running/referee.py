"""Asking an entrant for moves, so that its faults cost it a game and nothing more."""

import functools

import numpy as np

from agents.arena.running.clock import Clock, Overtime
from osprey_env.core.agent import Agent, BatchAgent, choose_codes
from osprey_env.core.tables import FORFEIT
from osprey_env.core.views import Views
from osprey_env.support.errors import IllegalMove, one_line

FAULTS = ("raised", "illegal", "timeout")


class Referee:
    """One entrant's referee. `faults` maps each kind to its count, and `examples` to a message."""

    def __init__(self, agent: Agent, timeout: float | None) -> None:
        self._agent = agent
        self._clock = None if timeout is None else Clock(timeout)
        self.faults = dict.fromkeys(FAULTS, 0)
        self.examples: dict[str, str] = {}

    def ask(self, views: Views, seeds: np.ndarray) -> np.ndarray:
        """A legal move for each view as the engine's code, or FORFEIT."""
        if self._clock is None and hasattr(self._agent, "act_batch"):
            codes = self._attempt(views, seeds)
            if isinstance(codes, np.ndarray):
                return codes
        return np.array(
            [self._ask_one(views[i : i + 1], seeds[i : i + 1]) for i in range(len(views))]
        )

    def close(self) -> None:
        if self._clock:
            self._clock.stop()

    def _ask_one(self, view: Views, seed: np.ndarray) -> int:
        attempt = functools.partial(self._attempt, view, seed)
        answer = self._clock.run(attempt) if self._clock else attempt()
        if isinstance(answer, np.ndarray):
            return answer.item()
        kinds = {Overtime: "timeout", IllegalMove: "illegal"}
        kind = kinds.get(type(answer), "raised")
        self.faults[kind] += 1
        self.examples.setdefault(kind, one_line(answer, with_type=kind == "raised"))
        return FORFEIT

    def _attempt(self, views: Views, seeds: np.ndarray) -> np.ndarray | BaseException:
        # A person's code gets a copy, so that its moves are judged on what it cannot alter.
        given = views if isinstance(self._agent, BatchAgent) else views[:]
        try:
            codes = choose_codes(self._agent, given, seeds)
            views.check_codes(codes)
        except (Exception, SystemExit) as error:
            return error
        return codes
