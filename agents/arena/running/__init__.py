"""Playing a tournament's games, here or on workers."""
