"""Games against the league, of which a learner sees only its own seats' choices."""

import os
from typing import NamedTuple

import numpy as np

from agents.players.compiled import CompiledAgents
from agents.training.config import TrainConfig
from agents.training.league import REWARD_SCALES, League, Member
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.many_games.tables import Outcomes, Tables
from osprey_env.core.players import Players, remembers
from osprey_env.core.seeds import MAX_KEY, seed_for
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError

_MAX_THREADS = 8
_IDLE_SHARE = 1 / 8  # Of the tables. Finished games are replaced together, which costs less.


class Turns(NamedTuple):
    """The tables at which the learner is to choose, its seat at each, and their legal moves."""

    tables: np.ndarray
    seats: np.ndarray
    moves: MoveBatch


class LeagueGames:
    """Call `turns`, and then `step` with a move for each. Turns without a choice are skipped.

    Each game draws an opponent. The learner holds every seat if that is its present self, and else
    the seats of one side.
    """

    def __init__(self, config: TrainConfig, league: League, seed: int, workers: int = 1) -> None:
        self._rules, self._league, self._reward = config.all_rules(), league, config.reward
        # An agent that remembers is promised every turn of its seat.
        skips = not any(remembers(member.agent) for member in league.members)
        self._tables = Tables(
            self._rules,
            config.tables,
            seed,
            reward=config.reward,
            autoreset=False,
            skip_forced=skips,
        )
        # With the network on a GPU, the cores are free to make features.
        spare_cores = max((os.cpu_count() or 1) // workers, 1)
        self._threads = 1 if config.device == "cpu" else min(spare_cores, _MAX_THREADS)
        self._rng, self._players = np.random.default_rng(seed_for(seed, "league")), Players()
        self._sides = self._tables.by_table("sides")
        self._opponents, self._own_sides = np.zeros((2, config.tables), np.int64)
        self.shape = config.tables, max(rules.players for rules in self._rules)  # Of rewards.
        self._is_shaped = config.reward == "win" and any(r.most_rounds > 1 for r in self._rules)
        self._potentials = np.zeros(self.shape)
        self._members: list[Member] = []
        self._turns: Turns | None = None
        self._is_live, self._next_deck = np.ones(config.tables, bool), config.tables
        self._restart(np.arange(config.tables))

    def turns(self) -> Turns:
        seats = self._tables.seats
        is_own = (self._opponents == 0) | (seats % self._sides == self._own_sides)
        tables = (is_own & self._is_live).nonzero()[0]
        self._others, self._seats = (self._is_live > is_own).nonzero()[0], seats
        views = self._tables.views_of(tables, own_seats := seats[tables])
        self._turns = Turns(tables, own_seats, views.legal_moves(self._threads))
        return self._turns

    def step(self, numbers: np.ndarray) -> Outcomes:
        """Make the move of that number at each of the last `turns`, and one at each other table.

        Rewards are by table and seat. A finished game is soon replaced.
        """
        if self._turns is None:
            raise OspreyError("call turns before each step")
        own_tables, _, moves = self._turns
        numbers = whole_numbers("the moves' numbers", numbers, len(own_tables))
        rows = moves.offsets[:-1] + numbers
        if ((numbers < 0) | (rows >= moves.offsets[1:])).any():
            raise IllegalMove("a move's number is out of range")
        tables, self._turns = np.concatenate([own_tables, self._others]), None
        codes = np.concatenate([moves.codes[rows], self._league_moves(self._others)])
        rewards, finished = self._tables.play_codes(tables, codes)
        self._is_live &= ~finished
        if self._is_shaped:
            rewards += self._change_of_potentials()
        if np.count_nonzero(~self._is_live) > _IDLE_SHARE * len(finished):
            self._finish(np.flatnonzero(~self._is_live))
        return Outcomes(rewards * REWARD_SCALES[self._reward], finished)

    def _change_of_potentials(self) -> np.ndarray:
        """Potential-based shaping on the lead in points. Over a game it adds up to 0."""
        count, seats = self.shape
        leads = np.stack([self._tables.lead_values(np.full(count, each)) for each in range(seats)])
        before, self._potentials = self._potentials, leads.T
        return self._potentials - before

    def _league_moves(self, tables: np.ndarray) -> np.ndarray:
        if not len(tables):
            return tables
        if self._members != self._league.members:
            self._members = self._league.members.copy()
            self._compiled = CompiledAgents([each.agent for each in self._members], *self._rules)
        members = self._opponents[tables] - 1
        views = self._tables.views_of(tables, self._seats[tables])
        keys = self._rng.bit_generator.random_raw(len(tables)).view(np.int64) & MAX_KEY
        if self._compiled.can_play_all:
            return self._compiled.choose(views, members, keys)
        codes, is_compiled = np.empty(len(tables), np.int64), self._compiled.can_play[members]
        rows = np.flatnonzero(is_compiled)
        codes[rows] = self._compiled.choose(views.take(rows), members[rows], keys[rows])
        for member in set(members[~is_compiled].tolist()):
            agent, own = self._members[member].agent, np.flatnonzero(members == member)
            codes[own] = self._players.codes(agent, tables[own], views.take(own), keys[own])
        return codes

    def _finish(self, tables: np.ndarray) -> None:
        scores = self._tables.scores[tables, self._own_sides[tables]]
        self._league.note(self._opponents[tables], scores - 1 / self._sides[tables])
        self._players.end_at(self._tables.game, tables)
        self._restart(tables)

    def _restart(self, tables: np.ndarray) -> None:
        self._tables.restart(tables, self._next_deck + np.arange(len(tables)))
        self._is_live[tables], self._next_deck = True, self._next_deck + len(tables)
        bounds, lots = self._league.odds().cumsum(), self._rng.random((2, len(tables)))
        self._opponents[tables] = bounds.searchsorted(lots[0] * bounds[-1], side="right")
        self._own_sides[tables] = lots[1] * self._sides[tables]
