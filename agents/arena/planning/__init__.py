"""Planning a tournament: its entrants, its schedule and the numbers of its games."""
