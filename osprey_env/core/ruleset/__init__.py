"""Which game is played: its settings, its pack, and the names of its cards."""
