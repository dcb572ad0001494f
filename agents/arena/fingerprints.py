"""Digests of a person's code and files, by which stored games are tied to the entrant that played.

A fingerprint maps each part of an entrant to its digest. A part is a file, or one of the three
kinds of content of an object. Installed libraries and programs are left out.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

import numpy as np

from agents.players.external.python_code import arguments_of, folder_of, parts_of_code
from agents.players.loading import partners_in, split_code
from agents.players.programs.program import Program, words_of
from agents.players.wrappers import mixed
from osprey_env.core.players.player import Player
from osprey_env.support.checks import Unchecked
from osprey_env.support.files import is_database, reading

Fingerprint = dict[str, str]
CODE, ARRAYS, VALUES = "its code", "an array that it holds", "a value that it holds"
_NAMED = "the named "
_MOST_FILES = 1000  # A larger folder is no model's, and is left out.


def fingerprint_of(source: str | None, player: Player) -> Fingerprint:
    """An entrant's fingerprint. It is empty if the entrant has no code or file of a person's."""
    if not player.traits.is_foreign:
        return {}
    contents = _Contents(player)
    digests = contents.digests
    if source:  # Its files stand for its code, and for the values that they give.
        digests = {part: digests[part] for part in digests.keys() & {ARRAYS}}
    sources = partners_in(source, os.path.exists) if source else contents.commands
    for part, path in itertools.chain(*map(_files_of, sources)):
        # SQLite's files may be this tournament's own, in a folder that the entrant names.
        if not (is_database(path) or path.name.endswith("-journal")):
            digests.setdefault(part, hashlib.sha256()).update(_digest_of(path))
    return {part: digests[part].hexdigest() for part in sorted(digests)}


def without_new_files(now: Fingerprint | None, stored: Fingerprint | None) -> Fingerprint | None:
    """A file that was not there when the entrant first played is its output, such as a log."""
    if now is None or stored is None:
        return now
    return {part: now[part] for part in now if part in stored or not part.startswith(_NAMED)}


def is_users_file(path: str | None) -> bool:
    """Whether a source file is neither Python's, nor Osprey's, nor an installed library's."""
    ours = (Path(sys.modules[name].__path__[0]) for name in ("agents", "osprey_env"))
    folders = Path(os.__file__).parent, *ours
    is_library = not path or "site-packages" in path or "dist-packages" in path
    return not (is_library or any(map(Path(str(path)).is_relative_to, folders)))


def _files_of(source: str) -> Iterator[tuple[str, Path]]:
    """The files of a single agent, each under the name by which the person knows it."""
    source = source.removesuffix(mixed.SUFFIX)
    code = source if source.startswith("py:") else split_code(source)[1]
    if source.startswith("cmd:"):
        words = words_of(source.removeprefix("cmd:"))
        yield from _named_files([*words, *(word.partition("=")[2] for word in words)])
    elif code:
        where, _, _ = parts_of_code(code.removeprefix("py:"))
        yield from _named_files([where, *map(str, arguments_of(code).values())])
        if not where.endswith(".py"):
            yield from _modules([where], folder_of(where))


def _named_files(words: Iterable[str]) -> Iterator[tuple[str, Path]]:
    for word in filter(None, words):
        path = Path(os.path.expanduser(word))
        if os.path.isfile(path):
            yield f"{_NAMED}file {word}", path
            if path.suffix == ".py":
                yield from _modules(_imports_in(path, ""), path.resolve().parent)
        elif os.path.isdir(path) and not Path.cwd().is_relative_to(path.resolve()):
            found = [*itertools.islice(path.rglob("[!.]*"), _MOST_FILES + 1)]
            for each in sorted(found) if len(found) <= _MOST_FILES else ():
                if each.is_file() and each.suffix != ".pyc":
                    yield f"{_NAMED}folder {word}", each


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
                yield f"the module {name}", Path(spec.origin)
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
        waiting, seen = [root], dict[int, object]()
        while waiting:
            value = waiting.pop()
            if isinstance(value, str | bytes | int | float | np.generic | os.PathLike):
                self._add(VALUES, ascii(value).encode())
            elif id(value) not in seen:
                seen[id(value)] = value  # Keeping the object keeps its id from being used again.
                waiting += self._parts_of(value)

    def _add(self, part: str, content: bytes) -> None:
        self.digests.setdefault(part, hashlib.sha256()).update(content)

    def _parts_of(self, value: Unchecked) -> list[object]:
        kind = type(value)
        if isinstance(value, Program):
            self.commands.append(value.default_name)
        elif isinstance(value, Mapping):
            return [*value.values()]
        elif isinstance(value, list | tuple):
            return [*value]
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        elif isinstance(value, property):
            return [value.fget]
        elif isinstance(value, FunctionType):
            return self._parts_of_function(value)
        elif isinstance(value, ModuleType):
            return _attributes(value) if is_users_file(vars(value).get("__file__")) else []
        elif isinstance(value, type):
            return [*value.__bases__, *_attributes(value)] if _is_users_class(value) else []
        elif hasattr(kind, "__array__"):
            array = np.asarray(value.detach().cpu().double() if hasattr(kind, "detach") else value)
            self._add(ARRAYS, b"" if array.dtype.hasobject else array.tobytes())
        elif isinstance(value, Player | SimpleNamespace) or _is_users_class(kind):
            return [kind, *_attributes(value)]
        else:  # Of a library's object, only a network's weights and a wrapped function count.
            own: list[Unchecked] = [value, *_attributes(value)]
            weights = [each.state_dict() for each in own if hasattr(type(each), "named_parameters")]
            return [*weights, inspect.getattr_static(value, "__wrapped__", None)]
        return []

    def _parts_of_function(self, function: FunctionType) -> list[object]:
        parts: list[object] = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell is empty.
                parts.append(cell.cell_contents)
        if not is_users_file(function.__code__.co_filename):
            return [each for each in parts if callable(each)]
        codes = [function.__code__]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
            constants = [
                sorted(map(ascii, each)) if isinstance(each, frozenset) else each
                for each in code.co_consts
                if not isinstance(each, CodeType)
            ]
            self._add(CODE, ascii((code.co_code, code.co_names, constants)).encode())
            parts += map(function.__globals__.get, code.co_names)
        return parts


def _is_users_class(kind: type) -> bool:
    """A class that is typed in a notebook has no file, and nor has one that is built in."""
    module = sys.modules.get(kind.__module__)
    return kind.__module__ == "__main__" or is_users_file(getattr(module, "__file__", None))


def _attributes(value: object) -> list[object]:
    """Of the names that Python itself defines, such as `__doc__`, only the functions count."""
    pairs = getattr(value, "__dict__", {}).items()
    return [each for name, each in pairs if callable(each) or not name.startswith("__")]
