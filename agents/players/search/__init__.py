"""The players that search, in deals that fit their view."""
