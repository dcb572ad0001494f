"""An agent from a person's own Python code."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from osprey_env.core.agent import Agent
from osprey_env.support.errors import OspreyError, brief, hint, one_line


def load_code(target: str) -> Agent:
    """`module:Name` or `file.py:Name`: a class, an agent, or a function of `(view, rng)`."""
    where, _, name = target.rpartition(":")
    if not where or not name:
        raise OspreyError(f"py:{target} must be py:module:Name or py:file.py:Name")
    try:
        module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
        if not hasattr(module, name):
            raise OspreyError(f"{where} has no {brief(name)}{hint(name, dir(module))}")
        found = getattr(module, name)
        return _as_agent(found() if isinstance(found, type) else found)
    except (Exception, SystemExit) as error:
        cause = one_line(error, with_type=not isinstance(error, OspreyError))
        raise OspreyError(f"cannot load py:{target}: {cause}") from None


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
    _search_last(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise OspreyError(f"there is no file {path}")
    path = path.resolve()
    name = f"osprey_entrant_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _search_last(path.parent)  # For the modules beside it.
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # Another process cannot import it by that name.
    return module


def _search_last(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
