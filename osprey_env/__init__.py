"""Osprey: a fishing card game for 2 to 6 players, as a reinforcement-learning environment."""

import sys

import gymnasium

from osprey_env import osprey_v0, text
from osprey_env.core.batches.move_batch import MoveBatch, feature_names
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import Move, legal_moves
from osprey_env.core.one_game.observation import split_observation
from osprey_env.core.players.agent import Agent
from osprey_env.core.ruleset.notation import card, card_name, cards
from osprey_env.core.ruleset.rules import Rules
from osprey_env.data.records import Record, read_records, write_records
from osprey_env.data.transitions import records_to_arrays
from osprey_env.rendering.notebooks import register_pictures
from osprey_env.support.errors import IllegalMove, OspreyError

__all__ = [
    "Agent",
    "Game",
    "IllegalMove",
    "Move",
    "MoveBatch",
    "OspreyError",
    "Record",
    "Rules",
    "Tables",
    "View",
    "Views",
    "card",
    "card_name",
    "cards",
    "feature_names",
    "legal_moves",
    "osprey_v0",
    "read_records",
    "records_to_arrays",
    "split_observation",
    "text",
    "write_records",
]

# Pickles from earlier releases, such as a checkpoint that holds `Rules`, name these modules.
_OLD_MODULES = {Rules: "rules core.rules", Move: "moves core.move", Game: "game view core.game"}
for _kind, _names in _OLD_MODULES.items():
    for _old in _names.split():
        sys.modules[f"osprey_env.{_old}"] = sys.modules[_kind.__module__]

register_pictures()
gymnasium.register(
    "Osprey-v0",
    entry_point="osprey_env.envs.single_agent:OspreyGymEnv",
    vector_entry_point="osprey_env.envs.single_agent:OspreyVectorEnv",
)
