"""An agent from any function of observations and masks."""

import dataclasses
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agents.players.repertoire import repertoire_for
from osprey_env.core.agent import Agent, BatchAgent
from osprey_env.core.batches.layout import Layout, Seen, read_places, refuse_place
from osprey_env.core.batches.views import NO_MOVE, Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import derive_keys
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError, brief


def from_policy(
    policy: Callable[..., Any],
    *,
    actions: str = "cards",
    history: bool = False,
    trained_on: Rules | Sequence[Rules] | None = None,
) -> Agent:
    """An agent from a policy that was trained in one of the environments.

    Args:
        policy: From observations and masks, with a row for each game, to an action for each row.
            It is asked again where an action leaves a move unsettled. If it has a parameter
            `seeds`, that gets an integer for each row.
        actions: `"cards"` or `"moves"`, as in its environment.
        history: Whether it takes the history, int8[rows, 104, 3], as a third argument.
        trained_on: With these rules given, it always gets their layout, and warns in other games.
    """
    agent = _FunctionAgent(policy, Layout(actions, history))
    agent.repertoire = repertoire_for(trained_on, reads_observations=not agent.layout.has_pages)
    return agent


class PolicyAgent(BatchAgent):
    """An agent that makes a move one action at a time."""

    layout = Layout()

    def actions(self, seen: Seen, seeds: np.ndarray) -> Any:
        raise NotImplementedError

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        codes, pending = np.empty(len(views), np.int64), np.arange(len(views))
        views = self.fitted(views)
        layout = dataclasses.replace(self.layout, is_wide=views.is_wide)
        for step in itertools.count():
            if not len(pending):
                break
            pages = np.full(len(pending), step)
            chosen = self.actions(layout.observe(views, pages), derive_keys(keys[pending], step))
            actions = whole_numbers("the policy's actions", chosen, len(pending))
            try:
                codes[pending], views = self._take(views, pages, actions)
            except IllegalMove as refusal:
                raise IllegalMove(f"the policy's {refusal}") from None
            pending = pending[codes[pending] == NO_MOVE]
        return codes

    def _take(
        self, views: Views, pages: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, Views]:
        """Each move's code or NO_MOVE, and the views whose moves are not settled."""
        if not self.layout.has_pages:
            return views.name_cards(actions)
        codes = read_places(views, pages, actions)
        if FORFEIT in codes:
            row = codes.tolist().index(FORFEIT)
            raise IllegalMove(f"action for row {row}: {refuse_place(actions.item(row))}")
        return codes, views.take(np.flatnonzero(codes == NO_MOVE))


class _FunctionAgent(PolicyAgent):
    def __init__(self, policy: Callable[..., Any], layout: Layout) -> None:
        self._policy = policy
        self._takes_seeds = takes_seeds("a policy", policy)
        self.layout = layout

    def actions(self, seen: Seen, seeds: np.ndarray) -> Any:
        return self._policy(*seen.values(), **{"seeds": seeds} if self._takes_seeds else {})


def takes_seeds(role: str, function: Any) -> bool:
    if not callable(function):
        raise OspreyError(f"{role} must be a function, not {brief(function)}")
    return takes(getattr(function, "forward", function), "seeds")


def takes(function: Any, parameter: str) -> bool:
    try:
        return parameter in inspect.signature(function).parameters
    except ValueError:  # A built-in function may not tell.
        return False
