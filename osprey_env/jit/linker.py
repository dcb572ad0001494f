"""Loading machine code into this process.

Numba's loader needs a function together with all that it calls, so the units of `pipeline.py` need
this one. The figure there counts both.
"""

from collections.abc import Mapping
from types import SimpleNamespace

import llvmlite.binding as llvm
from numba.core import compiler
from numba.core.registry import cpu_target

from osprey_env.jit.units import MachineCode, Unit

_LOADED: set[str] = set()


def load(entry: Unit, codes: Mapping[Unit, MachineCode]) -> compiler.CompileResult:
    """Load an entry's machine code, and return it as an overload for Numba's dispatcher.

    `codes` must hold the entry and every unit that it needs.
    """
    context = cpu_target.target_context
    engine = context.codegen()._engine._ee
    for unit, code in codes.items():
        if unit.name not in _LOADED:
            engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
            _LOADED.add(unit.name)
    engine.finalize_object()
    function, environment = codes[entry].entry
    library = SimpleNamespace(
        get_pointer_to_function=engine.get_function_address, codegen=context.codegen()
    )
    return compiler.compile_result(
        entry_point=context.get_executable(library, function, environment),
        signature=function.restype(*entry.arguments),
        objectmode=False,
        fndesc=function,
        environment=environment,
    )
