"""The players that search. Each samples *worlds*: deals of the hidden cards that fit its view."""
