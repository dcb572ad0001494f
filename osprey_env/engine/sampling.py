"""Drawing the hidden cards uniformly from the deals that fit a view.

Only a hand with barred ranks constrains the deal. The numbers of cards that such hands still lack
are the digits of one number, `vacancies`, with as many bits to a digit as the largest hand needs. A
dynamic program fills world_counts[i, vacancies] with the number of ways to fill exactly those
vacancies from the first i unseen cards.
"""

import numpy as np

from osprey_env.engine.cards import CARD_IDS, below, only
from osprey_env.engine.rng import derive, shuffle, uniform
from osprey_env.engine.state import (
    DECK_END,
    MAX_PLAYERS,
    NOBODY,
    State,
    States,
    seats_of,
    unseen_by,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, each, highest, scratch, size

WORLD_COUNT_ROWS = CARD_IDS + 1
# These children of a world's key shuffle the free cards and seed the later rounds. Child c decides
# where card c goes.
_SHUFFLE, _LATER_ROUNDS = -1, -2


@inline
def _list_constrained(view: State, seats: np.ndarray) -> tuple[int, int, int]:
    """Write the other seats whose hands have barred ranks.

    Return their number, how many bits a digit takes, and their hand sizes packed as `vacancies`.
    """
    count = bits = vacancies = 0
    for seat in seats_of(view):
        if seat != view.viewer and view.barred[seat] and view.hand_sizes[seat]:
            seats[count], bits = seat, max(bits, highest(view.hand_sizes[seat]) + 1)
            count += 1
    for hand in range(count):
        vacancies += view.hand_sizes[seats[hand]] << bits * hand
    return count, bits, vacancies


@inline
def _fits(card: int, barred: int, vacancies: int, bits: int, hand: int) -> bool:
    """Whether constrained hand number `hand` has a vacancy, and is allowed to hold `card`."""
    return not barred & only(card) and vacancies >> bits * hand & below(bits) != 0


@kernel
def world_count_columns(views: States) -> int:
    """How many columns `world_counts` needs, in order to serve any of these views."""
    seats, most = scratch(MAX_PLAYERS, np.int64), 0
    for view in views:
        most = max(most, _list_constrained(view, seats)[2])
    return most + 1


def empty_world_counts(views: np.ndarray) -> np.ndarray:
    return np.empty((WORLD_COUNT_ROWS, world_count_columns(views)))


@kernel
def count_worlds(view: State, world_counts: np.ndarray) -> None:
    """Fill an array from `empty_world_counts`, which then serves any number of draws for `view`."""
    seats = scratch(MAX_PLAYERS, np.int64)
    hands, bits, all_vacancies = _list_constrained(view, seats)
    world_counts[0, : all_vacancies + 1] = 0
    world_counts[0, 0] = 1
    for before, card in enumerate(each(unseen_by(view, view.viewer))):
        for vacancies in range(all_vacancies + 1):
            total = world_counts[before, vacancies]
            for hand in range(hands):
                if _fits(card, view.barred[seats[hand]], vacancies, bits, hand):
                    total += world_counts[before, vacancies - (1 << bits * hand)]
            world_counts[before + 1, vacancies] = total


@kernel
def sample_world(view: State, world_counts: np.ndarray, key: int, world: State) -> None:
    """Make `world` a whole game that fits `view`, given the view's result from `count_worlds`."""
    copy(world, view)
    world.viewer, world.key = NOBODY, derive(key, _LATER_ROUNDS)
    seats = scratch(MAX_PLAYERS, np.int64)
    hands, bits, vacancies = _list_constrained(view, seats)

    undecided = free = unseen_by(view, view.viewer)
    while vacancies:
        card = highest(undecided)
        undecided ^= only(card)
        before = size(undecided)
        threshold = uniform(derive(key, card)) * world_counts[before + 1, vacancies]
        for hand in range(hands):
            if _fits(card, view.barred[seats[hand]], vacancies, bits, hand):
                threshold -= world_counts[before, vacancies - (1 << bits * hand)]
                if threshold < 0:
                    world.hands[seats[hand]] |= only(card)
                    free ^= only(card)
                    vacancies -= 1 << bits * hand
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
