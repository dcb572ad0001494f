"""An agent from a person's own Python code."""

import contextlib
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import time
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from osprey_env.core.agent import Agent, blaming
from osprey_env.support.errors import OspreyError, brief, hint

# For each folder: the modules that were there before its first agent, and when the last was loaded.
_LAST_IMPORTS: dict[Path, tuple[set[str], float]] = {}


def load_code(target: str) -> Agent:
    """`module:Name` or `file.py:Name`: a class, an agent, or a function of `(view, rng)`."""
    where, _, name = target.rpartition(":")
    if not where or not name:
        raise OspreyError(f"py:{target} must be py:module:Name or py:file.py:Name")
    with blaming(f"cannot load py:{target}"):
        module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
        if not hasattr(module, name):
            raise OspreyError(f"{where} has no {brief(name)}{hint(name, dir(module))}")
        found = getattr(module, name)
        return _as_agent(found() if isinstance(found, type) else found)


def _as_agent(found: Any) -> Agent:
    if callable(getattr(found, "act", None)):
        return found
    if not callable(found):
        raise OspreyError(f"{brief(found)} is not a function, and has no act(view, rng)")
    try:
        inspect.signature(found).bind("view", "rng")
    except TypeError:
        raise OspreyError("the function must take (view, rng)") from None
    return SimpleNamespace(act=found)


def _import_module(name: str) -> ModuleType:
    _import_from(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise OspreyError(f"there is no file {path}")
    path = path.resolve()
    name = f"osprey_entrant_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    _import_from(path.parent)  # For the modules beside it.
    # Python's cache of bytecode would miss an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # Another process cannot import it by that name.
    return module


def _import_from(folder: Path) -> None:
    """Let imports find the folder's modules, and find them anew if one has been edited."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    older, since = _LAST_IMPORTS.get(folder, (set(sys.modules), time.time()))
    _LAST_IMPORTS[folder] = older, time.time()
    paths = {name: _file_in(folder, name) for name in sys.modules.keys() - older}
    own = {name: path for name, path in paths.items() if path}
    if any(path.stat().st_mtime > since for path in own.values()):
        for name, path in own.items():
            del sys.modules[name]
            with contextlib.suppress(OSError):
                os.remove(importlib.util.cache_from_source(str(path)))


def _file_in(folder: Path, name: str) -> Path | None:
    """The source of a module, if it was imported from this folder and is not Osprey's."""
    attributes, top = getattr(sys.modules[name], "__dict__", {}), name.partition(".")[0]
    path = Path(attributes.get("__file__") or "")
    is_inside = path == folder / f"{top}.py" or path.is_relative_to(folder / top)
    return path if is_inside and path.is_file() and top not in ("agents", "osprey_env") else None
