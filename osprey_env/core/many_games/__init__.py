"""Many whole games, hidden cards included, played together in compiled code."""
