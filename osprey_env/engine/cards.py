"""Cards and sets of cards (rules 1 and 2). A set is a signed int64, with bit `id` per card."""

from osprey_env.jit.compiler import inline
from osprey_env.jit.intrinsics import lowest, size

CARD_IDS = 52
SET_BITS = CARD_IDS  # A move or a prize keeps its set of cards in this many low bits.
RANKS = 13
SUITS = 4
HIGHEST_VALUE = 10
LARGEST_SUM = 14  # An ace captures a group with this sum, in a game whose total is 15.

ALL_CARDS = (1 << CARD_IDS) - 1
NUMBER_CARDS = (1 << SUITS * HIGHEST_VALUE) - 1
FACE_CARDS = ALL_CARDS & ~NUMBER_CARDS
ACES = 0b1111
CLUBS = ALL_CARDS // ACES
SIXES, SEVENS = (ACES << SUITS * rank for rank in (5, 6))

# Entry b is the set of the cards whose value has bit b.
_WITH_VALUE_BIT = tuple(
    sum(ACES << SUITS * rank for rank in range(RANKS) if rank + 1 >> bit & 1) for bit in range(4)
)
# `nth` skips this many cards without a branch, which is enough for most hands. The processor would
# mispredict the length of a loop.
_BRANCHLESS = 3


@inline
def only(card: int) -> int:
    """The set that holds this card and no other."""
    return 1 << card


@inline
def below(card: int) -> int:
    """The set of all cards whose id is lower than `card`."""
    return (1 << card) - 1


@inline
def rank_of(card: int) -> int:
    return card >> 2


@inline
def value_of(card: int) -> int:
    """What a number card counts in a sum, from 1 for an ace to 10."""
    return rank_of(card) + 1


@inline
def total_value(cards: int) -> int:
    total = 0
    for bit in range(len(_WITH_VALUE_BIT)):
        total += size(cards & _WITH_VALUE_BIT[bit]) << bit
    return total


@inline
def of_rank(rank: int) -> int:
    return ACES << SUITS * rank


@inline
def up_to_value(value: int) -> int:
    """The set of number cards that count at most `value`."""
    return below(SUITS * value) & NUMBER_CARDS


@inline
def whole_ranks(cards: int) -> int:
    """The set of all cards that share a rank with one of `cards`."""
    pairs = cards | cards >> 2
    return ((pairs | pairs >> 1) & CLUBS) * ACES


@inline
def has_pair(cards: int) -> bool:
    """Whether any two cards of the set share a rank."""
    one_of_each_rank = whole_ranks(cards) & CLUBS
    # The subtraction drops the lowest card of each rank, so only a pair leaves a card behind.
    return cards & (cards - one_of_each_rank) != 0


@inline
def is_single(cards: int) -> bool:
    """Whether the set holds at most one card."""
    return cards & (cards - 1) == 0


@inline
def nth(cards: int, index: int) -> int:
    """The card at `index` in the set, counted from 0 in the order of the ids."""
    for dropped in range(_BRANCHLESS):
        cards &= cards - (dropped < index)
    for _ in range(_BRANCHLESS, index):
        cards &= cards - 1
    return lowest(cards)
