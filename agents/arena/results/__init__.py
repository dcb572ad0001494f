"""Adding up, storing and showing a tournament's games."""
