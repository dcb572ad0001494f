"""A time limit on each of a player's moves."""

import copy
import dataclasses
import os
import threading
import time
import warnings
from collections.abc import Sequence
from multiprocessing.util import Finalize

import numpy as np

from agents.arena.running.sending import exact_copy, to_send
from agents.arena.timing.guest import Description
from agents.arena.timing.host import Disturbed, Host
from agents.players.wrappers.team import Team
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers, Failure, Fault, attempt
from osprey_env.core.players.player import GameNumbers, Partner, Player, listed_games
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.checks import Unchecked
from osprey_env.support.errors import OspreyError, one_line

_NEVER_LATE = 0.1  # No move of a quick built-in player takes this many seconds.
_FORK_PATIENCE = 10.0  # A fork gets this many more seconds for a late move.

_Question = tuple[Views, np.ndarray, GameNumbers]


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
    """Runs a player in a process of its own, which is replaced if the player is stuck.

    The process is a new one, which is sent the player or loads its `py:` source. So it shares no
    pipe with this one, and lacks no thread. Only a player that cannot be sent runs in a fork.
    With no `inner`, the source is loaded in that process alone.
    """

    _retired: list[Host]  # These have been replaced, but may still be ending their other calls.

    def __init__(self, inner: Player | None, source: str | None, name: str) -> None:
        self._inner, self._name = inner, name
        self._sent = to_send(inner, source) if inner else str(source)
        self._seconds: float | None = None
        self._concurrency, self._rules = 1, list[Rules]()
        self._fork_patience: float | None = None  # It is None unless the player needs a fork.
        self._forget()
        # A person's object may fail only because it is a copy, so its first failure is checked.
        self._is_on_trial = bool(
            inner and inner.traits.is_foreign and not isinstance(self._sent, str)
        )
        try:
            self._pickled: bytes | None = exact_copy(self._sent)
        except Exception as error:
            self._use_forks(one_line(error))
        if inner:
            self._adopt(Description(*(getattr(inner, field) for field in Description._fields)))
        else:
            self._adopt(self._host(is_alone=False).call("describe"))

    @property
    def trained_rules(self) -> Sequence[Rules]:
        return self._trained_rules

    def __getstate__(self) -> dict[str, object]:
        return {name: each for name, each in vars(self).items() if name not in _OWN}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._forget()

    def fresh(self) -> "Timed":
        """A process that has made no move goes to the new player, which saves a start."""
        twin = copy.copy(self)
        if not self._has_moved:
            twin._hosts.update(self._hosts)
            self._hosts.clear()
        return twin

    def limited(self, seconds: float | None, concurrency: int) -> Player:
        """Without concurrency it is asked one move at a time, so that each has the whole limit."""
        twin = self.fresh()
        twin._seconds, twin._concurrency = seconds, concurrency
        takes_batches = self._takes_batches and concurrency > 1
        twin.traits = dataclasses.replace(self.traits, takes_batches=takes_batches)
        return twin

    def meet(self, rules: Rules, name: str | None = None) -> None:
        if self._inner:
            self._inner.meet(rules, name)
        else:
            described = self._host(is_alone=False).call("meet", rules, name)
            self.program, self.version = described.program, described.version

    def start(self, rules: Rules) -> None:
        self._rules = [rules]
        self._host(is_alone=False).call("start", rules)

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        self._has_moved = True
        if self.traits.takes_batches:
            return self._choose(None, (views, seeds, games))
        parts = []
        for row, game in zip(range(len(views)), listed_games(games), strict=False):
            one = np.array([row])
            question = views.take(one), seeds[one], None if games is None else games[one]
            parts.append((one, self._answer(game, question)))
        return Answers.gathered(len(views), parts)

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        try:
            self._call(game, "finish_game", game, views)
        finally:
            self._questions.pop(game, None)
            for host in list(self._hosts.values()):
                host.turns_shown.pop(game, None)

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
        _kill_all(self._hosts)
        for host in self._retired:
            host.kill()
        if self._inner:
            self._inner.fresh().close()  # This ends any process that `meet` has started here.

    def _answer(self, game: int | None, question: _Question) -> Answers:
        answers = attempt(self._choose, game, question)
        if isinstance(answers, Fault):
            answers = Answers.judged(question[0], [answers])
        if game is not None and self.traits.remembers and not answers.faults:
            self._questions.setdefault(game, []).append(question)
        elif game is not None:  # A game that is lost is not worth showing to another process.
            self._questions.pop(game, None)
        return answers

    def _choose(self, game: int | None, question: _Question) -> Answers:
        was_copy = self._is_on_trial
        answers = attempt(self._call, game, "choose", *question)
        if was_copy and (cause := _error_in(answers)) and self._needs_forks(question, cause):
            answers = attempt(self._call, game, "choose", *question)
        if isinstance(answers, Fault):
            raise Failure(answers.message, answers.kind)
        if was_copy and not answers.faults and len(question[0].legal_moves()) > len(question[0]):
            # The copy has made a choice, so it works.
            self._is_on_trial = False
        return answers

    def _needs_forks(self, question: _Question, cause: str) -> bool:
        """Change to forks if one answers where the copy has failed. This is tried only once.

        A copy lacks this process's open files, and whatever has been set in installed libraries.
        """
        with self._alone:
            if self._is_on_trial and hasattr(os, "fork"):
                fork = Host.forked(self._sent)
                try:
                    attempt(fork.call, "load", None)
                    answers = attempt(fork.call, "choose", *question, seconds=self._seconds)
                finally:
                    fork.kill()
                if not isinstance(answers, Fault) and not answers.faults:
                    self._use_forks(f"its copy failed with {cause}")
                    for host in self._hosts.values():
                        host.retire()
            self._is_on_trial = False
        return self._pickled is None

    def _call(self, game: int | None, method: str, *arguments: object) -> Unchecked:
        """A call that another may have spoilt is made again, in a process that has no other."""
        try:
            return self._call_host(game, method, arguments, is_alone=False)
        except Disturbed:
            with self._alone:
                return self._call_host(game, method, arguments, is_alone=True)

    def _call_host(
        self, game: int | None, method: str, arguments: tuple[object, ...], *, is_alone: bool
    ) -> Unchecked:
        """A process that has missed some turns of the game is first asked about those again."""
        host = self._host(is_alone=is_alone)
        in_thread = self._concurrency > 1 and not (is_alone or self.traits.takes_batches)
        if game is not None and self.traits.remembers:
            earlier = self._questions.get(game, [])
            for question in earlier[host.turns_shown.get(game, 0) :]:
                host.call("choose", *question, seconds=self._seconds, in_thread=in_thread)
            host.turns_shown[game] = len(earlier) + 1
        try:
            return host.call(method, *arguments, seconds=self._seconds, in_thread=in_thread)
        finally:
            if host.was_cut_off and self._fork_patience:
                self._fork_patience = 0.0
                warnings.warn(
                    f"{self._name} was stopped in the middle of a call. If it talks over a pipe or "
                    "a socket, it may now take old answers for new ones",
                    stacklevel=1,
                )

    def _host(self, *, is_alone: bool) -> Host:
        with self._starting:
            if self._is_closed:
                raise Failure("it has been closed")
            if is_alone in self._hosts and self._hosts[is_alone].is_retired:
                self._retired = [*self._retired[-self._concurrency :], self._hosts.pop(is_alone)]
            if is_alone not in self._hosts:
                self._launch(is_alone)
            return self._hosts[is_alone]

    def _launch(self, is_alone: bool) -> None:
        start = time.monotonic()
        host = Host.spawned() if self._pickled else Host.forked(self._sent)
        self._hosts[is_alone] = host
        try:
            host.call("load", self._pickled)
        except Failure as failure:
            self._hosts.pop(is_alone).kill()
            if not self._pickled or isinstance(self._sent, str):
                raise
            self._use_forks(str(failure))
            self._launch(is_alone)
            return
        for rules in self._rules:
            host.call("start", rules)
        # Waiting for a late move is worth as long as it would take to start again.
        is_fork = self._fork_patience is not None
        host.patience = (self._fork_patience or 0) if is_fork else time.monotonic() - start

    def _use_forks(self, cause: str) -> None:
        news = f"{self._name} cannot be sent to a new process ({cause})"
        if not hasattr(os, "fork"):
            raise OspreyError(f"{news}; for a time limit, enter it as py: code")
        warnings.warn(
            f"{news}, so it is timed in a fork. A fork shares its parent's pipes, lacks its "
            "threads, hangs JAX and can crash on macOS. It is safe as a py: or cmd: entrant",
            stacklevel=1,
        )
        self._pickled, self._fork_patience, self._is_on_trial = None, _FORK_PATIENCE, False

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

    def _forget(self) -> None:
        self._starting, self._alone = threading.Lock(), threading.Lock()
        self._hosts: dict[bool, Host] = {}  # The key says whether it takes one call at a time.
        self._retired = []
        self._questions: dict[int, list[_Question]] = {}  # Each open game has its turns so far.
        self._has_moved = self._is_closed = False
        Finalize(self, _kill_all, [self._hosts], exitpriority=0)


_OWN = {"_starting", "_alone", "_hosts", "_retired", "_questions"}  # No copy shares these.


def _error_in(answers: Answers | Fault) -> str | None:
    faults = [answers] if isinstance(answers, Fault) else answers.faults.values()
    return next((fault.message for fault in faults if fault.kind == "raised"), None)


def _kill_all(hosts: dict[bool, Host]) -> None:
    while hosts:
        hosts.popitem()[1].kill()
