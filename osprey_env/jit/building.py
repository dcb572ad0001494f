"""Deciding when each unit is compiled, and by which process.

Processes share the work through the cache. Each compiles a unit that nobody has claimed, and reads
the units that others have finished. Helper processes do the same on the cores that are spare.

One helper saves 32% of the wait for a training run's kernels, and 24% of that for `champion`'s.
Without `compile_ahead`, it saves the training run nothing.
"""

import atexit
import contextlib
import itertools
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from osprey_env.jit import cache
from osprey_env.jit.fingerprint import reachable_from
from osprey_env.jit.pipeline import compile_unit
from osprey_env.jit.signatures import declared_arguments
from osprey_env.jit.units import MachineCode, Unit

Kernels = Sequence[Callable[..., object]]

_MOST_HELPERS = 3
# Helpers start only if at least this many kernels are missing. Fewer would be compiled before a
# helper had imported Osprey.
_WORTH_A_HELPER = 8
# After this many seconds without progress, a claim is taken to be that of a suspended process.
_PATIENCE = 60
_HELPER = "from osprey_env.jit.building import help_parent; help_parent()"

_codes: dict[Unit, MachineCode] = {}
_expected: set[CPUDispatcher] = set()  # `compile_ahead` has been given these kernels.
is_child = False  # A worker sets this, and leaves the notice and the helpers to its parent.
_wanted: list[Unit] = []  # These entries were missing when they were called or expected.
_helpers: list[subprocess.Popen[bytes]] = []
_is_building = False


class Progress(NamedTuple):
    """How many kernels are compiled, of those that this process has asked for."""

    done: int
    total: int


def compile_ahead(kernels: Kernels, *, in_background: bool = False) -> None:
    """Have spare cores start on kernels that will soon be called, in the order of the list.

    With `in_background`, a helper starts even if there is no spare core.
    """
    new = [kernel for kernel in kernels if kernel not in _expected]
    _expected.update(new)
    if missing := [unit for unit in entries_of(new) if any(_missing([unit]))]:
        _want(missing, in_background)


def entries_of(kernels: Iterable[CPUDispatcher]) -> list[Unit]:
    """The units that Python will call, according to the kernels' annotations."""
    return [
        Unit(kernel, arguments, is_entry=True)
        for kernel in kernels
        for arguments in declared_arguments(kernel.py_func)
    ]


def build(entry: Unit) -> dict[Unit, MachineCode]:
    """The machine code of `entry` and of every unit that it needs, compiled now if it is missing.

    The caller must hold Numba's compiler lock.
    """
    global _is_building
    if any(_missing([entry])):
        _want([entry], in_background=False)
        _is_building = True
        try:
            finish([entry], meanwhile=_wanted)
        finally:
            _is_building = False
    return {unit: _codes[unit] for unit in _needed_by(entry)}


def finish(entries: Sequence[Unit], meanwhile: Sequence[Unit] = ()) -> None:
    """Compile every unit that the `entries` need and lack.

    While other processes have claimed all of those, compile the units of `meanwhile` instead.
    """
    deadline = time.monotonic() + _PATIENCE
    while any(_missing(entries)):
        candidates = _missing([*entries, *meanwhile])
        if any(_try_to_compile(unit, insist=time.monotonic() > deadline) for unit in candidates):
            deadline = time.monotonic() + _PATIENCE
        else:
            time.sleep(0.02)


def progress() -> Progress | None:
    """How far the compiling has come, or None if no call is waiting for it. Any thread may ask."""
    if not _is_building:
        return None
    kernels = _kernels_of(_wanted)
    return Progress(len(kernels) - len(_not_compiled(kernels)), len(kernels))


def help_parent() -> None:
    """Compile the entries that the parent process sends. This is a helper's main function.

    If the parent has gone, the helper stops after its present unit.
    """
    parent, entries = pickle.load(sys.stdin.buffer)
    # On Windows a venv's launcher stands between the two, and `getppid` never changes anyway.
    while (os.name == "nt" or os.getppid() == parent) and any(_missing(entries)):
        if not any(_try_to_compile(unit, insist=False) for unit in _missing(entries)):
            time.sleep(0.02)


def _needed_by(entry: Unit) -> Iterator[Unit]:
    """Yield the entry and the units that it calls, as far as the compiled units reveal them."""
    kernels, units = reachable_from(entry.kernel), [entry]
    for unit in units:
        if unit not in _codes and (code := cache.read(unit)):
            _codes[unit] = code
        yield unit
        for fingerprint, arguments in _codes[unit].callees if unit in _codes else ():
            if (callee := Unit(kernels[fingerprint], arguments, is_entry=False)) not in units:
                units.append(callee)


def _missing(entries: Sequence[Unit]) -> Iterator[Unit]:
    units = itertools.chain.from_iterable(map(_needed_by, entries))
    return (unit for unit in units if unit not in _codes)


def _try_to_compile(unit: Unit, *, insist: bool) -> bool:
    with cache.claimed(unit) as is_ours, global_compiler_lock:
        if not (is_ours or insist):
            return False
        if not (code := cache.read(unit)):  # Another process may just have finished it.
            code = compile_unit(unit)
            cache.write(unit, code)
        _codes[unit] = code
    return True


def _want(entries: list[Unit], in_background: bool) -> None:
    can_store = all(cache.folder_of(entry.kernel) for entry in entries)
    is_main = not is_child and multiprocessing.parent_process() is None
    if is_main and not _wanted:
        later = "later starts skip this" if can_store else "to keep them, set NUMBA_CACHE_DIR"
        print(f"Osprey is compiling its kernels; {later}.", file=sys.stderr)
    _wanted.extend(entry for entry in entries if entry not in _wanted)
    if is_main and not _has_helpers():
        spare_cores = min(numba.config.NUMBA_DEFAULT_NUM_THREADS - 1, _MOST_HELPERS)
        is_worthwhile = len(_not_compiled(_kernels_of(_wanted))) >= _WORTH_A_HELPER
        count = max(spare_cores * is_worthwhile, in_background)
        if can_store:
            _helpers[:] = filter(None, (_start_helper() for _ in range(count)))


def _start_helper() -> subprocess.Popen[bytes] | None:
    """Start a helper process, or return None. One that fails leaves its work to this process."""
    with contextlib.suppress(OSError, pickle.PicklingError):
        orders = pickle.dumps((os.getpid(), _wanted))
        helper = subprocess.Popen(
            [sys.executable, "-P", "-c", _HELPER],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        threading.Thread(target=helper.communicate, args=[orders], daemon=True).start()
        atexit.register(helper.kill)
        return helper
    return None


def _has_helpers() -> bool:
    return any(helper.returncode is None for helper in _helpers)


def _kernels_of(entries: Sequence[Unit]) -> set[CPUDispatcher]:
    """The kernels that may become units for these entries."""
    called = (each for entry in entries for each in reachable_from(entry.kernel).values())
    return {entry.kernel for entry in entries} | {each for each in called if not each.is_inline}


def _not_compiled(kernels: set[CPUDispatcher]) -> list[CPUDispatcher]:
    compiled = {unit.kernel for unit in list(_codes)}
    return [kernel for kernel in kernels - compiled if not cache.holds(kernel)]
