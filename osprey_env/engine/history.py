"""A round's moves as a sequence of tokens, one for each card that was played or captured."""

import numpy as np

from osprey_env.engine.cards import CARD_IDS
from osprey_env.engine.moves import captured_by, played_by
from osprey_env.engine.state import MAX_PLAYERS, NO_MOVE, NOBODY, State, seat_after
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import as_record, clear, each

PADDING, LAID, CAPTURING, CAPTURED = range(4)
# A token is its event, its seat counted from the observer, and its card.
HISTORY_HIGH = np.tile(
    np.array([CAPTURED, MAX_PLAYERS - 1, CARD_IDS - 1], np.int8), (2 * CARD_IDS, 1)
)
_HISTORY = np.dtype([("tokens", np.int8, HISTORY_HIGH.shape)])


@inline
def _encode(state: State, viewer: int, rows: np.ndarray) -> None:
    history = as_record(rows, _HISTORY)
    clear(history)
    tokens, count = history.tokens, 0
    seat = (state.dealer + 1 - viewer + state.players) % state.players
    for move in state.history[: state.turn]:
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
    """A seat of NOBODY stands for the seat to move."""
    for index, state in enumerate(states):
        _encode(state, state.seat if seats[index] == NOBODY else seats[index], histories[index])
