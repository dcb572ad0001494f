"""A time limit on each of a player's moves."""

import copy
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from agents.arena.running.sending import exact_copy, to_send
from agents.arena.timing.served_player import Description, ServedPlayer, cannot_be_sent
from agents.players.wrappers.team import Team
from agents.processes.client import Call
from agents.processes.remote_object import RemoteObject
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Fault, attempt
from osprey_env.core.players.player import GameNumbers, Partner, Player, listed_games
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.checks import Unchecked

_NEVER_LATE = 0.1  # No move of a quick built-in player takes this many seconds.


def with_limits(
    player: Player, source: str | None, name: str, seconds: float | None, concurrency: int
) -> Player:
    """The player with a time limit, if there is one, and ready for that many calls at once."""
    traits = player.traits
    if traits.keeps_time:
        return player.limited(seconds, concurrency)
    if not traits.remembers and any(each.player.traits.keeps_time for each in player.partners):
        return Team(
            [
                Partner(with_limits(*each, name, seconds, concurrency), each.source)
                for each in player.partners
            ]
        )
    if seconds is None or (traits.is_quick and not traits.is_foreign and seconds >= _NEVER_LATE):
        return player
    return Timed(player, source, name).limited(seconds, concurrency)


class Timed(Player):
    """A player that runs in a process of its own, which is replaced if the player is stuck.

    That process is sent a pickle of the player, or loads its `py:` source. With no `inner`, the
    source is loaded in that process alone.
    """

    def __init__(self, inner: Player | None, source: str | None, name: str) -> None:
        try:
            pickled = exact_copy(to_send(inner, source) if inner else source)
        except Exception as error:
            raise cannot_be_sent(name, error) from None
        self._inner = inner
        self._remote = RemoteObject(functools.partial(ServedPlayer, pickled, name))
        self._seconds: float | None = None
        self._in_threads = self._has_moved = False
        self._adopt(Description.of(inner) if inner else self._remote.call(("describe", ())))

    @property
    def trained_rules(self) -> Sequence[Rules]:
        return self._trained_rules

    def fresh(self) -> "Timed":
        """A process that has made no move goes to the new player, which saves a start."""
        twin = copy.copy(self)
        twin._remote = self._remote.for_new_caller(with_process=not self._has_moved)
        twin._has_moved = False
        return twin

    def limited(self, seconds: float | None, concurrency: int) -> Player:
        """Without concurrency it is asked one move at a time, so that each has the whole limit."""
        twin = self.fresh()
        twin._seconds, twin._in_threads = seconds, concurrency > 1 and not self._takes_batches
        takes_batches = self._takes_batches and concurrency > 1
        twin.traits = dataclasses.replace(self.traits, takes_batches=takes_batches)
        return twin

    def meet(self, rules: Rules, name: str | None = None) -> None:
        if self._inner:
            self._inner.meet(rules, name)
        else:
            described = self._remote.call(("meet", (rules, name)))
            self.program, self.version = described.program, described.version

    def start(self, rules: Rules) -> None:
        self._remote.call(call := ("start", (rules,)))
        self._remote.setup = [call]

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        self._has_moved = True
        if self.traits.takes_batches:
            return self._call(("choose", (views, seeds, games)), None)
        parts = []
        for row, game in zip(range(len(views)), listed_games(games), strict=False):
            one = np.array([row])
            its_game = None if games is None else games[one]
            parts.append((one, self._answer(views.take(one), seeds[one], its_game, game)))
        return Answers.gathered(len(views), parts)

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        try:
            self._call(("finish_game", (game, views)), game)
        finally:
            self._remote.forget(game)

    def close(self) -> None:
        self._remote.close()
        if self._inner:
            self._inner.fresh().close()  # This ends any process that `meet` has started here.

    def _answer(
        self, views: Views, seeds: np.ndarray, games: GameNumbers, game: int | None
    ) -> Answers:
        answers = attempt(self._call, call := ("choose", (views, seeds, games)), game)
        if isinstance(answers, Fault):
            answers = Answers.judged(views, [answers])
        if game is not None and self.traits.remembers and not answers.faults:
            self._remote.record(game, call)
        elif game is not None:  # A game that is lost is not worth showing to another process.
            self._remote.forget(game)
        return answers

    def _call(self, call: Call, game: int | None) -> Unchecked:
        session = game if self.traits.remembers else None
        return self._remote.call(call, self._seconds, session, in_thread=self._in_threads)

    def _adopt(self, described: Description) -> None:
        traits, self.weights_hash, self.program, self.version, self._trained_rules = described
        self._takes_batches = traits.takes_batches
        self.traits = dataclasses.replace(
            traits,
            keeps_time=True,
            is_quick=False,
            takes_batches=False,
            has_policy=False,
            has_logits=False,
            unit=None,
            compiled_as=None,
        )
