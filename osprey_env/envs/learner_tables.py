"""The learner's actions and observations in the games of a vector environment."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from osprey_env.core.batches.layout import Layout, Seen, read_places, refuse_place
from osprey_env.core.batches.views import NO_MOVE
from osprey_env.core.many_games.tables import FORFEIT, NO_ACTION, Outcomes, Tables
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_DECK_NUMBER, derive_keys, seed_for
from osprey_env.envs.episodes import IllegalActions
from osprey_env.envs.learner_games import LearnerGames
from osprey_env.envs.opponents import Opposition
from osprey_env.support.checks import whole_number, whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError


class StepResults(NamedTuple):
    """What came of the learners' actions, up to their next decisions."""

    rewards: np.ndarray
    finished: np.ndarray
    forfeited: np.ndarray


class LearnerTables(LearnerGames):
    """`LearnerGames` in which the learner holds one seat, and acts as a `Layout` says.

    A step plays on to the learner's next turn, and pays it all that it has earned meanwhile.
    """

    def __init__(
        self,
        rules: Rules | Sequence[Rules],
        count: int,
        layout: Layout,
        opposition: Opposition,
        seat: int | None,
        reward: str,
        on_illegal: str,
        make_tables: Callable[..., Tables] = Tables,
    ) -> None:
        self._layout, self._illegal_actions = layout, IllegalActions(on_illegal)
        super().__init__(make_tables(rules, count, reward=reward, autoreset=False), opposition)
        self._players = self.tables.by_table("players")
        last_seat = int(self._players.min()) - 1
        self._seat = None if seat is None else whole_number("seat", seat, 0, last_seat)
        self._pages = np.zeros(count, np.int64)
        self._has_started = False
        self.seed(None)

    def seed(self, seed: int | None, first_deck: int = 0) -> None:
        """Games started from now on take this seed's decks in order, each of them once."""
        self.tables.reseed(seed)
        self._is_seeded = seed is not None
        self.next_deck = whole_number("first_deck", first_deck, 0, MAX_DECK_NUMBER)
        self._rng = np.random.default_rng(seed_for(seed, f"other seats from deck {first_deck}"))

    def restart(self, where: np.ndarray | None = None) -> None:
        """Start new games, everywhere by default, and play up to the learners' first turns."""
        where = self._everywhere if where is None else where
        if not self._is_seeded:  # Copies of an unseeded environment must not deal alike.
            self.seed(None)
        super().restart(where)
        self._has_started, self._pages[where] = True, 0
        self._play_others(np.zeros(len(self)))
        # Where forced turns are skipped, a short game may end before the learner has a choice.
        if self.tables.skips_forced and len(ended := where[self.tables.is_over[where]]):
            self.restart(ended)

    def observe(self, where: np.ndarray | None = None) -> Seen:
        """Return the learners' observations at the tables in `where`, or by default at all."""
        if self._layout.is_plain and where is None:
            observations, masks, _ = self.tables.observe(self.seats)
            return {"observation": observations, "action_mask": masks}
        where = self._everywhere if where is None else where
        views = self.tables.views_of(where, self.seats[where])
        return self._layout.observe(views, self._pages[where])

    def step(self, actions: object) -> StepResults:
        """Take an action in each game that is not over. Finished games wait for `restart`."""
        actions = whole_numbers("actions", actions, len(self))
        if not self._has_started:
            raise OspreyError("call reset() first")
        tables, was_playing = self.tables, ~self.tables.is_over
        if self._layout.has_pages:
            codes = read_places(tables.views(self._everywhere), self._pages, actions)
            forfeited = self._checked_forfeits(actions, was_playing & (codes == FORFEIT))
            self._pages = np.where(codes == NO_MOVE, self._pages + 1, 0)
            moving = np.flatnonzero(was_playing & (codes != NO_MOVE))
            rewards = self._learners_rewards(tables.play_codes(moving, codes[moving]))
        else:
            is_legal = tables.allows(actions)
            forfeited = self._checked_forfeits(actions, was_playing & ~is_legal)
            rewards = self._learners_rewards(tables.step(np.where(is_legal, actions, NO_ACTION)))
            if len(lost := np.flatnonzero(forfeited)):
                outcomes = tables.play_codes(lost, np.full_like(lost, FORFEIT))
                rewards += self._learners_rewards(outcomes)
        self._play_others(rewards)
        finished = was_playing & tables.is_over
        self.report_ends(np.flatnonzero(finished))
        return StepResults(rewards, finished, forfeited)

    def _checked_forfeits(self, actions: np.ndarray, is_illegal: np.ndarray) -> np.ndarray:
        """Return which games an illegal action forfeits, or raise before any table has moved."""
        if is_illegal.any():
            is_outside = is_illegal & ((actions < 0) | (actions >= self._layout.action_count))
            table = int((is_outside if is_outside.any() else is_illegal).argmax())
            if self._layout.has_pages:
                refusal = IllegalMove(f"table {table}: {refuse_place(actions.item(table))}")
            else:
                refusal = self.tables.refusal(table, actions.item(table))
            if is_outside.any():
                raise refusal
            self._illegal_actions.warn_or_raise(refusal)
        return is_illegal

    def _draw_seating(self, where: np.ndarray) -> tuple[np.ndarray | int, np.ndarray]:
        seats = self._rng.integers(self._players[where]) if self._seat is None else self._seat
        return seats, self.opposition.draw(self._rng.random(len(where)))

    def _play_others(self, rewards: np.ndarray) -> None:
        if self.tables.skips_forced and any(
            player.traits.memory == "turns" for player in self.dispatcher.players
        ):
            raise OspreyError("these games skip forced turns, which an agent that remembers needs")
        for outcomes in self.run():
            rewards += self._learners_rewards(outcomes)

    def _next_tables(self) -> np.ndarray | None:
        where = np.flatnonzero((self.tables.seats != self.seats) & ~self.tables.is_over)
        return where if len(where) else None

    def _seeds(self, where: np.ndarray) -> np.ndarray:
        return derive_keys(int(self._rng.integers(2**63)), where)

    def _learners_rewards(self, outcomes: Outcomes) -> np.ndarray:
        return outcomes.rewards[self._everywhere, self.seats]
