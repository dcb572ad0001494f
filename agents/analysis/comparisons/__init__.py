"""Comparing training methods, each with several seeds."""
