"""Machine code on disk, in a cache that can neither go stale nor stop a user.

Numba's own cache misses a change to a callee in another file, trusts damaged files, shares one
index between racing writers and raises when no folder is writable. This one keeps a file for each
unit, under a name that changes with its source, and treats every fault as a miss.
"""

import contextlib
import hashlib
import pickle
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
from numba.core import caching
from numba.core.registry import CPUDispatcher

from osprey_env.jit.units import MachineCode, Unit, build_name, source_name

_CHECKSUM_SIZE = hashlib.sha256().digest_size
_FOLDERS: dict[str, Path | None] = {}  # This remembers each module's folder.


def folder_of(kernel: CPUDispatcher) -> Path | None:
    """Numba's cache folder for the kernel's file, or None if no folder is writable."""
    if kernel.__module__ not in _FOLDERS:
        try:
            _FOLDERS[kernel.__module__] = Path(caching.FunctionCache(kernel.py_func).cache_path)
        except RuntimeError:
            _FOLDERS[kernel.__module__] = None
    return _FOLDERS[kernel.__module__]


def read(unit: Unit) -> MachineCode | None:
    if not (folder := folder_of(unit.kernel)):
        return None
    try:
        content = (folder / f"{unit.name}.kernel").read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    if checksum == hashlib.sha256(payload).digest():
        # The file names the classes of the unit's arguments, which may have moved since.
        with contextlib.suppress(AttributeError, ImportError):
            return pickle.loads(payload)
    return None


def write(unit: Unit, code: MachineCode) -> None:
    """Store a unit's code, and delete what this build made of its kernel's earlier source.

    The files of other builds stay, since another Python or Numba may share the folder.
    """
    if not (folder := folder_of(unit.kernel)):
        return
    payload, draft = pickle.dumps(code), folder / f"{uuid.uuid4().hex}.tmp"
    with contextlib.suppress(OSError):
        try:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(folder / f"{unit.name}.kernel")
        finally:
            draft.unlink(missing_ok=True)
        for path in folder.glob(f"{build_name(unit.kernel)}.*"):
            if not path.name.startswith(source_name(unit.kernel)):
                path.unlink()


def holds(kernel: CPUDispatcher) -> bool:
    """Whether any unit of this kernel is stored."""
    folder = folder_of(kernel)
    return folder is not None and any(folder.glob(f"{source_name(kernel)}.*.kernel"))


@contextlib.contextmanager
def claimed(unit: Unit) -> Iterator[bool]:
    """Claim a unit for the block, and yield False if another process has claimed it already.

    A claim is a file lock, so it ends if its process dies.
    """
    with contextlib.ExitStack() as stack:
        is_free = True
        try:
            if folder := folder_of(unit.kernel):
                lock = filelock.FileLock(folder / f"{unit.name}.lock")
                stack.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            is_free = False
        except (OSError, NotImplementedError):  # Without locks, work is at worst done twice.
            pass
        yield is_free
