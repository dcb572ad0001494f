"""What every seat can see."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from osprey_env.core.one_game.move import Move, code_of, move_from, moves_in
from osprey_env.core.ruleset.notation import ids_in
from osprey_env.core.ruleset.rules import Rules, rules_of
from osprey_env.core.unpickling import attributes_of, restore
from osprey_env.engine import batch, single
from osprey_env.engine.cards import CLUBS, SUITS
from osprey_env.engine.game_flow import last_capturer_after
from osprey_env.engine.moves import is_sweep, table_after
from osprey_env.engine.state import MAX_TURNS, NOBODY, STATE

# A `Past` has an entry for each earlier round: the bytes of its moves' codes, as int64.
Past: TypeAlias = tuple[bytes, ...]


class PublicState:
    """What every seat can see. A `Game` and a `View` both have all of this."""

    __slots__ = ("_past", "_state")
    _state: np.ndarray  # This array holds exactly one engine state.
    _past: Past
    __getstate__, __setstate__ = attributes_of, restore

    @property
    def rules(self) -> Rules:
        """The game's settings."""
        return rules_of(self._state)

    @property
    def table(self) -> tuple[int, ...]:
        """The ids of the cards on the table, in rising order."""
        return ids_in(self._state["table"].item())

    @property
    def piles(self) -> tuple[tuple[int, ...], ...]:
        """By seat, the ids of the cards that it has captured in this round."""
        return tuple(ids_in(pile) for pile in self._by_seat("piles"))

    @property
    def hand_sizes(self) -> tuple[int, ...]:
        """By seat, how many cards it holds."""
        return tuple(self._by_seat("hand_sizes"))

    @property
    def pack_size(self) -> int:
        """How many cards are not dealt yet."""
        return self._state["pack"].item()

    @property
    def barred_ranks(self) -> tuple[tuple[int, ...], ...]:
        """By seat, the ranks that it has shown it cannot hold, by laying a card in this deal."""
        barred = self._by_seat("barred")
        return tuple(tuple(club // SUITS for club in ids_in(cards & CLUBS)) for cards in barred)

    @property
    def dealer(self) -> int:
        """The seat that deals in this round."""
        return self._state["dealer"].item()

    @property
    def last_capturer(self) -> int | None:
        """The seat that captured last in this round, or None if none has."""
        seat = self._state["last_capturer"].item()
        return None if seat == NOBODY else seat

    @property
    def round(self) -> int:
        """The number of this round, counted from 0."""
        return self._state["round"].item()

    @property
    def turn(self) -> int:
        """How many moves have been made in this round."""
        return self._state["turn"].item()

    @property
    def points(self) -> tuple[int, ...]:
        """By side, its points from the rounds scored so far."""
        return tuple(self._state["points"][0, : self._state["sides"].item()].tolist())

    @property
    def sweeps(self) -> tuple[int, ...]:
        """By side, its sweeps in this round. They are 0 if sweeps do not score."""
        return tuple(self._state["sweeps"][0, : self._state["sides"].item()].tolist())

    @property
    def history(self) -> tuple[Move, ...]:
        """This round's moves in order. The seat after the dealer made the first."""
        return tuple(map(move_from, self._history_codes()))

    @property
    def earlier_rounds(self) -> tuple[tuple[Move, ...], ...]:
        """The `history` of each round before this one. Those before a set position are empty."""
        rounds = (np.frombuffer(codes, np.int64).tolist() for codes in self._past)
        return tuple(tuple(map(move_from, codes)) for codes in rounds)

    @property
    def scores(self) -> tuple[float, ...]:
        """By side, its share of the win. All are 0 until the game is over."""
        shares = np.zeros((1, self.rules.sides))
        batch.shares_of_win(self._state, shares)
        return tuple(shares[0].tolist())

    @property
    def forfeiter(self) -> int | None:
        """The side that forfeited the game, if one did."""
        side = self._state["forfeiter"].item()
        return None if side == NOBODY else side

    @property
    def is_over(self) -> bool:
        """Whether the game has ended."""
        return self._state["is_over"].item()

    def legal_moves(self) -> list[Move]:
        """The moves of the seat to move, sorted by card. Another seat's view has none."""
        return moves_in(self._state)

    def is_sweep(self, move: Move) -> bool:
        """Whether a legal move scores for emptying the table."""
        return is_sweep(self._state[0], code_of(move))

    def leftovers_after(self, move: Move) -> tuple[tuple[int, ...], int | None]:
        """The table that a legal move leaves, and the seat that takes it if the round ends."""
        state, code = self._state[0], code_of(move)
        taker = last_capturer_after(state, code)
        return ids_in(table_after(state["table"], code)), None if taker == NOBODY else taker

    def _history_codes(self) -> list[int]:
        codes = np.empty(MAX_TURNS, np.int64)
        return codes[: single.history(self._state, codes)].tolist()

    def _by_seat(self, field: str) -> list[int]:
        return self._state[field][0, : self._state["players"].item()].tolist()


def states_of(positions: Iterable[PublicState]) -> np.ndarray:
    """Copy the engine states of these games or views into one array."""
    return np.frombuffer(bytearray().join(each._state.tobytes() for each in positions), STATE)


def copy_states(states: np.ndarray) -> np.ndarray:
    """Copy states as bytes. NumPy would copy them field by field, which is many times slower."""
    return np.frombuffer(bytearray(states.tobytes()), STATE)
