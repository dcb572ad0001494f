"""Timing the entrants' moves."""

import time

import numpy as np

from agents.players.wrappers.wrapper import Wrapper
from agents.processes.deadline import seconds_loading
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player


class Stopwatch(Wrapper):
    """A player that adds its number of choices, and the seconds that they took, to `totals`."""

    def __init__(self, inner: Player, totals: np.ndarray) -> None:
        super().__init__(inner)
        self._totals = totals

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        """Forced turns are asked apart, unless that would split a person's own batch."""
        if self.traits.takes_batches and self.traits.runs_user_code:
            return self._timed(views, seeds, games)
        has_choice, parts = np.diff(views.legal_moves().offsets) > 1, []
        for wanted, ask in ((has_choice, self._timed), (~has_choice, self.inner.choose)):
            if len(rows := np.flatnonzero(wanted)):
                own_games = None if games is None else games[rows]
                parts.append((rows, ask(views.take(rows), seeds[rows], own_games)))
        return Answers.gathered(len(views), parts)

    def _timed(self, views: Views, seeds: np.ndarray, games: GameNumbers) -> Answers:
        start = _clock()
        answers = self.inner.choose(views, seeds, games)
        self._totals += len(views), _clock() - start
        return answers


def _clock() -> float:
    """It stands still while a child starts or compiles."""
    return time.perf_counter() - seconds_loading.get()
