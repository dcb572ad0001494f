"""The views of many seats at once."""

from collections.abc import Sequence
from typing import overload

import numpy as np

from osprey_env.core.game import View
from osprey_env.core.observation import Observation
from osprey_env.core.public_state import copy_states, gather_states
from osprey_env.engine import batch
from osprey_env.engine.cards import PACK_SIZE
from osprey_env.engine.encoding import OBSERVATION_SIZE
from osprey_env.engine.state import STATE
from osprey_env.support.errors import OspreyError, brief


class Views(Sequence[View]):
    """The views of many seats that are each to move, for `act_batch`."""

    def __init__(self, states: np.ndarray) -> None:
        """Views come from `Tables.views`, or from `Views.of`."""
        self._states = states

    @classmethod
    def of(cls, views: Sequence[View]) -> "Views":
        if not isinstance(views, Sequence) or not all(isinstance(view, View) for view in views):
            raise OspreyError(f"expected a list of views, not {brief(views)}")
        return cls(np.frombuffer(bytearray().join(v._state.tobytes() for v in views), STATE))

    def observe(self) -> Observation:
        """The observations and the masks, one row for each view."""
        rows = np.empty((len(self), OBSERVATION_SIZE), np.int8)
        masks = np.empty((len(self), PACK_SIZE), np.int8)
        batch.observe_views(self._states, rows, masks)
        return Observation(rows, masks)

    def __len__(self) -> int:
        return len(self._states)

    @overload
    def __getitem__(self, index: int) -> View: ...
    @overload
    def __getitem__(self, index: slice) -> "Views": ...
    def __getitem__(self, index: int | slice) -> "View | Views":
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return View(copy_states(self._states[chosen : chosen + 1]))
        return Views(gather_states(self._states, np.array(chosen, np.int64)))


def decode_views(rows: np.ndarray) -> np.ndarray:
    """The engine's views from rows of observations, with each observer as seat 0."""
    if rows.ndim != 2 or rows.shape[1] != OBSERVATION_SIZE:
        raise OspreyError(f"observations must have {OBSERVATION_SIZE} columns, not {rows.shape}")
    views = np.empty(len(rows), STATE)
    row = batch.decode_observations(np.require(rows, np.int8, ["C", "W"]), views)
    if row != batch.ALL_FINE:
        raise OspreyError(f"row {row} is not an Osprey observation; it must not be normalised")
    return views
