"""How a round was scored."""

from typing import NamedTuple

import numpy as np

from osprey_env.core.ruleset.notation import card
from osprey_env.core.ruleset.rules import rules_of
from osprey_env.engine.scoring import holding, item_points
from osprey_env.engine.variants import MOST, OSPREY, PRIME
from osprey_env.support.errors import OspreyError


class ItemScore(NamedTuple):
    """One line of a side's score sheet."""

    name: str
    """The item, such as `clubs` or `10d`."""
    held: int
    """How many of the item's cards the side has, or else the value of its prime or its sweeps."""
    points: int
    """What the side scores for it."""
    is_tied: bool
    is_contested: bool  # It is True if only the side with the best holding scores.


class Tally(NamedTuple):
    """How one side scored a round of Osprey."""

    cards: int
    """How many cards it captured."""
    clubs: int
    """How many of them are clubs."""
    bonus_cards: tuple[int, ...]
    """The ids of `2c` and `10d`, if it has them."""
    points_for_cards: int
    """Its points for having the most cards."""
    points_for_clubs: int
    """Its points for having the most clubs."""

    @classmethod
    def of(cls, sheet: list[ItemScore]) -> "Tally":
        if [item.name for item in sheet] != list(OSPREY.scoring.items):
            raise OspreyError("tallies hold Osprey's four items only; use score_sheets here")
        cards, clubs, *bonuses = sheet
        held = tuple(card(bonus.name) for bonus in bonuses if bonus.held)
        return cls(cards.held, clubs.held, held, cards.points, clubs.points)

    @property
    def points(self) -> int:
        """Its points in all."""
        return self.points_for_cards + self.points_for_clubs + len(self.bonus_cards)


def score_sheet(game: np.ndarray, side: int) -> list[ItemScore]:
    """A side's score for each item, in the round that was scored last."""
    sheet = []
    for number, (name, item) in rules_of(game).items.items():
        held, points = (each(game[0], side, number) for each in (holding, item_points))
        is_contested = item.way in (MOST, PRIME)
        sheet.append(ItemScore(name, held, points, 0 < points < item.points, is_contested))
    return sheet
