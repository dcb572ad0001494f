"""Many games at once."""

import copy
import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import Move, code_of, refuse_action, refuse_move
from osprey_env.core.one_game.observation import FULL_STATE_HIGHS, OBSERVATION_SIZES
from osprey_env.core.one_game.public_state import copy_states
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import Finisher, Player
from osprey_env.core.ruleset.rules import (
    Rules,
    are_wide,
    blank_states,
    listed_rules,
    reward_number,
    rules_of,
)
from osprey_env.core.seeds import MAX_DECK_NUMBER, derive_keys, draw_key, key_of
from osprey_env.core.unpickling import restore
from osprey_env.engine import batch, listing
from osprey_env.engine.actions import NO_ACTION
from osprey_env.engine.batch import ALL_FINE, FORFEIT, SHARED, SLOT
from osprey_env.engine.cards import CARD_IDS
from osprey_env.engine.history import HISTORY_HIGH, encode_histories
from osprey_env.engine.state import MAX_TURNS, NO_MOVE, NOBODY, STATE, empty_states
from osprey_env.features.race import lead_values
from osprey_env.jit.compiler import Function
from osprey_env.support.checks import (
    Unchecked,
    check_apart,
    one_of,
    output_array,
    parts_of,
    whole_number,
    whole_numbers,
    yes_or_no,
)
from osprey_env.support.errors import IllegalMove, OspreyError, brief
from osprey_env.support.threads import MAX_THREADS, share

__all__ = ["FORFEIT", "NO_ACTION", "Outcomes", "Tables"]

OPEN_FIELDS = ("players", "sides", "dealer", "forfeiter", "round", "turn")
MAX_TABLES = 10_000_000
_ADVANCE_PARTS = "observations", "outcomes"
_NO_PAST = np.fromiter([()], object)


class Observations(NamedTuple):
    """What `Tables.observe` returns."""

    observations: np.ndarray
    """int8[tables, 594], or 662 in other games."""
    masks: np.ndarray
    """int8[tables, 52]: 1 for each legal action."""
    seats: np.ndarray
    """int64[tables]: the seat that sees each row."""


class Outcomes(NamedTuple):
    """What a step of `Tables` returns."""

    rewards: np.ndarray
    """float64[tables, players]: each seat's reward for the step."""
    finished: np.ndarray
    """bool[tables]: whether the step ended the game."""


def _exclusive(method: Function) -> Function:
    """Lock the tables, since kernels release the GIL between checking a move and making it."""

    @functools.wraps(method)
    def locked(self: "Tables", *arguments: object, **options: object) -> object:
        with self._lock:
            return method(self, *arguments, **options)

    return cast(Function, locked)


