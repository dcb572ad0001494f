"""Players that make a move one action at a time, as a policy does in an environment."""

import dataclasses
import itertools

import numpy as np

from agents.players.base.trained_player import TrainedPlayer
from osprey_env.core.batches.layout import Layout, Seen, read_places, refuse_place
from osprey_env.core.batches.views import NO_MOVE, Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers
from osprey_env.core.seeds import derive_keys
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import IllegalMove


class ActionPlayer(TrainedPlayer):
    """A player that is asked for an environment's actions until they settle a move."""

    layout = Layout()

    def actions(self, seen: Seen, seeds: np.ndarray) -> object:
        """An action for each row of the observations."""
        raise NotImplementedError

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        codes, pending = np.empty(len(views), np.int64), np.arange(len(views))
        views = self.fitted(views)
        layout = dataclasses.replace(self.layout, has_extended_encoding=views.has_extended_encoding)
        for step in itertools.count():
            if not len(pending):
                break
            pages = np.full(len(pending), step)
            chosen = self.actions(layout.observe(views, pages), derive_keys(seeds[pending], step))
            actions = whole_numbers("the policy's actions", chosen, len(pending))
            try:
                codes[pending], views = self._take(views, pages, actions)
            except IllegalMove as refusal:
                raise IllegalMove(f"the policy's {refusal}") from None
            pending = pending[codes[pending] == NO_MOVE]
        return Answers(codes, {})

    def _take(
        self, views: Views, pages: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, Views]:
        """Each move's code or NO_MOVE, and the views whose moves are not settled."""
        if not self.layout.has_pages:
            return views.name_cards(actions)
        codes = read_places(views, pages, actions)
        if FORFEIT in codes:
            row = codes.tolist().index(FORFEIT)
            raise IllegalMove(f"action for row {row}: {refuse_place(actions.item(row))}")
        return codes, views.take(np.flatnonzero(codes == NO_MOVE))
