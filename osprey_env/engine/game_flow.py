"""The flow of a game: dealing, turns and the end of a round (rules 3 to 7, 11 and 13)."""

import numpy as np

from osprey_env.engine.cards import FACE_CARDS, below, only, total_value, whole_ranks
from osprey_env.engine.definitions import definition_of
from osprey_env.engine.history import forget_moves, move_on, note_move
from osprey_env.engine.moves import (
    MAX_MOVES,
    add_to_table,
    captured_by,
    is_sweep,
    list_moves,
    played_by,
    set_table,
    table_after,
    won_by,
)
from osprey_env.engine.rng import derive, pick, shuffle
from osprey_env.engine.scoring import count_points, is_last_round, most_round_points
from osprey_env.engine.state import (
    DECK_END,
    FORCED,
    NO_MOVE,
    NOBODY,
    State,
    full_deal,
    seat_after,
    seats_of,
    settle_rules,
    side_of,
    side_pile,
    sides_of,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, scratch, size

_DEALER_DRAW = -1  # This child of a game's key picks the dealer, and child r shuffles round r.
_DEAL_AGAIN = 0  # A shuffle never uses this child of its key, so a second shuffle can.


@inline
def draw(state: State) -> int:
    """Take the top card off the pack, and return it as a set of one card."""
    card = state.deck[DECK_END - state.pack]
    state.pack -= 1
    return only(card)


@inline
def leaders_share(state: State) -> int:
    """How many cards the seat after the dealer gets in the next deal."""
    return -(-min(state.pack, full_deal(state)) // state.players)


@kernel
def deal(state: State) -> None:
    """Deal the next hands from the pack, and give the turn to the leader (rules 4 to 7)."""
    seat = state.seat = seat_after(state, state.dealer)
    top, count = DECK_END - state.pack, min(state.pack, full_deal(state))
    for order in seats_of(state):
        hand, place = 0, order
        while place < count:
            hand, place = hand | only(state.deck[top + place]), place + state.players
        state.hands[seat], state.hand_sizes[seat] = hand, size(hand)
        seat = seat_after(state, seat)
    state.pack -= count
    state.barred[:] = 0


@inline
def clear_hands(state: State) -> None:
    state.hands[:] = 0
    state.hand_sizes[:] = 0
    state.named = 0


@inline
def is_fit(state: State, table: int) -> bool:
    """Whether a round may open on this table."""
    for number in range(definition_of(state).limit_count):
        limit = definition_of(state).limits[number]
        if size(table & limit.cards) > limit.most:
            return False
    return True


@inline
def opening_sweeps(state: State, table: int) -> int:
    """How many sweeps the dealer scores by taking this first table; 0 if the table stays."""
    for sweeps in range(1, definition_of(state).opening_sweeps + 1):
        if total_value(table) == sweeps * definition_of(state).total and not table & FACE_CARDS:
            return sweeps
    return 0


@kernel
def open_round(state: State) -> bool:
    """Start the round from `state.deck`, unshuffled. Return whether the first table is allowed."""
    clear_hands(state)
    state.piles[:] = 0
    state.sweeps[:] = 0
    forget_moves(state)
    state.turn, state.pack, state.last_capturer = 0, size(state.cards), NOBODY
    deal(state)
    table = 0
    for _ in range(state.table_size):
        table |= draw(state)
    sweeps, is_allowed = opening_sweeps(state, table), is_fit(state, table)
    if sweeps:
        state.piles[state.dealer], state.last_capturer, table = table, state.dealer, 0
        state.sweeps[side_of(state, state.dealer)] = sweeps if state.sweep else 0
    set_table(state, table)
    return is_allowed


@kernel
def _sort_pack(cards: int, deck: np.ndarray) -> None:
    if cards == below(len(deck)):  # With no gaps in the ids, this loop compiles to SIMD.
        for place in range(len(deck)):
            deck[place] = place
    else:
        for place, card in enumerate(each(cards)):
            deck[place] = card


@kernel
def start_round(state: State) -> None:
    deck, key = state.deck[DECK_END - size(state.cards) :], derive(state.key, state.round)
    while True:
        _sort_pack(state.cards, deck)
        shuffle(deck, key)
        if open_round(state):
            return
        key = derive(key, _DEAL_AGAIN)


@kernel
def start_game(state: State, key: int) -> None:
    """Start a new game under the rules that `state` holds.

    `key` settles every round's deck, and who deals first (rule 3).
    """
    settle_rules(state)
    state.key = key
    state.dealer = pick(derive(key, _DEALER_DRAW), state.players)
    state.round, state.is_over = 0, False
    state.forfeiter = state.viewer = NOBODY
    state.points[:] = 0
    state.scored_points[:] = 0
    state.scored_piles[:] = 0
    state.scored_sweeps[:] = 0
    start_round(state)


@inline
def make_move(state: State, move: int) -> None:
    """Make a legal move and pass the turn on, but neither deal nor score."""
    seat, card, captured = state.seat, played_by(move), captured_by(move)
    state.hands[seat] ^= only(card)
    state.hand_sizes[seat] -= 1
    note_move(state, move)
    if captured:
        if is_sweep(state, move):
            state.sweeps[side_of(state, seat)] += 1
        state.piles[seat] |= captured | only(card)
        state.last_capturer = seat
        set_table(state, state.table ^ captured)
    else:
        if state.capture == FORCED:
            state.barred[seat] |= state.capturers & whole_ranks(state.cards)
        add_to_table(state, card)
    state.turn += 1
    state.named = 0
    state.seat = seat_after(state, seat)


@inline
def last_capturer_after(state: State, move: int) -> int:
    return state.seat if captured_by(move) else state.last_capturer


@inline
def rewind_deal(state: State) -> None:
    """Take back this deal's moves, as far as the history goes. `last_capturer` is not restored."""
    while state.turn % full_deal(state) and move_on(state, state.turn - 1) != NO_MOVE:
        state.turn -= 1
        move, seat = move_on(state, state.turn), (state.seat - 1) % state.players
        state.seat, state.table = seat, table_after(state.table, move)
        state.hands[seat] |= only(played_by(move))
        state.hand_sizes[seat] += 1
        state.piles[seat] ^= won_by(move)
        state.sweeps[side_of(state, seat)] -= is_sweep(state, move)
    state.barred[:] = 0
    set_table(state, state.table)


@kernel
def reopen_round(state: State) -> bool:
    """Go back to the round's start, with a deck that deals the finished deals as they were played.

    Return False, and change nothing, if there is no such deal or the history lacks its moves.
    """
    dealt = state.turn - state.turn % full_deal(state)
    if not dealt or move_on(state, 0) == NO_MOVE:
        return False
    deck, first_table = state.deck[DECK_END - size(state.cards) :], state.table
    for seat in seats_of(state):
        first_table |= state.piles[seat]
    for turn in range(state.turn):
        first_table &= ~only(state.played[turn])
        deck[turn + state.table_size * (turn >= full_deal(state))] = state.played[turn]
    for place, card in enumerate(each(first_table)):
        deck[full_deal(state) + place] = card
    open_round(state)
    return True


@kernel
def score_round(state: State) -> None:
    """Give the table to the last capturer (rule 13), add the points, and see if the game ends."""
    if state.last_capturer != NOBODY:
        state.piles[state.last_capturer] |= state.table
        set_table(state, 0)
    for side in sides_of(state):
        state.scored_piles[side] = side_pile(state, side)
        state.scored_sweeps[side] = state.sweeps[side]
    count_points(state)
    for side in sides_of(state):
        state.points[side] += state.scored_points[side]
    state.is_over = is_last_round(state)


@inline
def play_in_round(state: State, move: int) -> bool:
    """Make a legal move, then deal or score as needed. Return whether the move ended the round."""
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
    """Do as `play_in_round` does, and also start the next round if the game goes on."""
    ended_round = play_in_round(state, move)
    if ended_round and not state.is_over:
        next_round(state)
    return ended_round


@kernel
def skip_forced_moves(state: State, to_the_end: bool) -> bool:
    """Play on while the seat to move has only one move. Return whether the round ended.

    The round's last move is made only if `to_the_end` is set.
    """
    moves = scratch(MAX_MOVES, np.int64)
    while (to_the_end or state.turn < state.turns - 1) and list_moves(state, moves) == 1:
        if play_in_round(state, moves[0]):
            return True
    return False


@kernel
def forfeit(state: State) -> None:
    """End the game as a loss for the side to move.

    Each other side gets the most points that the rounds left could give it, or those of one round
    in a game to a target.
    """
    award = most_round_points(state) * (1 if state.target else state.rounds - state.round)
    state.forfeiter = side_of(state, state.seat)
    for side in sides_of(state):
        state.scored_points[side] = 0 if side == state.forfeiter else award
        state.points[side] += state.scored_points[side]
    state.scored_piles[:] = 0
    state.scored_sweeps[:] = 0
    state.named = 0
    state.is_over = True
