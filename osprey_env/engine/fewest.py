"""The groups of fewest cards, for games in which a card may take no larger group."""

import numpy as np

from osprey_env.engine.cards import CARD_IDS, LARGEST_SUM, NUMBER_CARDS, only, up_to_value, value_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, scratch, size

SUMS = LARGEST_SUM + 1
NO_GROUP = CARD_IDS  # This stands for the size of a group that does not exist.


@inline
def _start(sizes: np.ndarray) -> None:
    for total in range(SUMS):
        sizes[total] = NO_GROUP if total else 0


@inline
def _add(sizes: np.ndarray, card: int) -> None:
    for total in range(LARGEST_SUM, value_of(card) - 1, -1):
        sizes[total] = min(sizes[total], sizes[total - value_of(card)] + 1)


@kernel
def find_fewest(table: int, sizes: np.ndarray) -> None:
    """For each of the SUMS from 0, write the fewest cards of `table` that add up to it."""
    _start(sizes)
    for card in each(table & NUMBER_CARDS):
        _add(sizes, card)


@inline
def fewest_that_make(table: int, total: int) -> int:
    sizes = scratch(SUMS, np.int64)
    find_fewest(table, sizes)
    return sizes[total]


@kernel
def highest_of_smallest_groups(cards: int, value: int) -> int:
    """The cards that are each the highest of a smallest group of `cards` that sums to `value`."""
    sizes, highest_cards, fewest = scratch(SUMS, np.int64), 0, NO_GROUP
    _start(sizes)
    for card in each(cards & up_to_value(value)):
        needed = sizes[value - value_of(card)] + 1
        if needed < fewest:
            highest_cards, fewest = 0, needed
        if needed == fewest:
            highest_cards |= only(card)
        _add(sizes, card)
    return highest_cards


@kernel
def keep_smallest(captures: np.ndarray) -> int:
    """Move the smallest of one card's captures to the front, in order, and return their number."""
    count, fewest = 0, 2 * NO_GROUP
    for move in captures:
        if size(move) < fewest:  # The played card's id adds the same number of bits to each.
            count, fewest = 0, size(move)
        if size(move) == fewest:
            captures[count] = move
            count += 1
    return count
