"""A type that holds LANES float32 numbers in SIMD registers, and the operations on it.

Numba's own loops would keep such running sums in memory.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from osprey_env.jit.intrinsics import addresses, spread

LANES = 64
# With AVX-512, the registers hold eight such values. With AVX2 they hold two.
HAS_WIDE_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_FLOAT, _WORD = ir.FloatType(), ir.IntType(64)
_FLOATS = ir.VectorType(_FLOAT, LANES)
_ZEROS = ir.Constant(_FLOATS, [0.0] * LANES)


class Lanes:
    """The annotation for LANES numbers in registers. Such a value exists only within kernels."""


class _LanesType(types.Type):
    pass


_LANES = _LanesType("osprey_lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _on_values(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: operation(builder, *args)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (start,) = addresses(context, builder, signature, args)
    return builder.bitcast(builder.gep(start, [args[1]]), _FLOATS.as_pointer())


@intrinsic
def load(typing_context: Any, numbers: Any, first: Any) -> Any:
    """load(numbers, first): numbers[first : first + LANES], of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(numbers, types.int64), emit


@intrinsic
def store(typing_context: Any, numbers: Any, first: Any, lanes: Any) -> Any:
    """store(numbers, first, lanes): write `lanes` to numbers[first : first + LANES]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(numbers, types.int64, _LANES), emit


@intrinsic
def add_scaled(typing_context: Any, total: Any, gain: Any, lanes: Any) -> Any:
    """add_scaled(total, gain, lanes): total + gain * lanes."""

    def emit(builder: Any, total: Any, gain: Any, lanes: Any) -> Any:
        term = builder.fmul(spread(builder, gain, LANES), lanes, flags=["contract"])
        return builder.fadd(total, term, flags=["contract"])

    return _LANES(_LANES, types.float32, _LANES), _on_values(emit)


@intrinsic
def where_positive(typing_context: Any, tested: Any, lanes: Any) -> Any:
    """where_positive(tested, lanes): `lanes`, with 0 where `tested` is not above 0."""

    def emit(builder: Any, tested: Any, lanes: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", tested, _ZEROS), lanes, _ZEROS)

    return _LANES(_LANES, _LANES), _on_values(emit)


@intrinsic
def nonzero(typing_context: Any, lanes: Any) -> Any:
    """nonzero(lanes): an int64 with a bit set for each lane that is not 0."""

    def emit(builder: Any, lanes: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered("!=", lanes, _ZEROS), _WORD)

    return types.int64(_LANES), _on_values(emit)


@intrinsic
def zeros(typing_context: Any) -> Any:
    return _LANES(), _on_values(lambda builder: _ZEROS)
