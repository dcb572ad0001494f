"""Many games with one learner in each, for the vector environments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from osprey_env.core.agent import Agent, RandomAgent
from osprey_env.core.batches.layout import Layout, Seen, read_places, refuse_place
from osprey_env.core.batches.views import NO_MOVE
from osprey_env.core.many_games.tables import FORFEIT, NO_ACTION, Outcomes, Tables
from osprey_env.core.players import Players
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_DECK_NUMBER, derive_keys, seed_for
from osprey_env.envs.episodes import IllegalActions
from osprey_env.envs.opponents import seated
from osprey_env.support.checks import whole_number, whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError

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
        layout: Layout,
        opponent: Agent | str | None,
        partner: Agent | str | None,
        seat: int | None,
        reward: str,
        on_illegal: str,
    ) -> None:
        self.opponents = [RandomAgent() if opponent is None else seated("opponent", opponent)]
        self.odds, self._layout = np.ones(1), layout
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
        self._pages = np.zeros(count, np.int64)
        self._others, self._has_started = Players(), False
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
        self._others.end_at(self._tables.game, tables)
        if not self._is_seeded:  # So that copies of an environment differ.
            self.seed(None)
        self._tables.restart(tables, self.next_deck + np.arange(len(tables)))
        self.next_deck += len(tables)
        self._has_started = True
        seat = self._rng.integers(self._players[tables]) if self._seat is None else self._seat
        self.seats[tables], self._pages[tables] = seat, 0
        bounds = np.cumsum(self.odds)
        lots = self._rng.random(len(tables)) * bounds[-1]
        self.opponent_at[tables] = bounds.searchsorted(lots, side="right")
        self._play_others(np.zeros(len(self)))

    def observe(self, where: np.ndarray | None = None) -> Seen:
        """What the learners see: everywhere, or only at these tables."""
        if self._layout.is_plain and where is None:
            observations, masks, _ = self._tables.observe(self.seats)
            return {"observation": observations, "action_mask": masks}
        where = self._everywhere if where is None else where
        return self._layout.observe(
            self._tables.views_of(where, self.seats[where]), self._pages[where]
        )

    def step(self, actions: Any) -> Turns:
        """Take an action in each game that is not over. Finished games wait for `restart`."""
        actions = whole_numbers("actions", actions, len(self))
        if not self._has_started:
            raise OspreyError("call reset() first")
        tables, was_playing = self._tables, ~self.is_over
        if self._layout.has_pages:
            codes = read_places(tables.views(self._everywhere), self._pages, actions)
            forfeited = self._judged(actions, was_playing & (codes == FORFEIT))
            self._pages = np.where(codes == NO_MOVE, self._pages + 1, 0)
            moving = np.flatnonzero(was_playing & (codes != NO_MOVE))
            rewards = self._learners_share(tables.play_codes(moving, codes[moving]))
        else:
            is_legal = tables.allows(actions)
            forfeited = self._judged(actions, was_playing & ~is_legal)
            rewards = self._learners_share(tables.step(np.where(is_legal, actions, NO_ACTION)))
            if len(lost := np.flatnonzero(forfeited)):
                rewards += self._learners_share(
                    tables.play_codes(lost, np.full_like(lost, FORFEIT))
                )
        self._play_others(rewards)
        finished = was_playing & tables.is_over
        self._others.end_at(tables.game, np.flatnonzero(finished))
        return Turns(rewards, finished, forfeited)

    def _judged(self, actions: np.ndarray, is_illegal: np.ndarray) -> np.ndarray:
        """Return which games are forfeited, or refuse the whole step."""
        if is_illegal.any():
            is_outside = is_illegal & ((actions < 0) | (actions >= self._layout.action_count))
            table = int((is_outside if is_outside.any() else is_illegal).argmax())
            if self._layout.has_pages:
                refusal = IllegalMove(f"table {table}: {refuse_place(actions.item(table))}")
            else:
                refusal = self._tables.refusal(table, actions.item(table))
            if is_outside.any():
                raise refusal
            self._illegal_actions.judge(refusal)
        return is_illegal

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
                where = waiting[held]
                codes[held] = self._others.codes(agent, where, tables.views(where), seeds[held])
            rewards += self._learners_share(tables.play_codes(waiting, codes))

    def _learners_share(self, outcomes: Outcomes) -> np.ndarray:
        return outcomes.rewards[self._everywhere, self.seats]


class ManyGames:
    """What a vector environment shows of its `LearnerTables`. Both may be replaced at any time."""

    _tables: LearnerTables

    @property
    def opponent(self) -> Agent:
        return self._tables.opponents[0]

    @opponent.setter
    def opponent(self, agent: Agent | str) -> None:
        self._tables.opponents[0] = seated("opponent", agent)

    @property
    def partner(self) -> Agent | None:
        return self._tables.partner

    @partner.setter
    def partner(self, agent: Agent | str | None) -> None:
        self._tables.partner = None if agent is None else seated("partner", agent)
