"""Who plays each seat: the agent itself, or the player that it made for that seat and game."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from osprey_env.core.agent import Agent, BatchAgent, blaming, checked_codes, choose_codes
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import code_of
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, brief


def remembers(agent: Agent) -> bool:
    return hasattr(agent, "new_game")


class Players:
    """The players of the games in play. Each is made when its seat first has to move."""

    def __init__(self) -> None:
        self._games: dict[Hashable, list[tuple[int, Agent, Agent]]] = {}  # Seat, agent and player.

    def of(self, agent: Any, game: Hashable, view: View) -> Agent:
        if not remembers(agent):
            return agent
        for seat, maker, player in self._games.get(game, ()):
            if seat == view.seat and maker is agent:
                return player
        player = _new_player(agent, view.rules, view.seat)
        self._games.setdefault(game, []).append((view.seat, agent, player))
        return player

    def codes(
        self, agent: Agent, games: Iterable[Hashable], views: Views, seeds: np.ndarray
    ) -> np.ndarray:
        """The agent's move in each view. `games` names the game that each one is of."""
        if not remembers(agent):
            return choose_codes(agent, views, seeds)
        turns = zip(games, views, map(np.random.default_rng, seeds.tolist()), strict=True)
        moves = (self.of(agent, game, view).act(view, rng) for game, view, rng in turns)
        return np.array([code_of(move) for move in moves], np.int64)

    def end(self, game: Hashable, view_of: Callable[[int], View]) -> None:
        """Show the game's players how it ended, or where it was left, and forget them."""
        for seat, _, player in self._games.pop(game, ()):
            if hasattr(player, "end_game"):
                player.end_game(view_of(seat))

    def end_at(self, game_at: Callable[[int], Game], where: np.ndarray) -> None:
        """`end` for these tables, whose numbers name their games."""
        for table in where.tolist():
            if table in self._games:
                self.end(table, game_at(table).view)


def fresh_codes(agent: Agent, views: Views, seeds: np.ndarray) -> np.ndarray:
    """The legal move in each view. An agent that remembers has a new player for each."""
    codes = Players().codes(agent, range(len(views)), views[:], seeds.copy())
    for _, refusal in views.refusals(codes):
        raise refusal
    return codes


def _new_player(agent: Any, rules: Rules, seat: int) -> Agent:
    player = agent.new_game(rules, seat)
    if not callable(getattr(player, "act", None)):
        raise OspreyError(f"new_game must return a player with act(view, rng), not {brief(player)}")
    return player


def blamed(agent: Agent, culprit: str) -> Any:
    """An agent that plays as this one does, and turns any fault of its into one line."""
    return (_BlamedMaker if remembers(agent) else _BlamedPlayer)(agent, culprit)


@dataclasses.dataclass
class _BlamedMaker:
    agent: Any
    culprit: str

    def new_game(self, rules: Rules, seat: int) -> Agent:
        with blaming(self.culprit):
            return _BlamedPlayer(_new_player(self.agent, rules, seat), self.culprit)


@dataclasses.dataclass
class _BlamedPlayer(BatchAgent):
    agent: Any
    culprit: str

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        with blaming(self.culprit):
            return checked_codes(self.agent, views, keys)

    def end_game(self, view: View) -> None:
        with blaming(self.culprit):
            if hasattr(self.agent, "end_game"):
                self.agent.end_game(view)
