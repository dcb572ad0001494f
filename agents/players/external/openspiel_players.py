"""OpenSpiel's policies and bots as agents, and agents as its policies and bots.

OpenSpiel is an extra, so this module imports it only when it is used.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from osprey_env.core.players.agent import Agent

if TYPE_CHECKING:
    from agents.players.external.openspiel_bridge import AgentBot


def from_openspiel(player: object) -> Agent:
    """An agent from a policy or a bot of "python_osprey", or from a list with one for each player.

    It is shown a state whose hidden cards are drawn afresh, so it cannot see the real ones.
    """
    return _bridge().agent_of(player)


def to_openspiel(agent: object, game: object, seed: int | None = None) -> "AgentBot":
    """An agent, or what `load` takes, as an object that is both a bot and a policy of `game`."""
    return _bridge().AgentBot(agent, game, seed)


def _bridge() -> ModuleType:
    importlib.import_module("osprey_env.openspiel")
    return importlib.import_module("agents.players.external.openspiel_bridge")
