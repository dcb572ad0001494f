"""How a round was scored."""

from typing import NamedTuple

import numpy as np

from osprey_env.core.ruleset.notation import card
from osprey_env.core.ruleset.rules import CLASSIC, Rules, rules_of
from osprey_env.engine.definitions import MOST, PRIME
from osprey_env.engine.scoring import holding, item_points, leaders_in


class ItemScore(NamedTuple):
    """One line of a side's score sheet."""

    name: str
    """The item, such as `clubs` or `10d`."""
    held: int
    """How many of the item's cards the side has; or its prime, its run's length or its sweeps."""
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
        cards, clubs, *bonuses = sheet
        held = tuple(card(bonus.name) for bonus in bonuses if bonus.held)
        return cls(cards.held, clubs.held, held, cards.points, clubs.points)

    @property
    def points(self) -> int:
        """Its points in all."""
        return self.points_for_cards + self.points_for_clubs + len(self.bonus_cards)


def has_classic_items(rules: Rules) -> bool:
    """Whether a `Tally` can hold the game's score sheet."""
    return (
        rules.score_items == CLASSIC.score_items
        and rules.definition.score == CLASSIC.definition.score
    )


def score_sheet(game: np.ndarray, side: int) -> list[ItemScore]:
    """A side's score for each item, in the round that was scored last."""
    sheet = []
    for number, (name, item) in rules_of(game).items.items():
        held, points = (each(game[0], side, number) for each in (holding, item_points))
        is_contested = item.way in (MOST, PRIME)
        is_tied = is_contested and points > 0 and leaders_in(game[0], number).bit_count() > 1
        sheet.append(ItemScore(name, held, points, is_tied, is_contested))
    return sheet


def tie_breaks(game: np.ndarray, side: int) -> dict[str, int]:
    """For each item that has a tie-break, how many of its cards the side had in that round."""
    pile, items = game["scored_piles"].item(0, side), rules_of(game).items.values()
    return {name: (pile & item.then).bit_count() for name, item in items if item.then}
