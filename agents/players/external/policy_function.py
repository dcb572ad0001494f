"""An agent from any function of observations and masks."""

from collections.abc import Callable, Sequence

import numpy as np

from agents.players.base.action_player import ActionPlayer
from agents.user_code.loading import takes_seeds
from osprey_env.core.batches.layout import Layout, Seen
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.trained_rules import TrainedRules, trained_rules_for
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import Rules


def from_policy(
    policy: Callable[..., object],
    *,
    actions: str = "cards",
    history: bool = False,
    inputs: str | None = None,
    trained_on: Rules | Sequence[Rules] | None = None,
) -> Agent:
    """An agent from a policy that was trained in one of the environments.

    Args:
        policy: From observations and masks, with a row for each game, to an action for each row.
            It is asked again where an action leaves a move unsettled. If it has a parameter
            `seeds`, that gets an integer for each row.
        actions: `"cards"` or `"moves"`, as in its environment.
        history: Whether it takes the history, int8[rows, 104, 3], as a third argument.
        inputs: `"features"` or `"cards"`, as in its environment.
        trained_on: With these rules given, it always gets their layout, and warns in other games.
    """
    layout = Layout(actions, history, inputs=inputs)
    trained_rules = trained_rules_for(trained_on, reads_observations=not layout.has_pages)
    return PlayerAgent(_FunctionAgent(policy, layout, trained_rules))


class _FunctionAgent(ActionPlayer):
    """A player whose actions come from a person's function of observations and masks."""

    def __init__(
        self, policy: Callable[..., object], layout: Layout, trained_rules: TrainedRules | None
    ) -> None:
        self._function, self.layout, self.trained_rules = policy, layout, trained_rules
        self.identity = Identity(
            "_FunctionAgent", rules=trained_rules.given if trained_rules else ()
        )
        self.traits = Traits(
            runs_user_code=True, takes_batches=True, reads="history" if layout.history else "deal"
        )
        self._takes_seeds = takes_seeds("a policy", policy)

    def actions(self, seen: Seen, seeds: np.ndarray) -> object:
        return self._function(*seen.values(), **{"seeds": seeds} if self._takes_seeds else {})
