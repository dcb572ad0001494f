"""Games against the league, of which a learner sees only its own seats' choices."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import numpy as np

from agents.training.config import TrainConfig
from agents.training.league.opposition import PRESENT_SELF, LeagueOpposition
from agents.training.league.roster import League
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import NO_MOVE, Views
from osprey_env.core.many_games.tables import Outcomes, Tables
from osprey_env.core.seeds import MAX_KEY, seed_for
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


class LeagueGames:
    """Call `turns`, and then `step` with a move for each. Turns without a choice are skipped.

    Each game draws an opponent. The learner holds every seat if that is its present self, and else
    the seats of one side.
    """

    def __init__(self, config: TrainConfig, league: League, seed: int, workers: int = 1) -> None:
        self._rules, self._opposition = config.all_rules(), LeagueOpposition(config, league)
        # An agent that remembers is promised every turn of its seat.
        skips = not any(member.player.traits.remembers for member in league.members)
        self._tables = Tables(
            self._rules,
            config.tables,
            seed,
            reward=config.reward,
            autoreset=False,
            skip_forced=skips,
        )
        # With the network on a GPU, the cores are free to make features.
        spare_cores = max(USABLE_CORES // workers, 1)
        self._threads = 1 if config.device == "cpu" else min(spare_cores, _MAX_THREADS)
        self._rng = np.random.default_rng(seed_for(seed, "league"))
        self._sides = self._tables.by_table("sides")
        self._opponents, self._own_sides = np.zeros((2, config.tables), np.int64)
        # The rewards have this shape, with a row for each table and a column for each seat.
        self.shape = config.tables, max(rules.players for rules in self._rules)
        self._turns: Turns | None = None
        self._no_moves = np.full(config.tables, NO_MOVE)
        self._is_live, self._next_deck = np.ones(config.tables, bool), config.tables
        self._restart(np.arange(config.tables))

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
        seats = self._tables.seats
        is_own = (self._opponents == PRESENT_SELF) | (seats % self._sides == self._own_sides)
        own = self._own = (is_own & self._is_live).nonzero()[0]
        self._others, self._seats = (self._is_live > is_own).nonzero()[0], seats
        return own, (own_seats := seats[own]), self._tables.views_of(own, own_seats)

    def play_trusted(self, codes: np.ndarray) -> Outcomes:
        """Like `step`, given a move's code for each `waiting` table. None is checked."""
        moves = self._no_moves.copy()
        moves[self._own], moves[self._others] = codes, self._league_moves(self._others)
        rewards, finished = self._tables.play_trusted(moves)
        self._is_live &= ~finished
        rewards = self._opposition.shaped(rewards, self._lead_values)
        if np.count_nonzero(~self._is_live) > _IDLE_SHARE * len(finished):
            self._finish(np.flatnonzero(~self._is_live))
        return Outcomes(rewards, finished)

    def _full_state(self, tables: np.ndarray) -> np.ndarray:
        if self._turns is None or self._turns.tables is not tables:
            raise OspreyError("call full_state before the step that follows its turns")
        return self._tables.full_state()[self._own]

    def _lead_values(self) -> np.ndarray:
        count, seats = self.shape
        return np.stack([self._tables.lead_values(np.full(count, each)) for each in range(seats)]).T

    def _league_moves(self, tables: np.ndarray) -> np.ndarray:
        if not len(tables):
            return tables
        self._opposition.follow_league()
        views = self._tables.views_of(tables, self._seats[tables])
        seeds = self._rng.bit_generator.random_raw(len(tables)).view(np.int64) & MAX_KEY
        dispatcher = self._opposition.dispatcher
        return dispatcher.ask(views, self._opponents[tables], seeds, tables).checked()

    def _finish(self, tables: np.ndarray) -> None:
        scores = self._tables.scores[tables, self._own_sides[tables]]
        self._opposition.league.note(self._opponents[tables], scores - 1 / self._sides[tables])
        self._opposition.dispatcher.finish(tables, self._tables.game)
        self._restart(tables)

    def _restart(self, tables: np.ndarray) -> None:
        self._tables.restart(tables, self._next_deck + np.arange(len(tables)))
        self._is_live[tables], self._next_deck = True, self._next_deck + len(tables)
        uniforms = self._rng.random((2, len(tables)))
        self._opposition.renew_odds()
        self._opponents[tables] = self._opposition.draw(uniforms[0])
        self._own_sides[tables] = uniforms[1] * self._sides[tables]
