"""What a seat knows, as arrays for a network."""

from typing import NamedTuple

import numpy as np

from osprey_env.engine import encoding, single
from osprey_env.engine.cards import CARD_IDS
from osprey_env.support.errors import OspreyError, brief

ACTION_COUNT = CARD_IDS
OBSERVATION_SIZE = encoding.OBSERVATION_SIZE
OBSERVATION_HIGH, FULL_STATE_HIGH = encoding.OBSERVATION_HIGH, encoding.FULL_STATE_HIGH


class Observation(NamedTuple):
    observation: np.ndarray
    action_mask: np.ndarray


def observation_of(game: np.ndarray, seat: int) -> Observation:
    row, mask = np.empty(OBSERVATION_SIZE, np.int8), np.empty(CARD_IDS, np.int8)
    single.observe(game, seat, row, mask)
    return Observation(row, mask)


def split_observation(observation: np.ndarray) -> dict[str, np.ndarray]:
    """An observation, or a batch of them, as its named fields."""
    if not isinstance(observation, np.ndarray) or observation.shape[-1:] != (OBSERVATION_SIZE,):
        raise OspreyError(
            f"an observation is an array of {OBSERVATION_SIZE}, not {brief(observation)}"
        )
    fields = observation.astype(np.int8, order="C").view(encoding.OBSERVATION)[..., 0]
    return {name: fields[name] for name, _, _ in encoding.FIELDS}
