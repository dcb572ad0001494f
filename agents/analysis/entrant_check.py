"""Trying an entrant on awkward positions, before it is trusted with a tournament."""

import collections
import contextlib
import dataclasses
import heapq
import itertools
import time
import warnings
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from agents.arena.planning.entrants import load_entrant
from agents.arena.running.time_limits import with_limits
from agents.processes.pool import EndedEarly
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import move_from
from osprey_env.core.players.answers import Answers, Fault, attempt
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_KEY, seed_for
from osprey_env.support.errors import OspreyError

_CROWDED_VIEWS = 8  # It tries this many views with the most moves, and as many with the most cards.
_CROWDED_GAMES = 256  # They are picked from this many games.
# Each variation has its changes to the rules, and the settings that rule it out if they are given.
_VARIATIONS: dict[str, tuple[dict[str, int | str | None], set[str]]] = {
    "teams": ({"players": 4, "teams": 2}, {"players", "teams"}),
    "six players": ({"players": 6, "teams": None}, {"players", "teams"}),
    "several rounds": ({"rounds": 3}, {"rounds", "target"}),
}


@dataclasses.dataclass
class Trial:
    """The test of an entrant on one kind of position. It ends at its first fault."""

    title: str
    rules: Rules
    seconds: list[float] = dataclasses.field(default_factory=list)  # Each choice took this long.
    fault: Fault | None = None
    view: View | None = None  # The fault was made here.


class CheckResult(NamedTuple):
    """What `check_entrant` found."""

    program: str | None
    version: str | None
    trials: list[Trial]
    repeats: bool | None  # It is None if faults left nothing to compare.
    bad_answers: dict[str, int]


def check_entrant(
    source: str, rules: Rules, given: Collection[str], seconds: float, seed: int
) -> CheckResult:
    """Try it under the rules, and under variations of the settings that are not among `given`."""
    entrant = load_entrant(source, source, is_timed=True)
    entrant.check_rules(rules, source)
    if len(entrant.members) > 1:  # A team fits only one seating.
        given = {*given, "players"}
    with contextlib.ExitStack() as stack, warnings.catch_warnings():
        warnings.simplefilter("error", EndedEarly)
        player = with_limits(entrant, source, seconds, 1).fresh()
        checker = _Checker(stack.enter_context(contextlib.closing(player)), seed)
        first = Trial("whole games", rules)
        played = [checker.play(first, 0)]
        first.seconds.clear()  # The first game may have had to load or compile something.
        played += [checker.play(first, deck) for deck in (1, 0)]
        trials = [first, checker.ask_in_turn(Trial("crowded tables", rules))]
        for title, variation in _VARIATIONS.items():
            if varied := _varied(rules, given, *variation):
                trials.append(Trial(title, varied))
                checker.play(trials[-1], 0)
        batched = with_limits(entrant, source, seconds * 2 * _CROWDED_VIEWS, 2).fresh()
        if stack.enter_context(contextlib.closing(batched)).traits.takes_batches:
            trials.append(_Checker(batched, seed).ask_together(Trial("a batch", rules)))
    repeats = None if first.fault else played[0] == played[-1]
    return CheckResult(
        entrant.identity.program, entrant.identity.version, trials, repeats, checker.bad_answers
    )


def _varied(
    rules: Rules, given: Collection[str], changes: dict[str, int | str | None], settings: set[str]
) -> Rules | None:
    """The changed rules, or None if they are ruled out, the same, or too large for the pack."""
    with contextlib.suppress(OspreyError):
        if settings.isdisjoint(given) and (varied := rules.rules(**changes)) != rules:
            return varied
    return None


class _Checker:
    """The runner of one player's trials. It also counts that player's bad answers."""

    def __init__(self, player: Player, seed: int) -> None:
        self._player, self._seed, self._numbers = player, seed_for(seed, "check"), itertools.count()
        self.bad_answers: collections.Counter[str] = collections.Counter()

    def play(self, trial: Trial, deck: int) -> list[int]:
        """Play one side of a game against random moves, and return the codes of its own."""
        rules, number, made = trial.rules, next(self._numbers), list[int]()
        game, rng = Game(rules, self._seed, deck_number=deck), np.random.default_rng(deck)
        if not self._is_ready(trial):
            return made
        while not game.is_over:
            moves, seed = game.legal_moves(), rng.integers(MAX_KEY, size=1)
            if rules.side_of(game.seat) != deck % rules.sides:
                game.play(moves[seed.item() % len(moves)])
            elif answers := self._ask(trial, [game.view()], seed, np.array([number])):
                made.append(answers.codes.item())
                game.play(move_from(made[-1]))
            else:
                game.forfeit()
        views = [game.view(seat) for seat in range(rules.players)]
        if isinstance(fault := attempt(self._player.end_game, number, views), Fault):
            trial.fault = trial.fault or fault._replace(message=f"at the end: {fault.message}")
        return made

    def ask_in_turn(self, trial: Trial) -> Trial:
        for number, view in enumerate(self._crowded_views(trial)):
            if not self._ask(trial, [view], np.array([number]), None):
                break
        return trial

    def ask_together(self, trial: Trial) -> Trial:
        if views := self._crowded_views(trial):
            self._ask(trial, views, np.arange(len(views)), None)
        return trial

    def _crowded_views(self, trial: Trial) -> list[View]:
        found = [*_views_with_most_moves(trial.rules, self._seed)] if self._is_ready(trial) else []
        sizes = (lambda view: len(view.legal_moves()), lambda view: len(view.table))
        largest = (heapq.nlargest(_CROWDED_VIEWS, found, key=size) for size in sizes)
        return [*dict.fromkeys(itertools.chain(*largest))]

    def _is_ready(self, trial: Trial) -> bool:
        for step in (self._player.check_rules, self._player.start):
            if not trial.fault and isinstance(fault := attempt(step, trial.rules), Fault):
                trial.fault = fault
        return not trial.fault

    def _ask(
        self, trial: Trial, asked: list[View], seeds: np.ndarray, games: np.ndarray | None
    ) -> Answers | None:
        views, start = Views.of(asked), time.perf_counter()
        answers = attempt(self._player.choose, views, seeds, games)
        share = (time.perf_counter() - start) / len(asked)
        trial.seconds += [share for view in asked if len(view.legal_moves()) > 1]
        if isinstance(answers, Fault):
            trial.fault, trial.view = answers, asked[0] if len(asked) == 1 else None
            return None
        for note in answers.notes.values():
            self.bad_answers.update(kind for kind, _ in note.bad_answers)
            if reply := dict(note.bad_answers).get("random move"):
                trial.fault, trial.view = Fault("illegal", f"its last answer was {reply}"), asked[0]
        for row, fault in answers.faults.items():
            trial.fault, trial.view = fault, asked[row]
        return None if trial.fault else answers


def _views_with_most_moves(rules: Rules, seed: int) -> Iterator[View]:
    """Each turn's view with the most moves, in games where all capture as little as they can."""
    tables = Tables(rules, _CROWDED_GAMES, seed, autoreset=False)
    for _ in range(rules.turns):
        moves = tables.legal_moves()
        if (counts := np.diff(moves.offsets)).max() > 1:
            yield tables.views([counts.argmax()])[0]
        tables.choose(moves.best(-moves.captured.sum(axis=1)))
