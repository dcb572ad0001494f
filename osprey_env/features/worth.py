"""What cards are worth to the baselines, and the best captures on a table.

Worth is counted in fifths, so that it is whole: 1 a card, 1.2 more for a club, 5 more for a bonus.
A prize is a set of cards with its worth in the bits above, so prizes add and compare as numbers.
"""

import numpy as np

from osprey_env.engine.cards import ALL_CARDS, BONUS_CARDS, CARD_IDS, CLUBS, SET_BITS, rank_of
from osprey_env.engine.course import leaders_share
from osprey_env.engine.state import State, seat_after, unseen_by
from osprey_env.jit.compiler import inline
from osprey_env.jit.intrinsics import each, size

CARD_WORTH, CLUB_WORTH, BONUS_WORTH = 5, 6, 25
_CARDS = 1 << np.arange(CARD_IDS)
_WORTHS = CARD_WORTH + CLUB_WORTH * (_CARDS & CLUBS > 0) + BONUS_WORTH * (_CARDS & BONUS_CARDS > 0)
PRIZES = _WORTHS << SET_BITS | _CARDS  # By card.


@inline
def worth(cards: int) -> int:
    extras = CLUB_WORTH * size(cards & CLUBS) + BONUS_WORTH * size(cards & BONUS_CARDS)
    return CARD_WORTH * size(cards) + extras


@inline
def prize_worth(prize: int) -> int:
    return prize >> SET_BITS


@inline
def prize_cards(prize: int) -> int:
    return prize & ALL_CARDS


@inline
def best_capture_by(card: int, groups: np.ndarray) -> int:
    """The prize of a card that can capture, with the card itself."""
    return groups[rank_of(card)] + PRIZES[card]


@inline
def best_capture(capturers: int, groups: np.ndarray) -> int:
    """The best prize of any of these cards, all of which can capture; 0 if there are none."""
    best = 0
    for card in each(capturers):
        best = max(best, best_capture_by(card, groups))
    return best


@inline
def next_hand(view: State) -> tuple[int, int]:
    """The cards that the next seat may hold at its turn, and how many it will; 0 if it has none."""
    seat, unseen = seat_after(view, view.seat), unseen_by(view, view.seat)
    if view.hand_sizes[seat]:
        pool = unseen & ~view.barred[seat]
        return pool, min(view.hand_sizes[seat], size(pool))
    return unseen, min(leaders_share(view), size(unseen))


@inline
def list_replies(capturers: int, groups: np.ndarray, replies: np.ndarray) -> int:
    """Write the prize of each of these cards, best first, and return their number."""
    count = 0
    for card in each(capturers):
        prize, place = best_capture_by(card, groups), count
        while place and replies[place - 1] < prize:
            replies[place] = replies[place - 1]
            place -= 1
        replies[place] = prize
        count += 1
    return count


@inline
def chance_of_none(cards: int, pool: int, held: int) -> float:
    """The chance that `held` cards drawn from the set `pool` miss all of `cards`."""
    ways, all_ways = 1, 1
    for drawn in range(min(held, size(pool))):
        ways *= max(size(pool & ~cards) - drawn, 0)
        all_ways *= size(pool) - drawn
    return ways / all_ways
