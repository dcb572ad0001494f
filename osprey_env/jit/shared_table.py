"""One table of records that Python adds to while the process runs, and that any kernel can read.

Numba would copy a global array into each kernel, so a new row would mean a new compile. Kernels
find this table by a symbol instead, which is resolved when their machine code is loaded.
"""

from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from osprey_env.jit.intrinsics import addresses

_SYMBOL = "osprey_shared_table"


def new_shared_table(rows: int, dtype: np.dtype) -> np.ndarray:
    """Make the table. It must be kept alive, and a row must not change once a kernel may use it."""
    table = np.zeros(rows, dtype)
    llvm.add_symbol(_SYMBOL, table.ctypes.data)
    return table


@intrinsic(prefer_literal=True)
def shared_row(typing_context: Any, first_rows: Any, index: Any) -> Any:
    """shared_row(first_rows, index): a row of the table, which starts with that global array.

    A constant index reads the array itself, so that the row's fields are constants too.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(first_rows.dtype)
        if isinstance(index, types.IntegerLiteral):
            (start,) = addresses(context, builder, signature, args)
        elif (start := builder.module.globals.get(_SYMBOL)) is None:
            start = ir.GlobalVariable(builder.module, ir.ArrayType(ir.IntType(8), 0), _SYMBOL)
            start.global_constant = True
        row = context.cast(builder, args[1], index, types.intp)
        return builder.gep(builder.bitcast(start, kind), [row])

    return first_rows.dtype(first_rows, index), emit
