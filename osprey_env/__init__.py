"""Osprey: a fishing card game for 2 to 6 players, as a reinforcement-learning environment."""

import gymnasium

from osprey_env import osprey_v0
from osprey_env.agent import Agent
from osprey_env.card_names import card, card_name, cards
from osprey_env.errors import IllegalMove, OspreyError
from osprey_env.game import Game
from osprey_env.moves import Move, legal_moves
from osprey_env.offline import records_to_arrays
from osprey_env.records import Record, read_records, write_records
from osprey_env.rules import Rules
from osprey_env.tables import Tables
from osprey_env.view import View, Views, split_observation

__all__ = [
    "Agent",
    "Game",
    "IllegalMove",
    "Move",
    "OspreyError",
    "Record",
    "Rules",
    "Tables",
    "View",
    "Views",
    "card",
    "card_name",
    "cards",
    "legal_moves",
    "osprey_v0",
    "read_records",
    "records_to_arrays",
    "split_observation",
    "write_records",
]

gymnasium.register(
    "Osprey-v0",
    entry_point="osprey_env.envs.single_agent:OspreyGymEnv",
    vector_entry_point="osprey_env.envs.single_agent:OspreyVectorEnv",
)
