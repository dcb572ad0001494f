"""A time limit on each of a player's moves."""

import copy
import dataclasses
import functools
import operator
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from agents.arena.running.serialization import pickle_with_modules, received, to_send
from agents.players.base.process_player import ProcessPlayer
from agents.players.solving.endgame import Endgame
from agents.players.wrappers.team import Team
from agents.processes.remote_object import RemoteObject
from agents.processes.server import Call
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Failure, Fault, attempt
from osprey_env.core.players.player import GameNumbers, Player, listed_games
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, one_line

_NEVER_LATE = 0.1  # No move of a quick built-in player takes this many seconds.
_describe = operator.attrgetter("traits", "identity")
_Result = TypeVar("_Result")


def with_limits(player: Player, name: str, seconds: float | None, concurrency: int) -> Player:
    """The player with a time limit, if there is one, and ready for that many calls at once."""
    traits = player.traits
    if isinstance(player, ProcessPlayer):
        return player.limited(seconds, concurrency)
    if isinstance(player, Endgame) and isinstance(player.inner, ProcessPlayer):
        return Endgame(player.inner.limited(seconds, concurrency))
    if traits.memory != "turns" and any(isinstance(m, ProcessPlayer) for m in player.members):
        return Team([with_limits(each, name, seconds, concurrency) for each in player.members])
    is_quick = traits.cost == "quick" and not traits.runs_user_code
    if seconds is None or (is_quick and seconds >= _NEVER_LATE):
        return player
    return TimedPlayer(player, name).limited(seconds, concurrency)


class TimedPlayer(ProcessPlayer):
    """A player that runs in a process of its own, which is replaced if the player is stuck.

    That process is sent a pickle of the `given` player, or loads its `py:` source. If only the
    source is given, it is loaded in that process alone.
    """

    def __init__(self, given: Player | str, name: str) -> None:
        try:
            pickled = pickle_with_modules([given] if isinstance(given, str) else to_send(given))
        except Exception as error:
            raise _cannot_be_sent(name, error) from None
        self._inner = inner = None if isinstance(given, str) else given
        self._remote = RemoteObject(functools.partial(_load, pickled, name))
        self._seconds: float | None = None
        self._in_threads = self._has_moved = False
        traits, self.identity = _describe(inner) if inner else self.apply(_describe)
        self._takes_batches = traits.takes_batches
        self.traits = dataclasses.replace(
            traits,
            cost="paid" if traits.cost == "paid" else "slow",
            takes_batches=False,
            has_policy=False,
            has_logits=False,
            unit=None,
        )

    def apply(self, function: Callable[[Player], _Result]) -> _Result:
        """Call a function on the player in its process."""
        return self._remote.call(functools.partial(_refusing, function))

    def fresh(self) -> "TimedPlayer":
        """A process that has made no move goes to the new player, which saves a start."""
        twin = copy.copy(self)
        twin._remote, twin._has_moved = copy.copy(self._remote), False
        if not (self._has_moved or self._remote.is_closed):
            twin._remote, self._remote = self._remote, twin._remote
        return twin

    def limited(self, seconds: float | None, concurrency: int) -> Player:
        """Without concurrency it is asked one move at a time, so that each has the whole limit."""
        twin = self.fresh()
        twin._seconds, twin._in_threads = seconds, concurrency > 1 and not self._takes_batches
        takes_batches = self._takes_batches and concurrency > 1
        twin.traits = dataclasses.replace(self.traits, takes_batches=takes_batches)
        return twin

    def check_rules(
        self, rules: Rules, name: str | None = None, *, dry_run: bool = False
    ) -> str | None:
        if self._inner:
            return self._inner.check_rules(rules, name, dry_run=dry_run)
        warning = self.apply(operator.methodcaller("check_rules", rules, name, dry_run=dry_run))
        _, self.identity = self.apply(_describe)
        return warning

    def start(self, rules: Rules) -> None:
        self.apply(call := operator.methodcaller("start", rules))
        self._remote.setup = [call]

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        self._has_moved = True
        if self.traits.takes_batches:
            return self._call(functools.partial(_choose, views, seeds, games), None)
        parts = []
        for row, game in zip(range(len(views)), listed_games(games), strict=False):
            one = np.array([row])
            its_game = None if games is None else games[one]
            parts.append((one, self._answer(views.take(one), seeds[one], its_game, game)))
        return Answers.gathered(len(views), parts)

    def end_game(self, game: int, views: Sequence[View]) -> None:
        try:
            call = operator.methodcaller("end_game", game, views)
            self._call(functools.partial(_refusing, call), game)
        finally:
            self._remote.forget(game)

    def close(self) -> None:
        self._remote.close()
        if self._inner:
            self._inner.fresh().close()  # `check_rules` may have started a process here.

    def _answer(
        self, views: Views, seeds: np.ndarray, games: GameNumbers, game: int | None
    ) -> Answers:
        answers = attempt(self._call, call := functools.partial(_choose, views, seeds, games), game)
        if isinstance(answers, Fault):
            answers = Answers.judged(views, [answers])
        if game is not None and self.traits.memory == "turns" and not answers.faults:
            self._remote.record(game, call)
        elif game is not None:  # A game that is lost is not worth showing to another process.
            self._remote.forget(game)
        return answers

    def _call(self, call: Call, game: int | None) -> Any:
        session = game if self.traits.memory == "turns" else None
        return self._remote.call(call, self._seconds, session, in_thread=self._in_threads)


def _load(pickled: bytes, name: str) -> Player:
    try:
        sent = pickle.loads(pickled)
    except Exception as error:
        raise _cannot_be_sent(name, error) from None
    return _refusing(received, sent).fresh()


def _choose(views: Views, seeds: np.ndarray, games: GameNumbers, player: Player) -> Answers:
    """The faults lose their exceptions, which may hold what cannot be pickled."""
    answers = player.choose(views, seeds, games)
    faults = {row: fault._replace(error=None) for row, fault in answers.faults.items()}
    return answers._replace(faults=faults)


def _refusing(function: Callable[[Any], _Result], argument: object) -> _Result:
    """A refusal reaches the caller in its own words, without the name of its type."""
    try:
        return function(argument)
    except OspreyError as error:
        raise error if isinstance(error, Failure) else Failure(str(error)) from None


def _cannot_be_sent(name: str, error: Exception) -> Failure:
    news = f"{name} cannot be sent to a new process ({one_line(error)})"
    return Failure(f"{news}; for a time limit, enter it as py: code")
