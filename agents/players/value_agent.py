"""Agents that give every legal move a value, and play the best."""

from typing import ClassVar

import numpy as np

from agents.players.base.choices import UNVALUED, Choices, choices_in_chunks, pick_best
from osprey_env.core.agent import BatchAgent, KnownPolicy
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views


class ValueAgent(BatchAgent):
    """Ties are settled at random. A lone move is not evaluated."""

    unit: ClassVar[str] = "expected score"  # Of `figures`.

    def evaluate(self, choices: Choices) -> None:
        raise NotImplementedError

    def figures(self, values: np.ndarray) -> np.ndarray:
        """What to show a person for one view's values; NaN for a move that was not searched."""
        if self.unit == "probability":
            odds = np.exp(values - values.max())  # The values are logits.
            return odds / odds.sum()
        figures = values.clip(0, 1) if self.unit == "expected score" else values
        return np.where(values == UNVALUED, np.nan, figures)

    def values(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """For each row of the views' legal moves, with the same key for every view."""
        views = self.fitted(views)
        keys, values = np.zeros(len(views), np.int64), np.zeros(len(moves))
        (asked,) = (np.diff(moves.offsets) > 1).nonzero()
        self.evaluate(
            Choices(views.states, keys, moves.codes.copy(), moves.offsets.copy(), asked, values)
        )
        return values

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        codes = np.empty(len(views), np.int64)
        views = self.fitted(views)
        for part, choices in choices_in_chunks(views, keys):
            self.evaluate(choices)
            pick_best(choices, codes[part])
        return codes


class FixedValueAgent(ValueAgent, KnownPolicy):
    """One whose values depend on the view alone, so that only ties are left to chance."""

    def chances(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return moves.normalised(moves.below_best(self.values(views, moves)) == 0)
