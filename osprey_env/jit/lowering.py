"""Two ways in which Osprey compiles a kernel differently from Numba.

A computed index never counts from the end, which saves a test at every use. That makes `search`
and `Tables` 5% faster. A negative one reads outside the array, or raises under
`NUMBA_BOUNDSCHECK=1`. Slices and a lone `[-1]` keep their meaning, but `[-1, i]` does not.

A field of a global `NamedTuple` is a constant, as a global number is, so it can be the length of a
`scratch` array. Numba would know only its type. So is a field of a record that `with_constants` has
fixed, and the compiler drops the work that its value makes needless. That makes the classic game's
features 20% faster.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import ir, ir_utils, lowering
from numba.core.compiler_machinery import FunctionPass, register_pass


def with_constants(dtype: np.dtype, **constants: int) -> np.dtype:
    """A dtype of the same layout, whose records have these values in these fields.

    A kernel that takes such a record as an argument does not read those fields, and cannot write
    them. The values are part of the fields' names, so a new value makes a new type.
    """
    names = {name: f"{name}={value:d}" for name, value in constants.items()}
    return np.dtype(
        [(names.get(name, name), dtype[name]) for name in dtype.names or ()], align=True
    )


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldConstantFields(FunctionPass):
    """A compiler pass that turns each read of a constant field into a global."""

    _name = "osprey_fold_constant_fields"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        for block in function.blocks.values():
            for step in block.find_insts(ir.Assign):
                read = step.value
                if not (isinstance(read, ir.Expr) and read.op == "getattr"):
                    continue
                source = ir_utils.guard(ir_utils.get_definition, function, read.value)
                if read.attr in (constants := _constants_of(source, state.args)):
                    step.value = ir.Global(read.attr, constants[read.attr], read.loc)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


def _constants_of(source: Any, arguments: Any) -> dict[str, object]:
    if isinstance(source, ir.Global) and isinstance(source.value, tuple):
        return dict(zip(getattr(source.value, "_fields", ()), source.value, strict=False))
    if isinstance(source, ir.Arg) and isinstance(record := arguments[source.index], types.Record):
        parts = (field.partition("=") for field in record.fields)
        return {name: int(value) for name, _, value in parts if value}
    return {}


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([*map(_unsigned, index)])
    return types.uintp if type(index) is types.Integer else index


def _with_unsigned_index(signature: Any) -> Any:
    indexed, index, *value = signature.args
    is_array = isinstance(indexed, types.Array)
    return signature.replace(args=(indexed, _unsigned(index), *value)) if is_array else signature


class KernelLowering(lowering.Lower):
    def lower_getitem(self, kind: Any, step: Any, array: Any, index: Any, signature: Any) -> Any:
        is_written = step.op == "static_getitem"
        signature = signature if is_written else _with_unsigned_index(signature)
        return super().lower_getitem(kind, step, array, index, signature)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        signature = signature if self._is_written else _with_unsigned_index(signature)
        return super().lower_setitem(array, index, value, signature)

    def lower_inst(self, step: Any) -> Any:
        self._is_written = isinstance(step, ir.StaticSetItem)
        super().lower_inst(step)
