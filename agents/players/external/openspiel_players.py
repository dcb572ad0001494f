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

    - It needs the game's moves from the start, so it cannot play from `Game.from_position`.
    - The seat that moves first is player 0.
    - A policy's probabilities are scaled to add up to 1. Wrap NFSP's learners in a `Policy` first.
    - A bot is only asked to `step`. It has its own generator, so its games do not repeat with a
      seed, and most bots cannot be pickled for `workers`.
    """
    return _bridge().agent_of(player)


def to_openspiel(agent: object, game: object, seed: int | None = None) -> "AgentBot":
    """An agent, or what `load` takes, as an object that is both a bot and a policy of `game`.

    As a policy it needs the agent's probabilities, and warns if it must assume them. OpenSpiel does
    not show a bot the end of a game, so `end_game` is not called.
    """
    return _bridge().AgentBot(agent, game, seed)


def _bridge() -> ModuleType:
    importlib.import_module("osprey_env.openspiel")
    return importlib.import_module("agents.players.external.openspiel_bridge")
