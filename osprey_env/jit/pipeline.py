"""Compiling a kernel's Python into a unit's machine code, in fewer steps than Numba takes.

Numba optimises and assembles every function together with all that it calls, so the deepest ones
are compiled many times over. Here an `inline` kernel stops at LLVM's code, to be merged into its
callers. Any other kernel is a unit of its own, of which a caller needs only the result's type.

With `units.py` and `linker.py`, this saves 70% of the cold start of `Tables` and a playout, beside
Numba's own pipeline. Fewer passes, memoised typing and no garbage collection save 27% together.
"""

import collections
import contextlib
import functools
import gc
from collections.abc import Iterator
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba import types
from numba.core import codegen, compiler, funcdesc, targetconfig, typed_passes, untyped_passes
from numba.core.datamodel import models
from numba.core.imputils import lower_constant
from numba.core.registry import CPUDispatcher, cpu_target
from numba.extending import register_model

from osprey_env.jit.fingerprint import fingerprint
from osprey_env.jit.lowering import FoldConstantFields, KernelLowering
from osprey_env.jit.signatures import Arguments, declared_result
from osprey_env.jit.units import MachineCode, Unit

# Numba's other passes serve what kernels do not use: closures, array expressions, exceptions and
# reference counts.
_PASSES = (
    untyped_passes.ExtractByteCode,
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    FoldConstantFields,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
)
_CALL_TYPES: dict[object, tuple[Any, Any]] = {}


def compile_unit(unit: Unit) -> MachineCode:
    """Compile one unit, without the cache. The caller must hold Numba's compiler lock."""
    cpu_target.target_context.refresh()
    with _shortcuts():
        lowered = _lowered(unit)
    module, callees = _linked(lowered)
    passes, builder = _codegen()._module_pass_manager()
    passes.run(module, builder)
    references = [(fingerprint(callee.kernel), callee.arguments) for callee in callees]
    return MachineCode(_codegen()._tm.emit_object(module), references, lowered.entry)


@contextlib.contextmanager
def _shortcuts() -> Iterator[None]:
    """Pause garbage collection and memoise Numba's typing of calls, within the block.

    They save 4% and 8% of a cold start. With the short list of passes and the other work that this
    module leaves out, they save 27%.
    """
    was_collecting = gc.isenabled()
    gc.disable()  # Nearly all the compiler's objects stay alive, so collecting would be wasted.
    types.Function.get_call_type = _remembered_call_type
    try:
        yield
    finally:
        del types.Function.get_call_type
        if was_collecting:
            gc.enable()


def _remembered_call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """Numba's `get_call_type`, memoised. Numba would try every overload again at each use."""
    fastmath = bool(targetconfig.ConfigStack().top().fastmath)
    key = function, tuple(arguments), tuple(dict(keywords).items()), fastmath
    if key not in _CALL_TYPES:
        signature = types.functions.BaseFunction.get_call_type(
            function, context, arguments, keywords
        )
        _CALL_TYPES[key] = signature, function.get_impl_key(signature)
    signature, function._impl_keys[signature.args] = _CALL_TYPES[key]
    return signature


class KernelType(types.Callable, types.Dummy):
    """The Numba type that a kernel has within the kernels that call it."""

    def __init__(self, kernel: CPUDispatcher) -> None:
        self.kernel = kernel
        super().__init__(f"kernel({kernel.__name__} at {id(kernel):x})")

    def get_call_type(self, context: Any, arguments: Arguments, keywords: Any) -> Any:
        if keywords:
            raise TypeError(f"a kernel takes no keywords, and {self.kernel.__name__} is given one")
        return _callee_signature(self.kernel, tuple(map(_widened, arguments)))

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.kernel


register_model(KernelType)(models.OpaqueModel)
lower_constant(KernelType)(lambda context, *_: context.get_dummy_value())


def _widened(kind: types.Type) -> types.Type:
    """An argument's type, with a literal's value dropped and a narrow integer made int64.

    So a kernel computes in int64 whoever calls it, and is not compiled again for each constant.
    """
    kind = types.unliteral(kind) if isinstance(kind, types.Literal) else kind
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


@functools.cache
def _callee_signature(kernel: CPUDispatcher, arguments: Arguments) -> Any:
    """Tell Numba how to call the kernel with these arguments, and return the call's signature."""
    unit = Unit(kernel, arguments, is_entry=False)
    if kernel.is_inline:
        library, function, _ = _lowered(unit)
    else:
        library = _Library(unit)
        function = _description(unit, declared_result(kernel.py_func))
    cpu_target.target_context.insert_user_function(kernel, function, [library])
    return function.restype(*arguments)


