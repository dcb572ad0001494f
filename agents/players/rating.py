"""Agents that give every legal move a value, and play the best."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from agents.players.choices import Choices, list_choices, pick_best
from osprey_env.core.agent import BatchAgent
from osprey_env.engine.moves import MAX_MOVES

_USUAL_MOVES = 8  # Room for each view. Where that is too little, the views come in several chunks.


class RatingAgent(BatchAgent):
    """Ties are settled at random. A lone move is not rated."""

    unit: ClassVar[str] = "expected score"  # Of `estimates`.

    def rate(self, choices: Choices) -> None:
        raise NotImplementedError

    def estimates(self, choices: Choices) -> np.ndarray:
        """Rate the moves, and return the figure to show a person for each."""
        self.rate(choices)
        return choices.values

    def choose(self, views: np.ndarray, keys: np.ndarray, moves: np.ndarray) -> None:
        for part, choices in choices_in_chunks(views, keys):
            self.rate(choices)
            pick_best(choices, moves[part])


def moves_in_chunks(views: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Runs of views, each with its flat list of moves and where each view's moves start."""
    done = 0
    while done < len(views):
        moves = np.empty(2 * MAX_MOVES + _USUAL_MOVES * len(views), np.int64)
        starts = np.empty(len(views) - done + 1, np.int64)
        count = list_choices(views[done:], moves, starts)
        yield slice(done, done + count), moves[: starts[count]], starts[: count + 1]
        done += count


def choices_in_chunks(views: np.ndarray, keys: np.ndarray) -> Iterator[tuple[slice, Choices]]:
    for part, moves, starts in moves_in_chunks(views):
        (asked,) = (starts[1:] - starts[:-1] > 1).nonzero()
        yield part, Choices(views[part], keys[part], moves, starts, asked, np.zeros(len(moves)))
