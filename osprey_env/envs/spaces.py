"""The spaces that every environment shares."""

from typing import Any

import numpy as np
from gymnasium import spaces

from osprey_env.core.observation import ACTION_COUNT, FULL_STATE_HIGH, OBSERVATION_HIGH, Observation


class CardSpace(spaces.Discrete):
    """`Discrete(52)`. Its masked `sample` skips checks that take longer than a step does."""

    def __init__(self) -> None:
        super().__init__(ACTION_COUNT)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if probability is None and type(mask) is np.ndarray and mask.shape == (ACTION_COUNT,):
            (legal,) = mask.nonzero()
            if len(legal):
                return legal[int(self.np_random.random() * len(legal))]
        return super().sample(mask) if probability is None else super().sample(mask, probability)


def observation_space() -> spaces.Dict:
    return spaces.Dict(
        {"observation": _box(OBSERVATION_HIGH), "action_mask": _box(np.ones(ACTION_COUNT, np.int8))}
    )


def state_space() -> spaces.Box:
    return _box(FULL_STATE_HIGH)


def as_dict(seen: Observation) -> dict[str, np.ndarray]:
    return {"observation": seen.observation, "action_mask": seen.action_mask}


def _box(high: np.ndarray) -> spaces.Box:
    return spaces.Box(np.zeros_like(high), high, dtype=np.int8)
