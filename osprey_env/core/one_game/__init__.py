"""One game, its moves, and what each seat sees of it."""
