"""Which moves are legal (rules 8 to 12).

A move is one int64: the played card's id above the set of cards that it captures.
"""

import numpy as np

from osprey_env.engine.cards import (
    ALL_CARDS,
    CARD_IDS,
    FACE_CARDS,
    HIGHEST_VALUE,
    NUMBER_CARDS,
    RANKS,
    SET_BITS,
    SUITS,
    below,
    is_single,
    nth,
    of_rank,
    only,
    rank_of,
    total_value,
    up_to_value,
    value_of,
    whole_ranks,
)
from osprey_env.engine.chance import pick
from osprey_env.engine.state import FORCED, HAND_SIZE, OPTIONAL, State
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, highest, lowest, scratch, size

# A ten has 1,698 groups among the 36 lower cards; it may also take another ten, or be laid.
MAX_MOVES_OF_CARD = 1702
MAX_MOVES = HAND_SIZE * MAX_MOVES_OF_CARD

LEGAL, NOT_HELD, NOT_ON_TABLE, NO_LAYING, NO_MATCH, FACE_IN_SUM, WRONG_SUM = range(7)


@inline
def move_of(card: int, captured: int) -> int:
    return card << SET_BITS | captured


@inline
def played_by(move: int) -> int:
    return move >> SET_BITS


@inline
def captured_by(move: int) -> int:
    return move & ALL_CARDS


@inline
def won_by(move: int) -> int:
    """Rule 11: the cards that go to the pile."""
    return captured_by(move) | only(played_by(move)) if captured_by(move) else 0


@inline
def table_after(table: int, move: int) -> int:
    return table ^ (captured_by(move) if captured_by(move) else only(played_by(move)))


@inline
def _raised(cards: int, card: int) -> int:
    """The number cards, each raised by the value of `card`. A shift of four bits adds 1."""
    return (cards & NUMBER_CARDS) << SUITS * value_of(card) & NUMBER_CARDS


@inline
def capturers_through(card: int, capturers: int) -> int:
    """The cards that could take a group with `card` in it, given those that can without it."""
    return _raised(capturers, card) | of_rank(rank_of(card))


@inline
def capturers_of(table: int) -> int:
    """Every card that could capture on this table."""
    capturers = whole_ranks(table & FACE_CARDS)
    for card in each(table & NUMBER_CARDS):
        capturers |= capturers_through(card, capturers)
    return capturers


@inline
def capturers_of_sums(table: int) -> int:
    """Every card that could capture two or more cards on this table."""
    capturers = sums = 0
    for card in each(table & NUMBER_CARDS):
        sums |= _raised(capturers, card)
        capturers |= capturers_through(card, capturers)
    return sums


@inline
def find_best_groups(table: int, weights: np.ndarray, groups: np.ndarray) -> None:
    """For each rank, write the most weight that it can capture, or 0. Weights are above 0."""
    for rank in range(RANKS):
        groups[rank] = 0
    for card in each(table):
        weight, value = weights[card], value_of(card)
        for rank in range(HIGHEST_VALUE - 1, value - 1, -1):
            rest = groups[rank - value]
            groups[rank] = max(groups[rank], rest + weight if rest else 0)
        groups[rank_of(card)] = max(groups[rank_of(card)], weight)


@inline
def playable_cards(hand: int, capturers: int, capture: int) -> int:
    return hand & capturers if capture == FORCED and hand & capturers else hand


@inline
def may_lay(card: int, capturers: int, capture: int) -> bool:
    """Rule 12, for a card that is playable."""
    return capture == OPTIONAL or not capturers & only(card)


@inline
def list_captures(card: int, table: int, sums: int, moves: np.ndarray, count: int) -> int:
    """Append each capture by `card` to moves[:count], and return the new count.

    `sums` is the table's `capturers_of_sums`.
    """
    for equal in each(table & of_rank(rank_of(card))):
        moves[count] = move_of(card, only(equal))
        count += 1
    if not sums & only(card):
        return count

    # Depth-first over the sums, highest card first. The group itself is the stack.
    group, missing = 0, value_of(card)
    untried = table & up_to_value(missing - 1)
    while untried or group:
        if not untried:
            last = lowest(group)
            group ^= only(last)
            missing += value_of(last)
        else:
            last = highest(untried)
            if value_of(last) == missing:
                moves[count] = move_of(card, group | only(last))
                count += 1
            else:
                group |= only(last)
                missing -= value_of(last)
        untried = table & below(last) & up_to_value(missing)
    return count


@inline
def list_moves_of(
    hand: int, table: int, capturers: int, capture: int, moves: np.ndarray, count: int
) -> int:
    """Append each legal move to moves[:count], and return the new count."""
    sums = capturers_of_sums(table)
    for card in each(playable_cards(hand, capturers, capture)):
        if may_lay(card, capturers, capture):
            moves[count] = move_of(card, 0)
            count += 1
        if capturers & only(card):
            count = list_captures(card, table, sums, moves, count)
    return count


@kernel
def list_moves(state: State, moves: np.ndarray) -> int:
    """Write the moves of the seat to move, at most MAX_MOVES, and return their number."""
    hand = state.hands[state.seat]
    return list_moves_of(hand, state.table, state.capturers, state.capture, moves, 0)


@inline
def fault_of(state: State, move: int) -> int:
    """The first rule that a move with a card from 0 to 51 breaks, or LEGAL."""
    hand, card, captured = state.hands[state.seat], played_by(move), captured_by(move)
    if not hand & only(card):
        return NOT_HELD
    if captured & ~state.table:
        return NOT_ON_TABLE
    if not captured:
        is_playable = playable_cards(hand, state.capturers, state.capture) & only(card)
        return LEGAL if is_playable and may_lay(card, state.capturers, state.capture) else NO_LAYING
    if only(card) & FACE_CARDS:
        return LEGAL if is_single(captured) and captured & of_rank(rank_of(card)) else NO_MATCH
    if captured & FACE_CARDS:
        return FACE_IN_SUM
    return LEGAL if total_value(captured) == value_of(card) else WRONG_SUM


@kernel
def is_legal(state: State, move: int) -> bool:
    """Safe for any int64."""
    return 0 <= played_by(move) < CARD_IDS and fault_of(state, move) == LEGAL


@inline
def random_move(state: State, key: int) -> int:
    """Uniform over the legal moves."""
    hand = state.hands[state.seat]
    if not hand & state.capturers:
        return move_of(nth(hand, pick(key, size(hand))), 0)
    card = lowest(hand & state.capturers)
    if (
        state.capture == FORCED
        and is_single(hand & state.capturers)
        and not capturers_of_sums(state.table) & only(card)
    ):
        equals = state.table & of_rank(rank_of(card))  # The usual capture, which needs no list.
        return move_of(card, only(nth(equals, pick(key, size(equals)))))
    moves = scratch(MAX_MOVES, np.int64)
    count = list_moves_of(hand, state.table, state.capturers, state.capture, moves, 0)
    return moves[pick(key, count)]
