"""Importing the modules beside a person's code, apart from any others of the same names."""

import builtins
import contextlib
import functools
import importlib
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

import cloudpickle

from osprey_env.support.source_files import is_users_file

_RESERVED = {*sys.stdlib_module_names, "agents", "osprey_env", "__main__"}
_LOCK = threading.RLock()
_active: list["LocalModules"] = []  # One's code may load another's, so this is a stack.
_loaded = weakref.WeakSet[ModuleType]()
_added_paths: set[str] = set()


class LocalModules:
    """The modules that one load of a person's code imports from its own folders.

    They are read anew for each load, so two entrants can each have a `helper.py`, and an edit is
    never missed. Their `__import__` finds the same modules when it is called later, in a move.
    """

    def __init__(self, folder: Path) -> None:
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._folder, self._is_loading = str(folder), False
        self._shared_paths = [each for each in sys.path if each not in _added_paths]
        self._paths = [*self._shared_paths, self._folder]
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()
        self._imported: dict[tuple[object, ...], ModuleType] = {}
        self._importlib = ModuleType("importlib")  # The code gets this in place of Python's own.
        vars(self._importlib).update(
            import_module=self._import_module, __getattr__=functools.partial(getattr, importlib)
        )

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """Within this block, every import in the process finds these modules."""
        importlib.invalidate_caches()
        with self._in_place():
            self._is_loading = True
            try:
                yield
            finally:
                self._is_loading = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The hook of `sys.meta_path`."""
        parent = name.rpartition(".")[0]
        if self is not _active[-1] or name in _RESERVED or (parent and parent not in self._names):
            return None
        own = [each for each in sys.path if each == self._folder or each not in self._shared_paths]
        spec = PathFinder.find_spec(name, path or own)
        if spec is None or (not parent and self._is_library(name)):
            return None
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        elif spec.origin or (not parent and getattr(PathFinder.find_spec(name), "origin", None)):
            # A compiled module cannot be loaded twice, and a plain folder hides no module.
            return None
        self._names.add(name)
        return spec

    def _is_library(self, name: str) -> bool:
        """An installed library keeps its name, so that a bot may be called `torch.py`."""
        origin = getattr(PathFinder.find_spec(name, self._shared_paths), "origin", None)
        return origin is not None and not is_users_file(origin)

    def _import(
        self,
        name: str,
        globals: dict[str, object] | None = None,
        locals: dict[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        key = name, (globals or {}).get("__package__"), tuple(fromlist or ()), level
        module = self._once(key, builtins.__import__, name, globals, locals, fromlist or (), level)
        return self._importlib if module is importlib else module

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        return self._once((name, package), importlib.import_module, name, package)

    def _once(
        self, key: tuple[object, ...], find: Callable[..., ModuleType], *arguments: object
    ) -> ModuleType:
        if self._is_loading:  # The loading thread holds the lock, and may be waiting for this one.
            return find(*arguments)
        if key not in self._imported:
            with _LOCK, contextlib.nullcontext() if self in _active[-1:] else self._in_place():
                self._imported[key] = find(*arguments)
        return self._imported[key]

    @contextlib.contextmanager
    def _in_place(self) -> Iterator[None]:
        with _LOCK:
            paths, hidden = sys.path[:], self._take_out_others()
            sys.path[:] = self._paths
            sys.modules.update(self._modules)
            sys.meta_path.insert(0, self)
            _active.append(self)
            try:
                yield
            finally:
                _active.pop()
                sys.meta_path.remove(self)
                # A child process finds the modules by these paths.
                added = [each for each in sys.path if each not in paths]
                self._paths, sys.path[:] = sys.path[:], paths + added
                _added_paths.update(added)
                self._put_back(hidden)

    def _take_out_others(self) -> dict[str, ModuleType]:
        """Remove the modules of other loads, and those that have the name of another file here."""
        tops = {path.stem for path in Path(self._folder).glob("*.py")}
        tops |= {path.parent.name for path in Path(self._folder).glob("*/__init__.py")}
        tops = {
            top
            for top in (tops - _RESERVED) & sys.modules.keys()
            if not (_is_same_file(top, sys.modules[top], [self._folder]) or self._is_library(top))
        }
        return {
            name: sys.modules.pop(name)
            for name, module in sys.modules.copy().items()
            if name.partition(".")[0] in tops or (type(module) is ModuleType and module in _loaded)
        }

    def _put_back(self, hidden: dict[str, ModuleType]) -> None:
        """The latest load keeps its names, for `pickle`, unless the caller's modules had them."""
        self._modules = {name: sys.modules[name] for name in self._names if name in sys.modules}
        for name, module in self._modules.items():
            if isinstance(module, ModuleType):
                _loaded.add(module)
                # Another process would import some other file under this name.
                if "." not in name and not _is_same_file(name, module, sys.path):
                    cloudpickle.register_pickle_by_value(module)
            if _active:
                del sys.modules[name]
        for name, module in hidden.items():
            if name not in sys.modules or module not in _loaded:
                sys.modules[name] = module


class _Loader(SourceFileLoader):
    """A loader that compiles a module anew, and gives it the `__import__` of its load."""

    def get_code(self, fullname: str) -> CodeType:
        """Python's cache of bytecode would miss an edit within the same second."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _active[-1].builtins
        super().exec_module(module)


def _is_same_file(name: str, module: object, paths: Sequence[str]) -> bool:
    """Whether importing the name from these paths would read that module's file."""
    found = getattr(PathFinder.find_spec(name, paths), "origin", None)
    own = getattr(module, "__file__", None)
    return bool(found and own and Path(found).resolve() == Path(own).resolve())
