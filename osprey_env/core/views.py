"""All that a seat knows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, overload

import numpy as np

from osprey_env.core.move import Move, move_from, moves_in
from osprey_env.core.notation import ids_in, names_of
from osprey_env.core.rules import Rules, rules_of
from osprey_env.core.seeds import draw_key
from osprey_env.engine import batch, single
from osprey_env.engine.cards import CLUBS, PACK_SIZE, SUITS
from osprey_env.engine.encoding import FIELDS, OBSERVATION, OBSERVATION_SIZE
from osprey_env.engine.sampling import WAYS_SHAPE
from osprey_env.engine.state import NO_MOVE, NOBODY, STATE
from osprey_env.support.errors import OspreyError, shown

if TYPE_CHECKING:
    from osprey_env.core.game import Game


class Observation(NamedTuple):
    observation: np.ndarray
    action_mask: np.ndarray


class OpenFacts:
    """What every seat can see, in a `Game` and in a `View` alike."""

    __slots__ = ("_state",)
    _state: np.ndarray  # Of one engine state.

    @property
    def rules(self) -> Rules:
        return rules_of(self._state[0])

    @property
    def table(self) -> tuple[int, ...]:
        return ids_in(self._state["table"].item())

    @property
    def piles(self) -> tuple[tuple[int, ...], ...]:
        """What each seat has captured in this round."""
        return tuple(ids_in(pile) for pile in self._by_seat("piles"))

    @property
    def hand_sizes(self) -> tuple[int, ...]:
        return tuple(self._by_seat("hand_sizes"))

    @property
    def pack_size(self) -> int:
        """How many cards are not dealt yet."""
        return self._state["pack"].item()

    @property
    def barred_ranks(self) -> tuple[tuple[int, ...], ...]:
        """The ranks that each seat has shown that it cannot hold, by laying a card in this deal."""
        barred = self._by_seat("barred")
        return tuple(tuple(club // SUITS for club in ids_in(cards & CLUBS)) for cards in barred)

    @property
    def dealer(self) -> int:
        return self._state["dealer"].item()

    @property
    def last_capturer(self) -> int | None:
        seat = self._state["last_capturer"].item()
        return None if seat == NOBODY else seat

    @property
    def round(self) -> int:
        """Counted from 0."""
        return self._state["round"].item()

    @property
    def points(self) -> tuple[int, ...]:
        """Each side's points from the rounds scored so far."""
        return tuple(self._state["points"][0, : self._state["sides"].item()].tolist())

    @property
    def history(self) -> tuple[Move, ...]:
        """This round's moves in order. The seat after the dealer made the first."""
        codes = self._state["history"][0].tolist()
        return tuple(move_from(code) for code in codes if code != NO_MOVE)

    @property
    def is_over(self) -> bool:
        return self._state["is_over"].item()

    def legal_moves(self) -> list[Move]:
        """The moves of the seat to move, sorted by card; none in another seat's view."""
        return moves_in(self._state)

    def _by_seat(self, field: str) -> list[int]:
        return self._state[field][0, : self._state["players"].item()].tolist()


class View(OpenFacts):
    """What one seat with perfect memory knows. It is immutable, and holds no hidden card."""

    __slots__ = ()

    def __init__(self, state: np.ndarray) -> None:
        """Views come from `Game.view`."""
        object.__setattr__(self, "_state", state)

    @property
    def seat(self) -> int:
        """Whose view this is."""
        return self._state["viewer"].item()

    @property
    def to_move(self) -> int:
        return self._state["seat"].item()

    @property
    def hand(self) -> tuple[int, ...]:
        return ids_in(self._state["hands"].item(0, self.seat))

    @property
    def named(self) -> tuple[int, ...]:
        """The cards that this seat has named in a half-made move."""
        return ids_in(self._state["named"].item())

    def observe(self) -> Observation:
        return observation_of(self._state, self.seat)

    def sample(self, rng: np.random.Generator) -> "Game":
        """A game drawn uniformly from the deals that fit this view."""
        from osprey_env.core.game import Game  # noqa: PLC0415 (a game makes views, too)

        state = np.empty(1, STATE)
        single.sample(self._state, np.empty(WAYS_SHAPE), draw_key(rng), state)
        return Game._resume(state)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("a View cannot be changed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._state.tobytes() == other._state.tobytes()

    def __hash__(self) -> int:
        return hash(self._state.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self._state,)

    def __repr__(self) -> str:
        return f"<View of seat {self.seat}: [{names_of(self.hand)}] on [{names_of(self.table)}]>"


class Views(Sequence[View]):
    """The views of many seats that are each to move, for `act_batch`."""

    def __init__(self, states: np.ndarray) -> None:
        """Views come from `Tables.views`, or from `Views.of`."""
        self._states = states

    @classmethod
    def of(cls, views: Sequence[View]) -> "Views":
        if not isinstance(views, Sequence) or not all(isinstance(view, View) for view in views):
            raise OspreyError(f"expected a list of views, not {shown(views)}")
        return cls(np.frombuffer(bytearray().join(v._state.tobytes() for v in views), STATE))

    def observe(self) -> Observation:
        """The observations and the masks, one row for each view."""
        rows = np.empty((len(self), OBSERVATION_SIZE), np.int8)
        masks = np.empty((len(self), PACK_SIZE), np.int8)
        batch.observe_views(self._states, rows, masks)
        return Observation(rows, masks)

    def __len__(self) -> int:
        return len(self._states)

    @overload
    def __getitem__(self, index: int) -> View: ...
    @overload
    def __getitem__(self, index: slice) -> "Views": ...
    def __getitem__(self, index: int | slice) -> "View | Views":
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return View(copy_states(self._states[chosen : chosen + 1]))
        return Views(gather_states(self._states, np.array(chosen, np.int64)))


def observation_of(game: np.ndarray, seat: int) -> Observation:
    row, mask = np.empty(OBSERVATION_SIZE, np.int8), np.empty(PACK_SIZE, np.int8)
    single.observe(game, seat, row, mask)
    return Observation(row, mask)


def split_observation(observation: np.ndarray) -> dict[str, np.ndarray]:
    """An observation, or a batch of them, as its named fields."""
    if not isinstance(observation, np.ndarray) or observation.shape[-1:] != (OBSERVATION_SIZE,):
        raise OspreyError(
            f"an observation is an array of {OBSERVATION_SIZE}, not {shown(observation)}"
        )
    fields = observation.astype(np.int8, order="C").view(OBSERVATION)[..., 0]
    return {name: fields[name] for name, _, _ in FIELDS}


def decode_views(rows: np.ndarray) -> np.ndarray:
    """The engine's views from rows of observations, with each observer as seat 0."""
    if rows.ndim != 2 or rows.shape[1] != OBSERVATION_SIZE:
        raise OspreyError(f"observations must have {OBSERVATION_SIZE} columns, not {rows.shape}")
    views = np.empty(len(rows), STATE)
    row = batch.decode_observations(np.require(rows, np.int8, ["C", "W"]), views)
    if row != batch.ALL_FINE:
        raise OspreyError(f"row {row} is not an Osprey observation; it must not be normalised")
    return views


def copy_states(states: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, which is many times slower."""
    return np.frombuffer(bytearray(states.tobytes()), STATE)


def gather_states(states: np.ndarray, indices: np.ndarray) -> np.ndarray:
    copies = np.empty(len(indices), STATE)
    batch.gather(states, indices, copies)
    return copies
