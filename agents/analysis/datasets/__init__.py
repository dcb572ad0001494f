"""Played games as episodes on disk, for offline learning."""
