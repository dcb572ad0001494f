"""Games against the league, of which a learner sees only its own seats' choices."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import numpy as np

from agents.training.config import TrainConfig
from agents.training.league.members import League
from agents.training.league.opposition import PRESENT_SELF, LeagueOpposition
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import NO_MOVE, Views
from osprey_env.core.many_games.tables import Outcomes, Tables
from osprey_env.core.seeds import MAX_KEY, seed_for
from osprey_env.envs.learner_games import LearnerGames
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError
from osprey_env.support.threads import USABLE_CORES

_MAX_THREADS = 8
# Replacing finished games together costs less, so this share of the tables may wait for it.
_IDLE_SHARE = 1 / 8


@dataclasses.dataclass(frozen=True, eq=False)
class Turns:
    """The tables at which the learner is to choose, its seat at each, and their legal moves.

    It unpacks into those three. It also has the `views`, and `full_state()` for a critic.
    """

    tables: np.ndarray
    seats: np.ndarray
    moves: MoveBatch
    views: Views
    full_state: Callable[[], np.ndarray]

    def __iter__(self) -> Iterator[np.ndarray | MoveBatch]:
        return iter((self.tables, self.seats, self.moves))


class LeagueGames(LearnerGames):
    """A batch of games against the league, in which the learner chooses whole moves.

    Call `turns`, and then `step` with a move for each. Turns without a choice are skipped. The
    learner holds every seat if its opponent is its present self, and else the seats of one side.
    """

    opposition: LeagueOpposition

    def __init__(self, config: TrainConfig, league: League, seed: int, workers: int = 1) -> None:
        all_rules = config.all_rules()
        # An agent that remembers is promised every turn of its seat.
        skips = not any(member.player.traits.memory == "turns" for member in league.members)
        tables = Tables(
            all_rules, config.tables, seed, reward=config.reward, autoreset=False, skip_forced=skips
        )
        super().__init__(tables, LeagueOpposition(config, league))
        # With the network on a GPU, the cores are free to make features.
        spare_cores = max(USABLE_CORES // workers, 1)
        self._threads = 1 if config.device == "cpu" else min(spare_cores, _MAX_THREADS)
        self._rng = np.random.default_rng(seed_for(seed, "league"))
        # The rewards have this shape, with a row for each table and a column for each seat.
        self.shape = config.tables, max(rules.players for rules in all_rules)
        self._turns: Turns | None = None
        self._is_live, self.next_deck = np.ones(config.tables, bool), config.tables
        self.restart(self._everywhere)

    def turns(self) -> Turns:
        tables, seats, views = self.waiting()
        tables, moves = tables.copy(), views.legal_moves(self._threads)
        full_state = functools.partial(self._full_state, tables)
        self._turns = Turns(tables, seats, moves, views, full_state)
        return self._turns

    def step(self, numbers: np.ndarray) -> Outcomes:
        """Make the move of that number at each of the last `turns`, and one at each other table.

        Rewards are by table and seat. A finished game is soon replaced.
        """
        if self._turns is None:
            raise OspreyError("call turns before each step")
        own_tables, moves = self._turns.tables, self._turns.moves
        numbers = whole_numbers("the moves' numbers", numbers, len(own_tables))
        rows = moves.offsets[:-1] + numbers
        if ((numbers < 0) | (rows >= moves.offsets[1:])).any():
            raise IllegalMove("a move's number is out of range")
        self._turns = None
        return self.play_trusted(moves.codes[rows])

    # The built-in learners list the moves themselves, and use these two in place of those above.

    def waiting(self) -> tuple[np.ndarray, np.ndarray, Views]:
        """The tables at which the learner is to choose, with its seat and its view at each."""
        seats = self.tables.seats
        is_own = (self.opponent_at == PRESENT_SELF) | (seats % self._sides == self.seats)
        own = self._own = (is_own & self._is_live).nonzero()[0]
        self._others = (self._is_live > is_own).nonzero()[0]
        return own, (own_seats := seats[own]), self.tables.views_of(own, own_seats)

    def play_trusted(self, codes: np.ndarray) -> Outcomes:
        """Like `step`, given a move's code for each `waiting` table. None is checked."""
        self._codes.fill(NO_MOVE)
        self._codes[self._own] = codes
        if len(self._others):
            self.opposition.seat_members()
            rewards, finished = self._ask_and_step(self._others)
        else:
            rewards, finished = self.tables.play_trusted(self._codes)
        self._is_live &= ~finished
        rewards = self.opposition.shaped(rewards, self._lead_values)
        if np.count_nonzero(~self._is_live) > _IDLE_SHARE * len(finished):
            ended = np.flatnonzero(~self._is_live)
            edges = self.edges(self.scores)[ended]
            self.opposition.league.record_results(self.opponent_at[ended], edges)
            self.restart(ended)
            self._is_live[ended] = True
        return Outcomes(rewards, finished)

    def _full_state(self, tables: np.ndarray) -> np.ndarray:
        if self._turns is None or self._turns.tables is not tables:
            raise OspreyError("call full_state before the step that follows its turns")
        return self.tables.full_state()[self._own]

    def _lead_values(self) -> np.ndarray:
        count, seats = self.shape
        return np.stack([self.tables.lead_values(np.full(count, each)) for each in range(seats)]).T

    def _draw_seating(self, where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The learner's seat is the first of its side, and so has the side's number."""
        for_opponents, for_sides = self._rng.random((2, len(where)))
        self.opposition.update_odds()
        seats = (for_sides * self._sides[where]).astype(np.int64)
        return seats, self.opposition.draw(for_opponents)

    def _seeds(self, where: np.ndarray) -> np.ndarray:
        return self._rng.bit_generator.random_raw(len(where)).view(np.int64) & MAX_KEY
