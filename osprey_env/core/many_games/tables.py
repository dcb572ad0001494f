"""`Tables`, the public way to step many games at once."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import MAX_TABLES, Views
from osprey_env.core.many_games.base_tables import (
    NO_PAST,
    BaseTables,
    Observations,
    Outcomes,
    check_range,
    exclusive,
)
from osprey_env.core.many_games.playouts import play_to_the_end
from osprey_env.core.one_game.move import Move, code_of
from osprey_env.core.one_game.observation import FULL_STATE_HIGHS
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import (
    Rules,
    blank_states,
    listed_rules,
    need_extended_encoding,
    reward_number,
)
from osprey_env.core.seeds import derive_keys, draw_key, key_of
from osprey_env.engine import batch, listing
from osprey_env.engine.actions import NO_ACTION
from osprey_env.engine.batch import ALL_FINE, FORFEIT, SHARED
from osprey_env.engine.history import HISTORY_HIGH, encode_histories
from osprey_env.engine.state import STATE, empty_states
from osprey_env.support.checks import (
    check_apart,
    output_array,
    parts_of,
    whole_number,
    whole_numbers,
    yes_or_no,
)
from osprey_env.support.errors import IllegalMove, OspreyError, brief
from osprey_env.support.threads import MAX_THREADS, share

__all__ = ["FORFEIT", "NO_ACTION", "Observations", "Outcomes", "Tables"]

_ADVANCE_PARTS = "observations", "outcomes"


class Tables(BaseTables):
    """Many games, stepped together in compiled code. Calls from several threads take turns.

    A method returns new arrays. One that has `out` can fill yours instead, which must be contiguous
    and have the shapes and types that it would return.

    Args:
        rules: The rules of every table, or a list that is dealt out to the tables in turn.
        count: How many tables there are. Table i starts on deck number i.
        seed: Seeds all the decks. None draws a fresh seed.
        reward: `"margin"`, `"points"` or `"win"`.
        autoreset: Whether a finished game is replaced in the same step, by deck i + count.
        threads: How many threads share the work. This changes no result.
        skip_forced: Whether a table plays on through turns that have only one legal move.
    """

    def __init__(
        self,
        rules: Rules | Sequence[Rules],
        count: int,
        seed: int | None = None,
        *,
        reward: str = "margin",
        autoreset: bool = True,
        threads: int = 1,
        skip_forced: bool = False,
    ) -> None:
        count = whole_number("the number of tables", count, 1, MAX_TABLES)
        threads = min(whole_number("threads", threads, 1, MAX_THREADS), count)
        stride = count if yes_or_no("autoreset", autoreset) else 0
        skips = yes_or_no("skip_forced", skip_forced)
        shared = np.array([(key_of(seed), stride, reward_number(reward), skips)], SHARED)
        self._set_up(listed_rules(rules)[:count], _blank_tables(rules, count), shared, threads)
        self.has_extended_encoding = need_extended_encoding(rules)
        self.restart(np.arange(count), np.arange(count))

    @exclusive
    def observe(
        self, seats: ArrayLike | None = None, *, out: Sequence[np.ndarray] | None = None
    ) -> Observations:
        """Observe from `seats`: one for all tables, one for each, or by default those to move."""
        seen = self._observations_in(out)
        if out is not None:
            check_apart(*seen)
        seats = self._checked_seats(seats)
        share(self._threads, batch.observe, self._states, self._slots, seats, *seen)
        return seen

    @exclusive
    def full_state(
        self, seats: ArrayLike | None = None, *, out: np.ndarray | None = None
    ) -> np.ndarray:
        """int8[tables, 1010], or 1078 in other games, for critics. Seats are as in `observe`."""
        shape = self._count, len(FULL_STATE_HIGHS[self.has_extended_encoding])
        rows, seats = output_array("out", out, shape, np.int8), self._checked_seats(seats)
        share(self._threads, batch.observe_everything, self._states, seats, rows)
        return rows

    @exclusive
    def history(
        self, seats: ArrayLike | None = None, *, out: np.ndarray | None = None
    ) -> np.ndarray:
        """int8[tables, 104, 3]: this round's moves as tokens. Seats are as in `observe`."""
        tokens = output_array("out", out, (self._count, *HISTORY_HIGH.shape), np.int8)
        share(self._threads, encode_histories, self._states, self._checked_seats(seats), tokens)
        return tokens

    def legal_moves(self) -> MoveBatch:
        """The moves of each table's seat to move, as flat arrays."""
        return self.views(np.arange(self._count)).legal_moves(self._threads)

    @exclusive
    def choose(self, indices: ArrayLike, *, out: Sequence[np.ndarray] | None = None) -> Outcomes:
        """Make the legal move of that number at each table. The index -1 leaves a table alone."""
        indices = whole_numbers("indices", indices, self._count)
        codes = np.empty(self._count, np.int64)
        table = listing.find_moves(self._states, indices, codes)
        if table != ALL_FINE:
            count = len(self.game(table).legal_moves())
            raise IllegalMove(
                f"table {table} has no move {indices[table]}: it has {count}, from 0 on"
            )
        return self._advance(codes, out, are_moves=True)

    @exclusive
    def step(self, actions: ArrayLike, *, out: Sequence[np.ndarray] | None = None) -> Outcomes:
        """Name a card at each table. The action -1 leaves a table alone."""
        return self._advance(self._checked_actions(actions), out, are_moves=False)

    # A loop over tables calls the next two methods at every step. They take the lock themselves,
    # and with one thread they skip `share`. That saves 6% of a step at 1,024 tables.

    def advance(
        self, actions: ArrayLike, *, out: Sequence[Sequence[np.ndarray]] | None = None
    ) -> tuple[Observations, Outcomes]:
        """Do as `step` and then `observe` do, in one quicker pass. `out` is a pair of theirs."""
        seen, outcomes = (None, None) if out is None else parts_of(out, _ADVANCE_PARTS)
        seen, outcomes = self._observations_in(seen), self._outcomes_in(outcomes)
        with self._lock:
            actions = self._checked_actions(actions)
            if out is not None:
                check_apart(actions, *seen, *outcomes)
            shown = self._movers, *seen
            self._take_turns(batch.advance_and_observe, False, actions, outcomes, *shown)
        return seen, outcomes

    def random_actions(
        self, rng: np.random.Generator, *, out: np.ndarray | None = None
    ) -> np.ndarray:
        """int64[tables]: a uniformly drawn legal action, or -1 where the game is over."""
        actions, key = output_array("out", out, (self._count,), np.int64), draw_key(rng)

        def draw(numbers: range, *arrays: np.ndarray) -> None:
            batch.random_actions(key, numbers.start, *arrays)

        with self._lock:
            if self._threads == 1:
                batch.random_actions(key, 0, self._slots, actions)
            else:
                share(self._threads, draw, range(self._count), self._slots, actions)
        return actions

    def views(self, tables: ArrayLike) -> Views:
        """The view of the seat to move at each of these tables, for an agent's `act_batch`."""
        return self.views_of(self._checked_tables(tables))

    def play(self, tables: ArrayLike, moves: Sequence[Move]) -> Outcomes:
        """Make a whole move at each of these tables."""
        chosen = self._checked_tables(tables)
        if not isinstance(moves, Sequence):
            raise OspreyError(f"moves must be a list, not {brief(moves)}")
        codes = whole_numbers("moves", [code_of(move) for move in moves], len(chosen))
        return self.play_codes(chosen, codes)

    @exclusive
    def play_out(
        self, agents: Agent | Sequence[Agent], rng: np.random.Generator | None = None
    ) -> Outcomes:
        """Play every game to its end, with one agent in all seats or a list of one for each side.

        The rewards are the sums of all that the moves earn. `finished` says which tables played.
        To read the ended games and their `scores` afterwards, use `autoreset=False`.
        Only the tables of `Views.sample` can do without `rng`.

        An agent's error is raised, and changes no table. Games of one round run wholly in compiled
        code if every agent is `random`, `greedy`, `expert` or a move scorer; with `skip_forced`,
        all must be `random`. With `skip_forced`, no agent is asked about a turn with one legal
        move.
        """
        return play_to_the_end(self, self._checked_lineup(agents), self._playout_keys(rng))

    @classmethod
    def _of_worlds(
        cls,
        rules: Sequence[Rules],
        states: np.ndarray,
        pasts: np.ndarray | None,
        keys: np.ndarray,
        has_extended_encoding: bool,
    ) -> "Tables":
        """Make the tables of `Views.sample`."""
        tables, shared = cls.__new__(cls), np.array([(0, 0, reward_number("margin"), 0)], SHARED)
        tables._set_up(rules, states, shared, threads=1)
        tables.has_extended_encoding, tables._world_keys = has_extended_encoding, keys
        if tables._pasts is not None:
            tables._pasts[:] = NO_PAST if pasts is None else pasts
        batch.refresh(states, tables._slots)
        return tables

    def _playout_keys(self, rng: Any) -> np.ndarray:
        if self._world_keys is None:
            return derive_keys(draw_key(rng), np.arange(self._count))
        return derive_keys(0 if rng is None else draw_key(rng), self._world_keys)

    def _checked_lineup(self, agents: Any) -> list[Player]:
        """Adapt the agents into a list of one player for all the sides, or of one for each."""
        is_list = isinstance(agents, list | tuple)
        if is_list and len(agents) != self._sides:
            raise OspreyError(f"{self._sides} sides need as many agents, not {len(agents)}")
        lineup = [as_player("agents", each) for each in (agents if is_list else [agents])]
        for player, rules in itertools.product(lineup, dict.fromkeys(self._rules)):
            player.check_rules(rules)
        return lineup

    def _checked_actions(self, actions: object) -> np.ndarray:
        actions = whole_numbers("actions", actions, self._count)
        table = batch.first_illegal_action(self._slots, actions)
        if table != ALL_FINE:
            raise self.refusal(table, int(actions[table]))
        return actions

    def _checked_seats(self, seats: object) -> np.ndarray:
        if seats is None:
            return self._movers
        if isinstance(seats, int | np.integer):
            seats = np.full(self._count, whole_number("seat", seats, 0, self._players - 1))
        seats = whole_numbers("seats", seats, self._count)
        check_range("seat", seats, self._states["players"])
        return seats.astype(np.int8)


Views.make_tables = Tables._of_worlds


def _blank_tables(rules: Rules | Sequence[Rules], count: int) -> np.ndarray:
    blanks = np.concatenate([blank_states(each) for each in listed_rules(rules)]).view(STATE)
    try:
        states = empty_states(count)
    except MemoryError:
        size = count * STATE.itemsize / 1e9
        raise OspreyError(f"{count:,} tables need {size:.1f} GB, which is not free") from None
    batch.gather(blanks, np.arange(count) % len(blanks), states)
    return states
