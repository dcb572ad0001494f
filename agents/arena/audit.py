"""Checking that today's entrants are those that played a file's stored games."""

import logging
import warnings
from typing import NamedTuple

import numpy as np

from agents.arena.results.store import Store
from agents.arena.running.runner import Runner
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import code_of, move_from
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import derive_keys
from osprey_env.support.errors import OspreyError

_GAMES = 12  # Each entrant is checked on this many games, and on a third as many forfeits.
_ROUNDS = 16  # Each entrant is checked on at most this many rounds in all.
_CANDIDATES = 100_000
_SECOND_OPINIONS = 4


class _StoredMoves(NamedTuple):
    """An entrant's moves in some stored games."""

    views: Views
    seeds: np.ndarray
    codes: np.ndarray
    games: np.ndarray
    endings: dict[int, list[View]]  # Each game has the last view of every seat here.


def audit(store: Store, runner: Runner) -> None:
    """Ask each entrant for some of its stored moves again, and refuse if it has changed."""
    played, sample = _sample(store)
    if not played:
        return
    for entrant, games in enumerate(sample):
        name = store.plan.entrants[entrant].name
        stored, player = (
            _moves_of(entrant, games, store, runner),
            runner.dispatcher.players[entrant],
        )
        first = _ask(player, stored, _ROUNDS * store.plan.rules.turns)
        if not (differs := first != stored.codes).any():
            continue
        # A network's rounding can depend on the batch, so it is asked again in other batches.
        others = (_ask(player, stored, 3**power) for power in range(_SECOND_OPINIONS))
        was_move = stored.codes != FORFEIT
        if not all(np.array_equal(first, again) for again in others):
            caveat = "does not repeat its moves, so it may not be the agent that played them"
        elif was_move.any() and not (differs & was_move).any():  # A fault can come by chance.
            caveat = "no longer forfeits where it did, and those forfeits still count"
        else:
            raise OspreyError(
                f"{store.path} holds games of another {name}: it now plays game "
                f"{stored.games[differs.argmax()]} differently. Store new games in another file"
            )
        warnings.warn(f"stored games are reused, but {name} {caveat}", stacklevel=3)
    logging.getLogger("osprey").warning("Reusing %s games from %s.", f"{played:,}", store.path)


def _sample(store: Store) -> tuple[int, list[list[int]]]:
    """Return the number of stored games, and a sample of each entrant's, with forfeits first."""
    plan, played = store.plan, 0
    sample: list[list[int]] = [[] for _ in plan.entrants]
    for block in store.blocks():
        played = block.games.stop
        if all(len(sample[fault["entrant"]]) == _GAMES // 3 for fault in block.faults):
            continue
        lost = np.flatnonzero(block.outcomes["forfeiter"] >= 0)
        lineups = plan.seatings(block.first_game + lost)[1]
        for index, lineup in zip(lost.tolist(), lineups, strict=True):
            if len(own := sample[lineup[block.outcomes["forfeiter"][index]]]) < _GAMES // 3:
                own.append(block.first_game + index)
    games = np.random.default_rng(0).choice(played, min(played, _CANDIDATES), False)
    lineups = plan.seatings(games)[1]
    for entrant, chosen in enumerate(sample):
        chosen += games[(lineups == entrant).any(axis=1)][:_GAMES].tolist()
    return played, sample


def _moves_of(entrant: int, games: list[int], store: Store, runner: Runner) -> _StoredMoves:
    plan, views, rows = store.plan, [], []
    turns_left = _ROUNDS * plan.rules.turns
    endings = {}
    for number in dict.fromkeys(games):
        if turns_left <= 0:
            break
        record, numbers = store.record(number), np.array([number])
        codes = [*map(code_of, record.moves)] + [FORFEIT] * record.forfeit
        seeds = derive_keys(runner.streams(numbers), np.arange(len(codes)))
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


def _ask(player: Player, stored: _StoredMoves, batch: int) -> np.ndarray:
    """The moves that the entrant makes now. One that comes too late counts as the stored one."""
    codes = stored.codes.copy()
    for start in range(0, len(codes), batch):
        part = slice(start, start + batch)
        answers, faults = player.choose(stored.views[part], stored.seeds[part], stored.games[part])
        late = [row for row, fault in faults.items() if fault.kind == "timeout"]
        answers[late] = codes[part][late]
        codes[part] = answers
    for game, views in stored.endings.items() if player.traits.remembers else ():
        player.finish_game(game, views)
    return codes
