"""Many games between a learner and its opposition, for the vector environments and for training."""

import numpy as np

from osprey_env.core.batches.views import NO_MOVE
from osprey_env.core.many_games.game_loop import GameLoop
from osprey_env.core.many_games.learner_steps import LEARNER_ROWS, OPPONENTS, SEATS
from osprey_env.core.many_games.tables import Outcomes, Tables
from osprey_env.core.players.answers import Answers
from osprey_env.envs.opponents import Opposition


class LearnerGames(GameLoop):
    """Tables that each have a learner's seat and a drawn opponent, and take the decks in order.

    A subclass makes the learner's moves, and the loop makes the opposition's.
    """

    tables: Tables

    def __init__(self, tables: Tables, opposition: Opposition) -> None:
        super().__init__(tables, opposition.dispatcher)
        self.opposition, self.next_deck = opposition, 0
        self._learners = np.zeros((LEARNER_ROWS, len(tables)), np.int64)
        self._everywhere, self._sides = np.arange(len(tables)), tables.by_table("sides")
        # A subclass may put the learner's moves here, to be made in the opposition's next step.
        self._codes = np.full(len(tables), NO_MOVE)

    def __len__(self) -> int:
        return len(self.tables)

    @property
    def seats(self) -> np.ndarray:
        return self._learners[SEATS]

    @property
    def opponent_at(self) -> np.ndarray:
        """The place of each table's opponent among the players."""
        return self._learners[OPPONENTS]

    @property
    def scores(self) -> np.ndarray:
        """Each learner's score, which is its share of the win, or 0 if its game is not over."""
        return self.tables.scores[self._everywhere, self.seats % self._sides]

    def edges(self, scores: np.ndarray) -> np.ndarray:
        """Each learner's score, minus an equal share."""
        return scores - 1 / self._sides

    def replace_opposition(self, opposition: Opposition) -> None:
        self.opposition, self.dispatcher = opposition, opposition.dispatcher

    def restart(self, where: np.ndarray) -> None:
        """Start new games on the next decks, and draw the learner's seat and its opponent."""
        self.report_ends(where)
        self.tables.restart(where, self.next_deck + np.arange(len(where)))
        self.next_deck += len(where)
        self.seats[where], self.opponent_at[where] = self._draw_seating(where)

    def _draw_seating(self, where: np.ndarray) -> tuple[np.ndarray | int, np.ndarray]:
        """The learner's seat in each new game, and the place of its opponent among the players."""
        raise NotImplementedError

    def _movers(self, where: np.ndarray, seats: np.ndarray) -> np.ndarray:
        movers = self.opponent_at[where]
        if self.opposition.partner is not None:
            movers[(seats - self.seats[where]) % self._sides[where] == 0] = self.opposition.partner
        return movers

    def _step(self, where: np.ndarray, answers: Answers) -> Outcomes:
        codes = self._codes.copy()
        codes[where] = answers.checked()
        return self.tables.play_trusted(codes)
