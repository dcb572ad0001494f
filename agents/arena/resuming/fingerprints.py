"""Digests of a person's code and files, by which stored games are tied to the entrant that played.

A fingerprint maps each part of an entrant to its digest. A part is some code, a file, or the values
that the entrant holds under one name. Installed libraries and programs are left out.
"""

import argparse
import ast
import contextlib
import functools
import hashlib
import inspect
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from agents.arena.running.time_limits import TimedPlayer
from agents.players.loading import partners_in, split_code
from agents.players.programs.program import Program, words_of
from agents.players.solving.endgame import base_source
from agents.players.wrappers import mixed
from agents.user_code.loading import arguments_of, folder_of, parts_of_code
from osprey_env.core.players.player import Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.support.files import is_database, reading
from osprey_env.support.source_files import is_users_file

Fingerprint = dict[str, str]
CODE, FILE, VALUE = "the code of ", "the file ", "the value "  # Each part's name starts with one.
_MOST_FILES = 1000  # A larger folder is no model's, and is left out.
_MOST_KEYS = 32  # The items of a dict that is no larger are parts of their own.
# The attributes of these count, as those of a person's own classes do.
_OPEN_CLASSES = Player, SimpleNamespace, argparse.Namespace

_Named = tuple[str, object]


def fingerprint_of(source: str | None, player: Player) -> Fingerprint:
    """An entrant's fingerprint. It is empty if the entrant has no code or file of a person's."""
    if not player.traits.runs_user_code:
        return {}
    if isinstance(player, TimedPlayer):
        return player.apply(functools.partial(fingerprint_of, source))
    contents = _Contents(player)
    digests = contents.digests
    if source:  # Its files stand for its code, and do so under any version of Python.
        digests.pop(f"{CODE}its functions", None)
    sources = partners_in(source, os.path.exists) if source else contents.commands
    for part, path in itertools.chain(*map(_files_of, sources)):
        # SQLite's files may be this tournament's own, in a folder that the entrant names.
        if not (is_database(path) or path.name.endswith("-journal")):
            digests.setdefault(part, hashlib.sha256()).update(_digest_of(path))
    return {part: digests[part].hexdigest() for part in sorted(digests)}


def differences(first: Fingerprint, second: Fingerprint) -> set[str]:
    return {part for part, _ in first.items() ^ second.items()}


def _files_of(source: str) -> Iterator[tuple[str, Path]]:
    """The files of a single agent, each under the name by which the person knows it."""
    source = base_source(source).removesuffix(mixed.SUFFIX)
    code = source if source.startswith("py:") else split_code(source)[1]
    if source.startswith("cmd:"):
        words = words_of(source.removeprefix("cmd:"))
        yield from _named_files([*words, *(word.partition("=")[2] for word in words)])
        modules = [name for flag, name in itertools.pairwise(words) if flag == "-m"]
        yield from _modules([f"{name}.__main__" for name in modules], Path.cwd())
    elif code:
        where, _, _ = parts_of_code(code.removeprefix("py:"))
        yield from _named_files([where, *map(str, arguments_of(code).values())])
        if not where.endswith(".py"):
            yield from _modules([where], folder_of(where))


def _named_files(words: Iterable[str]) -> Iterator[tuple[str, Path]]:
    for word in filter(None, words):
        path = Path(os.path.expanduser(word))
        if os.path.isfile(path):
            yield (CODE if path.suffix == ".py" else FILE) + word, path
            if path.suffix == ".py":
                yield from _modules(_imports_in(path, ""), path.resolve().parent)
        elif os.path.isdir(path) and not Path.cwd().is_relative_to(path.resolve()):
            found = [*itertools.islice(path.rglob("[!.]*"), _MOST_FILES + 1)]
            for each in sorted(found) if len(found) <= _MOST_FILES else ():
                if each.is_file() and each.suffix != ".pyc":
                    yield FILE + each.as_posix(), each


def _modules(names: Iterable[str], folder: Path) -> Iterator[tuple[str, Path]]:
    """The person's own modules among these, and all that those import. None of them is run."""
    waiting, seen = list(names), set()
    while waiting:
        paths, parts = [str(folder), *sys.path], waiting.pop().split(".")
        for name, last in zip(itertools.accumulate(parts, "{}.{}".format), parts, strict=True):
            if not (spec := PathFinder.find_spec(last, paths)):
                break
            paths = [*(spec.submodule_search_locations or ())]
            if name not in seen and spec.origin and is_users_file(spec.origin):
                seen.add(name)
                yield CODE + name, Path(spec.origin)
                waiting += _imports_in(Path(spec.origin), name if paths else name[: -len(last) - 1])


