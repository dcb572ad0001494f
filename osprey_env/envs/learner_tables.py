"""Many games with one learner in each, for the vector environments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from osprey_env.core.agent import Agent, RandomAgent, choose_codes
from osprey_env.core.observation import ACTION_COUNT, Observation
from osprey_env.core.rules import Rules
from osprey_env.core.seeds import MAX_DECK_NUMBER, derive_keys, seed_for
from osprey_env.core.tables import FORFEIT, NO_ACTION, Outcomes, Tables
from osprey_env.envs.episodes import IllegalActions
from osprey_env.envs.opponents import seated
from osprey_env.support.checks import whole_number, whole_numbers
from osprey_env.support.errors import OspreyError

_PARTNER = -1


class Turns(NamedTuple):
    """What came of the learners' actions, up to their next decisions."""

    rewards: np.ndarray
    finished: np.ndarray
    forfeited: np.ndarray


class LearnerTables:
    """Plays every seat but the learner's, and credits the learner with all that it earns meanwhile.

    Each game draws its opponent from `opponents` by `odds`, and that agent takes all the opposing
    seats. Both may be changed between steps. With no `partner`, it takes the partners' seats too.
    """

    def __init__(
        self,
        rules: Rules | Sequence[Rules],
        count: int,
        opponent: Agent | str | None,
        partner: Agent | str | None,
        seat: int | None,
        reward: str,
        on_illegal: str,
    ) -> None:
        self.opponents = [RandomAgent() if opponent is None else seated("opponent", opponent)]
        self.odds = np.ones(1)
        self.partner = None if partner is None else seated("partner", partner)
        self._illegal_actions = IllegalActions(on_illegal)
        self._tables = Tables(rules, count, reward=reward, autoreset=False)
        self._players = self._tables.by_table("players")
        self._sides = self._tables.by_table("sides")
        self.has_partners = bool((self._sides < self._players).any())
        last_seat = int(self._players.min()) - 1
        self._seat = None if seat is None else whole_number("seat", seat, 0, last_seat)
        self._everywhere = np.arange(count)
        self.seats = np.zeros(count, np.int64)
        self.opponent_at = np.zeros(count, np.int64)
        self._has_started = False
        self.seed(None)

    def __len__(self) -> int:
        return len(self._tables)

    @property
    def is_over(self) -> np.ndarray:
        return self._tables.is_over

    @property
    def scores(self) -> np.ndarray:
        """Each learner's share of the win; 0 where the game is not over."""
        return self._tables.scores[self._everywhere, self.seats % self._sides]

    @property
    def par(self) -> np.ndarray:
        return 1 / self._sides

    @property
    def lead_values(self) -> np.ndarray:
        return self._tables.lead_values(self.seats)

    def seed(self, seed: int | None, first_deck: int = 0) -> None:
        """Games started from now on take this seed's decks in order, each of them once."""
        self._tables.reseed(seed)
        self._is_seeded = seed is not None
        self.next_deck = whole_number("first_deck", first_deck, 0, MAX_DECK_NUMBER)
        self._rng = np.random.default_rng(seed_for(seed, f"other seats from deck {first_deck}"))

    def restart(self, tables: np.ndarray | None = None) -> None:
        """Start new games, everywhere by default, and play up to the learners' first turns."""
        tables = self._everywhere if tables is None else tables
        if not self._is_seeded:  # So that copies of an environment differ.
            self.seed(None)
        self._tables.restart(tables, self.next_deck + np.arange(len(tables)))
        self.next_deck += len(tables)
        self._has_started = True
        seat = self._rng.integers(self._players[tables]) if self._seat is None else self._seat
        self.seats[tables] = seat
        bounds = np.cumsum(self.odds)
        lots = self._rng.random(len(tables)) * bounds[-1]
        self.opponent_at[tables] = bounds.searchsorted(lots, side="right")
        self._play_others(np.zeros(len(self)))

    def observe(self) -> Observation:
        observations, masks, _ = self._tables.observe(self.seats)
        return Observation(observations, masks)

    def step(self, actions: Any) -> Turns:
        """Name a card in each game that is not over. Finished games wait for `restart`."""
        actions = whole_numbers("actions", actions, len(self))
        if not self._has_started:
            raise OspreyError("call reset() first")
        tables, was_playing = self._tables, ~self.is_over
        is_legal = tables.allows(actions)
        forfeited, rewards = was_playing & ~is_legal, np.zeros(len(self))
        if forfeited.any():
            is_refused = forfeited & ((actions < 0) | (actions >= ACTION_COUNT))
            table = int((is_refused if is_refused.any() else forfeited).argmax())
            refusal = tables.refusal(table, int(actions[table]))
            if is_refused.any():
                raise refusal
            self._illegal_actions.judge(refusal)
            lost = np.flatnonzero(forfeited)
            rewards += self._learners_share(tables.play_codes(lost, np.full_like(lost, FORFEIT)))
        rewards += self._learners_share(tables.step(np.where(is_legal, actions, NO_ACTION)))
        self._play_others(rewards)
        return Turns(rewards, was_playing & self._tables.is_over, forfeited)

    def _play_others(self, rewards: np.ndarray) -> None:
        tables = self._tables
        while True:
            movers = tables.seats
            waiting = np.flatnonzero((movers != self.seats) & ~tables.is_over)
            if not len(waiting):
                return
            holders = self.opponent_at[waiting]
            if self.partner is not None:
                holders[((movers - self.seats) % self._sides == 0)[waiting]] = _PARTNER
            seeds = derive_keys(int(self._rng.integers(2**63)), waiting)
            codes = np.empty(len(waiting), np.int64)
            for holder in set(holders.tolist()):
                agent = self.partner if holder == _PARTNER else self.opponents[holder]
                assert agent is not None
                held = holders == holder
                codes[held] = choose_codes(agent, tables.views(waiting[held]), seeds[held])
            rewards += self._learners_share(tables.play_codes(waiting, codes))

    def _learners_share(self, outcomes: Outcomes) -> np.ndarray:
        return outcomes.rewards[self._everywhere, self.seats]
