"""Timing the entrants' moves."""

import time

import numpy as np

from agents.players.wrappers.wrapper import Wrapper
from agents.processes.deadline import seconds_loading
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.dispatcher import ask_each
from osprey_env.core.players.player import GameNumbers, Player


class _Timed(Wrapper):
    """A player that times every view that it is asked about."""

    def __init__(self, inner: Player, totals: np.ndarray) -> None:
        super().__init__(inner)
        self._totals = totals

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        start = _clock()
        answers = self.inner.choose(views, seeds, games)
        self._totals += len(views), _clock() - start
        return answers


class Stopwatch(Wrapper):
    """A player that adds its number of choices, and the seconds that they took, to `totals`."""

    inner: _Timed

    def __init__(self, inner: Player, totals: np.ndarray) -> None:
        super().__init__(_Timed(inner, totals))

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        """Forced turns are asked apart, unless that would split a person's own batch."""
        timed, untimed = self.inner, self.inner.inner
        if self.traits.takes_batches and self.traits.runs_user_code:
            return timed.choose(views, seeds, games)
        is_forced = np.diff(views.legal_moves().offsets) <= 1
        return ask_each([timed, untimed], views, is_forced.astype(int), seeds, games)


def _clock() -> float:
    """It stands still while a child starts or compiles."""
    return time.perf_counter() - seconds_loading.get()
