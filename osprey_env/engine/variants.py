"""The games of the family, as data. `docs/games/` has a page on each."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from osprey_env.engine.cards import (
    ACES,
    ALL_CARDS,
    CLUBS,
    DIAMONDS,
    JACKS,
    KINGS,
    NUMBER_CARDS,
    QUEENS,
    SEVEN_OF_DIAMONDS,
    SEVENS,
    SIXES,
    TEN_OF_DIAMONDS,
    TENS,
    TWO_OF_CLUBS,
)

MOST, EACH, PRIME, SWEEPS = range(4)


class Item(NamedTuple):
    """A way to score: for the MOST of some cards, for EACH of them, for the PRIME or for SWEEPS."""

    way: int
    cards: int = 0
    points: int = 0
    points_in_a_tie: int = 0


class Scoring(NamedTuple):
    """The items that score in a variant, and how the baselines and the features value its cards."""

    items: dict[str, Item]  # Sweeps are not listed here: `items_of` appends them.
    # Each card of a set gains this worth, and every card must end up with more than 0.
    worths: dict[int, int]
    point_worth: int  # One point equals this much worth.
    # The features track three sets: the suit that scores, and two sets of bonus cards.
    scoring_sets: dict[str, int]

    @property
    def total(self) -> int:
        """The points that all the items, without sweeps, give in one round."""
        items = self.items.values()
        return sum(it.points * (it.cards.bit_count() if it.way == EACH else 1) for it in items)


class Limit(NamedTuple):
    """A round's first table may hold at most `most` of these `cards`, or it is dealt again."""

    cards: int
    most: int


class Variant(NamedTuple):
    """One game of the family: its pack, its way of capturing, and its scoring."""

    title: str
    scoring: Scoring
    known_cards: int  # A pack may hold only these cards.

    # These are the defaults of `Rules` for this variant.
    cards: int
    hand_size: int
    table_size: int = 4
    capture: str = "played"
    sweep: int = 0
    players: int = 2
    teams: int | None = None
    usual_target: int = 11  # People mostly play to this many points, so the page suggests it.

    # A card and the group that it captures add up to this, which is at most 15. If it is 0, the
    # group adds up to the card.
    total: int = 0
    equal_first: bool = False  # If this is set, a card that can take its equal may not take a sum.
    # These face cards take all the number cards and each other, and never score a sweep.
    clearers: int = 0
    sweeps_in_last_deal: bool = True
    # The dealer takes a first table that adds up to `total`, or to a multiple of it up to this one.
    opening_sweeps: int = 0
    table_limits: dict[str, Limit] = {}  # noqa: RUF012 (Nothing changes this default.)


_OSPREY_SCORING = Scoring(
    {
        "cards": Item(MOST, ALL_CARDS, 2, 1),
        "clubs": Item(MOST, CLUBS, 1),
        "2c": Item(EACH, TWO_OF_CLUBS, 1),
        "10d": Item(EACH, TEN_OF_DIAMONDS, 1),
    },
    worths={ALL_CARDS: 5, CLUBS: 6, TWO_OF_CLUBS | TEN_OF_DIAMONDS: 25},
    point_worth=25,
    scoring_sets={"clubs": CLUBS, "two_of_clubs": TWO_OF_CLUBS, "ten_of_diamonds": TEN_OF_DIAMONDS},
)
_SCOPA_SCORING = Scoring(
    {
        "cards": Item(MOST, ALL_CARDS, 1),
        "diamonds": Item(MOST, DIAMONDS, 1),
        "7d": Item(EACH, SEVEN_OF_DIAMONDS, 1),
        "prime": Item(PRIME, ALL_CARDS, 1),
    },
    worths={ALL_CARDS: 3, DIAMONDS: 6, SEVEN_OF_DIAMONDS: 25, SEVENS: 9, SIXES | ACES: 3},
    point_worth=25,
    scoring_sets={"diamonds": DIAMONDS, "seven_of_diamonds": SEVEN_OF_DIAMONDS, "sevens": SEVENS},
)
_PASUR_SCORING = Scoring(
    {
        "clubs": Item(MOST, CLUBS, 7),
        "10d": Item(EACH, TEN_OF_DIAMONDS, 3),
        "2c": Item(EACH, TWO_OF_CLUBS, 2),
        "aces": Item(EACH, ACES, 1),
        "jacks": Item(EACH, JACKS, 1),
    },
    worths={ALL_CARDS: 1, CLUBS: 12, TEN_OF_DIAMONDS: 30, TWO_OF_CLUBS: 20, ACES | JACKS: 10},
    point_worth=10,
    scoring_sets=_OSPREY_SCORING.scoring_sets,
)

OSPREY = Variant("Osprey", _OSPREY_SCORING, ALL_CARDS, ALL_CARDS, hand_size=4, capture="forced")
_FORTY = Variant("", _SCOPA_SCORING, NUMBER_CARDS, NUMBER_CARDS, hand_size=3, sweep=1)
_SCOPA = _FORTY._replace(title="Scopa", equal_first=True, table_limits={"tens": Limit(TENS, 2)})

# An observation holds its variant's index in this dict, so a new variant goes last.
VARIANTS = {
    "osprey": OSPREY,
    "mini": OSPREY._replace(
        title="Mini",
        cards=(CLUBS | DIAMONDS) % (1 << 20),
        hand_size=2,
        table_size=2,
        capture="played",
    ),
    "scopa": _SCOPA,
    "scopone": _SCOPA._replace(title="Scopone", hand_size=9, players=4, teams=2),
    "escoba": _FORTY._replace(title="Escoba", total=15, opening_sweeps=2, usual_target=21),
    "pasur": Variant(
        "Pasur",
        _PASUR_SCORING,
        ALL_CARDS,
        ALL_CARDS,
        hand_size=4,
        sweep=5,
        usual_target=62,
        total=11,
        clearers=JACKS,
        sweeps_in_last_deal=False,
        table_limits={
            "jacks": Limit(JACKS, 0),
            "queens": Limit(QUEENS, 2),
            "kings": Limit(KINGS, 2),
        },
    ),
}


def items_of(variant: Variant) -> dict[str, Item]:
    return variant.scoring.items | {"sweeps": Item(SWEEPS)}


def tabulate(
    fields: Sequence[str], rows_of: Callable[[Variant], Iterable[Iterable[int]]]
) -> np.ndarray:
    """A table that kernels can read: int64 records of these `fields`, indexed by variant and row.

    `rows_of` gives each variant's rows. A variant with fewer rows than another is padded with
    zeros.
    """
    lists = [[*map(tuple, rows_of(variant))] for variant in VARIANTS.values()]
    table = np.zeros((len(lists), max(map(len, lists))), [(name, np.int64) for name in fields])
    for records, rows in zip(table, lists, strict=True):
        records[: len(rows)] = rows
    return table


def tabulate_items(*ways: int) -> np.ndarray:
    """A table of each variant's items that score in one of these `ways`."""
    return tabulate(Item._fields, lambda it: [i for i in items_of(it).values() if i.way in ways])
