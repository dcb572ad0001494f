"""The decorators that make a function a kernel."""

import os
from collections.abc import Callable
from typing import TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from osprey_env.jit.building import build
from osprey_env.jit.fingerprint import digest
from osprey_env.jit.linker import load
from osprey_env.jit.pipeline import KernelType
from osprey_env.jit.signatures import Arguments
from osprey_env.jit.units import Unit

if numba.config.DISABLE_JIT:
    raise ImportError(
        "Osprey cannot run under NUMBA_DISABLE_JIT, because its kernels use instructions that "
        "exist only in compiled code; unset that variable"
    )

# A fork made while another thread compiles would inherit a lock that nobody ever releases.
if hasattr(os, "register_at_fork"):
    _lock = global_compiler_lock._lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )

Function = TypeVar("Function", bound=Callable[..., object])

# Without Numba's runtime (`_nrt`), passing an array costs no reference counting.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Make a kernel, which is compiled on first use, allocates nothing and releases the GIL.

    It is compiled once, however many kernels call it. They rely on the annotation of its result.
    """
    return _kernel(function)


def inline(function: Function) -> Function:
    """Make a kernel that is merged into its callers, which suits the small steps of hot loops."""
    return _kernel(function, forceinline=True)


def atomic(function: Function) -> Function:
    """Make a short kernel that keeps the GIL, so that no other thread runs in the middle of it."""
    return _kernel(function, nogil=False)


def vectorised(function: Function) -> Function:
    """Make a kernel whose float sums may be reordered and fused, so that they run in SIMD lanes."""
    return _kernel(function, fastmath={"contract", "reassoc", "nsz"})


def _kernel(function: Function, **options: object) -> Function:
    if function.__closure__:  # Each kernel of a factory needs a name of its own.
        closure = digest(tuple(cell.cell_contents for cell in function.__closure__))
        function.__qualname__ = f"{function.__name__}_{closure.hex()[:16]}"
    return cast(Function, Kernel(function, targetoptions=_OPTIONS | options))


class Kernel(CPUDispatcher):
    """A Numba dispatcher, which picks a call's overload, but has Osprey's compiler make it."""

    @property
    def is_inline(self) -> bool:
        return self.targetoptions.get("forceinline", False)

    @property
    def _numba_type_(self) -> KernelType:
        return KernelType(self)

    @global_compiler_lock
    def compile(self, arguments: Arguments) -> Callable[..., object]:
        if arguments not in self.overloads:
            entry = Unit(self, arguments, is_entry=True)
            self.add_overload(load(entry, build(entry)))
        return self.overloads[arguments].entry_point

    def __reduce__(self) -> str:
        return self.py_func.__qualname__
