"""The course of a game: dealing, turns and the end of a round (rules 3 to 7, 11 and 13)."""

import numpy as np

from osprey_env.engine.cards import CARD_IDS, only
from osprey_env.engine.chance import derive, pick, shuffle
from osprey_env.engine.history import forget_moves, move_on, note_move
from osprey_env.engine.moves import (
    MAX_MOVES,
    captured_by,
    capturers_of,
    capturers_through,
    list_moves,
    played_by,
    table_after,
    won_by,
)
from osprey_env.engine.scoring import ROUND_POINTS, is_last_round, round_points
from osprey_env.engine.state import (
    DECK_END,
    FORCED,
    HAND_SIZE,
    NO_MOVE,
    NOBODY,
    TABLE_SIZE,
    TURNS,
    State,
    seat_after,
    side_of,
    side_pile,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch

_DEALER_LOT = -1  # The child of a game's key that picks the dealer; child r shuffles round r.


@inline
def draw(state: State) -> int:
    """Take the top card of the pack, as a set."""
    card = state.deck[DECK_END - state.pack]
    state.pack -= 1
    return only(card)


@inline
def full_deal(state: State) -> int:
    """How many cards a deal hands out, if the pack has that many."""
    return HAND_SIZE * state.players


@inline
def leaders_share(state: State) -> int:
    """How many cards the seat after the dealer gets in the next deal."""
    return -(-min(state.pack, full_deal(state)) // state.players)


@kernel
def deal(state: State) -> None:
    """Rules 4 to 7."""
    seat = state.seat = seat_after(state, state.dealer)
    for _ in range(min(state.pack, full_deal(state))):
        state.hands[seat] |= draw(state)
        state.hand_sizes[seat] += 1
        seat = seat_after(state, seat)
    state.barred[:] = 0


@inline
def clear_hands(state: State) -> None:
    state.hands[:] = 0
    state.hand_sizes[:] = 0
    state.named = 0


@kernel
def open_round(state: State) -> None:
    """Start the round from `state.deck` as it lies."""
    clear_hands(state)
    state.piles[:] = 0
    forget_moves(state)
    state.turn, state.pack, state.last_capturer = 0, CARD_IDS, NOBODY
    deal(state)
    state.table = 0
    for _ in range(TABLE_SIZE):
        state.table |= draw(state)
    state.capturers = capturers_of(state.table)


@kernel
def start_round(state: State) -> None:
    for card in range(CARD_IDS):
        state.deck[card] = card
    shuffle(state.deck, derive(state.key, state.round))
    open_round(state)


@kernel
def start_game(state: State, key: int) -> None:
    """Start afresh under the rules that `state` holds. `key` settles every deck, and rule 3."""
    state.key = key
    state.dealer = pick(derive(key, _DEALER_LOT), state.players)
    state.round, state.is_over = 0, False
    state.forfeiter = state.viewer = NOBODY
    state.points[:] = 0
    state.scored_points[:] = 0
    state.scored_piles[:] = 0
    start_round(state)


@inline
def make_move(state: State, move: int) -> None:
    """One legal turn, and nothing that follows from it."""
    seat, card, captured = state.seat, played_by(move), captured_by(move)
    state.hands[seat] ^= only(card)
    state.hand_sizes[seat] -= 1
    if captured:
        state.piles[seat] |= captured | only(card)
        state.last_capturer = seat
        state.table ^= captured
        state.capturers = capturers_of(state.table)
    else:
        if state.capture == FORCED:
            state.barred[seat] |= state.capturers
        state.table |= only(card)
        state.capturers |= capturers_through(card, state.capturers)
    note_move(state, move)
    state.turn += 1
    state.named = 0
    state.seat = seat_after(state, seat)


@inline
def last_capturer_after(state: State, move: int) -> int:
    return state.seat if captured_by(move) else state.last_capturer


@inline
def rewind_deal(state: State) -> None:
    """Take back this deal's moves, as far as the history goes. `last_capturer` stays."""
    while state.turn % full_deal(state) and move_on(state, state.turn - 1) != NO_MOVE:
        state.turn -= 1
        move, seat = move_on(state, state.turn), (state.seat - 1) % state.players
        state.seat, state.table = seat, table_after(state.table, move)
        state.hands[seat] |= only(played_by(move))
        state.hand_sizes[seat] += 1
        state.piles[seat] ^= won_by(move)
    state.barred[:] = 0
    state.capturers = capturers_of(state.table)


@kernel
def score_round(state: State) -> None:
    """Rule 13, then the points, and whether the game ends with them."""
    if state.last_capturer != NOBODY:
        state.piles[state.last_capturer] |= state.table
        state.table = state.capturers = 0
    for side in range(state.sides):
        state.scored_piles[side] = side_pile(state, side)
    for side in range(state.sides):
        state.scored_points[side] = round_points(state.scored_piles[: state.sides], side)
        state.points[side] += state.scored_points[side]
    state.is_over = is_last_round(state)


@inline
def play_in_round(state: State, move: int) -> bool:
    """Make a legal move, then deal or score as needed. Return whether it ended the round."""
    make_move(state, move)
    if state.hand_sizes[state.seat]:
        return False
    if state.pack:
        deal(state)
        return False
    score_round(state)
    return True


@inline
def next_round(state: State) -> None:
    state.round += 1
    state.dealer = seat_after(state, state.dealer)
    start_round(state)


@inline
def play(state: State, move: int) -> bool:
    """`play_in_round`, and start the next round if there is one."""
    ended_round = play_in_round(state, move)
    if ended_round and not state.is_over:
        next_round(state)
    return ended_round


@kernel
def skip_forced_moves(state: State, to_the_end: bool) -> bool:
    """Play on while a turn has one move. Return whether that ended the round, if it may."""
    moves = scratch(MAX_MOVES, np.int64)
    while (to_the_end or state.turn < TURNS - 1) and list_moves(state, moves) == 1:
        if play_in_round(state, moves[0]):
            return True
    return False


@kernel
def forfeit(state: State) -> None:
    """End the game against the side to move: the others get all points of every round left."""
    rounds_left = 1 if state.target else state.rounds - state.round
    state.forfeiter = side_of(state, state.seat)
    for side in range(state.sides):
        state.scored_points[side] = 0 if side == state.forfeiter else ROUND_POINTS * rounds_left
        state.points[side] += state.scored_points[side]
    state.scored_piles[:] = 0
    state.named = 0
    state.is_over = True
