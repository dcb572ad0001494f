"""Going on with a stored tournament: what it may grow into, and who may play on."""
