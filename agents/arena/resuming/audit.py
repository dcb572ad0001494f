"""Checking that today's entrants are those that played a file's stored games."""

import contextlib
import itertools
import logging
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from agents.arena.results.store import Store
from agents.arena.resuming.fingerprints import CODE, FILE, differences, fingerprint_of
from agents.arena.running.in_flight import Threads
from agents.arena.running.runner import Runner
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import code_of, move_from
from osprey_env.core.players.dispatcher import ask_about
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import derive_keys, keys_of_games
from osprey_env.support.errors import OspreyError

_GAMES, _FORFEITS = 100, 4  # Each entrant's moves are drawn from at most this many of each.
_QUESTIONS = 64  # An entrant that is not built in is asked about this many moves.
_QUESTIONS_AFTER_A_CHANGE = 1024  # It gets this many if a value that it holds has changed.
_TURNS_A_QUESTION = 8  # This many turns are replayed for each question.
_CANDIDATES = 100_000
_MOST_ASKED_ALONE = 8  # If no more moves than this differ, each is asked for again alone.
_MOST_TRIES = 16  # An entrant whose moves differ is asked at most this often.
_FALSE_REFUSALS = 1e-4  # An unchanged entrant that plays at random is refused this seldom.


class _StoredMoves(NamedTuple):
    """An entrant's moves in some stored games."""

    views: Views
    seeds: np.ndarray
    codes: np.ndarray
    games: np.ndarray
    endings: dict[int, list[View]]  # Each game has the last view of every seat here.


def audit(store: Store, runner: Runner, *, is_vouched_for: bool) -> None:
    """Refuse the file if an entrant has changed since it played, or if that cannot be checked."""
    played, sample = _sample(store)
    for number, games in enumerate([] if is_vouched_for else sample):
        if games and (cause := _cause_to_refuse(number, games, store, runner)):
            name = store.plan.names[number]
            raise OspreyError(
                f"{store.path} may hold games of another {name}: {cause}. Store new games in "
                "another file, or give --vouch if you know that it plays as it did"
            )
    if played:
        logging.getLogger("osprey").warning("Reusing %s games from %s.", f"{played:,}", store.path)


def _cause_to_refuse(number: int, games: list[int], store: Store, runner: Runner) -> str | None:
    entrant, player = store.plan.entrants[number], runner.players[number]
    old = store.stored_plan.entrants[store.stored_plan.names.index(entrant.name)].fingerprint
    new = entrant.fingerprint or {}
    changed = set() if old is None else differences(old, new)
    if code := _first(changed, CODE):
        return f"{code} has changed"
    has_code = bool(_first(old or {}, (CODE, FILE)))
    if has_code and entrant.weights_hash and len(player.members) == 1 and not _first(changed, FILE):
        return None

    def comparison(count: int) -> _Comparison:
        concurrency = runner.concurrency if player.traits.runs_user_code else 1
        stored = _moves_of(number, games, store, count)
        with contextlib.closing(runner.dispatcher.players[number].fresh()) as guarded:
            return _compared(_MoveCheck(guarded, stored, concurrency, count), has_code)

    found = comparison(_QUESTIONS)
    if changed:  # What changes while it is asked, such as a log or a count, is its own output.
        changed -= differences(new, fingerprint_of(entrant.source, player))
    if file := _first(changed, FILE):
        return f"{file} has changed"
    if not found.repeats and (changed or not has_code):
        cause = f"{min(changed)} has changed" if changed else "its code cannot be checked"
        return f"it does not repeat its moves, and {cause}"
    if changed and found.game is None and player.traits.cost != "paid":
        found = comparison(_QUESTIONS_AFTER_A_CHANGE)
    return None if found.game is None else f"it now plays game {found.game} differently"


def _first(parts: Iterable[str], kinds: str | tuple[str, ...]) -> str | None:
    return min((part for part in parts if part.startswith(kinds)), default=None)


class _Comparison(NamedTuple):
    """How an entrant's moves compare with its stored ones."""

    game: int | None = None  # It plays this game otherwise, by more than chance explains.
    repeats: bool = True


