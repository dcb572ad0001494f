"""The states of many games, and making moves in them."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from osprey_env.core.batches.views import Views, view_states
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import refuse_action, refuse_move
from osprey_env.core.one_game.observation import OBSERVATION_SIZES
from osprey_env.core.one_game.public_state import copy_states
from osprey_env.core.ruleset.rules import Rules, rules_of
from osprey_env.core.seeds import MAX_DECK_NUMBER, key_of
from osprey_env.core.unpickling import attributes_of, restore
from osprey_env.engine import batch
from osprey_env.engine.batch import ALL_FINE, SLOT
from osprey_env.engine.cards import CARD_IDS
from osprey_env.engine.state import MAX_TURNS, NO_MOVE, NOBODY
from osprey_env.features.lead_estimates import lead_values
from osprey_env.jit.compiler import Function
from osprey_env.support.checks import (
    check_apart,
    one_of,
    output_array,
    parts_of,
    whole_number,
    whole_numbers,
)
from osprey_env.support.errors import IllegalMove, OspreyError
from osprey_env.support.threads import share

OPEN_FIELDS = ("players", "sides", "dealer", "forfeiter", "round", "turn", "named")
NO_PAST = np.fromiter([()], object)


class Observations(NamedTuple):
    """Each table's observation, action mask and seat, as `Tables.observe` returns them."""

    observations: np.ndarray
    """int8[tables, 594], or 662 in other games."""
    masks: np.ndarray
    """int8[tables, 52]: 1 for each legal action."""
    seats: np.ndarray
    """int64[tables]: the seat that sees each row."""


class Outcomes(NamedTuple):
    """Each table's rewards and whether its game ended, as a step of `Tables` returns them."""

    rewards: np.ndarray
    """float64[tables, players]: each seat's reward for the step."""
    finished: np.ndarray
    """bool[tables]: whether the step ended the game."""


def exclusive(method: Function) -> Function:
    """Lock the tables, since kernels release the GIL between checking a move and making it."""

    @functools.wraps(method)
    def locked(self: "BaseTables", *arguments: object, **options: object) -> object:
        with self._lock:
            return method(self, *arguments, **options)

    return cast(Function, locked)


