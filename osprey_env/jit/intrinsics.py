"""Operations that Numba lacks: bit instructions, SIMD copies of flags, and stack memory.

Only kernels can call them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

_BIT, _BYTE, _LANE, _WORD = (ir.IntType(width) for width in (1, 8, 32, 64))
_ZERO_IS_DEFINED = _BIT(0)
NO_CARD = 64  # `lowest` gives this for an empty set.
RANKED = 16  # `insert_ranked` keeps this many numbers.


@intrinsic
def size(typing_context: Any, cards: Any) -> Any:
    """size(cards): how many cards the set holds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@intrinsic
def lowest(typing_context: Any, cards: Any) -> Any:
    """lowest(cards): the lowest id in the set, or NO_CARD if it is empty."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], _ZERO_IS_DEFINED)

    return types.int64(types.int64), emit


@intrinsic
def highest(typing_context: Any, cards: Any) -> Any:
    """highest(cards): the highest id in a set that is not empty."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(_WORD(63), builder.ctlz(args[0], _ZERO_IS_DEFINED))

    return types.int64(types.int64), emit


@intrinsic
def mirrored(typing_context: Any, bits: Any) -> Any:
    """mirrored(bits): the 64 bits in reverse order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitreverse(args[0])

    return types.int64(types.int64), emit


class _CardIterator(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("osprey_card_iterator", types.int64)


@register_model(_CardIterator)
class _CardIteratorModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("left", types.EphemeralPointer(types.int64))])


@intrinsic
def each(typing_context: Any, cards: Any) -> Any:
    """for card in each(cards): the ids in the set, lowest first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        iterator = context.make_helper(builder, signature.return_type)
        iterator.left = cgutils.alloca_once_value(builder, args[0])
        return iterator._getvalue()

    return _CardIterator()(types.int64), emit


@lower_builtin("iternext", _CardIterator)
@iternext_impl(RefType.UNTRACKED)
def _next_card(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], args[0])
    left = builder.load(iterator.left)
    result.set_valid(builder.icmp_unsigned("!=", left, _WORD(0)))
    result.yield_(builder.cttz(left, _ZERO_IS_DEFINED))
    builder.store(builder.and_(left, builder.sub(left, _WORD(1))), iterator.left)


def _vector(kind: Any, values: list[int]) -> Any:
    return ir.Constant(ir.VectorType(kind, len(values)), values)


def spread(builder: Any, value: Any, lanes: int) -> Any:
    """A vector that has `value` in each of its lanes."""
    first_lane = builder.insert_element(_vector(value.type, [0] * lanes), value, _WORD(0))
    return builder.shuffle_vector(first_lane, first_lane, _vector(_LANE, [0] * lanes))


def addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """A pointer to the data of each argument that is an array."""
    pairs = zip(signature.args, args, strict=True)
    arrays = (pair for pair in pairs if isinstance(pair[0], types.Array))
    return [context.make_array(kind)(context, builder, array).data for kind, array in arrays]


