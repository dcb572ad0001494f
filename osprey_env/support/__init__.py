"""Errors, checks and files. Nothing here knows the game."""
