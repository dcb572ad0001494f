"""A hash of all that a kernel's machine code depends on, in whatever files that is written."""

import dis
import functools
import hashlib
import inspect
import pickle
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from numba.core.extending import _Intrinsic
from numba.extending import is_jitted


@functools.cache
def fingerprint(kernel: Any) -> bytes:
    """Of the kernel's code and each value that it names, which Numba compiles in as a constant."""
    function = kernel.py_func
    steps, known = list(_instructions(function.__code__)), function.__globals__
    named = [known.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [vars(value) for value in named if isinstance(value, ModuleType)]
    attributes = [step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")]
    named += [module.get(name) for module in modules for name in attributes]
    code = repr([(step.opname, step.argrepr or step.arg) for step in steps])
    options = [key for key, value in kernel.targetoptions.items() if value]
    return digest((code, options, function.__code__.co_varnames, function.__defaults__, *named))


def digest(value: Any) -> bytes:
    if is_jitted(value):
        return fingerprint(value)
    if isinstance(value, _Intrinsic):  # Plain Python writes its code, so all its folder counts.
        return digest_of_folder(Path(inspect.getfile(value._defn)).parent)
    if isinstance(value, tuple):
        return hashlib.sha256(b"".join(map(digest, value))).digest()
    if isinstance(value, ModuleType) or callable(value):
        value = value.__name__, getattr(value, "_fields", None)
    return hashlib.sha256(pickle.dumps(value)).digest()


@functools.cache
def digest_of_folder(folder: Path) -> bytes:
    return digest(tuple(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _instructions(step.argval) if isinstance(step.argval, CodeType) else [step]
