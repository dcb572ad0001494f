"""Adapters for people's own agents and models. Loading one runs its code."""
