"""Drawing the hidden cards uniformly from the deals that fit a view.

Only a hand with barred ranks constrains the deal, and it has laid a card, so it holds at most
three. The places left in those hands are the base-4 digits of one number, `places`.
ways[i, places] counts the ways to fill exactly those places from the first i unseen cards.
"""

import numpy as np

from osprey_env.engine.cards import CARD_IDS, only
from osprey_env.engine.chance import derive, fraction, shuffle
from osprey_env.engine.state import DECK_END, HAND_SIZE, MAX_PLAYERS, NOBODY, State, unseen_by
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, each, highest, scratch, size

WAYS_SHAPE = (CARD_IDS + 1, HAND_SIZE ** (MAX_PLAYERS - 1))
_SHUFFLE, _LATER_ROUNDS = -1, -2  # Children of a key; child c places card c.


@inline
def _list_constrained(view: State, seats: np.ndarray) -> tuple[int, int]:
    """Write the constrained seats. Return their number, and the places in their hands."""
    count = places = 0
    for seat in range(view.players):
        if seat != view.viewer and view.barred[seat] and view.hand_sizes[seat]:
            seats[count] = seat
            places += view.hand_sizes[seat] * _one_place(count)
            count += 1
    return count, places


@inline
def _one_place(hand: int) -> int:
    return 1 << 2 * hand


@inline
def _fits(card: int, barred: int, places: int, hand: int) -> bool:
    return not barred & only(card) and places & 3 * _one_place(hand) != 0


@kernel
def count_ways(view: State, ways: np.ndarray) -> None:
    """Fill a float array of WAYS_SHAPE, once for any number of draws."""
    seats = scratch(MAX_PLAYERS, np.int64)
    hands, all_places = _list_constrained(view, seats)
    ways[0, : all_places + 1] = 0
    ways[0, 0] = 1
    for before, card in enumerate(each(unseen_by(view, view.viewer))):
        for places in range(all_places + 1):
            total = ways[before, places]
            for hand in range(hands):
                if _fits(card, view.barred[seats[hand]], places, hand):
                    total += ways[before, places - _one_place(hand)]
            ways[before + 1, places] = total


@kernel
def sample_world(view: State, ways: np.ndarray, key: int, world: State) -> None:
    """Make `world` a whole game that fits `view`."""
    copy(world, view)
    world.viewer, world.key = NOBODY, derive(key, _LATER_ROUNDS)
    seats = scratch(MAX_PLAYERS, np.int64)
    hands, places = _list_constrained(view, seats)

    undecided = free = unseen_by(view, view.viewer)
    while places:
        card = highest(undecided)
        undecided ^= only(card)
        before = size(undecided)
        lot = fraction(derive(key, card)) * ways[before + 1, places]
        for hand in range(hands):
            if _fits(card, view.barred[seats[hand]], places, hand):
                lot -= ways[before, places - _one_place(hand)]
                if lot < 0:
                    world.hands[seats[hand]] |= only(card)
                    free ^= only(card)
                    places -= _one_place(hand)
                    break

    # The rest are shuffled: the pack is the end of the deck, and the other hands come before it.
    top = DECK_END - size(free)
    for place, card in enumerate(each(free)):
        world.deck[top + place] = card
    shuffle(world.deck[top:], derive(key, _SHUFFLE))
    for seat in range(view.players):
        for _ in range(view.hand_sizes[seat] - size(world.hands[seat])):
            world.hands[seat] |= only(world.deck[top])
            top += 1
