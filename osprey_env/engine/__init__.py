"""The rules, once: Numba kernels over 64-bit card sets.

Kernels check no bounds. The Python layer above validates all that reaches them.
Rule numbers in comments are those of `docs/rules.md`.
"""
