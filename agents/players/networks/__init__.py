"""Trained networks as players. They need no torch."""
