"""Agents that give every legal move a value, and play the best."""

from typing import ClassVar

import numpy as np

from agents.players.choices import Choices, choices_in_chunks, pick_best
from osprey_env.core.agent import BatchAgent
from osprey_env.core.views import Views


class ValueAgent(BatchAgent):
    """Ties are settled at random. A lone move is not evaluated."""

    unit: ClassVar[str] = "expected score"  # Of `estimates`.

    def evaluate(self, choices: Choices) -> None:
        raise NotImplementedError

    def estimates(self, choices: Choices) -> np.ndarray:
        """Evaluate the moves, and return the figure to show a person for each."""
        self.evaluate(choices)
        if self.unit != "probability":
            return choices.values
        odds = np.exp(choices.values - choices.values.max())  # The values are logits.
        return odds / odds.sum()

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        codes = np.empty(len(views), np.int64)
        for part, choices in choices_in_chunks(views, keys):
            self.evaluate(choices)
            pick_best(choices, codes[part])
        return codes
