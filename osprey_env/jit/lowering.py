"""Three ways in which Osprey compiles a kernel differently from Numba.

A computed index never counts from the end, which saves a test at every use. That makes `search`
and `Tables` 5% faster. A negative one reads outside the array, or raises under
`NUMBA_BOUNDSCHECK=1`. Slices and a lone `[-1]` keep their meaning, but `[-1, i]` does not.

An `inline` kernel's loops stay as they are written. They run over a few seats or cards, so LLVM's
SIMD and unrolled versions of them are no faster. Leaving those out saves up to 4% of a cold start.

A field of a global `NamedTuple` is a constant, as a global number is, so it can be the length of a
`scratch` array. Numba would know only its type. So is a field of a record that `with_constants` has
fixed, and the compiler drops the work that its value makes needless. That makes the classic game's
features 20% faster.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba import types
from numba.core import analysis, ir, ir_utils, lowering


def with_constants(dtype: np.dtype, **constants: int) -> np.dtype:
    """A dtype of the same layout, whose records have these values in these fields.

    A kernel that takes such a record as an argument does not read those fields, and cannot write
    them. The values are part of the fields' names, so a new value makes a new type.
    """
    names = {name: f"{name}={value:d}" for name, value in constants.items()}
    return np.dtype(
        [(names.get(name, name), dtype[name]) for name in dtype.names or ()], align=True
    )


class FoldConstantFields:
    """A compiler pass that turns each read of a constant field into a global."""

    analysis: dict[object, object]  # The pipeline sets this on every pass, as Numba would.

    def run_pass(self, state: Any) -> None:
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


def _plain_loop(module: Any) -> Any:
    """LLVM metadata that stops a loop from being vectorised or unrolled at run time.

    LLVM requires a loop's metadata to start with a reference to itself.
    """
    hints = [
        ["llvm.loop.vectorize.enable", llvm.IntType(1)(0)],
        ["llvm.loop.unroll.runtime.disable"],
    ]
    hints = [module.add_metadata(hint) for hint in hints]
    notes = llvm.MDValue(module, hints, name=str(len(module.metadata)))
    notes.operands = (notes, *hints)
    return notes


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
        if isinstance(step, ir.Jump | ir.Branch):
            for start in self._plain_loops.keys() & step.get_targets():
                self.builder.block.terminator.set_metadata("llvm.loop", self._plain_loops[start])

    @functools.cached_property
    def _plain_loops(self) -> dict[int, Any]:
        """The metadata for each loop of an `inline` kernel, keyed by the loop's first block."""
        starts = analysis.compute_cfg_from_blocks(self.func_ir.blocks).loops()
        return {start: _plain_loop(self.module) for start in starts if self.flags.forceinline}
