"""Getting a player into another process."""

import contextlib
import functools
import io
import os
import pickle
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeAlias

import cloudpickle

from agents.players.loading import Source, load_player
from agents.players.solving.endgame import base_source
from agents.players.wrappers.team import player_of
from osprey_env.core.players.player import Player
from osprey_env.support.errors import OspreyError, one_line
from osprey_env.support.source_files import is_users_file

_LOCK_MAKERS: dict[type, object] = {
    type(maker()): maker for maker in (threading.Lock, threading.RLock)
}


Sent: TypeAlias = list[Player | str]  # Each member of the player is here, or else its source.


def is_loaded_anew(player: Player) -> bool:
    """Another process loads `py:` code for itself, since it may hold what cannot be pickled."""
    return base_source(player.identity.source or "").startswith("py:")


def to_send(player: Player) -> Sent:
    return [str(each.identity.source) if is_loaded_anew(each) else each for each in player.members]


def received(sent: Sent) -> Player:
    return player_of([load_player("an entrant", each) for each in sent])


def packed(value: object) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise OspreyError(f"an entrant cannot be sent to a worker: {one_line(error)}") from None


def adviser_for_jobs(player: Player, source: Source, *, is_sent: bool) -> Callable[[], Player]:
    """A function that gives the player inside a job, which may be sent to a worker.

    A solution can be large, so a worker loads for itself whatever has a name.
    """
    if not is_sent:
        return lambda: player
    return functools.partial(
        _loaded, packed(source if isinstance(source, str | os.PathLike) else player)
    )


@functools.lru_cache(maxsize=1)
def _loaded(sent: bytes) -> Player:
    return load_player("the adviser", pickle.loads(sent))


def pickle_with_modules(value: object) -> bytes:
    """A pickle that also holds the user's own modules, with their variables as they are now.

    A lock is replaced by a new one. Whatever else cannot be pickled raises its own error.
    """
    known = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack:
        for name, module in sys.modules.copy().items():
            attributes = getattr(module, "__dict__", {})
            path = str(attributes.get("__file__"))
            is_source = path.endswith(".py") and attributes.get("__name__") == name
            if name not in known and is_source and is_users_file(path):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        _CopyingPickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _CopyingPickler(cloudpickle.Pickler):
    """A pickler that replaces locks by new ones, and refuses pipes."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, Connection):  # It would pickle, as a number that means nothing there.
            raise TypeError("cannot pickle a pipe")
        if maker := _LOCK_MAKERS.get(type(value)):
            return maker, ()
        return super().reducer_override(value)
