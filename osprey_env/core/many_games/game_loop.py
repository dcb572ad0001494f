"""The loop that asks players for their moves at many tables, and makes those moves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.base_tables import BaseTables, Outcomes
from osprey_env.core.one_game.game import Game
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.dispatcher import Dispatcher


class Questions(NamedTuple):
    """A batch of positions to move in, as the arguments of `Dispatcher.ask`."""

    views: Views
    movers: np.ndarray
    seeds: np.ndarray
    games: np.ndarray


class GameLoop:
    """The ask-and-step loop of playouts, vector environments, training and tournaments.

    A subclass says who moves, and with which seeds. Stored results depend on those seeds, so
    each subclass must keep its own way of making them. `where` is always an array of tables.
    """

    first_game = 0  # Players know the game at table i by the number `first_game + i`.

    def __init__(self, tables: BaseTables, dispatcher: Dispatcher) -> None:
        self.tables, self.dispatcher = tables, dispatcher

    def run(self) -> Iterator[Outcomes]:
        """Ask and step until no table is left to ask about, and yield each step's outcomes."""
        while (where := self._next_tables()) is not None:
            yield self._ask_and_step(where)

    def report_ends(self, where: np.ndarray) -> None:
        """Show the players that follow these games how each ended, or where it was left."""
        self.dispatcher.finish(where + self.first_game, self.game)

    def game(self, number: int) -> Game:
        return self.tables.game(number - self.first_game)

    def _ask_and_step(self, where: np.ndarray) -> Outcomes:
        views = self.tables.views_of(where)
        movers, seeds = self._movers(where, views.states["seat"]), self._seeds(where)
        questions = Questions(views, movers, seeds, where + self.first_game)
        answered, answers = self._ask(where, questions)
        return self._step(answered, answers)

    def _next_tables(self) -> np.ndarray | None:
        """The tables to ask about next, or None to end the loop."""
        where = np.flatnonzero(~self.tables.is_over)
        return where if len(where) else None

    def _movers(self, where: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """For each of these seats to move, its player's place in the dispatcher."""
        raise NotImplementedError

    def _seeds(self, where: np.ndarray) -> np.ndarray:
        """The seed of each table's move. It is called once for each step."""
        raise NotImplementedError

    def _ask(self, where: np.ndarray, questions: Questions) -> tuple[np.ndarray, Answers]:
        """Return the tables that have an answer by now, and those answers."""
        return where, self.dispatcher.ask(*questions)

    def _step(self, where: np.ndarray, answers: Answers) -> Outcomes:
        """Make the moves. By default nobody forfeits, so a player's fault is raised."""
        return self.tables.play_codes(where, answers.checked())
