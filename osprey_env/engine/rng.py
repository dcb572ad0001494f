"""Randomness without state: a key is a random int64, and each key derives any number of others.

This is SplitMix64 (Steele, Lea and Flood, 2014), indexed by position instead of stepped.
"""

import numpy as np

from osprey_env.jit.compiler import inline

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


@inline
def derive(key: int, index: int) -> int:
    """The child of `key` that has this index. A key's children are independent of each other."""
    bits = np.uint64(key) + np.uint64(index + 1) * _STRIDE
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST_MIX
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND_MIX
    return np.int64(bits ^ bits >> np.uint64(31))  # type: ignore[return-value]


@inline
def pick(key: int, count: int) -> int:
    """A number from 0 to count - 1, uniform to within count / 2**48.

    `count` must be under 2**15, or the product would overflow.
    """
    return (key & (1 << 48) - 1) * count >> 48


@inline
def uniform(key: int) -> float:
    """A uniform number in [0, 1)."""
    return (key & (1 << 53) - 1) * 2.0**-53


@inline
def shuffle(items: np.ndarray, key: int) -> None:
    """Shuffle `items` in place, by the Fisher-Yates method."""
    for last in range(len(items) - 1, 0, -1):
        other = pick(derive(key, last), last + 1)
        items[last], items[other] = items[other], items[last]
