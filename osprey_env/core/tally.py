"""How a round was scored."""

from typing import NamedTuple

import numpy as np

from osprey_env.core.notation import card
from osprey_env.engine.scoring import ITEMS, item_points


class ItemScore(NamedTuple):
    """One line of a side's score sheet."""

    name: str
    held: int  # How many of the item's cards the side has.
    points: int
    is_tied: bool


class Tally(NamedTuple):
    """How one side scored a round."""

    cards: int
    clubs: int
    bonus_cards: tuple[int, ...]
    points_for_cards: int
    points_for_clubs: int

    @classmethod
    def of(cls, sheet: list[ItemScore]) -> "Tally":
        cards, clubs, *bonuses = sheet
        held = tuple(card(bonus.name) for bonus in bonuses if bonus.held)
        return cls(cards.held, clubs.held, held, cards.points, clubs.points)

    @property
    def points(self) -> int:
        return self.points_for_cards + self.points_for_clubs + len(self.bonus_cards)


def score_sheet(piles: np.ndarray, side: int) -> list[ItemScore]:
    sheet = []
    for number, (name, item) in enumerate(ITEMS.items()):
        held, points = int(piles[side] & item.cards).bit_count(), item_points(piles, side, number)
        sheet.append(ItemScore(name, held, points, 0 < points < item.points))
    return sheet
