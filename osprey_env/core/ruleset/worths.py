"""What each card is worth to the baselines, and which sets the features track.

`docs/own-games.md` states the rule by which these follow from a game's items.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from osprey_env.core.ruleset.card_sets import SETS
from osprey_env.core.ruleset.definition import Item
from osprey_env.core.ruleset.notation import ids_in, set_of
from osprey_env.engine.cards import ACES, ALL_CARDS, CARD_IDS, RANKS, SEVENS, SIXES
from osprey_env.engine.definitions import EACH, MOST, PRIME, RUN, SCORING_SETS, WORTH_TERMS

_POINT_WORTH = 25
_MOST_OF_CARD = 2**WORTH_TERMS - 1
_MOST_OF_PACK = 700  # With a sweep's worth, any prize then fits into the 10 bits that it has.
# These three shares come near the worths of the built-in games.
_MOST_SHARE, _TIE_BREAK_SHARE = 0.75, 0.25
_PRIME_SHARES = {SEVENS: 0.36, SIXES | ACES: 0.12}


class Worths(NamedTuple):
    """How the baselines and the features value a game's cards."""

    terms: dict[int, int]  # Each card of a set gains this worth, and ends up with more than 0.
    point_worth: float  # One point equals this much worth.
    tracked: dict[str, int]  # These are the SCORING_SETS, under the names that features have.


_OSPREY = Worths(
    {ALL_CARDS: 5, SETS["c"]: 6, SETS["2c"] | SETS["10d"]: 25},
    25,
    {"clubs": SETS["c"], "two_of_clubs": SETS["2c"], "ten_of_diamonds": SETS["10d"]},
)
_SCOPA = Worths(
    {ALL_CARDS: 3, SETS["d"]: 6, SETS["7d"]: 25, SEVENS: 9, SIXES | ACES: 3},
    25,
    {"diamonds": SETS["d"], "seven_of_diamonds": SETS["7d"], "sevens": SEVENS},
)
_PASUR = Worths(
    {ALL_CARDS: 1, SETS["c"]: 12, SETS["10d"]: 30, SETS["2c"]: 20, ACES | SETS["J"]: 10},
    10,
    _OSPREY.tracked,
)
# The yardsticks and stored networks depend on these, so they never change.
BUILT_IN_WORTHS = {
    **dict.fromkeys(("osprey", "mini"), _OSPREY),
    **dict.fromkeys(("scopa", "scopone", "escoba"), _SCOPA),
    "pasur": _PASUR,
}


def derived_worths(items: Sequence[Item], pack: int) -> Worths:
    points = [0.0] * CARD_IDS
    for cards, gain in (share for item in items for share in _shares_of(item)):
        for card in ids_in(cards):
            points[card] += gain
    scale = _POINT_WORTH / max(
        1, _POINT_WORTH * max(points) / _MOST_OF_CARD, _POINT_WORTH * sum(points) / _MOST_OF_PACK
    )
    worths = [max(round(each * scale), 1) for each in points]
    terms: dict[int, int] = {}
    for bit in range(WORTH_TERMS):
        cards = set_of(card for card, worth in enumerate(worths) if worth >> bit & 1)
        terms[cards] = terms.get(cards, 0) + (1 << bit)
    return Worths(terms, scale, dict(zip(SCORING_SETS, _tracked(items, pack), strict=True)))


def _shares_of(item: Item) -> Iterator[tuple[int, float]]:
    """Yield sets, each with the points that one of its cards adds. The chief set is first."""
    if item.way == EACH:
        yield item.cards, item.points
    elif item.way == MOST:
        for cards, share in ((item.cards, _MOST_SHARE), (item.then, _TIE_BREAK_SHARE)):
            yield cards, share * item.points / math.sqrt(cards.bit_count() or 1)
    elif item.way == PRIME:
        for cards, share in _PRIME_SHARES.items():
            yield cards & item.cards, share * item.points
    elif item.way == RUN:
        # A run of this length needs each of its other cards, and a side gets half of the cards.
        for length in range(item.least, len(item.order) + 1):
            gain = item.points * (length if length == item.least else 1)
            yield set_of(item.order[:length]), gain / 2 ** (length - 1)


def _tracked(items: Sequence[Item], pack: int) -> list[int]:
    """The largest race short of the whole pack, and the two other small sets of most worth."""
    suit = next((item.cards for item in items if item.way == MOST and item.cards != pack), 0)
    chief = [next(_shares_of(item)) for item in items]
    ranked = dict(sorted(chief, key=lambda each: (-each[1], -each[0].bit_count())))
    small = [
        cards for cards in ranked if cards not in (0, suit, pack) and cards.bit_count() <= RANKS
    ]
    return [suit, *small, 0, 0][: len(SCORING_SETS)]
