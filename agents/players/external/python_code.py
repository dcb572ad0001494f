"""An agent from a person's own Python code."""

import contextlib
import functools
import hashlib
import importlib
import importlib.util
import inspect
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace

import cloudpickle
import numpy as np

from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.adapters import is_agent
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import blaming
from osprey_env.support.checks import Unchecked
from osprey_env.support.errors import OspreyError, brief, hint
from osprey_env.support.settings import parse_options

_WRAPPERS = "agents.from_policy takes one of (observations, masks), and from_scorer one of features"
# For each folder, this holds the names of the modules that were imported before its first agent was
# loaded, and the time at which its last agent was loaded.
_LAST_IMPORTS: dict[Path, tuple[set[str], float]] = {}


class GivenClass(str):
    """The `py:` name of a class that a person gave itself. Only the name is ever stored."""

    maker: type

    @classmethod
    def of(cls, maker: type, name: str | None = None) -> "GivenClass":
        given = cls(name or f"py:{maker.__module__}:{maker.__name__}")
        given.maker = maker
        return given


def load_code(target: str) -> Agent:
    """The target names an agent, a function of `(view, rng)`, or something that makes either."""
    with loading(f"py:{target}") as (found, arguments):
        if isinstance(found, type) or _is_factory(found, arguments):
            found, arguments = found(**arguments), {}
        return _as_agent(found, arguments)


@contextlib.contextmanager
def loading(code: str) -> Iterator[tuple[Unchecked, dict[str, Unchecked]]]:
    """Yield what `py:module:Name` or `py:file.py:Name` names, and the options of any `:a=1`."""
    where, name, options = parts_of_code(code.removeprefix("py:"))
    with blaming(f"cannot load {code}"):
        maker = code.maker if isinstance(code, GivenClass) else _found(where, name)
        yield maker, parse_options(name, options)


def _found(where: str, name: str) -> object:
    module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
    if not hasattr(module, name):
        raise OspreyError(f"{where} has no {brief(name)}{hint(name, dir(module))}")
    return getattr(module, name)


def parts_of_code(code: str) -> tuple[str, str, str]:
    """Split `file.py:Name:a=1` into the file or module, the name and the options."""
    match = re.fullmatch(r"(.+?):(\w+)(?::(\s*\w+\s*=.*))?", code)
    if not match:
        raise OspreyError(
            f"py:{code} must be py:module:Name or py:file.py:Name, and then any :key=value"
        )
    where, name, options = match.groups("")
    return where, name, options


def arguments_of(code: str) -> dict[str, Unchecked]:
    _, name, options = parts_of_code(code.removeprefix("py:"))
    return parse_options(name, options)


def moved_code(stored: str, given: str) -> str:
    """The code that a person names now, with the arguments that it was trained with.

    Only the arguments come from the stored file, so that file can never choose what is run.
    """
    _, old_name, options = parts_of_code(stored.removeprefix("py:"))
    where, name, _ = parts_of_code(given.removeprefix("py:"))
    arguments = arguments_of(stored)
    for key, value in arguments_of(given).items():
        if key not in arguments or repr(arguments[key]) != repr(value):
            trained = f"{key}={brief(arguments[key])}" if key in arguments else f"no {key}"
            raise OspreyError(f"it was trained with {trained}, not with {key}={brief(value)}")
    if name != old_name:
        warnings.warn(f"what was trained as {old_name} is rebuilt as {name}", stacklevel=1)
    code = ":".join(filter(None, ["py", where, name, options]))
    return GivenClass.of(given.maker, code) if isinstance(given, GivenClass) else code


def takes_seeds(role: str, function: Unchecked) -> bool:
    if not callable(function):
        raise OspreyError(f"{role} must be a function, not {brief(function)}")
    return takes(_called(function), "seeds")


def takes(function: Callable[..., object], parameter: str) -> bool:
    try:
        return parameter in inspect.signature(function).parameters
    except ValueError:  # A function that is written in C may have no signature.
        return False


def _called(function: Unchecked) -> Callable[..., object]:
    """Return the function whose signature counts, which for a torch module is `forward`."""
    return getattr(function, "forward", None) or function


def _is_factory(found: object, arguments: dict[str, Unchecked]) -> bool:
    if not inspect.isfunction(found):
        return False
    names = list(inspect.signature(found).parameters)
    takes_a_view = names[:1] == ["view"] or found.__code__.co_flags & inspect.CO_VARARGS
    return not takes_a_view and _fits(found, **arguments)


def _fits(function: Callable[..., object], /, *arguments: object, **options: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError:
        return False
    return True


def _as_agent(found: Unchecked, arguments: dict[str, Unchecked]) -> Agent:
    if is_agent(found):
        if arguments:
            raise OspreyError("it is an agent already, so it takes no arguments")
        return found
    if not callable(found):
        raise OspreyError(f"{brief(found)} is not a function, and has no act(view, rng)")
    names = " ".join(list(inspect.signature(_called(found)).parameters)[:2])
    if "mask" in names or not _fits(found, "view", "rng", **arguments):
        wanted = ", ".join(["view", "rng", *arguments])
        raise OspreyError(f"the function must take ({wanted}); {_WRAPPERS}")
    return SimpleNamespace(act=functools.partial(_call, found, arguments))


def _call(
    function: Callable[..., Move],
    arguments: dict[str, Unchecked],
    view: View,
    rng: np.random.Generator,
) -> Move:
    try:
        return function(view, rng, **arguments)
    except AttributeError as error:
        if isinstance(error.obj, View | np.random.Generator) and hasattr(
            np.ndarray, error.name or ""
        ):
            raise OspreyError(f"{error}: the function is given (view, rng); {_WRAPPERS}") from None
        raise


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
    _import_from(path.parent)  # It may import the modules beside it.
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
    stats = [path.stat() for path in own.values()]
    if any(max(stat.st_mtime, stat.st_ctime) > since for stat in stats):  # `mv` keeps the mtime.
        for name, path in own.items():
            del sys.modules[name]
            with contextlib.suppress(OSError):
                os.remove(importlib.util.cache_from_source(str(path)))


def _file_in(folder: Path, name: str) -> Path | None:
    """Return a module's source file, if it was imported from this folder and is not Osprey's."""
    attributes, top = getattr(sys.modules[name], "__dict__", {}), name.partition(".")[0]
    path = Path(attributes.get("__file__") or "")
    is_inside = path == folder / f"{top}.py" or path.is_relative_to(folder / top)
    return path if is_inside and path.is_file() and top not in ("agents", "osprey_env") else None
