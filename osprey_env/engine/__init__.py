"""The rules of the game, stated once, as Numba kernels over 64-bit sets of cards.

Kernels check no bounds. The Python layer above validates all that reaches them.
Rule numbers in comments are those of `docs/rules.md`.
"""
