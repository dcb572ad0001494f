"""The record that holds one game, and what each seat may see of it."""

from typing import Annotated, TypeAlias

import numpy as np

from osprey_env.engine.cards import ALL_CARDS, CARD_IDS
from osprey_env.engine.definitions import definition_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, size
from osprey_env.jit.lowering import with_constants
from osprey_env.jit.signatures import ArrayOf, Record

MIN_PLAYERS = 2
MAX_PLAYERS = 6
MAX_ROUNDS = 1000
MAX_HAND_SIZE = 10
MAX_TABLE_SIZE = 8
MAX_SWEEP = 10
MAX_TURNS = CARD_IDS
DECK_END = CARD_IDS  # A deck of any size ends at this index of its array.

FORCED, PLAYED, OPTIONAL = range(3)
NOBODY = -1
NO_MOVE = -1

TURN_BITS = 6  # This many bits are enough to count a round's turns.

# Fields that most turns touch come first, to share cache lines. The record has no padding, so
# equal states have equal bytes.
STATE = np.dtype(
    [
        # These fields hold the rules: which game it is, how long it lasts, and who plays it.
        ("cards", np.int64),
        ("variant", np.uint16),  # This is the game's row in this process's DEFINITIONS.
        ("hand_size", np.int8),
        ("table_size", np.int8),
        ("sweep", np.int8),
        ("capture", np.int8),
        ("rounds", np.int16),  # The game lasts at most this many rounds.
        ("target", np.int16),  # The game is played to this many points, or 0 if it has no target.
        ("players", np.int8),
        ("sides", np.int8),
        # `settle_rules` derives these three fields from the rules.
        ("turns", np.int8),  # A round has this many turns.
        ("sweep_turns", np.int8),  # A sweep scores only while `turn` is below this.
        ("has_extended_encoding", np.bool_),  # This is set in every game but the classic one.
        # The other fields change as the game is played.
        ("dealer", np.int8),
        ("round", np.int16),  # Rounds are counted from 0.
        ("seat", np.int8),  # This seat is to move.
        ("last_capturer", np.int8),
        ("turn", np.int8),  # This many moves have been made in the round.
        ("pack", np.int8),  # This many cards, at the end of `deck`, are not dealt yet.
        ("is_over", np.bool_),
        ("forfeiter", np.int8),  # This is the side that forfeited, or NOBODY.
        ("viewer", np.int8),  # A view belongs to this seat. A whole game has NOBODY.
        ("hand_sizes", np.int8, (MAX_PLAYERS,)),
        ("spare", np.int8),
        ("table", np.int64),
        ("capturers", np.int64),  # These cards could capture on this table.
        ("sums", np.int64),  # Groups of two or more of the table's cards have these sums.
        ("named", np.int64),  # These cards have been named in a half-made move.
        ("hands", np.int64, (MAX_PLAYERS,)),
        ("piles", np.int64, (MAX_PLAYERS,)),
        # Each seat has shown, by laying a card under forced capture, that it holds none of these.
        ("barred", np.int64, (MAX_PLAYERS,)),
        # This and `played` hold the round's moves, as `history.py` describes.
        ("captured_on", np.int64, (TURN_BITS,)),
        ("played", np.int8, (MAX_TURNS,)),
        ("deck", np.int8, (DECK_END,)),  # The top card comes first.
        ("more_spare", np.int8, (4,)),
        ("sweeps", np.int8, (MAX_PLAYERS,)),  # Each side has this many sweeps in this round.
        # The three `scored_` fields hold each side's results in the last round that was scored.
        ("scored_sweeps", np.int8, (MAX_PLAYERS,)),
        ("scored_piles", np.int64, (MAX_PLAYERS,)),
        ("scored_points", np.int32, (MAX_PLAYERS,)),
        ("points", np.int32, (MAX_PLAYERS,)),  # Each side has this many points in the game.
        ("key", np.int64),  # Every shuffle of the game derives from this key.
    ],
    align=True,
)

State: TypeAlias = Record
"""One record of `STATE`: a whole game, or a view of one if `conceal` made it."""
States = Annotated[np.ndarray, ArrayOf(STATE)]

# The classic game is Osprey with no house rule. Other games have the extended encoding.
CLASSIC_HAND_SIZE = CLASSIC_TABLE_SIZE = 4
CLASSIC_GAME = ALL_CARDS, 0, CLASSIC_HAND_SIZE, CLASSIC_TABLE_SIZE, 0
# Kernels that read a state of the classic game through this dtype are compiled for that game alone.
CLASSIC_STATE = with_constants(
    STATE, variant=0, sweep=0, sweep_turns=0, has_extended_encoding=False
)


def empty_states(count: int) -> np.ndarray:
    """An uninitialised array of states, made microseconds faster than by np.empty(count, STATE)."""
    return np.frombuffer(np.empty(count * STATE.itemsize, np.uint8), STATE)


def start_of(field: str) -> int:
    """The offset of a field within a state, in bytes."""
    return dict(STATE.fields or {})[field][1]


@inline
def full_deal(state: State) -> int:
    """How many cards a deal hands out, if the pack has that many."""
    return state.hand_size * state.players


@inline
def settle_rules(state: State) -> None:
    """Fill in the fields that follow from the rules, such as `turns`."""
    state.turns = size(state.cards) - state.table_size
    definition = definition_of(state)
    state.sweep_turns = state.turns - 1 + definition.last_card_sweeps if state.sweep else 0
    if not definition.last_deal_sweeps:
        state.sweep_turns -= state.sweep_turns % full_deal(state)
    game = state.cards, definition.code, state.hand_size, state.table_size, state.sweep
    state.has_extended_encoding = game != CLASSIC_GAME


@inline
def seats_of(state: State) -> range:
    """The range of the game's seats, with a constant bound that lets the compiler unroll a loop."""
    return range(min(state.players, MAX_PLAYERS))


@inline
def sides_of(state: State) -> range:
    return range(min(state.sides, MAX_PLAYERS))


@inline
def seat_after(state: State, seat: int) -> int:
    return seat + 1 if seat + 1 < state.players else 0


@inline
def counted_from(first: int, seat: int, state: State) -> int:
    """How many places after the seat `first` this seat comes."""
    return seat - first + state.players * (seat < first)  # A branch would be mispredicted.


@inline
def side_of(state: State, seat: int) -> int:
    """The side that a seat plays for (rule 14)."""
    return seat if seat < state.sides else seat % state.sides  # The test saves a slow division.


@inline
def side_pile(state: State, side: int) -> int:
    pile = state.piles[side]
    for partner in (side + state.sides, side + 2 * state.sides):
        pile |= state.piles[partner] if partner < state.players else 0
    return pile


@inline
def unseen_by(state: State, seat: int) -> int:
    """The cards that a seat cannot see, which are those in the pack and in the other hands."""
    seen = state.table | state.hands[seat]
    for other in range(MAX_PLAYERS):
        seen |= state.piles[other]
    return state.cards & ~seen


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
