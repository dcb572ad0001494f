"""Wrappers that decide what the faults of a person's code cost."""

from collections.abc import Sequence

import numpy as np

from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Fault, attempt, blaming, warning_of
from osprey_env.core.players.player import GameNumbers, Player


class Refereed(Wrapper):
    """In a tournament, a fault forfeits one game and nothing more, so this player never raises."""

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        answers = attempt(self.inner.choose, views, seeds, games)
        if isinstance(answers, Fault):  # Asking about each view alone shows which ones fail.
            return Answers.judged(views, self.inner.one_by_one(views, seeds, games))
        return answers

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        with warning_of("an entrant's end_game failed"):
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
