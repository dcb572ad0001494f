"""What runs in a timed player's process. `host.py` is the other end.

Both ends write pickles. A call is `(number, method, arguments, in_thread)`, and its reply is
`(number, result, warnings)`. A reply with no number says whether the process is compiling.
"""

import collections
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import IO, NamedTuple

from numba.core import event

from agents.arena.running.sending import Sent, received
from osprey_env.core.players.answers import Answers, Fault, attempt
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.checks import Unchecked
from osprey_env.support.errors import OspreyError

# The pipes get high numbers, so that a file descriptor that was copied as a number misses them.
_FIRST_PIPE = 250
_JAX_COMPILING = "/jax/core/compile/"  # The names of JAX's events of compiling start like this.


class Description(NamedTuple):
    """What a caller needs to know about a player that it has not loaded itself."""

    traits: Traits
    weights_hash: str | None
    program: str | None
    version: str | None
    trained_rules: Sequence[Rules]


def main() -> None:
    """Serve on standard input and output. The player's own prints go to standard error."""
    calls = os.fdopen(os.dup2(0, _FIRST_PIPE, inheritable=False), "rb")
    replies = os.fdopen(os.dup2(1, _FIRST_PIPE + 1, inheritable=False), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    Guest(replies).serve(calls)


class Guest(event.Listener):
    """A fork is given its player. A new process is sent one, in a call to `load`."""

    def __init__(self, replies: IO[bytes], inherited: Sent | None = None) -> None:
        self._replies, self._inherited = replies, inherited
        self._lock, self._compilers = threading.RLock(), 0
        self._warnings: collections.deque[str] = collections.deque()

    def serve(self, calls: IO[bytes]) -> None:
        event.register("numba:compiler_lock", self)
        warnings.showwarning = lambda message, *_, **__: self._warnings.append(str(message))
        while True:
            try:
                *call, in_thread = pickle.load(calls)
            except EOFError:
                os._exit(0)  # The player's threads must not keep the process alive.
            if in_thread:
                threading.Thread(target=self._answer, args=call, daemon=True).start()
            else:
                self._answer(*call)

    def on_start(self, _: object = None) -> None:
        self._count_compiler(+1)

    def on_end(self, _: object = None) -> None:
        self._count_compiler(-1)

    def _answer(self, number: int, method: str, arguments: tuple[Unchecked, ...]) -> None:
        result = attempt(self._call, method, arguments)
        # An exception may hold what cannot be pickled, so only its message is sent.
        if isinstance(result, Fault):
            is_refusal = isinstance(result.error, OspreyError) and method != "choose"
            result = Fault(result.kind, str(result.error) if is_refusal else result.message)
        elif isinstance(result, Answers):
            faults = {row: fault._replace(error=None) for row, fault in result.faults.items()}
            result = result._replace(faults=faults)
        attempt(sys.stdout.flush)
        with self._lock:
            warned = [self._warnings.popleft() for _ in range(len(self._warnings))]
            self._send((number, result, warned))

    def _call(self, method: str, arguments: tuple[Unchecked, ...]) -> Answers | Description:
        if method == "load":
            self._load(*arguments)
        elif method != "describe":
            result = getattr(self._player, method)(*arguments)
            if method == "choose":
                return result
        return Description(*(getattr(self._player, name) for name in Description._fields))

    def _load(self, pickled: bytes | None) -> None:
        sent = self._inherited or pickle.loads(pickled or b"")
        self._player: Player = received(sent).fresh()
        # In a fork JAX hangs while it compiles, so there its clock must run on.
        if pickled is not None and (jax := sys.modules.get("jax")):
            jax.devices()
            if hasattr(jax.monitoring, "register_scalar_listener"):
                jax.monitoring.register_scalar_listener(_if_compiling(self.on_start))
                jax.monitoring.register_event_duration_secs_listener(_if_compiling(self.on_end))

    def _count_compiler(self, change: int) -> None:
        with self._lock:
            before, self._compilers = self._compilers, self._compilers + change
            if not (before and self._compilers):
                self._send((None, self._compilers > 0, []))

    def _send(self, reply: tuple[int | None, object, list[str]]) -> None:
        self._replies.write(pickle.dumps(reply))
        self._replies.flush()


def _if_compiling(listener: Callable[[], None]) -> Callable[..., None]:
    return lambda name, *_, **__: listener() if name.startswith(_JAX_COMPILING) else None
