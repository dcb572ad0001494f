"""Drawing from a NumPy `Generator` inside a kernel, exactly as its own methods do.

Numba can pass a generator to a kernel, but that takes longer than a whole step of an environment.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from osprey_env.jit.compiler import inline

_WORD, _HALF_WORD = ir.IntType(64), ir.IntType(32)


def address_of(rng: np.random.Generator) -> int:
    """Where the generator's `bitgen_t` lies. It is valid only while the generator is alive."""
    return int(rng.bit_generator.ctypes.bit_generator.value or 0)


def _call(builder: Any, address: Any, field: int, result: Any) -> Any:
    """Call one of the functions in a `bitgen_t` on its first field, which is the state."""
    fields = builder.inttoptr(address, _WORD.as_pointer())
    function = builder.load(builder.gep(fields, [_WORD(field)]))
    kind = ir.FunctionType(result, [_WORD]).as_pointer()
    return builder.call(builder.inttoptr(function, kind), [builder.load(fields)])


@intrinsic
def random_raw(typing_context: Any, address: Any) -> Any:
    """random_raw(address): the next 64 bits, as a signed number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, args[0], 1, _WORD)

    return types.int64(types.int64), emit


@intrinsic
def _next_32_bits(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(_call(builder, args[0], 2, _HALF_WORD), _WORD)

    return types.int64(types.int64), emit


@inline
def random_bits(address: int, count: int) -> int:
    """`integers(2**count)`, for a count above 32."""
    bits = np.uint64(random_raw(address))
    return np.int64(bits >> np.uint64(64 - count))  # type: ignore[return-value]


@inline
def random_fraction(address: int) -> float:
    """`random()`."""
    return random_bits(address, 53) * 2.0**-53


@inline
def random_below(address: int, limit: int) -> int:
    """`integers(limit)`, for a small limit above 1, by Lemire's method."""
    product = _next_32_bits(address) * limit
    while product % 2**32 < 2**32 % limit:
        product = _next_32_bits(address) * limit
    return product >> 32
