"""A review's move values on one game, as an adviser that has no need to search."""

import numpy as np

from agents.analysis.reviews.adviser import question_on
from agents.analysis.reviews.cache import WHOLE_GAME, Latest, ReviewCache
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import EXPECTED_SCORE, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.data.records import Record


class CachedAdviser(Player):
    """An adviser that looks up one game's move values in a finished review. It does not play."""

    traits = Traits(unit=EXPECTED_SCORE)

    def __init__(self, move_values: dict[View, np.ndarray], warning: str | None) -> None:
        self._move_values, self._warning = move_values, warning

    @classmethod
    def on(cls, record: Record, cache: ReviewCache, review: Latest) -> "CachedAdviser | None":
        """None if the game was not reviewed. Each move has the values of its longest search."""
        whole, views, _ = question_on(record)
        opinions = cache.opinions(review.adviser, whole.game)
        if whole not in opinions:
            return None
        offsets = views.legal_moves().offsets
        by_move = np.split(opinions.pop(whole)[0], offsets[1:-1])
        for topic in sorted(each for each in opinions if WHOLE_GAME < each.move <= len(views)):
            by_move[topic.move - 1] = opinions[topic].mean(axis=0)
        if [*map(len, by_move)] != np.diff(offsets).tolist():
            raise cache.damaged()
        return cls(dict(zip(views, by_move, strict=True)), "; ".join(review.warnings) or None)

    def values(
        self, views: Views, seeds: np.ndarray, required: np.ndarray | None = None
    ) -> np.ndarray:
        return np.concatenate([self._move_values[view] for view in views])

    def check_rules(
        self, rules: Rules, name: str | None = None, *, dry_run: bool = False
    ) -> str | None:
        return self._warning
