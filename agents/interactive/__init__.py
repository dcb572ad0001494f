"""People at the table: a game with agents, a typed position, and advice."""
