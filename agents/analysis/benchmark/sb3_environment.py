"""A task's environment for Stable-Baselines3. It is apart because that is slow to import."""

import functools
from typing import Any

from agents.analysis.benchmark.environments import CountedGames, Counter
from agents.training.vec_env import OspreyVecEnv


class CountedVecEnv(OspreyVecEnv):
    """Stable-Baselines3's `VecEnv` of a task."""

    def __init__(self, counter: Counter, count: int, **settings: Any) -> None:
        self._make_games = functools.partial(CountedGames, counter)
        super().__init__(counter.rules, count, counter.seed, **settings)
