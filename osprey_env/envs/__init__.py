"""Thin PettingZoo and Gymnasium adapters."""
