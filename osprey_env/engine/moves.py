"""Which moves are legal (rules 8 to 12).

A move is one int64: the played card's id above the set of cards that it captures. A *group* is a
set of table cards that one card can take, and a table's *capturers* are the cards that have one.

A set of *sums* has four bits for each sum, as a set of cards has for each value. So adding a card
to some groups shifts their sums, and the sums up to 10 read as the cards of those values.
"""

import numpy as np

from osprey_env.engine.cards import (
    ACES,
    ALL_CARDS,
    CARD_IDS,
    FACE_CARDS,
    NUMBER_CARDS,
    SET_BITS,
    SUITS,
    below,
    has_pair,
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
from osprey_env.engine.definitions import definition_of
from osprey_env.engine.fewest import fewest_that_make, keep_smallest
from osprey_env.engine.rng import pick
from osprey_env.engine.state import FORCED, OPTIONAL, State
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, highest, lowest, mirrored, scratch, size

# The buffers are sized for the worst cases. In Escoba an ace has 6,405 groups among the other 39
# cards, and it may also be laid. The hand with the most moves is in Osprey: four tens, four nines
# and two eights, with all the other cards on the table.
MAX_MOVES_OF_CARD = 6406
MAX_MOVES = 11_904

LEGAL, NOT_HELD, NOT_ON_TABLE, NO_LAYING, NO_MATCH, FACE_IN_SUM, WRONG_SUM = range(7)
EQUAL_FIRST, NOT_ALL, NOT_FEWEST = range(7, 10)

# A table is scanned this many cards at a time, because a few idle steps cost less than a loop whose
# length the processor cannot predict.
_AT_ONCE = 4
_IDLE_CARD = 60  # It comes after a table's last card, and its value is above every useful sum.
_SUMS_IN_A_SET = 16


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
    """The set of cards that a move adds to its maker's pile (rule 11)."""
    return captured_by(move) | only(played_by(move)) if captured_by(move) else 0


@inline
def table_after(table: int, move: int) -> int:
    return table ^ (captured_by(move) if captured_by(move) else only(played_by(move)))


@inline
def is_sweep(state: State, move: int) -> bool:
    """Whether a legal move leaves the table empty, and scores for that."""
    return (
        state.turn < state.sweep_turns
        and not table_after(state.table, move)
        and not only(played_by(move)) & definition_of(state).clearers
    )


@inline
def wanted_by(state: State, card: int) -> int:
    """The sum that a group must have for this number card to capture it."""
    total = definition_of(state).total
    return total - value_of(card) if total else value_of(card)


@inline
def matches_of(state: State, card: int, table: int) -> int:
    """The cards of `table` that `card` could each capture alone."""
    return table & definition_of(state).matches[card]


@inline
def clearable(state: State, table: int) -> int:
    """The cards of `table` that a clearer, such as a jack in Pasur, would take."""
    return table & definition_of(state).clearable


@inline
def must_clear(state: State, card: int) -> bool:
    """Whether the only capture that `card` may make is that of a clearer."""
    definition = definition_of(state)
    return only(card) & definition.clearers != 0 and not (
        definition.equal_first and matches_of(state, card, state.table)
    )


@inline
def _joined(sums: int, card: int) -> int:
    """The sums of some groups, once the number card `card` has joined each."""
    return sums << SUITS << SUITS * rank_of(card)


@inline
def sums_of(table: int) -> int:
    """The sums of the table's groups of two or more cards."""
    left, of_any, of_several = table & NUMBER_CARDS, 0, 0
    while True:
        for _ in range(_AT_ONCE):
            card, left = lowest(left | only(_IDLE_CARD)), left & left - 1
            of_several |= _joined(of_any, card)
            of_any |= (of_any << SUITS | ACES) << SUITS * rank_of(card)
        if not left:
            return of_several


@inline
def _takers_of(state: State, sums: int) -> int:
    """The number cards that capture a group with one of these sums."""
    total = definition_of(state).total
    # With a total, a card wants less the more it counts, so the sums are read from the other end.
    return (
        mirrored(sums) >> SUITS * (_SUMS_IN_A_SET + 1 - total) if total else sums
    ) & NUMBER_CARDS


@inline
def capturers_given(state: State, table: int, sums: int) -> int:
    """Every card that could capture on `table`, given the result of `sums_of(table)`."""
    ranks = whole_ranks(table)
    if definition_of(state).is_plain:
        return sums & NUMBER_CARDS | ranks
    clearers = definition_of(state).clearers if clearable(state, table) else 0
    return _takers_of(state, sums | ranks & NUMBER_CARDS) | ranks & FACE_CARDS | clearers


@inline
def capturers_of(state: State, table: int) -> int:
    return capturers_given(state, table, sums_of(table))


@inline
def _sums_through(card: int, table: int, sums: int) -> int:
    """The sums of the groups that `card` would form with one or more cards of `table`."""
    return (
        _joined(sums | whole_ranks(table & NUMBER_CARDS), card) if only(card) & NUMBER_CARDS else 0
    )


@inline
def capturers_through(state: State, card: int, table: int, sums: int) -> int:
    """The cards that could take a group with `card` in it, if it were laid on `table`.

    This ignores the rules of some games that put one of a card's groups before another.
    """
    if definition_of(state).is_plain:
        return _joined(sums | whole_ranks(table), card) & NUMBER_CARDS | of_rank(rank_of(card))
    return capturers_given(state, only(card), _sums_through(card, table, sums))


@inline
def set_table(state: State, table: int) -> None:
    sums = sums_of(table)
    state.table, state.capturers = table, capturers_given(state, table, sums)
    state.sums = sums & NUMBER_CARDS if definition_of(state).is_plain else sums


@inline
def add_to_table(state: State, card: int) -> None:
    if definition_of(state).is_plain:
        joined = _joined(state.capturers, card) & NUMBER_CARDS
        state.sums |= joined
        state.capturers |= joined | of_rank(rank_of(card))
    else:
        state.sums |= _sums_through(card, state.table, state.sums)
        state.capturers = capturers_given(state, state.table | only(card), state.sums)
    state.table |= only(card)


@inline
def may_take_sum(state: State, card: int) -> bool:
    must_match = definition_of(state).singles_first and matches_of(state, card, state.table) != 0
    return _takers_of(state, state.sums) & only(card) != 0 and not must_match


@inline
def playable_cards(hand: int, capturers: int, capture: int) -> int:
    return hand & capturers if capture == FORCED and hand & capturers else hand


@inline
def may_lay(card: int, capturers: int, capture: int) -> bool:
    """Whether a playable card may be laid on the table without capturing (rule 12)."""
    return capture == OPTIONAL or not capturers & only(card)


@inline
def list_captures(state: State, card: int, moves: np.ndarray, count: int) -> int:
    """Append each capture by `card` to moves[:count], and return the new count.

    The card must have at least one capture.
    """
    table, first = state.table, count
    if must_clear(state, card):
        moves[count] = move_of(card, clearable(state, table))
        return count + 1
    for match in each(matches_of(state, card, table)):
        moves[count] = move_of(card, only(match))
        count += 1
    if not may_take_sum(state, card):
        return count

    # The sums are searched depth first, from the highest card down. The group itself serves as the
    # stack.
    group, missing = 0, wanted_by(state, card)
    untried = table & up_to_value(missing - 1)
    if total_value(untried) == missing:
        moves[count] = move_of(card, untried)
        return count + 1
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
    if definition_of(state).fewest_cards and count > first + 1:
        return first + keep_smallest(moves[first:count])
    return count


@kernel
def list_moves(state: State, moves: np.ndarray) -> int:
    """Write the moves of the seat to move, at most MAX_MOVES, and return their number."""
    capturers, count = state.capturers, 0
    for card in each(playable_cards(state.hands[state.seat], capturers, state.capture)):
        if may_lay(card, capturers, state.capture):
            moves[count] = move_of(card, 0)
            count += 1
        if capturers & only(card):
            count = list_captures(state, card, moves, count)
    return count


@inline
def _fault_of_capture(state: State, card: int, captured: int) -> int:
    matches = matches_of(state, card, state.table)
    if must_clear(state, card):
        return LEGAL if captured == clearable(state, state.table) else NOT_ALL
    if is_single(captured) and captured & matches:
        return LEGAL
    if only(card) & definition_of(state).clearers:
        return EQUAL_FIRST
    if only(card) & FACE_CARDS:
        return NO_MATCH
    if captured & FACE_CARDS:
        return FACE_IN_SUM
    if total_value(captured) != wanted_by(state, card):
        return WRONG_SUM
    if matches and definition_of(state).equal_first:
        return EQUAL_FIRST
    if definition_of(state).fewest_cards:
        fewest = fewest_that_make(state.table, wanted_by(state, card))
        return NOT_FEWEST if size(captured) > fewest else LEGAL
    return LEGAL


@inline
def fault_of(state: State, move: int) -> int:
    """The first rule that a move breaks, or LEGAL. The move's card must be from 0 to 51."""
    hand, card, captured = state.hands[state.seat], played_by(move), captured_by(move)
    if not hand & only(card):
        return NOT_HELD
    if captured & ~state.table:
        return NOT_ON_TABLE
    if captured:
        return _fault_of_capture(state, card, captured)
    is_playable = playable_cards(hand, state.capturers, state.capture) & only(card)
    return LEGAL if is_playable and may_lay(card, state.capturers, state.capture) else NO_LAYING


@inline
def is_legal(state: State, move: int) -> bool:
    """Whether the seat to move may make `move`, which can safely be any int64."""
    return 0 <= played_by(move) < CARD_IDS and fault_of(state, move) == LEGAL


@inline
def _take_one_match_each(state: State, capturers: int) -> bool:
    """Whether each of these cards surely has one capture only."""
    takes_several = capturers & (_takers_of(state, state.sums) | definition_of(state).clearers)
    matches = state.table if definition_of(state).total else state.table & whole_ranks(capturers)
    return (takes_several == 0) & (not has_pair(matches))


@inline
def random_move(state: State, key: int) -> int:
    """A move drawn uniformly from the legal ones."""
    hand = state.hands[state.seat]
    capturers = hand & state.capturers
    if not capturers:
        return move_of(nth(hand, pick(key, size(hand))), 0)
    # With one move for each playable card, a card can be drawn without listing the moves.
    if state.capture != OPTIONAL and _take_one_match_each(state, capturers):
        playable = playable_cards(hand, capturers, state.capture)
        card = nth(playable, pick(key, size(playable)))
        return move_of(card, matches_of(state, card, state.table))
    moves = scratch(MAX_MOVES, np.int64)
    return moves[pick(key, list_moves(state, moves))]
