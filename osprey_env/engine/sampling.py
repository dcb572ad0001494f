"""Drawing the hidden cards uniformly from the deals that fit a view.

Only a hand with barred ranks constrains the deal. The places left in those hands are the digits of
one number, `places`, with as many bits to a digit as the largest of them needs.
ways[i, places] counts the ways to fill exactly those places from the first i unseen cards.
"""

import numpy as np

from osprey_env.engine.cards import CARD_IDS, below, only
from osprey_env.engine.chance import derive, fraction, shuffle
from osprey_env.engine.state import DECK_END, MAX_PLAYERS, NOBODY, State, seats_of, unseen_by
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, each, highest, scratch, size

WAYS_ROWS = CARD_IDS + 1
_SHUFFLE, _LATER_ROUNDS = -1, -2  # Children of a key; child c places card c.


@inline
def _list_constrained(view: State, seats: np.ndarray) -> tuple[int, int, int]:
    """Write the constrained seats. Return their number, a digit's bits, and their `places`."""
    count = bits = places = 0
    for seat in seats_of(view):
        if seat != view.viewer and view.barred[seat] and view.hand_sizes[seat]:
            seats[count], bits = seat, max(bits, highest(view.hand_sizes[seat]) + 1)
            count += 1
    for hand in range(count):
        places += view.hand_sizes[seats[hand]] << bits * hand
    return count, bits, places


@inline
def _fits(card: int, barred: int, places: int, bits: int, hand: int) -> bool:
    return not barred & only(card) and places >> bits * hand & below(bits) != 0


@kernel
def ways_columns(views: np.ndarray) -> int:
    """How many columns `ways` needs, for any of these views."""
    seats, most = scratch(MAX_PLAYERS, np.int64), 0
    for view in views:
        most = max(most, _list_constrained(view, seats)[2])
    return most + 1


def room_for_ways(views: np.ndarray) -> np.ndarray:
    return np.empty((WAYS_ROWS, ways_columns(views)))


@kernel
def count_ways(view: State, ways: np.ndarray) -> None:
    """Fill an array from `room_for_ways`, once for any number of draws."""
    seats = scratch(MAX_PLAYERS, np.int64)
    hands, bits, all_places = _list_constrained(view, seats)
    ways[0, : all_places + 1] = 0
    ways[0, 0] = 1
    for before, card in enumerate(each(unseen_by(view, view.viewer))):
        for places in range(all_places + 1):
            total = ways[before, places]
            for hand in range(hands):
                if _fits(card, view.barred[seats[hand]], places, bits, hand):
                    total += ways[before, places - (1 << bits * hand)]
            ways[before + 1, places] = total


@kernel
def sample_world(view: State, ways: np.ndarray, key: int, world: State) -> None:
    """Make `world` a whole game that fits `view`."""
    copy(world, view)
    world.viewer, world.key = NOBODY, derive(key, _LATER_ROUNDS)
    seats = scratch(MAX_PLAYERS, np.int64)
    hands, bits, places = _list_constrained(view, seats)

    undecided = free = unseen_by(view, view.viewer)
    while places:
        card = highest(undecided)
        undecided ^= only(card)
        before = size(undecided)
        lot = fraction(derive(key, card)) * ways[before + 1, places]
        for hand in range(hands):
            if _fits(card, view.barred[seats[hand]], places, bits, hand):
                lot -= ways[before, places - (1 << bits * hand)]
                if lot < 0:
                    world.hands[seats[hand]] |= only(card)
                    free ^= only(card)
                    places -= 1 << bits * hand
                    break

    # The rest are shuffled: the pack is the end of the deck, and the other hands come before it.
    top = DECK_END - size(free)
    for place, card in enumerate(each(free)):
        world.deck[top + place] = card
    shuffle(world.deck[top:], derive(key, _SHUFFLE))
    for seat in seats_of(view):
        for _ in range(view.hand_sizes[seat] - size(world.hands[seat])):
            world.hands[seat] |= only(world.deck[top])
            top += 1
