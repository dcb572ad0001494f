"""Asking the players of many games for their moves."""

import contextlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player, views_to_move
from osprey_env.core.seeds import draw_key


class Dispatcher:
    """The players of many games, each of which is asked once about all the views where it moves.

    It also tells them how games end. A mover is a place in `players`. Each dispatcher has `fresh`
    players, so the numbers of its games need to differ only from one another.
    """

    def __init__(self, players: Sequence[Player] = ()) -> None:
        self.players: list[Player] = []
        self._given: list[Player] = []
        self._memories: dict[int, list[Player]] = {}  # Each open game has those who follow it.
        self.seat(players)

    def seat(self, players: Sequence[Player]) -> None:
        """Replace the players. One that stays keeps its memory."""
        kept = dict(zip(map(id, self._given), self.players, strict=True))
        self.players = [kept.get(id(player)) or player.fresh() for player in players]
        self._given = list(players)

    @property
    def has_open_games(self) -> bool:
        """Whether some player, of today's or earlier ones, must still be told of a game's end."""
        return bool(self._memories)

    def is_seated(self, players: Sequence[Player]) -> bool:
        return [*map(id, players)] == [*map(id, self._given)]

    def ask(
        self, views: Views, movers: np.ndarray, seeds: np.ndarray, games: GameNumbers
    ) -> Answers:
        """The answer of each view's mover."""
        if games is not None:
            for mover, player in enumerate(self.players):
                if player.traits.memory:
                    self._note(player, games[movers == mover].tolist())
        return ask_each(self.players, views, movers, seeds, games)

    def act(self, mover: int, view: View, rng: np.random.Generator) -> Move:
        """One move, for a caller that has one game at a time. That game has the number 0."""
        player = self.players[mover]
        if player.traits.memory:
            self._note(player, [0])
        return player.choose_one(view, rng, 0)

    def answer(self, mover: int, view: View, rng: np.random.Generator) -> Answers:
        """Like `act`, for a player that makes notes. It gives the same move, or a fault."""
        one = np.zeros(1, np.int64)
        return self.ask(views_to_move(view), one + mover, one + draw_key(rng), one)

    def finish(self, games: Iterable[int], game_of: Callable[[int], Game]) -> None:
        """Show those who follow these games how each ended, or where it was left."""
        for number in games if self._memories else ():
            if players := self._memories.pop(number, None):
                game = game_of(number)
                views = [game.view(seat) for seat in range(game.rules.players)]
                finish_for_each(players, int(number), views)

    def close(self) -> None:
        for player in self.players:
            player.close()

    def _note(self, player: Player, games: Iterable[int]) -> None:
        for game in games:
            if player not in (known := self._memories.setdefault(game, [])):
                known.append(player)


def ask_each(
    players: Sequence[Player],
    views: Views,
    movers: np.ndarray,
    seeds: np.ndarray,
    games: GameNumbers,
) -> Answers:
    """Ask `players[movers[i]]` about view i, with one call to each player."""
    numbers = np.bincount(movers).nonzero()[0].tolist()
    if len(numbers) == 1:
        return players[numbers[0]].choose(views, seeds, games)
    parts = []
    for mover in numbers:
        rows = np.flatnonzero(movers == mover)
        parts.append((rows, ask_about(players[mover], rows, views, seeds, games)))
    return Answers.gathered(len(views), parts)


def ask_about(
    player: Player, rows: np.ndarray, views: Views, seeds: np.ndarray, games: GameNumbers
) -> Answers:
    """The player's answers to only these rows of the views."""
    return player.choose(views.take(rows), seeds[rows], None if games is None else games[rows])


def finish_for_each(players: Sequence[Player], game: int, views: Sequence[View]) -> None:
    """Tell all the players of a game's end even if one raises, so that none keeps its memory."""
    with contextlib.ExitStack() as stack:
        for player in reversed(players):
            stack.callback(player.end_game, game, views)
