"""The learner's actions and observations in the games of a vector environment."""

import functools
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from osprey_env.core.batches.layout import Layout, Seen, read_places, refuse_place
from osprey_env.core.batches.views import NO_MOVE
from osprey_env.core.many_games.learner_steps import (
    ALL_FINE,
    LAST_OPPONENTS,
    LAST_SEATS,
    NEXT_DECK,
    NONE,
    PAGES,
    RESET,
    SAME_STEP,
    Shown,
)
from osprey_env.core.many_games.tables import FORFEIT, NO_ACTION, Outcomes, Tables
from osprey_env.core.players.player import CompiledSteps
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_DECK_NUMBER, derive_keys, seed_for
from osprey_env.envs.episodes import IllegalActions
from osprey_env.envs.learner_games import LearnerGames
from osprey_env.envs.opponents import Opposition
from osprey_env.jit.numpy_generator import address_of
from osprey_env.support.checks import whole_number, whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError


class Step(NamedTuple):
    """What came of the learners' actions, up to their next decisions. Its arrays are new."""

    seen: Seen
    rewards: np.ndarray
    finished: np.ndarray
    forfeited: np.ndarray
    scores: np.ndarray
    last_seen: dict[int, Seen]  # Each table whose game has ended has its last observation here.


class LearnerTables(LearnerGames):
    """`LearnerGames` in which the learner holds one seat, and acts as a `Layout` says.

    A step plays on to the learner's next turn, and pays it all that it has earned meanwhile. It is
    one kernel if the other seats' players are compiled, and otherwise they are asked in a loop.
    """

    _skips_forced = False

    def __init__(
        self,
        rules: Rules | Sequence[Rules],
        count: int,
        layout: Layout,
        opposition: Opposition,
        seat: int | None,
        reward: str,
        on_illegal: str,
    ) -> None:
        self._layout, self._illegal_actions = layout, IllegalActions(on_illegal)
        tables = Tables(
            rules, count, reward=reward, autoreset=False, skip_forced=self._skips_forced
        )
        super().__init__(tables, opposition)
        self._players = tables.by_table("players")
        last_seat = int(self._players.min()) - 1
        self._seat = None if seat is None else whole_number("seat", seat, 0, last_seat)
        self._has_started = False
        self.seed(None)

    def __getstate__(self) -> dict[str, object]:
        """A copy belongs to no process yet, and needs no buffer of this one's."""
        return {key: each for key, each in vars(self).items() if key != "_last"} | {"_pid": None}

    @functools.cached_property
    def _last(self) -> Shown:
        """The kernel writes the last observations of finished games here."""
        return self._layout.blank(len(self))

    @property
    def last_seats(self) -> np.ndarray:
        """Each learner's seat before the last step restarted any game."""
        return self._learners[LAST_SEATS]

    @property
    def last_opponents(self) -> np.ndarray:
        return self._learners[LAST_OPPONENTS]

    def seed(self, seed: int | None, first_deck: int = 0) -> None:
        """Games started from now on take this seed's decks in order, each of them once."""
        self.tables.reseed(seed)
        self._is_seeded, self._pid = seed is not None, os.getpid()
        self.next_deck = whole_number("first_deck", first_deck, 0, MAX_DECK_NUMBER)
        self._rng = np.random.default_rng(seed_for(seed, f"other seats from deck {first_deck}"))

    def reset(self) -> Seen:
        """Start new games everywhere, and play up to the learners' first turns."""
        self._has_started = True
        return self._step_in(RESET, self._everywhere).seen

    def step(self, actions: object, mode: int = SAME_STEP) -> Step:
        """Take an action in each game that is not over. `mode` says when one restarts."""
        actions = whole_numbers("actions", actions, len(self._everywhere))
        if not self._has_started:
            raise OspreyError("call reset() first")
        return self._step_in(mode, actions)

    def observe(self, where: np.ndarray | None = None) -> Seen:
        """Return the learners' observations at the tables in `where`, or by default at all."""
        if self._layout.is_plain and where is None:
            observations, masks, _ = self.tables.observe(self.seats)
            return {"observation": observations, "action_mask": masks}
        where = self._everywhere if where is None else where
        views = self.tables.views_of(where, self.seats[where])
        return self._layout.observe(views, self._learners[PAGES, where])

    def _step_in(self, mode: int, actions: np.ndarray) -> Step:
        # A copy of an unseeded environment finishes its games alike, but must deal other decks.
        if not self._is_seeded and self._pid != os.getpid():
            self.tables.reseed(None)
            self._pid = os.getpid()
        if steps := self.opposition.compiled_steps(self.tables.all_rules):
            return self._step_by_kernel(steps, mode, actions)
        return self._step_by_asking(mode, actions)

    def _step_by_kernel(self, steps: CompiledSteps, mode: int, actions: np.ndarray) -> Step:
        count, layout, opposition = len(actions), self._layout, self.opposition
        seat, partner = (
            NONE if each is None else each for each in (self._seat, opposition.partner)
        )
        control = np.array([address_of(self._rng), seat, partner, self.next_deck])
        outcomes = np.zeros(count), np.zeros(count, bool), np.zeros(count, bool), np.zeros(count)
        shown = layout.blank(count)
        # The first illegal action is refused, so that it can warn or raise before it forfeits.
        for may_forfeit in (self._illegal_actions.is_silent, True):
            settings = control, self._learners, opposition.odds, mode, actions, may_forfeit
            table = self.tables.run_step(steps.tables, (*settings, outcomes, shown, self._last))
            if table == ALL_FINE:
                break
            self._checked_forfeits(actions, self._choices_for(actions))
        self.next_deck, last_seen = control.item(NEXT_DECK), {}
        if len(ended := outcomes[1].nonzero()[0]):
            last_seen = _by_table(ended, layout.named(self._last, slice(len(ended))))
        return Step(layout.named(shown, slice(None)), *outcomes, last_seen)

    def _step_by_asking(self, mode: int, actions: np.ndarray) -> Step:
        tables, was_playing = self.tables, ~self.tables.is_over & (mode != RESET)
        rewards, forfeited = np.zeros(len(self)), np.zeros(len(self), bool)
        if mode != RESET:
            choices = self._choices_for(actions)
            forfeited = self._checked_forfeits(actions, choices)
            rewards += self._act(choices, was_playing, forfeited)
            self._play_others(rewards)
        finished = was_playing & tables.is_over
        self.report_ends(ended := np.flatnonzero(finished))
        scores, last_seen = self.scores * finished, {}
        if len(ended):
            last_seen = _by_table(ended, self.observe(ended))
        self.last_seats[:], self.last_opponents[:] = self.seats, self.opponent_at
        where = ended if mode == SAME_STEP else np.flatnonzero(~was_playing)
        while len(where):
            self.restart(where)
            self._learners[PAGES, where] = 0
            self._play_others(np.zeros(len(self)))
            # Where forced turns are skipped, a new game may end before the learner has a choice.
            where = where[tables.is_over[where]]
        return Step(self.observe(), rewards, finished, forfeited, scores, last_seen)

    def _choices_for(self, actions: np.ndarray) -> np.ndarray:
        """Each action's card, or with pages its move's code. An illegal one gives FORFEIT."""
        if self._layout.has_pages:
            return read_places(self.tables.views(self._everywhere), self._learners[PAGES], actions)
        return np.where(self.tables.allows(actions), actions, FORFEIT)

    def _act(self, choices: np.ndarray, is_playing: np.ndarray, forfeits: np.ndarray) -> np.ndarray:
        tables = self.tables
        if self._layout.has_pages:
            codes = np.where(is_playing, choices, NO_MOVE)
            self._learners[PAGES] = np.where(codes == NO_MOVE, self._learners[PAGES] + 1, 0)
            return self._learners_rewards(tables.play_trusted(codes))
        outcomes = tables.step(np.where(is_playing & ~forfeits, choices, NO_ACTION))
        rewards = self._learners_rewards(outcomes)
        if forfeits.any():
            rewards += self._learners_rewards(
                tables.play_trusted(np.where(forfeits, FORFEIT, NO_MOVE))
            )
        return rewards

    def _checked_forfeits(self, actions: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """Return which games an illegal action forfeits, or raise before any table has moved."""
        is_illegal = (choices == FORFEIT) & ~self.tables.is_over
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
        if self._skips_forced and any(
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


def _by_table(tables: np.ndarray, seen: Seen) -> dict[int, Seen]:
    """Copy observations that have a row for each of these tables, and split them."""
    rows = zip(*(each.copy() for each in seen.values()), strict=True)
    each_seen = (dict(zip(seen, own, strict=True)) for own in rows)
    return dict(zip(tables.tolist(), each_seen, strict=True))
