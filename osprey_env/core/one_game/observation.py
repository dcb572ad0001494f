"""What a seat knows, as arrays for a network.

Every game but the classic one has the extended encoding, which appends to the classic
observations and features.
"""

from typing import NamedTuple

import numpy as np

from osprey_env.engine import encoding, single
from osprey_env.engine.cards import CARD_IDS
from osprey_env.support.errors import OspreyError, brief

ACTION_COUNT = CARD_IDS
# Each of these three is a pair: the classic encoding's value, and then the extended one's.
OBSERVATION_HIGHS = encoding.OBSERVATION_HIGH, encoding.EXTENDED_OBSERVATION_HIGH
FULL_STATE_HIGHS = encoding.FULL_STATE_HIGH, encoding.EXTENDED_FULL_STATE_HIGH
OBSERVATION_SIZES = tuple(map(len, OBSERVATION_HIGHS))


class Observation(NamedTuple):
    """What a network is shown. From `Views`, both arrays have a row for each view."""

    observation: np.ndarray
    """int8[594], or [662] in other games. See `docs/environment.md`."""
    action_mask: np.ndarray
    """int8[52]: 1 for each legal action."""


def observation_of(game: np.ndarray, seat: int, has_extended_encoding: bool) -> Observation:
    row = np.empty(OBSERVATION_SIZES[has_extended_encoding], np.int8)
    mask = np.empty(CARD_IDS, np.int8)
    single.observe(game, seat, row, mask)
    # `tuple.__new__` is twice as quick as the constructor of a NamedTuple.
    return tuple.__new__(Observation, (row, mask))


def is_extended_observation(observation: np.ndarray) -> bool:
    """Whether an observation, or a batch of them, has the extended size. A wrong size raises."""
    shape = observation.shape if isinstance(observation, np.ndarray) else ()
    if not shape or shape[-1] not in OBSERVATION_SIZES:
        sizes = " or ".join(map(str, OBSERVATION_SIZES))
        raise OspreyError(
            f"an observation is an array of {sizes}, not {brief(shape or observation)}"
        )
    return shape[-1] != OBSERVATION_SIZES[0]


def split_observation(observation: np.ndarray) -> dict[str, np.ndarray]:
    """The named fields of an observation, or of a batch. `docs/environment.md` has their shapes."""
    is_extended = is_extended_observation(observation)
    kind = encoding.EXTENDED_OBSERVATION if is_extended else encoding.OBSERVATION
    fields = observation.astype(np.int8, order="C").view(kind)[..., 0]
    return {name: fields[name] for name in kind.names or ()}
