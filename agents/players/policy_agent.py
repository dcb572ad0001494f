"""An agent from any function of observations and masks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from osprey_env.core.agent import Agent, BatchAgent
from osprey_env.core.move import refuse_action
from osprey_env.core.public_state import copy_states, gather_states
from osprey_env.core.views import Views
from osprey_env.engine import batch
from osprey_env.engine.cards import PACK_SIZE
from osprey_env.engine.state import NO_MOVE
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError, brief

Policy = Callable[[np.ndarray, np.ndarray], Any]


def from_policy(policy: Policy) -> Agent:
    """Make an agent of `policy(observations, masks) -> actions`.

    Both arguments are int8 arrays with a row for each game. Where an action leaves a capture half
    made, the policy is asked again, as an environment would ask it.
    """
    if not callable(policy):
        raise OspreyError(f"a policy must be a function, not {brief(policy)}")
    return _FunctionAgent(policy)


class PolicyAgent(BatchAgent):
    """An agent that names cards, one action at a time."""

    def actions(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        raise NotImplementedError

    def choose(self, views: np.ndarray, keys: np.ndarray, moves: np.ndarray) -> None:
        pending, views = np.arange(len(views)), copy_states(views)
        while len(pending):
            settled = np.empty(len(pending), np.int64)
            batch.name_cards(views, self._legal_actions(views), settled)
            moves[pending] = settled
            half_made = np.flatnonzero(settled == NO_MOVE)
            pending, views = pending[half_made], gather_states(views, half_made)

    def _legal_actions(self, views: np.ndarray) -> np.ndarray:
        observations, masks = Views(views).observe()
        chosen = self.actions(observations, masks.copy())
        actions = whole_numbers("the policy's actions", chosen, len(views))
        is_card = (actions >= 0) & (actions < PACK_SIZE)
        is_legal = is_card & (masks[np.arange(len(views)), actions % PACK_SIZE] == 1)
        if not is_legal.all():
            row = int(is_legal.argmin())
            refusal = refuse_action(views[row : row + 1], int(actions[row]), masks[row])
            raise IllegalMove(f"the policy's action for row {row}: {refusal}")
        return actions


class _FunctionAgent(PolicyAgent):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def actions(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        return self._policy(observations, masks)
