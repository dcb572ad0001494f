"""How a state keeps its round's moves, and how they are encoded as tokens for a network.

`played` has the card of each turn. The set captured_on[b] has the cards that were captured on any
turn whose number, counted from 1, has bit b. Together they take a quarter of the memory that a list
of moves would.
"""

import numpy as np

from osprey_env.engine.cards import ALL_CARDS, CARD_IDS
from osprey_env.engine.moves import captured_by, move_of, played_by
from osprey_env.engine.state import (
    MAX_PLAYERS,
    MAX_TURNS,
    NO_MOVE,
    NOBODY,
    TURN_BITS,
    State,
    seat_after,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import as_record, clear, each

PADDING, LAID, CAPTURING, CAPTURED = range(4)
# A token has three entries: its event, its seat counted from the observer, and its card.
HISTORY_HIGH = np.tile(
    np.array([CAPTURED, MAX_PLAYERS - 1, CARD_IDS - 1], np.int8), (2 * CARD_IDS, 1)
)
_HISTORY = np.dtype([("tokens", np.int8, HISTORY_HIGH.shape)])
_UNKNOWN = -1
# _MARKS[turn, b] has all its bits set if turn + 1 has bit b, and is otherwise 0.
_MARKS = -(np.arange(1, MAX_TURNS + 1)[:, None] >> np.arange(TURN_BITS) & 1)


@inline
def forget_moves(state: State) -> None:
    state.played[:] = _UNKNOWN
    state.captured_on[:] = 0


@inline
def note_move(state: State, move: int) -> None:
    state.played[state.turn] = played_by(move)
    if captured_by(move):
        marks = _MARKS[state.turn]
        for bit in range(TURN_BITS):
            state.captured_on[bit] |= captured_by(move) & marks[bit]


@inline
def move_on(state: State, turn: int) -> int:
    """The move that was made on this turn of the round.

    It is NO_MOVE if the turn is still to come, or came before a position that was set up by hand.
    """
    captured = ALL_CARDS
    for bit in range(TURN_BITS):
        captured &= ~(state.captured_on[bit] ^ _MARKS[turn, bit])
    return NO_MOVE if state.played[turn] == _UNKNOWN else move_of(state.played[turn], captured)


@inline
def list_history(state: State, moves: np.ndarray) -> int:
    """Write the round's known moves, and return their number."""
    count = 0
    for turn in range(state.turn):
        moves[count] = move_on(state, turn)
        count += moves[count] != NO_MOVE
    return count


@kernel
def list_histories(states: np.ndarray, moves: np.ndarray, counts: np.ndarray) -> None:
    for index, state in enumerate(states):
        counts[index] = list_history(state, moves[index])


@inline
def encode_history(state: State, viewer: int, rows: np.ndarray) -> None:
    history = as_record(rows, _HISTORY)
    clear(history)
    tokens, count = history.tokens, 0
    seat = (state.dealer + 1 - viewer + state.players) % state.players
    for turn in range(state.turn):
        move = move_on(state, turn)
        if move != NO_MOVE:
            event = CAPTURING if captured_by(move) else LAID
            tokens[count, 0], tokens[count, 1], tokens[count, 2] = event, seat, played_by(move)
            count += 1
            for card in each(captured_by(move)):
                tokens[count, 0], tokens[count, 1], tokens[count, 2] = CAPTURED, seat, card
                count += 1
        seat = seat_after(state, seat)


@kernel
def encode_histories(states: np.ndarray, seats: np.ndarray, histories: np.ndarray) -> None:
    """Write each history as its entry of `seats` sees it, where NOBODY means the seat to move."""
    for index, state in enumerate(states):
        encode_history(
            state, state.seat if seats[index] == NOBODY else seats[index], histories[index]
        )
