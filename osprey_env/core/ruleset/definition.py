"""A game's definition, as checked values. `definition_reader.py` makes one."""

import dataclasses
import functools
import json
from typing import NamedTuple

from osprey_env.core.ruleset.card_sets import words_of
from osprey_env.core.ruleset.notation import names_of
from osprey_env.engine.cards import ALL_CARDS
from osprey_env.engine.definitions import EACH, MOST, PRIME, RUN, SWEEPS


class Item(NamedTuple):
    """A way to score: for the MOST or for EACH of some cards, for a PRIME or a RUN, or SWEEPS."""

    way: int
    cards: int = 0
    points: int = 0
    then: int = 0  # The most of these cards breaks a tie.
    tie: int = 0  # Sides that are still level get this many points each.
    least: int = 0  # A prime needs this many suits, and a run this many cards.
    order: tuple[int, ...] = ()  # These are a run's cards.

    @property
    def most_points(self) -> int:
        """The most that one side can score for the item in a round."""
        count = self.cards.bit_count() if self.way in (EACH, RUN) else 1
        return max(self.points * count, self.tie)


SWEEPS_NAME, SWEEPS_ITEM = "sweeps", Item(SWEEPS)


class Limit(NamedTuple):
    """A round's first table may hold at most `most` of these `cards`, or it is dealt again."""

    cards: int
    most: int


@dataclasses.dataclass(frozen=True)
class Definition:
    """A game's definition, with each set of cards as an integer. See `docs/own-games.md`."""

    title: str = ""
    base: str = ""
    cards: int = ALL_CARDS
    hand_size: int = 0
    table_size: int = 0
    capture: str = ""
    sweep: int = 0
    players: int = 0
    teams: int | None = None
    usual_target: int = 0
    total: int = 0
    equal_first: bool = False
    fewest_cards: bool = False
    clearers: int = 0
    last_card_sweeps: bool = False
    last_deal_sweeps: bool = True
    opening_sweeps: int = 0
    table_limits: tuple[Limit, ...] = ()
    score: tuple[tuple[str, Item], ...] = ()
    known_cards: int = ALL_CARDS  # A pack may hold only these cards.
    dropped: tuple[str, ...] = ()  # These items of the base do not score.

    @functools.cached_property
    def text(self) -> str:
        """The definition as JSON. It has every key, so it takes nothing from its base."""
        limits = {self._written(cards): most for cards, most in self.table_limits}
        score = {name: self._written_item(item) for name, item in self.score}
        written = {key: getattr(self, key) for key in KEYS} | {
            "cards": self._written(self.cards),
            "clearers": self._written(self.clearers),
            "table_limits": limits,
            "score": dict.fromkeys(self.dropped, False) | score,
        }
        return json.dumps({key: value for key, value in written.items() if value is not None})

    def __hash__(self) -> int:
        return hash(self.text)

    def _written(self, cards: int) -> str:
        return " ".join(words_of(cards, self.known_cards))

    def _written_item(self, item: Item) -> dict[str, object]:
        then = {"then": self._written(item.then)} if item.then else {}
        by_way: dict[int, dict[str, object]] = {
            MOST: {"most": self._written(item.cards), **then, "tie": item.tie},
            PRIME: {"prime": item.least},
            RUN: {"run": names_of(item.order), "least": item.least},
            EACH: {"each": self._written(item.cards)},
        }
        return by_way[item.way] | {"points": item.points}


KEYS = [name for name in Definition.__match_args__ if name not in ("known_cards", "dropped")]
