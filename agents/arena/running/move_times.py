"""Timing the entrants' moves."""

import time

import numpy as np

from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player


class Stopwatch(Wrapper):
    """A player that adds its number of choices, and the seconds that they took, to `totals`."""

    def __init__(self, inner: Player, totals: np.ndarray) -> None:
        super().__init__(inner)
        self._totals = totals

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        start, answers = time.perf_counter(), self.inner.choose(views, seeds, games)
        seconds = time.perf_counter() - start
        self._totals += np.count_nonzero(np.diff(views.legal_moves().offsets) > 1), seconds
        return answers
