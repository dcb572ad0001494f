"""The spaces that every environment shares."""

import numpy as np
from gymnasium import spaces

from osprey_env.core.batches.layout import Layout
from osprey_env.core.one_game.observation import ACTION_COUNT, FULL_STATE_HIGHS


class CardSpace(spaces.Discrete):
    """The action space `Discrete(52)`. Its masked `sample` skips checks that outlast a step."""

    def __init__(self) -> None:
        super().__init__(ACTION_COUNT)

    def sample(
        self, mask: np.ndarray | None = None, probability: np.ndarray | None = None
    ) -> np.int64:
        if probability is None and type(mask) is np.ndarray and mask.shape == (ACTION_COUNT,):
            (legal,) = mask.nonzero()
            if len(legal):
                return legal[int(self.np_random.random() * len(legal))]
        return super().sample(mask) if probability is None else super().sample(mask, probability)


def action_space(layout: Layout) -> spaces.Discrete:
    return spaces.Discrete(layout.action_count) if layout.has_pages else CardSpace()


def observation_space(layout: Layout) -> spaces.Dict:
    bounds = layout.bounds().items()
    return spaces.Dict(
        {name: spaces.Box(low, high, dtype=high.dtype) for name, (low, high) in bounds}
    )


def state_space(layout: Layout) -> spaces.Box:
    high = FULL_STATE_HIGHS[layout.has_extended_encoding]
    return spaces.Box(np.zeros_like(high), high, dtype=np.int8)
