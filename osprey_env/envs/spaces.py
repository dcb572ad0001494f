"""The spaces that every environment shares."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from osprey_env.core.batches.layout import Layout
from osprey_env.core.one_game.observation import ACTION_COUNT, FULL_STATE_HIGHS
from osprey_env.core.ruleset.rules import Rules, listed_rules, stored_rules

_DEFINED = "defined_games"  # SB3 models store this attribute of a space.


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


def observation_space(layout: Layout, rules: Rules | Sequence[Rules] | None) -> spaces.Dict:
    """An observation cannot hold a definition, so its space keeps those for `defined_games`."""
    bounds = layout.bounds().items()
    boxes = {name: spaces.Box(low, high, dtype=high.dtype) for name, (low, high) in bounds}
    defined = [each.stored() for each in listed_rules(rules) if not isinstance(each.variant, str)]
    vars(boxes["observation"]).update({_DEFINED: defined} if defined else {})
    return spaces.Dict(dict(boxes))


def defined_games(space: spaces.Space) -> list[Rules]:
    """The games from definitions that the environment with this observation space plays."""
    box = space["observation"] if isinstance(space, spaces.Dict) else space
    return [*map(stored_rules, getattr(box, _DEFINED, ()))]


def state_space(layout: Layout) -> spaces.Box:
    high = FULL_STATE_HIGHS[layout.has_extended_encoding]
    return spaces.Box(np.zeros_like(high), high, dtype=np.int8)