def _description(unit: Unit, result: types.Type, typemap: Any = None, calls: Any = None) -> Any:
    """Numba's description of a function, with a linker symbol that every process agrees on."""
    function = unit.kernel.py_func
    return funcdesc.PythonFunctionDescriptor(
        native=True,
        modname=function.__module__,
        qualname=function.__name__,
        unique_name=unit.name,
        doc="",
        typemap=typemap,
        restype=result,
        calltypes=calls,
        args=function.__code__.co_varnames[: len(unit.arguments)],
        kws=(),
        argtypes=unit.arguments,
        inline=unit.kernel.is_inline,
        mangler=lambda name, *_, **__: funcdesc.default_mangler(name, (), uid=unit.hash),
    )


class _Library(codegen.JITCodeLibrary):
    """One function's LLVM code, and the libraries that it calls. It is never linked by itself."""

    def __init__(self, unit: Unit) -> None:
        super().__init__(_codegen(), unit.name)
        self.unit = unit

    def _ensure_finalized(self) -> None:
        pass

    def _optimize_functions(self, module: Any) -> None:
        """Simplify Numba's wordy LLVM code once here, so that each caller need not do it again."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, _codegen()._pass_builder())


class _Lowered(NamedTuple):
    library: _Library
    function: funcdesc.FunctionDescriptor
    entry: Any


def _lowered(unit: Unit) -> _Lowered:
    kernel, library, flags = unit.kernel, _Library(unit), compiler.Flags()
    cpu_target.options.parse_as_flags(flags, kernel.targetoptions)
    is_declared = not (unit.is_entry or kernel.is_inline)
    state = compiler.StateDict(
        typingctx=cpu_target.typing_context,
        targetctx=compiler._make_subtarget(cpu_target.target_context, flags),
        func_id=compiler.bytecode.FunctionIdentity.from_function(kernel.py_func),
        args=unit.arguments,
        return_type=declared_result(kernel.py_func) if is_declared else None,
        flags=flags,
        typemap=None,
        calltypes=None,
        locals={},
        metadata={},
        status=compiler._CompileStatus(can_fallback=False),
    )
    with targetconfig.ConfigStack().enter(flags):
        for kind in _PASSES:
            step = kind()
            step.analysis = collections.defaultdict(dict)  # Numba's pass manager would set this.
            step.run_pass(state)
        function = _description(unit, state.return_type, state.typemap, state.calltypes)
        with state.targetctx.push_code_library(library):
            lowering = KernelLowering(state.targetctx, library, function, state.func_ir, {})
            lowering.lower()
            if unit.is_entry:
                lowering.create_cpython_wrapper(flags.release_gil)
    function.typemap = function.calltypes = None
    return _Lowered(library, function, (function, lowering.env) if unit.is_entry else None)


def _linked(lowered: _Lowered) -> tuple[llvm.ModuleRef, list[Unit]]:
    """Link a function and its inline kernels into one module. Also return the units it calls."""
    module, callees = lowered.library._final_module, []
    exported = {each.name for each in _defined_in(module)}
    libraries = list(dict.fromkeys(lowered.library._linking_libraries))
    for library in libraries:
        if isinstance(library, _Library) and not library.unit.kernel.is_inline:
            callees.append(library.unit)
        elif isinstance(library, _Library):
            module.link_in(library._final_module, preserve=True)
            libraries += [
                e for e in dict.fromkeys(library._linking_libraries) if e not in libraries
            ]
    # Numba's own functions are linked last, since LLVM keeps only those that are already called.
    for library in libraries:
        if not isinstance(library, _Library):
            module.link_in(library._get_module_for_linking(), preserve=True)
    for each in _defined_in(module):
        if each.name.startswith("numba.dynamic.globals"):
            raise TypeError(f"{lowered.library.name} holds an address, so it cannot be cached")
        if each.name not in exported or each.linkage == llvm.Linkage.linkonce_odr:
            each.linkage = llvm.Linkage.internal
    return module, callees


def _defined_in(module: llvm.ModuleRef) -> Iterator[llvm.ValueRef]:
    values = (*module.functions, *module.global_variables)
    return (value for value in values if not value.is_declaration)


def _codegen() -> Any:
    return cpu_target.target_context.codegen()
