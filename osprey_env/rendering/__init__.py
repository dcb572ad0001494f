"""Drawing a game, or a view of one, as text or as a picture."""
