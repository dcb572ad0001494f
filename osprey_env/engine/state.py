"""The record that holds one game, and what each seat may see of it."""

from typing import Any, TypeAlias

import numpy as np

from osprey_env.engine.cards import ALL_CARDS, CARD_IDS
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy

MIN_PLAYERS = 2
MAX_PLAYERS = 6
MAX_ROUNDS = 1000
HAND_SIZE = 4
TABLE_SIZE = 4
TURNS = CARD_IDS - TABLE_SIZE

DECK_END = CARD_IDS  # A deck lies at the end of its array.

FORCED, PLAYED, OPTIONAL = range(3)
NOBODY = -1
NO_MOVE = -1

TURN_BITS = 6  # Enough to count a round's turns.

# Fields that most turns touch come first, to share cache lines. The record has no padding, so
# equal states have equal bytes.
STATE = np.dtype(
    [
        ("players", np.int8),
        ("sides", np.int8),
        ("capture", np.int8),
        ("dealer", np.int8),
        ("seat", np.int8),  # To move.
        ("last_capturer", np.int8),
        ("turn", np.int8),  # Moves made in this round.
        ("pack", np.int8),  # Cards not dealt yet: the end of `deck`.
        ("hand_sizes", np.int8, (MAX_PLAYERS,)),
        ("is_over", np.bool_),
        ("forfeiter", np.int8),  # The side that forfeited, or NOBODY.
        ("rounds", np.int16),  # The most that the game can last.
        ("target", np.int16),  # 0 if there is none.
        ("round", np.int16),  # Counted from 0.
        ("viewer", np.int16),  # Whose view this is; NOBODY in a whole game.
        ("points", np.int16, (MAX_PLAYERS,)),  # By side.
        ("scored_points", np.int16, (MAX_PLAYERS,)),  # By side, in the last round scored.
        ("table", np.int64),
        ("capturers", np.int64),  # Every card that could capture on this table.
        ("named", np.int64),  # The cards of a half-made move.
        ("hands", np.int64, (MAX_PLAYERS,)),
        ("piles", np.int64, (MAX_PLAYERS,)),
        ("barred", np.int64, (MAX_PLAYERS,)),  # Cards that each seat has shown it cannot hold.
        ("captured_on", np.int64, (TURN_BITS,)),  # See `history.py`.
        ("played", np.int8, (CARD_IDS,)),
        ("deck", np.int8, (DECK_END,)),  # Top first.
        ("scored_piles", np.int64, (MAX_PLAYERS,)),  # By side, in the last round scored.
        ("key", np.int64),  # Shuffles every round of this game.
    ],
    align=True,
)

State: TypeAlias = Any
"""One record of `STATE`: a whole game, or a view of one if `conceal` made it."""


@inline
def seat_after(state: State, seat: int) -> int:
    return seat + 1 if seat + 1 < state.players else 0


@inline
def side_of(state: State, seat: int) -> int:
    """Rule 14."""
    return seat % state.sides


@inline
def side_pile(state: State, side: int) -> int:
    pile = 0
    for seat in range(side, state.players, state.sides):
        pile |= state.piles[seat]
    return pile


@inline
def unseen_by(state: State, seat: int) -> int:
    """The cards in the pack and the other hands."""
    seen = state.table | state.hands[seat]
    for other in range(MAX_PLAYERS):
        seen |= state.piles[other]
    return ALL_CARDS & ~seen


@kernel
def conceal(state: State, viewer: int, view: State) -> None:
    """Make `view` all that `viewer` knows. Every secret field of `STATE` is wiped here."""
    copy(view, state)
    view.viewer = viewer
    view.key = 0
    view.deck[:] = 0
    view.hands[:] = 0
    view.hands[viewer] = state.hands[viewer]
    if viewer != state.seat:
        view.named = 0
