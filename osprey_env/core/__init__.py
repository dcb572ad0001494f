"""The game as Python objects. Packages above reach the engine only through these.

They use its names that have no underscore. Only those in the manual's reference are public, and the
others may change.
"""
