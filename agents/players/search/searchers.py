"""The players that search. Their fields are the options in a name like `search:worlds=256`."""

import dataclasses
from typing import ClassVar

import numpy as np

from agents.players.choices import Choices
from agents.players.rating import RatingAgent
from agents.players.search.ismcts import NODE, rate_by_ismcts
from agents.players.search.rollouts import rate_by_search
from osprey_env.engine.sampling import WAYS_SHAPE
from osprey_env.support.errors import real_number, whole_number

MAX_EFFORT = 1_000_000


@dataclasses.dataclass(frozen=True)
class Search(RatingAgent):
    """Plays each move out in `worlds` deals that fit its view, and solves the last deal."""

    is_quick: ClassVar[bool] = False
    unit: ClassVar[str] = "playout value"
    worlds: int = 128

    def __post_init__(self) -> None:
        whole_number("worlds", self.worlds, 1, MAX_EFFORT)

    def rate(self, choices: Choices) -> None:
        rate_by_search(choices, np.empty(WAYS_SHAPE), self.worlds)


@dataclasses.dataclass(frozen=True)
class Ismcts(RatingAgent):
    """Information-set Monte Carlo tree search, with greedy playouts."""

    is_quick: ClassVar[bool] = False
    unit: ClassVar[str] = "share of visits"
    iterations: int = 1000
    exploration: float = 0.7

    def __post_init__(self) -> None:
        whole_number("iterations", self.iterations, 1, MAX_EFFORT)
        real_number("exploration", self.exploration, 0, 100)

    def rate(self, choices: Choices) -> None:
        tree = np.empty(self.iterations + 1, NODE)
        rate_by_ismcts(choices, np.empty(WAYS_SHAPE), tree, float(self.exploration))
