"""The compiler of kernels, and the instructions that Numba lacks.

Rules for writing a kernel:

- Kernels check no bounds, so Python validates everything that reaches them.
- They allocate nothing on the heap: take arrays as arguments, or use `scratch`. That rules out
  returning an array, and assigning one slice to another.
- A global number, or a field of a global `NamedTuple`, can be the length of a `scratch` array.
- Keep card sets signed. Numba turns a mix of signed and unsigned integers into floats.
- A computed index must not be negative: see `lowering.py`.
- Mark the small steps of hot loops `inline`. Use a plain `kernel` for anything large, and for a
  long loop that gains from SIMD. Annotate its result as `int`, `float`, `bool`, `None` or a tuple
  of those.
- Pass records with the engine's own dtype objects: see `core/unpickling.py`.
- Do not recurse, and pass no argument by keyword.

The cache lies in Numba's folder, which `NUMBA_CACHE_DIR` can move. Each version of Python, Numba
and NumPy keeps its own files there. `test_compiling_ahead.py` checks the lists of kernels that are
compiled ahead against the real calls.

This package uses Numba's internals, so `pyproject.toml` caps Numba's version. Add such a piece only
if it saves a quarter of a cold start, or 5% of a rate. Each module states its gain. That was
measured in CPU seconds, with the piece switched off and on at the same time on one core. A cold
start has an empty cache, and includes the imports.
"""
