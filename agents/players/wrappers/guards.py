"""Wrappers that decide what the faults of a person's code cost."""

import warnings
from collections.abc import Sequence

import numpy as np

from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Fault, attempt, blaming, warning_of
from osprey_env.core.players.dispatcher import ask_about
from osprey_env.core.players.player import GameNumbers, Player


class Refereed(Wrapper):
    """In a tournament, a fault forfeits one game and nothing more, so this player never raises."""

    def __init__(self, inner: Player, name: str = "an entrant") -> None:
        super().__init__(inner)
        self._name, self._has_reported = name, False

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        """A batch that fails as a whole is halved, until the views that fail stand alone."""
        answers = attempt(self.inner.choose, views, seeds, games)
        if not isinstance(answers, Fault):
            return answers
        if len(views) == 1:
            return Answers.judged(views, [answers])
        if not self._has_reported:
            self._has_reported = True
            news = f"{self._name} failed on a batch of {len(views):,} views, so it is asked again"
            warnings.warn(f"{news} in halves: {answers.message}", stacklevel=1)
        halves = np.array_split(np.arange(len(views)), 2)
        parts = [(rows, ask_about(self, rows, views, seeds, games)) for rows in halves]
        return Answers.gathered(len(views), parts)

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        with warning_of(f"{self._name}'s end_game failed"):
            super().finish_game(game, views)


class Blamed(Wrapper):
    """In training, any fault stops the run, with one line that starts with `culprit`."""

    def __init__(self, inner: Player, culprit: str) -> None:
        super().__init__(inner)
        self._culprit = culprit

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        with blaming(self._culprit):
            return Answers(self.inner.choose(views, seeds, games).checked(), {})

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        with blaming(self._culprit):
            super().finish_game(game, views)
