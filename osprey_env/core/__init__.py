"""The game as Python objects. Packages above reach the engine only through these."""
