"""Float32 sums over LANES numbers at once. Numba's own loops would keep them in memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from osprey_env.jit.intrinsics import addresses

LANES = 64
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = ir.Constant(_FLOATS, [0.0] * LANES)
_WORD = ir.IntType(64)


def _load(builder: Any, start: Any) -> Any:
    return builder.load(builder.bitcast(start, _FLOATS.as_pointer()), align=4)


@intrinsic
def nonzero_lanes(typing_context: Any, numbers: Any) -> Any:
    """nonzero_lanes(numbers): a bit for each of the first LANES numbers that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (start,) = addresses(context, builder, signature, args)
        return builder.bitcast(builder.fcmp_ordered("!=", _load(builder, start), _ZEROS), _WORD)

    return types.int64(numbers), emit


@intrinsic
def sum_rows(
    typing_context: Any, outputs: Any, rows: Any, offsets: Any, gains: Any, count: Any
) -> Any:
    """sum_rows(outputs, rows, offsets, gains, count): over the first LANES of `outputs`,

    outputs = max(0, the sum of gains[i] * rows[offsets[i]:] for i in range(count)).
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        outputs, rows, offsets, gains = addresses(context, builder, signature, args)
        total = cgutils.alloca_once_value(builder, _ZEROS)
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [0] * LANES)
        with cgutils.for_range(builder, args[-1]) as loop:
            offset, gain = (builder.load(builder.gep(a, [loop.index])) for a in (offsets, gains))
            first_lane = builder.insert_element(_ZEROS, gain, _WORD(0))
            spread = builder.shuffle_vector(first_lane, _ZEROS, everywhere)
            row = _load(builder, builder.gep(rows, [offset]))
            term = builder.fmul(spread, row, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        sums = builder.load(total)
        positive = builder.select(builder.fcmp_ordered(">", sums, _ZEROS), sums, _ZEROS)
        builder.store(positive, builder.bitcast(outputs, _FLOATS.as_pointer()), align=4)

    return types.void(outputs, rows, offsets, gains, types.int64), emit
