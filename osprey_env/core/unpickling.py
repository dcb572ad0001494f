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
# Pickles of 0.3.0 and earlier have these names for a field of STATE and a slot of `Game`.
_RENAMED = {"is_wide": "has_extended_encoding", "_is_wide": "_has_extended_encoding"}


def restore(instance: object, state: _Attributes | tuple[_Attributes | None, _Attributes]) -> None:
    """A `__setstate__` for a class that holds the engine's records, with or without slots."""
    attributes = state if isinstance(state, dict) else (state[0] or {}) | state[1]
    for name, value in attributes.items():
        if isinstance(value, np.ndarray) and value.dtype.names:
            if tuple(_RENAMED.get(each, each) for each in value.dtype.names) == STATE.names:
                value = value.view(STATE)
            value = value.view(_OWN.get(value.dtype, value.dtype))
        object.__setattr__(instance, _RENAMED.get(name, name), value)
