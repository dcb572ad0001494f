"""Wrappers that decide what the faults of a person's code cost."""

import time
import warnings
from collections.abc import Sequence

import numpy as np

from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Fault, attempt, blaming, warning_of
from osprey_env.core.players.dispatcher import ask_about
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.support.errors import OspreyError

PAUSES = (0.25, 1.0, 2.0, 4.0, 8.0)  # After an outage, it waits this many seconds before each try.


class ForfeitOnError(Wrapper):
    """A player for tournaments, which never raises: a fault forfeits one game and no more."""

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

    def end_game(self, game: int, views: Sequence[View]) -> None:
        with warning_of(f"{self._name}'s end_game failed"):
            super().end_game(game, views)


class RetryOnOutage(Wrapper):
    """A player that is asked again after an outage. If the outage lasts, it raises."""

    def __init__(self, inner: Player, name: str) -> None:
        super().__init__(inner)
        self._name = name

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        answers, pauses = self.inner.choose(views, seeds, games), iter(PAUSES)
        while failed := {row: f for row, f in answers.faults.items() if f.kind == "outage"}:
            if (pause := next(pauses, None)) is None:
                news = f"{self._name} is still out of reach after {len(PAUSES) + 1} tries"
                raise OspreyError(f"{news}, so run this again later: {failed.popitem()[1].message}")
            time.sleep(pause)
            rows = np.array([*failed])
            again = ask_about(self.inner, rows, views, seeds, games)
            if sum(fault.kind == "outage" for fault in again.faults.values()) < len(rows):
                pauses = iter(PAUSES)
            faults = {row: fault for row, fault in answers.faults.items() if row not in failed}
            parts = [(np.arange(len(views)), answers._replace(faults=faults)), (rows, again)]
            answers = Answers.gathered(len(views), parts)
        return answers


class RaiseOnError(Wrapper):
    """A player for training, whose faults stop the run in one line that starts with `culprit`."""

    def __init__(self, inner: Player, culprit: str) -> None:
        super().__init__(inner)
        self._culprit = culprit

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        with blaming(self._culprit):
            return Answers(self.inner.choose(views, seeds, games).checked(), {})

    def end_game(self, game: int, views: Sequence[View]) -> None:
        with blaming(self._culprit):
            super().end_game(game, views)
