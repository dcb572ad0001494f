"""The views and the legal moves of many games at once, as arrays."""
