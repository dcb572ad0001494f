"""An agent from any function of observations and masks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from osprey_env.core.agent import Agent, BatchAgent
from osprey_env.core.views import NO_MOVE, Views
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
    return PolicyAgent(policy)


class PolicyAgent(BatchAgent):
    """An agent that names cards, one action at a time."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def actions(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        return self._policy(observations, masks)

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        codes, pending = np.empty(len(views), np.int64), np.arange(len(views))
        while len(views):
            chosen = self.actions(*views.observe())
            actions = whole_numbers("the policy's actions", chosen, len(views))
            try:
                codes[pending], views = views.name_cards(actions)
            except IllegalMove as refusal:
                raise IllegalMove(f"the policy's {refusal}") from None
            pending = pending[codes[pending] == NO_MOVE]
        return codes