class BaseTables:
    """The part of `Tables` that holds the games and makes moves. It knows of no player."""

    has_extended_encoding: bool
    _world_keys: np.ndarray | None = None  # Sampled worlds seed their own playouts with these.

    def _set_up(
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
        return attributes_of(self) | {"_lock": None}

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

    @exclusive
    def restart(self, tables: ArrayLike, deck_numbers: ArrayLike) -> None:
        """Start a new game at each of these tables. A deck depends on the seed and its number."""
        chosen = self._checked_tables(tables)
        numbers = whole_numbers("deck_numbers", deck_numbers, len(chosen))
        check_range("deck number", numbers, MAX_DECK_NUMBER + 1)
        batch.restart(self._shared, self._states, self._slots, chosen, numbers)
        self._clear_earlier_rounds(chosen)

    @exclusive
    def game(self, table: int) -> Game:
        """A copy of one table's game."""
        table = whole_number("table", table, 0, self._count - 1)
        past = () if self._pasts is None else self._pasts[table]
        return Game._resume(copy_states(self._states[table : table + 1]), past)

    # The rest serves the packages above `core`, and is not public. It passes moves as codes.

    def by_table(self, field: str) -> np.ndarray:
        """Return a field of every game's state. It must be one of the OPEN_FIELDS."""
        return self._states[one_of("field", field, OPEN_FIELDS)].astype(np.int64)

    @property
    def all_rules(self) -> Sequence[Rules]:
        return self._rules

    def reseed(self, seed: int | None) -> None:
        """Games started from now on take this seed's decks."""
        self._shared["key"] = key_of(seed)

    @exclusive
    def views_of(self, tables: np.ndarray, seats: np.ndarray | None = None) -> Views:
        """The view of a given seat at each of these tables, or by default of the seat to move."""
        seats = np.full(len(tables), NOBODY) if seats is None else seats
        pasts = None if self._pasts is None else self._pasts[tables]
        return Views(view_states(self._states, tables, seats), pasts, self.has_extended_encoding)

    def allows(self, actions: np.ndarray) -> np.ndarray:
        """Whether each table's action is legal."""
        is_card = (actions >= 0) & (actions < CARD_IDS)
        return is_card & (self._slots["legal"] >> actions % CARD_IDS & 1 == 1)

    def refusal(self, table: int, action: int) -> IllegalMove:
        reason = refuse_action(self._states[table : table + 1], action)
        return IllegalMove(f"table {table}: {reason}")

    @exclusive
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

    @exclusive
    def play_trusted(self, codes: np.ndarray) -> Outcomes:
        """Like `play_codes`, with an entry for each table. Each must be legal, or be NO_MOVE."""
        return self._advance(codes, None, are_moves=True)

    @exclusive
    def run_kernel(self, kernel: Callable[..., None], *arguments: object) -> None:
        """Let `kernel(states, *arguments)` make legal moves. No reward or past round is kept."""
        kernel(self._states, *arguments)
        batch.refresh(self._states, self._slots)

    def run_step(self, kernel: Callable[..., int], arguments: tuple[object, ...]) -> int:
        """Run a kernel of `learner_steps.py`, which may restart games, and return its result."""
        with self._lock:
            is_new_round = np.zeros(len(self._last_rounds), np.bool_)
            tables = self._shared, self._states, self._slots, is_new_round, self._last_rounds
            result = kernel(tables, arguments)
            if self._pasts is not None:
                self._keep_rounds(is_new_round)
                self._clear_earlier_rounds(np.flatnonzero(self._states["round"] == 0))
        return result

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

    def _observations_in(self, out: object) -> Observations:
        count, width = self._count, OBSERVATION_SIZES[self.has_extended_encoding]
        rows, masks, seats = (None,) * 3 if out is None else parts_of(out, Observations._fields)
        return Observations(
            output_array("out's observations", rows, (count, width), np.int8),
            output_array("out's masks", masks, (count, CARD_IDS), np.int8),
            output_array("out's seats", seats, (count,), np.int64),
        )

    def _outcomes_in(self, out: object) -> Outcomes:
        rewards, finished = (None,) * 2 if out is None else parts_of(out, Outcomes._fields)
        return Outcomes(
            output_array("out's rewards", rewards, (self._count, self._players), np.float64),
            output_array("out's finished", finished, (self._count,), np.bool_),
        )

    def _advance(self, choices: np.ndarray, out: object, *, are_moves: bool) -> Outcomes:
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
            work = functools.partial(kernel, self._shared, are_moves)
            share(self._threads, work, *columns, *more)
        if self._pasts is not None:
            self._keep_rounds(is_new_round)
            self._clear_earlier_rounds(np.flatnonzero(outcomes.finished & ~self.is_over))

    def _keep_rounds(self, is_new_round: np.ndarray) -> None:
        assert self._pasts is not None
        turns = self._states["turns"]
        for table in np.flatnonzero(is_new_round).tolist():
            self._pasts[table] += (self._last_rounds[table, : turns[table]].tobytes(),)

    def _clear_earlier_rounds(self, tables: np.ndarray) -> None:
        if self._pasts is not None:
            self._pasts[tables] = NO_PAST

    def _checked_tables(self, tables: object) -> np.ndarray:
        chosen = whole_numbers("tables", tables)
        check_range("table", chosen, self._count)
        return chosen


def check_range(name: str, values: np.ndarray, limit: int | np.ndarray) -> None:
    outside = values.view(np.uint64) >= limit  # As unsigned, a negative number is huge too.
    if outside.any():
        raise OspreyError(f"there is no {name} {values[outside][0]}")
