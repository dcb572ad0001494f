"""The views of many seats at once."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, overload

import numpy as np
from numpy.typing import ArrayLike

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.json_text import views_as_json
from osprey_env.core.one_game.move import refuse_action, refuse_move
from osprey_env.core.one_game.observation import (
    OBSERVATION_SIZES,
    Observation,
    is_extended_observation,
)
from osprey_env.core.one_game.public_state import copy_states, states_of
from osprey_env.core.ruleset.definition_reader import BUILT_IN
from osprey_env.core.ruleset.rules import GAME_BYTES, RULES_BYTES, Rules, rules_of
from osprey_env.core.seeds import derive_keys
from osprey_env.core.unpickling import attributes_of, restore
from osprey_env.engine import batch
from osprey_env.engine.batch import ALL_FINE
from osprey_env.engine.cards import CARD_IDS
from osprey_env.engine.definitions import DEFINITIONS
from osprey_env.engine.encoding import CODES, NO_ROW
from osprey_env.engine.history import HISTORY_HIGH, encode_histories
from osprey_env.engine.sampling import empty_world_counts
from osprey_env.engine.state import NO_MOVE, STATE, empty_states
from osprey_env.support.checks import whole_number, whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError, brief
from osprey_env.support.threads import MAX_THREADS

if TYPE_CHECKING:
    from osprey_env.core.many_games.tables import Tables

MAX_TABLES = 10_000_000


class Views(Sequence[View]):
    """A sequence of views whose seats are each to move. It comes from `Tables.views` or `of`.

    A slice or an array of indices gives another `Views`.
    """

    __getstate__, __setstate__ = attributes_of, restore
    # `sample` makes its result with this. `tables.py` sets it, since that module imports this one.
    make_tables: ClassVar[Callable[..., "Tables"]]

    def __init__(
        self,
        states: np.ndarray,
        pasts: np.ndarray | None = None,
        has_extended_encoding: bool | None = None,
    ) -> None:
        self.states = states  # These are the engine's records, which kernels read.
        # It holds each view's `Past`, or is None if all are in their first round.
        self._pasts = pasts
        # If any of the rules of a `Tables` need the extended encoding, all its views have it.
        if has_extended_encoding is None:
            has_extended_encoding = bool(states["has_extended_encoding"].any())
        self.has_extended_encoding = has_extended_encoding

    @classmethod
    def of(cls, views: Sequence[View]) -> "Views":
        """A batch of these views."""
        is_list = isinstance(views, Sequence) and not isinstance(views, str | bytes)
        if not is_list or not all(isinstance(view, View) for view in views):
            raise OspreyError(f"expected a list of views, not {brief(views)}")
        pasts = np.fromiter((view._past for view in views), object, len(views))
        return cls(states_of(views), pasts)

    @classmethod
    def decode(cls, rows: np.ndarray, games: Sequence[Rules] = ()) -> "Views":
        """Rebuild views from the rows of `observe`. They have no history, and each is of seat 0.

        An observation does not hold a definition, so any that is not built in must be in `games`.
        """
        states, has_extended_encoding = empty_states(len(rows)), is_extended_observation(rows)
        if rows.ndim != 2:
            raise OspreyError(f"observations need a row each, not the shape {rows.shape}")
        entries = np.require(rows, np.int8, ["C", "W"])
        if (row := batch.decode_observations(entries, _rows_by_code(games), states)) != ALL_FINE:
            raise OspreyError(
                f"row {row} is not an Osprey observation, or is of a game that the observation "
                "space does not name; it must not be normalised"
            )
        return cls(states, has_extended_encoding=has_extended_encoding)

    def observe(self) -> Observation:
        """The observations and the action masks, with a row for each view."""
        rows = np.empty((len(self), OBSERVATION_SIZES[self.has_extended_encoding]), np.int8)
        masks = np.empty((len(self), CARD_IDS), np.int8)
        batch.observe_views(self.states, rows, masks)
        return Observation(rows, masks)

    def legal_moves(self, threads: int = 1) -> MoveBatch:
        """The moves of every view, as flat arrays."""
        threads = whole_number("threads", threads, 1, MAX_THREADS)
        return MoveBatch(self.states, self.has_extended_encoding, threads)

    def history(self) -> np.ndarray:
        """int8[views, 104, 3]: this round's moves as tokens, from each view's seat."""
        tokens = np.empty((len(self), *HISTORY_HIGH.shape), np.int8)
        encode_histories(self.states, self.states["viewer"].copy(), tokens)
        return tokens

    def sample(self, seeds: ArrayLike, worlds: int) -> "Tables":
        """Tables that hold this many determinizations of each view, one view after another.

        A view's worlds depend on its own seed alone, and so do their playouts by `play_out`.
        Finished games are not replaced.
        """
        seeds = whole_numbers("seeds", seeds, len(self))
        worlds = whole_number("worlds", worlds, 1, MAX_TABLES)
        count = whole_number("the number of all the worlds", worlds * len(self), 1, MAX_TABLES)
        keys = derive_keys(seeds.repeat(worlds), np.arange(count) % worlds)
        states, counts = empty_states(count), empty_world_counts(self.states)
        batch.sample_worlds(self.states, counts, keys.reshape(-1, worlds), states)
        pasts = None if self._pasts is None else self._pasts.repeat(worlds)
        rules, _ = self.distinct_rules()
        return Views.make_tables(rules, states, pasts, keys, self.has_extended_encoding)

    def as_json(self) -> Iterator[tuple[int, Rules, str]]:
        """Yield each view's row, its rules and the text of its `as_dict`, grouped by rules."""
        distinct, places = self.distinct_rules()
        for place, rules in enumerate(distinct):
            own = self.take(rows := np.flatnonzero(places == place))
            pasts = itertools.repeat(()) if own._pasts is None else own._pasts
            texts = views_as_json(own.states, pasts, rules)
            yield from zip(rows.tolist(), itertools.repeat(rules), texts, strict=False)

    def take(self, rows: np.ndarray) -> "Views":
        pasts = None if self._pasts is None else self._pasts[rows]
        return Views(gather_states(self.states, rows), pasts, self.has_extended_encoding)

    @staticmethod
    def joined(parts: Sequence["Views"]) -> "Views":
        """One batch of several that come from the same tables."""
        states = np.concatenate([each.states.view(np.uint8) for each in parts]).view(STATE)
        pasts = [each._pasts for each in parts if each._pasts is not None]
        return Views(
            states, np.concatenate(pasts) if pasts else None, parts[0].has_extended_encoding
        )

    def with_encoding(self, has_extended_encoding: bool) -> "Views":
        return Views(self.states, self._pasts, has_extended_encoding)

    def hashes(self) -> np.ndarray:
        """A seed for each view, which depends on that view alone."""
        states = copy_states(self.states)
        states["variant"] = DEFINITIONS["code"][states["variant"]]
        words = states.view(np.int64).reshape(len(self), -1)
        return derive_keys(0, words @ (derive_keys(0, np.arange(words.shape[1])) | 1))

    def team_sizes(self) -> np.ndarray:
        return self.states["players"] // self.states["sides"]

    def places_in_team(self) -> np.ndarray:
        """For each view, the place of its seat among the seats of its side, counted from 0."""
        return self.states["viewer"] // self.states["sides"]

    def distinct_rules(self, length: int = RULES_BYTES) -> tuple[list[Rules], np.ndarray]:
        """The distinct rules of these views, and for each view the place of its own in that list.

        Rules count as distinct if their states differ in the first `length` bytes.
        """
        prefixes = _prefixes(self.states, length)
        # Usually all views share their rules, and this test is far quicker than sorting.
        if (prefixes == prefixes[:1]).all():
            return [rules_of(self.states)] if len(self) else [], np.zeros(len(self), np.int64)
        _, firsts, places = np.unique(prefixes, return_index=True, return_inverse=True)
        return [rules_of(self.states[first:]) for first in firsts.tolist()], places

    def games(self) -> list[Rules]:
        """One `Rules` for each distinct variant and set of house rules among these views."""
        return self.distinct_rules(GAME_BYTES)[0]

    def check_to_move(self) -> None:
        states = self.states
        waiting = np.flatnonzero(states["is_over"] | (states["viewer"] != states["seat"]))
        if len(waiting):
            raise OspreyError(f"view {waiting[0]} has no move: it is not that seat's turn")

    def refusals(self, codes: np.ndarray) -> Iterator[tuple[int, IllegalMove]]:
        """Yield the row and the error of each move in `codes` that is illegal in its view."""
        rows = np.arange(len(self))
        while (index := batch.first_illegal_move(self.states, rows, codes[rows])) != ALL_FINE:
            row, rows = int(rows[index]), rows[index + 1 :]
            yield row, refuse_move(self.states[row : row + 1], int(codes[row]))

    def name_cards(self, actions: np.ndarray) -> tuple[np.ndarray, "Views"]:
        """Take one action in a copy of each view.

        Return each move's code, or NO_MOVE where the move is still half made, and the views of
        those half-made moves.
        """
        states, codes = copy_states(self.states), np.empty(len(self), np.int64)
        row = batch.name_cards(states, actions, codes)
        if row != ALL_FINE:
            refusal = refuse_action(states[row : row + 1], int(actions[row]))
            raise IllegalMove(f"action for row {row}: {refusal}")
        named = Views(states, self._pasts, self.has_extended_encoding)
        return codes, named.take(np.flatnonzero(codes == NO_MOVE))

    def __len__(self) -> int:
        return len(self.states)

    def __iter__(self) -> Iterator[View]:
        return map(self._view, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> View: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> "Views": ...
    def __getitem__(self, index: int | slice | np.ndarray) -> "View | Views":
        if isinstance(index, list) or (isinstance(index, np.ndarray) and index.ndim):
            return self.take(np.arange(len(self))[index].ravel())
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self._view(chosen)
        return self.take(np.arange(chosen.start, chosen.stop, chosen.step))

    def _view(self, row: int) -> View:
        past = () if self._pasts is None else self._pasts[row]
        return View(copy_states(self.states[row : row + 1]), past)


def _rows_by_code(games: Sequence[Rules]) -> np.ndarray:
    """For each value of an observation's entry `variant`, the row of its game, or NO_ROW."""
    rows, firsts = np.full(CODES, NO_ROW), dict[int, Rules]()
    rows[: len(BUILT_IN)] = range(len(BUILT_IN))
    for rules in games:
        first = firsts.setdefault(code := rules.engine_form.code, rules)
        if first.engine_form != rules.engine_form:
            raise OspreyError(
                f"{first.game_name} and {rules.game_name} have the same number in observations, "
                "so a policy that decodes those cannot train on both; use the algorithm move-ppo"
            )
        rows[code] = first.row
    return rows


def _prefixes(states: np.ndarray, length: int) -> np.ndarray:
    """The first bytes of each state."""
    return np.ndarray(len(states), f"S{length}", states, strides=states.strides)


def gather_states(states: np.ndarray, indices: np.ndarray) -> np.ndarray:
    copies = empty_states(len(indices))
    batch.gather(states, indices, copies)
    return copies


def view_states(states: np.ndarray, indices: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """What each of `seats` knows of `states[indices]`. NOBODY means the seat to move."""
    views = empty_states(len(indices))
    batch.take_views(states, indices, seats, views)
    return views
