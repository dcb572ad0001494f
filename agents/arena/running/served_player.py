"""The object that a timed player's process holds."""

import pickle
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from agents.arena.running.serialization import received
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Failure
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.support.errors import OspreyError, one_line

_Result = TypeVar("_Result")


def describe(player: Player) -> tuple[Traits, Identity]:
    """What a caller needs to know about a player that it has not loaded itself."""
    return player.traits, player.identity


class ServedPlayer:
    """A player that is loaded from a pickle, with methods whose results can all be pickled."""

    def __init__(self, pickled: bytes, name: str) -> None:
        try:
            sent = pickle.loads(pickled)
        except Exception as error:
            raise cannot_be_sent(name, error) from None
        self._player = _refusing(lambda: received(sent).fresh())

    def apply(self, function: Callable[[Player], _Result]) -> _Result:
        return _refusing(lambda: function(self._player))

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers) -> Answers:
        answers = self._player.choose(views, seeds, games)
        faults = {row: fault._replace(error=None) for row, fault in answers.faults.items()}
        return answers._replace(faults=faults)

    def end_game(self, game: int, views: Sequence[View]) -> None:
        _refusing(lambda: self._player.end_game(game, views))


def cannot_be_sent(name: str, error: Exception) -> Failure:
    news = f"{name} cannot be sent to a new process ({one_line(error)})"
    return Failure(f"{news}; for a time limit, enter it as py: code")


def _refusing(work: Callable[[], _Result]) -> _Result:
    """A refusal reaches the caller in its own words, without the name of its type."""
    try:
        return work()
    except OspreyError as error:
        raise error if isinstance(error, Failure) else Failure(str(error)) from None
