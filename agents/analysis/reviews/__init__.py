"""Reviews: what an adviser thinks of every move in a file of games."""
