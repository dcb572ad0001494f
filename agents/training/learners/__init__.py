"""The training algorithms, which turn games into weights."""
