"""What runs in the process of a `RemoteObject`.

A call is `(number, function, in_thread)`, and its reply is `(number, result, warnings)`.
A reply with no number says whether the process is compiling.
"""

import collections
import functools
import pickle
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

from numba.core import event

from agents.processes.python_process import Parent
from osprey_env.core.players.answers import Fault, attempt

Call = Callable[[Any], object]  # The function is given the object.
_JAX_COMPILING = "/jax/core/compile/"  # The names of JAX's events of compiling start like this.


def serve(parent: Parent, build: Callable[[], object]) -> None:
    server = _Server(parent, build)
    while True:
        *call, in_thread = parent.receive()
        if in_thread:
            threading.Thread(target=server.answer, args=call, daemon=True).start()
        else:
            server.answer(*call)


class _Server(event.Listener):
    """The holder of the object. It answers calls, and reports warnings and compiling."""

    def __init__(self, parent: Parent, build: Callable[[], object]) -> None:
        self._parent, self._build = parent, build
        self._lock, self._compilers = threading.RLock(), 0
        self._warnings: collections.deque[str] = collections.deque()
        event.register("numba:compiler_lock", self)
        warnings.showwarning = lambda message, *_, **__: self._warnings.append(str(message))

    def answer(self, number: int, call: Call) -> None:
        result = attempt(lambda: call(self._object))
        if isinstance(result, Fault):  # An exception may hold what cannot be pickled.
            result = result._replace(error=None)
        attempt(sys.stdout.flush)
        with self._lock:
            warned = [self._warnings.popleft() for _ in range(len(self._warnings))]
            self._parent.send((number, result, warned), pickle.dumps)

    def on_start(self, _: object = None) -> None:
        self._count_compiler(+1)

    def on_end(self, _: object = None) -> None:
        self._count_compiler(-1)

    @functools.cached_property
    def _object(self) -> object:
        """The first call builds it, so that a failure to build is that call's fault."""
        built = self._build()
        if jax := sys.modules.get("jax"):
            jax.devices()
            if hasattr(jax.monitoring, "register_scalar_listener"):
                jax.monitoring.register_scalar_listener(_if_compiling(self.on_start))
                jax.monitoring.register_event_duration_secs_listener(_if_compiling(self.on_end))
        return built

    def _count_compiler(self, change: int) -> None:
        with self._lock:
            before, self._compilers = self._compilers, self._compilers + change
            if not (before and self._compilers):
                self._parent.send((None, self._compilers > 0, []), pickle.dumps)


def _if_compiling(listener: Callable[[], None]) -> Callable[..., None]:
    return lambda name, *_, **__: listener() if name.startswith(_JAX_COMPILING) else None