def _emit_flags(context: Any, builder: Any, signature: Any, args: Any, bits: range) -> None:
    """Store one byte, 0 or 1, for each of the given bits of a word.

    Unless their number is a power of 2, two stores overlap, since LLVM would split such a vector.
    """
    octets = builder.bitcast(args[1], ir.VectorType(_BYTE, 8))
    width = 1 << len(bits).bit_length() - 1
    (target,) = addresses(context, builder, signature, args)
    for first in sorted({0, len(bits) - width}):
        part = bits[first : first + width]
        chosen = builder.shuffle_vector(octets, octets, _vector(_LANE, [bit // 8 for bit in part]))
        tested = builder.and_(chosen, _vector(_BYTE, [1 << bit % 8 for bit in part]))
        is_set = builder.icmp_unsigned("!=", tested, _vector(_BYTE, [0] * width))
        place = builder.bitcast(builder.gep(target, [_WORD(first)]), chosen.type.as_pointer())
        builder.store(builder.zext(is_set, chosen.type), place, align=1)


@intrinsic
def write_cards(typing_context: Any, flags: Any, cards: Any) -> Any:
    """write_cards(flags, cards): fill 52 contiguous bytes with 1 for each card of the set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _emit_flags(context, builder, signature, args, range(52))

    return types.void(flags, types.int64), emit


@intrinsic
def write_ranks(typing_context: Any, flags: Any, cards: Any) -> Any:
    """write_ranks(flags, cards): fill 13 bytes from a set of whole ranks, and zero 3 more."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _emit_flags(context, builder, signature, args, range(0, 64, 4))

    return types.void(flags, types.int64), emit


@intrinsic
def read_cards(typing_context: Any, flags: Any) -> Any:
    """read_cards(flags): the set of cards whose byte, of 52 contiguous ones, is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        none = _vector(_BYTE, [0] * 52)
        (source,) = addresses(context, builder, signature, args)
        loaded = builder.load(builder.bitcast(source, none.type.as_pointer()), align=1)
        is_set = builder.icmp_unsigned("!=", loaded, none)
        return builder.zext(builder.bitcast(is_set, ir.IntType(52)), _WORD)

    return types.int64(flags), emit


@intrinsic
def insert_ranked(typing_context: Any, ranked: Any, number: Any) -> Any:
    """insert_ranked(ranked, number): put a number among RANKED others, which are greatest first.

    Return the least number, which drops out. Each must be 0, or from 2**52 to 2**62. Such bits
    have the same order when they are read as floats, for which SIMD has a minimum and a maximum.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        new = spread(builder, builder.bitcast(args[1], ir.DoubleType()), RANKED)
        (start,) = addresses(context, builder, signature, args)
        place = builder.bitcast(start, new.type.as_pointer())
        old = builder.load(place, align=8)
        lesser = builder.select(builder.fcmp_ordered("<", old, new), old, new)
        moved = builder.shuffle_vector(lesser, new, _vector(_LANE, [RANKED, *range(RANKED - 1)]))
        greater = builder.select(builder.fcmp_ordered(">", old, moved), old, moved)
        builder.store(greater, place, align=8)
        return builder.bitcast(builder.extract_element(lesser, _WORD(RANKED - 1)), _WORD)

    return types.int64(ranked, types.int64), emit


@intrinsic
def add_products(typing_context: Any, sums: Any, weight: Any, scales: Any, counts: Any) -> Any:
    """add_products(sums, weight, scales, counts): sums[i] += weight * scales[i] * counts[i].

    `sums` is a record of four float32, and the counts are under 256. It rounds as scalar code does,
    and makes the features 5% faster than that.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        factors, packed = _vector(ir.DoubleType(), [0] * 4), _WORD(0)
        for lane in range(4):
            scale, count = (builder.extract_value(each, lane) for each in args[2:])
            factors = builder.insert_element(factors, scale, _WORD(lane))
            packed = builder.or_(packed, builder.shl(count, _WORD(8 * lane)))
        octets = builder.bitcast(builder.trunc(packed, _LANE), ir.VectorType(_BYTE, 4))
        factors = builder.fmul(spread(builder, args[1], 4), factors)
        terms = builder.fmul(factors, builder.uitofp(octets, factors.type))
        place = builder.bitcast(args[0], ir.VectorType(ir.FloatType(), 4).as_pointer())
        old = builder.load(place, align=4)
        total = builder.fadd(builder.fpext(old, terms.type), terms)
        builder.store(builder.fptrunc(total, old.type), place, align=4)

    four_floats, four_ints = types.UniTuple(types.float64, 4), types.UniTuple(types.int64, 4)
    return types.void(sums, types.float64, four_floats, four_ints), emit


@intrinsic(prefer_literal=True)
def scratch(typing_context: Any, length: Any, dtype: Any) -> Any:
    """scratch(LENGTH, np.int64): an uninitialised array that lives until the kernel returns."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        item_size = context.get_constant(types.intp, context.get_abi_sizeof(item))
        data = cgutils.alloca_once(builder, item, size=length.literal_value)
        data.align = 32
        array = context.make_array(array_type)(context, builder)
        shape = [context.get_constant(types.intp, length.literal_value)]
        populate_array(array, data, shape, [item_size], item_size, meminfo=None)
        return array._getvalue()

    return array_type(length, dtype), emit


@intrinsic
def as_record(typing_context: Any, row: Any, dtype: Any) -> Any:
    """as_record(row, DTYPE): a view of a contiguous array's memory as one record of DTYPE."""
    if row.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (start,) = addresses(context, builder, signature, args)
        return builder.bitcast(start, context.get_value_type(dtype.dtype))

    return dtype.dtype(row, dtype), emit


@intrinsic
def copy(typing_context: Any, target: Any, source: Any) -> Any:
    """copy(target, source): overwrite one record with another of the same type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, args[0], args[1], _WORD(target.size), 1)

    return types.void(target, target), emit


@intrinsic
def clear(typing_context: Any, record: Any) -> Any:
    """clear(record): set every field to 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.memset(builder, args[0], _WORD(record.size), 0)

    return types.void(record), emit


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any, offset: Any) -> Any:
    """prefetch(array, index, offset): start loading byte `offset` of array[index] into the cache.

    Any index is safe, even one past the array's end.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        items = context.make_array(signature.args[0])(context, builder, args[0])
        stride = builder.extract_value(items.strides, 0)
        distance = builder.add(builder.mul(args[1], stride), args[2])
        byte = cgutils.pointer_add(builder, items.data, distance, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [byte.type, _LANE, _LANE, _LANE])
        to_read, to_keep, as_data = _LANE(0), _LANE(3), _LANE(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [byte, to_read, to_keep, as_data])

    return types.void(array, types.int64, types.int64), emit
