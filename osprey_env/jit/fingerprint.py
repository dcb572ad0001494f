"""A hash of all that a kernel's machine code depends on, whichever files it is written in."""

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
from numba.core.registry import CPUDispatcher
from numba.extending import is_jitted


@functools.cache
def fingerprint(kernel: CPUDispatcher) -> bytes:
    """A hash of the kernel's code, and of each value that Numba compiles into it as a constant."""
    function, (code, named) = kernel.py_func, _contents(kernel)
    options = [key for key, value in kernel.targetoptions.items() if value]
    result = repr(function.__annotations__.get("return"))
    return digest((code, options, function.__code__.co_varnames, result, *named))


@functools.cache
def reachable_from(kernel: CPUDispatcher) -> dict[bytes, CPUDispatcher]:
    """The kernel and all those that it may call, at any depth, by their fingerprints."""
    found = {fingerprint(kernel): kernel}
    for callee in filter(is_jitted, _contents(kernel)[1]):
        found |= reachable_from(callee)
    return found


@functools.cache
def _contents(kernel: CPUDispatcher) -> tuple[str, list[Any]]:
    """The kernel's instructions as text, and the values that they name."""
    function = kernel.py_func
    steps, known = list(_instructions(function.__code__)), function.__globals__
    named = [known.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    attributes = [step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")]
    modules = [value for value in named if isinstance(value, ModuleType)]
    for module in modules:  # The list grows, so that `package.module.NAME` is reached too.
        found = [vars(module).get(name) for name in attributes]
        modules += [each for each in found if isinstance(each, ModuleType) and each not in modules]
        named += found
    return repr([(step.opname, step.argrepr or step.arg) for step in steps]), named


def digest(value: Any) -> bytes:
    if is_jitted(value):
        return fingerprint(value)
    # Any Python file in an intrinsic's folder may help to write its code, so all are hashed.
    if isinstance(value, _Intrinsic):
        return digest_of_folder(Path(inspect.getfile(value._defn)).parent)
    if isinstance(value, tuple):  # A kernel may read a field by name, so the names count too.
        parts = (*getattr(value, "_fields", ()), *value)
        return hashlib.sha256(b"".join(map(digest, parts))).digest()
    if isinstance(value, ModuleType) or callable(value):
        value = value.__name__, getattr(value, "_fields", None)
    return hashlib.sha256(pickle.dumps(value)).digest()


@functools.cache
def digest_of_folder(folder: Path) -> bytes:
    return digest(tuple(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _instructions(step.argval) if isinstance(step.argval, CodeType) else [step]
