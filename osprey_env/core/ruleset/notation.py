"""Card ids and their names."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from osprey_env.engine.cards import CARD_IDS, SUITS
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief

RANK_NAMES = ("A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K")
SUIT_LETTERS = "cdhs"
SUIT_SYMBOLS = "♣♦♥♠"

NAMES = tuple(rank + suit for rank in RANK_NAMES for suit in SUIT_LETTERS)
_IDS = {
    spelling: SUITS * rank + suit
    for rank, rank_name in enumerate(RANK_NAMES)
    for suit, marks in enumerate(zip(SUIT_LETTERS, SUIT_SYMBOLS, "♧♢♡♤", strict=True))
    for mark in marks
    for word in (rank_name.lower(), {"A": "1", "10": "t"}.get(rank_name, rank_name.lower()))
    for spelling in (word + mark, mark + word)
}
# These characters are dropped from typed cards: the emoji and text selectors that phones put after
# a suit, and the invisible marks that pasting leaves.
_INVISIBLE = dict.fromkeys([0xFE0E, 0xFE0F, 0xFEFF, 0x200B])


class NotACard(OspreyError):
    """The error for a bad card name. A caller that knows the pack can replace its advice."""

    def __init__(
        self, name: object, advice: str = "write a rank and a suit, like As, 7d or 10♥"
    ) -> None:
        super().__init__(f"{brief(name)} is not a card; {advice}")
        self.name, self.advice = name, advice

    def __reduce__(self) -> tuple[type, tuple[object, str]]:
        return NotACard, (self.name, self.advice)


def card(name: str) -> int:
    """The id of a card, as typed: `10d`, `10D`, `Td`, `10♦` or `♦10`. An ace is `A` or `1`."""
    if isinstance(name, str):
        spelling = _normalised(name).strip().lower()
        if spelling in _IDS:
            return _IDS[spelling]
    raise NotACard(name)


def card_name(card_id: int) -> str:
    """The name of a card id, such as `10d` for 37."""
    return NAMES[whole_number("a card id", card_id, 0, CARD_IDS - 1)]


def cards(text: str) -> tuple[int, ...]:
    """The ids of card names separated by spaces or commas, in the order given."""
    if not isinstance(text, str):
        raise OspreyError(f"expected card names like 'As 10d', not {brief(text)}")
    return tuple(card(name) for name in re.findall(r"[^\s,;]+", _normalised(text)))


def names_of(card_ids: Iterable[int]) -> str:
    return " ".join(NAMES[card_id] for card_id in card_ids)


def distinct_ids(where: str, given: Any) -> list[int]:
    """Read ids, names or one string of names as a list of ids, and refuse a repeated card.

    `where` names the list in a refusal, as in "the hand".
    """
    if isinstance(given, str):
        given = cards(given)
    try:
        items = iter(given)
    except TypeError:
        items = None
    if items is None or isinstance(given, dict):
        raise OspreyError(f"{where} must be a list of cards, not {brief(given)}")
    ids: list[int] = []
    for item in items:
        if isinstance(item, str):
            card_id = card(item)
        else:
            card_id = whole_number(f"a card id in {where}", item, 0, CARD_IDS - 1)
        if card_id in ids:
            raise OspreyError(f"{NAMES[card_id]} is in {where} twice")
        ids.append(card_id)
    return ids


def set_of(card_ids: Iterable[int]) -> int:
    """The cards as the engine holds a set: an integer with a bit for each id."""
    return sum(1 << card_id for card_id in card_ids)


def ids_in(card_set: int) -> tuple[int, ...]:
    """The ids in one of the engine's sets of cards, in rising order."""
    ids = []
    while card_set:
        lowest = card_set & -card_set
        ids.append(lowest.bit_length() - 1)
        card_set ^= lowest
    return tuple(ids)


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_INVISIBLE)


def face_of(card: int) -> tuple[str, str]:
    """A card's rank and suit, as printed on it."""
    return RANK_NAMES[card // SUITS], SUIT_SYMBOLS[card % SUITS]


def is_red(card: int) -> bool:
    return card % SUITS in (1, 2)