def _imports_in(path: Path, package: str) -> Iterator[str]:
    """The names that a file may import, in its functions too."""
    for node in ast.walk(_parsed(path) or ast.Pass()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield from (".".join(filter(None, [base, node.module, a.name])) for a in node.names)


def _parsed(path: Path) -> ast.Module | None:
    with contextlib.suppress(SyntaxError, ValueError, OSError):
        return ast.parse(path.read_bytes()) if path.suffix == ".py" else None
    return None


def _digest_of(path: Path) -> bytes:
    """Python's comments and layout do not count."""
    if tree := _parsed(path):
        return hashlib.sha256(ascii(ast.unparse(tree)).encode()).digest()
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class _Contents:
    """The digests of all the code, arrays and plain values that an object can reach.

    The script that made the object does not count as a whole, since it also sets the decks.
    """

    def __init__(self, root: object) -> None:
        self.digests: dict[str, hashlib._Hash] = {}
        self.commands: list[str] = []
        waiting, seen = list[_Named]([("", root)]), dict[int, object]()
        while waiting:
            name, value = waiting.pop()
            if isinstance(value, str | bytes | int | float | np.generic | os.PathLike):
                self._add(VALUE + name, ascii(value).encode())
            elif id(value) not in seen:
                seen[id(value)] = value  # Keeping the object keeps its id from being used again.
                waiting += self._parts_of(name, value)

    def _add(self, part: str, content: bytes) -> None:
        self.digests.setdefault(part, hashlib.sha256()).update(content)

    def _parts_of(self, name: str, value: Any) -> list[_Named]:
        kind, unnamed = type(value), list[object]()
        if isinstance(value, Program):
            self.commands.append(value.identity.name)
        elif isinstance(value, PlayerAgent):
            unnamed = [value.player]
        elif isinstance(value, dict):
            if len(value) > _MOST_KEYS or not all(isinstance(key, str) for key in value):
                return [(name, item) for item in value.items()]
            return [(f"{name}[{key[:40]!a}]", item) for key, item in value.items()]
        elif isinstance(value, list | tuple):
            unnamed = [*value]
        elif isinstance(value, functools.partial):
            unnamed = [value.func, value.args, value.keywords]
        elif isinstance(value, MethodType):
            unnamed = [value.__func__, value.__self__]
        elif isinstance(value, property):
            unnamed = [value.fget]
        elif isinstance(value, FunctionType):
            return self._parts_of_function(value)
        elif isinstance(value, ModuleType):
            return _attributes(value) if is_users_file(vars(value).get("__file__")) else []
        elif isinstance(value, type):
            return [(name, value.__bases__), *_attributes(value)] if _is_users_class(value) else []
        elif hasattr(kind, "__array__"):
            array = np.asarray(value.detach().cpu().double() if hasattr(kind, "detach") else value)
            self._add(VALUE + name, b"" if array.dtype.hasobject else array.tobytes())
        elif isinstance(value, _OPEN_CLASSES) or _is_users_class(kind):
            return [(name, kind), *_attributes(value)]
        else:  # Of a library's object, only a network's weights and a wrapped function count.
            own: list[Any] = [value, *dict(_attributes(value)).values()]
            networks = (each for each in own if hasattr(type(each), "named_parameters"))
            unnamed = [[*network.state_dict().values()] for network in networks]
            unnamed.append(inspect.getattr_static(value, "__wrapped__", None))
        return [(name, each) for each in unnamed]

    def _parts_of_function(self, function: FunctionType) -> list[_Named]:
        defaults = function.__defaults__, function.__kwdefaults__
        parts: list[_Named] = [(f"of a default of {function.__name__}", defaults)]
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with contextlib.suppress(ValueError):  # The cell is empty.
                parts.append((name, cell.cell_contents))
        if not is_users_file(function.__code__.co_filename):
            return [(name, each) for name, each in parts if callable(each)]
        codes = [function.__code__]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
            constants = [
                sorted(map(ascii, each)) if isinstance(each, frozenset) else each
                for each in code.co_consts
                if not isinstance(each, CodeType)
            ]
            self._add(
                f"{CODE}its functions", ascii((code.co_code, code.co_names, constants)).encode()
            )
            names = (name for name in code.co_names if not name.startswith("__"))
            parts += [(name, function.__globals__.get(name)) for name in names]
        return parts


def _is_users_class(kind: type) -> bool:
    """A class that is typed in a notebook has no file, and nor has one that is built in."""
    module = sys.modules.get(kind.__module__)
    return kind.__module__ == "__main__" or is_users_file(getattr(module, "__file__", None))


def _attributes(value: object) -> list[_Named]:
    """Of the names that Python itself defines, such as `__doc__`, only the functions count."""
    pairs = getattr(value, "__dict__", {}).items()
    return [(name, each) for name, each in pairs if callable(each) or not name.startswith("__")]
