"""Giving unpickled arrays the engine's own dtype objects back.

Numba remembers the first dtype object that it meets. On every call, it compares an equal copy with
that object one field at a time, which takes longer than a move does. Pickling makes such copies of
a dtype, and so does `np.concatenate`.
"""

import numpy as np

from osprey_env.engine.batch import SHARED, SLOT
from osprey_env.engine.state import STATE

_Attributes = dict[str, object]
_OWN = {dtype: dtype for dtype in (STATE, SLOT, SHARED)}


def restore(instance: object, state: _Attributes | tuple[_Attributes | None, _Attributes]) -> None:
    """A `__setstate__` for a class that holds the engine's records, with or without slots."""
    attributes = state if isinstance(state, dict) else (state[0] or {}) | state[1]
    for name, value in attributes.items():
        if isinstance(value, np.ndarray) and value.dtype in _OWN:
            value = value.view(_OWN[value.dtype])
        object.__setattr__(instance, name, value)
