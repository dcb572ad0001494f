"""Sets of cards, as a definition writes them and as a sentence names them."""

import re

from osprey_env.core.ruleset.notation import NAMES, RANK_NAMES, SUIT_LETTERS, SUIT_SYMBOLS, card
from osprey_env.engine.cards import ACES, ALL_CARDS, CLUBS, SUITS
from osprey_env.support.errors import OspreyError, brief

# These words are from the widest to the narrowest, which is the order in which a set is written.
SETS = {
    "all": ALL_CARDS,
    **{letter: CLUBS << suit for suit, letter in enumerate(SUIT_LETTERS)},
    **{name: ACES << SUITS * rank for rank, name in enumerate(RANK_NAMES)},
    **{name: 1 << number for number, name in enumerate(NAMES)},
}
_NOUNS = dict(
    zip(
        ("all", *SUIT_LETTERS, *RANK_NAMES),
        [
            "card",
            "club",
            "diamond",
            "heart",
            "spade",
            "ace",
            "two",
            "three",
            "four",
            "five",
            "six",
            "seven",
            "eight",
            "nine",
            "ten",
            "jack",
            "queen",
            "king",
        ],
        strict=True,
    )
)
_SPELLINGS = {word.lower(): word for word in _NOUNS} | dict(
    zip(SUIT_SYMBOLS, SUIT_LETTERS, strict=True)
)


def read_words(where: str, given: object) -> list[str]:
    """The words of SETS in a text, a list of texts or a rank's number. Any case will do."""
    parts = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(part, str) or (type(part) is int and abs(part) < 100) for part in parts):
        raise OspreyError(
            f"{where} must be a set of cards, such as '7d' or 'A 2', not {brief(given)}"
        )
    words = []
    for word in re.findall(r"[^\s,;]+", " ".join(map(str, parts))):
        try:
            words.append(_SPELLINGS.get(word.lower().rstrip("\ufe0f")) or NAMES[card(word)])
        except OspreyError:
            raise OspreyError(
                f"{where} has {brief(word)}, which is no card (7d), rank (7) or suit (d), nor all"
            ) from None
    return words


def words_of(cards: int, known: int) -> list[str]:
    """The set in few words, in a game whose only cards are the `known` ones."""
    words, covered = [], 0
    for word, named in SETS.items():
        if not named & known & ~cards and named & known & ~covered:
            words.append(word)
            covered |= named
    return words


def nouns_of(cards: int, known: int, pack: int, *, plural: bool) -> list[str]:
    """The set's words in English, such as `sevens`, if they name a card of the pack."""
    words = [word for word in words_of(cards, known) if SETS[word] & pack]
    return [_plural(word) if plural else _NOUNS.get(word, word) for word in words]


def listed(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _plural(word: str) -> str:
    return _NOUNS[word] + ("es" if word == "6" else "s") if word in _NOUNS else word
