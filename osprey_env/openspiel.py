"""Importing this registers the game "python_osprey" with OpenSpiel."""

try:
    import osprey_env.envs.openspiel_game  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("Osprey's OpenSpiel game needs an extra: pip install '.[openspiel]'")
    raise
