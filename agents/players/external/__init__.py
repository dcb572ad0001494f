"""People's own agents. Loading one runs its code."""
