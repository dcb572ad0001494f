"""Importing this registers the game "python_osprey" with OpenSpiel."""

try:
    import pyspiel
except ModuleNotFoundError as error:
    error.add_note("Osprey's OpenSpiel game needs an extra: pip install '.[openspiel]'")
    raise

from osprey_env.envs.openspiel_game import GAME_TYPE, OspreyGame

pyspiel.register_game(GAME_TYPE, OspreyGame)
