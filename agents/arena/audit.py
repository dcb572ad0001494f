"""Checking that today's entrants are those that played a file's stored games."""

import contextlib
import itertools
import logging
import warnings
from typing import NamedTuple

import numpy as np

from agents.arena.results.store import Store
from agents.arena.running.in_flight import Threads
from agents.arena.running.runner import Runner
from agents.arena.running.scorebook import streams_of
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import code_of, move_from
from osprey_env.core.players.dispatcher import ask_about
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import derive_keys
from osprey_env.support.errors import OspreyError

_GAMES = 12  # Each entrant is checked on this many games, and on a third as many forfeits.
_ROUNDS = 16  # Each entrant is checked on at most this many rounds in all.
_SINGLE_QUESTIONS = 64  # An entrant whose every move is a call is asked about this many.
_CANDIDATES = 100_000
_DOUBTS = 8  # This many of the moves that differ are asked for again.
_SECOND_OPINIONS = 4  # They are asked for at most this often.


class _StoredMoves(NamedTuple):
    """An entrant's moves in some stored games."""

    views: Views
    seeds: np.ndarray
    codes: np.ndarray
    games: np.ndarray
    endings: dict[int, list[View]]  # Each game has the last view of every seat here.


def audit(store: Store, runner: Runner) -> None:
    """Ask each entrant for some of its stored moves again, and refuse if it has changed.

    An entrant that declares a hash or a version is not asked, since the store has compared those.
    """
    played, sample = _sample(store)
    for entrant, games in enumerate(sample):
        if games and not runner.players[entrant].is_declared:
            player = runner.dispatcher.players[entrant]
            concurrency = runner.concurrency if player.traits.is_foreign else 1
            stored = _moves_of(entrant, games, store)
            _check(_Witness(player, stored, concurrency), store.plan.names[entrant], store)
    if played:
        logging.getLogger("osprey").warning("Reusing %s games from %s.", f"{played:,}", store.path)


class _Witness(NamedTuple):
    """An entrant, and the stored moves that it can be asked about. A row is a place among those."""

    player: Player
    stored: _StoredMoves
    concurrency: int

    def first_rows(self) -> np.ndarray:
        """Its forfeits, and turns that offer a choice, spread over the games."""
        traits, is_forfeit = self.player.traits, self.stored.codes == FORFEIT
        rows = np.flatnonzero(np.diff(self.stored.views.legal_moves().offsets) > 1)
        if traits.remembers:  # It must be shown whole games, so it gets few of them.
            rows = rows[-_SINGLE_QUESTIONS // 2 :]
        elif traits.is_foreign and not traits.takes_batches:
            rows = np.random.default_rng(0).permutation(rows)[:_SINGLE_QUESTIONS]
        return np.union1d(rows, np.flatnonzero(is_forfeit))

    def moves(self, rows: np.ndarray, *, in_a_batch: bool = False) -> np.ndarray:
        """The moves that it makes now. One that comes too late counts as the stored one."""
        games, traits, codes = self.stored.games, self.player.traits, self.stored.codes.copy()
        if traits.remembers:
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
        remembers = self.player.traits.remembers
        codes, faults, _ = ask_about(self.player, rows, views, seeds, games if remembers else None)
        late = [row for row, fault in faults.items() if fault.kind == "timeout"]
        codes[late] = stored[rows[late]]
        if remembers:
            self.player.finish_game(game := games.item(rows[0]), endings[game])
        return codes


def _check(witness: _Witness, name: str, store: Store) -> None:
    if not len(rows := witness.first_rows()):
        return
    stored, now = witness.stored.codes[rows], witness.moves(rows, in_a_batch=True)
    if not (differs := now != stored).any():
        return
    # A network's rounding can depend on the batch, so the second opinions are asked singly.
    doubts, was_move = np.flatnonzero(differs)[:_DOUBTS], stored != FORFEIT
    opinions = (witness.moves(rows[doubts]) for _ in range(_SECOND_OPINIONS))
    if not all(np.array_equal(now[doubts], again) for again in opinions):
        caveat = "does not repeat its moves, so it may not be the agent that played them"
    elif was_move.any() and not (differs & was_move).any():  # A fault can come by chance.
        caveat = "no longer forfeits where it did, and those forfeits still count"
    else:
        raise OspreyError(
            f"{store.path} holds games of another {name}: it now plays game "
            f"{witness.stored.games[rows[doubts[0]]]} differently. Store new games in another file"
        )
    warnings.warn(f"stored games are reused, but {name} {caveat}", stacklevel=4)


def _sample(store: Store) -> tuple[int, list[list[int]]]:
    """Return the number of stored games, and a sample of each entrant's, with forfeits first."""
    plan, played, early = store.plan, 0, store.early_games()
    sample: list[list[int]] = [[] for _ in plan.entrants]
    for block in itertools.chain(store.blocks(), early.values()):
        played += len(block.games)
        if all(len(sample[fault["entrant"]]) == _GAMES // 3 for fault in block.faults):
            continue
        lost = np.flatnonzero(block.outcomes["forfeiter"] >= 0)
        lineups = plan.seatings(block.first_game + lost)[1]
        for index, lineup in zip(lost.tolist(), lineups, strict=True):
            if len(own := sample[lineup[block.outcomes["forfeiter"][index]]]) < _GAMES // 3:
                own.append(block.first_game + index)
    in_blocks = played - len(early)
    games = np.random.default_rng(0).choice(in_blocks, min(in_blocks, _CANDIDATES), False)
    games = np.concatenate([games, np.fromiter(early, np.int64)])
    lineups = plan.seatings(games)[1]
    for entrant, chosen in enumerate(sample):
        chosen += games[(lineups == entrant).any(axis=1)][:_GAMES].tolist()
    return played, sample


def _moves_of(entrant: int, games: list[int], store: Store) -> _StoredMoves:
    plan, views, rows = store.plan, [], []
    turns_left = _ROUNDS * plan.rules.turns
    endings = {}
    for number in dict.fromkeys(games):
        if turns_left <= 0:
            break
        record, numbers = store.record(number), np.array([number])
        codes = [*map(code_of, record.moves)] + [FORFEIT] * record.forfeit
        seeds = derive_keys(streams_of(plan, numbers), np.arange(len(codes)))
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