class _MoveCheck(NamedTuple):
    """An entrant, and the stored moves that it can be asked about. A row is a place among those."""

    player: Player
    stored: _StoredMoves
    concurrency: int
    questions: int  # It is asked about this many moves, unless it is built in.

    def first_rows(self) -> np.ndarray:
        """Its forfeits, and turns that offer a choice, spread over the games."""
        traits, is_forfeit = self.player.traits, self.stored.codes == FORFEIT
        rows = np.flatnonzero(np.diff(self.stored.views.legal_moves().offsets) > 1)
        if traits.memory == "turns":  # It must be shown whole games, so it gets few of them.
            rows = rows[-self.questions // 2 :]
        elif traits.runs_user_code:
            rows = np.random.default_rng(0).permutation(rows)[: self.questions]
        return np.union1d(rows, np.flatnonzero(is_forfeit))

    def moves(self, rows: np.ndarray, *, in_a_batch: bool = False) -> np.ndarray:
        """The moves that it makes now. One that comes too late counts as the stored one."""
        games, traits, codes = self.stored.games, self.player.traits, self.stored.codes.copy()
        if traits.memory == "turns":
            calls = [np.flatnonzero(games == game) for game in np.unique(games[rows])]
        else:
            is_one_call = in_a_batch and (traits.takes_batches or self.concurrency == 1)
            calls = [rows] if is_one_call else [*rows[:, None]]
        with contextlib.closing(Threads(self.concurrency)) as threads:
            if self.concurrency > 1 and not traits.takes_batches:
                answers = [f.result() for f in [threads.submit(self._ask, call) for call in calls]]
            else:
                answers = [*map(self._ask, calls)]
        for call, answer in zip(calls, answers, strict=True):
            codes[call] = answer
        return codes[rows]

    def _ask(self, rows: np.ndarray) -> np.ndarray:
        views, seeds, stored, games, endings = self.stored
        remembers = self.player.traits.memory == "turns"
        # A player that only sees the ends of games would wait for one after each of these turns.
        numbers = None if self.player.traits.memory == "ends" else games
        codes, faults, _ = ask_about(self.player, rows, views, seeds, numbers)
        late = [row for row, fault in faults.items() if fault.kind == "timeout"]
        codes[late] = stored[rows[late]]
        if remembers:
            self.player.end_game(game := games.item(rows[0]), endings[game])
        return codes


def _compared(move_check: _MoveCheck, is_same_code: bool) -> _Comparison:
    rows = move_check.first_rows()
    if is_same_code:  # Its forfeits may have come by chance, and they are still its own.
        rows = rows[move_check.stored.codes[rows] != FORFEIT]
    if not len(rows):
        return _Comparison()
    stored, now = move_check.stored.codes[rows], move_check.moves(rows, in_a_batch=True)
    differing = np.flatnonzero(now != stored)
    if len(differing) <= _MOST_ASKED_ALONE:  # A network's rounding can depend on the batch.
        differing = differing[move_check.moves(rows[differing]) != stored[differing]]
    if not len(differing):
        return _Comparison()
    game = move_check.stored.games.item(rows[differing[0]])
    # By chance alone, the stored move is the odd one out of n answers once in n times.
    for _ in range(min(math.ceil(_FALSE_REFUSALS ** (-1 / len(differing))), _MOST_TRIES) - 1):
        again = move_check.moves(rows, in_a_batch=True)
        if not np.array_equal(again, now):
            break
    else:
        return _Comparison(game)
    # An unchanged entrant agrees with its stored moves as often as with its new ones.
    with_new, with_stored = (
        np.count_nonzero((now == one) & (now != other))
        for one, other in ((again, stored), (stored, again))
    )
    count = int(with_new + with_stored)
    chance = sum(math.comb(count, fewer) for fewer in range(with_stored + 1)) / 2**count
    return _Comparison(game if chance < _FALSE_REFUSALS else None, repeats=False)


def _sample(store: Store) -> tuple[int, list[list[int]]]:
    """Return the number of stored games, and a sample of each entrant's, with forfeits first."""
    plan, played, early = store.plan, 0, store.early_games()
    sample: list[list[int]] = [[] for _ in plan.entrants]
    for block in itertools.chain(store.blocks(), early.values()):
        played += len(block.games)
        if all(len(sample[fault["entrant"]]) == _FORFEITS for fault in block.faults):
            continue
        lost = np.flatnonzero(block.outcomes["forfeiter"] >= 0)
        lineups = plan.seatings(block.first_game + lost)[1]
        for index, lineup in zip(lost.tolist(), lineups, strict=True):
            if len(own := sample[lineup[block.outcomes["forfeiter"][index]]]) < _FORFEITS:
                own.append(block.first_game + index)
    in_blocks = played - len(early)
    games = np.random.default_rng(0).choice(in_blocks, min(in_blocks, _CANDIDATES), False)
    games = np.concatenate([games, np.fromiter(early, np.int64)])
    lineups = plan.seatings(games)[1]
    for entrant, chosen in enumerate(sample):
        chosen += games[(lineups == entrant).any(axis=1)][:_GAMES].tolist()
    return played, sample


def _moves_of(entrant: int, games: list[int], store: Store, count: int) -> _StoredMoves:
    plan, views, rows = store.plan, [], []
    turns_left = _TURNS_A_QUESTION * count
    endings = {}
    for number in dict.fromkeys(games):
        if turns_left <= 0:
            break
        record, numbers = store.record(number), np.array([number])
        codes = [*map(code_of, record.moves)] + [FORFEIT] * record.forfeit
        seeds = derive_keys(keys_of_games(plan.seed, numbers), np.arange(len(codes)))
        (lineup,), game = plan.seatings(numbers)[1], store.deal(number)
        for code, seed in zip(codes[:turns_left], seeds, strict=False):
            if lineup[plan.rules.side_of(game.seat)] == entrant:
                views.append(game.view())
                rows.append((seed, code, number))
            if code == FORFEIT:
                game.forfeit()
            else:
                game.play(move_from(code))
        turns_left -= len(codes)
        endings[number] = [game.view(seat) for seat in range(plan.rules.players)]
    seeds, made, numbers = np.array(rows, np.int64).reshape(-1, 3).T.copy()
    return _StoredMoves(Views.of(views), seeds, made, numbers, endings)