class Tables:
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

    _world_keys: np.ndarray | None = None  # Sampled worlds seed their own playouts with these.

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
        self._hold(listed_rules(rules)[:count], _blank_tables(rules, count), shared, threads)
        self.is_wide = are_wide(rules)
        self.restart(np.arange(count), np.arange(count))

    def _hold(
        self, rules: Sequence[Rules], states: np.ndarray, shared: np.ndarray, threads: int
    ) -> None:
        count = self._count = len(states)
        self._rules, self._states, self._shared, self._threads = rules, states, shared, threads
        self._lock, self._slots = threading.RLock(), np.zeros(count, SLOT)
        self._movers = np.full(count, NOBODY, np.int8)  # To a kernel, NOBODY means the mover.
        self._players = int(states["players"].max())
        self._sides = int(states["sides"].max())
        # The engine's state holds one round, so each game's earlier rounds are kept here.
        self._pasts = np.empty(count, object) if states["rounds"].max() > 1 else None
        self._last_rounds = np.empty((0 if self._pasts is None else count, MAX_TURNS), np.int64)

    def __len__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        restore(self, state | {"_lock": threading.RLock()})

    @property
    def seats(self) -> np.ndarray:
        """int64[tables]: the seat to move."""
        return self._states["seat"].astype(np.int64)

    @property
    def is_over(self) -> np.ndarray:
        """bool[tables]: whether the game is over."""
        return self._slots["legal"] == 0

    @property
    def deck_numbers(self) -> np.ndarray:
        """int64[tables]: the number of the game's deck."""
        return self._slots["deck_number"].copy()

    @property
    def points(self) -> np.ndarray:
        """int64[tables, sides]: the points so far."""
        return self._states["points"][:, : self._sides].astype(np.int64)

    @property
    def scores(self) -> np.ndarray:
        """float64[tables, sides]: the shares of the win, or 0 where the game is not over."""
        shares = np.zeros((self._count, self._sides))
        batch.shares_of_win(self._states, shares)
        return shares

    @_exclusive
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

    @_exclusive
    def full_state(
        self, seats: ArrayLike | None = None, *, out: np.ndarray | None = None
    ) -> np.ndarray:
        """int8[tables, 1010], or 1078 in other games, for critics. Seats are as in `observe`."""
        rows = output_array("out", out, (self._count, len(FULL_STATE_HIGHS[self.is_wide])), np.int8)
        share(
            self._threads, batch.observe_everything, self._states, self._checked_seats(seats), rows
        )
        return rows

    @_exclusive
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

    @_exclusive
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

    @_exclusive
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
        chosen = self._checked_tables(tables)
        return self.views_of(chosen, np.full(len(chosen), NOBODY))

    def play(self, tables: ArrayLike, moves: Sequence[Move]) -> Outcomes:
        """Make a whole move at each of these tables."""
        chosen = self._checked_tables(tables)
        if not isinstance(moves, Sequence):
            raise OspreyError(f"moves must be a list, not {brief(moves)}")
        codes = whole_numbers("moves", [code_of(move) for move in moves], len(chosen))
        return self.play_codes(chosen, codes)

    @_exclusive
    def play_out(
        self, agents: Agent | Sequence[Agent], rng: np.random.Generator | None = None
    ) -> Outcomes:
        """Play every game to its end, with one agent in all seats or a list of one for each side.

        The rewards are the sums of all that the moves earn. `finished` says which tables played.
        To read the ended games and their `scores` afterwards, use `autoreset=False`.
        Only the tables of `Views.sample` can do without `rng`.
        """
        lineup, finished = self._checked_lineup(agents), ~self.is_over
        rewards, keys = np.zeros((self._count, self._players)), self._playout_keys(rng)
        is_random = all(each.traits.compiled_as == "uniform" for each in lineup)
        # A sampled world of one round must get the same moves whatever the other tables' rules are.
        if is_random and (self._pasts is None or self._world_keys is not None):
            play = functools.partial(batch.play_out_at_random, self._shared)
            share(self._threads, play, self._states, self._slots, keys, rewards)
        if finisher := None if is_random else self._finisher_for(lineup):
            # Ctrl-C can come between the two kernels, so they work on a copy.
            states, slots = copy_states(self._states), self._slots.copy()
            share(self._threads, finisher, states, keys)
            batch.settle(self._shared, states, slots, rewards)
            self._states, self._slots = states, slots
        elif not is_random or self._pasts is not None:
            self._play_out_a_copy(lineup, keys, rewards)
        return Outcomes(rewards, finished)

    @_exclusive
    def restart(self, tables: ArrayLike, deck_numbers: ArrayLike) -> None:
        """Start a new game at each of these tables. A deck depends on the seed and its number."""
        chosen = self._checked_tables(tables)
        numbers = whole_numbers("deck_numbers", deck_numbers, len(chosen))
        _check_range("deck number", numbers, MAX_DECK_NUMBER + 1)
        batch.restart(self._shared, self._states, self._slots, chosen, numbers)
        self._clear_earlier_rounds(chosen)

    @_exclusive
    def game(self, table: int) -> Game:
        """A copy of one table's game."""
        table = whole_number("table", table, 0, self._count - 1)
        past = () if self._pasts is None else self._pasts[table]
        return Game._resume(copy_states(self._states[table : table + 1]), past)

    # The rest serves the packages above `core`, and is not public. It passes moves as codes.

    @classmethod
    def of_worlds(
        cls,
        rules: Sequence[Rules],
        states: np.ndarray,
        pasts: np.ndarray | None,
        keys: np.ndarray,
        *,
        is_wide: bool,
    ) -> "Tables":
        tables, shared = cls.__new__(cls), np.array([(0, 0, reward_number("margin"), 0)], SHARED)
        tables._hold(rules, states, shared, threads=1)
        tables.is_wide, tables._world_keys = is_wide, keys
        if tables._pasts is not None:
            tables._pasts[:] = _NO_PAST if pasts is None else pasts
        batch.refresh(states, tables._slots)
        return tables

    def by_table(self, field: str) -> np.ndarray:
        """Return a field of every game's state. It must be one of the OPEN_FIELDS."""
        return self._states[one_of("field", field, OPEN_FIELDS)].astype(np.int64)

    def reseed(self, seed: int | None) -> None:
        """Games started from now on take this seed's decks."""
        self._shared["key"] = key_of(seed)

    @_exclusive
    def views_of(self, tables: np.ndarray, seats: np.ndarray) -> Views:
        """The view of a given seat at each of these tables."""
        states = empty_states(len(tables))
        batch.take_views(self._states, tables, seats, states)
        return Views(states, None if self._pasts is None else self._pasts[tables], self.is_wide)

    def allows(self, actions: np.ndarray) -> np.ndarray:
        """Whether each table's action is legal."""
        is_card = (actions >= 0) & (actions < CARD_IDS)
        return is_card & (self._slots["legal"] >> actions % CARD_IDS & 1 == 1)

    def refusal(self, table: int, action: int) -> IllegalMove:
        reason = refuse_action(self._states[table : table + 1], action)
        return IllegalMove(f"table {table}: {reason}")

    @_exclusive
    def play_codes(self, tables: np.ndarray, codes: np.ndarray) -> Outcomes:
        """Like `play`, but each move is given as its code, or as FORFEIT."""
        index = batch.first_illegal_move(self._states, tables, codes)
        if index != ALL_FINE:
            refusal = refuse_move(self._states[tables[index] :], int(codes[index]))
            raise IllegalMove(f"table {tables[index]}: {refusal}")
        choices = np.full(self._count, NO_MOVE)
        choices[tables] = codes
        if np.count_nonzero(choices != NO_MOVE) < len(tables):
            raise OspreyError("a table is named twice")
        return self._advance(choices, None, are_moves=True)

    @_exclusive
    def play_trusted(self, codes: np.ndarray) -> Outcomes:
        """Like `play_codes`, with an entry for each table. Each must be legal, or be NO_MOVE."""
        return self._advance(codes, None, are_moves=True)

    @_exclusive
    def advance_trusted(
        self, codes: np.ndarray, seats: np.ndarray
    ) -> tuple[Observations, Outcomes]:
        """Like `play_trusted`, and observe from `seats` in the same pass. They are not checked."""
        seen, outcomes = self._observations_in(None), self._outcomes_in(None)
        seats = seats.astype(np.int8)
        self._take_turns(batch.advance_and_observe, True, codes, outcomes, seats, *seen)
        return seen, outcomes

    @_exclusive
    def run_kernel(self, kernel: Callable[..., None], *arguments: object) -> None:
        """Let `kernel(states, *arguments)` make legal moves. No reward or past round is kept."""
        kernel(self._states, *arguments)
        batch.refresh(self._states, self._slots)

    def move_numbers(self, tables: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return each table's move as an index into its sorted legal moves, or 0 if it has none."""
        numbers = np.zeros(self._count, np.uint16)
        batch.rank_moves(self._states, tables, codes, numbers)
        return numbers

    def add_item_points(self, tables: np.ndarray, points: np.ndarray) -> None:
        """Add the last round's points to `points[table, side, item]`. All must share the rules."""
        items = np.array(list(rules_of(self._states).items), np.int64)
        batch.add_point_sources(self._states, tables, items, points)

    def lead_values(self, seats: np.ndarray) -> np.ndarray:
        """Estimate how much each given seat's lead in points adds to its probability of winning."""
        values = np.empty(self._count)
        lead_values(self._states, seats, values)
        return values

    def _observations_in(self, out: Unchecked) -> Observations:
        count, width = self._count, OBSERVATION_SIZES[self.is_wide]
        rows, masks, seats = (None,) * 3 if out is None else parts_of(out, Observations._fields)
        return Observations(
            output_array("out's observations", rows, (count, width), np.int8),
            output_array("out's masks", masks, (count, CARD_IDS), np.int8),
            output_array("out's seats", seats, (count,), np.int64),
        )

    def _outcomes_in(self, out: Unchecked) -> Outcomes:
        rewards, finished = (None,) * 2 if out is None else parts_of(out, Outcomes._fields)
        return Outcomes(
            output_array("out's rewards", rewards, (self._count, self._players), np.float64),
            output_array("out's finished", finished, (self._count,), np.bool_),
        )

    def _advance(self, choices: np.ndarray, out: Unchecked, *, are_moves: bool) -> Outcomes:
        outcomes = self._outcomes_in(out)
        if out is not None:
            check_apart(choices, *outcomes)
        self._take_turns(batch.advance, are_moves, choices, outcomes)
        return outcomes

    def _take_turns(
        self,
        kernel: Callable[..., None],
        are_moves: bool,
        choices: np.ndarray,
        outcomes: Outcomes,
        *more: np.ndarray,
    ) -> None:
        is_new_round = np.zeros(len(self._last_rounds), np.bool_)
        columns = self._states, self._slots, choices, *outcomes, is_new_round, self._last_rounds
        if self._threads == 1:
            kernel(self._shared, are_moves, *columns, *more)
        else:
            share(
                self._threads, functools.partial(kernel, self._shared, are_moves), *columns, *more
            )
        if self._pasts is not None:
            turns = self._states["turns"]
            for table in np.flatnonzero(is_new_round).tolist():
                self._pasts[table] += (self._last_rounds[table, : turns[table]].tobytes(),)
            self._clear_earlier_rounds(np.flatnonzero(outcomes.finished & ~self.is_over))

    def _playout_keys(self, rng: Unchecked) -> np.ndarray:
        if self._world_keys is None:
            return derive_keys(draw_key(rng), np.arange(self._count))
        return derive_keys(0 if rng is None else draw_key(rng), self._world_keys)

    def _finisher_for(self, lineup: list[Player]) -> Finisher | None:
        """Kernels play games of one round. With `skip_forced`, they would seed moves otherwise."""
        if self._pasts is not None or self._shared["skips_forced"].item():
            return None
        if not all(player.traits.compiled_as for player in lineup):
            return None
        return next(filter(None, (each.finisher(lineup, self._rules) for each in lineup)), None)

    def _play_out_a_copy(self, lineup: list[Player], keys: np.ndarray, rewards: np.ndarray) -> None:
        """Play on a copy, and adopt its games at the end, so an agent's fault changes nothing."""
        scratch, stride = copy.copy(self), self._shared["deck_stride"].item()
        scratch._states, scratch._slots = copy_states(self._states), self._slots.copy()
        scratch._shared, scratch._pasts = self._shared.copy(), copy.copy(self._pasts)
        # Autoreset is off in the copy, so that players with memory can be shown each game's end.
        scratch._shared["deck_stride"] = 0
        scratch._ask_to_the_end(lineup, keys, rewards)
        self._states, self._slots, self._pasts = scratch._states, scratch._slots, scratch._pasts
        if stride:
            self.restart(np.arange(self._count), self.deck_numbers + stride)

    def _ask_to_the_end(self, lineup: list[Player], keys: np.ndarray, rewards: np.ndarray) -> None:
        """Ask the sides in turn, and add all that their moves pay to `rewards`."""
        dispatcher, everywhere = Dispatcher(lineup), np.arange(self._count)
        sides = self.by_table("sides")
        try:
            for request, side in enumerate(itertools.cycle(range(len(lineup)))):
                if self.is_over.all():
                    return
                movers = self.seats % sides if len(lineup) > 1 else np.zeros_like(sides)
                if len(where := np.flatnonzero(~self.is_over & (movers == side))):
                    seeds = derive_keys(keys[where], request)
                    answers = dispatcher.ask(self.views(where), movers[where], seeds, where)
                    rewards += self.play_codes(where, answers.checked()).rewards
        finally:
            dispatcher.finish(everywhere, self.game)

    def _checked_lineup(self, agents: Unchecked) -> list[Player]:
        """Adapt the agents into a list of one player for all the sides, or of one for each."""
        is_list = isinstance(agents, list | tuple)
        if is_list and len(agents) != self._sides:
            raise OspreyError(f"{self._sides} sides need as many agents, not {len(agents)}")
        lineup = [as_player("agents", each) for each in (agents if is_list else [agents])]
        for player, rules in itertools.product(lineup, dict.fromkeys(self._rules)):
            player.meet(rules)
        return lineup

    def _clear_earlier_rounds(self, tables: np.ndarray) -> None:
        if self._pasts is not None:
            self._pasts[tables] = _NO_PAST

    def _checked_actions(self, actions: Unchecked) -> np.ndarray:
        actions = whole_numbers("actions", actions, self._count)
        table = batch.first_illegal_action(self._slots, actions)
        if table != ALL_FINE:
            raise self.refusal(table, int(actions[table]))
        return actions

    def _checked_tables(self, tables: Unchecked) -> np.ndarray:
        chosen = whole_numbers("tables", tables)
        _check_range("table", chosen, self._count)
        return chosen

    def _checked_seats(self, seats: Unchecked) -> np.ndarray:
        if seats is None:
            return self._movers
        if isinstance(seats, int | np.integer):
            seats = np.full(self._count, whole_number("seat", seats, 0, self._players - 1))
        seats = whole_numbers("seats", seats, self._count)
        _check_range("seat", seats, self._states["players"])
        return seats.astype(np.int8)


def _blank_tables(rules: Rules | Sequence[Rules], count: int) -> np.ndarray:
    blanks = np.concatenate([blank_states(each) for each in listed_rules(rules)]).view(STATE)
    try:
        states = empty_states(count)
    except MemoryError:
        size = count * STATE.itemsize / 1e9
        raise OspreyError(f"{count:,} tables need {size:.1f} GB, which is not free") from None
    batch.gather(blanks, np.arange(count) % len(blanks), states)
    return states


def _check_range(name: str, values: np.ndarray, limit: int | np.ndarray) -> None:
    outside = values.view(np.uint64) >= limit  # As unsigned, a negative number is huge too.
    if outside.any():
        raise OspreyError(f"there is no {name} {values[outside][0]}")
