"""Which moves are legal (rules 8 to 12).

A move is one int64: the played card's id above the set of cards that it captures. A *group* is a
set of table cards that one card can take, and a table's *capturers* are the cards that have one.
"""

from collections.abc import Iterator
from typing import NamedTuple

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
    only,
    rank_of,
    total_value,
    up_to_value,
    value_of,
    whole_ranks,
)
from osprey_env.engine.rng import pick
from osprey_env.engine.state import FORCED, OPTIONAL, State, variant_of
from osprey_env.engine.variants import Variant, tabulate
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, highest, lowest, scratch, size
from osprey_env.jit.signatures import Record

# The buffers are sized for the worst cases. In Escoba an ace has 6,405 groups among the other 39
# cards, and it may also be laid. The hand with the most moves is in Osprey: four tens, four nines
# and two eights, with all the other cards on the table.
MAX_MOVES_OF_CARD = 6406
MAX_MOVES = 11_904

LEGAL, NOT_HELD, NOT_ON_TABLE, NO_LAYING, NO_MATCH, FACE_IN_SUM, WRONG_SUM = range(7)
EQUAL_FIRST, NOT_ALL = range(7, 9)

# A table is scanned this many cards at a time, because a few idle steps cost less than a loop whose
# length the processor cannot predict.
_AT_ONCE = 4
_IDLE_CARD = CARD_IDS  # It comes after a table's last card, and changes nothing.


class _Card(NamedTuple):
    """How one card captures, and is captured, in one variant.

    When this card joins a group, the cards that can take the group change in value by this card's
    value, so their set is shifted `up` or `down`. If the variant's total is above 11, such a set
    goes on past the tens, with values that no card has.
    """

    wanted: int = 0  # The card captures groups that have this sum.
    matches: int = 0  # The card can capture any one of these cards alone.
    takers: int = 0  # Any of these cards can capture the card alone.
    # The card can join the groups of these capturers without their sum growing too large.
    joinable: int = 0
    up: int = 0
    down: int = 0


def _cards_of(variant: Variant) -> Iterator[_Card]:
    for card in range(CARD_IDS):
        value, is_number = card // SUITS + 1, NUMBER_CARDS >> card & 1
        wanted = variant.total - value if variant.total and is_number else value
        matches, shift = ACES << SUITS * (wanted - 1), SUITS * value
        meaning = _Card(wanted, matches, takers=matches | variant.clearers * is_number)
        if variant.total:
            yield meaning._replace(joinable=(1 << SUITS * (variant.total - 1)) - 1, down=shift)
        else:
            yield meaning._replace(joinable=NUMBER_CARDS >> shift, up=shift)
    yield _Card()  # This is the _IDLE_CARD.


_CARDS = tabulate(_Card._fields, _cards_of)


@inline
def _card_of(state: State, card: int) -> Record:
    return _CARDS[state.variant, card]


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
        and not only(played_by(move)) & variant_of(state).clearers
    )


@inline
def wanted_by(state: State, card: int) -> int:
    """The sum that a group must have for this number card to capture it."""
    return _card_of(state, card).wanted


@inline
def matches_of(state: State, card: int, table: int) -> int:
    """The cards of `table` that `card` could each capture alone."""
    return table & _card_of(state, card).matches


@inline
def clearable(state: State, table: int) -> int:
    """The cards of `table` that a clearer, such as a jack in Pasur, would take."""
    return table & (NUMBER_CARDS | variant_of(state).clearers)


@inline
def _joined(state: State, card: int, capturers: int) -> int:
    """The cards that can take `card` together with a group that one of `capturers` can take."""
    meaning = _card_of(state, card)
    return (capturers & meaning.joinable) << meaning.up >> meaning.down


@inline
def capturers_through(state: State, card: int, capturers: int) -> int:
    """The cards that could take a group with `card` in it, given the table's `capturers` so far.

    This ignores the rule of some variants that an equal card must be taken before a sum.
    """
    return _joined(state, card, capturers) | _card_of(state, card).takers


@inline
def _find_capturers(state: State, table: int) -> tuple[int, int]:
    """The cards that could capture on `table`, and those of them that could take several cards."""
    total, left, capturers, of_sums = variant_of(state).total, table & NUMBER_CARDS, 0, 0
    while True:
        for _ in range(_AT_ONCE):
            card, left = lowest(left | only(_IDLE_CARD)), left & left - 1
            if total:
                of_sums |= _joined(state, card, capturers)
                capturers |= of_sums | _card_of(state, card).takers
            else:  # This does the same without looking the card up, and the features gain 5%.
                shift = SUITS * rank_of(card)
                of_sums |= capturers << SUITS << shift
                capturers |= (capturers << SUITS | ACES) << shift
        if not left:
            kept = -1 if total else NUMBER_CARDS
            return capturers & kept | whole_ranks(table & FACE_CARDS), of_sums & kept


@inline
def capturers_of(state: State, table: int) -> int:
    """Every card that could capture on this table."""
    return _find_capturers(state, table)[0]


@inline
def set_table(state: State, table: int) -> None:
    state.table, (state.capturers, state.sum_capturers) = table, _find_capturers(state, table)


@inline
def add_to_table(state: State, card: int) -> None:
    of_sums = _joined(state, card, state.capturers)
    through = capturers_through(state, card, state.capturers)
    state.table |= only(card)
    state.capturers |= through
    state.sum_capturers |= of_sums


@inline
def may_take_sum(state: State, card: int) -> bool:
    must_match = variant_of(state).equal_first and matches_of(state, card, state.table) != 0
    return state.sum_capturers & only(card) != 0 and not must_match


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
    table = state.table
    if only(card) & variant_of(state).clearers:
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
    if only(card) & variant_of(state).clearers:
        return LEGAL if captured == clearable(state, state.table) else NOT_ALL
    if is_single(captured) and captured & matches:
        return LEGAL
    if only(card) & FACE_CARDS:
        return NO_MATCH
    if captured & FACE_CARDS:
        return FACE_IN_SUM
    if total_value(captured) != wanted_by(state, card):
        return WRONG_SUM
    return EQUAL_FIRST if matches and variant_of(state).equal_first else LEGAL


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
    takes_several = capturers & (state.sum_capturers | variant_of(state).clearers)
    matches = state.table if variant_of(state).total else state.table & whole_ranks(capturers)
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
