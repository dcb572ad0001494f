"""The compiler of kernels, and the instructions that Numba lacks."""
