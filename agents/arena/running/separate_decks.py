"""Keeping the seatings of one deck out of each other's batches."""

import numpy as np

from agents.arena.planning.plan import Plan
from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.dispatcher import ask_each
from osprey_env.core.players.player import GameNumbers, Player


class SeparateDecks(Wrapper):
    """A player that never gets two games of one deck in a call, since they show hidden cards."""

    def __init__(self, inner: Player, plan: Plan) -> None:
        super().__init__(inner)
        self._plan = plan

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        decks = None if games is None else self._plan.seatings(games)[0]
        if decks is None or (decks[1:] > decks[:-1]).all():
            return self.inner.choose(views, seeds, games)
        calls = repeats_in(decks)
        return ask_each([self.inner] * (calls.max() + 1), views, calls, seeds, games)


def repeats_in(decks: np.ndarray) -> np.ndarray:
    """For each item, how many equal ones come before it."""
    order, places = np.argsort(decks, kind="stable"), np.arange(len(decks))
    is_first = np.diff(decks[order], prepend=-1) > 0
    repeats = np.empty_like(places)
    repeats[order] = places - np.maximum.accumulate(places * is_first)
    return repeats
