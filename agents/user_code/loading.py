"""Loading what a `py:` name stands for, such as an agent, from a person's own code."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from agents.user_code.local_modules import LocalModules
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.adapters import is_agent
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import blaming
from osprey_env.support.errors import OspreyError, brief, hint
from osprey_env.support.settings import parse_options

_WRAPPERS = "agents.from_policy takes one of (observations, masks), and from_scorer one of features"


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
def loading(code: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield what `py:module:Name` or `py:file.py:Name` names, and the options of any `:a=1`."""
    where, name, options = parts_of_code(code.removeprefix("py:"))
    with blaming(f"cannot load {code}"):
        if isinstance(code, GivenClass):
            yield code.maker, parse_options(name, options)
            return
        modules = LocalModules(folder_of(where))
        with modules.loading():
            yield _found(where, name, modules), parse_options(name, options)


def folder_of(where: str) -> Path:
    """The folder whose modules the code of that file or module may import."""
    return Path(where).resolve().parent if where.endswith(".py") else Path.cwd()


def _found(where: str, name: str, modules: LocalModules) -> object:
    if where == "__main__" and not hasattr(sys.modules[where], name):
        raise OspreyError(f"this process's script has no {brief(name)}; pass the object itself")
    is_file = where.endswith(".py")
    module = _run_file(Path(where), modules) if is_file else importlib.import_module(where)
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


def arguments_of(code: str) -> dict[str, Any]:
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


def takes_seeds(role: str, function: object) -> bool:
    if not callable(function):
        raise OspreyError(f"{role} must be a function, not {brief(function)}")
    return takes(_called(function), "seeds")


def takes(function: Callable[..., object], parameter: str) -> bool:
    try:
        return parameter in inspect.signature(function).parameters
    except ValueError:  # A function that is written in C may have no signature.
        return False


def _called(function: Callable[..., object]) -> Callable[..., object]:
    """Return the function whose signature counts, which for a torch module is `forward`."""
    return getattr(function, "forward", None) or function


def _is_factory(found: object, arguments: dict[str, Any]) -> bool:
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


def _as_agent(found: Any, arguments: dict[str, Any]) -> Agent:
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
    arguments: dict[str, Any],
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


def _run_file(path: Path, modules: LocalModules) -> ModuleType:
    if not path.is_file():
        raise OspreyError(f"there is no file {path}")
    path = path.resolve()
    name = f"osprey_entrant_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(__file__=str(path), __builtins__=modules.builtins)
    # Python's cache of bytecode would miss an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # Another process cannot import it by that name.
    return module
