"""A *unit* is a kernel for one list of argument types. It is compiled and cached as one piece.

Compiling a plain kernel apart from its callers saves 12% to 15% of a cold start on one core. It
also gives the helpers of `building.py` small pieces of work to share.
"""

import dataclasses
import functools
import hashlib
import sys
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core.registry import CPUDispatcher, cpu_target

from osprey_env.jit.fingerprint import digest, digest_of_folder, fingerprint
from osprey_env.jit.signatures import Arguments


@dataclasses.dataclass(frozen=True)
class Unit:
    kernel: CPUDispatcher
    arguments: Arguments
    is_entry: bool  # Python calls an entry, and only kernels call any other unit.

    @functools.cached_property
    def name(self) -> str:
        """A name that all processes agree on, and that changes whenever the machine code would."""
        signature = repr((self.is_entry, *map(_spelling, self.arguments)))
        return f"{source_name(self.kernel)}.{_short(signature.encode())}"

    @property
    def hash(self) -> str:
        return _short(self.name.encode())


class MachineCode(NamedTuple):
    """A compiled unit, which is not yet linked with the units that it calls."""

    object_file: bytes
    callees: list[tuple[bytes, Arguments]]  # Each callee's kernel is named by its fingerprint.
    # Numba needs this to call the unit from Python. It is None unless the unit is an entry.
    entry: Any


@functools.cache
def build_name(kernel: CPUDispatcher) -> str:
    """The kernel's name, with a hash of the processor, the versions and Numba's settings."""
    machine = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = numba.config.BOUNDSCHECK, int(numba.config.OPT)
    build = _short(digest((machine, versions, settings)))
    return f"{kernel.__module__}.{kernel.py_func.__qualname__}.{build}"


@functools.cache
def source_name(kernel: CPUDispatcher) -> str:
    """The `build_name`, with a hash of the kernel's source and of the compiler's.

    That hash covers bytecode and pickled arrays, so it can be compared only within one build.
    """
    source = fingerprint(kernel) + digest_of_folder(Path(__file__).parent)
    return f"{build_name(kernel)}.{_short(source)}"


def _spelling(kind: types.Type) -> object:
    """A description of a Numba type. Numba's own name for a named tuple leaves out its fields."""
    if isinstance(kind, types.BaseNamedTuple):
        return kind.fields, [*map(_spelling, kind.types)]
    return kind.name


def _short(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
