"""Time limits on players that are written in Python."""
