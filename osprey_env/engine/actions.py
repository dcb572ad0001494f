"""How a move is spelt in actions, each of which names one card.

The seat names the card that it plays, then the cards that it captures, highest id first, until one
move is left. Naming the played card again lays it, where it could also capture.
"""

from osprey_env.engine.cards import (
    FACE_CARDS,
    below,
    is_single,
    of_rank,
    only,
    rank_of,
    total_value,
    up_to_value,
    value_of,
)
from osprey_env.engine.moves import (
    captured_by,
    capturers_through,
    may_lay,
    move_of,
    playable_cards,
    played_by,
)
from osprey_env.engine.state import NO_MOVE, State
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, highest, lowest

NO_ACTION = -1


@inline
def highest_of_groups(cards: int, value: int) -> int:
    """Each card that is the highest of some group, among `cards`, that adds up to `value`."""
    highest_cards = sums = 0
    for card in each(cards & up_to_value(value)):
        through = capturers_through(card, sums)
        highest_cards |= only(card) if through & of_rank(value - 1) else 0
        sums |= through
    return highest_cards


@inline
def next_captured(card: int, table: int, picked: int) -> int:
    """The cards that can be named after `card` and `picked`; none if the group is whole."""
    if only(card) & FACE_CARDS:
        return 0 if picked else table & of_rank(rank_of(card))
    lower = table & below(lowest(picked)) if picked else table
    return highest_of_groups(lower, value_of(card) - total_value(picked))


@inline
def legal_actions(state: State) -> int:
    """The set of cards that the seat to move may name."""
    if state.is_over:
        return 0
    hand = state.hands[state.seat]
    if not state.named:
        return playable_cards(hand, state.capturers, state.capture)
    card, picked = lowest(state.named & hand), state.named & state.table
    actions = next_captured(card, state.table, picked)
    if not picked and may_lay(card, state.capturers, state.capture):
        actions |= only(card)
    return actions


@inline
def name_card(state: State, action: int) -> int:
    """Take a legal action. Return the move if only one is left, for the caller to play."""
    card = lowest(state.named & state.hands[state.seat]) if state.named else action
    if state.named & only(action) or not state.capturers & only(card):
        return move_of(card, 0)
    state.named |= only(action)
    picked = state.named & state.table
    if not picked and may_lay(card, state.capturers, state.capture):
        return NO_MOVE
    options = next_captured(card, state.table, picked)
    while options and is_single(options):
        picked |= options
        options = next_captured(card, state.table, picked)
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
