"""The players of the seats that a learner does not hold."""

from collections.abc import Sequence
from importlib import metadata

import numpy as np

from osprey_env.core.many_games.learner_steps import compiled_steps
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import CompiledSteps, Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.random_player import RandomAgent
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError


class Opposition:
    """The pool of players that a learner faces.

    Each game draws one of the dispatcher's players by `odds`, to take all the opposing seats.
    With no `partner`, that player takes the seats of the learner's partners too.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.odds = dispatcher, np.ones(1)
        self.partner: int | None = None  # This is a place among the players.
        self._steps: tuple[list[Player], CompiledSteps | None] | None = None

    def compiled_steps(self, rules: Sequence[Rules]) -> CompiledSteps | None:
        """The kernels that move for today's players, if any do. The rules must not change."""
        players = self.dispatcher.players
        if self._steps is None or self._steps[0] is not players:
            self._steps = players, compiled_steps(self._movers(players, rules), rules)
        return None if self.dispatcher.has_open_games else self._steps[1]

    def _movers(self, players: list[Player], rules: Sequence[Rules]) -> list[Player]:
        """The players that can get a seat. A partner comes after those that are drawn."""
        has_partner = self.partner is not None and any(each.teams for each in rules)
        return players if has_partner else players[: len(self.odds)]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_steps": None}

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        """An opponent's place among the players, for each random number between 0 and 1."""
        bounds = self.odds.cumsum()
        return bounds.searchsorted(uniforms * bounds[-1], side="right")


class GivenOpposition(Opposition):
    """One opponent and perhaps one partner, as a person gives them to an environment."""

    def __init__(self, opponent: Agent | str | None, partner: Agent | str | None) -> None:
        self._players: list[Player] = [RandomAgent()] * 2
        super().__init__(Dispatcher(self._players))
        # These are the objects that were given.
        self.agents: list[Agent] = [*map(PlayerAgent, self._players)]
        if opponent is not None:
            self.replace(0, "opponent", opponent)
        self.replace_partner(partner)

    def replace_partner(self, agent: Agent | str | None) -> None:
        if agent is not None:
            self.replace(1, "partner", agent)
        self.partner, self._steps = None if agent is None else 1, None

    def replace(self, place: int, role: str, agent: Agent | str) -> None:
        agent = built_in(role, agent) if isinstance(agent, str) else agent
        if agent is not self.agents[place]:
            self._players[place], self.agents[place] = as_player(role, agent), agent
            self.dispatcher.seat(self._players)


class HasOpponents:
    """An environment's `opponent` and `partner`. Both may be replaced at any time."""

    _given: GivenOpposition

    @property
    def opponent(self) -> Agent:
        return self._given.agents[0]

    @opponent.setter
    def opponent(self, agent: Agent | str) -> None:
        self._given.replace(0, "opponent", agent)

    @property
    def partner(self) -> Agent | None:
        return None if self._given.partner is None else self._given.agents[1]

    @partner.setter
    def partner(self, agent: Agent | str | None) -> None:
        self._given.replace_partner(agent)


def built_in(role: str, name: str) -> Agent:
    """An agent can be given by name, because only a name survives the JSON of a Gymnasium spec."""
    # `agents` offers its loader as an entry point, because this package cannot import it.
    for loader in metadata.entry_points(group="osprey_env", name="built_in_agent"):
        return loader.load()(name)
    raise OspreyError(
        f"{role} can be a name only if Osprey is installed; pass agents.load({name!r})"
    )
