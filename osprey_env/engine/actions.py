"""How a move is spelt in actions, each of which names one card.

The seat names the card that it plays, then the cards that it captures, highest id first, until one
move is left. Naming the played card again lays it, where it could also capture.
"""

from osprey_env.engine.cards import below, is_single, only, total_value, up_to_value, value_of
from osprey_env.engine.definitions import definition_of
from osprey_env.engine.fewest import highest_of_smallest_groups
from osprey_env.engine.moves import (
    captured_by,
    clearable,
    matches_of,
    may_lay,
    may_take_sum,
    move_of,
    must_clear,
    playable_cards,
    played_by,
    wanted_by,
)
from osprey_env.engine.state import NO_MOVE, State
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, highest, lowest

NO_ACTION = -1


@inline
def highest_of_groups(cards: int, value: int) -> int:
    """The set of cards that are each the highest of some group of `cards` that sums to `value`."""
    highest_cards, sums = 0, 1  # Bit s of `sums` is set if some of the lower cards add up to s.
    for card in each(cards & up_to_value(value)):
        highest_cards |= (sums >> value - value_of(card) & 1) << card
        sums |= sums << value_of(card)
    return highest_cards


@inline
def next_captured(state: State, card: int, picked: int) -> int:
    """The table cards that may be named next, once `card` is played and `picked` are named.

    The set is empty if `picked` is already a whole capture.
    """
    lower = state.table & below(lowest(picked)) if picked else state.table
    if must_clear(state, card):
        return only(highest(clearable(state, lower))) if clearable(state, lower) else 0
    if not may_take_sum(state, card):
        return 0 if picked else matches_of(state, card, state.table)
    missing = wanted_by(state, card) - total_value(picked)
    if definition_of(state).fewest_cards:
        return highest_of_smallest_groups(lower, missing)
    return highest_of_groups(lower, missing)


@inline
def legal_actions(state: State) -> int:
    """The set of cards that the seat to move may name."""
    if state.is_over:
        return 0
    hand = state.hands[state.seat]
    if not state.named:
        return playable_cards(hand, state.capturers, state.capture)
    card, picked = lowest(state.named & hand), state.named & state.table
    actions = next_captured(state, card, picked)
    if not picked and may_lay(card, state.capturers, state.capture):
        actions |= only(card)
    return actions


@inline
def name_card(state: State, action: int) -> int:
    """Take a legal action. Return the move once only one is possible, and until then NO_MOVE.

    The move is not made here: the caller must play it.
    """
    card = lowest(state.named & state.hands[state.seat]) if state.named else action
    if state.named & only(action) or not state.capturers & only(card):
        return move_of(card, 0)
    state.named |= only(action)
    picked = state.named & state.table
    if not picked and may_lay(card, state.capturers, state.capture):
        return NO_MOVE
    options = next_captured(state, card, picked)
    while options and is_single(options):
        picked |= options
        options = next_captured(state, card, picked)
    return NO_MOVE if options else move_of(card, picked)


@kernel
def action_towards(state: State, move: int) -> int:
    """The next action of a legal move, or NO_ACTION if the cards named so far rule it out."""
    card, captured = played_by(move), captured_by(move)
    if not state.named:
        return card
    picked = state.named & state.table
    rest = captured & below(lowest(picked)) if picked else captured
    if not state.named & only(card) or captured != picked | rest:
        return NO_ACTION
    return highest(rest) if rest else card
